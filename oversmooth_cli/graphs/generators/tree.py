"""A full tree with `children` a node and `depth` levels below the root, numbered breadth-first."""

from typing import Annotated

import numpy as np

from oversmooth_cli.graphs.building import check_size, simple_graph
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.registry import Bounds


def generate(
    seed: int, *, children: Annotated[int, Bounds(2)] = 2, depth: Annotated[int, Bounds(1, 64)] = 4
) -> Graph:
    n = (children ** (depth + 1) - 1) // (children - 1)
    check_size(n, n)
    child = np.arange(1, n)
    return simple_graph(n, np.stack([(child - 1) // children, child]))
