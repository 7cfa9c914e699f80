"""Stochastic Discrete Ricci Flow (Topping et al. 2022, Algorithm 1).

Each step adds an edge that supports the edge of lowest Balanced Forman curvature, then removes
the edge of highest curvature if that is above `bound`. An edge of positive curvature lies on a
cycle, so no component splits. The default `tau` and `bound` are those published for Cora.
"""

import numpy as np

from oversmooth_cli.curvature.forman import balanced_forman
from oversmooth_cli.curvature.live_forman import LiveForman
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.progress import progress
from oversmooth_cli.registry import Count, NonNegative
from oversmooth_cli.rewiring.edits import budgets, parts, with_edges
from oversmooth_cli.rewiring.support import Support


def rewire(
    graph: Graph,
    seed: int,
    *,
    steps: Count | None = None,
    tau: NonNegative = 163.0,
    bound: NonNegative = 0.95,
    remove: bool = True,
) -> Graph:
    random = np.random.default_rng(seed)
    allowed, graph_of = budgets(graph, steps), graph.graph_of_node
    edges = [np.empty((2, 0), np.int64)]
    with progress("SDRF", sum(allowed.tolist())) as advance:
        for nodes, adjacency in parts(graph.adjacency, graph_of):
            live = LiveForman(adjacency, balanced_forman(adjacency))
            for _ in range(allowed[graph_of[nodes[0]]]):
                if not _step(live, tau, bound if remove else np.inf, random):
                    break
                advance()
            edges.append(nodes[live.edges_and_values()[0]])
    return with_edges(graph, np.hstack(edges))


def _step(live: LiveForman, tau: float, bound: float, random: np.random.Generator) -> bool:
    """Return whether anything changed."""
    pair = Support(live, *live.lowest()).draw(tau, random)
    if pair is not None:
        live.add(*pair)
    u, v, highest = live.highest()
    if highest > bound:
        live.remove(u, v)
    return pair is not None or highest > bound
