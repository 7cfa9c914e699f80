"""A contextual stochastic block model: labels are blocks, and features are noisy class means."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.building import check_size, random_pairs, simple_graph
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.limits import check_limit
from oversmooth_cli.registry import Fraction, NonNegative, PositiveCount


def generate(
    seed: int,
    *,
    n: PositiveCount = 600,
    blocks: PositiveCount = 3,
    degree: NonNegative = 10,
    homophily: Fraction = 0.8,
    p_in: Fraction | None = None,
    p_out: Fraction | None = None,
    features: PositiveCount = 16,
    signal: NonNegative = 1.0,
) -> Graph:
    """`homophily` is the share of edges within a block, unless `p_in` and `p_out` are given.

    `signal` is the length of each class's mean feature vector, under unit Gaussian noise.
    """
    if blocks > n:
        raise InputError(f"sbm cannot fill {blocks} blocks with {n} nodes. Lower blocks.")
    check_size(n, 0)
    check_limit("feature values", n * features)
    size = n / blocks
    if p_in is None:
        p_in = min(1.0, degree * homophily / max(size - 1, 1))
    if p_out is None:
        p_out = min(1.0, degree * (1 - homophily) / max(n - size, 1))
    check_size(n, (p_in * size + p_out * n) * n / 2)
    random = np.random.default_rng(seed)
    labels = np.arange(n) * blocks // n
    starts = np.searchsorted(labels, np.arange(blocks + 1)).tolist()
    within = [start + random_pairs(stop - start, p_in, random) for start, stop in pairwise(starts)]
    across = random_pairs(n, p_out, random)
    across = across[:, labels[across[0]] != labels[across[1]]]
    values = random.standard_normal((n, features), dtype=np.float32)
    values += _class_means(blocks, features, signal, random)[labels]
    graph = simple_graph(n, np.concatenate([*within, across], axis=1))
    return replace(graph, features=values, labels=labels)


def _class_means(count: int, width: int, length: float, random: np.random.Generator) -> np.ndarray:
    means = random.standard_normal((count, width))
    if count <= width:  # Orthogonal, so that every seed's task is as hard as every other's.
        means = np.linalg.qr(means.T)[0].T
    return (length * means / np.linalg.norm(means, axis=1, keepdims=True)).astype(np.float32)
