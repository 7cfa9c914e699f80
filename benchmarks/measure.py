"""`measure` on a user's PyG model: against its forward pass, and against a hook and a snippet."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from benchmarks import inputs
from benchmarks.harness import Case, osm, python

SNIPPET = '''
import torch


def table(model, data):
    """What people write today: the same columns, from hooks on PyG's `act` and the output."""
    source, target = data.edge_index
    degree = 1 + torch.bincount(source, minlength=len(data.x)).float()[:, None]
    rows = []

    def add(x):
        scaled = x / degree.sqrt()
        shares = torch.linalg.svdvals(x)
        shares = shares[shares > 0] / shares.sum()
        rows.append({
            "norm": x.norm().item(),
            "dirichlet": (scaled[source] - scaled[target]).square().sum().item() / 2,
            "mu": (x - x.mean(0)).norm().item(),
            "mu_norm": ((scaled - scaled.mean(0)).norm() / x.norm()).item(),
            "erank": (-(shares * shares.log()).sum()).exp().item(),
        })

    with torch.no_grad(), model.act.register_forward_hook(lambda _, args, x: add(x)):
        add(data.x)
        add(model(data.x, data.edge_index))
    return rows
'''
SCRIPT = """
import sys
from torch_geometric.nn import GCN

data = torch.load(sys.argv[2], weights_only=False)
model = GCN(data.num_features, 64, 8, int(data.y.max()) + 1).eval()
model.load_state_dict(torch.load(sys.argv[1]))
print(*table(model, data), sep="\\n")
"""
SNIPPET_METRICS = ["norm", "dirichlet", "mu", "mu_norm", "erank"]


def as_data(graph, labelled=True):
    import torch
    from torch_geometric.data import Data

    arrays = {"x": graph.features, "edge_index": graph.edge_index}
    arrays |= {"y": graph.labels} if labelled else {}
    return Data(**{name: torch.tensor(array) for name, array in arrays.items()})


def pyg_model(kind, graph, width, depth, **options):
    import torch
    import torch_geometric.nn

    torch.manual_seed(0)
    build = getattr(torch_geometric.nn, kind)
    return build(graph.features.shape[1], width, depth, graph.num_classes, **options).eval()


def layer_rows(model, data, metrics=None):
    from oversmooth_cli import measure

    return measure(model, data, metrics=metrics).tables["layers"].rows


@cache
def snippet():
    namespace = {}
    exec(SNIPPET, namespace)
    return namespace["table"]


def against_forward(make_graph, kind, depth, sparse=False, **options):
    """The labels are the model's own predictions, so that it is sound and needs no explaining."""
    import torch
    from torch_geometric.utils import to_torch_csr_tensor

    from oversmooth_cli import measure

    graph = inputs.with_task(make_graph())
    model, data = pyg_model(kind, graph, 128, depth, **options), as_data(graph)
    edges = data.edge_index
    if sparse:
        edges = to_torch_csr_tensor(edges, size=graph.num_nodes, is_coalesced=True)
    forward = torch.no_grad()(partial(model, data.x, edges))
    logits = forward()
    data.y = (logits - logits.mean(0)).argmax(1)
    last = model.convs[-1]
    with torch.no_grad():
        getattr(last, "lin_l", last).bias -= logits.mean(0)
    return partial(measure, model, data, args=(data.x, edges)), forward


def against_snippet(name, kind, depth, device="cpu"):
    graph = inputs.dataset(name) if isinstance(name, str) else inputs.with_task(name())
    model, data = pyg_model(kind, graph, 64, depth), as_data(graph, labelled=False)
    model, data = model.to(device), data.to(device)
    return partial(layer_rows, model, data, SNIPPET_METRICS), partial(snippet(), model, data)


def same_tables(ours, theirs):
    """The snippet's ranks and energies are only as good as float32."""
    for name in ("norm", "dirichlet", "erank"):
        np.testing.assert_allclose([r[name] for r in ours], [r[name] for r in theirs], rtol=2e-2)


def recorder_against_snippet():
    from oversmooth_cli import Recorder

    graph = inputs.dataset("cora")
    model, data = pyg_model("GCN", graph, 64, 8), as_data(graph)
    return Recorder(model, data).record, partial(snippet(), model, data)


def command_against_script():
    import torch

    graph, folder = inputs.dataset("cora"), inputs.scratch()
    weights, data, script = (folder / name for name in ("gcn.pt", "cora.pt", "hooks.py"))
    torch.save(pyg_model("GCN", graph, 64, 8).state_dict(), weights)
    torch.save(as_data(graph), data)
    script.write_text(SNIPPET + SCRIPT)
    arguments = ["--model-arg", "hidden_channels=64", "--model-arg", "num_layers=8"]
    ours = osm("measure", weights, "--model", "torch_geometric.nn:GCN", *arguments, "--graph", data)
    return ours, python(script, weights, data)


def memory_by_depth(depth):
    """States of over 32 MiB, which malloc hands straight back, so that the peak is the live data.

    PairNorm keeps the deep model from collapsing, which would bring on the backward pass.
    """
    graph = partial(inputs.random_graph, 66_000, 66_000)
    return against_forward(graph, "GraphSAGE", depth, norm="pair_norm")[0], None


def million_nodes():
    return inputs.random_graph(1_000_000, 10_000_000)


def cases() -> Iterator[Case]:
    table, hooks, passes = "Per-layer table", "hooks and a torch snippet", "its forward pass"
    for name, kind, depth, size in [
        ("cora", "GCN", 2, "small"),
        ("cora", "GCN", 16, "small"),
        ("pubmed", "GAT", 8, "medium"),
    ]:
        sides = partial(against_snippet, name, kind, depth)
        yield Case(f"{table}, {depth}-layer {kind}", name, size, hooks, sides, agree=same_tables)
    sides = partial(
        against_snippet, lambda: inputs.dataset("grid:rows=150,cols=150"), "GraphSAGE", 4
    )
    yield Case(
        f"{table}, 4-layer GraphSAGE", "150 x 150 grid", "medium", hooks, sides, agree=same_tables
    )
    yield Case("Recorder.record, 8-layer GCN", "cora", "small", hooks, recorder_against_snippet)
    yield Case(
        "osm measure, 8-layer GCN", "cora", "small", f"a script: {hooks}", command_against_script
    )

    for kind, form, options in [
        ("GCN", "edge_index", {}),
        ("GraphSAGE", "edge_index", {}),
        ("GCN", "cached CSR", {"sparse": True, "cached": True}),
    ]:
        sides = partial(against_forward, inputs.arxiv_sized, kind, 3, **options)
        job = f"{table}, 3-layer {kind}, {form}"
        yield Case(job, "169k nodes", "large", passes, sides, target=0.5, slow_peer=True)
    for depth in (3, 12):
        job = f"{table}, memory at {depth} layers"
        yield Case(job, "66k nodes", "medium", "", partial(memory_by_depth, depth))
    yield Case(
        f"{table}, 2-layer GraphSAGE",
        "1M nodes, 10M edges, width 128",
        "large",
        passes,
        # With a sparse adjacency the model's own pass is small, so the peak is nearly all ours.
        partial(against_forward, million_nodes, "GraphSAGE", 2, sparse=True),
        target=0.5,
        slow_peer=True,
        heavy=True,
        memory_target_mib=8 * 1024,
    )
