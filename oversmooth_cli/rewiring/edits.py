"""What the methods share: budgets, and putting a new set of edges back into a Graph."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.graphs.arcs import joined_ranges
from oversmooth_cli.graphs.edge_sets import contains, difference, edge_keys
from oversmooth_cli.graphs.graph import Graph


def regions(graph: Graph, keep_components: bool) -> np.ndarray:
    """A number for each node, the same for nodes that a method may join."""
    return graph.adjacency.component if keep_components else graph.graph_of_node


def members(labels: np.ndarray) -> list[np.ndarray]:
    """The ascending positions of label 0, of label 1, and so on."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def parts(adjacency: Adjacency, labels: np.ndarray) -> Iterator[tuple[np.ndarray, Adjacency]]:
    """The nodes and the subgraph of each label that has edges. No edge may join two labels."""
    local = np.empty(adjacency.num_nodes, np.int32)
    for nodes in members(labels):
        degree = adjacency.degree[nodes]
        if degree.any():
            local[nodes] = np.arange(len(nodes))
            indptr = np.concatenate([[0], np.cumsum(degree)])
            slots = joined_ranges(adjacency.indptr[nodes], degree)
            yield nodes, Adjacency(indptr, local[adjacency.indices[slots]])


def budgets(graph: Graph, asked: int | None) -> np.ndarray:
    """How many edges each graph of a dataset may gain: by default the root of its edge count."""
    if asked is not None:
        return np.full(graph.num_graphs, min(asked, 2**62))
    edges = np.diff(graph.adjacency.indptr[graph.graph_starts]) // 2
    return np.asarray(np.ceil(np.sqrt(edges)), dtype=np.int64)


def with_edits(graph: Graph, added: np.ndarray, removed: np.ndarray | None = None) -> Graph:
    """Keep the given arcs, less those of `removed` edges, and add each new edge both ways.

    A new arc has the median weight and all-zero attributes.
    """
    kept = np.ones(graph.edge_index.shape[1], dtype=bool)
    if removed is not None:
        kept = ~contains(np.sort(edge_keys(removed)), edge_keys(graph.edge_index))
    new_arcs = np.hstack([added, added[::-1]]).astype(np.int64)
    weight, attr, count = graph.edge_weight, graph.edge_attr, new_arcs.shape[1]
    if weight is not None:
        typical = np.median(weight) if len(weight) else 1.0
        weight = np.concatenate(
            [weight[kept], np.full((count, *weight.shape[1:]), typical, weight.dtype)]
        )
    if attr is not None:
        attr = np.concatenate([attr[kept], np.zeros((count, *attr.shape[1:]), attr.dtype)])
    edge_index = np.hstack([graph.edge_index[:, kept], new_arcs])
    return replace(graph, edge_index=edge_index, edge_weight=weight, edge_attr=attr)


def with_edges(graph: Graph, edges: np.ndarray) -> Graph:
    """`graph`, changed so that its undirected edges are `edges` [2, E]."""
    before, after = graph.adjacency.edges, Adjacency.from_arcs(edges, graph.num_nodes).edges
    return with_edits(graph, difference(after, before), difference(before, after))


def needed_to_connect(kept: Adjacency, candidates: np.ndarray) -> np.ndarray:
    """Mark a forest of `candidates` [2, K] that rejoins the parts of `kept`, earlier ones first."""
    from scipy.cluster.hierarchy import DisjointSet

    ends = kept.component[candidates]
    needed = ends[0] != ends[1]
    parts = DisjointSet(np.unique(ends[:, needed]).tolist())
    needed[needed] = [parts.merge(one, other) for one, other in ends[:, needed].T.tolist()]
    return np.asarray(needed)
