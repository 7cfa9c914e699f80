"""Each method against its paper."""

import itertools
from collections import Counter

import networkx as nx
import numpy as np
import pytest

from oversmooth_cli.curvature.forman import balanced_forman
from oversmooth_cli.curvature.live_forman import LiveForman
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.rewiring.apply import rewire_graph
from oversmooth_cli.rewiring.methods import egp
from oversmooth_cli.rewiring.support import Support
from tests.curvature import direct
from tests.curvature.direct import adjacency_of, network_of, random_network
from tests.rewiring.direct_methods import dense_fosr, gtr_gains, open_pairs


def graph_of(network):
    return Graph(len(network), adjacency_of(network).arcs)


def edge_set(graph):
    return set(map(tuple, graph.adjacency.edges.T.tolist()))


def added_in_order(before, after):
    new_arcs = after.edge_index[:, before.edge_index.shape[1] :]
    return np.sort(new_arcs[:, : new_arcs.shape[1] // 2], axis=0)


def curvature_after_each_candidate(adjacency, x, y):
    sets, found = direct.neighbour_sets(adjacency), []
    for one, other in itertools.product(sets[x] | {x}, sets[y] | {y}):
        if one != other and other not in sets[one]:
            changed = [*sets]
            changed[one], changed[other] = sets[one] | {other}, sets[other] | {one}
            found.append((frozenset([one, other]), direct.forman(changed, x, y)))
    return found


@pytest.mark.parametrize("seed", range(16))
def test_sdrf_knows_the_gain_of_every_candidate(seed):
    adjacency = adjacency_of(random_network(seed, 18))
    live = LiveForman(adjacency, balanced_forman(adjacency))
    for x, y in adjacency.edges.T.tolist():
        support = Support(live, x, y)
        expected = sorted(value for _, value in curvature_after_each_candidate(adjacency, x, y))
        found = np.sort(np.repeat(support.curvature, support.counts))
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_sdrf_draws_by_the_softmax_of_the_gains():
    adjacency, random = adjacency_of(nx.gnp_random_graph(12, 0.4, 3)), np.random.default_rng(0)
    live, expected = LiveForman(adjacency, balanced_forman(adjacency)), Counter()
    for pair, value in curvature_after_each_candidate(adjacency, *live.lowest()):
        expected[pair] += np.exp(4 * value)
    support = Support(live, *live.lowest())
    drawn = Counter(frozenset(support.draw(4, random)) for _ in range(4000))
    assert drawn.keys() <= expected.keys()
    for pair, odds in expected.items():
        mean = 4000 * odds / expected.total()
        assert abs(drawn[pair] - mean) < 4 * np.sqrt(mean) + 1


def test_an_sdrf_step_supports_the_bridge_and_removes_above_the_bound():
    graph = graph_of(nx.barbell_graph(6, 0))
    after = rewire_graph(graph, "sdrf:steps=1")
    (added,), (removed,) = edge_set(after) - edge_set(graph), edge_set(graph) - edge_set(after)
    gains = dict(curvature_after_each_candidate(graph.adjacency, 5, 6))
    assert gains[frozenset(added)] == pytest.approx(max(gains.values()))
    assert direct.forman(direct.neighbour_sets(graph.adjacency), *removed) == pytest.approx(6 / 5)
    for spec in ("sdrf:steps=1,bound=1.3", "sdrf:steps=1,remove=false"):
        assert edge_set(rewire_graph(graph, spec)) > edge_set(graph)


def test_a_borf_batch_joins_the_far_sides_of_the_bridge_and_removes_the_highest():
    network = nx.barbell_graph(6, 0)
    graph = graph_of(network)
    after = rewire_graph(graph, "borf:batches=1,add=1,remove=2")
    (added,), removed = edge_set(after) - edge_set(graph), edge_set(graph) - edge_set(after)
    assert nx.shortest_path_length(network, *added) == 3
    assert [direct.ollivier(network, *edge, 0) for edge in removed] == pytest.approx([0.8, 0.8])
    assert edge_set(rewire_graph(graph, "borf:remove=0")) > edge_set(graph)
    assert edge_set(rewire_graph(graph, "borf:add=0,remove=1")) < edge_set(graph)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("density", [0.15, 0.7])
def test_fosr_adds_what_the_dense_version_adds(seed, density):
    graph = graph_of(nx.compose(nx.gnp_random_graph(24, density, seed), nx.path_graph(24)))
    added = added_in_order(graph, rewire_graph(graph, "fosr:edges=25", seed))
    assert np.array_equal(added, dense_fosr(graph.adjacency, 25, seed))


@pytest.mark.parametrize("network", [*(random_network(s) for s in range(8)), nx.path_graph(150)])
def test_each_gtr_edge_has_the_largest_gain_computed_afresh(network):
    graph = graph_of(network)
    adjacency = graph.adjacency
    added = added_in_order(graph, rewire_graph(graph, "gtr:edges=12"))
    assert added.shape[1] == min(12, (open_pairs(adjacency).sum() - len(network)) // 2)
    for u, v in added.T:
        inverse = direct.pseudo_inverse(adjacency)
        gains = gtr_gains(inverse, inverse @ inverse, open_pairs(adjacency))
        assert gains[u, v] == pytest.approx(gains.max(), rel=1e-8)
        adjacency = Adjacency.from_arcs(np.hstack([adjacency.edges, [[u], [v]]]), len(network))


def test_gtr_refuses_what_would_not_fit():
    with pytest.raises(InputError, match="fosr"):
        rewire_graph(graph_of(nx.path_graph(20_001)), "gtr")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("option", "tolerance"), [("", 1e-6), (",epsilon=1e-8", 1e-4)])
def test_digl_keeps_the_top_of_each_column_of_pagerank(seed, option, tolerance):
    graph = graph_of(random_network(seed, 160))
    looped = graph.adjacency.to_scipy().toarray() + np.eye(graph.num_nodes)
    operator = looped / np.sqrt(np.outer(looped.sum(0), looped.sum(0)))
    pagerank = 0.2 * np.linalg.inv(np.eye(graph.num_nodes) - 0.8 * operator)
    top = np.sort(pagerank, axis=0)[-4:]
    after = rewire_graph(graph, f"digl:alpha=0.2,k=4,keep-components=false{option}")
    assert after.propagates_weights
    assert np.array_equal(np.bincount(after.edge_index[1]), (top > 1e-12).sum(axis=0))
    expected = (pagerank / top.sum(axis=0))[*after.edge_index]
    np.testing.assert_allclose(after.edge_weight, expected, atol=tolerance)


@pytest.mark.parametrize("n", [3, 4, 5, 6])
def test_the_whole_cayley_graph_is_that_of_sl2(n):
    group = [
        m for m in itertools.product(range(n), repeat=4) if (m[0] * m[3] - m[1] * m[2]) % n == 1
    ]
    expected = nx.Graph()
    for a, b, c, d in group:
        expected.add_edge((a, b, c, d), (a, (a + b) % n, c, (c + d) % n))
        expected.add_edge((a, b, c, d), ((a + b) % n, b, (c + d) % n, d))
    assert egp.group_size(n) == len(group)
    found = nx.Graph(egp.cayley_arcs(len(group)).T.tolist())
    np.testing.assert_allclose(
        *(np.sort(nx.laplacian_spectrum(g)) for g in (found, expected)), 0, 1e-9
    )


@pytest.mark.parametrize("size", [2, 5, 7, 25, 130, 400])
def test_a_cut_cayley_graph_is_connected_and_in_breadth_first_order(size):
    graph = graph_of(nx.path_graph(size))
    after = rewire_graph(graph, "egp")
    assert np.array_equal(after.edge_index, graph.edge_index)
    expander = network_of(Adjacency.from_arcs(after.alternate_edge_index, size))
    hops = nx.single_source_shortest_path_length(expander, 0)
    assert (np.diff([hops[node] for node in range(size)]) >= 0).all()
    assert max(degree for _, degree in expander.degree) <= 4
