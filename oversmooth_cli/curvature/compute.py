"""A value for every edge, by a measure's name and options."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from oversmooth_cli.curvature import MEASURES
from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.registry import parse_spec, typed_options


@dataclass(frozen=True, eq=False)
class EdgeValues:
    """`values` [E] follow `adjacency.edges`. An estimate has a standard `error` for each."""

    values: np.ndarray
    label: str
    high_is_bad: bool = False
    error: np.ndarray | None = None

    @property
    def ease(self) -> np.ndarray:
        """The values, signed so that the tightest bottleneck is the lowest."""
        return -self.values if self.high_is_bad else self.values

    @property
    def accuracy(self) -> str:
        """The end of a sentence that starts with the label."""
        if self.error is None:
            return "is exact."
        typical = np.median(self.error / self.values)
        return (
            f"is estimated on a graph of this size, with a standard error of about {typical:.1%} "
            "an edge. Four times the probes halve it, as in `resistance:probes=512`."
        )


@cache
def parse_measure(spec: str) -> tuple[str, Callable[[Adjacency, int], EdgeValues]]:
    """Check `name:key=value,...`; return the name, and the measure ready for a graph and a seed."""
    name, given = parse_spec(spec)
    measure = MEASURES.get(name)
    return MEASURES.resolve(name), partial(measure, **typed_options(name, given, measure))


def edge_values(adjacency: Adjacency, spec: str, seed: int = 0) -> np.ndarray:
    """float64 [E], in the order of `adjacency.edges`."""
    return parse_measure(spec)[1](adjacency, seed).values
