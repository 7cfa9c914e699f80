"""A graph's arcs as the text formats list them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oversmooth_cli.graphs.arcs import arc_keys
from oversmooth_cli.graphs.graph import Graph

Marker = Callable[[np.ndarray], np.ndarray]


class Listing(NamedTuple):
    arcs: np.ndarray
    weights: np.ndarray | None
    is_directed: bool


def listing_of(graph: Graph) -> Listing:
    """Each edge once, unless that would lose a one-way arc, a loop, a repeat or a weight."""
    arcs, weights = graph.edge_index, graph.edge_weight
    if arcs.shape[1] == 2 * graph.adjacency.num_edges:
        forward, backward = np.argsort(arc_keys(*arcs)), np.argsort(arc_keys(*arcs[::-1]))
        is_simple = np.array_equal(arcs[:, forward], graph.adjacency.arcs)
        if is_simple and (weights is None or np.array_equal(weights[forward], weights[backward])):
            once = forward[(arcs[0] < arcs[1])[forward]]
            return Listing(arcs[:, once], None if weights is None else weights[once], False)
    return Listing(arcs, weights, True)
