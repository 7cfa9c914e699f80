"""Formats, gates and exit codes on the five real commands."""

import csv
import io
import json
import re
import shlex
from importlib.resources import files
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
import typer
from rich.cells import cell_len

from oversmooth_cli.cli.app import build_app
from oversmooth_cli.cli.main import run

SCHEMA = json.loads((files("oversmooth_cli") / "report.schema.json").read_text())

# The arguments, the first table, and a positive summary value that is worse when lower.
CASES = {
    "synthetic": ("synthetic --depth 8 --seeds 2 --metrics norm,erank", "layers", "erank"),
    "train": ("train --graph karate --epochs 5", "runs", "erank"),
    "sweep": ("train --graph karate --epochs 5 --depth 1,2 --jobs 1", "runs", "test_accuracy"),
    "measure": ("measure {checkpoint}", "layers", "erank"),
    "rewire": ("rewire --graph karate", "edges", "spectral_gap"),
    "receptive-field": (
        "receptive-field --graph karate --depth 3 --checkpoint {checkpoint}",
        "hops",
        "influence_radius",
    ),
}
every_case = pytest.mark.parametrize("case", CASES)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    from oversmooth_cli import train

    path = tmp_path_factory.mktemp("trained") / "model.pt"
    train("karate", epochs=5, out=path)
    return path


@pytest.fixture
def osm(case, checkpoint, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def invoke(options, exits=0):
        arguments = [word.format(checkpoint=checkpoint) for word in CASES[case][0].split()]
        code = run([*arguments, *options.split()])
        out, err = capsys.readouterr()
        assert code == exits, err
        return out

    return invoke


@every_case
def test_the_formats_agree(osm, case):
    report = json.loads(osm("--format json"), parse_constant=pytest.fail)
    jsonschema.validate(report, SCHEMA)
    rows = list(csv.DictReader(io.StringIO(osm("--format csv"))))
    first = report["tables"][CASES[case][1]]
    assert (len(rows), set(rows[0])) == (len(first), {key for row in first for key in row})
    text = osm("")
    assert max(map(cell_len, text.splitlines())) <= 80
    assert report["conclusion"]
    assert " ".join(text.split()).endswith(" ".join(report["conclusion"].split()))


@every_case
def test_gates_decide_the_exit_code(osm, case):
    value = CASES[case][2]
    osm(f"--fail-if {value}<0")
    osm(f"--fail-if {value}>=0 --junit gates.xml", exits=3)
    assert ElementTree.parse("gates.xml").getroot().get("failures") == "1"
    osm("--fail-if nothing_real<0", exits=2)


@every_case
def test_a_run_passes_its_own_baseline_and_fails_a_better_one(osm, case):
    report = json.loads(osm("--format json"))
    Path("same.json").write_text(json.dumps(report))
    report["summary"][CASES[case][2]] += 1
    Path("better.json").write_text(json.dumps(report))
    osm("--baseline same.json --tolerance 0")
    osm("--baseline better.json --tolerance 0", exits=3)


@pytest.mark.parametrize("case", sorted(set(CASES) - {"train"}))
def test_a_plot_is_drawn(osm):
    osm("--plot figure.svg --figure 1")
    assert ElementTree.parse("figure.svg").getroot().tag.endswith("svg")


@pytest.mark.parametrize("case", ["synthetic"])
def test_a_gate_on_a_finding(osm):
    osm("--depth 60 --fail-on oversmoothing", exits=3)
    osm("--depth 60 --fail-on exploding-norm")


COMMANDS = typer.main.get_command(build_app()).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_groups_and_examples_that_parse(name, capsys):
    assert run([name, "--help"]) == 0
    text = capsys.readouterr().out
    assert all(f" {group} " in text for group in ("Graph", "Output", "Gates", "Running"))
    examples = re.findall(
        rf"^ +osm {name}\b(.*?)(?: [>|] .*)?$", text.partition("Examples:")[2], re.M
    )
    assert len(examples) >= 2
    for example in examples:
        COMMANDS[name].make_context(name, shlex.split(example, comments=True))
