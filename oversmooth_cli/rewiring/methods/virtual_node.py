"""A virtual node (Gilmer et al. 2017): one more node, joined to all the others.

It has all-zero features and no label, is in no split, and comes last in its graph.
"""

import itertools
from dataclasses import replace

import numpy as np

from oversmooth_cli.graphs.graph import UNLABELLED, Graph, Split
from oversmooth_cli.rewiring.edits import regions, with_edits


def rewire(graph: Graph, seed: int, *, keep_components: bool = True) -> Graph:
    region = regions(graph, keep_components)
    # A virtual node would give an isolated node nothing to hear but itself.
    served = np.flatnonzero(graph.adjacency.degree) if keep_components else np.arange(len(region))
    _, first, virtual_of = np.unique(region[served], return_index=True, return_inverse=True)
    graph_of = np.concatenate([graph.graph_of_node, graph.graph_of_node[served[first]]])
    order = np.argsort(graph_of, kind="stable")
    position = np.argsort(order)
    enlarged = _with_nodes(graph, order, position, graph_of[order])
    return with_edits(enlarged, position[np.stack([served, graph.num_nodes + virtual_of])])


def _with_nodes(
    graph: Graph, order: np.ndarray, position: np.ndarray, graph_of: np.ndarray
) -> Graph:
    """Append blank nodes, then put node `order[i]` at place i."""
    count = len(order) - graph.num_nodes

    def extended(array: np.ndarray | None, blank: float) -> np.ndarray | None:
        if array is None:
            return None
        return np.concatenate([array, np.full((count, *array.shape[1:]), blank, array.dtype)])[
            order
        ]

    was_virtual = np.zeros(graph.num_nodes, bool) if graph.is_virtual is None else graph.is_virtual
    alternate = graph.alternate_edge_index
    labels, splits = graph.labels, graph.splits
    if graph.task == "node":
        labels = extended(labels, UNLABELLED)
        splits = tuple(
            Split(position[split.train], position[split.validation], position[split.test])
            for split in splits
        )
    return replace(
        graph,
        num_nodes=len(order),
        graph_index=None if graph.graph_index is None else graph_of,
        edge_index=position[graph.edge_index],
        alternate_edge_index=None if alternate is None else position[alternate],
        features=extended(graph.features, 0),
        labels=labels,
        splits=splits,
        is_root=extended(graph.is_root, False),
        is_virtual=extended(was_virtual, True),
        node_names=_names(graph, order),
    )


def _names(graph: Graph, order: np.ndarray) -> np.ndarray | None:
    """Nodes keep their names, also where they move. New ones take names that are free."""
    names, count = graph.node_names, len(order) - graph.num_nodes
    if names is None:
        return order if (np.diff(order) < 0).any() else None
    taken = set(names.tolist())
    if names.dtype.kind in "iu":
        top = max(taken) if max(taken) < 2**62 else 0
        unused = (number for number in itertools.count(top + 1) if number not in taken)
        new = np.fromiter(unused, names.dtype, count)
    else:
        texts = (f"virtual-{number}" for number in itertools.count(1))
        new = np.array(list(itertools.islice((t for t in texts if t not in taken), count)), str)
    return np.concatenate([names, new])[order]
