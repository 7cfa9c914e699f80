"""Expander Graph Propagation (Deac et al. 2022).

Every second step runs on a Cayley graph of SL(2, Z_n), the smallest with enough nodes, cut to
the first of them in breadth-first order from the identity. That keeps it connected.
"""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np

from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.graphs.edge_sets import contains
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.rewiring.edits import members, regions

GENERATORS = np.array([[[1, 1], [0, 1]], [[1, -1], [0, 1]], [[1, 0], [1, 1]], [[1, 0], [-1, 1]]])


def rewire(graph: Graph, seed: int, *, keep_components: bool = True) -> Graph:
    expander = cache(cayley_arcs)
    arcs = [nodes[expander(len(nodes))] for nodes in members(regions(graph, keep_components))]
    alternate = Adjacency.from_arcs(np.hstack(arcs), graph.num_nodes).arcs
    return replace(graph, alternate_edge_index=alternate)


def group_size(n: int) -> int:
    """|SL(2, Z_n)| = n³ Π (1 − p⁻²), over the primes p that divide n."""
    size, rest = n**3, n
    for prime in range(2, n + 1):
        if rest % prime == 0:
            size = size // prime**2 * (prime**2 - 1)
            while rest % prime == 0:
                rest //= prime
    return size


def cayley_arcs(num_nodes: int) -> np.ndarray:
    n = next(n for n in itertools.count(2) if group_size(n) >= num_nodes)
    elements = _breadth_first(n, num_nodes)
    keys, reached = _keys(elements, n), _keys(_successors(elements, n), n)
    order = np.argsort(keys)
    inside = np.flatnonzero(contains(keys[order], reached))
    return np.stack([inside // 4, order[np.searchsorted(keys[order], reached[inside])]])


def _breadth_first(n: int, count: int) -> np.ndarray:
    levels = [np.eye(2, dtype=np.int64)[None]]
    while sum(map(len, levels)) < count:
        reached = _successors(levels[-1], n)
        keys, first = np.unique(_keys(reached, n), return_index=True)
        known = np.sort(_keys(np.concatenate(levels[-2:]), n))
        levels.append(reached[np.sort(first[~contains(known, keys)])])
    return np.concatenate(levels)[:count]


def _successors(elements: np.ndarray, n: int) -> np.ndarray:
    return np.asarray(elements[:, None] @ GENERATORS % n).reshape(-1, 2, 2)


def _keys(elements: np.ndarray, n: int) -> np.ndarray:
    return np.asarray(elements.reshape(-1, 4) @ n ** np.arange(4))
