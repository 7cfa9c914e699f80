import json
import shutil
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

from oversmooth_cli.engine.settings import TrainSettings
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.graph import Graph, Split
from oversmooth_cli.sweep import execution
from oversmooth_cli.sweep.run import Run
from oversmooth_cli.workflows.train import train

SAMPLE = Path(__file__).parent / "run_folder_v1"


def ring():
    """Made without any generator, so that it is the same in every release."""
    nodes = np.arange(30)
    arcs = np.stack([nodes, (nodes + 1) % 30])
    features = (nodes[:, None] * [1, 2, 3] % 7 - 3).astype(np.float32)
    split = Split(nodes[nodes % 3 == 0], nodes[nodes % 3 == 1], nodes[nodes % 3 == 2])
    both_ways = np.hstack([arcs, arcs[::-1]])
    return Graph(30, both_ways, features=features, labels=nodes // 15, splits=(split,))


def sweep(folder, graph=None, **changes):
    options = {"depth": [1, 2], "epochs": 3, "width": 4, "jobs": 1, "metrics": "erank,norm"}
    return train(graph or ring(), run_dir=folder, **options | changes)


@pytest.fixture
def trained(monkeypatch):
    """The runs that this process has trained."""
    runs = []
    for name in ("attempt", "perform"):
        real = getattr(execution, name)
        monkeypatch.setattr(
            execution, name, lambda run, graph, real=real: runs.append(run) or real(run, graph)
        )
    return runs


def test_only_what_is_missing_is_done(tmp_path, trained, untimed):
    first = sweep(tmp_path)
    assert sweep(tmp_path).to_dict()["tables"] == first.to_dict()["tables"]
    assert len(trained) == 2
    larger = sweep(tmp_path, depth=[1, 2, 3], seeds=2)
    assert len(trained) == 6
    assert untimed(larger) == untimed(sweep(None, depth=[1, 2, 3], seeds=2))


def test_a_single_run_comes_back_whole_but_is_redone_for_its_weights(tmp_path, trained):
    first, second = (sweep(tmp_path, depth=2).to_dict() for _ in range(2))
    assert len(trained) == 1
    assert first | {"notes": []} == second | {"notes": []}
    sweep(tmp_path, depth=2, out=tmp_path / "model.pt")
    assert len(trained) == 2


def test_a_change_to_the_data_or_the_options_is_never_served_from_the_folder(tmp_path, trained):
    sweep(tmp_path)
    graph = ring()
    [split] = graph.splits
    nudged = graph.features.copy()
    nudged[7, 1] += 1e-3
    changes = [
        {"graph": replace(graph, features=nudged)},
        {"graph": replace(graph, labels=1 - graph.labels)},
        {"graph": replace(graph, edge_index=graph.edge_index[:, 1:])},
        {"graph": replace(graph, splits=(Split(split.train, split.test, split.validation),))},
        {"split": "random"},
        {"rewire": "virtual-node"},
        {"rewire": "fully-adjacent"},
        {"model": "gcn:lr=0.02"},
        {"seed": 1},
        {"metrics": "mad"},
        {"run_threads": 2},
    ]
    for change in changes:
        trained.clear()
        sweep(tmp_path, **change)
        assert len(trained) == 2, change


def test_every_setting_is_part_of_a_runs_identity():
    run = Run("gcn", "none", 2, TrainSettings(), seed=0, fold=0, graph_key="")
    assert set(run.identity["settings"]) == {field.name for field in fields(TrainSettings)}
    for change in ({"fold": 1}, {"device": "cuda"}):
        assert replace(run, **change).identity != run.identity


DAMAGE = {
    "empty": lambda text, other: "",
    "cut short": lambda text, other: text[: len(text) // 2],
    "another type": lambda text, other: "[1]",
    "a changed digit": lambda text, other: text.replace('"kept_epoch": ', '"kept_epoch": 1'),
    "another run's": lambda text, other: other,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_redone(tmp_path, trained, untimed, damage):
    first = sweep(tmp_path)
    entry, other = tmp_path.glob("runs-v1/*.json")
    entry.write_text(DAMAGE[damage](entry.read_text(), other.read_text()))
    assert untimed(sweep(tmp_path)) == untimed(first)
    sweep(tmp_path)
    assert len(trained) == 3


def test_an_unusable_folder_is_refused_before_training(tmp_path, trained):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot keep runs in"):
        sweep(tmp_path / "file")
    assert not trained


def test_a_stored_folder_is_resumed_and_agrees_with_todays_training(tmp_path, trained):
    """If a change to training fails this, raise `REVISION` and run this file as a script."""
    stored = sweep(shutil.copytree(SAMPLE, tmp_path / "runs")).tables["runs"].rows
    assert not trained
    for old, new in zip(stored, sweep(None).tables["runs"].rows, strict=True):
        assert (old["erank"], old["norm"]) == pytest.approx((new["erank"], new["norm"]), rel=1e-3)
    assert {json.loads(path.read_text())["format"] for path in SAMPLE.glob("*/*.json")} == {1}


if __name__ == "__main__":
    sweep(SAMPLE)
    shutil.rmtree(SAMPLE / "locks")
