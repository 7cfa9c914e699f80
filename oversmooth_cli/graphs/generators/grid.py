"""A square lattice, numbered row by row. It has as many columns as rows unless told."""

import numpy as np

from oversmooth_cli.graphs.building import chain, check_size, simple_graph
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.registry import PositiveCount


def generate(seed: int, *, rows: PositiveCount = 10, cols: PositiveCount | None = None) -> Graph:
    cols = cols or rows
    check_size(rows * cols, 2 * rows * cols)
    nodes = np.arange(rows * cols).reshape(rows, cols)
    edges = [chain(lines).reshape(2, -1) for lines in (nodes, nodes.T)]
    return simple_graph(nodes.size, np.concatenate(edges, axis=1))
