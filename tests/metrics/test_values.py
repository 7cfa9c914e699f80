"""Each metric against its definition, written out directly."""

from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.metrics import METRICS, spectrum, state, topology
from oversmooth_cli.metrics.evaluate import choose_metrics, layer_metrics
from oversmooth_cli.report import Noise

NAMES = [name for name in METRICS.builtin_names() if name != "probe_score"]


def arcs_of(graph):
    return np.array(graph.edges, dtype=np.int64).reshape(-1, 2).T


def by_definition(x, graph, operator, weight):
    x, n = x.astype(np.float64), len(x)
    a = nx.to_numpy_array(graph, nodelist=range(n), weight=None)
    root = np.sqrt(1 + a.sum(1))
    dad = (a + np.eye(n)) / np.outer(root, root)
    dominant = root if operator == "dad" else np.ones(n)
    components = list(nx.connected_components(graph))
    basis = np.array([dominant * np.isin(range(n), list(nodes)) for nodes in components]).T
    sigma, norm = np.linalg.svd(x, compute_uv=False), np.linalg.norm(x)
    shares = sigma[sigma > 0] / sigma.sum()
    lengths = np.linalg.norm(x, axis=1)
    live = np.outer(lengths, lengths) > 0
    cosine_distance = 1 - x @ x.T / np.where(live, np.outer(lengths, lengths), 1)
    hops = nx.floyd_warshall_numpy(graph, nodelist=range(n), weight=None)

    def mean_distance(pairs):
        return cosine_distance[pairs & live].mean() if (pairs & live).any() else np.nan

    def spread(y):
        return np.linalg.norm(y - y.mean(0))

    dirichlet = np.trace(x.T @ (np.eye(n) - dad) @ x)
    non_trivial = np.sort(np.linalg.eigvalsh(dad))[: -len(components)]
    return {
        "norm": norm,
        "dirichlet": dirichlet,
        "dirichlet_norm": dirichlet / norm**2,
        "dirichlet_rusch": 2 * np.trace(x.T @ (np.diag(a.sum(1)) - a) @ x) / n,
        "mu": spread(x),
        "mu_norm": spread(x / dominant[:, None]) / norm,
        "subspace_distance": np.linalg.norm(x - basis @ np.linalg.pinv(basis) @ x),
        "erank": np.exp(-np.sum(shares * np.log(shares))),
        "stable_rank": norm**2 / sigma[0] ** 2,
        "nuclear_rank": sigma.sum() / sigma[0],
        "participation_rank": sigma.sum() ** 2 / np.sum(sigma**2),
        "threshold_rank": np.sum(sigma > 1e-3 * sigma[0]),
        "mad": mean_distance(a > 0),
        "mad_gap": mean_distance(hops >= 8) - mean_distance((hops > 0) & (hops <= 3)),
        "contraction": np.linalg.norm(weight, 2) * np.abs(non_trivial).max(initial=0),
    }


def assert_same(found, expected, tolerance=1e-6):
    found = {name: np.nan if value is None else value for name, value in found.items()}
    assert found == pytest.approx(expected, rel=tolerance, abs=1e-9, nan_ok=True)


@given(
    nodes=st.integers(2, 30),
    width=st.integers(1, 40),
    seed=st.integers(0, 999),
    operator=st.sampled_from(["dad", "da"]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_metrics_equal_their_definitions(nodes, width, seed, operator, dtype):
    random = np.random.default_rng(seed)
    graph = nx.gnm_random_graph(nodes, int(random.integers(2 * nodes)), seed=seed)
    x = (random.standard_normal((nodes, width)) + random.standard_normal(width)).astype(dtype)
    x[1:][random.random(nodes - 1) < 0.1] = 0
    weight = random.standard_normal((4, 3))
    found = layer_metrics(x, arcs_of(graph), NAMES, operator, weight=weight)
    assert_same(found, by_definition(x, graph, operator, weight))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("width", "density"), [(6, 1), (90, 1), (30, 0.02), (90, 0.02)])
def test_the_paths_for_large_input_agree_too(monkeypatch, dtype, width, density):
    monkeypatch.setattr(spectrum, "BLOCK_ENTRIES", 64)
    monkeypatch.setattr(spectrum, "WIDE_SIDE", 20)
    monkeypatch.setattr(topology, "DENSE_EIGEN_NODES", 10)
    monkeypatch.setattr(state, "THREADED_ENTRIES", 1)
    monkeypatch.setattr(state, "thread_count", lambda: 2)
    random = np.random.default_rng(0)
    graph = nx.disjoint_union(nx.cycle_graph(20), nx.barabasi_albert_graph(50, 2, seed=0))
    for _ in range(2):  # The second matrix must not get the first one's remembered spectrum.
        x = (random.standard_normal((70, width)) * (random.random((70, width)) < density)).astype(
            dtype
        )
        found = layer_metrics(x, arcs_of(graph), NAMES, weight=np.eye(2))
        assert_same(found, by_definition(x, graph, "dad", np.eye(2)), 1e-5)


def test_many_graphs_give_the_mean_of_those_that_define_a_metric():
    random = np.random.default_rng(1)
    graphs = [nx.path_graph(12), nx.empty_graph(1), nx.cycle_graph(4), nx.path_graph(12)]
    parts = [random.standard_normal((len(g), 5)) * 10.0**k for k, g in enumerate(graphs)]
    batch = np.repeat(range(4), [len(g) for g in graphs])
    arcs = arcs_of(nx.disjoint_union_all(graphs))
    found = layer_metrics(np.vstack(parts), arcs, NAMES, batch=batch, weight=np.eye(2))
    each = [by_definition(x, g, "dad", np.eye(2)) for x, g in zip(parts, graphs, strict=True)]
    assert_same(found, {name: np.nanmean([one[name] for one in each]) for name in NAMES})


@pytest.mark.parametrize("block", [64, 2**18])
def test_rows_that_differ_by_1e_minus_10(monkeypatch, block):
    monkeypatch.setattr(spectrum, "BLOCK_ENTRIES", block)
    random = np.random.default_rng(0)
    n = 200
    x = random.uniform(1, 2, 3) + 1e-10 * random.standard_normal((n, 3))
    exact = np.vectorize(Fraction, otypes=[object])(x)
    steps = exact - np.roll(exact, 1, axis=0)
    squares, products = np.sum(exact**2, 1), np.sum(exact * np.roll(exact, 1, axis=0), 1)
    # For a small angle 1 − cos is half of sin², which is rational.
    mad = float(np.mean(1 - products**2 / (squares * np.roll(squares, 1)))) / 2
    mu = float(np.sum((exact - exact.sum(0) / n) ** 2)) ** 0.5
    found = layer_metrics(x, arcs_of(nx.cycle_graph(n)), "all")
    expected = {
        "dirichlet": float(np.sum(steps**2)) / 3,
        "dirichlet_rusch": 2 * float(np.sum(steps**2)) / n,
        "mu": mu,
        "subspace_distance": mu,
        "mad": mad,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-5, abs=0)
    assert not any(isinstance(found[name], Noise) for name in expected)
    sigma = np.linalg.svd(x, compute_uv=False)
    assert found["nuclear_rank"] - 1 == pytest.approx(sigma[1:].sum() / sigma[0], rel=1e-4, abs=0)


def test_the_mean_of_many_near_equal_rows_does_not_drift():
    offsets = 1e-10 * np.random.default_rng(0).standard_normal((300_000, 2))
    x = 0.1 + offsets
    expected = np.linalg.norm((x - 0.1) - (x - 0.1).mean(0))
    assert layer_metrics(x, [[0], [1]], "mu")["mu"] == pytest.approx(expected, rel=1e-8)


def test_mad_reads_rows_of_any_size_side_by_side():
    x = np.array([[1e-300, 0], [1e300, 1e300], [0, 1.0]])
    assert layer_metrics(x, [[0, 1], [1, 2]], "mad")["mad"] == pytest.approx(1 - 0.5**0.5)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.float64])
