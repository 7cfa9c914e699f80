from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from oversmooth_cli.graphs.graph import Graph, Split
from oversmooth_cli.metrics import probe
from oversmooth_cli.metrics.probe import LabelProbe, pool, ridge_outputs
from oversmooth_cli.metrics.scores import chance_error, score

NO_ARCS = np.empty((2, 0), dtype=np.int64)


@pytest.mark.parametrize(
    ("rows", "width", "density"), [(60, 8, 1), (12, 40, 1), (450, 600, 0.02), (900, 420, 0.02)]
)
def test_ridge_equals_scikit_learns(rows, width, density):
    random = np.random.default_rng(0)
    x = random.uniform(1, 3, (rows + 9, width)) * (random.random((rows + 9, width)) < density)
    train, held_out, labels = x[:rows], x[rows:], random.integers(3, size=rows)
    mean_eigenvalue = np.sum((train - train.mean(0)) ** 2) / min(rows, width)
    peer = Ridge(mean_eigenvalue * (probe.PENALTY + width / rows)).fit(train, np.eye(3)[labels])
    found = ridge_outputs(train, labels, held_out, 3)
    np.testing.assert_allclose(found, peer.predict(held_out), atol=1e-5)


def test_roc_auc_equals_scikit_learns_with_ties():
    random = np.random.default_rng(0)
    values, labels = random.integers(5, size=200) * 1.0, random.integers(2, size=200)
    assert score("roc_auc", values, labels) == pytest.approx(roc_auc_score(labels, values))
    assert np.isnan(score("roc_auc", values, 0 * labels))


@pytest.mark.parametrize("kind", ["accuracy", "roc_auc"])
def test_the_error_is_the_spread_of_a_guess(kind):
    random = np.random.default_rng(0)
    labels = np.arange(100) % 2
    guesses = [score(kind, random.standard_normal(100), labels) for _ in range(600)]
    assert chance_error(kind, labels) == pytest.approx(np.std(guesses), rel=0.1)


def test_it_reads_planted_labels_and_not_random_ones():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=600)
    reader = LabelProbe.of(Graph(600, NO_ARCS, labels=labels), None, 0)
    noise = random.standard_normal((600, 40))
    assert reader.score(noise) < reader.chance + 2 * reader.error
    assert reader.score(np.hstack([noise, 5 * np.eye(3)[labels]])) > 0.95
    assert reader.score(np.full((600, 4), 0.1)) <= reader.chance


def test_it_leaves_out_test_unlabelled_and_virtual_nodes():
    labels = np.arange(40) % 2
    labels[[0, 15]] = -1
    graph = Graph(40, NO_ARCS, labels=labels, is_virtual=np.isin(np.arange(40), [1, 16]))
    split = Split(np.arange(15), np.arange(15, 30), np.arange(30, 40))
    reader = LabelProbe.of(graph, split, 0)
    assert [*reader.train, *reader.held_out] == [*range(2, 15), *range(17, 30)]
    reader = LabelProbe.of(graph, replace(split, validation=split.train[:0]), 0)
    assert sorted([*reader.train, *reader.held_out]) == list(range(2, 15))


def test_labels_placed_by_the_same_seed_do_not_line_up_with_the_split():
    labels = np.zeros(600, int)
    labels[np.random.default_rng(0).permutation(600)[:120]] = 1
    assert LabelProbe.of(Graph(600, NO_ARCS, labels=labels), None, 0).chance > 0.7


def test_too_few_labels_give_no_probe():
    assert LabelProbe.of(Graph(5, NO_ARCS, labels=np.arange(5) % 2), None, 0) is None
    assert LabelProbe.of(Graph(50, NO_ARCS, labels=np.zeros(50, int)), None, 0) is None


def test_pooling_takes_a_graphs_own_nodes_or_its_root():
    graph = Graph(5, NO_ARCS, graph_index=np.array([0, 0, 0, 1, 1]))
    x, mask = np.array([[1.0], [2], [9], [4], [6]]), np.array([0, 0, 1, 0, 1], dtype=bool)
    assert pool(graph, x).ravel().tolist() == [4, 5]
    assert pool(replace(graph, is_virtual=mask), x).ravel().tolist() == [1.5, 4]
    assert pool(replace(graph, is_root=mask), x).ravel().tolist() == [9, 6]
