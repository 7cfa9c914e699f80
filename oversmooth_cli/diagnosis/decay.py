"""Whether a metric tends to its collapsed value, judged by its trend and not by a fixed level."""

import math

import numpy as np

from oversmooth_cli.metrics.evaluate import Measured
from oversmooth_cli.metrics.metric import Metric

# A fall that slows down counts once it is this many powers of ten deep, if it still goes on:
# from the second quarter of the layers to the last, it must lose a third.
DEEP_FALL = 2.0
STILL_FALLING = math.log10(1.5)
# A fall that keeps its rate counts at any level, if it halves the value over the second half.
KEPT_RATE = 0.9
STEADY_FALL = math.log10(2)
# A rank this close to 1 is 1.
RANK_NOISE = 1e-12


def decays(metric: Metric, values: Measured, norm: Measured) -> bool:
    """`values` and `norm` run over the layers of one network, from its input."""
    assert metric.collapsed is not None
    excess = np.abs(values.value - metric.collapsed)
    floor = np.full_like(excess, RANK_NOISE) if metric.collapsed else values.floor
    course, is_noise = _log10(np.maximum(excess, floor), values.exponent), excess < floor
    if not _falls(course, is_noise):
        return False
    if metric.degree == 0:
        return True
    # An energy is a scale-free factor times a power of the norm. Squaring a mild fall of the norm
    # must not pass for decay, so one of the two has to decay by itself.
    log_norm = _log10(norm.value, norm.exponent)
    with np.errstate(invalid="ignore"):
        scale_free = course - metric.degree * log_norm
    return _falls(log_norm, np.zeros_like(is_noise)) or _falls(scale_free, is_noise)


def _log10(value: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log10(value) + exponent * math.log10(2))


def _falls(course: np.ndarray, is_noise: np.ndarray) -> bool:
    """`course` is in powers of ten. Where it is noise it holds the floor, an upper bound."""
    ends = np.flatnonzero(is_noise | ~np.isfinite(course))
    if len(ends) and not np.isnan(course[ends[0]]):
        # Nothing later can be read. A floor above the start means that the value grew on the way.
        return bool(course[ends[0]] <= course[0] - DEEP_FALL)
    course = course[: ends[0]] if len(ends) else course
    if len(course) < 4:
        return False
    _, second, third, last = np.array_split(course, 4)
    if course[0] - course[-1] >= DEEP_FALL and second.mean() - last.mean() >= STILL_FALLING:
        return True
    steps = -np.diff(np.concatenate([second[-1:], third, last]))
    keeps_rate = steps[len(third) :].mean() >= KEPT_RATE * steps[: len(third)].mean()
    return bool((steps > 0).all() and keeps_rate and steps.sum() >= STEADY_FALL)
