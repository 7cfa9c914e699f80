import networkx as nx
import numpy as np
import pytest

from oversmooth_cli.curvature import circuit, cores, diameter
from oversmooth_cli.curvature.laplacian import Laplacian
from oversmooth_cli.curvature.spectral_gap import spectral_gap
from tests.curvature import direct
from tests.curvature.direct import adjacency_of, random_network


@pytest.fixture(params=["inverted", "eliminated"])
def either_route(request, monkeypatch):
    """Small graphs are inverted whole, unless rounds of elimination are made to look free."""
    if request.param == "eliminated":
        monkeypatch.setattr(circuit, "FLOPS_PER_ROUND", 8)
        monkeypatch.setattr(circuit, "FLOPS_PER_ENTRY", 0)


@pytest.fixture(params=[0, 1000], ids=["iterated", "factored"])
def too_large_to_invert(request, monkeypatch):
    monkeypatch.setattr(cores, "DENSE_FLOPS", 0)
    monkeypatch.setattr(cores, "MESH_WIDTH", request.param)


def direct_totals(adjacency):
    same = adjacency.component[:, None] == adjacency.component
    resistance = direct.squared_distances(direct.pseudo_inverse(adjacency)) * same
    return resistance, resistance.sum() / 2, (resistance * (same @ adjacency.degree)).sum() / 2


@pytest.mark.parametrize("seed", range(12))
def test_exact_figures_are_their_definitions(seed, either_route):
    network = random_network(seed, 60)
    adjacency = adjacency_of(network)
    resistance, total, commute = direct_totals(adjacency)
    laplacian = Laplacian(adjacency)
    values, error = laplacian.edge_resistances(32, 0)
    assert error is None
    np.testing.assert_allclose(values, resistance[*adjacency.edges], atol=1e-10)
    np.testing.assert_allclose(laplacian.totals(0), [(total, 0), (commute, 0)], rtol=1e-10)
    assert spectral_gap(adjacency) == (pytest.approx(direct.spectral_gap(network), rel=1e-9), 0)


def test_a_long_path_keeps_its_digits():
    n = 20_000
    adjacency = adjacency_of(nx.path_graph(n))
    assert Laplacian(adjacency).totals(0)[0].value == pytest.approx((n**3 - n) / 6, rel=1e-10)
    assert spectral_gap(adjacency).value == pytest.approx(
        2 * np.sin(np.pi / 2 / (n - 1)) ** 2, 1e-8
    )


def test_a_large_wheel_does_not_underflow():
    adjacency = adjacency_of(nx.wheel_graph(60_000))
    values, _ = Laplacian(adjacency).edge_resistances(32, 0)
    expected = np.where(adjacency.edges[0] == 0, 5**-0.5, 1 - 5**-0.5)
    np.testing.assert_allclose(values, expected, atol=1e-12)


def test_estimates_lie_within_their_stated_errors(too_large_to_invert):
    network = nx.disjoint_union(nx.barabasi_albert_graph(300, 3, 0), nx.barbell_graph(8, 3))
    adjacency = adjacency_of(network)
    resistance, *exact = direct_totals(adjacency)
    laplacian = Laplacian(adjacency)
    values, error = laplacian.edge_resistances(256, 0)
    misses = abs(values - resistance[*adjacency.edges]) / (error + 1e-4)
    assert 0.6 < np.mean(misses < 1) < 0.8
    assert misses.max() < 5
    assert np.median(error / values) < 0.03
    assert np.count_nonzero((values == 1) & (error == 0)) == len(list(nx.bridges(network)))
    totals = np.array([laplacian.totals(seed) for seed in range(30)])
    misses = (totals[:, :, 0] - exact) / totals[:, :, 1]
    assert (abs(misses.mean(axis=0)) < 0.7).all()
    assert (abs(misses.std(axis=0) - 1) < 0.5).all()


@pytest.mark.parametrize(
    "network", [nx.barabasi_albert_graph(400, 3, 0), nx.lollipop_graph(9, 700)]
)
def test_the_gap_is_within_its_bound_without_an_inverse(network, too_large_to_invert):
    value, error = spectral_gap(adjacency_of(network))
    assert error <= 1e-3 * value
    assert abs(value - direct.spectral_gap(network)) <= error + 1e-9 * value


@pytest.mark.parametrize("seed", range(40))
def test_diameter_and_its_bounds(seed, monkeypatch):
    network = random_network(seed, 60)
    hops = dict(nx.all_pairs_shortest_path_length(network))
    true = max(max(row.values()) for row in hops.values())
    found = diameter.diameter(adjacency_of(network))
    assert found.hops == found.at_most == true == hops[found.ends[0]][found.ends[1]]
    monkeypatch.setattr(diameter, "MOST_ARC_VISITS", 0)
    monkeypatch.setattr(diameter, "FEWEST_SEARCHES", 1)
    found = diameter.diameter(adjacency_of(network))
    assert found.hops <= true <= found.at_most
