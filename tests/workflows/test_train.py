import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from oversmooth_cli.cli.main import run
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.graphs.splits import choose_splits
from oversmooth_cli.sweep.grid import SETTINGS
from oversmooth_cli.workflows.train import train

BLOCKS = "sbm:n=200,blocks=2"


@pytest.fixture
def osm(capsys):
    def osm(*arguments, code=0):
        assert run([*map(str, arguments), "--format", "json"]) == code, capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    return osm


@pytest.mark.parametrize("rewire", ["none", "virtual-node", "egp"])
@pytest.mark.parametrize("graph", ["karate", "neighbors-match:radius=2"])
def test_measure_gives_the_numbers_that_training_printed(osm, tmp_path, graph, rewire):
    out = tmp_path / "model.pt"
    options = ["--graph", graph, "--depth", 3, "--epochs", 4, "--rewire", rewire, "--seed", 3]
    trained, measured = osm("train", *options, "--out", out), osm("measure", out)
    assert [row["layer"] for row in trained["tables"]["layers"]] == [0, 1, 2, 3]
    assert trained["tables"]["layers"] == measured["tables"]["layers"]
    for key in ("erank", "test_accuracy"):
        assert trained["tables"]["runs"][0][key] == trained["summary"][key]
        assert trained["summary"][key] == measured["summary"][key]


@pytest.mark.parametrize("graph", ["edges.csv", "edges.csv:directed=true", "karate"])
def test_a_checkpoint_finds_its_data_from_another_folder(osm, tmp_path, monkeypatch, graph):
    (tmp_path / "work" / "karate").mkdir(parents=True)  # A folder does not hide the dataset.
    monkeypatch.chdir(tmp_path / "work")
    Path("edges.csv").write_text("u,v\n" + "".join(f"{n},{(n + 1) % 34}\n" for n in range(34)))
    Path("y.csv").write_text("node,label\n" + "".join(f"{n},{n // 17}\n" for n in range(34)))
    trained = osm("train", "--graph", graph, "--labels", "y.csv", "--epochs", 2, "--out", "m.pt")
    with pytest.raises(InputError, match="would replace an input"):
        train(graph, labels="y.csv", out="y.csv")
    monkeypatch.chdir(tmp_path)
    assert osm("measure", "work/m.pt")["tables"]["layers"] == trained["tables"]["layers"]


def test_a_sweeps_rows_are_the_runs_done_one_by_one():
    options = {"epochs": 5, "run_threads": 1, "jobs": 1}
    report = train(BLOCKS, model="gcn,sage", depth="4,2", figures=True, **options)
    rows = report.tables["runs"].rows
    grid = [(model, depth) for model in ("gcn", "sage") for depth in (2, 4)]
    assert [(row["model"], row["depth"]) for row in rows] == grid
    for row in rows:
        [alone] = (
            train(BLOCKS, model=row["model"], depth=row["depth"], **options).tables["runs"].rows
        )
        assert alone | {"epoch_ms": 0} == row | {"epoch_ms": 0}
    accuracy, rank = report.figures[0].panels
    assert accuracy.series[1].y == [row["test_accuracy"] for row in rows[2:]]
    assert rank.series[0].y == [row["erank"] for row in rows[:2]]


def test_test_labels_change_no_choice():
    graph = load_graph(BLOCKS)
    [split] = choose_splits(graph, "random", 0)
    flipped = graph.labels.copy()
    flipped[split.test] ^= 1
    honest, lying = (
        train(replace(graph, labels=labels, splits=(split,)), depth=[1, 2, 6], patience=3, jobs=1)
        for labels in (graph.labels, flipped)
    )
    assert honest.summary["best_depth"] == lying.summary["best_depth"]
    for one, other in zip(honest.tables["runs"].rows, lying.tables["runs"].rows, strict=True):
        assert (one["kept_epoch"], one["erank"]) == (other["kept_epoch"], other["erank"])
        assert one["test_accuracy"] == pytest.approx(1 - other["test_accuracy"])


