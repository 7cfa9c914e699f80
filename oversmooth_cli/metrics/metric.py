"""What a metric declares about itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple


class Estimate(NamedTuple):
    """One value a graph, NaN where undefined. A value under its `floor` is rounding noise."""

    value: Any
    floor: Any = 0.0


@dataclass(frozen=True)
class Metric:
    """`compute(state, *, options)` measures a `State` whose graphs are scaled to a peak near 1.

    The tests check each declared property for every metric.
    """

    compute: Callable[..., Estimate]
    citation: str = ""
    # Multiplying the state by c multiplies the metric by c to this power. 0 is scale-free.
    degree: int = 0
    # The value that it tends to under collapse. None if it does not measure collapse.
    collapsed: float | None = 0.0
    # The rank-one states on which it has that value: rows in proportion to √(1 + degree), equal
    # rows, the operator's dominant eigenvector, or any rows that point the same way.
    collapses_on: Literal["dad", "da", "operator", "any"] | None = None
    # It compares neighbours, so it says nothing of a node type that has no edges within itself.
    needs_edges: bool = False


def declare(**properties: Any) -> Callable[[Callable[..., Estimate]], Metric]:
    return lambda compute: Metric(compute, **properties)
