"""Scores as means of a credit for each item, so that two probes can be compared item by item."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Metric = Literal["accuracy", "balanced_accuracy", "roc_auc"]

# Past this share of one class, a good probe and a useless one have nearly the same accuracy.
LOPSIDED = 0.75


def choose_metric(labels: np.ndarray, convention: str) -> Metric:
    shares = np.bincount(labels) / len(labels)
    if convention == "accuracy" and shares.max() <= LOPSIDED:
        return "accuracy"
    return "roc_auc" if len(shares) == 2 else "balanced_accuracy"


def credits(metric: Metric, answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`answers` are classes, or for ROC AUC the leaning towards class 1."""
    counts = np.bincount(labels)
    if metric == "accuracy":
        return np.asarray(answers == labels, dtype=float)
    if metric == "balanced_accuracy":
        placement, classes = (answers == labels).astype(float), np.count_nonzero(counts)
        score = (placement / counts[labels]).sum() / classes
        centre = (np.bincount(labels, placement) / np.maximum(counts, 1))[labels]
        return np.asarray(score + (placement - centre) * len(labels) / (classes * counts[labels]))
    # DeLong et al. 1988: the share of the other class that an item is ranked rightly against.
    placement = np.full(len(labels), 0.5)
    for label, sign in ((0, -1), (1, 1)):
        own, others = sign * answers[labels == label], np.sort(sign * answers[labels != label])
        if len(others):
            below = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
            placement[labels == label] = below / (2 * len(others))
    score = placement.mean()
    return np.asarray(score + (placement - score) * len(labels) / counts[labels])


def chance_credits(metric: Metric, labels: np.ndarray) -> np.ndarray:
    """Of always naming the commonest class."""
    return credits(metric, np.full(len(labels), np.bincount(labels).argmax()), labels)


@dataclass(frozen=True)
class Judge:
    """Turns a regression on one-hot labels into answers. It knows the training labels only."""

    metric: Metric
    train: np.ndarray
    labels: np.ndarray

    def answers(self, fitted: np.ndarray) -> np.ndarray:
        if self.metric == "roc_auc":
            return np.asarray(fitted[:, 1] - fitted[:, 0])
        # The largest fitted value would never name a class that lies between two others. A linear
        # discriminant on the fitted values does (Hastie, Tibshirani & Buja 1994).
        members = np.eye(fitted.shape[1])[self.labels]
        counts = members.sum(axis=0)
        means = members.T @ fitted[self.train] / np.maximum(counts, 1)[:, None]
        within = fitted[self.train] - means[self.labels]
        floor = 1e-3 * np.square(fitted[self.train]).mean() + 1e-12
        covariance = within.T @ within / len(within) + floor * np.eye(len(counts))
        directions = np.linalg.solve(covariance, means.T)
        priors = counts if self.metric == "accuracy" else counts > 0
        offsets = np.log(priors + 1e-300) - (means.T * directions).sum(axis=0) / 2
        return np.asarray(np.argmax(fitted @ directions + offsets, axis=1))

    def training_score(self, fitted: np.ndarray) -> float:
        return float(credits(self.metric, self.answers(fitted)[self.train], self.labels).mean())
