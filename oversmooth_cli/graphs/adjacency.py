"""A graph's simple undirected view, which metrics, curvature and rewiring read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from oversmooth_cli.graphs.arcs import arc_keys, distinct_of_sorted


@dataclass(frozen=True, eq=False)
class Adjacency:
    """Sorted neighbour lists, no loops or repeats: `indices[indptr[v]:indptr[v + 1]]` are v's."""

    indptr: np.ndarray  # int64 [N + 1]
    indices: np.ndarray  # int32 [2E]

    @classmethod
    def from_arcs(cls, arcs: np.ndarray, num_nodes: int) -> Self:
        """From arcs [2, A] in either or both directions, with any loops and repeats."""
        source, target = np.asarray(arcs, dtype=np.int64)
        if not (proper := source != target).all():
            source, target = source[proper], target[proper]
        forth, back = arc_keys(source, target), arc_keys(target, source)
        # Most graphs arrive with both directions listed, which halves the work.
        if source.sum() == target.sum() and np.array_equal(keys := _sorted(forth), _sorted(back)):
            keys = distinct_of_sorted(keys)
        else:
            keys = distinct_of_sorted(_sorted(np.concatenate([forth, back])))
        indptr = np.searchsorted(keys, np.arange(num_nodes + 1, dtype=np.int64) << 32)
        return cls(indptr.astype(np.int64), keys.astype(np.int32))

    @property
    def num_nodes(self) -> int:
        return len(self.indptr) - 1

    @property
    def num_edges(self) -> int:
        return len(self.indices) // 2

    @cached_property
    def degree(self) -> np.ndarray:
        return np.diff(self.indptr)

    @property
    def arcs(self) -> np.ndarray:
        """Every edge in both directions, int64 [2, 2E], sorted."""
        return np.stack([np.repeat(np.arange(self.num_nodes), self.degree), self.indices])

    @cached_property
    def edges(self) -> np.ndarray:
        """Every edge once as (u, v) with u < v, int64 [2, E], sorted."""
        arcs = self.arcs
        return np.ascontiguousarray(arcs[:, arcs[0] < arcs[1]])

    @cached_property
    def component(self) -> np.ndarray:
        """Each node's connected component, numbered from 0."""
        from oversmooth_cli.graphs.components import number_components

        return number_components(self.indptr, self.indices)

    def to_scipy(self) -> Any:
        from scipy.sparse import csr_array

        shape = (self.num_nodes, self.num_nodes)
        return csr_array((np.ones(len(self.indices)), self.indices, self.indptr), shape=shape)


def _sorted(keys: np.ndarray) -> np.ndarray:
    if (keys[1:] < keys[:-1]).any():
        keys.sort()
    return keys
