"""Methods that change a graph to ease message passing."""

from collections.abc import Callable
from typing import Any

from oversmooth_cli.registry import Registry

# An entry is `rewire(graph, seed, *, options) -> Graph`.
METHODS: Registry[Callable[..., Any]] = Registry(
    "rewiring method", "oversmooth_cli.rewiring.methods", "rewire", "oversmooth_cli.rewiring"
)
