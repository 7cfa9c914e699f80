"""Values as people read them."""

import math
from collections.abc import Sequence
from typing import Any

from oversmooth_cli.formats.text import printable
from oversmooth_cli.report import Noise, flatten, native

UNDEFINED = "n/a"
NOISE = "noise"
LEGEND = {NOISE: "too small to tell from rounding error", UNDEFINED: "undefined"}

# Outside this range a number is written with an exponent.
SMALLEST_FIXED, LARGEST_FIXED = 1e-3, 1e6


def show_value(value: Any) -> str:
    return show_column([native(value)])[0]


def show_column(values: Sequence[Any]) -> list[str]:
    """The numbers share one format where they can, so that their digits line up."""
    sizes = [abs(value) for value in values if is_measured(value) and isinstance(value, float)]
    fixed = [size for size in sizes if SMALLEST_FIXED <= size < LARGEST_FIXED]
    if 3 * len(fixed) < 2 * sum(size > 0 for size in sizes):
        return [_show(value, None) for value in values]
    decimals = _decimals(min(fixed), max(fixed)) if fixed else 2
    return [_show(value, decimals) for value in values]


def show_deviations(means: Sequence[str], deviations: Sequence[Any]) -> list[str]:
    """`mean ± deviation`, both to the same number of decimals."""
    shown = []
    for mean, deviation in zip(means, deviations, strict=True):
        if not is_measured(deviation) or mean in LEGEND:
            shown.append(mean)
        elif "e" in mean:
            shown.append(f"{mean} ± {deviation:.1e}")
        else:
            shown.append(f"{mean} ± {deviation:.{len(mean.partition('.')[2]) or 1}f}")
    return shown


def show_setting(value: Any) -> str:
    """A setting is written as it was given, not rounded."""
    value = native(value)
    if isinstance(value, list | tuple):
        return ",".join(map(show_setting, value))
    return f"{value:.10g}" if isinstance(value, float) else show_value(value)


def is_measured(value: Any) -> bool:
    """A finite number that is more than rounding noise."""
    if isinstance(value, float):
        return math.isfinite(value) and not isinstance(value, Noise)
    return isinstance(value, int) and not isinstance(value, bool)


def _decimals(smallest: float, largest: float) -> int:
    """Enough for three digits of the smallest number, unless that makes the largest unwieldy."""
    if smallest >= 10_000:
        return 0
    return min(5 if largest < 0.1 else 4, max(2, 2 - math.floor(math.log10(smallest))))


def _show(value: Any, decimals: int | None) -> str:
    if isinstance(value, float):
        return _show_float(value, decimals)
    if value is None:
        return UNDEFINED
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(show_value, value))
    if isinstance(value, dict):
        return ", ".join(f"{printable(k)}={show_setting(v)}" for k, v in flatten(value).items())
    return printable(str(value))


def _show_float(value: float, decimals: int | None) -> str:
    if isinstance(value, Noise):
        return NOISE
    if math.isnan(value):
        return UNDEFINED
    if value == 0:
        return f"{0:.{decimals or 0}f}"
    if decimals is None or not SMALLEST_FIXED <= abs(value) < LARGEST_FIXED:
        return f"{value:.2e}"
    return f"{value:.{decimals}f}"
