"""Greedy Total Resistance rewiring (Black et al. 2023).

Adding (u, v) to a component of n nodes lowers its total resistance by n · B² / (1 + R), with R
the pair's resistance and B its biharmonic distance. Each step adds the pair with the largest
B² / (1 + R). Every pair is a candidate, so a component costs 8.5 n² bytes.
"""

import heapq
from collections import defaultdict

import numpy as np

from oversmooth_cli.curvature.laplacian import Laplacian
from oversmooth_cli.curvature.rows import bare_kernel
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.progress import Advance, progress
from oversmooth_cli.registry import Count
from oversmooth_cli.rewiring.edits import budgets, parts, with_edits

MOST_NODES = 20_000
COLUMNS_AT_ONCE = 128


def rewire(graph: Graph, seed: int, *, edges: Count | None = None) -> Graph:
    allowed, graph_of = budgets(graph, edges), graph.graph_of_node
    components = defaultdict(list)
    for nodes, adjacency in parts(graph.adjacency, graph.adjacency.component):
        if len(nodes) > 2 and allowed[graph_of[nodes[0]]]:
            components[graph_of[nodes[0]]].append((nodes, adjacency))
    for listed in components.values():
        _check_size([len(nodes) for nodes, _ in listed])
    added = []
    with progress("GTR", sum(allowed.tolist())) as advance:
        for number, listed in components.items():
            pairs = [_Pairs(*component, advance) for component in listed]
            queue = [(-each.gain, place) for place, each in enumerate(pairs)]
            heapq.heapify(queue)
            for _ in range(allowed[number]):
                place = queue[0][1]
                if not pairs[place].gain:
                    break
                added.append(pairs[place].add_best())
                heapq.heapreplace(queue, (-pairs[place].gain, place))
                advance()
    return with_edits(graph, np.array(added, np.int64).reshape(-1, 2).T)


def _check_size(sizes: list[int]) -> None:
    if sum(size**2 for size in sizes) > MOST_NODES**2:
        raise InputError(
            f"gtr weighs every pair of connected nodes, and takes as many pairs as one component "
            f"of {MOST_NODES:,} nodes has. This graph has more: its largest has {max(sizes):,} "
            f"nodes. Use fosr, which has the same aim and scales."
        )


class _Pairs:
    """R and B² for one component. Pair (a, b), with a ≤ b, is at `_row[a] + b`."""

    def __init__(self, nodes: np.ndarray, adjacency: Adjacency, advance: Advance) -> None:
        self._nodes, self._every = nodes, np.arange(len(nodes))
        self._row = self._every * len(nodes) - self._every * (self._every + 1) // 2
        self._distances = np.empty((2, self._row[-1] + len(nodes)))
        self._is_open = np.ones(self._distances.shape[1], bool)
        self._is_open[self._row[adjacency.edges[0]] + adjacency.edges[1]] = False
        self._fill(Laplacian(adjacency), advance)
        self._update(np.zeros((2, len(nodes))), 0.0, 0.0)

    def add_best(self) -> np.ndarray:
        """By Woodbury's formula. L⁺ and its square times e_u − e_v are differences of distances."""
        u, v = self._best
        to_u, to_v = self._distances_to(u), self._distances_to(v)
        self._is_open[self._row[u] + v] = False
        self._update((to_v - to_u) / 2, *to_u[:, v])
        return np.asarray(self._nodes[[u, v]])

    def _distances_to(self, node: int) -> np.ndarray:
        low, high = np.minimum(self._every, node), np.maximum(self._every, node)
        return self._distances.take(self._row[low] + high, axis=1)

    def _update(self, potentials: np.ndarray, resistance: float, biharmonic: float) -> None:
        self.gain, *self._best = _update_and_find(
            *self._distances, self._is_open, self._row, *potentials, resistance, biharmonic
        )

    def _fill(self, laplacian: Laplacian, advance: Advance) -> None:
        """From the last columns of L⁺ and its square to the first, so the diagonal is known."""
        size = len(self._nodes)
        diagonals = np.empty((2, size))
        for stop in range(size, 0, -COLUMNS_AT_ONCE):
            first = max(stop - COLUMNS_AT_ONCE, 0)
            columns = np.eye(size, stop - first, -first) - 1 / size
            for distances, diagonal in zip(self._distances, diagonals, strict=True):
                columns = laplacian.centred(laplacian.potentials(columns))
                diagonal[first:stop] = columns.diagonal(-first)
                block = diagonal[first:stop, None] + diagonal[first:] - 2 * columns[first:].T
                upper = self._every[first:] >= self._every[first:stop, None]
                distances[self._row[first] + first : self._row[stop - 1] + size] = block[upper]
            advance(0, "preparing")


@bare_kernel
def _update_and_find(
    resistances: np.ndarray,
    biharmonics: np.ndarray,
    is_open: np.ndarray,
    row: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    resistance: float,
    biharmonic: float,
) -> tuple[float, int, int]:
    """Apply an edge with potentials x = L⁺e and y = L⁺x; return the next best gain and pair."""
    weight = 1 / (1 + resistance)
    gain, u, v = 0.0, 0, 0
    for a in range(len(row)):
        first, stop = row[a] + a + 1, row[a] + len(row)
        r, b, free = resistances[first:stop], biharmonics[first:stop], is_open[first:stop]
        later_x, later_y, own_x, own_y = x[a + 1 :], y[a + 1 :], x[a], y[a]
        better = 0
        for k in range(len(r)):
            drop = own_x - later_x[k]
            r[k] -= weight * drop * drop
            b[k] += weight * drop * (weight * biharmonic * drop - 2 * (own_y - later_y[k]))
            better += b[k] > gain * (1 + r[k])
        for k in range(len(r) if better else 0):
            if free[k] and b[k] > gain * (1 + r[k]):
                gain, u, v = b[k] / (1 + r[k]), a, a + 1 + k
    return gain, u, v
