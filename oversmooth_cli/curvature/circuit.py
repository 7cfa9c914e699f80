"""Solve with a graph as an electrical circuit: the matrix is its Laplacian plus leaks to ground.

Nodes of low degree are eliminated in rounds, each an independent set. That removes trees and
chains altogether, and leaves a core of about a fifth of a citation graph.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from oversmooth_cli.curvature.cores import DENSE_FLOPS, DenseCore, choose_core, dense_flops
from oversmooth_cli.curvature.rows import Rows, bare_kernel, inner_kernel, neighbours, position_in

# What a round costs, for each entry that it touches and at all, in the dense inverse's flops.
FLOPS_PER_ENTRY = 4000
FLOPS_PER_ROUND = 5e7
# What a block of the core costs in calls, however small it is.
FLOPS_PER_BLOCK = 5e5
# While the core is too large to invert, it may grow to this many entries in the hope of shrinking.
MOST_ENTRIES = 1_000_000
# Conductances across long leaky chains would underflow, and drop entries that the inverse needs.
LEAST_CONDUCTANCE = 1e-100


@dataclass(frozen=True)
class _Round:
    start: int
    pivots: np.ndarray  # [K, 1]
    shares: Any  # sparse [K, later nodes]: each conductance over its node's pivot

    @property
    def stop(self) -> int:
        return self.start + len(self.pivots)


class Circuit:
    """`conductance` is symmetric with no diagonal. Every connected part has some `leak` above 0."""

    def __init__(self, conductance: Any, leak: np.ndarray) -> None:
        nodes = np.arange(len(leak))
        eliminated = []
        while (chosen := _next_round(conductance)) is not None:
            pivots, shares, conductance, leak = _eliminate(conductance, leak, chosen)
            eliminated.append((nodes[chosen], nodes[~chosen], pivots, shares))
            nodes = nodes[~chosen]
        block = _blocks(conductance)
        by_block = np.argsort(block, kind="stable")
        matrix = sparse.diags_array(conductance.sum(axis=1) + leak) - conductance
        self.core = choose_core(matrix.tocsr()[by_block][:, by_block], np.bincount(block))
        self._order = np.concatenate([*(gone for gone, *_ in eliminated), nodes[by_block]])
        self._place = np.argsort(self._order)
        self._core_start = len(self._order) - len(nodes)
        self._rounds = [self._renumbered(*parts) for parts in eliminated]

    def _renumbered(
        self, gone: np.ndarray, later: np.ndarray, pivots: np.ndarray, shares: Any
    ) -> _Round:
        start = self._place[gone[0]]
        columns = self._place[later][shares.indices] - start - len(gone)
        shares = sparse.csr_array((shares.data, columns, shares.indptr), shares.shape)
        return _Round(start, pivots[:, None], shares.sorted_indices())

    def solve(self, currents: np.ndarray, tolerance: float = 1e-10) -> np.ndarray:
        """The potentials for each column of `currents` [N, K]. Only iteration needs `tolerance`."""
        values = currents[self._order]
        for level in self._rounds:
            values[level.stop :] += level.shares.T @ values[level.start : level.stop]
        values[self._core_start :] = self.core.solve(values[self._core_start :], tolerance)
        for level in reversed(self._rounds):
            values[level.start : level.stop] /= level.pivots
            values[level.start : level.stop] += level.shares @ values[level.stop :]
        return np.asarray(values[self._place])

    def inverse_at(self, pairs: np.ndarray) -> np.ndarray:
        """Entries of the inverse on the diagonal or at conductances. It needs a DenseCore."""
        entries = np.empty(pairs.shape[1])
        _look_up(*self._selected_inverse, *self._place[pairs], entries)
        return entries

    @cached_property
    def _selected_inverse(self) -> tuple[Rows, tuple[np.ndarray, ...]]:
        assert isinstance(self.core, DenseCore)
        counts, columns, shares, pivots = [[0]], [np.empty(0, int)], [np.empty(0)], [np.empty(0)]
        for level in self._rounds:
            counts.append(np.diff(level.shares.indptr))
            columns.append(level.shares.indices + level.stop)
            shares.append(level.shares.data)
            pivots.append(level.pivots[:, 0])
        indptr = np.cumsum(np.concatenate(counts), dtype=np.int64)
        rows = Rows(indptr[:-1], indptr[1:], np.concatenate(columns).astype(np.uint32))
        diagonal, sparse_part = 1 / np.concatenate(pivots), np.zeros(len(rows.indices))
        inverse = diagonal, sparse_part, self.core.entries, self.core.column_start
        _invert(rows, inverse, np.concatenate(shares))
        return rows, inverse


def _next_round(conductance: Any) -> np.ndarray | None:
    """Mark the nodes to eliminate next, or return None if that would not pay."""
    if conductance.shape[0] ** 3 < FLOPS_PER_ROUND:
        return None
    degree = np.diff(conductance.indptr).astype(np.int64)
    is_crowded = conductance.nnz > MOST_ENTRIES
    # Eliminating a node of degree 3 or less adds no entries.
    is_low = degree <= (3 if is_crowded else max(3, np.median(degree)))
    if is_crowded and is_low.mean() < 0.1:
        return None
    chosen = _independent_set(conductance, degree, is_low)
    block = _blocks(conductance)
    before, after = np.bincount(block), np.bincount(block[~chosen])
    work = conductance.nnz + np.sum(degree[chosen] ** 2)
    if dense_flops(before) > DENSE_FLOPS:
        pays = chosen.mean() > 0.02 and work < 4 * max(conductance.nnz, MOST_ENTRIES)
    else:
        saved = dense_flops(before) - dense_flops(after)
        saved += FLOPS_PER_BLOCK * np.count_nonzero(before <= 4)
        pays = saved > FLOPS_PER_ROUND + FLOPS_PER_ENTRY * work
    return chosen if pays else None


def _blocks(conductance: Any) -> np.ndarray:
    # The matrix is symmetric, and the search for strong components needs no transpose.
    return np.asarray(csgraph.connected_components(conductance, connection="strong")[1])


def _independent_set(conductance: Any, degree: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    """Luby's rule: an open node joins if no open neighbour has a lower degree or an earlier lot."""
    rank = degree + np.random.default_rng(0).random(len(degree))
    linked, chosen = np.flatnonzero(degree), np.zeros(len(degree), bool)
    for _ in range(3):
        own, rival = np.where(is_open, rank, np.inf), np.full(len(degree), np.inf)
        rival[linked] = np.minimum.reduceat(own[conductance.indices], conductance.indptr[linked])
        chosen |= own < rival
        is_open = is_open & ~chosen & (conductance @ chosen == 0)
    return chosen


