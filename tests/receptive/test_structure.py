import itertools
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oversmooth_cli.graphs.building import simple_graph
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.receptive import overlap
from oversmooth_cli.receptive.structure import measure_structure, node_structure


def as_graph(network, **fields):
    edges = np.array(list(network.edges), dtype=np.int64).reshape(-1, 2).T
    return replace(simple_graph(len(network), edges), **fields)


def direct(network, labels, hops):
    """Each figure as [node, hop], from NetworkX and a dense power."""
    n = len(network)
    distance = nx.floyd_warshall_numpy(network, nodelist=range(n))
    looped = nx.to_numpy_array(network, nodelist=range(n)) + np.eye(n)
    scale = looped.sum(axis=1) ** -0.5
    walks = np.linalg.matrix_power(scale[:, None] * looped * scale, hops)
    figures = {name: [] for name in ("size", "same_label", "walk_mass", "overlap")}
    for hop in range(hops + 1):
        ball = distance <= hop
        both = ball.astype(float) @ ball.T
        jaccard = both / (ball.sum(1)[:, None] + ball.sum(1) - both)
        same = (ball & (labels[:, None] == labels)).sum(1)
        share = same / np.maximum((ball & (labels >= 0)).sum(1), 1)
        figures["size"].append(ball.sum(1))
        figures["same_label"].append(np.where(labels >= 0, share, np.nan))
        figures["walk_mass"].append((walks * (distance == hop)).sum(1))
        figures["overlap"].append((jaccard.sum(1) - 1) / (n - 1))
    return {name: np.transpose(values) for name, values in figures.items()}


@given(st.integers(2, 150), st.floats(0.3, 5), st.integers(1, 7), st.integers(0, 999))
def test_every_figure_matches_its_definition(n, degree, hops, seed):
    network = nx.gnp_random_graph(n, degree / n, seed=seed)
    labels = np.random.default_rng(seed).integers(-1, 3, n)
    labels[seed % n] = 0
    graph, expected = as_graph(network, labels=labels), direct(network, labels, hops)
    whole, one = measure_structure(graph, hops), node_structure(graph, seed % n, hops)
    for name, values in expected.items():
        close = {"rtol": 1e-5, "atol": 1e-12, "err_msg": name}
        np.testing.assert_allclose(whole.columns[name].value, np.nanmean(values, 0), **close)
        np.testing.assert_allclose(one.columns[name].value, values[seed % n], **close)
        assert not whole.columns[name].margin.any()


def test_a_cycle_grows_by_two_nodes_a_hop():
    structure = measure_structure(load_graph("cycle:n=1000"), 20)
    assert structure.columns["size"].value.tolist() == list(range(1, 42, 2))
    assert structure.columns["walk_mass"].value[20] == pytest.approx(2 / 3**20, rel=1e-5)
    assert structure.first_hop_above("size", 32) == 16
    assert structure.first_hop_above("size", 41) is None


def test_coverage_and_overlap_stay_inside_each_graph_of_a_dataset():
    parts = [nx.path_graph(3), nx.cycle_graph(70), nx.star_graph(4)]
    owner = np.repeat(range(3), list(map(len, parts)))
    graph = as_graph(nx.disjoint_union_all(parts), task="graph", graph_index=owner)
    columns = measure_structure(graph, 2).columns
    apart = [direct(part, np.zeros(len(part), int), 2) for part in parts]
    coverage = np.concatenate([each["size"] / len(each["size"]) for each in apart])
    np.testing.assert_allclose(columns["coverage"].value, coverage.mean(0))
    overlaps = np.concatenate([each["overlap"] for each in apart])
    np.testing.assert_allclose(columns["overlap"].value, overlaps.mean(0), atol=1e-12)


def test_sampled_intervals_cover_the_exact_values(monkeypatch):
    graph = load_graph("sbm:n=1200,degree=4")
    exact = measure_structure(graph, 4).columns
    monkeypatch.setattr(overlap, "WORD_BUDGET", 1e6)
    covered = []
    for seed, name in itertools.product(range(12), ("size", "same_label", "walk_mass", "overlap")):
        sampled = measure_structure(graph, 4, samples=150, seed=seed).columns[name]
        assert (sampled.margin[2:] > 0).all()
        assert (sampled.margin[2:] < 0.5 * exact[name].value[2:]).all()
        covered.extend(np.abs(sampled.value - exact[name].value)[2:] <= sampled.margin[2:])
    assert np.mean(covered) > 0.85