def test_the_sweep_says_what_depth_did_and_saves_its_best_run(osm, tmp_path):
    options = ["--graph", BLOCKS, "--model", "gcn", "--model", "gcnii", "--depth", "2,48"]
    options += ["--epochs", 30, "--jobs", 1, "--out", tmp_path / "best.pt"]
    report = osm("train", *options, "--fail-on", "any", code=3)
    assert "Depth hurts gcn: " in report["conclusion"]
    assert "hurts gcnii" not in report["conclusion"]
    saved = osm("measure", tmp_path / "best.pt")["summary"]
    assert saved["test_accuracy"] == report["summary"]["test_accuracy"]
    scores = [row["validation_accuracy"] for row in report["tables"]["runs"]]
    assert saved["validation_accuracy"] == max(scores)


def test_roc_auc_is_the_score_where_the_dataset_says_so():
    graph = replace(load_graph(BLOCKS), score="roc_auc")
    report = train(graph, split="folds", folds="all", epochs=2, jobs=1)
    rows = report.tables["runs"].rows
    assert [row["fold"] for row in rows] == list(range(10))
    assert report.summary["test_roc_auc"] == pytest.approx(
        np.mean([r["test_roc_auc"] for r in rows])
    )
    assert "ROC AUC" in report.conclusion


def test_a_models_setting_beats_the_option_which_beats_the_dataset(tmp_path):
    graph = replace(load_graph("karate"), setup={"depth": 3, "width": 5, "lr": 0.5, "epochs": 1})
    train(graph, model="GAT:Width=6,heads=2", width=4, lr=0.25, out=tmp_path / "model.pt")
    stored = torch.load(tmp_path / "model.pt", weights_only=True)["settings"]
    expected = {"model": "gat:heads=2", "width": 6, "lr": 0.25, "depth": 3, "act": "relu"}
    assert {key: stored[key] for key in expected} == expected


def test_a_diverged_run_is_a_marked_row():
    report = train("karate", model=["gin:lr=1e30", "gin"], depth=4, epochs=5, jobs=1)
    assert [row["status"] for row in report.tables["runs"].rows] == ["diverged", "ok"]
    assert [cell["marks"] for cell in report.tables["depths"].rows] == ["1 diverged", ""]
    assert train("karate", model="gin:lr=1e30", depth=4).conclusion.startswith("Training diverged")


def test_every_setting_is_an_option():
    from oversmooth_cli.cli.train import train as command

    assert set(SETTINGS) <= set(command.__signature__.parameters)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"depth": "2,x"}, "--depth is 'x'"),
        ({"depth": 0}, "--depth is 0"),
        ({"depth": ","}, "--depth is empty"),
        ({"seeds": 0}, "--seeds is 0"),
        ({"seeds": 10**9}, "past the limit"),
        ({"seeds": 10**4, "depth": range(1, 99)}, "runs are past the limit"),
        ({"jobs": -1}, "--jobs is -1"),
        ({"folds": 2}, "the split has 1"),
        ({"model": ["gcn", "gcm"]}, "Did you mean .*gcn"),
        ({"model": "gcn:nrom=pairnorm"}, "Did you mean norm"),
        ({"model": "gcnii:alpha=2"}, "alpha is 2"),
        ({"rewire": "borff"}, "Did you mean borf"),
        ({"metrics": "rank"}, "Did you mean erank"),
        ({"widht": 3}, "Did you mean width"),
        ({"model_args": ["a=1"]}, "--model-arg is for your own"),
        ({"model": "net.py:Net", "dropout": 0.5}, "--dropout has no effect"),
        ({"model": "absent.py:Net"}, "does not exist"),
    ],
)
def test_bad_options_are_refused_before_any_run(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train("karate", run_dir=tmp_path / "runs", **options)
    assert not (tmp_path / "runs").exists()


def test_cora_collapses_at_24_layers_and_not_at_2(data_dir):
    shallow, deep = train("cora", depth=[2, 24], jobs=1).tables["runs"].rows
    assert shallow["test_accuracy"] > 0.78
    assert deep["erank"] < 3 < shallow["erank"]
