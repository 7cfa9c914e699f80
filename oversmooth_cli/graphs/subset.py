"""Some of a dataset's graphs, as a dataset of their own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oversmooth_cli.graphs.graph import Graph


def take_graphs(graph: Graph, ids: Sequence[int] | np.ndarray) -> Graph:
    """The graphs `ids`, which are distinct, in that order and with no splits.

    Arcs keep their order. The cost is linear in the whole dataset, so take batches once.
    """
    ids = np.asarray(ids, dtype=np.int64)
    sizes = np.diff(graph.graph_starts)[ids]
    shift = graph.graph_starts[ids] - (np.cumsum(sizes) - sizes)
    nodes = np.arange(sizes.sum()) + np.repeat(shift, sizes)
    number = np.full(graph.num_nodes, -1)
    number[nodes] = np.arange(len(nodes))

    def inside(arcs: np.ndarray) -> np.ndarray:
        return np.flatnonzero(number[arcs[0]] >= 0)

    kept, alternate = inside(graph.edge_index), graph.alternate_edge_index
    if alternate is not None:
        alternate = number[alternate.take(inside(alternate), axis=1)]
    return replace(
        graph,
        num_nodes=len(nodes),
        edge_index=number[graph.edge_index.take(kept, axis=1)],
        features=_rows(graph.features, nodes),
        labels=_rows(graph.labels, ids if graph.task == "graph" else nodes),
        splits=(),
        graph_index=np.repeat(np.arange(len(ids)), sizes),
        node_names=_rows(graph.node_names, nodes),
        edge_weight=_rows(graph.edge_weight, kept),
        edge_attr=_rows(graph.edge_attr, kept),
        is_root=_rows(graph.is_root, nodes),
        is_virtual=_rows(graph.is_virtual, nodes),
        alternate_edge_index=alternate,
    )


def _rows(array: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if array is None else array[rows]
