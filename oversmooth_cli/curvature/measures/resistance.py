"""Effective resistance (Black et al. 2023): 1 for a bridge, and less the more detours there are.

`probes` sets the accuracy on graphs where it has to be estimated.
"""

from typing import Annotated

from oversmooth_cli.curvature.compute import EdgeValues
from oversmooth_cli.curvature.laplacian import laplacian_of
from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.registry import Bounds


def measure(
    adjacency: Adjacency, seed: int, *, probes: Annotated[int, Bounds(32, 100_000)] = 128
) -> EdgeValues:
    values, error = laplacian_of(adjacency).edge_resistances(probes, seed)
    return EdgeValues(values, "Effective resistance", high_is_bad=True, error=error)
