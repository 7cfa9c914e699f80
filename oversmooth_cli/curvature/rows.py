"""Neighbour lists as the kernels read them, and the loop that shares edges between threads."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.jit import kernel
from oversmooth_cli.parallel import take_turns, thread_count
from oversmooth_cli.progress import progress

# These kernels allocate nothing. Counting references to their arrays would double their cost.
bare_kernel = kernel(_nrt=False)
inner_kernel = kernel(_nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)

WORK_PER_EDGE = 30
CHUNKS_PER_THREAD = 16
MOST_UNITS_PER_CHUNK = 200


class Rows(NamedTuple):
    """Node v's neighbours are `indices[start[v]:end[v]]`, sorted. Rows may have gaps between."""

    start: np.ndarray  # int64
    end: np.ndarray  # int64
    indices: np.ndarray  # uint32, which spares the kernels a test for a negative index


def rows_of(adjacency: Adjacency) -> Rows:
    return Rows(adjacency.indptr[:-1], adjacency.indptr[1:], adjacency.indices.view(np.uint32))


@kernel(inline="always")
def neighbours(rows: Rows, node: int) -> np.ndarray:
    return rows.indices[rows.start[node] : rows.end[node]]


@inner_kernel
def position_in(row: np.ndarray, node: int) -> int:
    """Where `node` is in a sorted row, or -1."""
    low, high = 0, len(row)
    while low < high:
        middle = (low + high) >> 1
        if row[middle] < node:
            low = middle + 1
        else:
            high = middle
    return low if low < len(row) and row[low] == node else -1


def spread_bits(adjacency: Adjacency, bits: np.ndarray) -> np.ndarray:
    """Each node's bits together with those of its neighbours."""
    linked = np.flatnonzero(adjacency.degree)
    spread = bits.copy()
    spread[linked] |= np.bitwise_or.reduceat(bits[adjacency.indices], adjacency.indptr[linked])
    return spread


def larger_end_first(rows: Rows, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    u, v = edges[0], edges[1]
    owners = np.where(rows.end[u] - rows.start[u] >= rows.end[v] - rows.start[v], u, v)
    return owners, u + v - owners


def map_edges(
    title: str,
    adjacency: Adjacency,
    edges: np.ndarray,
    make_scratch: Callable[[], Any],
    fill: Callable[[Any, np.ndarray, np.ndarray, np.ndarray], Any],
    work_per_unit: int,
) -> np.ndarray:
    """A value for each of `edges`, from `fill(scratch, owners, others, values)` on all threads.

    An edge's owner is its end of larger degree. Edges come grouped by owner, so that a hub's
    neighbourhood is read once for all of its edges. An edge's work is the product of its degrees,
    and `work_per_unit` of it is worth waking a thread for.
    """
    owners, others = larger_end_first(rows_of(adjacency), edges)
    work = np.dot(adjacency.degree[owners], adjacency.degree[others]) + WORK_PER_EDGE * len(owners)
    keys = np.sort(owners << 32 | np.arange(len(owners)))
    order = keys & 0xFFFFFFFF
    owners, others = keys >> 32, others[order]
    values, in_given_order = np.empty(len(order)), np.empty(len(order))

    units = int(work) // work_per_unit
    threads = max(min(thread_count(), units), 1)
    chunks = max(min(units, CHUNKS_PER_THREAD * threads), units // MOST_UNITS_PER_CHUNK, 1)
    size = len(order) // chunks + 1

    def fill_chunks(numbers: Iterator[int]) -> None:
        scratch = make_scratch()
        for number in numbers:
            chunk = slice(number * size, (number + 1) * size)
            fill(scratch, owners[chunk], others[chunk], values[chunk])

    with progress(title, len(order)) as advance:
        take_turns(fill_chunks, -(-len(order) // size), threads, lambda done: advance(done * size))
    in_given_order[order] = values
    return in_given_order
