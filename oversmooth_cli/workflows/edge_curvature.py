"""`edge_curvature`: a value for each edge, in the caller's own order."""

import warnings
from typing import Any

import numpy as np

from oversmooth_cli.curvature.compute import parse_measure
from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.graphs.edge_sets import edge_keys
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.graphs.values import as_arcs


def edge_curvature(graph: Any, curvature: str = "balanced-forman", *, seed: int = 0) -> np.ndarray:
    """One float64 for each column of an `edge_index`, or for each of a NetworkX graph's `edges`.

    `curvature` is `balanced-forman`, `ollivier:alpha=0.5` or `resistance`. The graph is read as
    simple and undirected: both arcs of an edge get its value, and a self-loop gets NaN.
    """
    measure = parse_measure(curvature)[1]
    arcs = _arcs_in_order(graph, seed)
    if arcs.size and not 0 <= arcs.min() <= arcs.max() < 4 * arcs.size:
        arcs = np.unique(arcs.ravel(), return_inverse=True)[1].reshape(2, -1)
    adjacency = Adjacency.from_arcs(arcs, int(arcs.max(initial=0)) + 1)
    found = measure(adjacency, seed)
    if found.error is not None:
        warnings.warn(f"{found.label} {found.accuracy}", stacklevel=2)
    values = np.append(found.values, np.nan)
    places = np.searchsorted(edge_keys(adjacency.edges), edge_keys(arcs))
    return np.asarray(values[np.where(arcs[0] == arcs[1], -1, places)])


def _arcs_in_order(graph: Any, seed: int) -> np.ndarray:
    if hasattr(graph, "is_multigraph"):
        number = {node: place for place, node in enumerate(graph)}
        ends = [number[end] for edge in graph.edges() for end in edge]
        return np.array(ends, np.int64).reshape(-1, 2).T
    if hasattr(graph, "tocoo"):
        return np.stack(graph.nonzero()).astype(np.int64)
    arcs = getattr(graph, "edge_index", graph)
    if hasattr(arcs, "shape") or isinstance(arcs, list | tuple):
        return as_arcs(arcs, "The edge_index")
    return load_graph(graph, seed=seed).edge_index
