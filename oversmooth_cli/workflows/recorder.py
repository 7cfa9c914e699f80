"""Following collapse over the epochs of someone's own training loop."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from oversmooth_cli.engine.examine_track import Track
from oversmooth_cli.engine.foreign.following import PathChangedError
from oversmooth_cli.engine.foreign.subject import ForeignSubject, checked_model, is_lazy
from oversmooth_cli.engine.sources import Opened, open_subject
from oversmooth_cli.engine.subject import LayerState
from oversmooth_cli.errors import InputError
from oversmooth_cli.figures import Figure, Lines, Series
from oversmooth_cli.metrics.evaluate import MetricNames, choose_metrics
from oversmooth_cli.report import Report, Row, Table
from oversmooth_cli.workflows.measure import report_on

DEFAULT_METRICS = ("norm", "dirichlet_norm", "mu_norm", "erank")
MOST_DRAWN_LAYERS = 8
_LOGARITHMIC = ("norm", "dirichlet", "dirichlet_norm", "mu", "mu_norm")


class Recorder:
    """Call `record` once an epoch, and `report` at the end. Training is not affected in any way.

    The layers are found once, so a call costs one forward pass and the metrics of the hidden
    layers. The arguments are those of `measure`; only every `every`-th call measures.
    """

    def __init__(
        self,
        model: nn.Module,
        data: Any,
        *,
        metrics: MetricNames = DEFAULT_METRICS,
        every: int = 1,
        layers: str | Iterable[str] | None = None,
        args: Any = None,
        adjacency: str | None = None,
        normalize_features: bool | None = None,
        seed: int = 0,
    ) -> None:
        checked_model(model)
        if every < 1:
            raise InputError(f"every is {every}. Give 1 or more.")
        self._model, self._every = model, every
        self._options = {"graph": data, "layers": layers, "args": args, "adjacency": adjacency}
        self._options["normalize_features"] = normalize_features
        self._seed = seed
        self._metrics = choose_metrics(metrics, labelled=True)
        self._opened: Opened | None = None
        self._tracks: dict[str | None, Track] = {}
        self._calls = 0
        self._epochs: list[Row] = []
        self._layers: list[Row] = []

    def record(self, epoch: int | None = None, **values: Any) -> Row | None:
        """The last hidden layer's metrics, with `values` such as `loss=loss`; None if skipped."""
        count, self._calls = self._calls, self._calls + 1
        if count % self._every:
            return None
        if taken := sorted(values.keys() & self._metrics.keys()):
            raise InputError(f"{taken[0]} is the name of a metric. Give your value another.")
        try:
            rows = self._measure()
        except PathChangedError:  # layers were added or switched on, and are now found anew
            rows = self._measure()
        when = {"epoch": count if epoch is None else int(epoch)}
        subject = self._subject()
        last = [row for row in rows if subject.graph_of(row.get("node_type")) is subject.graph]
        if not last:
            raise InputError("The model has no hidden layer to follow. Name one with layers=.")
        own = {name: float(torch.as_tensor(value).item()) for name, value in values.items()}
        self._layers += [when | row for row in rows]
        self._epochs.append(when | {name: last[-1][name] for name in self._metrics} | own)
        return dict(self._epochs[-1])

    def report(self) -> Report:
        """The history, with the table and the diagnosis of the model as it is now."""
        if not self._epochs:
            raise InputError("Nothing is recorded yet. Call record() in the training loop.")
        now = report_on(self._open(), None, figures=False)
        columns = list(dict.fromkeys(name for row in self._epochs for name in row))
        epochs = [{name: row.get(name) for name in columns} for row in self._epochs]
        tables = {
            "epochs": Table(epochs, "The last hidden layer, by epoch", trend=True),
            **now.tables,
            "history": Table(list(self._layers), "Every hidden layer, by epoch", shown=()),
        }
        panels = [self._panel(name) for name in columns[1:]]
        return replace(now, tables=tables, figures=[Figure("Over training", panels)])

    def _open(self) -> Opened:
        opened = self._opened or open_subject(self._model, seed=self._seed, **self._options)
        # A lazy model is measured through a copy, which would not follow its training.
        self._opened = None if is_lazy(self._model) else opened
        return opened

    def _subject(self) -> ForeignSubject:
        subject = self._open().subject
        assert isinstance(subject, ForeignSubject)
        return subject

    def _measure(self) -> list[Row]:
        subject, rows = self._subject(), []

        def observe(layer: LayerState) -> None:
            if layer.layer > 0 and not layer.is_output:
                rows.append(self._track(subject, layer.node_type).row_of(layer))

        with torch.no_grad():
            subject.run(observe=observe)
        return rows

    def _track(self, subject: ForeignSubject, node_type: str | None) -> Track:
        operator = subject.operator or "dad"  # it can change when the layers are found anew
        track = self._tracks.get(node_type)
        if track is None or track.operator != operator:
            graph = subject.graph_of(node_type)
            split = next(iter(graph.splits), None)
            track = Track(graph, node_type, operator, self._metrics, split, self._seed)
            self._tracks[node_type] = track
        return track

    def _panel(self, name: str) -> Lines:
        if name not in self._metrics:
            rows = [row for row in self._epochs if name in row]
            return Lines(name, "epoch", name, [_series(name, rows, name)])
        by_layer: dict[str, list[Row]] = {}
        for row in self._layers:
            label = f"{row.get('node_type', 'layer')} {row['layer']}"
            by_layer.setdefault(label, []).append(row)
        stride = -(-len(by_layer) // MOST_DRAWN_LAYERS)
        drawn = list(by_layer)[::-stride][::-1]
        series = [_series(label, by_layer[label], name) for label in drawn]
        return Lines(name, "epoch", name, series, log_y=name in _LOGARITHMIC, graded=True)


def _series(label: str, rows: list[Row], name: str) -> Series:
    return Series(label, [row["epoch"] for row in rows], [row[name] for row in rows])
