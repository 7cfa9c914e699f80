"""What a report's figures show, as data. `formats` draws them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

# A sequence or NumPy array of numbers. None and NaN leave a gap.
Numbers = Any


@dataclass(frozen=True)
class Series:
    label: str
    x: Numbers
    y: Numbers
    low: Numbers = None
    high: Numbers = None


@dataclass(frozen=True)
class Lines:
    """Curves, each with an optional band. `graded` colours them along a ramp, in their order."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    log_x: bool = False
    log_y: bool = False
    graded: bool = False


@dataclass(frozen=True)
class Points:
    """Nodes at `positions` [N, 2], coloured by `classes` [N], in which -1 is unlabelled."""

    title: str
    positions: Numbers
    classes: Numbers = None
    class_names: Sequence[str] | None = None


@dataclass(frozen=True)
class Histogram:
    title: str
    x_label: str
    samples: dict[str, Numbers]


@dataclass(frozen=True)
class Drawing:
    """A graph at `positions` [N, 2], its `edges` [2, E] coloured by `values` [E]."""

    title: str
    positions: Numbers
    edges: Numbers
    values: Numbers
    value_label: str
    added: Numbers = None
    removed: Numbers = None


Panel = Lines | Points | Histogram | Drawing


@dataclass(frozen=True)
class Figure:
    """The `caption` says what the panels cannot, such as what a band spans."""

    title: str
    panels: Sequence[Panel]
    caption: str = ""
