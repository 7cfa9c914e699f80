"""The figures of a network's layers: metrics, singular values and node embeddings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from oversmooth_cli.figures import Figure, Lines, Points, Series
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.metrics.metric import Metric
from oversmooth_cli.metrics.probe import usable_labels
from oversmooth_cli.metrics.state import State

MAX_POINTS = 2000
MAX_SINGULAR_VALUES = 64
MAX_SPECTRA = 8
MAX_EMBEDDINGS = 4
# Snapshots are kept at depths this far apart, and of the latest layer.
LAYER_RATIO = 1.05


def _sample_rows(count: int, limit: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, limit)).astype(np.int64)


def metric_figure(metrics: Mapping[str, Metric], series: Mapping[str, Sequence[Series]]) -> Figure:
    panels = [
        Lines(name, "layer", name, series[name], log_y=_spans_decades(metric, series[name]))
        for name, metric in metrics.items()
        if any(np.isfinite(np.array(each.y, dtype=float)).any() for each in series[name])
    ]
    return Figure("Metrics by layer", panels, "Values that are rounding noise are left out.")


def _spans_decades(metric: Metric, series: Sequence[Series]) -> bool:
    values = np.concatenate([np.array(each.y, dtype=float) for each in series])
    values = values[np.isfinite(values) & (values != 0)]
    return metric.collapsed is not None and bool(
        0 < 20 * values.min(initial=np.inf) < values.max(initial=0)
    )


@dataclass
class Album:
    """Snapshots of one graph's layers."""

    graph: Graph
    spectra: dict[int, np.ndarray] = field(default_factory=dict)
    positions: dict[int, np.ndarray] = field(default_factory=dict)

    def add(self, layer: int, state: State) -> None:
        if not state.finite.all() or not state.square_norm.any():
            return
        *_, earlier, latest = 0, 0, *self.spectra
        if 0 < latest < LAYER_RATIO * earlier:
            del self.spectra[latest], self.positions[latest]
        sigma = state.spectrum[state.square_norm > 0, :MAX_SINGULAR_VALUES].mean(axis=0)
        self.spectra[layer] = np.where(sigma > state.precision, sigma, np.nan)
        self.positions[layer] = _project(state.x[_sample_rows(len(state.x), MAX_POINTS)])

    def figures(self, suffix: str = "") -> list[Figure]:
        if not self.spectra:
            return []
        curves = []
        for layer in spaced_layers(list(self.spectra), MAX_SPECTRA):
            sigma = self.spectra[layer]
            curves.append(Series(f"layer {layer}", np.arange(1, len(sigma) + 1), sigma))
        spectrum = Lines(
            "Singular values above rounding noise", "k", "σₖ / σ₁", curves, log_y=True, graded=True
        )
        classes = self._classes()
        embeddings = [
            Points(
                f"layer {layer}", self.positions[layer], classes, class_names=self.graph.class_names
            )
            for layer in spaced_layers(list(self.positions), MAX_EMBEDDINGS)
        ]
        return [
            Figure(
                f"Spectrum by layer{suffix}",
                [spectrum],
                f"The first {MAX_SINGULAR_VALUES} at most.",
            ),
            Figure(
                f"Node embeddings{suffix}: two leading principal components",
                embeddings,
                "Centred, in units of the rows' own size.",
            ),
        ]

    def _classes(self) -> np.ndarray | None:
        labels, rows = usable_labels(self.graph), _sample_rows(self.graph.num_nodes, MAX_POINTS)
        if labels is None:
            return None
        if self.graph.task == "graph":
            rows = self.graph.graph_of_node[rows]
        return np.asarray(labels[rows])


def spaced_layers(layers: Sequence[int], count: int) -> list[int]:
    """The first, and others on a log scale up to the last: most happens early."""
    if len(layers) <= count:
        return list(layers)
    wanted = np.geomspace(layers[0] + 1, layers[-1] + 1, count).round() - 1
    places = np.maximum(np.searchsorted(layers, wanted), np.arange(count))
    return [layers[place] for place in np.unique(places)]


def _project(rows: np.ndarray) -> np.ndarray:
    """In units of the rows' own size, so that a collapse shows as a shrinking cloud."""
    rows = np.divide(rows, np.abs(rows).max() or 1, dtype=np.float64)
    centred = (rows - rows.mean(axis=0)) / (np.sqrt(np.mean(np.sum(rows**2, axis=1))) or 1)
    # A few rounds of subspace iteration: a full decomposition of a wide input takes seconds.
    axes = np.random.default_rng(0).standard_normal((rows.shape[1], 8))
    for _ in range(8):
        axes = np.linalg.qr(centred.T @ (centred @ axes))[0]
    left, sigma, _ = np.linalg.svd(centred @ axes, full_matrices=False)
    positions = np.zeros((len(rows), 2))
    positions[:, : min(2, len(sigma))] = (left * sigma)[:, :2]
    return positions
