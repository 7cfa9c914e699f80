"""`osm measure FILE`: weights as people save them, our own checkpoints, and saved embeddings."""

import argparse
import json
from pathlib import Path

import numpy as np
import pytest
import torch
import torch_geometric.nn as gnn
from safetensors.torch import save_file

from oversmooth_cli import InputError, measure
from oversmooth_cli.cli.main import run
from oversmooth_cli.engine.foreign.user_model import find_constructor, parse_model_args
from oversmooth_cli.engine.foreign.weights import load_weights
from tests.engine.foreign import zoo

SOURCE = """
import torch
from torch_geometric.nn import BatchNorm, GCNConv

print("imported")


class Net(torch.nn.Module):
    def __init__(self, num_features, hidden, num_classes, act="relu"):
        super().__init__()
        self.conv1, self.norm = GCNConv(num_features, hidden), BatchNorm(hidden)
        self.conv2, self.act = GCNConv(hidden, num_classes), getattr(torch, act)

    def forward(self, x, edge_index):
        return self.conv2(self.act(self.norm(self.conv1(x, edge_index))), edge_index)


class Broken(Net):
    def forward(self, x, edge_index):
        return self.conv2(x, edge_index)
"""
DENSE_GIN = """
import torch


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = torch.nn.Linear(6, 5), torch.nn.Linear(5, 3)

    def forward(self, x, adj):
        x = self.first(x + adj @ x).relu()
        return self.second(x + adj @ x)
"""
OWN_MODEL = ["--model", "net.py:Net", "--model-arg", "hidden=5", "--graph", "data.pt"]


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("net.py").write_text(SOURCE)
    torch.save(zoo.one_graph(), "data.pt")
    torch.manual_seed(0)
    model = zoo.shaken(find_constructor("net.py:Net")(zoo.FEATURES, 5, zoo.CLASSES))
    torch.save(model.state_dict(), "weights.pt")
    return model


@pytest.fixture
def osm(capsys):
    """The JSON report of a command that succeeds, or the message of one that exits with 2."""

    def call(*arguments, code=0):
        capsys.readouterr()
        assert run([*map(str, arguments), "--format", "json"]) == code
        out, err = capsys.readouterr()
        return " ".join(err.split()) if code == 2 else json.loads(out)

    return call


def norms(report):
    report = report if isinstance(report, dict) else report.to_dict()
    return [row[name] for row in report["tables"]["layers"] for name in ("norm", "erank")]


def prefixed(weights, prefix):
    return {prefix + key: value for key, value in weights.items()}


def with_older_gcn_names(weights):
    return {k.replace("lin.", ""): v.t() if "lin." in k else v for k, v in weights.items()}


OPTIMISER = {"state": {0: {"exp_avg": torch.ones(2)}}, "param_groups": []}
FORMS = {
    "plain": lambda w: w,
    **{key: lambda w, key=key: {key: w, "epoch": 3} for key in ("model_state", "model", "net")},
    "training dictionary": lambda w: {
        "model_state_dict": w,
        "optimizer": OPTIMISER,
        "loss": torch.tensor(0.5),
        "best": np.float64(0.8),
        "args": argparse.Namespace(lr=0.1, folder=Path("runs")),
        "version": torch.__version__,
    },
    "Lightning": lambda w: {"state_dict": prefixed(w, "model.") | {"loss.weight": torch.ones(3)}},
    "DataParallel": lambda w: prefixed(w, "module."),
    "torch.compile": lambda w: prefixed(w, "_orig_mod."),
    "all wrappers": lambda w: {"state_dict": prefixed(w, "model._orig_mod.module.")},
    "module. removed everywhere": lambda w: {k.replace("module.", ""): v for k, v in w.items()},
    "older PyG": with_older_gcn_names,
}


@pytest.mark.parametrize("form", FORMS)
def test_weights_as_people_save_them(form, model, osm):
    torch.save(FORMS[form](model.state_dict()), "saved.pt")
    expected = norms(measure(model, zoo.one_graph()))
    assert norms(osm("measure", "saved.pt", *OWN_MODEL)) == pytest.approx(expected)


