import tracemalloc
from collections import Counter

import networkx as nx
import numpy as np
import pytest

from oversmooth_cli.curvature import ollivier, rows
from oversmooth_cli.curvature.compute import edge_values
from oversmooth_cli.curvature.forman import balanced_forman
from oversmooth_cli.curvature.live_forman import LiveForman
from oversmooth_cli.curvature.ollivier import Transport
from oversmooth_cli.curvature.ollivier_update import updated_curvature
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.adjacency import Adjacency
from tests.curvature import direct
from tests.curvature.direct import adjacency_of, random_network

COLUMNS = ["balanced-forman", "ollivier:alpha=0", "ollivier:alpha=0.5", "resistance"]


@pytest.mark.parametrize("name", ["karate", "cora"])
def test_every_reference_row(data_dir, name):
    path = data_dir.parent / "reference" / f"{name}.csv"
    if not path.exists():
        pytest.skip("needs the reference values beside the datasets")
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    edges = table[:, :2].T.astype(int)
    adjacency = Adjacency.from_arcs(edges, edges.max() + 1)
    assert np.array_equal(adjacency.edges, edges)
    for spec, expected in zip(COLUMNS, table[:, 2:].T, strict=True):
        np.testing.assert_allclose(edge_values(adjacency, spec), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("network", "edge", "expected"),
    [
        (nx.cycle_graph(3), (0, 1), 3 / 2),
        (nx.cycle_graph(4), (0, 1), 1),
        *[(nx.cycle_graph(n), (0, 1), 0) for n in (5, 6, 30)],
        (nx.convert_node_labels_to_integers(nx.grid_2d_graph(7, 7)), (24, 25), 0),
        *[(nx.complete_graph(n), (0, 1), n / (n - 1)) for n in (4, 9, 70)],
        *[(nx.balanced_tree(r, 3), (1, r + 1), 4 / (r + 1) - 2) for r in (2, 3, 5)],
        (nx.star_graph(5), (0, 1), 0),
    ],
)
def test_known_balanced_forman(network, edge, expected):
    adjacency = adjacency_of(network)
    place = adjacency.edges.T.tolist().index(list(edge))
    assert balanced_forman(adjacency)[place] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seed", range(24))
def test_balanced_forman_is_its_definition(seed):
    network = random_network(seed, 40)
    if seed % 2:
        # A row this long is searched and not scanned.
        network.add_edges_from((2, leaf) for leaf in range(len(network), 300))
    adjacency = adjacency_of(network)
    sets = direct.neighbour_sets(adjacency)
    expected = [direct.forman(sets, *edge) for edge in adjacency.edges.T]
    np.testing.assert_allclose(balanced_forman(adjacency), expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(24))
