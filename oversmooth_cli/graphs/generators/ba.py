"""Barabási–Albert: each new node joins m distinct older ones, chosen in proportion to degree."""

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.building import check_size, simple_graph
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.registry import PositiveCount


def generate(seed: int, *, n: PositiveCount = 10, m: PositiveCount = 2) -> Graph:
    if m >= n:
        raise InputError(f"ba needs more nodes than edges a node: n is {n} and m is {m}. Lower m.")
    check_size(n, n * m)
    random = np.random.default_rng(seed)
    # Row r holds both ends of the edges that node m + r brought, so a uniform draw from the
    # earlier rows is a draw by degree. Row 0 is the star that growth starts from.
    ends = np.full((n - m, 2, m), -1)
    ends[:, 0] = np.arange(m, n)[:, None]
    ends[0, 1] = np.arange(m)
    start = 1
    while start < len(ends):
        stop = min(len(ends), start + 1 + start // m)
        _attach(ends, np.arange(start, stop), random)
        start = stop
    return simple_graph(n, ends.transpose(1, 0, 2).reshape(2, -1))


def _attach(ends: np.ndarray, rows: np.ndarray, random: np.random.Generator) -> None:
    """Fill `rows` together. One that drew from an unfilled row waits, so the law stays exact."""
    m = ends.shape[2]
    draws = random.integers(2 * m * rows[:, None], size=(len(rows), m))
    while len(rows):
        targets = ends.reshape(-1)[draws]
        order = np.argsort(targets, axis=1, kind="stable")
        targets, draws = (np.take_along_axis(array, order, 1) for array in (targets, draws))
        is_ready = targets[:, 0] >= 0
        is_repeat = (targets[:, 1:] == targets[:, :-1]) & is_ready[:, None]
        draws[:, 1:][is_repeat] = random.integers(2 * m * rows[is_repeat.nonzero()[0]])
        is_done = is_ready & ~is_repeat.any(axis=1)
        ends[rows[is_done], 1] = targets[is_done]
        rows, draws = rows[~is_done], draws[~is_done]
