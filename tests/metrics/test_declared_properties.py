"""What a metric declares is checked here, for every metric there is."""

import networkx as nx
import numpy as np
import pytest

from oversmooth_cli.metrics import METRICS
from oversmooth_cli.metrics.evaluate import layer_metrics
from oversmooth_cli.report import Noise

GRAPH = nx.lollipop_graph(6, 18)
ARCS = np.array(GRAPH.edges).T
ROOT_DEGREE = np.sqrt([1 + degree for _, degree in GRAPH.degree])
LABELS = np.arange(24) % 2
X = np.random.default_rng(0).standard_normal((24, 5)) + LABELS[:, None]

each_metric = pytest.mark.parametrize("name", METRICS.names())


def value(name, x, arcs=ARCS, operator="dad"):
    return layer_metrics(x, arcs, [name], operator, labels=LABELS, weight=np.eye(5))[name]


@each_metric
def test_it_scales_by_its_degree(name):
    degree = METRICS.get(name).degree
    for decades in (-300, -30, 3, 300):
        scale = 10.0 ** (decades / max(degree, 1))
        expected = value(name, X) * scale**degree
        assert value(name, X * scale) == pytest.approx(expected, rel=1e-9, abs=0)


@each_metric
def test_it_ignores_the_order_of_nodes_and_a_rotation_of_columns(name):
    random = np.random.default_rng(1)
    rotation = np.linalg.qr(random.standard_normal((5, 5)))[0]
    assert value(name, X @ rotation) == pytest.approx(value(name, X))
    if name != "probe_score":  # Which nodes it holds out goes by their number.
        order = random.permutation(24)
        assert value(name, X[order], np.argsort(order)[ARCS]) == pytest.approx(value(name, X))


@each_metric
@pytest.mark.parametrize("operator", ["dad", "da"])
def test_it_collapses_on_the_states_it_declares_and_not_on_the_others(name, operator):
    metric = METRICS.get(name)
    if metric.collapses_on is None:
        return
    for kind, rows in {"dad": ROOT_DEGREE, "da": np.ones(24)}.items():
        found = value(name, np.outer(rows, X[0]), operator=operator)
        if metric.collapses_on in (kind, "any") or (metric.collapses_on, kind) == (
            "operator",
            operator,
        ):
            assert found == pytest.approx(metric.collapsed, abs=1e-12)
            assert isinstance(found, Noise) == (metric.collapsed == 0)
        else:
            assert found > 1e-3


@each_metric
def test_a_ratio_of_an_all_zero_state_is_undefined(name):
    metric = METRICS.get(name)
    if metric.collapsed is not None:
        assert value(name, np.zeros((24, 5))) == (0 if metric.degree else None)


def test_the_contraction_bounds_what_a_step_does():
    random = np.random.default_rng(2)
    dad = (nx.to_numpy_array(GRAPH) + np.eye(24)) / np.outer(ROOT_DEGREE, ROOT_DEGREE)
    x = X
    for _ in range(20):
        weight = 0.3 * random.standard_normal((5, 5))
        before, x = layer_metrics(x, ARCS, "all"), np.maximum(dad @ x @ weight, 0)
        after = layer_metrics(x, ARCS, "all", weight=weight)
        assert after["subspace_distance"] <= after["contraction"] * before["subspace_distance"]
        assert after["dirichlet"] <= after["contraction"] ** 2 * before["dirichlet"]
