"""Operations on bare arrays of arcs, [2, A]."""

import numpy as np

from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.limits import check_limit


def arc_keys(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """One int64 an arc, which sorts by source and then target."""
    keys = np.left_shift(source, 32, dtype=np.int64)
    keys |= target
    return np.asarray(keys)


def arcs_of(keys: np.ndarray) -> np.ndarray:
    arcs = np.empty((2, len(keys)), dtype=np.int64)
    np.right_shift(keys, 32, out=arcs[0])
    np.bitwise_and(keys, 2**32 - 1, out=arcs[1])
    return arcs


def starts_run(ordered: np.ndarray) -> np.ndarray:
    """Marks the first of each run of equal values."""
    is_first = np.ones(len(ordered), dtype=bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return is_first


def distinct(values: np.ndarray) -> np.ndarray:
    """As `np.unique`, whose hash table is many times slower than a sort on millions of keys."""
    ordered = np.sort(values)
    return ordered[starts_run(ordered)]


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
