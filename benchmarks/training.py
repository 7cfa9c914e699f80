"""One epoch (a pass over the training set, then validation) against PyG at its fastest.

The peer has the same weights, fused Adam, and edges normalised beforehand. It runs on an edge list
or a CSR matrix, whichever is quicker for the case. Its SGC propagates once, as `cached=True` does.
"""

import time
import warnings
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import inputs
from benchmarks.harness import Case, osm

MODELS = (
    "gcn",
    "gcnii",
    "gat",
    "gatv2",
    "sage",
    "gin",
    "ggnn",
    "g2",
    "appnp",
    "sgc",
    "jknet",
    "mlp",
)
DATASETS = {
    "cora": "small",
    "pubmed": "medium",
    "chameleon": "small",
    "mutag": "small",
    "proteins": "medium",
}
DEPTHS = (2, 16, 64)
LARGE = "sbm:n=169000,degree=14,blocks=8,features=128"


def cases():
    for source, size in DATASETS.items():
        for model in MODELS:
            for depth in DEPTHS:
                # The whole grid takes some minutes, so by default it is GCN's and a depth of 16.
                heavy = model != "gcn" and (depth != 16 or size == "medium")
                yield epoch_case(source, partial(inputs.dataset, source), size, model, depth, heavy)
    cora = partial(inputs.dataset, "cora")
    yield epoch_case("cora", cora, "small", "gcnii", 16, width=64, dropout=0.6)
    yield epoch_case("cora", cora, "small", "gat:heads=8", 2, width=64, dropout=0.6, act="elu")
    yield epoch_case("cora", cora, "small", "gcn", 16, norm="layernorm", act="tanh", residual=True)
    yield epoch_case(
        "minesweeper", partial(inputs.dataset, "minesweeper"), "medium", "sage", 8, width=100
    )
    yield epoch_case("169k nodes", large_graph, "large", "gcn", 2, heavy=True, width=128)
    yield Case(
        "`osm train`, 64-layer GCN, width 128, 2 epochs",
        "169k nodes",
        "large",
        "none",
        lambda: (osm("train", "--graph", LARGE, "--depth=64", "--width=128", "--epochs=2"), None),
        heavy=True,
        memory_target_mib=12 * 1024,
    )


def large_graph():
    return inputs.with_task(inputs.arxiv_sized())


def epoch_case(name, load, size, model, depth, heavy=False, device="cpu", **choices):
    def sides():
        from benchmarks.pyg_twin import PygTwin

        # A rate of almost nothing keeps every model finite for as long as the timing runs.
        ours = _ours(load(), device, model=model, depth=depth, lr=1e-9, bias=True, **choices)
        return ours.run, _fastest_peer(PygTwin(ours.learner.model).to(device), ours)

    job = ", ".join([f"Epoch, {model}, depth {depth}", *(f"{k}={v}" for k, v in choices.items())])
    target = 4 if model in ("gcn", "gcnii") else 2
    # So deep a GGNN among hubs is chaotic: PyG's own float32 and float64 logits are unrelated.
    is_chaotic = (model, depth, name) == ("ggnn", 64, "chameleon")
    agree = None if "dropout" in choices or is_chaotic else _same_loss
    return Case(job, name, size, "PyG", sides, target=target, agree=agree, heavy=heavy)


def _same_loss(ours, peer):
    return np.isclose(ours.loss, peer, rtol=1e-3)


def _ours(graph, device, **choices):
    import torch

    from oversmooth_cli.engine.epochs import new_epochs
    from oversmooth_cli.engine.learners import new_learner
    from oversmooth_cli.engine.settings import TrainSettings
    from oversmooth_cli.graphs.splits import choose_splits

    torch.manual_seed(0)
    split = choose_splits(graph, None, 0)[0]
    learner = new_learner(
        replace(graph, splits=(split,)), TrainSettings(**choices), torch.device(device)
    )
    if choices["model"] == "gin":
        # Sixty-four sums over a hub's neighbours would overflow from the usual starting weights.
        with torch.no_grad():
            for step in learner.model.steps:
                step.outer.weight *= min(1, 10 / graph.adjacency.degree.max())
    return new_epochs(learner, split, 0)


