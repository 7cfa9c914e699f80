"""Curved activations, powers and dropout."""

import math
from typing import Any

from numpy import float32, ndarray, uint32, uint64

from oversmooth_cli.models.tuned.lanes import (
    LANES,
    ROUNDER,
    load,
    nearest_exponent,
    store,
    two_to_the,
    where_positive,
)
from oversmooth_cli.models.tuned.rows import inlined, row_kernel

TANH, SIGMOID, ELU = range(3)
CURVES = {"tanh": TANH, "sigmoid": SIGMOID, "elu": ELU}

# ln 2 in two parts, the first short enough that its product with an exponent is exact.
_LN2_HIGH = 0.693359375
_LN2_LOW = math.log(2) - _LN2_HIGH
_LN2 = math.log(2)
_LARGEST_ARGUMENT = 87.0


@inlined
def _exp_parts(x: Any) -> tuple[Any, Any]:
    """eˣ = power · (1 + rest). Keeping them apart keeps eˣ − 1 exact near 0."""
    x = where_positive(x - _LARGEST_ARGUMENT, _LARGEST_ARGUMENT, x)
    x = where_positive(-_LARGEST_ARGUMENT - x, -_LARGEST_ARGUMENT, x)
    rounded = x * (1 / _LN2) + ROUNDER
    exponent = rounded - ROUNDER
    r = x - exponent * _LN2_HIGH - exponent * _LN2_LOW
    series = 1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040)))))
    return two_to_the(rounded), r + r * r * series


@inlined
def power_of(x: Any, exponent: float) -> Any:
    """For x ≥ 0."""
    octaves = nearest_exponent(x)
    near_one = x * two_to_the(ROUNDER - octaves)
    s = (near_one - 1) / (near_one + 1)
    q = s * s
    logarithm = octaves * _LN2 + s * (2 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7 + q * (2 / 9)))))
    power, rest = _exp_parts(logarithm * exponent)
    return power + power * rest


@row_kernel
def curve(start: int, stop: int, out: ndarray, x: ndarray, kind: int) -> None:
    stretch = 2.0 if kind == TANH else -1.0 if kind == SIGMOID else 1.0
    for row in range(start, stop):
        for column in range(0, out.shape[1], LANES):
            value = load(x, row, column)
            power, rest = _exp_parts(value * stretch)
            exp_less_one = power * rest + (power - 1)
            if kind == TANH:
                value = exp_less_one / (exp_less_one + 2)
            elif kind == SIGMOID:
                value = 1 / (exp_less_one + 2)
            else:
                value = where_positive(value, value, exp_less_one)
            store(out, row, column, value)


@row_kernel
def undo_curve(
    start: int, stop: int, out: ndarray, gradient: ndarray, result: ndarray, kind: int
) -> None:
    for row in range(start, stop):
        for column in range(0, out.shape[1], LANES):
            y = load(result, row, column)
            if kind == TANH:
                steepness = 1 - y * y
            elif kind == SIGMOID:
                steepness = y * (1 - y)
            else:
                steepness = where_positive(y, 1, y + 1)
            store(out, row, column, load(gradient, row, column) * steepness)


@row_kernel
def drop(start: int, stop: int, out: ndarray, x: ndarray, rate: float, key: int) -> None:
    """On flat arrays. Each entry's fate is a hash of its place and `key`, so no mask is stored."""
    threshold, gain = uint32(rate * 2**32), float32(1 / (1 - rate))
    for place in range(uint64(start), uint64(stop)):
        # MurmurHash3's finaliser, with one half of the key going in before each round.
        bits = uint32(uint32(place) + uint32(key))
        bits = uint32(uint32(bits ^ bits >> uint32(16)) * uint32(0x85EBCA6B) + uint32(key >> 32))
        bits = uint32(uint32(bits ^ bits >> uint32(13)) * uint32(0xC2B2AE35))
        kept = uint32(bits ^ bits >> uint32(16)) >= threshold
        out[place] = x[place] * (gain if kept else float32(0))
