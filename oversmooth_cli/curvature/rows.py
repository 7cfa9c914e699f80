"""Neighbour lists as the kernels read them, and the loop that shares edges between threads."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numba
import numpy as np

from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.jit import kernel
from oversmooth_cli.progress import progress

# These kernels allocate nothing. Counting references to their arrays would double their cost.
bare_kernel = kernel(_nrt=False)
inner_kernel = kernel(_nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)

# Work is counted as the sum over edges of the product of their ends' degrees.
WORK_PER_CHUNK = 2_000_000
MOST_CHUNKS = 256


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


def larger_end_first(adjacency: Adjacency, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    u, v = edges
    owners = np.where(adjacency.degree[u] >= adjacency.degree[v], u, v)
    return owners, u + v - owners


def thread_count() -> int:
    return int(numba.get_num_threads())


def map_edges(
    title: str,
    adjacency: Adjacency,
    edges: np.ndarray,
    make_scratch: Callable[[], Any],
    fill: Callable[[np.ndarray, np.ndarray, np.ndarray, Any], Any],
) -> np.ndarray:
    """A value for each of `edges`, from `fill(owners, others, values, scratch)` on all threads.

    An edge's owner is its end of larger degree. Edges come grouped by owner, so that a hub's
    neighbourhood is read once for all of its edges.
    """
    owners, others = larger_end_first(adjacency, edges)
    work = adjacency.degree[owners].astype(np.float64) @ adjacency.degree[others]
    keys = np.sort(owners << 32 | np.arange(len(owners)))
    order = keys & 0xFFFFFFFF
    owners, others = keys >> 32, others[order]
    values = np.empty(len(order))
    local = threading.local()

    def fill_chunk(chunk: slice) -> int:
        if not hasattr(local, "scratch"):
            local.scratch = make_scratch()
        fill(owners[chunk], others[chunk], values[chunk], local.scratch)
        return len(values[chunk])

    size = len(order) // int(np.clip(work // WORK_PER_CHUNK, 1, MOST_CHUNKS)) + 1
    chunks = [slice(first, first + size) for first in range(0, len(order), size)]
    threads = min(thread_count(), len(chunks)) if len(chunks) > 1 else 1
    with progress(title, len(order)) as advance, ThreadPoolExecutor(threads) as pool:
        for done in (pool.map if threads > 1 else map)(fill_chunk, chunks):
            advance(done)
    in_given_order = np.empty_like(values)
    in_given_order[order] = values
    return in_given_order
