"""A line of n nodes."""

import numpy as np

from oversmooth_cli.graphs.building import chain, check_size, simple_graph
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.registry import PositiveCount


def generate(seed: int, *, n: PositiveCount = 20) -> Graph:
    check_size(n, n)
    return simple_graph(n, chain(np.arange(n)))
