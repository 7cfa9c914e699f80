"""One layer's state, and the sums that its metrics share. Each is computed when first asked for."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.metrics import kernels
from oversmooth_cli.metrics.metric import Estimate
from oversmooth_cli.metrics.probe import LabelProbe
from oversmooth_cli.metrics.spectrum import singular_values
from oversmooth_cli.metrics.topology import Groups, Topology
from oversmooth_cli.parallel import thread_count, thread_map

# A layer rounds each entry a few times. Half-precision layers add up in float32 and round once.
NOISE_ULPS = 4
MAX_PRECISION = 2.0**-7
THREADED_ENTRIES = 2**23
MAX_EXPONENT = 1000


@dataclass(frozen=True, eq=False)
class State:
    """All sums are of the state with graph g multiplied by `scale[g]`, so no square overflows."""

    x: np.ndarray  # [N, d], float32 or float64, contiguous
    topology: Topology
    operator: str = "dad"
    # The relative error of an entry, by the type that the state was computed in.
    precision: float = NOISE_ULPS * 2.0**-52
    # The true state is `x` times 2 to this power: a number, or one for each graph.
    carried: Any = 0
    weight_norm: Callable[[], Any] | None = None
    probe: LabelProbe | None = None
    _residuals: dict[str, Estimate] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, values: Any, topology: Topology, operator: str = "dad", **context: Any) -> Self:
        """From a tensor or an array of any type, on any device."""
        x, precision = to_matrix(values)
        if len(x) != topology.adjacency.num_nodes:
            raise InputError(
                f"The state has {len(x):,} rows and the graph {topology.adjacency.num_nodes:,} "
                "nodes. Give the graph that the state was computed on."
            )
        return cls(x, topology, operator, precision, **context)

    @cached_property
    def _rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Row i's squared norm is `squares[i]` times 4 to the `exponent[i]`."""
        exponent = np.zeros(len(self.x), dtype=np.int32)
        if self.x.dtype == np.float64:
            peak = np.maximum(self.x.max(axis=1), -self.x.min(axis=1))
            exponent = np.frexp(peak)[1].clip(-MAX_EXPONENT, MAX_EXPONENT)
            exponent[peak == 0] = -MAX_EXPONENT
        return kernels.row_squares(self.x, np.ldexp(1.0, -exponent)), exponent

    @cached_property
    def finite(self) -> np.ndarray:
        """For each graph, whether it is free of NaN and infinity."""
        return np.isfinite(self.topology.graph_sums(self._rows[0]))

    @cached_property
    def finite_copies(self) -> np.ndarray:
        return np.asarray(self.finite.reshape(self.topology.copies, -1).all(axis=1))

    @cached_property
    def exponent(self) -> np.ndarray:
        return np.maximum.reduceat(self._rows[1], self.topology.starts[:-1])

    @cached_property
    def scale(self) -> np.ndarray:
        return np.ldexp(1.0, -self.exponent)

    @cached_property
    def row_scale(self) -> np.ndarray:
        return self.topology.to_nodes(self.scale)

    @cached_property
    def row_squares(self) -> np.ndarray:
        squares, exponent = self._rows
        return np.ldexp(squares, 2 * (exponent - self.topology.to_nodes(self.exponent)))

    @cached_property
    def unit_weight(self) -> np.ndarray:
        """What makes each row of `x` a unit vector; 0 for an all-zero row."""
        squares, exponent = self._rows
        with np.errstate(divide="ignore", over="ignore"):
            weight = np.ldexp(1 / np.sqrt(squares), -exponent)
        return np.where(np.isfinite(weight), weight, 0.0)

    @cached_property
    def square_norm(self) -> np.ndarray:
        return self.topology.graph_sums(self.row_squares)

    @cached_property
    def spectrum(self) -> np.ndarray:
        """Each graph's singular values over its largest; NaN if it is all zero or not finite."""
        x = self.x if self.finite.all() else np.where(np.isfinite(self.x), self.x, 0)
        sigma = singular_values(x, self.topology.starts, np.where(self.finite, self.scale, 0.0))
        with np.errstate(invalid="ignore"):
            return sigma / sigma[:, :1]

    @cached_property
    def dirichlet(self) -> Estimate:
        return self.edge_energy(1 / self.topology.root_degree)

    @cached_property
    def probe_scores(self) -> np.ndarray:
        """One for each copy of the topology."""
        copies = self.topology.copies
        scores = np.full(copies, np.nan)
        if self.probe is not None:
            parts = self.x.reshape(copies, -1, self.x.shape[1])
            for copy in np.flatnonzero(self.finite_copies):
                scores[copy] = self.probe.score(parts[copy])
        return scores

    def edge_energy(self, factor: np.ndarray | float) -> Estimate:
        """Σ over edges, each once, of ‖f_i X_i − f_j X_j‖²."""
        summed = self.topology.adjacency.degree * factor**2 * self.row_squares
        floor = self.precision**2 * self.topology.graph_sums(summed)
        return Estimate(self.edge_sum(self.row_scale * factor), floor)

    def edge_sum(self, weight: np.ndarray) -> np.ndarray:
        """Σ over edges of ‖w_i x_i − w_j x_j‖², on `x` as it is stored."""
        adjacency, out = self.topology.adjacency, np.empty(len(self.x))

        def add_up(start: int, stop: int) -> None:
            kernels.edge_squares(
                self.x, weight, adjacency.indptr, adjacency.indices, start, stop, out
            )

        if adjacency.num_edges * self.x.shape[1] < THREADED_ENTRIES:
            add_up(0, len(out))
        else:
            cuts = np.linspace(0, len(out), 8 * thread_count() + 1).astype(int).tolist()
            thread_map(lambda rows: add_up(*rows), list(pairwise(cuts)))
        return self.topology.graph_sums(out)

    def spread(self, operator: str) -> Estimate:
        """‖Y − its column means‖, where Y is X over the operator's dominant eigenvector."""
        key = f"spread {operator}"
        if key not in self._residuals:
            ones, factor = self.topology.dominant("da"), 1 / self.topology.dominant(operator)
            self._residuals[key] = self._residual(factor, ones, self.topology.graphs)
        return self._residuals[key]

    def subspace_distance(self, operator: str) -> Estimate:
        """The distance from the span of the dominant eigenvectors, one for each component."""
        key = f"subspace {operator}"
        if key not in self._residuals:
            direction = self.topology.dominant(operator)
            self._residuals[key] = self._residual(1.0, direction, self.topology.components)
        return self._residuals[key]

    def _residual(self, factor: Any, direction: np.ndarray, groups: Groups) -> Estimate:
        squares = np.zeros(len(self.x))
        squares[groups.order[groups.starts[:-1]]] = kernels.residual_squares(
            self.x, self.row_scale * factor, direction, *groups
        )
        summed = self.topology.graph_sums(self.row_squares * factor**2)
        return Estimate(
            np.sqrt(self.topology.graph_sums(squares)), self.precision * np.sqrt(summed)
        )


def to_matrix(values: Any) -> tuple[np.ndarray, float]:
    """A contiguous float32 or float64 matrix, shared where possible, and its entries' precision."""
    epsilon = 0.0
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(values, torch.Tensor):
        values = values.detach().to_dense().cpu()
        if values.is_floating_point() and values.element_size() < 4:
            epsilon, values = torch.finfo(values.dtype).eps, values.float()
        values = values.numpy()
    x = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    if x.dtype.kind not in "fiub" or x.ndim == 0 or x.size == 0:
        raise InputError(
            f"A state of type {x.dtype} and shape {list(x.shape)} cannot be measured. "
            "Give real numbers, one row for each node."
        )
    is_float = x.dtype.kind == "f"
    epsilon = epsilon or float(np.finfo(x.dtype if is_float else np.float64).eps)
    kind = np.float32 if is_float and x.itemsize <= 4 else np.float64
    return np.ascontiguousarray(x.reshape(len(x), -1), kind), min(
        NOISE_ULPS * epsilon, MAX_PRECISION
    )
