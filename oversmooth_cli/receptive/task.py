"""How many hops the labels depend on, and whether the rings must be seen together."""

from dataclasses import dataclass

import numpy as np

from oversmooth_cli.graphs.features import with_default_features
from oversmooth_cli.graphs.graph import UNLABELLED, Graph
from oversmooth_cli.graphs.splits import deal
from oversmooth_cli.receptive.estimate import Z_95, Estimate, mean_of
from oversmooth_cli.receptive.probes import FOLDS, cross_validate
from oversmooth_cli.receptive.rings import sample_of
from oversmooth_cli.receptive.scoring import Metric, chance_credits, choose_metric, credits
from oversmooth_cli.receptive.summaries import is_pooled, summarise
from oversmooth_cli.threads import blas_threads

FEWEST_LABELS = 50
MOST_ITEMS = 4000
FEWEST_SAMPLED_ITEMS = 1000
MOST_CLASSES = 256
MOST_PROBED_HOPS = 32
# Ball members, summed over the items, that the summaries may visit.
VISIT_BUDGET = 2e8
POOLED_NODES = 400_000
RESAMPLES = 400

# In standard errors of a paired difference. The best of several hops is compared, hence not 1.96.
SAME_SCORE_ERRORS = 2.5
SIGNAL_ERRORS = 3.0
# Gains below these are not worth a layer, or a different kind of model, however certain they are.
NEGLIGIBLE_GAIN = 0.005
NEGLIGIBLE_SIGNAL = 0.02
# Labels are too few if a gain over chance as large as this cannot be ruled out.
UNEXCLUDED_GAIN = 0.1


@dataclass(frozen=True)
class Radius:
    """`low` to `high` holds the radius in 95% of bootstrap samples of the items."""

    hops: int
    low: int
    high: int
    best_smoothing_depth: int
    smoothing_suffices: bool
    interaction_gain: float
    interaction_margin: float

    @property
    def rings_interact(self) -> bool:
        error = self.interaction_margin / Z_95
        return self.interaction_gain > max(SIGNAL_ERRORS * error, NEGLIGIBLE_SIGNAL)


@dataclass(frozen=True)
class Probing:
    """Held-out scores by hop."""

    metric: Metric
    items: int
    chance: float
    joint: Estimate
    additive: Estimate
    smoothed: Estimate


@dataclass(frozen=True)
class Task:
    """`verdict` is `measured`, or says why there is no radius, as `reason` does for people."""

    verdict: str
    reason: str = ""
    probing: Probing | None = None
    radius: Radius | None = None
    notes: tuple[str, ...] = ()


def measure_task(
    graph: Graph,
    hops: int,
    *,
    held_out: np.ndarray | None = None,
    ball_size: float = 1,
    seed: int = 0,
) -> Task:
    """The labels of `held_out` are never read. `ball_size`, the mean at `hops`, sets the sample."""
    if graph.labels is None:
        return Task("no-labels", "There are no labels (--labels FILE), so no task to measure.")
    if graph.features is None and graph.task == "node":
        return Task("no-features", "There are no features (--features FILE) for a probe to read.")
    known, graph = len(graph.notes), with_default_features(graph)
    assert graph.labels is not None
    items = _usable_items(graph, held_out, ball_size, seed)
    labels = np.unique(graph.labels[items], return_inverse=True)[1]
    if len(items) < FEWEST_LABELS or labels.max() == 0:
        return Task(
            "too-few-labels",
            f"There are too few labels to tell a radius: {len(items)} are usable, and it takes "
            f"{FEWEST_LABELS}, in two or more classes of {FOLDS} or more each.",
        )
    metric = choose_metric(labels, graph.score)
    # NumPy and SciPy each bring a BLAS, whose threads fight over the many small solves.
    with blas_threads(1):
        summaries = summarise(graph, items, min(hops, MOST_PROBED_HOPS), seed)
        folds = deal(labels, FOLDS, np.random.default_rng(seed))
        answers = cross_validate(summaries, labels, folds, metric)
    joint, additive, smoothed = (
        np.stack([credits(metric, row, labels) for row in rows], axis=1)
        for rows in (answers.joint, answers.additive, answers.smoothed)
    )
    chance = chance_credits(metric, labels)
    scores = map(mean_of, (joint, additive, smoothed))
    probing = Probing(metric, len(items), float(chance.mean()), *scores)
    notes = (*graph.notes[known:], *filter(None, [summaries.note]))
    if silence := _without_signal(joint - chance[:, None]):
        return Task(*silence, probing, notes=notes)
    return Task("measured", "", probing, _radius(joint, additive, smoothed, seed), notes)


