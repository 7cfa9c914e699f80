"""Choosing metrics by name, and turning their estimates into a table's values."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.metrics import METRICS
from oversmooth_cli.metrics.metric import Estimate, Metric
from oversmooth_cli.metrics.probe import LabelProbe
from oversmooth_cli.metrics.state import State, to_matrix
from oversmooth_cli.metrics.topology import Topology
from oversmooth_cli.registry import canonical, choose, parse_spec, typed_options
from oversmooth_cli.report import Noise, Row
from oversmooth_cli.threads import blas_threads

DEFAULTS = ("norm", "dirichlet", "dirichlet_norm", "mu", "mu_norm", "erank")
# The operator whose dominant eigenvector each name has.
OPERATORS = {"dad": "dad"} | dict.fromkeys(("da", "attention", "mean", "laplacian", "taubin"), "da")

MetricNames = str | Iterable[str] | None


def choose_metrics(names: MetricNames, *, labelled: bool = False) -> dict[str, Metric]:
    """From a list, a comma list or `all`. A name may have options: `name:key=value`."""
    if names is None:
        names = [*DEFAULTS, "probe_score"] if labelled else DEFAULTS
    return dict(_parse_listing(names if isinstance(names, str) else ",".join(names)))


@cache
def _parse_listing(listing: str) -> dict[str, Metric]:
    """Cached, because looking names up takes longer than measuring a small state."""
    chosen: dict[str, Metric] = {}
    # A comma before `key=` separates one metric's options.
    for spec in filter(str.strip, re.split(r",(?![^,:]*=)", listing)):
        name, options = parse_spec(spec)
        if canonical(name) == "all":
            everything = dict.fromkeys([*DEFAULTS, *METRICS.names()])
            chosen |= {each: METRICS.get(each) for each in everything if each not in chosen}
            continue
        name = METRICS.resolve(name)
        metric = METRICS.get(name)
        if options:
            given = typed_options(name, options, metric.compute)
            metric = replace(metric, compute=partial(metric.compute, **given))
        chosen[name] = metric
    if not chosen:
        raise InputError(
            f"No metric is named. Give `all` or some of: {', '.join(METRICS.names())}."
        )
    return chosen


def estimate(metric: Metric, state: State) -> Estimate:
    """The metric of each graph of the scaled state. A graph that is not finite has none."""
    with np.errstate(all="ignore"):
        value, floor = metric.compute(state)
    return Estimate(np.where(state.finite, value, np.nan), np.where(state.finite, floor, np.nan))


class Measured(NamedTuple):
    """`value` and `floor` times 2 to the `exponent`, which may be past the range of a float."""

    value: np.ndarray
    floor: np.ndarray
    exponent: np.ndarray

    def as_floats(self) -> tuple[np.ndarray, np.ndarray]:
        """The values, and which of them are noise."""
        with np.errstate(over="ignore"):
            true = np.ldexp(self.value, self.exponent)
        return true, (np.abs(self.value) < self.floor) | ((true == 0) & (self.value != 0))


def measure(metric: Metric, state: State) -> Measured:
    """For each copy of the topology, the mean over the graphs that define the metric.

    A copy with any entry that is not finite has no value.
    """
    shape = (state.topology.copies, -1)
    value, floor = (part.reshape(shape) for part in estimate(metric, state))
    exponent = (metric.degree * (state.exponent + state.carried)).reshape(shape)
    top = exponent.max(axis=1)
    defined = ~np.isnan(value) & state.finite_copies[:, None]
    with np.errstate(invalid="ignore"):
        value, floor = (
            np.ldexp(part, exponent - top[:, None]).sum(axis=1, where=defined) / defined.sum(axis=1)
            for part in (value, floor)
        )
    return Measured(value, floor, top)


def as_cell(value: float, is_noise: bool) -> float | None:
    if math.isnan(value):
        return None
    return Noise(value) if is_noise else value


def measure_state(state: State, metrics: Mapping[str, Metric]) -> Row:
    if not state.finite.all():
        return dict.fromkeys(metrics)
    with blas_threads(1):
        floats = {name: measure(metric, state).as_floats() for name, metric in metrics.items()}
    return {name: as_cell(value.item(), noise.item()) for name, (value, noise) in floats.items()}


def layer_metrics(
    x: Any,
    edge_index: Any,
    metrics: MetricNames = None,
    operator: str = "dad",
    *,
    batch: Any = None,
    labels: Any = None,
    weight: Any = None,
) -> dict[str, float | None]:
    """Measure one state `x` [N, d] on the graph `edge_index` [2, E]. Both are tensors or arrays.

    `operator` (`dad` or `da`) sets the dominant eigenvector. With `batch` [N], metrics are the mean
    over its graphs. `probe_score` needs `labels`, and `contraction` the layer's `weight` matrix.
    An undefined value is None, and one that is only rounding error is a `Noise` float.
    """
    chosen = choose_metrics(metrics, labelled=labels is not None)
    matrix, precision = to_matrix(x)
    graph = _graph_of(len(matrix), edge_index, batch, labels)
    state = State(
        matrix,
        Topology.of(graph),
        OPERATORS[choose("operator", operator, OPERATORS)],
        precision,
        probe=LabelProbe.of(graph, None, 0),
        weight_norm=None if weight is None else lambda: _weight_norm(weight),
    )
    return measure_state(state, chosen)


def _weight_norm(weight: Any) -> float:
    matrix = to_matrix(weight)[0].astype(np.float64)
    return float(np.linalg.norm(matrix, 2)) if np.isfinite(matrix).all() else math.nan


def _graph_of(num_nodes: int, edge_index: Any, batch: Any, labels: Any) -> Graph:
    arcs = _integers("edge_index", edge_index)
    arcs = arcs.reshape(2, 0) if arcs.size == 0 else arcs
    if arcs.ndim != 2 or 2 not in arcs.shape:
        raise InputError(f"edge_index has the shape {list(arcs.shape)}. Give [2, E] or [E, 2].")
    arcs = arcs if len(arcs) == 2 else arcs.T
    if arcs.size and not 0 <= arcs.min() <= arcs.max() < num_nodes:
        raise InputError(
            f"edge_index names nodes {arcs.min()} to {arcs.max()}, and x has {num_nodes} rows. "
            "Number the nodes from 0, one row each."
        )
    graph = Graph(num_nodes, arcs)
    if batch is not None:
        index = np.unique(_integers("batch", batch), return_inverse=True)[1]
        if (
            index.shape != (num_nodes,)
            or (np.diff(index) < 0).any()
            or np.ptp(index[arcs], 0).any()
        ):
            raise InputError("batch must give each node's graph, ascending, with no edge across.")
        graph = replace(graph, graph_index=index)
    if labels is None:
        return graph
    classes = _integers("labels", labels).ravel()
    if len(classes) not in (num_nodes, graph.num_graphs):
        raise InputError(f"There are {len(classes)} labels. Give one for each node or each graph.")
    classes = np.where(classes < 0, -1, np.unique(classes.clip(0), return_inverse=True)[1])
    return replace(graph, labels=classes, task="node" if len(classes) == num_nodes else "graph")


def _integers(name: str, values: Any) -> np.ndarray:
    array = np.asarray(values.cpu() if hasattr(values, "cpu") else values)
    if array.size and array.dtype.kind not in "iub":
        raise InputError(f"{name} is of type {array.dtype}. Give whole numbers.")
    return array.astype(np.int64, copy=False)
