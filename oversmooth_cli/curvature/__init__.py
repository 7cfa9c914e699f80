"""Edge measures that locate bottlenecks, and figures for how well a graph is connected."""

from collections.abc import Callable
from typing import Any

from oversmooth_cli.registry import Registry

# An entry is `measure(adjacency, seed, *, options) -> EdgeValues`.
MEASURES: Registry[Callable[..., Any]] = Registry(
    "curvature", "oversmooth_cli.curvature.measures", "measure", "oversmooth_cli.curvature"
)
