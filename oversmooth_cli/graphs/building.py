"""What generators and readers build a graph from."""

import numpy as np

from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.limits import check_limit


def check_size(nodes: int, edges: float) -> None:
    check_limit("nodes", nodes)
    check_limit("edges", int(edges))


def simple_graph(num_nodes: int, edges: np.ndarray) -> Graph:
    """The undirected graph of `edges`, without loops or repeats."""
    return Graph(num_nodes, Adjacency.from_arcs(edges, num_nodes).arcs)


def chain(nodes: np.ndarray) -> np.ndarray:
    """Edges from each node to the next."""
    return np.stack([nodes[:-1], nodes[1:]])


def random_pairs(count: int, probability: float, random: np.random.Generator) -> np.ndarray:
    """Each pair of `count` nodes with the given probability, in time linear in the result."""
    pairs = count * (count - 1) // 2
    ranks = random.choice(pairs, random.binomial(pairs, probability), replace=False, shuffle=False)
    # Pair k joins node k mod N to the one that is k div N + 1 places further round a circle.
    gap, first = np.divmod(ranks, count)
    return np.stack([first, (first + gap + 1) % count])
