"""The definitions, written in the slow and obvious way, and random graphs to try them on."""

from collections import Counter

import networkx as nx
import numpy as np
from scipy.optimize import linprog

from oversmooth_cli.graphs.adjacency import Adjacency


def adjacency_of(network):
    return Adjacency.from_arcs(np.array(network.edges, int).reshape(-1, 2).T, len(network))


def network_of(adjacency):
    network = nx.empty_graph(adjacency.num_nodes)
    network.add_edges_from(adjacency.edges.T.tolist())
    return network


def random_network(seed, most_nodes=24):
    """Sparse or dense, with or without hubs, often disconnected; never without an edge."""
    random = np.random.default_rng(seed)
    nodes = int(random.integers(5, most_nodes + 1))
    network = [
        nx.gnp_random_graph(nodes, random.uniform(1, 3) / nodes, seed),
        nx.gnp_random_graph(nodes, random.uniform(0.2, 0.8), seed),
        nx.powerlaw_cluster_graph(nodes, int(random.integers(1, 4)), 0.4, seed),
        nx.bipartite.random_graph(nodes // 3, nodes - nodes // 3, 0.4, seed),
    ][seed % 4]
    network.add_edge(0, 1)
    return network


def neighbour_sets(adjacency):
    return [set(row.tolist()) for row in np.split(adjacency.indices, adjacency.indptr[1:-1])]


def forman(sets, i, j):
    small, large = sorted([len(sets[i]), len(sets[j])])
    if small == 1:
        return 0.0
    triangles = len(sets[i] & sets[j])
    left, right = sets[i] - sets[j] - {j}, sets[j] - sets[i] - {i}
    squares = Counter(end for k in left for w in sets[k] & right for end in (k, w))
    value = 2 / small + 2 / large - 2 + 2 * triangles / large + triangles / small
    return value + (len(squares) / (max(squares.values()) * large) if squares else 0)


def walk(network, node, alpha):
    return dict.fromkeys(network[node], (1 - alpha) / network.degree(node)) | {node: alpha}


def ollivier(network, i, j, alpha):
    """By linear programming."""
    one, other = walk(network, i, alpha), walk(network, j, alpha)
    hops = {a: nx.single_source_shortest_path_length(network, a, 3) for a in one}
    cost = [hops[a][b] for a in one for b in other]
    sums = np.vstack(
        [
            np.kron(np.eye(len(one)), np.ones(len(other))),
            np.kron(np.ones(len(one)), np.eye(len(other))),
        ]
    )
    return 1 - linprog(cost, A_eq=sums, b_eq=[*one.values(), *other.values()]).fun


def pseudo_inverse(adjacency):
    """L⁺ = (L + J)⁻¹ − J, where J averages over each component."""
    same = adjacency.component[:, None] == adjacency.component
    mean = same / same.sum(axis=0)
    return np.linalg.inv(np.diag(adjacency.degree) - adjacency.to_scipy().toarray() + mean) - mean


def squared_distances(gram):
    return gram.diagonal()[:, None] + gram.diagonal() - 2 * gram


def spectral_gap(network):
    largest = max(
        (network.subgraph(nodes) for nodes in nx.connected_components(network)),
        key=lambda part: (len(part), part.number_of_edges()),
    )
    return np.linalg.eigvalsh(nx.normalized_laplacian_matrix(largest, weight=None).toarray())[1]