def test_ollivier_is_the_linear_program_with_or_without_hubs(seed, monkeypatch):
    network, alpha = random_network(seed), [0, 0.5, 0.1, 1 / 7, 0.9, 1][seed // 4]
    adjacency = adjacency_of(network)
    edges = np.random.default_rng(seed).permutation(adjacency.edges, axis=1)
    values = Transport(adjacency, alpha).curvature(edges)
    expected = [direct.ollivier(network, *edge, alpha) for edge in edges.T[:20].tolist()]
    np.testing.assert_allclose(values[:20], expected, atol=1e-9)
    for hub_degree in (1, 4):
        monkeypatch.setattr(ollivier, "HUB_DEGREE", hub_degree)
        np.testing.assert_allclose(Transport(adjacency, alpha).curvature(edges), values, atol=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_a_plan_moves_the_right_mass_at_the_least_cost(seed):
    network, alpha = random_network(seed), [0, 0.5, 0.05][seed // 4]
    adjacency, hops = adjacency_of(network), dict(nx.all_pairs_shortest_path_length(network))
    transport, random = Transport(adjacency, alpha), np.random.default_rng(0)
    for edge, value in zip(adjacency.edges.T, transport.curvature(adjacency.edges), strict=True):
        plan = transport.plan(edge, random)
        moved = Counter()
        for source, target, mass, distance in zip(*plan, strict=True):
            assert mass >= 0
            assert distance == hops[source][target]
            moved.update({source: mass, target: -mass})
        one, other = (direct.walk(network, end, alpha) for end in edge)
        wanted = np.array([one.get(node, 0) - other.get(node, 0) for node in network])
        found = np.array([moved[node] for node in network])
        assert np.allclose(found, wanted) or np.allclose(found, -wanted)
        assert 1 - plan.mass @ plan.distance == pytest.approx(value)


@pytest.mark.parametrize("seed", range(12))
def test_local_forman_updates_equal_a_full_recomputation(seed):
    network, random = random_network(seed), np.random.default_rng(seed)
    live = LiveForman(adjacency_of(network), balanced_forman(adjacency_of(network)))
    for _ in range(60):
        u, v = random.choice(len(network), 2, replace=False).tolist()
        remove = network.has_edge(u, v)
        (network.remove_edge if remove else network.add_edge)(u, v)
        (live.remove if remove else live.add)(u, v)
        edges, values = live.edges_and_values()
        order, full = np.lexsort(np.sort(edges, axis=0)[::-1]), adjacency_of(network)
        assert np.array_equal(np.sort(edges, axis=0)[:, order], full.edges)
        assert np.array_equal(values[order], balanced_forman(full))


@pytest.mark.parametrize(("edits", "size"), [(1, 260), (3, 260), (50, 260), (20, 800)])
def test_local_ollivier_updates_equal_a_full_recomputation(edits, size):
    random = np.random.default_rng(edits)
    adjacency = adjacency_of(nx.gnm_random_graph(150, size, edits))
    values = Transport(adjacency, 0.0).curvature(adjacency.edges)
    for _ in range(20):
        kept = random.permutation(adjacency.edges, axis=1)[:, edits:]
        changed = Adjacency.from_arcs(np.hstack([kept, random.integers(150, size=(2, edits))]), 150)
        transport = Transport(changed, 0.0)
        adjacency, values = changed, updated_curvature(transport, adjacency, values)
        assert np.array_equal(values, transport.curvature(changed.edges))


@pytest.mark.parametrize("spec", COLUMNS[:3])
def test_threads_and_chunks_change_nothing(spec, monkeypatch):
    adjacency = adjacency_of(nx.barabasi_albert_graph(600, 4, seed=0))
    with monkeypatch.context() as patch:
        patch.setattr(rows, "CHUNKS_PER_THREAD", 0)
        expected = edge_values(adjacency, spec)
    monkeypatch.setattr(rows, "WORK_PER_EDGE", 10**6)
    monkeypatch.setattr(rows, "thread_count", lambda: 3)
    assert np.array_equal(edge_values(adjacency, spec), expected)


@pytest.mark.parametrize("spec", COLUMNS[:2])
def test_two_joined_hubs_of_100_000_need_linear_memory(spec, monkeypatch):
    monkeypatch.setattr(rows, "thread_count", lambda: 1)
    edge_values(adjacency_of(nx.path_graph(4)), spec)
    leaves = np.arange(1, 200_000)
    adjacency = Adjacency.from_arcs(np.stack([leaves > 100_000, leaves]), 200_000)
    tracemalloc.start()
    values = edge_values(adjacency, spec)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400e6
    assert values[0] == pytest.approx(4 / 100_000 - 2, abs=1e-12)
    assert not values[1:].any()


@pytest.mark.parametrize("spec", COLUMNS)
def test_a_graph_without_edges_has_no_values(spec):
    assert edge_values(adjacency_of(nx.empty_graph(3)), spec).shape == (0,)


@pytest.mark.parametrize("spec", ["olivier", "ollivier:alpha=2", "balanced-forman:alpha=0"])
def test_a_wrong_measure_is_refused(spec):
    with pytest.raises(InputError):
        edge_values(adjacency_of(nx.path_graph(3)), spec)
