"""Diffusion Improves Graph Learning (Gasteiger et al. 2019).

Each node hears from the `k` nodes of highest personalised PageRank, itself among them, with
weights that sum to 1. These arcs replace the given ones. Components of over 20,000 nodes, or all
if `epsilon` is given, use the paper's approximation for large graphs.
"""

from dataclasses import replace
from typing import Annotated

import numpy as np

from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.graphs.arcs import arc_keys
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.limits import check_limit
from oversmooth_cli.progress import progress
from oversmooth_cli.registry import Bounds, PositiveCount
from oversmooth_cli.rewiring.diffusion import exact_top, pushed_top
from oversmooth_cli.rewiring.edits import needed_to_connect, parts

MOST_EXACT_NODES = 20_000
EPSILON = 1e-4
PUBLISHED_K = 64


def rewire(
    graph: Graph,
    seed: int,
    *,
    alpha: Annotated[float, Bounds(0.001, 0.999)] = 0.15,
    k: PositiveCount | None = None,
    epsilon: Annotated[float, Bounds(1e-12, 0.1)] | None = None,
    keep_components: bool = True,
) -> Graph:
    counts = _counts(graph, k)
    arcs, weights, notes = _diffuse(graph.adjacency, counts, alpha, epsilon)
    if keep_components:
        arcs, weights = _reconnected(graph.adjacency, arcs, weights)
    weights /= np.bincount(arcs[1], weights)[arcs[1]]
    order = np.argsort(arc_keys(*arcs))
    if graph.edge_weight is not None or graph.edge_attr is not None:
        notes.append("digl replaced the arcs, and with them their weights and attributes.")
    return replace(
        graph,
        edge_index=arcs[:, order],
        edge_weight=weights[order].astype(np.float32),
        edge_attr=None,
        propagates_weights=True,
        notes=(*graph.notes, *notes),
    )


def _counts(graph: Graph, k: int | None) -> np.ndarray:
    """Each node's k: by default √N up to the paper's 64, and over twice its graph's mean degree."""
    adjacency, sizes = graph.adjacency, np.diff(graph.graph_starts)
    twice_mean = 2 * np.diff(adjacency.indptr[graph.graph_starts]) / sizes
    default = np.ceil(np.maximum(np.minimum(np.sqrt(sizes), PUBLISHED_K), twice_mean + 1))
    wanted = default[graph.graph_of_node] if k is None else min(k, graph.num_nodes)
    counts = np.minimum(wanted, np.bincount(adjacency.component)[adjacency.component])
    check_limit("edges", int(counts.sum()))
    return np.asarray(counts, dtype=np.int64)


def _diffuse(
    adjacency: Adjacency, counts: np.ndarray, alpha: float, epsilon: float | None
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    isolated = np.flatnonzero(adjacency.degree == 0)
    arcs, weights, notes = [np.stack([isolated, isolated])], [np.ones(len(isolated))], []
    with progress("DIGL", adjacency.num_nodes - len(isolated)) as advance:
        for nodes, part in parts(adjacency, adjacency.component):
            if epsilon is None and len(nodes) <= MOST_EXACT_NODES:
                blocks = exact_top(part, alpha, counts[nodes[0]])
            else:
                blocks = pushed_top(part, alpha, counts[nodes[0]], epsilon or EPSILON)
                notes = [
                    f"digl approximated PageRank by pushing, to epsilon {epsilon or EPSILON:g}."
                ]
            done = 0
            for sources, values in blocks:
                kept = values > 0
                arcs.append(nodes[np.stack([sources[kept], done + np.nonzero(kept)[0]])])
                weights.append(values[kept])
                done += len(sources)
                advance(len(sources))
    return np.hstack(arcs), np.concatenate(weights), notes


def _reconnected(
    adjacency: Adjacency, arcs: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Put back given edges where a component would split, as the weakest arcs of their targets."""
    kept = Adjacency.from_arcs(arcs, adjacency.num_nodes)
    restored = adjacency.edges[:, needed_to_connect(kept, adjacency.edges)]
    restored = np.hstack([restored, restored[::-1]])
    weakest = np.full(adjacency.num_nodes, np.inf)
    np.minimum.at(weakest, arcs[1], weights)
    return np.hstack([arcs, restored]), np.concatenate([weights, weakest[restored[1]]])
