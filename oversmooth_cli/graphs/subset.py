"""Some of a dataset's graphs, as a dataset of their own."""

from dataclasses import replace

import numpy as np

from oversmooth_cli.graphs.arcs import joined_ranges
from oversmooth_cli.graphs.graph import Graph


class GraphPicker:
    """Takes graphs again and again, each time at a cost linear in what is taken."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._arcs = _ArcsByGraph(graph, graph.edge_index)
        alternate = graph.alternate_edge_index
        self._alternate = None if alternate is None else _ArcsByGraph(graph, alternate)

    def take(self, ids: np.ndarray) -> Graph:
        """The graphs `ids`, in that order and with no splits. Each keeps the order of its arcs."""
        graph = self.graph
        starts, stops = graph.graph_starts[ids], graph.graph_starts[ids + 1]
        sizes = stops - starts
        nodes, shift = joined_ranges(starts, sizes), stops - sizes.cumsum()
        arcs, kept = self._arcs.take(ids, shift)
        return replace(
            graph,
            num_nodes=len(nodes),
            edge_index=arcs,
            features=_rows(graph.features, nodes),
            labels=_rows(graph.labels, ids if graph.task == "graph" else nodes),
            splits=(),
            graph_index=np.arange(len(ids)).repeat(sizes),
            node_names=_rows(graph.node_names, nodes),
            edge_weight=_rows(graph.edge_weight, kept),
            edge_attr=_rows(graph.edge_attr, kept),
            is_root=_rows(graph.is_root, nodes),
            is_virtual=_rows(graph.is_virtual, nodes),
            alternate_edge_index=self._alternate.take(ids, shift)[0] if self._alternate else None,
        )


class _ArcsByGraph:
    def __init__(self, graph: Graph, arcs: np.ndarray) -> None:
        owner = graph.graph_of_node[arcs[0]]
        self._arcs, self._order = arcs, np.argsort(owner, kind="stable")
        self._starts = np.concatenate(
            [[0], np.bincount(owner, minlength=graph.num_graphs).cumsum()]
        )

    def take(self, ids: np.ndarray, node_shift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The renumbered arcs of the graphs `ids`, and their positions in the whole list."""
        starts = self._starts[ids]
        counts = self._starts[ids + 1] - starts
        kept = self._order[joined_ranges(starts, counts)]
        return self._arcs.take(kept, axis=1) - node_shift.repeat(counts), kept


def _rows(array: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if array is None else array.take(rows, axis=0)
