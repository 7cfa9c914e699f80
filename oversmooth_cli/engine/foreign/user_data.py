"""The graph that a user's model runs on. PyG objects stay as they are, with all that they hold."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from oversmooth_cli.engine.foreign.arguments import is_pyg_data
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.graphs.torch_file import load_torch_file


def open_data(source: Any, *, features: Any, labels: Any, data_dir: Any, seed: int) -> Any:
    """A PyG object if `source` is or holds one, and otherwise a Graph."""
    if features is None and labels is None:
        is_file = isinstance(source, str | Path) and Path(source).suffix in (".pt", ".pth")
        held = load_torch_file(Path(source).expanduser()) if is_file else source
        # A DataLoader stands for its whole dataset.
        held = held.dataset if hasattr(held, "batch_sampler") else held
        if is_pyg_data(held):
            return held
        if _lists_graphs(held):
            from torch_geometric.data import Batch

            return held[0] if len(held) == 1 else Batch.from_data_list(list(held))
    return load_graph(source, features=features, labels=labels, data_dir=data_dir, seed=seed)


def is_argument_list(source: Any) -> bool:
    """Whether it is `(x, edge_index)` or `(x, adj)`, and not a graph or a list of graphs."""
    first = source[0] if isinstance(source, tuple | list) and source else None
    if isinstance(source, list):
        is_matrix = isinstance(first, Tensor) and first.is_floating_point() and first.dim() == 2
        return is_matrix and len(source[0]) != source[0].shape[1]
    return getattr(first, "ndim", 0) > 1


def graph_in_arguments(arguments: Sequence[Any], labels: Any) -> Graph:
    size = arguments[0].shape[-2]
    tensors = [item for item in arguments[1:] if isinstance(item, Tensor)]
    for item in tensors:
        is_index = item.dim() == 2 and len(item) == 2 and not item.is_floating_point()
        if is_index or item.shape[-2:] == (size, size):
            arcs = item if is_index else arcs_of(item)
            fields = {"edge_index": arcs, "num_nodes": size}
            if batches := [each for each in tensors if _numbers_graphs(each, arcs, size)]:
                fields["batch"] = batches[0]
            return load_graph(fields, labels=labels)
    raise InputError(
        "None of these arguments is an edge_index or an adjacency matrix. "
        "Give the graph as well: measure(model, data, args=(...))."
    )


def graph_of(data: Any) -> Graph:
    """The Graph that the metrics read."""
    if is_pyg_data(data) and "edge_index" not in data and "adj" in data:
        data = copy.copy(data)
        data.edge_index = arcs_of(data.adj)
    return load_graph(data)


def arcs_of(matrix: Tensor) -> Tensor:
    """Row i of the matrix holds the arcs that arrive at node i."""
    return matrix.detach().to_sparse_coo().coalesce().indices()[-2:].flip(0)


def _numbers_graphs(vector: Tensor, arcs: Tensor, size: int) -> bool:
    """Whether it is a `batch`: it counts up along the nodes, and no arc joins two of its groups."""
    if vector.shape != (size,) or vector.dtype not in (torch.int32, torch.int64):
        return False
    counts_up = vector[0] == 0 < vector[-1] and set(vector.diff().unique().tolist()) <= {0, 1}
    return bool(counts_up) and vector[arcs[0]].equal(vector[arcs[1]])


def _lists_graphs(held: Any) -> bool:
    is_listing = isinstance(held, list | tuple) or hasattr(held, "num_node_features")
    return is_listing and len(held) > 0 and is_pyg_data(held[0])
