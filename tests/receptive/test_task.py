from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.graphs.splits import deal
from oversmooth_cli.receptive.probes import FOLDS, cross_validate
from oversmooth_cli.receptive.ridge import PENALTIES, NestedRidge
from oversmooth_cli.receptive.scoring import credits
from oversmooth_cli.receptive.summaries import summarise
from oversmooth_cli.receptive.task import measure_task
from studies.planted_radius import as_graph, classes_of, ring_means


@pytest.fixture(scope="module")
def planted():
    """A graph, and the ring means [hop, node, channel] to make its labels from."""
    network = nx.watts_strogatz_graph(900, 4, 0.1, seed=0)
    features = np.random.default_rng(0).standard_normal((900, 4))
    return as_graph(network, features), ring_means(network, features)


def task_of(graph, labels, hops=6, **options):
    return measure_task(replace(graph, labels=labels.astype(np.int64)), hops, **options)


@pytest.mark.parametrize("radius", range(6))
def test_a_planted_radius_is_recovered(planted, radius):
    graph, means = planted
    found = task_of(graph, classes_of(means[radius, :, 0])).radius
    assert (found.low, found.hops, found.high) == (radius, radius, radius)
    assert not found.rings_interact


def test_an_interaction_is_found_and_counts_towards_the_radius(planted):
    graph, means = planted
    task = task_of(graph, (means[1, :, 0] > 0) ^ (means[3, :, 1] > 0))
    assert task.radius.hops == 3
    assert task.radius.rings_interact
    assert task.radius.interaction_gain > 0.35
    assert task.probing.additive.value.max() < 0.6


def test_what_is_non_linear_inside_one_ring_is_no_interaction(planted):
    graph, means = planted
    task = task_of(graph, (means[2, :, 0] > 0) ^ (means[2, :, 1] > 0))
    assert task.radius.hops == 2
    assert task.probing.additive.value[2] > 0.85
    assert not task.radius.rings_interact


@pytest.mark.parametrize("classes", [2, 3, 5])
def test_an_additive_task_shows_no_interaction(planted, classes):
    graph, means = planted
    radius = task_of(graph, classes_of(means[1, :, 0] + 2 * means[3, :, 1], classes)).radius
    assert radius.hops == 3
    assert abs(radius.interaction_gain) < 0.02


def test_a_rare_class_is_judged_by_roc_auc(planted):
    graph, means = planted
    signal = means[2, :, 0] + 0.4 * np.random.default_rng(1).standard_normal(900)
    task = task_of(graph, signal > np.quantile(signal, 0.93))
    assert (task.probing.metric, task.radius.hops) == ("roc_auc", 2)


def test_the_best_smoothing_depth_is_planted(planted):
    graph, _ = planted
    looped = graph.adjacency.to_scipy().toarray() + np.eye(900)
    scale = looped.sum(1) ** -0.5
    smoothed = np.linalg.matrix_power(scale[:, None] * looped * scale, 3) @ graph.features
    radius = task_of(graph, classes_of(smoothed[:, 0])).radius
    assert (radius.best_smoothing_depth, radius.smoothing_suffices) == (3, True)


def test_no_radius_is_named_without_evidence(planted):
    graph, means = planted
    labels = classes_of(means[2, :, 0])
    few = np.where(np.arange(900) < 30, labels, -1)
    shuffled = np.random.default_rng(0).permutation(labels)
    weak = np.where(np.arange(900) < 60, shuffled, -1)
    tasks = {
        "no-signal": task_of(graph, shuffled),
        "too-few-labels": task_of(graph, few),
        "no-features": task_of(replace(graph, features=None), labels),
        "no-labels": measure_task(graph, 6),
    }
    for verdict, task in [*tasks.items(), ("too-few-labels", task_of(graph, weak))]:
        assert (task.verdict, task.radius) == (verdict, None)
    assert task_of(graph, 0 * labels).radius is None
    assert task_of(replace(graph, features=np.ones((900, 200), "f4")), shuffled).radius is None


def test_an_answer_does_not_depend_on_the_labels_of_its_fold(planted):
    graph, means = planted
    labels = ((means[1, :, 0] > 0) ^ (means[2, :, 1] > 0)).astype(int)
    summaries = summarise(graph, np.arange(900), 3, 0)
    folds = deal(labels, FOLDS, np.random.default_rng(0))
    before = cross_validate(summaries, labels, folds, "roc_auc")
    after = cross_validate(summaries, labels ^ (folds == 2), folds, "roc_auc")
    for name, answers in vars(before).items():
        np.testing.assert_array_equal(answers[:, folds == 2], vars(after)[name][:, folds == 2])
        assert (answers[:, folds != 2] != vars(after)[name][:, folds != 2]).any()


def test_wide_features_are_reduced_and_say_so():
    graph = load_graph("sbm:n=400,features=200")
    task = measure_task(graph, 2)
    assert "128 leading principal components of the 200" in task.notes[0]
    assert task.probing.joint.value[1] > task.probing.chance + 0.3


def test_graph_labels_have_a_radius():
    random = np.random.default_rng(0)
    network = nx.disjoint_union_all(nx.random_labeled_tree(14, seed=i) for i in range(300))
    features, owner = random.standard_normal((4200, 2)), np.repeat(np.arange(300), 14)
    values = features[:, 0] * ring_means(network, features)[3, :, 1]
    graph = replace(as_graph(network, features), task="graph", graph_index=owner)
    assert task_of(graph, classes_of(np.bincount(owner, values))).radius.hops == 3


def test_each_prefix_is_an_ordinary_ridge_regression():
    random = np.random.default_rng(0)
    design, train = random.standard_normal((80, 3, 4)).astype("f4"), np.arange(60)
    targets = design[train, 1, :2] + random.standard_normal((60, 2))
    targets -= targets.mean(0)
    x = design[:, :2].reshape(80, -1) - design[train, :2].reshape(60, -1).mean(0)

    def evidence(penalty):
        covariance = np.eye(60) + x[train] @ x[train].T / penalty
        fit = np.sum(targets * np.linalg.solve(covariance, targets))
        return -60 * np.log(fit) - np.linalg.slogdet(covariance)[1]

    penalty = max(60 * np.array(PENALTIES), key=evidence)
    weights = np.linalg.solve(x[train].T @ x[train] + penalty * np.eye(8), x[train].T @ targets)
    predictions = NestedRidge(design, train).predict(targets, 1)[0]
    np.testing.assert_allclose(predictions, x @ weights, atol=1e-5)


def test_credits_average_to_the_usual_scores():
    random = np.random.default_rng(0)
    labels = (random.random(200) < 0.2).astype(int)
    leaning, guesses = (labels + random.standard_normal(200)).round(), random.integers(2, size=200)
    auc, balanced = roc_auc_score(labels, leaning), balanced_accuracy_score(labels, guesses)
    assert credits("roc_auc", leaning, labels).mean() == pytest.approx(auc)
    assert credits("balanced_accuracy", guesses, labels).mean() == pytest.approx(balanced)


@pytest.mark.parametrize(("scale", "shift"), [(1e25, 0), (1e-25, 0), (1, 1e3)])
def test_the_units_of_the_features_do_not_matter(planted, scale, shift):
    graph, means = planted
    labels, changed = classes_of(means[2, :, 0]), graph.features * np.float32(scale) + shift
    scores = [
        task_of(replace(graph, features=features), labels, hops=2).probing.joint.value
        for features in (graph.features, changed)
    ]
    np.testing.assert_allclose(*scores, atol=0.01)
