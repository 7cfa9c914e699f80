"""Accuracy and ROC AUC, what chance gets, and how far sampling moves them."""

import math

import numpy as np


def score(kind: str, outputs: np.ndarray, labels: np.ndarray) -> float:
    """`outputs` has a column for each class, or one logit for two. NaN where undefined."""
    outputs = outputs.reshape(len(outputs), -1) if len(outputs) else outputs
    if len(labels) == 0 or np.isnan(outputs).any():
        return math.nan
    if outputs.shape[1] == 1:
        outputs = np.hstack([np.zeros_like(outputs), outputs])
    if kind == "roc_auc":
        return roc_auc(outputs[:, 1].astype(np.float64) - outputs[:, 0], labels == 1)
    return float(np.mean(outputs.argmax(axis=1) == labels))


def roc_auc(values: np.ndarray, is_positive: np.ndarray) -> float:
    """The chance that a positive outranks a negative, ties counting half."""
    negatives, positives = np.sort(values[~is_positive]), values[is_positive]
    if len(negatives) == 0 or len(positives) == 0:
        return math.nan
    below = np.searchsorted(negatives, positives) + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / 2 / len(negatives))


def chance_score(kind: str, labels: np.ndarray) -> float:
    """The best score of a constant answer."""
    return 0.5 if kind == "roc_auc" else float(np.bincount(labels).max() / len(labels))


def chance_error(kind: str, labels: np.ndarray) -> float:
    """The standard error of a score near chance."""
    if kind == "roc_auc":
        positives = int(np.sum(labels == 1))
        return math.sqrt((len(labels) + 1) / 12 / max(positives * (len(labels) - positives), 1))
    chance = chance_score(kind, labels)
    return math.sqrt(chance * (1 - chance) / len(labels))
