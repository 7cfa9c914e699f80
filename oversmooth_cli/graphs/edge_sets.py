"""Sets of undirected edges, as sorted integer keys."""

import numpy as np

from oversmooth_cli.graphs.arcs import arc_keys


def edge_keys(pairs: np.ndarray) -> np.ndarray:
    """One key for each pair of [2, K], whichever way round. `Adjacency.edges` gives them sorted."""
    return arc_keys(np.minimum(*pairs), np.maximum(*pairs))


def contains(ordered: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Which of `items` are in a sorted array."""
    if not len(ordered):
        return np.zeros(len(items), dtype=bool)
    return np.asarray(ordered.take(np.searchsorted(ordered, items), mode="clip") == items)


def difference(edges: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Those of `edges` [2, E] that are not among the sorted `others`."""
    return edges[:, ~contains(edge_keys(others), edge_keys(edges))]
