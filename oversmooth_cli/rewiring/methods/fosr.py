"""First-order Spectral Rewiring (Karhadkar et al. 2023, Algorithm 1).

It keeps an estimate x of the second eigenvector by power iteration, and each round adds the
non-edge with the least x_u x_v / √((1 + d_u)(1 + d_v)). All graphs of a dataset advance together.
"""

from collections import defaultdict

import numpy as np

from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.progress import progress
from oversmooth_cli.registry import Count
from oversmooth_cli.rewiring.edits import budgets, members, regions, with_edits


def rewire(
    graph: Graph,
    seed: int,
    *,
    edges: Count | None = None,
    power_steps: Count = 50,
    keep_components: bool = True,
) -> Graph:
    allowed = budgets(graph, edges)
    state = _State(graph, regions(graph, keep_components), np.random.default_rng(seed))
    for _ in range(power_steps):
        state.power_step()
    with progress("FoSR", int(allowed.max())) as advance:
        while state.add_round(allowed > 0):
            allowed -= 1
            state.power_step()
            advance()
    return with_edits(graph, state.added)


class _State:
    """Each region has its trivial eigenvector projected out, or x would only tell them apart."""

    def __init__(self, graph: Graph, region: np.ndarray, random: np.random.Generator) -> None:
        self.added = np.empty((2, 0), np.int64)
        self._adjacency, self._matrix = graph.adjacency, graph.adjacency.to_scipy()
        self._degree = graph.adjacency.degree.astype(np.float64)
        self._new_neighbours: defaultdict[int, set[int]] = defaultdict(set)
        self._x = random.uniform(-1, 1, graph.num_nodes)
        self._region, self._members = region, members(region)
        self._order = np.concatenate(self._members)
        sizes = np.bincount(region)
        self._starts = np.cumsum(sizes) - sizes
        self._graph_starts = graph.graph_starts
        self._graph_of = graph.graph_of_node[self._order[self._starts]]
        self._non_edges = (sizes * (sizes - 1) - self._sums(graph.adjacency.degree)) // 2

    def _sums(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values[self._order], self._starts)

    def power_step(self) -> None:
        root = np.sqrt(self._degree)
        along = self._sums(self._x * root) / np.maximum(self._sums(self._degree), 1)
        x = self._x - along[self._region] * root
        scale = 1 / np.maximum(root, 1)
        scaled = scale * x
        heard = self._matrix @ scaled
        np.add.at(heard, self.added.ravel(), scaled[self.added[::-1].ravel()])
        x += scale * heard
        # A region with no pair left to join must not drown out the others.
        x *= (self._non_edges > 0)[self._region]
        norms = np.sqrt(np.add.reduceat(x * x, self._graph_starts[:-1]))
        self._x = x / np.repeat(np.where(norms > 0, norms, 1), np.diff(self._graph_starts))

    def add_round(self, is_allowed: np.ndarray) -> bool:
        """Add the best pair of each allowed graph. Return whether there was any."""
        y = self._x / np.sqrt(1 + self._degree)
        low = np.minimum.reduceat(y[self._order], self._starts)
        high = np.maximum.reduceat(y[self._order], self._starts)
        bound = np.minimum(low * high, 0)
        candidates = np.flatnonzero((self._non_edges > 0) & is_allowed[self._graph_of])
        best: dict[int, tuple[float, int, int]] = {}
        for region in candidates[np.argsort(bound[candidates], kind="stable")].tolist():
            rival = best.get(self._graph_of[region], (np.inf, 0, 0))
            if bound[region] < rival[0]:
                best[self._graph_of[region]] = min(rival, self._best_pair(y, self._members[region]))
        for _, u, v in best.values():
            self._new_neighbours[u].add(v)
            self._new_neighbours[v].add(u)
            self._degree[[u, v]] += 1
            self._non_edges[self._region[u]] -= 1
        pairs = np.array([pair[1:] for pair in best.values()], np.int64).reshape(-1, 2)
        self.added = np.hstack([self.added, pairs.T])
        return bool(best)

    def _best_pair(self, y: np.ndarray, nodes: np.ndarray) -> tuple[float, int, int]:
        """The least product over non-edges, walking in from the extremes until none can be less."""
        values = y[nodes]
        u, v = int(nodes[values.argmin()]), int(nodes[values.argmax()])
        if y[u] < 0 < y[v] and v not in self._neighbours(u):
            return y[u] * y[v], u, v
        rising, best = nodes[values.argsort(kind="stable")], (np.inf, 0, 0)
        for place, u in enumerate(map(int, rising)):
            if y[u] * (y[rising[-1]] if y[u] < 0 else y[u]) >= best[0]:
                break
            taken, later = self._neighbours(u), rising[place + 1 :]
            for v in map(int, later[::-1] if y[u] < 0 else later):
                if v not in taken:
                    best = min(best, (y[u] * y[v], u, v))
                    break
        return best

    def _neighbours(self, node: int) -> set[int]:
        indptr, indices = self._adjacency.indptr, self._adjacency.indices
        return {*indices[indptr[node] : indptr[node + 1]].tolist(), *self._new_neighbours[node]}
