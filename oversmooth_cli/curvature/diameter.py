"""The longest shortest path, by bounding eccentricities (Takes & Kosters 2011).

A few searches settle most graphs. Where a fixed amount of work does not, the bounds are given.
"""

from typing import Any, NamedTuple

import numpy as np

from oversmooth_cli.curvature.rows import Rows, bare_kernel, inner_kernel, neighbours, rows_of
from oversmooth_cli.graphs.adjacency import Adjacency

MOST_ARC_VISITS = 100_000_000
FEWEST_SEARCHES = 6


class Diameter(NamedTuple):
    """`ends` are `hops` apart, and no two connected nodes are more than `at_most` apart."""

    hops: int
    at_most: int
    ends: tuple[int, int]


def diameter(adjacency: Adjacency) -> Diameter:
    nodes = adjacency.num_nodes
    order = np.lexsort((-adjacency.degree, adjacency.component))
    stops = np.cumsum(np.bincount(adjacency.component))
    searches = max(FEWEST_SEARCHES, MOST_ARC_VISITS // (nodes + len(adjacency.indices)))
    bounds = np.zeros(nodes, np.int32), np.full(nodes, nodes, np.int32)
    scratch = np.full(nodes, -1, np.int32), np.empty(nodes, np.uint32)
    hops, at_most, *ends = _bound(rows_of(adjacency), order, stops, searches, *bounds, *scratch)
    return Diameter(hops, at_most, (ends[0], ends[1]))


@inner_kernel
def _search(rows: Rows, source: int, size: int, distance: np.ndarray, queue: np.ndarray) -> Any:
    """Fill `distance` on a component of `size` nodes, and return the farthest."""
    queue[0], distance[source] = source, 0
    head, tail = 0, 1
    while tail < size:
        node = queue[head]
        head += 1
        for neighbour in neighbours(rows, node):
            if distance[neighbour] < 0:
                distance[neighbour], queue[tail] = distance[node] + 1, neighbour
                tail += 1
    return np.int64(queue[size - 1])


@bare_kernel
def _bound(
    rows: Rows,
    order: np.ndarray,
    stops: np.ndarray,
    searches: int,
    low: np.ndarray,
    high: np.ndarray,
    distance: np.ndarray,
    queue: np.ndarray,
) -> tuple[int, int, int, int]:
    hops = at_most = one = other = start = 0
    for stop in stops:
        nodes, start = order[start:stop], stop
        source, limit = nodes[0], len(nodes) - 1
        for search in range(searches):
            if limit <= hops:
                break
            farthest = _search(rows, source, len(nodes), distance, queue)
            reach = distance[farthest]
            if reach > hops:
                hops, one, other = reach, source, farthest
            outer = central = source
            for node in nodes:
                low[node] = max(low[node], distance[node], reach - distance[node])
                high[node] = min(high[node], reach + distance[node])
                distance[node] = -1
            for node in nodes:
                if high[node] > high[outer]:
                    outer = node
                if low[node] < high[node] and (central == source or low[node] < low[central]):
                    central = node
            limit = min(limit, high[outer], 2 * reach)
            source = central if search % 2 else outer
        at_most = max(at_most, limit)
    return hops, max(hops, at_most), one, other
