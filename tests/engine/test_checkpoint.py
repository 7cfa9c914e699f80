import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from oversmooth_cli.engine.checkpoint import (
    GraphOrigin,
    is_own_checkpoint,
    read_checkpoint,
    save_checkpoint,
)
from oversmooth_cli.engine.settings import TrainSettings
from oversmooth_cli.engine.training import train
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.graphs.splits import choose_splits
from oversmooth_cli.models import MODELS
from oversmooth_cli.rewiring import METHODS
from oversmooth_cli.rewiring.apply import rewire_graph

STORED = Path(__file__).parent / "stored"


def saved(path, method="none", **choices):
    graph = load_graph("karate")
    rewired = rewire_graph(graph, method, 0)
    settings = TrainSettings(**{"epochs": 3, "width": 4} | choices)
    run = train(rewired, choose_splits(rewired, "random", 0)[0], settings)
    save_checkpoint(path, run, GraphOrigin("karate", rewire=method), graph, rewired)
    return run


def reopened(path):
    contents = torch.load(path, weights_only=True)
    assert is_own_checkpoint(contents)
    checkpoint = read_checkpoint(contents, path)
    graph = load_graph(checkpoint.origin.source)
    assert checkpoint.was_trained_on(graph)
    return checkpoint, checkpoint.subject(checkpoint.rewired(graph))


@pytest.mark.parametrize("model", MODELS.builtin_names())
def test_every_model_comes_back_bit_for_bit(tmp_path, model):
    run = saved(tmp_path / "c.pt", model=model, norm="batchnorm", normalize_features=True)
    checkpoint, subject = reopened(tmp_path / "c.pt")
    assert torch.equal(subject.run(), run.subject.run())
    assert checkpoint.settings == run.settings
    assert checkpoint.split.test.tolist() == run.split.test.tolist()


@pytest.mark.parametrize("method", METHODS.builtin_names())
def test_every_rewiring_is_remembered(tmp_path, method):
    run = saved(tmp_path / "c.pt", method)
    assert torch.equal(reopened(tmp_path / "c.pt")[1].run(), run.subject.run())


def test_a_changed_graph_is_noticed(tmp_path):
    saved(tmp_path / "c.pt")
    checkpoint, _ = reopened(tmp_path / "c.pt")
    graph = load_graph("karate")
    assert not checkpoint.was_trained_on(replace(graph, edge_index=graph.edge_index[:, 1:]))
    assert not checkpoint.was_trained_on(replace(graph, labels=1 - graph.labels))
    with pytest.raises(InputError, match="takes 34 features"):
        checkpoint.subject(load_graph("cycle:n=5"))


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 2}, "Upgrade"), ({"settings": None}, "damaged"), ({"state_dict": {}}, "damaged")],
)
def test_unreadable_contents(tmp_path, change, message):
    saved(tmp_path / "c.pt")
    torch.save(torch.load(tmp_path / "c.pt") | change, tmp_path / "c.pt")
    with pytest.raises(InputError, match=message):
        reopened(tmp_path / "c.pt")


@pytest.mark.parametrize("model", json.loads((STORED / "format-1.json").read_text()))
def test_stored_format_1_checkpoints_give_the_logits_that_they_gave(model):
    wanted = json.loads((STORED / "format-1.json").read_text())[model]
    logits = reopened(STORED / f"format-1-{model}.pt")[1].run()
    assert logits[0].tolist() == pytest.approx(wanted, abs=1e-5)
