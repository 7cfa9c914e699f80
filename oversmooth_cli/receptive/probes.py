"""Cross-validated probes of growing rings. An item's answer never depends on its fold's labels."""

from dataclasses import dataclass

import numpy as np

from oversmooth_cli.progress import progress
from oversmooth_cli.receptive.ridge import NestedRidge
from oversmooth_cli.receptive.scoring import Judge, Metric
from oversmooth_cli.receptive.summaries import Summaries
from oversmooth_cli.receptive.terms import Terms

FOLDS = 5
# A log Bayes factor of 5 is odds of 150 to 1.
STRONG_EVIDENCE = 5.0
NEAR_BEST = 0.1


@dataclass(frozen=True)
class Answers:
    """Each probe's held-out answers, [hops + 1, items]."""

    additive: np.ndarray
    joint: np.ndarray
    smoothed: np.ndarray


def cross_validate(
    summaries: Summaries, labels: np.ndarray, folds: np.ndarray, metric: Metric
) -> Answers:
    levels, classes = summaries.apart.shape[1], int(labels.max()) + 1
    answers = np.zeros((3, levels, len(labels)))
    with progress("Probes", FOLDS) as advance:
        for fold in range(FOLDS):
            train = np.flatnonzero(folds != fold)
            judge = Judge(metric, train, labels[train])
            for hop, fits in enumerate(_fit_fold(summaries, judge, classes)):
                for kind, fitted in enumerate(fits):
                    answers[kind, hop, folds == fold] = judge.answers(fitted)[folds == fold]
            advance()
    return Answers(*answers)


def _fit_fold(summaries: Summaries, judge: Judge, classes: int) -> list[list[np.ndarray]]:
    """By hop, the fitted values of the additive, joint and smoothing probes.

    Each richer probe starts from the one before, and keeps only what raises the training score.
    So the joint probe *is* the additive one unless the rings interact.
    """
    train = judge.train
    targets = np.eye(classes)[judge.labels]
    targets -= targets.mean(axis=0)
    linear, matching = NestedRidge(summaries.apart, train), NestedRidge(summaries.joint, train)
    terms = Terms(summaries.apart, train, classes)

    def extended(fitted: np.ndarray, step: np.ndarray) -> np.ndarray:
        helps = step.any() and judge.training_score(fitted + step) > judge.training_score(fitted)
        return fitted + step if helps else fitted

    fits, starts = [], []
    for hop in range(summaries.apart.shape[1]):
        smoothed = NestedRidge(summaries.smoothed[:, hop, None], train).predict(targets, 0)
        # dad^k X is a sum over rings 0..k too, in fewer columns: often the better start.
        starts += [smoothed, linear.predict(targets, hop)]
        fitted = _blend(starts)
        within, across = terms.shortlists(targets - fitted[train], hop)
        additive = extended(fitted, terms.predict(within, targets - fitted[train]))
        joint = extended(additive, terms.predict(across, targets - additive[train]))
        step, evidence = matching.predict(targets - joint[train], hop)
        if evidence > STRONG_EVIDENCE:
            joint = extended(joint, step)
        fits.append([additive, joint, smoothed[0]])
    return fits


def _blend(starts: list[tuple[np.ndarray, float]]) -> np.ndarray:
    """The mean of the fits whose evidence is near the best. Taking the best alone flickers."""
    best = max(evidence for _, evidence in starts)
    near = [fitted for fitted, evidence in starts if evidence >= best - NEAR_BEST * abs(best)]
    return np.asarray(np.mean(near, axis=0))
