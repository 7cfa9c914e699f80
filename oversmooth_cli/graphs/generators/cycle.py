"""A ring of n nodes."""

from typing import Annotated

import numpy as np

from oversmooth_cli.graphs.building import chain, check_size, simple_graph
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.registry import Bounds


def generate(seed: int, *, n: Annotated[int, Bounds(3)] = 20) -> Graph:
    check_size(n, n)
    return simple_graph(n, chain(np.arange(n + 1) % n))
