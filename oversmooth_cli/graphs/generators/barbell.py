"""Two cliques of n nodes each, joined through a path of `path` further nodes."""

from typing import Annotated

import numpy as np

from oversmooth_cli.graphs.building import chain, check_size, simple_graph
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.registry import Bounds, Count


def generate(seed: int, *, n: Annotated[int, Bounds(2)] = 10, path: Count = 0) -> Graph:
    check_size(2 * n + path, n * n + path)
    bell = np.stack(np.triu_indices(n, 1))
    edges = [bell, chain(np.arange(n - 1, n + path + 1)), bell + n + path]
    return simple_graph(2 * n + path, np.concatenate(edges, axis=1))
