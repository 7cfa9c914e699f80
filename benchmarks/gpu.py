"""Training, the per-layer table and influence, with both sides on a GPU."""

from dataclasses import replace
from functools import partial

from benchmarks import inputs, measure, receptive, training
from benchmarks.harness import Case, UnavailableError

DEVICE = "cuda"


def cases():
    for case in _cases():
        yield replace(case, job=f"GPU: {case.job}", target=2, sides=partial(_on_a_gpu, case.sides))


def _on_a_gpu(sides):
    import torch

    if not torch.cuda.is_available():
        raise UnavailableError("needs a GPU")
    return sides()


def _cases():
    epoch = partial(training.epoch_case, device=DEVICE)
    for name, size in (("cora", "small"), ("pubmed", "medium"), ("proteins", "medium")):
        load = partial(inputs.dataset, name)
        for model, depth in (("gcn", 2), ("gcn", 64), ("gcnii", 16), ("gat", 16), ("sage", 16)):
            yield epoch(name, load, size, model, depth)
    yield epoch("cora", partial(inputs.dataset, "cora"), "small", "gcnii", 16, dropout=0.6)
    for model in ("gcn", "gat"):
        yield epoch("169k nodes", training.large_graph, "large", model, 8, width=128)
    for name, graph, size in (
        ("cora", "cora", "small"),
        ("169k nodes", inputs.arxiv_sized, "large"),
    ):
        sides = partial(measure.against_snippet, graph, "GCN", 16, DEVICE)
        peer = "hooks and a torch snippet"
        yield Case(
            "Per-layer table, 16-layer GCN", name, size, peer, sides, agree=measure.same_tables
        )
    yield receptive.influence_case("cora", "small", "GCN", 4, 200, DEVICE)
