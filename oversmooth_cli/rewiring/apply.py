"""Rewire a graph by a method's name and options."""

from collections.abc import Callable
from functools import partial

from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.registry import canonical, parse_spec, typed_options
from oversmooth_cli.rewiring import METHODS


def parse_method(spec: str) -> Callable[[Graph, int], Graph]:
    """Check `name:key=value,...` and return the method, ready for a graph and a seed."""
    name, given = parse_spec(spec)
    method = _unchanged if canonical(name) == "none" else METHODS.get(name)
    return partial(method, **typed_options(name, given, method))


def rewire_graph(graph: Graph, spec: str, seed: int = 0) -> Graph:
    """`none` is the identity. The same graph, method and seed always give the same result."""
    return parse_method(spec)(graph, seed)


def _unchanged(graph: Graph, seed: int) -> Graph:
    return graph
