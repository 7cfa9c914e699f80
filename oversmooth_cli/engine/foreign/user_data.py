"""The graph that a user's model runs on. PyG objects stay as they are, with all that they hold."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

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
    """Whether it is `(x, edge_index)` or `(x, adj)`, and not a graph."""
    return isinstance(source, tuple) and getattr(source[:1] and source[0], "ndim", 0) > 1


def graph_in_arguments(arguments: Sequence[Any], labels: Any) -> Graph:
    size = arguments[0].shape[-2]
    for item in arguments[1:]:
        if isinstance(item, Tensor) and item.dim() > 1:
            if len(item) == 2 and not item.is_floating_point():
                return load_graph({"edge_index": item, "num_nodes": size}, labels=labels)
            if item.shape[-2:] == (size, size):
                return load_graph({"edge_index": arcs_of(item), "num_nodes": size}, labels=labels)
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


def _lists_graphs(held: Any) -> bool:
    is_listing = isinstance(held, list | tuple) or hasattr(held, "num_node_features")
    return is_listing and len(held) > 0 and is_pyg_data(held[0])
