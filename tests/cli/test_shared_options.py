"""What every command gets from `cli.common`, shown on a command that does no work."""

import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated

import pytest
import typer

from oversmooth_cli.cli import app
from oversmooth_cli.cli.common import Common, command
from oversmooth_cli.cli.main import run
from oversmooth_cli.errors import InputError
from oversmooth_cli.report import Finding, Report, Table


@pytest.fixture
def osm(monkeypatch, capfd, tmp_path):
    """Runs `osm measure` with these arguments. `during` is called as its work."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OSM_DATA_DIR", raising=False)

    def invoke(*arguments, during=lambda: None):
        worked = []

        @command()
        def measure(
            common: Common,
            file: Annotated[Path | None, typer.Argument()] = None,
            model: list[str] | None = None,
            out: Path | None = None,
        ) -> Report:
            worked.append(common)
            during()
            layers = Table([{"layer": 0, "erank": 9.0}, {"layer": 1, "erank": 1.5}])
            finding = Finding("rank-collapse", 1, "Low.", "Add a skip.")
            settings = {"graph": common.graph or "remembered.csv"}
            return Report("measure", settings, {"erank": 1.5}, {"layers": layers}, [finding])

        application = typer.Typer()
        application.callback()(app.osm)
        application.command()(measure)
        monkeypatch.setattr(app, "build_app", lambda: application)
        code = run(["measure", *arguments])
        out, err = capfd.readouterr()
        return SimpleNamespace(code=code, out=out, err=err, worked=worked)

    return invoke


def raising(error):
    def during():
        raise error

    return during


def assert_one_message(result, cause):
    assert result.code == 2
    assert result.err.startswith("Error: ")
    assert result.err.count("\n") == 1
    assert cause in result.err


def test_findings_alone_never_fail_a_run(osm):
    result = osm("--dataset", "cora", "--format", "JSON")
    assert (result.code, result.err) == (0, "")
    assert json.loads(result.out)["settings"] == {"graph": "cora"}


def test_a_failed_gate_exits_3_and_is_named_in_the_log(osm):
    result = osm("--fail-if", "erank<1", "--fail-if", "erank<2", "--format", "csv", "--junit", "j")
    assert (result.code, result.err) == (3, "Gate failed: erank<2: 1.5\n")
    assert result.out == "layer,erank\n0,9.0\n1,1.5\n"
    assert 'failures="1"' in Path("j").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--grahp cora", "--graph"),
        ("--seed", "requires an argument"),
        ("--seed -1", "--seed"),
        ("--threads 0", "--threads"),
        ("--format jsno", "Did you mean json"),
        ("--fail-if erank", "not a gate"),
        ("--fail-on collapse", "Did you mean rank-collapse"),
        ("--fail-on over-squashing", "never finds"),
        ("--baseline absent.json", "does not exist"),
        ("--plot a.jpg", ".png"),
        ("--out absent/a.pt", "no folder"),
        ("--out .", "a folder"),
        (f"--junit {os.devnull}", "not a regular file"),
        (f"--out {'a' * 300}", "cannot be written"),
        ("--out a.png --plot ./a.png", "both name"),
    ],
)
def test_a_mistake_is_found_before_the_work(osm, arguments, cause):
    result = osm(*arguments.split())
    assert_one_message(result, cause)
    assert (result.worked, result.out, list(Path().iterdir())) == ([], "", [])


@pytest.mark.parametrize(
    "arguments",
    [
        "net.py --out net.py",
        "--graph net.py --junit ./net.py",
        "--graph net.py:header=true --out net.py",
        "--features net.py --out soft",
        "--labels soft --out net.py",
        "--graph net.py --out hard",
        "--model gcn --model net.py:Net --out net.py",
        "--model net:Net --out net.py",
        "--graph TU --out TU/raw/edges.txt",
        "--graph tu:TU --data-dir . --out TU/raw/edges.txt",
    ],
)
def test_an_output_never_replaces_an_input(osm, arguments):
    Path("TU/raw").mkdir(parents=True)
    Path("TU/raw/edges.txt").write_text("0, 1")
    Path("net.py").write_text("precious")
    Path("soft").symlink_to("net.py")
    Path("hard").hardlink_to("net.py")
    result = osm(*arguments.split())
    assert_one_message(result, "would replace an input")
    assert not result.worked


def test_an_input_that_only_the_checkpoint_names_is_kept_too(osm):
    Path("remembered.csv").write_text("precious")
    assert_one_message(osm("--junit", "remembered.csv"), "would replace an input")
    assert Path("remembered.csv").read_text() == "precious"


def test_an_earlier_output_may_be_replaced(osm):
    Path("gates.xml").write_text("old")
    assert osm("--data-dir", ".", "--junit", "gates.xml").code == 0
    assert Path("gates.xml").read_text().startswith("<?xml")


def test_a_mistake_found_after_the_work_does_not_lose_the_report(osm):
    result = osm("--fail-if", "ernak<2", "--format", "json", "--junit", "j")
    assert_one_message(result, "Did you mean erank")
    assert [gate["passed"] for gate in json.loads(result.out)["gates"]] == [False]
    assert 'failures="1"' in Path("j").read_text()
    result = osm("--table", "layer")
    assert_one_message(result, "Did you mean layers")
    assert "9.00" in result.out


def test_what_a_model_prints_stays_out_of_the_report(osm):
    result = osm("--format", "json", during=lambda: (print("epoch 1"), os.write(1, b"worker")))
    assert json.loads(result.out)["command"] == "measure"
    assert result.err == "epoch 1\nworker"


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (InputError("No node [b]\x1b[2J."), "No node [b]\\x1b[2J."),
        (MemoryError(), "Out of memory"),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), "Out of memory"),
        (SystemExit(0), "sys.exit(0)"),
    ],
)
def test_errors_that_are_the_users_to_fix(osm, error, cause):
    assert_one_message(osm(during=raising(error)), cause)


def test_a_defect_exits_1_with_its_traceback(osm):
    result = osm(during=lambda: 1 / 0)
    assert result.code == 1
    assert "ZeroDivisionError" in result.err
    assert "defect in osm" in result.err


def test_an_interrupt_is_quiet_even_when_a_library_wraps_it(osm):
    wrapped = ImportError("initialization failed")
    wrapped.__context__ = KeyboardInterrupt()
    for error in (KeyboardInterrupt(), wrapped):
        result = osm(during=raising(error))
        assert (result.code, result.out, result.err) == (130, "", "")


def test_threads_reach_a_library_that_is_already_loaded(osm):
    import torch

    before, seen = torch.get_num_threads(), []
    osm("--threads", "3", during=lambda: seen.append(sys.modules["torch"].get_num_threads()))
    assert (seen, torch.get_num_threads()) == ([3], before)