def _fastest_peer(twin, ours):
    warnings.filterwarnings("ignore", "Sparse")
    graph, settings = ours.learner.graph, ours.learner.settings
    make = _graph_epoch if graph.task == "graph" else _node_epoch
    layouts = ["list"] if twin.name in ("gat", "gatv2", "mlp", "sgc") else ["csr", "list"]
    epochs = [make(twin, graph, settings, layout) for layout in layouts]
    return min(epochs, key=_seconds) if len(epochs) > 1 else epochs[0]


def _seconds(epoch):
    """The best of a few runs, or of one if it is long."""
    times = []
    while len(times) < 5 and sum(times) < 0.3:
        started = time.perf_counter()
        epoch()
        times.append(time.perf_counter() - started)
    return min(times)


def _epoch(twin, settings, training_batches, validation_batches):
    """Each batch is a function that gives logits and labels."""
    import torch
    from torch.nn.functional import cross_entropy

    optimiser = torch.optim.Adam(
        twin.parameters(), lr=settings.lr, weight_decay=settings.weight_decay, fused=True
    )

    def epoch():
        twin.train()
        for batch in training_batches():
            optimiser.zero_grad()
            cross_entropy(*batch()).backward()
            optimiser.step()
        twin.eval()
        with torch.no_grad():
            logits, labels = validation_batches()
            (logits.argmax(1) == labels).float().mean().item()
            return cross_entropy(logits, labels).item()

    return epoch


def _tensors(twin, graph):
    import torch

    tensor = partial(torch.tensor, device=twin.head.weight.device)
    x, edge_index, labels = map(tensor, (graph.features, graph.edge_index, graph.labels))
    if twin.name == "sgc":
        edges = twin.edges(edge_index, len(x), "csr")
        for conv in twin.convs:
            x = conv(x, *edges)
    return x, edge_index, labels


def _node_epoch(twin, graph, settings, layout):
    x, edge_index, labels = _tensors(twin, graph)
    edges, (split,) = twin.edges(edge_index, len(x), layout), graph.splits

    def run(nodes):
        logits = twin.head(x) if twin.name == "sgc" else twin(x, edges, edge_index)
        return logits[nodes], labels[nodes]

    train, validation = (labels.new_tensor(nodes) for nodes in (split.train, split.validation))
    return _epoch(twin, settings, lambda: [partial(run, train)], partial(run, validation))


def _graph_epoch(twin, graph, settings, layout):
    from torch_geometric.data import Batch, Data
    from torch_geometric.loader import DataLoader
    from torch_geometric.nn import global_mean_pool
    from torch_geometric.utils import unbatch, unbatch_edge_index

    x, edge_index, labels = _tensors(twin, graph)
    owner, (split,), graphs = labels.new_tensor(graph.graph_index), graph.splits, []
    edge_index = edge_index[:, owner[edge_index[0]].argsort(stable=True)]
    for own_x, own_edges, y in zip(
        unbatch(x, owner), unbatch_edge_index(edge_index, owner, len(labels)), labels, strict=True
    ):
        data = Data(x=own_x, y=y)
        if twin.name not in ("mlp", "sgc"):
            data.edge_index, data.edge_weight = (*twin.edges(own_edges, len(own_x)), None)[:2]
        if twin.name == "g2":
            data.raw_index = own_edges
        graphs.append(data)

    def run(batch):
        if twin.name == "sgc":
            return twin.head(global_mean_pool(batch.x, batch.batch)), batch.y
        edges = twin.laid_out(batch.edge_index, batch.edge_weight, batch.num_nodes, layout)
        return twin(batch.x, edges, batch.get("raw_index"), batch.batch), batch.y

    loader = DataLoader([graphs[i] for i in split.train], settings.batch_size, shuffle=True)
    held_out = Batch.from_data_list([graphs[i] for i in split.validation])
    return _epoch(twin, settings, lambda: (partial(run, b) for b in loader), partial(run, held_out))
