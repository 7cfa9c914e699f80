"""The whole of `osm train`, from start to report, against the PyG script that it replaces."""

import json
from pathlib import Path

import numpy as np

from benchmarks import inputs
from benchmarks.harness import Case, osm, python

SCRIPT = Path(__file__).with_name("pyg_script.py")
PEER = "a PyG script"
SMALL_BLOCKS = "sbm:n=5000,degree=30,blocks=5"
LARGE_BLOCKS = "sbm:n=169000,degree=14,blocks=8,features=128"


def cases():
    yield _command("karate", "small", [2])
    yield _command("cora", "small", [2])
    yield _command("cora", "small", [24], agrees=False)
    yield _command("mutag", "small", [4], epochs=100, agrees=False)
    yield _command("pubmed", "medium", [2], epochs=60)
    yield _command(LARGE_BLOCKS, "large", [2], epochs=4, agrees=False)
    yield _command("cora", "small", [2, 4, 8], seeds=2, epochs=60, agrees=False)
    yield _command("cora", "medium", [2, 4, 8, 16, 32, 64], seeds=3, agrees=False, heavy=True)
    yield _function("karate", "small", [2, 4], epochs=100)
    yield _function(SMALL_BLOCKS, "medium", [2, 4], epochs=20)


def _title(source, depths, seeds, epochs):
    grid = f"depth {','.join(map(str, depths))}" + (f", {seeds} seeds" if seeds > 1 else "")
    return f"{source}, {grid}, {epochs} epochs"


def _command(source, size, depths, seeds=1, epochs=200, agrees=True, heavy=False):
    """`agrees` is off where accuracy varies too much from seed to seed to compare."""

    def sides():
        import torch

        path, listing = inputs.scratch() / "pyg.pt", ",".join(map(str, depths))
        torch.save(as_pyg(source), path)
        options = ["--graph", source, "--depth", listing, "--seeds", seeds, "--epochs", epochs]
        ours = osm("train", *options, "--patience", 0, "--format", "json")
        return ours, python("-P", SCRIPT, path, listing, seeds, epochs)

    job = "`osm train`" + (", a sweep" if len(depths) > 1 else "")
    title, agree = _title(source, depths, seeds, epochs), _as_accurate if agrees else None
    return Case(job, title, size, PEER, sides, agree=agree, slow_peer=True, heavy=heavy)


def _function(source, size, depths, epochs):
    def sides():
        from benchmarks import pyg_script
        from oversmooth_cli.workflows.train import train

        graph, saved = inputs.dataset(source), as_pyg(source)
        return (
            lambda: train(graph, depth=depths, epochs=epochs, patience=0),
            lambda: pyg_script.sweep(saved, depths, 1, epochs),
        )

    return Case("`train()`, a sweep", _title(source, depths, 1, epochs), size, PEER, sides)


def _as_accurate(ours, peer):
    accuracy = json.loads(ours)["summary"]["test_accuracy"]
    return accuracy > json.loads(peer)[0]["test_accuracy"] - 0.03


def as_pyg(source):
    import torch
    from torch_geometric.data import Data

    from oversmooth_cli.graphs.features import with_default_features
    from oversmooth_cli.graphs.splits import choose_splits
    from oversmooth_cli.graphs.subset import GraphPicker

    def data_of(graph):
        x, edge_index, y = map(torch.tensor, (graph.features, graph.edge_index, graph.labels))
        return Data(x, edge_index, y=y)

    graph = with_default_features(inputs.dataset(source))
    if graph.task == "graph":
        picker = GraphPicker(graph)
        data = [data_of(picker.take(np.array([i]))) for i in range(graph.num_graphs)]
    else:
        data = data_of(graph)
    split = vars(choose_splits(graph, None, 0)[0])
    parts = {part: torch.tensor(items) for part, items in split.items()}
    return {"data": data, "split": parts, "classes": graph.num_classes}
