"""Graphs made from a formula and a seed. Each module has `generate(seed, *, options) -> Graph`."""

from collections.abc import Callable

from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.registry import Registry

GENERATORS: Registry[Callable[..., Graph]] = Registry(
    "generator", __name__, "generate", "oversmooth_cli.generators"
)
