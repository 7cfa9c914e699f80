"""Balanced Forman curvature (Topping et al. 2022), from degrees, triangles and four-cycles."""

from oversmooth_cli.curvature.compute import EdgeValues
from oversmooth_cli.curvature.forman import balanced_forman
from oversmooth_cli.graphs.adjacency import Adjacency


def measure(adjacency: Adjacency, seed: int) -> EdgeValues:
    return EdgeValues(balanced_forman(adjacency), "Balanced Forman curvature")