def _usable_items(
    graph: Graph, held_out: np.ndarray | None, ball_size: float, seed: int
) -> np.ndarray:
    """A sample of the labelled items, less the classes too small to be in every fold."""
    assert graph.labels is not None
    is_usable = graph.labels != UNLABELLED
    if held_out is not None:
        is_usable[held_out] = False
    most = VISIT_BUDGET / ball_size
    if is_pooled(graph):
        most = min(most, POOLED_NODES) * graph.num_graphs / graph.num_nodes
    count = int(np.clip(most, FEWEST_SAMPLED_ITEMS, MOST_ITEMS))
    items = sample_of(np.flatnonzero(is_usable), count, seed)
    counts = np.bincount(graph.labels[items], minlength=1)
    counts[np.argsort(-counts, kind="stable")[MOST_CLASSES:]] = 0
    return items[counts[graph.labels[items]] >= FOLDS]


def _without_signal(gains: np.ndarray) -> tuple[str, str] | None:
    """The verdict and reason if no hop beats chance, from the gains over it [items, hops + 1]."""
    gain = mean_of(gains)
    if (gain.value > np.maximum(SIGNAL_ERRORS * gain.margin / Z_95, NEGLIGIBLE_SIGNAL)).any():
        return None
    if (gain.value + gain.margin).max() > UNEXCLUDED_GAIN:
        return "too-few-labels", (
            f"There are too few labels to tell a radius: with {len(gains):,}, no probe differs "
            "from chance by more than sampling error."
        )
    return "no-signal", (
        f"The features say nothing about the labels that the probes can find: at no hop up to "
        f"{gains.shape[1] - 1} do they beat chance, so there is no radius to name."
    )


def _radius(joint: np.ndarray, additive: np.ndarray, smoothed: np.ndarray, seed: int) -> Radius:
    """From each probe's credits [items, hops + 1]."""
    covariance = np.atleast_2d(np.cov(joint.T)) / len(joint)
    variance = covariance.diagonal()
    errors = np.sqrt(np.maximum(variance[:, None] + variance - 2 * covariance, 0))
    slack = np.maximum(SAME_SCORE_ERRORS * errors, NEGLIGIBLE_GAIN)

    def least_hop(scores: np.ndarray) -> int:
        return int(np.argmax(scores >= scores.max() - slack[scores.argmax()]))

    hops = least_hop(joint.mean(axis=0))
    draws = np.random.default_rng(seed).integers(len(joint), size=(RESAMPLES, len(joint)))
    weights = np.stack([np.bincount(draw, minlength=len(joint)) for draw in draws]) / len(joint)
    resampled = [least_hop(scores) for scores in weights @ joint]
    low, high = np.quantile(resampled, [0.025, 0.975], method="nearest")

    peak = int(smoothed.mean(axis=0).argmax())
    gains = mean_of(
        np.stack([joint[:, hops] - additive[:, hops], smoothed[:, peak] - joint[:, hops]], 1)
    )
    return Radius(
        hops=hops,
        low=min(int(low), hops),
        high=max(int(high), hops),
        best_smoothing_depth=peak,
        smoothing_suffices=bool(gains.value[1] >= -max(gains.margin[1], NEGLIGIBLE_GAIN)),
        interaction_gain=float(gains.value[0]),
        interaction_margin=float(gains.margin[0]),
    )
