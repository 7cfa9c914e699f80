"""What a model trains on when the graph has no node features."""

from dataclasses import replace

import numpy as np

from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.limits import check_limit

LARGEST_DEGREE = 127
MOST_ONE_HOT_NODES = 1024
RANDOM_WIDTH = 64


def one_hot(codes: np.ndarray) -> np.ndarray:
    width = int(codes.max(initial=0)) + 1
    check_limit("feature values", len(codes) * width)
    matrix = np.zeros((len(codes), width), dtype=np.float32)
    matrix[np.arange(len(codes)), codes] = 1
    return matrix


def with_default_features(graph: Graph) -> Graph:
    """Degrees for many graphs, where identities mean nothing; identities for one graph.

    They do not depend on the seed, so that a checkpoint meets the features it was trained on.
    """
    if graph.features is not None:
        return graph
    if graph.task == "graph":
        features = one_hot(np.minimum(graph.adjacency.degree, LARGEST_DEGREE))
        what = "its one-hot degree"
    elif graph.num_nodes <= MOST_ONE_HOT_NODES:
        features, what = one_hot(np.arange(graph.num_nodes)), "a one-hot identity"
    else:
        # RandomState's stream, unlike a Generator's, is the same in every NumPy release.
        features = np.random.RandomState(0).standard_normal((graph.num_nodes, RANDOM_WIDTH))
        features, what = features.astype(np.float32), f"{RANDOM_WIDTH} fixed random values"
    note = f"The graph has no node features, so each node was given {what}."
    return replace(graph, features=features, notes=(*graph.notes, note))
