"""The complete graph on n nodes."""

import numpy as np

from oversmooth_cli.graphs.building import check_size, simple_graph
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.registry import PositiveCount


def generate(seed: int, *, n: PositiveCount = 10) -> Graph:
    check_size(n, n * (n - 1) // 2)
    return simple_graph(n, np.stack(np.triu_indices(n, 1)))
