"""Measuring the stream of one node type's states. A state is dropped once measured."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from oversmooth_cli.diagnosis.evidence import Evidence, Reading, signals, start_evidence
from oversmooth_cli.diagnosis.pictures import Album
from oversmooth_cli.engine.examine_checks import Place, sketch
from oversmooth_cli.engine.subject import LayerState
from oversmooth_cli.graphs.graph import UNLABELLED, Graph, Split
from oversmooth_cli.metrics.evaluate import measure_state
from oversmooth_cli.metrics.metric import Metric
from oversmooth_cli.metrics.probe import LabelProbe, usable_labels
from oversmooth_cli.metrics.scores import score
from oversmooth_cli.metrics.spectrum import WIDE_SIDE
from oversmooth_cli.metrics.state import State, to_matrix
from oversmooth_cli.metrics.topology import Topology
from oversmooth_cli.report import Row


@dataclass
class Track:
    graph: Graph
    node_type: str | None
    operator: str
    metrics: Mapping[str, Metric]
    split: Split | None
    seed: int
    album: Album | None = None
    brief: bool = False
    rows: list[Row] = field(default_factory=list, init=False)
    last_hidden: Row = field(default_factory=dict, init=False)
    sketches: dict[Place, np.ndarray] = field(default_factory=dict, init=False)
    _input: np.ndarray | None = field(default=None, init=False)
    _unmeasured: State | None = field(default=None, init=False)

    @cached_property
    def topology(self) -> Topology:
        return Topology.of(self.graph)

    @cached_property
    def probe(self) -> LabelProbe | None:
        return LabelProbe.of(self.graph, self.split, self.seed)

    @cached_property
    def evidence(self) -> Evidence:
        return start_evidence(self.graph, self.probe, self.node_type)

    def row_of(self, layer: LayerState) -> Row:
        """The layer's metrics, with nothing kept and no evidence gathered."""
        return self._place(layer) | self._measure(self._state(layer))

    def add(self, layer: LayerState) -> None:
        state = self._state(layer)
        values = dict.fromkeys(self.metrics) if self.brief else self._measure(state)
        self.rows.append(self._place(layer) | {"source": layer.source} | values)
        if layer.is_output:
            self.evidence.output_finite = bool(state.finite.all())
            return
        self.last_hidden = values
        if self.brief:
            # A copy, because the model may go on to change its state in place.
            self._unmeasured = replace(state, x=state.x.copy()) if layer.layer else state
        self.evidence.readings.append(self._read(layer.layer, state, skim=self.brief))
        if layer.layer == 0:
            self._input = state.x
        else:
            self.sketches[self.node_type, layer.layer] = sketch(state.x)
        if self.album is not None:
            self.album.add(layer.layer, state)

    def finish(self) -> None:
        """Measure the last hidden state in full, now that it is known to be the last."""
        if self._unmeasured is not None:
            readings, state = self.evidence.readings, self._unmeasured
            self.last_hidden = self._measure(state)
            readings[-1] = self._read(readings[-1].layer, state, skim=False)
            self._unmeasured = None

    def probe_smoothed_input(self) -> None:
        if self.probe is not None and self._input is not None:
            self.evidence.smoothed_score = self.probe.smoothed_score(self._input)

    def _place(self, layer: LayerState) -> Row:
        typed = {} if self.node_type is None else {"node_type": self.node_type}
        return {"layer": layer.layer, **typed}

    def _state(self, layer: LayerState) -> State:
        return State.of(
            layer.values,
            self.topology,
            self.operator,
            weight_norm=layer.weight_norm,
            probe=self.probe,
        )

    def _measure(self, state: State) -> Row:
        has_edges = self.node_type is None or self.topology.adjacency.num_edges > 0
        usable = {
            name: one for name, one in self.metrics.items() if has_edges or not one.needs_edges
        }
        return dict.fromkeys(self.metrics) | measure_state(state, usable)

    def _read(self, layer: int, state: State, *, skim: bool) -> Reading:
        """Skimming a wide state leaves out its rank, and probes only layers 0, 1, 2, 4, 8..."""
        # A wide input's rank costs more than all the hidden layers', and is taken to be high.
        skim = (skim or layer == 0) and min(state.x.shape) >= WIDE_SIDE
        if skim and layer.bit_count() > 1:
            state = replace(state, probe=None)
        found = signals(state, self.graph, with_rank=not skim)
        return Reading(layer, state.x.shape[1], **{key: one.item() for key, one in found.items()})

    def score_output(self, output: Any) -> Row:
        """The model's own scores, if its output is a logit for each class of each labelled item."""
        if isinstance(output, Mapping):
            output = output.get(self.node_type)
        if not isinstance(output, Tensor) or output.numel() == 0 or output.ndim == 0:
            return {}
        logits, labels = to_matrix(output)[0], usable_labels(self.graph)
        # Log-probabilities may be −∞ in a sound model.
        self.evidence.output_finite &= bool((logits < np.inf).all())
        classes = self.graph.num_classes
        widths = (1, 2) if classes == 2 else (classes,)
        if labels is None or len(logits) != len(labels) or logits.shape[1] not in widths:
            return {}
        if logits.shape[1] == 1 and 0 <= logits.min() <= logits.max() <= 1:
            logits = logits - 0.5

        def score_on(items: np.ndarray) -> float:
            items = items[labels[items] != UNLABELLED]
            found = score(self.graph.score, logits[items], labels[items])
            return found if self.evidence.output_finite else math.nan

        if self.probe is not None:
            self.evidence.model_score = score_on(self.probe.held_out)
        if self.split is None:
            scores: dict[str, float] = {self.graph.score: score_on(np.arange(len(labels)))}
        else:
            parts = vars(self.split).items()
            scores = {f"{part}_{self.graph.score}": score_on(items) for part, items in parts}
        return {name: None if math.isnan(value) else value for name, value in scores.items()}
