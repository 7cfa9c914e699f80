"""Balanced Forman curvature (Topping et al. 2022, Definition 1), exactly.

An edge costs the paths of length two from its smaller end. Memory is linear in the nodes.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from oversmooth_cli.curvature.rows import (
    Rows,
    bare_kernel,
    inner_kernel,
    map_edges,
    neighbours,
    position_in,
    rows_of,
)
from oversmooth_cli.graphs.adjacency import Adjacency

# A row this many times longer than the one it is matched with is searched, not scanned.
SEARCH_RATIO = 16
# About half a millisecond, which is worth waking a thread for.
WORK_PER_UNIT = 1_000_000


class Scratch(NamedTuple):
    is_private: np.ndarray  # a neighbour of the owner alone; all 0 between calls
    squares: np.ndarray  # four-cycles through each such node; all 0 between calls
    on_square: np.ndarray  # the nodes for which that is not 0
    shared: np.ndarray
    apart: np.ndarray
    found: np.ndarray


def new_scratch(num_nodes: int) -> Scratch:
    lists = (np.zeros(num_nodes + 1, np.uint32) for _ in range(5))
    return Scratch(np.zeros(num_nodes, np.uint8), *lists)


def balanced_forman(adjacency: Adjacency) -> np.ndarray:
    return map_edges(
        "Balanced Forman curvature",
        adjacency,
        adjacency.edges,
        partial(new_scratch, adjacency.num_nodes),
        partial(fill_forman, rows_of(adjacency)),
        WORK_PER_UNIT,
    )


@register_jitable
def forman_formula(one: Any, other: Any, triangles: Any, on_squares: Any, gamma: Any) -> Any:
    """From the ends' degrees, as numbers or arrays. One division keeps equal curvatures equal."""
    small, large = 1.0 * np.minimum(one, other), 1.0 * np.maximum(one, other)
    most = np.maximum(gamma, 1)
    cycles = (2 * (small + large - small * large) + triangles * (2 * small + large)) * most
    return (small > 1) * (cycles + on_squares * small) / (small * large * most)


@inner_kernel
def marked_neighbours(
    row: np.ndarray, candidates: np.ndarray, is_marked: np.ndarray, found: np.ndarray
) -> int:
    """Put in `found` the marked nodes of `row`, all of which are among `candidates`."""
    count = 0
    if len(row) > SEARCH_RATIO * len(candidates):
        for node in candidates:
            if is_marked[node] and position_in(row, node) >= 0:
                found[count] = node
                count += 1
    else:
        for node in row:
            found[np.uint64(count)] = node
            count += is_marked[node]
    return count


@inner_kernel
def _edge_curvature(rows: Rows, owner: int, other: int, scratch: Scratch) -> float:
    is_private, squares, on_square, shared, apart, found = scratch
    around, row = neighbours(rows, owner), neighbours(rows, other)
    triangles = num_apart = 0
    for node in row:
        shared[np.uint64(triangles)] = apart[np.uint64(num_apart)] = node
        triangles += is_private[node]
        num_apart += (is_private[node] == 0) & (node != owner)
        is_private[node] = 0
    is_private[other] = 0

    near = far = gamma = 0
    for node in apart[:num_apart]:
        count = marked_neighbours(neighbours(rows, node), around, is_private, found)
        far += count > 0
        gamma = max(gamma, count)
        for corner in found[:count]:
            on_square[np.uint64(near)] = corner
            near += squares[corner] == 0
            squares[corner] += 1
    for corner in on_square[:near]:
        gamma = max(gamma, squares[corner])
        squares[corner] = 0

    for node in shared[:triangles]:
        is_private[node] = 1
    is_private[other] = 1
    return forman_formula(len(around), len(row), triangles, near + far, gamma)


@bare_kernel
def fill_forman(
    rows: Rows, scratch: Scratch, owners: np.ndarray, others: np.ndarray, values: np.ndarray
) -> None:
    edge = 0
    while edge < len(owners):
        owner = owners[edge]
        for node in neighbours(rows, owner):
            scratch.is_private[node] = 1
        while edge < len(owners) and owners[edge] == owner:
            other = others[edge]
            is_leaf = rows.end[other] - rows.start[other] == 1
            values[edge] = 0.0 if is_leaf else _edge_curvature(rows, owner, other, scratch)
            edge += 1
        for node in neighbours(rows, owner):
            scratch.is_private[node] = 0
