"""What the metrics need of a graph, worked out once for all its layers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.graphs.graph import Graph

NEAR_HOPS, FAR_HOPS = 3, 8
# Past this many pairs in a graph, `mad_gap` starts from a sample of its nodes.
MAX_PAIRS = 2**24
MIN_SOURCES = 32
DENSE_EIGEN_NODES = 300

_known: WeakKeyDictionary[Graph, "Topology"] = WeakKeyDictionary()


class Groups(NamedTuple):
    """Group g holds the nodes `order[starts[g]:starts[g + 1]]`."""

    order: np.ndarray
    starts: np.ndarray


class HopPairs(NamedTuple):
    """For some nodes of one graph, which of its nodes are near and which far: bool [sources, n]."""

    sources: np.ndarray
    near: np.ndarray
    far: np.ndarray


@dataclass(frozen=True, eq=False)
class Topology:
    """Graphs side by side. Graph g holds the nodes `starts[g]` up to `starts[g + 1]`."""

    adjacency: Adjacency
    starts: np.ndarray
    # The topology that this one repeats, if it came from `repeated`.
    original: "Topology | None" = None

    @classmethod
    def of(cls, graph: Graph) -> "Topology":
        if graph not in _known:
            # A graph without nodes has no metrics.
            _known[graph] = cls(graph.adjacency, np.unique(graph.graph_starts))
        return _known[graph]

    def repeated(self, copies: int) -> Self:
        """Copies side by side, so that many small states are measured in one pass."""
        if copies == 1:
            return self
        nodes = self.adjacency.num_nodes
        shift = np.arange(copies, dtype=np.int32)[:, None] * np.int32(nodes)
        indptr = np.concatenate([[0], np.cumsum(np.tile(self.adjacency.degree, copies))])
        adjacency = Adjacency(indptr, (self.adjacency.indices + shift).ravel())
        return type(self)(adjacency, np.append(self.starts[:-1] + shift, copies * nodes), self)

    @property
    def num_graphs(self) -> int:
        return len(self.starts) - 1

    @property
    def copies(self) -> int:
        return 1 if self.original is None else self.num_graphs // self.original.num_graphs

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def root_degree(self) -> np.ndarray:
        """√(1 + d), the dominant eigenvector of `dad`."""
        return np.sqrt(1.0 + self.adjacency.degree)

    def dominant(self, operator: str) -> np.ndarray:
        return self.root_degree if operator == "dad" else np.ones(self.adjacency.num_nodes)

    def graph_sums(self, of_nodes: np.ndarray) -> np.ndarray:
        return np.add.reduceat(of_nodes, self.starts[:-1])

    def to_nodes(self, of_graphs: np.ndarray) -> np.ndarray:
        return np.repeat(of_graphs, self.sizes)

    @cached_property
    def graphs(self) -> Groups:
        return Groups(np.arange(self.adjacency.num_nodes), self.starts)

    @cached_property
    def components(self) -> Groups:
        if self.original is not None:
            order, starts = self.original.components
            shift = np.arange(0, self.adjacency.num_nodes, len(order))[:, None]
            return Groups((order + shift).ravel(), np.append(starts[:-1] + shift, self.starts[-1]))
        component = self.adjacency.component
        starts = np.concatenate([[0], np.cumsum(np.bincount(component))])
        return Groups(np.argsort(component, kind="stable"), starts)

    @cached_property
    def mixing_rate(self) -> np.ndarray:
        """Each graph's largest non-trivial |eigenvalue| of `dad`, which `da` shares."""
        if self.original is not None:
            return np.resize(self.original.mixing_rate, self.num_graphs)
        component = self.adjacency.component
        return np.array(
            [
                _mixing_rate(matrix, self.root_degree[nodes], component[nodes])
                for nodes, matrix in self._matrices()
            ]
        )

    @cached_property
    def hop_pairs(self) -> list[HopPairs]:
        if self.original is not None:
            return self.original.hop_pairs * self.copies
        return [_hop_pairs(matrix) for _, matrix in self._matrices()]

    @property
    def samples_pairs(self) -> bool:
        return int(self.sizes.max()) ** 2 > MAX_PAIRS

    def _matrices(self) -> Iterator[tuple[slice, Any]]:
        matrix = self.adjacency.to_scipy()
        for start, stop in pairwise(self.starts):
            yield slice(start, stop), matrix[start:stop, start:stop]


def _mixing_rate(matrix: Any, root_degree: np.ndarray, component: np.ndarray) -> float:
    from scipy import sparse
    from scipy.sparse.linalg import aslinearoperator, eigsh

    size = len(root_degree)
    scale = sparse.diags_array(1 / root_degree)
    dad = scale @ (matrix + sparse.eye_array(size)) @ scale
    component = np.unique(component, return_inverse=True)[1]
    unit = root_degree / np.sqrt(np.bincount(component, root_degree**2))[component]
    trivial = sparse.csr_array((unit, (np.arange(size), component)))
    if size <= DENSE_EIGEN_NODES:
        return float(np.abs(np.linalg.eigvalsh((dad - trivial @ trivial.T).toarray())).max())
    if matrix.nnz == 0:
        return 0.0
    rest = aslinearoperator(dad) - aslinearoperator(trivial) @ aslinearoperator(trivial.T)
    start = np.random.default_rng(0).standard_normal(size)
    return float(abs(eigsh(rest, k=1, v0=start, ncv=40, tol=1e-6, return_eigenvectors=False)[0]))


def _hop_pairs(matrix: Any) -> HopPairs:
    from scipy.sparse.csgraph import dijkstra

    size = matrix.shape[0]
    sources = np.random.default_rng(0).permutation(size)[: max(MAX_PAIRS // size, MIN_SOURCES)]
    hops = dijkstra(matrix, indices=sources, unweighted=True, limit=FAR_HOPS - 1)
    return HopPairs(sources, (hops > 0) & (hops <= NEAR_HOPS), hops >= FAR_HOPS)