def test_safetensors_in_half_precision(model, osm):
    save_file(model.half().state_dict(), "weights.safetensors")
    expected = norms(measure(model.float(), zoo.one_graph()))
    assert norms(osm("measure", "weights.safetensors", *OWN_MODEL)) == pytest.approx(expected)


def test_a_file_saved_on_a_gpu(model, osm, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:1")
        torch.save(model.state_dict(), "gpu.pt")
    assert b"cuda:1" in Path("gpu.pt").read_bytes()
    expected = norms(osm("measure", "weights.pt", *OWN_MODEL))
    assert norms(osm("measure", "gpu.pt", *OWN_MODEL)) == expected


@pytest.mark.parametrize(
    ("lins", "source", "target"),
    [(("lin_l", "lin_r"), "l", "r"), (("lin_src", "lin_dst"), "src", "dst")],
)
def test_older_gat_names(lins, source, target):
    old, new = gnn.GATConv(4, 3, heads=2), gnn.GATConv(4, 3, heads=2)
    stored = {f"{name}.weight": old.lin.weight for name in lins} | {"bias": old.bias}
    stored |= {f"att_{source}": old.att_src, f"att_{target}": old.att_dst}
    load_weights(new, stored, Path("old.pt"))
    assert all(a.equal(b) for a, b in zip(old.parameters(), new.parameters(), strict=True))


def test_keys_that_do_not_fit_are_listed(model, osm):
    weights = model.state_dict() | {"conv3.bias": torch.ones(1), "conv1.bias": torch.ones(9)}
    del weights["conv2.bias"]
    torch.save({"model": weights}, "other.pt")
    message = osm("measure", "other.pt", *OWN_MODEL, code=2)
    assert "Missing from the file: conv2.bias" in message
    assert "Not in the model: conv3.bias" in message
    assert "defaults: act='relu'" in message
    assert "conv1.bias: [9] in the file, [5] in the model" in message


def test_two_sets_of_weights_are_not_chosen_between(model, osm):
    weights = model.state_dict()
    torch.save({"student": weights, "teacher": {k: 2 * v for k, v in weights.items()}}, "two.pt")
    assert "student.*, teacher.*" in osm("measure", "two.pt", *OWN_MODEL, code=2)


def test_the_activation_is_never_guessed(model, osm):
    by_default = osm("measure", "weights.pt", *OWN_MODEL)
    assert any("--model-arg act=" in note for note in by_default["notes"])
    told = osm("measure", "weights.pt", *OWN_MODEL, "--model-arg", "act=tanh")
    assert not any("--model-arg act=" in note for note in told["notes"])
    settings = {"hidden": 5, "act": "tanh", "lr": 0.1}
    torch.save({"state_dict": model.state_dict(), "hyper_parameters": settings}, "last.ckpt")
    stored = osm("measure", "last.ckpt", "--model", "net.py:Net", "--graph", "data.pt")
    assert norms(stored) == norms(told) != norms(by_default)


def test_a_constructor_gets_the_namespace_that_the_checkpoint_holds(model, osm):
    Path("wrapped.py").write_text(
        "from net import Net\n\ndef build(args):\n    return Net(6, args.hidden, 3)\n"
    )
    torch.save({"model": model.state_dict(), "args": argparse.Namespace(hidden=5)}, "args.pt")
    report = osm("measure", "args.pt", "--model", "wrapped.py:build", "--graph", "data.pt")
    assert norms(report) == pytest.approx(norms(measure(model, zoo.one_graph())))


def test_a_models_neighbours_come_before_installed_modules(model, monkeypatch):
    for folder in ("installed", "project"):
        Path(folder).mkdir()
        Path(folder, "own_helpers.py").write_text(f"def where():\n    return {folder!r}\n")
    monkeypatch.syspath_prepend(Path("installed").resolve())
    Path("project/model.py").write_text("from own_helpers import where\n")
    assert find_constructor("project/model.py:where")() == "project"


def test_a_matrix_that_training_chose_needs_no_option(model, osm):
    Path("gin.py").write_text(DENSE_GIN)
    own = ["--model", "gin.py:Net"]
    trained = osm("train", "--graph", "data.pt", *own, "--epochs", 2, "--out", "own.pt")
    assert osm("measure", "own.pt", *own)["tables"]["layers"] == trained["tables"]["layers"]
    torch.save(find_constructor("gin.py:Net")().state_dict(), "gin.pt")
    assert "--adjacency" in osm("measure", "gin.pt", *own, "--graph", "data.pt", code=2)


def test_the_features_are_scaled_as_told(model, osm):
    torch.save(find_constructor("net.py:Net")(4, 5, 3).state_dict(), "words.pt")
    data = zoo.one_graph()
    np.savez("words.npz", edge_index=data.edge_index, x=np.ones((20, 4)), y=data.y)
    command = ["measure", "words.pt", *OWN_MODEL[:-1], "words.npz"]
    for flag, entry in [("--normalize-features", 0.25), ("--no-normalize-features", 1)]:
        report = osm(*command, flag)
        assert norms(report)[0] == pytest.approx(entry * 80**0.5)
        assert not any("--normalize-features" in note for note in report["notes"])


def test_scores_are_on_the_split_that_is_given(model, osm):
    parts = np.arange(20) % 4
    np.savez("split.npz", train_mask=parts > 1, val_mask=parts == 1, test_mask=parts == 0)
    data = zoo.one_graph()
    is_right = model.eval()(data.x, data.edge_index).argmax(1) == data.y
    summary = osm("measure", "weights.pt", *OWN_MODEL, "--split", "split.npz")["summary"]
    assert summary["test_accuracy"] == pytest.approx(is_right[parts == 0].float().mean().item())


TYPED_SOURCE = """
from torch_geometric.nn import GraphSAGE, to_hetero


def build(metadata, in_channels, out_channels):
    return to_hetero(GraphSAGE(in_channels, 4, 2, out_channels), metadata)
"""


def test_a_heterogeneous_model_from_files(model, osm):
    Path("typed.py").write_text(TYPED_SOURCE)
    data = zoo.papers_and_authors()
    typed = find_constructor("typed.py:build")(data.metadata(), -1, zoo.CLASSES)
    typed(data.x_dict, data.edge_index_dict)
    torch.save(typed.state_dict(), "typed.pt")
    torch.save(data, "papers.pt")
    report = osm("measure", "typed.pt", "--model", "typed.py:build", "--graph", "papers.pt")
    assert norms(report) == pytest.approx(norms(measure(typed, data)))
    assert len(report["tables"]["layers"]) == 6
    assert "accuracy" in report["summary"]


def test_weights_without_a_model(model, osm):
    message = osm("measure", "weights.pt", "--graph", "data.pt", code=2)
    assert "conv1.lin.weight [5, 6]" in message
    assert "osm measure weights.pt --model net.py:Net --graph data.pt" in message


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_no_code_runs_from_a_file(model, osm):
    torch.save({"model": model.state_dict(), "extra": Payload()}, "code.pt")
    assert "could run code" in osm("measure", "code.pt", *OWN_MODEL, code=2)
    assert not Path("ran").exists()
    torch.save(torch.nn.Linear(2, 2), "whole.pt")
    assert "model.state_dict()" in osm("measure", "whole.pt", *OWN_MODEL, code=2)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--model net.py:Broken --model-arg hidden=5 --graph data.pt", "net.py:20: RuntimeError"),
        ("--model net.py:Net --graph data.pt", "--model-arg hidden=VALUE"),
        ("--model net.py:Net --model-arg hiden=5 --graph data.pt", "Did you mean hidden"),
        ("--model net.py:Net --model-arg hidden --graph data.pt", "key=value"),
        ("--model net.py:Net --model-arg hidden=wide --graph data.pt", "net.py:11: TypeError"),
        ("--model net.py:Nett --graph data.pt", "Did you mean Net"),
        ("--model nets.py:Net --graph data.pt", "nets.py does not exist"),
        ("--model gcn --graph data.pt", "FILE.py:NAME"),
        ("--model no_such.module:Net --graph data.pt", "No module named"),
        ("--model net.py:Net --model-arg hidden=5", "Add --graph"),
        ("--model net.py:Net --model-arg hidden=5 --graph karate", "do not fit"),
    ],
)
def test_bad_input(options, words, model, osm):
    assert words in osm("measure", "weights.pt", *options.split(), code=2)