def test_noise_is_that_of_the_states_own_type(dtype):
    graph = nx.karate_club_graph()
    root = torch.tensor([1.0 + degree for _, degree in graph.degree], dtype=torch.float64).sqrt()
    collapsed = (root[:, None] * torch.tensor([0.3, -1.7, 2.9], dtype=torch.float64)).to(dtype)
    names = ["dirichlet", "dirichlet_norm", "mu_norm", "subspace_distance", "mad"]
    found = layer_metrics(collapsed, arcs_of(graph), [*names, "mu"])
    assert [name for name, value in found.items() if isinstance(value, Noise)] == names
    if dtype != torch.float64:
        widened = layer_metrics(collapsed.double(), arcs_of(graph), names)
        assert not any(isinstance(value, Noise) for value in widened.values())


def test_values_past_the_range_of_a_float_are_not_passed_off_as_numbers():
    x, arcs = np.array([[1.0], [3.0]]), [[0], [1]]
    assert layer_metrics(1e200 * x, arcs)["dirichlet"] == np.inf
    assert isinstance(layer_metrics(1e-200 * x, arcs)["dirichlet"], Noise)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_state_that_is_not_finite_has_no_metrics(bad, dtype):
    x = np.array([[1, 2], [bad, 0], [3, 1]], dtype)
    assert set(layer_metrics(x, [[0], [1]], "all", batch=[0, 0, 1]).values()) == {None}


def test_edges_count_once_however_they_are_listed():
    x = np.random.default_rng(0).standard_normal((5, 3))
    clean = layer_metrics(x, [[0, 1, 2], [1, 2, 3]], "all")
    messy = [[0, 1], [1, 0], [1, 2], [1, 2], [3, 2], [2, 2]]
    assert layer_metrics(torch.tensor(x, requires_grad=True), torch.tensor(messy), "all") == clean
    assert layer_metrics(torch.tensor(x).to_sparse(), np.array(messy).T, "all") == clean


def test_metric_names_and_options():
    assert list(choose_metrics("ERank, dirichlet-norm")) == ["erank", "dirichlet_norm"]
    assert set(choose_metrics("all")) == set(METRICS.names())
    x = np.diag([1, 0.1, 0.01])
    found = layer_metrics(x, [[0], [1]], "threshold_rank:tolerance=0.05,norm")
    assert (found["threshold_rank"], list(found)) == (2, ["threshold_rank", "norm"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"metrics": "erenk"}, "Did you mean erank"),
        ({"metrics": ""}, "No metric"),
        ({"operator": "sum"}, "Unknown operator"),
        ({"edge_index": [[0], [3]]}, "names nodes 0 to 3"),
        ({"edge_index": [[0.5], [1]]}, "whole numbers"),
        ({"edge_index": np.zeros((3, 3), int)}, "shape"),
        ({"batch": [0, 1, 1]}, "no edge across"),
        ({"labels": [0, 1]}, "2 labels"),
        ({"x": np.ones((3, 0))}, "cannot be measured"),
    ],
)
def test_bad_input_names_its_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        layer_metrics(**{"x": np.eye(3), "edge_index": [[0], [1]]} | change)


def test_coras_raw_features(data_dir):
    cora = load_graph("cora", data_dir=data_dir)
    assert round(layer_metrics(cora.features, cora.edge_index)["erank"], 2) == 1084.73
