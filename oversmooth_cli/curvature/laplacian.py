"""Effective resistance: exact where the core can be inverted, and estimated by probes beyond."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from oversmooth_cli.curvature.circuit import Circuit
from oversmooth_cli.curvature.cores import DenseCore
from oversmooth_cli.curvature.gradients import COLUMNS_AT_ONCE, IterativeCore
from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.progress import progress

MOST_TOTAL_PROBES = 32
TOTAL_ERROR = 0.01


class Estimate(NamedTuple):
    """A figure and its standard error, which is 0 where it is exact."""

    value: float
    error: float = 0.0


class Laplacian:
    """L = D − A. One node of each component is the ground, at potential 0."""

    def __init__(self, adjacency: Adjacency) -> None:
        self.component, self.degree, self.edges = (
            adjacency.component,
            adjacency.degree,
            adjacency.edges,
        )
        self.sizes = np.bincount(self.component)
        self.volumes = np.bincount(self.component, self.degree)
        # Grounding each component's largest hub takes the most entries out of the matrix.
        grounds = np.lexsort((self.degree, self.component))[np.cumsum(self.sizes) - 1]
        self._is_free = np.ones(adjacency.num_nodes, bool)
        self._is_free[grounds] = False
        links = adjacency.to_scipy()[self._is_free]
        self._circuit = Circuit(links[:, self._is_free], links @ ~self._is_free)

    @property
    def is_exact(self) -> bool:
        return isinstance(self._circuit.core, DenseCore)

    @property
    def solves_quickly(self) -> bool:
        return not isinstance(self._circuit.core, IterativeCore)

    def potentials(self, currents: np.ndarray, tolerance: float = 1e-10) -> np.ndarray:
        """For columns [N, K] that sum to 0 on each component: L⁺ times them, up to constants."""
        values = np.zeros(currents.shape)
        values[self._is_free] = self._circuit.solve(currents[self._is_free], tolerance)
        return values

    def centred(self, columns: np.ndarray) -> np.ndarray:
        means = self._membership @ columns / self.sizes[:, None]
        return np.asarray(columns - (means if len(means) == 1 else means[self.component]))

    def between(self, one: int, other: int) -> float:
        current = np.zeros((len(self.degree), 1))
        current[[one, other], 0] = 1, -1
        return float(current[:, 0] @ self.potentials(current, 1e-6)[:, 0])

    def edge_resistances(self, probes: int, seed: int) -> tuple[np.ndarray, np.ndarray | None]:
        """Each edge's resistance, and its standard error if `probes` had to estimate it."""
        u, v = self.edges
        if self.is_exact:
            own = self._grounded_diagonal
            return np.minimum(own[u] + own[v] - 2 * self._grounded_at(self.edges), 1), None
        mean, error = self._estimate_edges(probes, np.random.default_rng(seed))
        return np.clip(mean, 1 / np.minimum(self.degree[u], self.degree[v]), 1), error

    def totals(self, seed: int) -> tuple[Estimate, Estimate]:
        """Over the pairs within each component: the sum of resistances, and of commute times."""
        weights = np.stack([np.ones(len(self.sizes)), self.volumes])
        if self.is_exact:
            reach = self.potentials(np.ones((len(self.degree), 1)))[:, 0]
            by_node = self.sizes[self.component] * self._grounded_diagonal - reach
            resistance, commute = (weights @ (self._membership @ by_node)).tolist()
            return Estimate(resistance), Estimate(commute)
        samples = np.empty((2, 0))
        for by_component in self._probe_totals(np.random.default_rng(seed)):
            samples = np.hstack([samples, weights @ by_component])
            mean, error = samples.mean(1), samples.std(1, ddof=1) / np.sqrt(samples.shape[1])
            if error[0] < TOTAL_ERROR * mean[0]:
                break
        return Estimate(float(mean[0]), float(error[0])), Estimate(float(mean[1]), float(error[1]))

    def _probe_totals(self, random: np.random.Generator) -> Iterator[np.ndarray]:
        """Hutchinson's estimates of n · tr L⁺, [components, probes]."""
        for _ in range(MOST_TOTAL_PROBES // COLUMNS_AT_ONCE):
            probes = self.centred(_signs(len(self.degree), random))
            energy = probes * self.potentials(probes, 1e-4)
            yield self.sizes[:, None] * (self._membership @ energy)

    def _estimate_edges(self, probes: int, random: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Under random ±1 currents a mean squared drop is a resistance (Spielman & Srivastava).

        R(u, v) is 1/d_u + 1/d_v − 2/(d_u d_v) plus the resistance between the two sets of
        neighbours. Estimating only that rest cuts the error several times.
        """
        count, rounds = self.edges.shape[1], -(-probes // COLUMNS_AT_ONCE)
        layout = np.tile([1.0, -1.0], count), self.edges.T.ravel(), 2 * np.arange(count + 1)
        incidence = sparse.csr_array(layout, shape=(count, len(self.degree)))
        first, second = np.zeros((2, count))
        with progress("Estimating resistance", rounds) as advance:
            for batch in range(rounds):
                currents = incidence.T @ _signs(count, random)
                potentials = self.potentials(currents, 1e-4 if batch else 1e-7)
                if batch == 0:
                    # Only a bridge carries its own current whole, whatever the others are.
                    is_bridge = (abs(abs(incidence @ potentials) - 1) < 1e-4).all(axis=1)
                # The mean potential of each node's neighbours.
                around = potentials - currents / np.maximum(self.degree, 1)[:, None]
                squares = (incidence @ around) ** 2
                first += np.einsum("ij->i", squares)
                second += np.einsum("ij,ij->i", squares, squares)
                advance()
        used, (one, other) = rounds * COLUMNS_AT_ONCE, self.degree[self.edges]
        mean = (one + other - 2) / (one * other) + first / used
        error = np.sqrt(np.maximum(second - first**2 / used, 0) / (used - 1) / used)
        return np.where(is_bridge, 1, mean), np.where(is_bridge, 0, error)

    @cached_property
    def _membership(self) -> sparse.csr_array:
        nodes = np.arange(len(self.degree))
        return sparse.csr_array((np.ones(len(nodes)), (self.component, nodes)))

    @cached_property
    def _grounded_diagonal(self) -> np.ndarray:
        return self._grounded_at(np.tile(np.arange(len(self.degree)), (2, 1)))

    def _grounded_at(self, pairs: np.ndarray) -> np.ndarray:
        free = self._is_free[pairs].all(axis=0)
        entries = np.zeros(pairs.shape[1])
        entries[free] = self._circuit.inverse_at((np.cumsum(self._is_free) - 1)[pairs[:, free]])
        return entries


def _signs(count: int, random: np.random.Generator) -> np.ndarray:
    return 2.0 * random.integers(2, size=(count, COLUMNS_AT_ONCE), dtype=np.int8) - 1


_known: WeakKeyDictionary[Adjacency, Laplacian] = WeakKeyDictionary()


def laplacian_of(adjacency: Adjacency) -> Laplacian:
    """Built once for all the figures of one graph."""
    if adjacency not in _known:
        _known[adjacency] = Laplacian(adjacency)
    return _known[adjacency]
