"""Ollivier–Ricci curvature after a few edits, computed anew only where they can reach.

An edit (p, q) reaches an edge only if p is within one hop of one end and q within two of the other.
"""

import numpy as np

from oversmooth_cli.curvature.ollivier import Transport
from oversmooth_cli.curvature.rows import spread_bits
from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.graphs.edge_sets import difference, edge_keys

EDITS_PER_PASS = 31
# A pass over the graph is worth it for each this much that an edge's degrees multiply to.
WORK_PER_PASS = 100


def updated_curvature(after: Transport, before: Adjacency, values: np.ndarray) -> np.ndarray:
    """The curvature of `after`'s edges, given `values` for those of `before`."""
    edges = after.adjacency.edges
    added, removed = difference(edges, before.edges), difference(before.edges, edges)
    edits = np.hstack([added, removed])
    either = Adjacency.from_arcs(np.hstack([edges, removed]), before.num_nodes)
    work = np.dot(*either.degree[edges]) // max(edges.shape[1], 1)
    passes = 1 + min(edits.shape[1] // EDITS_PER_PASS, work // WORK_PER_PASS)
    stale = np.zeros(edges.shape[1], bool)
    for some in np.array_split(edits, passes, axis=1):
        stale |= _within_reach(either, edges, some)
    values = values.take(np.searchsorted(edge_keys(before.edges), edge_keys(edges)), mode="clip")
    values[stale] = after.curvature(edges[:, stale])
    return values


def _within_reach(adjacency: Adjacency, edges: np.ndarray, edits: np.ndarray) -> np.ndarray:
    """Each edit spreads one bit from p and one from q. Sharing bits costs time, not accuracy."""
    bits, shift = np.zeros(adjacency.num_nodes, np.int64), EDITS_PER_PASS
    for side, ends in enumerate(edits):
        np.bitwise_or.at(bits, ends, 1 << (np.arange(len(ends)) % shift + shift * side))
    within_one = spread_bits(adjacency, bits)
    within_two = spread_bits(adjacency, within_one)
    from_other_end = within_two >> shift | within_two << shift
    u, v = edges
    return np.asarray(within_one[u] & from_other_end[v] | within_one[v] & from_other_end[u]) != 0