@pytest.mark.parametrize("name", ["a.pt", "a.npz", "a.safetensors"])
@pytest.mark.parametrize("content", [None, b"", b"some text\n" * 9, "half"])
def test_files_that_cannot_be_read(name, content, model, osm):
    whole = Path("weights.pt").read_bytes()
    if content is not None:
        Path(name).write_bytes(whole[: len(whole) // 2] if content == "half" else content)
    assert name in osm("measure", name, *OWN_MODEL, code=2)


def test_model_arguments_are_literals():
    given = ["a=1", "b=1e-3", "c=[64, 32]", "d=true", "e=None", "drop-out=.5", "g=exit()"]
    expected = {"a": 1, "b": 1e-3, "c": [64, 32], "d": True, "e": None, "drop_out": 0.5}
    assert parse_model_args(given) == expected | {"g": "exit()"}


@pytest.mark.parametrize(
    "options",
    [
        "--graph sbm:n=60 --depth 3 --seed 4",
        "--graph sbm:n=60 --model gat --rewire fosr:edges=5",
        "--graph sbm:n=60 --rewire virtual-node",
        "--graph data.pt --model net.py:Net --model-arg hidden=5",
    ],
)
def test_our_checkpoint_gives_the_numbers_that_training_printed(options, model, osm):
    trained = osm("train", *options.split(), "--epochs", 3, "--out", "own.pt")
    again = ["--model", "net.py:Net"] * ("net.py" in options)
    if again:
        assert "never run unasked" in osm("measure", "own.pt", code=2)
    measured = osm("measure", "own.pt", *again)
    assert measured["tables"]["layers"] == trained["tables"]["layers"]
    assert measured["summary"].items() <= trained["summary"].items()
    assert "test_accuracy" in measured["summary"]


def test_a_changed_dataset_is_noticed(model, osm):
    osm("train", "--graph", "data.pt", "--epochs", 2, "--out", "own.pt")
    torch.save(zoo.one_graph(seed=1), "data.pt")
    assert "has changed since" in osm("measure", "own.pt", code=2)
    notes = osm("measure", "own.pt", "--graph", "data.pt")["notes"]
    assert any("not the data that the model was trained on" in note for note in notes)
    Path("data.pt").unlink()
    assert "name it with --graph" in osm("measure", "own.pt", code=2)


SAVERS = {
    "states.npz": lambda states, path: np.savez(path, **states),
    "states.safetensors": save_file,
    "states.pt": torch.save,
    "list.pt": lambda states, path: torch.save([states[f"h{k}"] for k in range(12)], path),
}


@pytest.mark.parametrize("name", SAVERS)
def test_saved_embeddings_in_natural_order(name, model, osm):
    SAVERS[name]({f"h{k}": torch.full((20, 5), k + 1.0) for k in reversed(range(12))}, name)
    rows = osm("measure", name, "--graph", "data.pt")["tables"]["layers"]
    assert [(row["layer"], row["norm"]) for row in rows] == [
        (k, pytest.approx(10 * (k + 1))) for k in range(12)
    ]
    assert "--graph" in osm("measure", name, code=2)
    assert "34 nodes" in osm("measure", name, "--graph", "karate", code=2)


def test_embeddings_in_python_end_in_logits():
    data = zoo.one_graph()
    report = measure([data.x, torch.rand(20, 9), torch.rand(20, zoo.CLASSES)], data)
    assert report.summary["erank"] == report.tables["layers"].rows[1]["erank"]
    with pytest.raises(InputError, match="cannot be measured"):
        measure(3, data)
