"""A column's course from its first row to its last, at a glance."""

import math
from collections.abc import Sequence
from typing import Any

from oversmooth_cli.formats.cells import NOISE, UNDEFINED, is_measured
from oversmooth_cli.report import Noise

BARS = "▁▂▃▄▅▆▇█"
SPARK_LENGTH = 7
# A column that varies by less than this share of its size is drawn flat, not magnified.
FLAT = 0.01
LOG_SCALE_RATIO = 100


def spark(values: Sequence[Any], are_logs: bool = False) -> str:
    """Bars for evenly spaced rows, on a log scale if the values span orders of magnitude."""
    measured = [value for value in values if is_measured(value)]
    if len(measured) < 2:
        return ""
    low, high = min(measured), max(measured)
    positive = [value for value in measured if value > 0]
    is_log = not are_logs and low >= 0 and bool(positive) and high / LOG_SCALE_RATIO > min(positive)
    if is_log:
        low = min(positive)
    scale = math.log if is_log else lambda value: value / 2  # halved, a difference cannot overflow
    is_flat = high - low <= FLAT * max(abs(low), abs(high))

    def bar(value: Any) -> str:
        if not is_measured(value):
            return BARS[0] if isinstance(value, Noise) else "·"
        if is_flat:
            return BARS[3]
        share = (scale(max(value, low)) - scale(low)) / (scale(high) - scale(low))
        return BARS[round(share * (len(BARS) - 1))]

    return "".join(bar(values[row]) for row in evenly(len(values), SPARK_LENGTH))


def change(values: Sequence[Any], are_logs: bool = False) -> str:
    """From the first measured value to the last row: `↓35%`, `↑670×`, `↓4e12×`, `same`.

    Of logarithms to base 10, it is the change in what they stand for.
    """
    start = next((row for row, value in enumerate(values[:-1]) if is_measured(value)), None)
    if start is None:
        return ""
    first, last = values[start], values[-1]
    if not is_measured(last):
        return f"→{NOISE if isinstance(last, Noise) else UNDEFINED}"
    if are_logs:
        return _growth(last - first)
    if first > 0 and last > 0:
        return _growth(math.log10(last) - math.log10(first))
    if abs(last - first) <= FLAT * abs(first):
        return "same"
    return ("↑" if last > first else "↓") + "to 0" * (last == 0)


def _growth(log_ratio: float) -> str:
    arrow, decades = "↑" if log_ratio > 0 else "↓", abs(log_ratio)
    if decades < math.log10(2):
        share = abs(10**log_ratio - 1)
        return f"{arrow}{share:.0%}" if share > FLAT else "same"
    if decades < 4:
        return f"{arrow}{10**decades:.{1 if 10**decades < 9.95 else 0}f}×"
    # The ratio itself may be past the range of a float.
    digit, _, carry = f"{10 ** (decades % 1):.0e}".partition("e")
    return f"{arrow}{digit}e{int(decades) + int(carry)}×"


def evenly(total: int, count: int) -> list[int]:
    """At most `count` of the numbers below `total`, the first and the last among them."""
    if total <= count:
        return list(range(total))
    return [round(step * (total - 1) / (count - 1)) for step in range(count)]


def thin(axis: Sequence[Any], most: int, marked: set[Any]) -> list[int]:
    """The rows to show: the first steps, where most happens, round ones, `marked` and the last."""
    steps = list(dict.fromkeys(axis))
    if len(steps) <= most:
        return list(range(len(axis)))
    strides = (base * 10**power for power in range(12) for base in (1, 2, 5))
    stride = next(stride for stride in strides if len(steps) / stride <= most * 2 / 3)
    early = [number for number in (1, 2, 3, 5, 10, 20, 50) if number < stride]
    kept = {*steps[::stride], *(steps[number] for number in early), *steps[-2:], *marked}
    return [row for row, step in enumerate(axis) if step in kept]
