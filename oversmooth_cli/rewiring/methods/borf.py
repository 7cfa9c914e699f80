"""Batch Ollivier–Ricci Flow (Nguyen et al. 2023).

Each batch adds, for each of the `add` edges of lowest curvature, the pair that costs the most in
its transport plan, and removes the `remove` edges of highest curvature.
"""

import numpy as np

from oversmooth_cli.curvature.ollivier import Transport
from oversmooth_cli.curvature.ollivier_update import updated_curvature
from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.graphs.edge_sets import difference
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.progress import progress
from oversmooth_cli.registry import Count, PositiveCount
from oversmooth_cli.rewiring.edits import budgets, needed_to_connect, with_edges


def rewire(
    graph: Graph,
    seed: int,
    *,
    batches: PositiveCount = 3,
    add: Count | None = None,
    remove: Count | None = None,
    keep_components: bool = True,
) -> Graph:
    random = np.random.default_rng(seed)
    adds = -(-budgets(graph, None) // batches) if add is None else budgets(graph, add)
    removals = adds // 2 if remove is None else budgets(graph, remove)
    graph_of = graph.graph_of_node
    adjacency = previous = graph.adjacency
    with progress("BORF", batches) as advance:
        for batch in range(batches):
            if not adjacency.num_edges:
                break
            transport, edges = Transport(adjacency, alpha=0.0), adjacency.edges
            if batch == 0:
                values = transport.curvature(edges)
            else:
                values = updated_curvature(transport, previous, values)
            lowest, highest = _extremes(values, graph_of[edges[0]], adds, removals)
            added = [_costliest_pair(transport, edge, random) for edge in edges[:, lowest].T]
            previous = adjacency
            adjacency = _edited(adjacency, added, highest, keep_components)
            advance()
    return with_edges(graph, adjacency.edges)


def _extremes(
    values: np.ndarray, graph_of: np.ndarray, lowest: np.ndarray, highest: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each graph's lowest and highest edges, in rising order. Edges come sorted by graph."""
    order = np.lexsort((values, graph_of))
    counts = np.bincount(graph_of, minlength=len(lowest))
    from_top = np.cumsum(counts)[graph_of] - 1 - np.arange(len(order))
    from_bottom = counts[graph_of] - 1 - from_top
    return order[from_bottom < lowest[graph_of]], order[from_top < highest[graph_of]]


def _costliest_pair(
    transport: Transport, edge: np.ndarray, random: np.random.Generator
) -> tuple[int, int]:
    """It may be an edge already, and then adds nothing. In a tie, the farther pair wins."""
    plan = transport.plan(edge, random)
    best = np.lexsort((plan.distance, plan.mass * plan.distance))[-1]
    return plan.source[best], plan.target[best]


def _edited(
    adjacency: Adjacency, added: list[tuple[int, int]], removed: np.ndarray, keep_components: bool
) -> Adjacency:
    new = np.array(added, dtype=np.int64).reshape(-1, 2).T
    edges, candidates = adjacency.edges, adjacency.edges[:, removed]
    new = difference(new, edges)
    kept = Adjacency.from_arcs(np.hstack([np.delete(edges, removed, 1), new]), adjacency.num_nodes)
    if not keep_components or not (needed := needed_to_connect(kept, candidates)).any():
        return kept
    return Adjacency.from_arcs(np.hstack([kept.edges, candidates[:, needed]]), kept.num_nodes)
