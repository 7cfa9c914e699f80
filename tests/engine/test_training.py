import math
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from benchmarks.pyg_twin import PygTwin
from oversmooth_cli.engine import learners
from oversmooth_cli.engine.device import resolve_device
from oversmooth_cli.engine.settings import TrainSettings
from oversmooth_cli.engine.training import train
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.graph import Split
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.graphs.splits import choose_splits
from oversmooth_cli.models import MODELS
from oversmooth_cli.models.network import Network
from oversmooth_cli.rewiring.apply import rewire_graph
from tests.models.samples import graph_dataset


@pytest.fixture(scope="module")
def task():
    graph = load_graph("sbm:n=240,blocks=3")
    return graph, choose_splits(graph, "random", 0)[0]


@pytest.fixture(scope="module")
def graph_task():
    graph = graph_dataset(sizes=np.random.default_rng(0).integers(1, 12, 300))
    features = (
        graph.features + 1.5 * np.eye(3, 6, dtype=np.float32)[graph.labels[graph.graph_index]]
    )
    return replace(graph, features=features), Split(*np.split(np.arange(300), [120, 160]))


def weights(run):
    return torch.cat([p.detach().flatten() for p in run.model.parameters()])


@pytest.mark.parametrize("model", ["gcn", "gat", "gcnii", "sgc"])
def test_twenty_epochs_end_where_pyg_and_torch_adam_do(task, model):
    graph, split = task
    settings = TrainSettings(model=model, depth=3, act="tanh", epochs=20, select="last", bias=True)
    settings = replace(settings, weight_decay=5e-4, step_weight_decay=0.01)
    run = train(graph, split, settings, seed=4)

    torch.manual_seed(4)
    twin = PygTwin(Network(settings, graph.features.shape[1], 3))
    steps = list(twin.convs.parameters())
    dense = [p for name, p in twin.named_parameters() if not name.startswith("convs")]
    groups = [{"params": steps, "weight_decay": 0.01}, {"params": dense, "weight_decay": 5e-4}]
    optimiser = torch.optim.Adam(groups, lr=0.01)
    x, labels = torch.tensor(graph.features), torch.tensor(graph.labels)
    edges = twin.edges(torch.tensor(graph.edge_index), len(x))
    for _ in range(20):
        optimiser.zero_grad()
        F.cross_entropy(twin(x, edges)[split.train], labels[split.train]).backward()
        optimiser.step()
    torch.testing.assert_close(run.subject.run(), twin(x, edges), atol=2e-3, rtol=0)


@pytest.mark.parametrize("model", MODELS.builtin_names())
def test_every_model_learns_an_easy_graph_task(graph_task, model):
    run = train(*graph_task, TrainSettings(model=model, epochs=30, batch_size=16, dropout=0.1))
    assert run.scores["test_accuracy"] > 0.75


def test_mini_batches_match_on_both_runners(graph_task, monkeypatch):
    settings = TrainSettings(epochs=4, batch_size=7, norm="batchnorm", bias=False, drop_edge=0.2)
    tuned = train(*graph_task, settings)
    monkeypatch.setattr(learners, "TunedNetwork", lambda n, g, _: learners.TorchRunner(n, g))
    torch.testing.assert_close(
        train(*graph_task, settings).subject.run(), tuned.subject.run(), atol=1e-3, rtol=0
    )


def test_the_seed_decides_all_and_the_global_state_is_kept(task):
    settings = TrainSettings(epochs=5, dropout=0.5, drop_edge=0.3)
    before = torch.get_rng_state(), torch.get_num_threads()
    first, again, other = (weights(train(*task, settings, seed)) for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1] == torch.get_num_threads()
    assert np.float32(1e-30) * np.float32(1e-10) > 0


