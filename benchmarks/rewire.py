"""Curvature, rewiring and `osm rewire`. The peers to install are in requirements.txt."""

from functools import cache, partial

import numpy as np

from benchmarks import inputs
from benchmarks.harness import Case, Sampled, osm, python
from oversmooth_cli.curvature.compute import edge_values
from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.graphs.building import simple_graph
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.writers import write_graph
from oversmooth_cli.parallel import thread_count
from oversmooth_cli.rewiring.apply import rewire_graph
from oversmooth_cli.workflows.edge_curvature import edge_curvature
from tests.curvature import direct
from tests.rewiring.direct_methods import dense_fosr, dense_gtr


@cache
def one_hub() -> Graph:
    """A sparse random graph on 200,000 nodes, half of which are neighbours of node 0."""
    spokes = np.stack([np.zeros(100_000, np.int64), np.arange(1, 100_001)])
    others = np.random.default_rng(0).integers(1, 200_000, (2, 400_000))
    return simple_graph(200_000, np.hstack([spokes, others]))


def _named(source):
    return partial(inputs.dataset, source)


ARXIV, HUB, HUBS = "169k nodes, 1.2M edges", "a hub of 100,000", "3,000 nodes with hubs"
GRAPHS = {
    "Cora": ("small", _named("cora")),
    "chameleon": ("small", _named("chameleon")),
    "PubMed": ("medium", _named("pubmed")),
    HUBS: ("small", partial(inputs.random_graph, 3000, 12_000, 0.6)),
    "minesweeper": ("medium", _named("minesweeper")),
    "PROTEINS": ("medium", _named("proteins")),
    "dense random graph": ("small", _named("er:n=300,p=0.2")),
    HUB: ("large", one_hub),
    ARXIV: ("large", inputs.arxiv_sized),
}
PEER_EDGES = {HUB: 400, ARXIV: 20_000}


def _case(job, name, peer, sides, **details):
    size, build = GRAPHS[name]
    return Case(job, name, size, peer, lambda: sides(build()), **details)


def _afresh(graph):
    """Without what earlier runs left cached on it."""
    return Graph(graph.num_nodes, graph.edge_index, graph_index=graph.graph_index)


def _sample(graph, name):
    count = graph.adjacency.num_edges
    chosen = np.random.default_rng(0).permutation(count)[: PEER_EDGES.get(name, count)]
    return np.sort(chosen), len(chosen) / count


def _same_values(ours, theirs):
    chosen, values = theirs
    return np.allclose(ours[chosen], values, rtol=0, atol=1e-9)


def _against_orcut(name, alpha, graph):
    import orcut

    adjacency, (chosen, share) = graph.adjacency, _sample(graph, name)
    built = orcut.Graph.from_edges(adjacency.edges.T, adjacency.num_nodes)
    edges = chosen if share < 1 else None
    return (
        lambda: edge_values(adjacency, f"ollivier:alpha={alpha}"),
        Sampled(lambda: (chosen, orcut.curvature(built, alpha, edges, thread_count())), share),
    )


def _against_graph_ricci_curvature(graph):
    from GraphRicciCurvature.OllivierRicci import OllivierRicci

    network = direct.network_of(graph.adjacency)

    def peer():
        solver = OllivierRicci(network, alpha=0.5, method="OTD", proc=thread_count())
        values = solver.compute_ricci_curvature_edges()
        return slice(None), [values[edge] for edge in network.edges]

    return lambda: edge_curvature(network, "ollivier:alpha=0.5"), peer


def _against_sets(name, graph):
    adjacency, (chosen, share) = graph.adjacency, _sample(graph, name)
    sets, edges = direct.neighbour_sets(adjacency), adjacency.edges[:, chosen].T.tolist()
    return (
        lambda: edge_values(adjacency, "balanced-forman"),
        Sampled(lambda: (chosen, [direct.forman(sets, *edge) for edge in edges]), share),
    )


