"""Ollivier–Ricci curvature (Ollivier 2009): 1 − W₁ between the walks from an edge's two ends."""

from oversmooth_cli.curvature.compute import EdgeValues
from oversmooth_cli.curvature.ollivier import Transport
from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.registry import Fraction


def measure(adjacency: Adjacency, seed: int, *, alpha: Fraction = 0.5) -> EdgeValues:
    values = Transport(adjacency, alpha).curvature(adjacency.edges)
    return EdgeValues(values, f"Ollivier–Ricci curvature (alpha {alpha:g})")