@pytest.mark.parametrize("select", ["score", "loss"])
def test_early_stopping_keeps_the_best_epoch(task, select):
    settings = TrainSettings(epochs=500, patience=7, select=select, norm="batchnorm", lr=0.05)
    run = train(*task, settings)
    assert run.history.epochs == run.history.kept_epoch + 7 < 500
    stopped_there = train(*task, replace(settings, epochs=run.history.kept_epoch, select="last"))
    assert torch.equal(run.subject.run(), stopped_there.subject.run())


def test_no_patience_runs_every_epoch(task):
    assert train(*task, TrainSettings(epochs=80, patience=0)).history.epochs == 80


def test_test_labels_change_nothing(task):
    graph, split = task
    labels = graph.labels.copy()
    labels[split.test] = (labels[split.test] + 1) % 3
    settings = TrainSettings(epochs=30, patience=5)
    runs = [train(g, split, settings) for g in (graph, replace(graph, labels=labels))]
    assert torch.equal(*map(weights, runs))
    assert runs[0].scores["test_accuracy"] > 0.6 > runs[1].scores["test_accuracy"]


def test_fitting_the_training_set_ends_the_run(graph_task):
    run = train(*graph_task, TrainSettings(select="train", epochs=500, patience=0, lr_patience=50))
    assert run.history.epochs < 500
    assert run.scores["train_accuracy"] == 1


def test_divergence_is_marked(task):
    run = train(*task, TrainSettings(model="gin", depth=8, lr=1e12))
    assert run.history.diverged
    assert run.history.epochs < 10


def test_roc_auc_matches_scikit_learn():
    from sklearn.metrics import roc_auc_score

    graph = replace(load_graph("sbm:n=200,blocks=2"), score="roc_auc")
    split = choose_splits(graph, "random", 0)[0]
    run = train(graph, split, TrainSettings(model="mlp", epochs=3))
    chance = run.subject.run().softmax(1)[split.test, 1].detach()
    assert run.scores["test_roc_auc"] == pytest.approx(
        roc_auc_score(graph.labels[split.test], chance)
    )


def test_an_empty_test_set_has_no_score(task):
    graph, split = task
    run = train(graph, replace(split, test=split.test[:0]), TrainSettings(epochs=1))
    assert math.isnan(run.scores["test_accuracy"])


@pytest.mark.parametrize(
    ("labels", "message"), [(None, "needs labels"), (np.r_[[-1] * 238, 0, 1], "nothing labelled")]
)
def test_too_few_labels(task, labels, message):
    split = Split(*np.split(np.arange(240), [100, 200]))
    with pytest.raises(InputError, match=message):
        train(replace(task[0], labels=labels), split, TrainSettings())


def test_a_users_model_trains(task, tmp_path):
    (tmp_path / "net.py").write_text("from torch_geometric.nn import GCN as Net\n")
    settings = TrainSettings(
        model=f"{tmp_path / 'net.py'}:Net", model_sizes=("depth", "width"), depth=3, epochs=30
    )
    run = train(*task, settings)
    assert len(run.model.convs) == 3
    assert run.scores["test_accuracy"] > 0.7


def test_training_works_where_gradients_are_switched_off(task):
    expected = train(*task, TrainSettings(epochs=3)).scores
    with torch.no_grad():
        assert train(*task, TrainSettings(epochs=3)).scores == expected


def test_devices():
    assert resolve_device("CPU") == resolve_device(None) == torch.device("cpu")
    with pytest.raises(InputError, match="Unknown device"):
        resolve_device("gpu")
    with pytest.raises(InputError, match="--device cuda:99"):
        resolve_device("cuda:99")


@pytest.mark.parametrize(
    ("method", "bounded"), [("egp", [True, False, True]), ("fully-adjacent", [True, True, False])]
)
def test_only_steps_on_the_graphs_own_edges_have_a_contraction_bound(task, method, bounded):
    run = train(rewire_graph(task[0], method), task[1], TrainSettings(depth=3, epochs=1))
    seen = []
    run.subject.run(observe=lambda state: seen.append(state.weight_norm is not None))
    assert seen[1:] == bounded