def _against_dense_inverse(graph):
    def peer():
        inverse = direct.pseudo_inverse(graph.adjacency)
        return slice(None), direct.squared_distances(inverse)[*graph.adjacency.edges]

    return lambda: edge_values(_afresh(graph).adjacency, "resistance"), peer


def dense_forman(adjacency: Adjacency) -> np.ndarray:
    """The matrix formula that SDRF's authors evaluate anew at each step, before any gains.

    It counts four-cycles differently from their paper, so its values are not compared with ours.
    """
    matrix = adjacency.to_scipy().toarray()
    square, (u, v) = matrix @ matrix, adjacency.edges
    large, small = np.sort(adjacency.degree[adjacency.edges], axis=0)[::-1]
    beyond = square - matrix
    paths = np.hstack([matrix[v] * beyond[u], matrix[u] * beyond[v]])
    squares = (paths > 0).sum(axis=1) / (large * np.maximum(paths.max(axis=1), 1))
    return 2 / large + 2 / small - 2 + (2 / large + 1 / small) * square[u, v] + squares


def _method(spec, peer=None):
    def sides(graph):
        dense = peer and partial(peer, graph.adjacency)
        return lambda: rewire_graph(_afresh(graph), spec), dense

    return sides


def _command(name, graph, *options):
    path = inputs.scratch() / f"rewire-{list(GRAPHS).index(name)}.npz"
    write_graph(graph, path)
    return osm("rewire", "--graph", path, *options), None


def _curvature_cases():
    for name in GRAPHS:
        details = {"agree": _same_values, "slow_peer": name in PEER_EDGES}
        for alpha in (0.5, 0) if name in ("Cora", "chameleon", "PubMed", HUBS) else (0.5,):
            sides = partial(_against_orcut, name, alpha)
            job = f"Ollivier, alpha {alpha}"
            yield _case(job, name, "faster-or-curvature", sides, heavy=name == ARXIV, **details)
        sides = partial(_against_sets, name)
        yield _case("Balanced Forman", name, "Python sets", sides, target=30, **details)
    slow = {"agree": _same_values, "slow_peer": True}
    for name in ("Cora", "chameleon", HUBS, "PubMed"):
        job, sides = "Ollivier of a NetworkX graph", _against_graph_ricci_curvature
        yield _case(
            job, name, "GraphRicciCurvature", sides, target=15, heavy=name == "PubMed", **slow
        )
    yield _case("Resistance", "Cora", "dense inverse", _against_dense_inverse, **slow)


def _method_cases():
    for job, spec, peer, dense, target in (
        ("1,000 SDRF steps", "sdrf:steps=1000", "one dense step", dense_forman, 1),
        ("50 FoSR edges", "fosr:edges=50", "dense FoSR", partial(dense_fosr, edges=50, seed=0), 10),
        ("50 GTR edges", "gtr:edges=50", "dense GTR", partial(dense_gtr, edges=50), 10),
    ):
        yield _case(job, "Cora", peer, _method(spec, dense), target=target, slow_peer=True)
    for spec in ("sdrf:steps=100", "fosr:edges=100"):
        yield _case(spec, ARXIV, "none", _method(spec))
    for spec in ("sdrf", "borf", "fosr"):
        yield _case(f"{spec}, by default", ARXIV, "none", _method(spec), heavy=True)


def _command_cases():
    peer = "import torch_geometric"
    for options in ((), ("--method", "borf")):

        def sides(_, options=options):
            return osm("rewire", "--graph", "cora", *options), python("-c", peer)

        yield _case(" ".join(["osm rewire", *options]), "Cora", peer, sides, target=1)
    for name in ("PubMed", HUB, ARXIV):
        yield _case("osm rewire", name, "none", partial(_command, name))


def cases():
    yield from _curvature_cases()
    yield from _method_cases()
    yield from _command_cases()
