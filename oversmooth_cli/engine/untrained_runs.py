"""Measuring untrained networks over seeds. Small states are measured many at a time."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import torch

from oversmooth_cli.diagnosis.diagnose import needs_explaining
from oversmooth_cli.diagnosis.evidence import Evidence, Reading, signals, start_evidence
from oversmooth_cli.diagnosis.pictures import Album
from oversmooth_cli.engine.examine_checks import Place, run_checks, sketch
from oversmooth_cli.engine.subject import LayerState
from oversmooth_cli.engine.untrained import Untrained
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.metrics import METRICS
from oversmooth_cli.metrics.evaluate import Measured, measure
from oversmooth_cli.metrics.metric import Metric
from oversmooth_cli.metrics.probe import LabelProbe
from oversmooth_cli.metrics.state import State
from oversmooth_cli.metrics.topology import Topology
from oversmooth_cli.progress import Advance

BATCH_ENTRIES = 2**18


@dataclass(frozen=True)
class Course:
    """One network. Each array has a value for every layer, from the input."""

    metrics: dict[str, Measured]
    signals: dict[str, np.ndarray]


class Gauge:
    """Measures networks on one graph. `norm` is always measured, as decay is judged against it."""

    def __init__(
        self, graph: Graph, metrics: Mapping[str, Metric], probe: LabelProbe | None
    ) -> None:
        self.graph, self.probe = graph, probe
        self.metrics = {"norm": METRICS.get("norm"), **metrics}
        self.topology = Topology.of(graph)
        self.repeated: Callable[[int], Topology] = cache(self.topology.repeated)

    def follow(self, subject: Untrained, advance: Advance) -> Course:
        waiting: list[LayerState] = []
        parts: list[Course] = []

        def flush() -> None:
            if waiting:
                parts.append(self._measure(subject, waiting))
                advance(len(waiting))
                waiting.clear()

        def observe(state: LayerState) -> None:
            waiting.append(state)
            if (len(waiting) + 1) * state.values.numel() > BATCH_ENTRIES:
                flush()

        with torch.no_grad():
            subject.run(observe=observe)
        flush()
        return Course(
            {
                name: Measured(
                    *map(np.concatenate, zip(*(p.metrics[name] for p in parts), strict=True))
                )
                for name in self.metrics
            },
            {name: np.concatenate([p.signals[name] for p in parts]) for name in parts[0].signals},
        )

    def _measure(self, subject: Untrained, layers: list[LayerState]) -> Course:
        graphs = self.topology.num_graphs
        values = [layer.values for layer in layers]
        state = State.of(
            torch.cat(values) if len(values) > 1 else values[0],
            self.repeated(len(layers)),
            subject.operator,
            carried=np.repeat([subject.carried[layer.layer] for layer in layers], graphs),
            weight_norm=lambda: np.repeat([_weight_norm(layer) for layer in layers], graphs),
            probe=self.probe,
        )
        measured = {name: measure(metric, state) for name, metric in self.metrics.items()}
        return Course(measured, signals(state, self.graph))

    def evidence(self, courses: Sequence[Course], width: int) -> Evidence:
        """Of the median network."""
        medians = {
            name: median([course.signals[name] for course in courses]).tolist()
            for name in courses[0].signals
        }
        medians["finite"] = [share > 0.5 for share in medians["finite"]]
        readings = [
            Reading(layer, width, **dict(zip(medians, values, strict=True)))
            for layer, values in enumerate(zip(*medians.values(), strict=True))
        ]
        return replace(start_evidence(self.graph, self.probe), readings=readings)


def median(courses: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """Layer by layer, over the seeds that have a value. NaN where most have none."""
    ordered = np.sort(np.asarray(courses, dtype=np.float64), axis=0)
    defined = np.sum(~np.isnan(ordered), axis=0)
    layers = np.arange(ordered.shape[1])
    low, high = ordered[(defined - 1) // 2, layers], ordered[defined // 2, layers]
    with np.errstate(invalid="ignore"):
        middle = np.where(low == high, low, low / 2 + high / 2)
    return np.where(2 * defined >= len(ordered), middle, np.nan)


def look_closer(
    subject: Untrained, evidence: Evidence, album: Album | None, seed: int
) -> list[str]:
    """Run one network again, for its pictures and the costlier checks. Returns any notes."""
    is_suspect = needs_explaining(evidence)
    if not is_suspect and album is None:
        return []
    sketches: dict[Place, np.ndarray] = {}

    def observe(layer: LayerState) -> None:
        sketches[None, layer.layer] = sketch(layer.values)
        if album is not None:
            album.add(layer.layer, State.of(layer.values, Topology.of(subject.graph)))

    with torch.no_grad():
        output = subject.run(observe=observe)
    if not is_suspect:
        return []
    carried = np.array(subject.carried)
    notes = run_checks(subject, [evidence], sketches, output, seed)
    with np.errstate(over="ignore"):
        for reading in evidence.hidden:
            shift = carried[-1] - carried[reading.layer]
            reading.gradient = float(np.ldexp(reading.gradient, shift))
    return notes


def _weight_norm(layer: LayerState) -> float:
    return math.nan if layer.weight_norm is None else layer.weight_norm()
