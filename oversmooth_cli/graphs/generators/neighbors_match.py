"""NeighborsMatch (Alon & Yahav 2021): a task whose radius is known, and which squashes."""

import itertools
import math
from typing import Annotated, Any

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.graph import Graph, Split
from oversmooth_cli.limits import check_limit
from oversmooth_cli.registry import Bounds, PositiveCount

MOST_LABELLINGS = 1000
MOST_FEATURE_BYTES = 2**32

# The authors count patience in rounds of 100 epochs: 20 to stop, and 10 to halve the rate.
SETUP: dict[str, Any] = {
    "width": 32,
    "act": "relu",
    "bias": True,
    "residual": True,
    "norm": "layernorm",
    "norm_last": True,
    "lr": 0.001,
    "weight_decay": 0.0,
    "select": "train",
    "epochs": 50_000,
    "patience": 2000,
    "lr_patience": 1000,
}


def generate(
    seed: int,
    *,
    radius: Annotated[int, Bounds(2, 9)] = 4,
    trees: PositiveCount = 32_000,
    scale: Annotated[float, Bounds(0.01, 100)] = 1.0,
) -> Graph:
    """Binary trees in which the root must fetch the label of the leaf that has the root's key.

    As published, each of up to 1,000 labellings of the leaves is asked about every key, in at
    most `trees` trees, of which 80% are for training. Keys and labels are one-hot, times `scale`:
    near 7, a linear encoder starts as large as the embedding tables of the authors' later code.
    """
    leaves, size = 2**radius, 2 ** (radius + 1) - 1
    count = min(MOST_LABELLINGS, math.factorial(leaves), max(trees // leaves, 1)) * leaves
    _check_size(count, size, leaves)
    random = np.random.default_rng(seed)
    leaf_labels = np.repeat(_labellings(leaves, count // leaves, random), leaves, axis=0)
    tree = np.arange(count)
    asked = tree % leaves

    # Node i's children are 2i + 1 and 2i + 2, so the root comes first and the leaves last.
    features = np.zeros((count, size, 2 * leaves), dtype=np.float32)
    leaf = np.arange(size - leaves, size)
    features[tree, 0, asked] = scale
    features[:, leaf, np.arange(leaves)] = scale
    features[tree[:, None], leaf, leaves + leaf_labels] = scale
    node = np.arange(size)
    arcs = np.concatenate([[node[1:], (node[1:] - 1) // 2], [node, node]], axis=1)

    held_out = max(count // 10, 1)
    test, validation, train = np.split(random.permutation(count), [held_out, 2 * held_out])
    return Graph(
        num_nodes=count * size,
        edge_index=(arcs[:, None, :] + size * tree[:, None]).reshape(2, -1),
        features=features.reshape(count * size, -1),
        labels=leaf_labels[tree, asked],
        task="graph",
        splits=(Split(np.sort(train), np.sort(validation), np.sort(test)),),
        graph_index=np.repeat(tree, size),
        is_root=np.tile(node == 0, count),
        setup=SETUP | {"depth": radius + 1, "batch_size": 64 if radius <= 3 else 1024},
    )


def _labellings(leaves: int, count: int, random: np.random.Generator) -> np.ndarray:
    """Permutations [count, leaves]. Where so few exist that draws would repeat, all differ."""
    if leaves > 8:
        return random.permuted(np.tile(np.arange(leaves), (count, 1)), axis=1)
    return random.permutation(np.array(list(itertools.permutations(range(leaves)))))[:count]


def _check_size(count: int, size: int, leaves: int) -> None:
    check_limit("nodes", count * size)
    tree_bytes = size * 2 * leaves * 4
    if count * tree_bytes > MOST_FEATURE_BYTES:
        fitting = MOST_FEATURE_BYTES // tree_bytes
        remedy = f"Add trees={fitting} or fewer." if fitting >= leaves else "Use a smaller radius."
        raise InputError(
            f"neighbors-match: the features of {count:,} trees would take "
            f"{count * tree_bytes / 2**30:.0f} GiB. {remedy}"
        )