def _eliminate(conductance: Any, leak: np.ndarray, chosen: np.ndarray) -> tuple[Any, ...]:
    """The Schur complement. Pivots are sums of conductances, so nothing cancels."""
    links = conductance[chosen][:, ~chosen]
    pivots = links.sum(axis=1) + leak[chosen]
    shares = sparse.diags_array(1 / pivots) @ links
    fill = (links.T @ shares).tocsr()
    rest = conductance[~chosen][:, ~chosen] + (fill - sparse.diags_array(fill.diagonal()))
    np.maximum(rest.data, LEAST_CONDUCTANCE, out=rest.data)
    return pivots, shares, rest, leak[~chosen] + shares.T @ leak[chosen]


@inner_kernel
def _entry(rows: Rows, inverse: tuple[np.ndarray, ...], one: int, other: int) -> float:
    diagonal, sparse_part, dense_part, column_start = inverse
    low, high, core = min(one, other), max(one, other), len(diagonal)
    if low >= core:
        return dense_part[column_start[low - core] + high - core]
    if low == high:
        return diagonal[low]
    return sparse_part[rows.start[low] + position_in(neighbours(rows, low), high)]


@bare_kernel
def _invert(rows: Rows, inverse: tuple[np.ndarray, ...], shares: np.ndarray) -> None:
    """Takahashi's recurrence: a node's entries follow from those among its later neighbours."""
    diagonal, sparse_part = inverse[0], inverse[1]
    for node in range(len(diagonal) - 1, -1, -1):
        for slot in range(rows.start[node], rows.end[node]):
            for other in range(rows.start[node], rows.end[node]):
                pair = np.int64(rows.indices[slot]), np.int64(rows.indices[other])
                sparse_part[slot] += shares[other] * _entry(rows, inverse, pair[0], pair[1])
            diagonal[node] += shares[slot] * sparse_part[slot]


@bare_kernel
def _look_up(
    rows: Rows, inverse: tuple[np.ndarray, ...], u: np.ndarray, v: np.ndarray, out: np.ndarray
) -> None:
    for pair in range(len(out)):
        out[pair] = _entry(rows, inverse, u[pair], v[pair])
