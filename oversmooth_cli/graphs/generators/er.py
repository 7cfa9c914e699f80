"""Erdős–Rényi: each pair is an edge with probability p, or as many as give a mean degree."""

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.building import check_size, random_pairs, simple_graph
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.registry import Fraction, NonNegative, PositiveCount


def generate(
    seed: int,
    *,
    n: PositiveCount = 100,
    p: Fraction | None = None,
    degree: NonNegative | None = None,
) -> Graph:
    if p is not None and degree is not None:
        raise InputError("er takes p or degree, since each sets the other. Give one.")
    check_size(n, 0)
    if p is None:
        p = min(1.0, (10 if degree is None else degree) / max(n - 1, 1))
    check_size(n, p * n * (n - 1) / 2)
    return simple_graph(n, random_pairs(n, p, np.random.default_rng(seed)))
