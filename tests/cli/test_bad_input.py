"""Every command answers bad input with one message and exit code 2, and takes users' files."""

import csv
import io
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from oversmooth_cli.cli.main import run

COMMANDS = {
    "synthetic": "synthetic --depth 3 --seeds 1",
    "train": "train --epochs 2",
    "measure": "measure layers.npz",
    "rewire": "rewire",
    "receptive-field": "receptive-field --depth 2",
}
NODES = 40
NAMES = ["=1+1", "[bold]a[/b]", "<script>x</script>", "a|b", "\x1b[31mred", "007", "NA"]
NAMES += [f"Zoë {number}" for number in range(NODES - len(NAMES))]
GOOD = "--graph edges.csv --features nodes.csv --labels nodes.csv"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    random = np.random.default_rng(0)
    edges = [("source", "target"), *((NAMES[node - 1], NAMES[node]) for node in range(NODES))]
    nodes = [(name, *random.random(2), "ab"[node % 2]) for node, name in enumerate(NAMES)]
    top = [("node", "f", "g", "label")]
    tables = {
        "edges": edges,
        "nodes": top + nodes[::-1],
        "nan": [*top, (NAMES[0], "NaN", 1, "a"), *nodes[1:]],
        "short": top + nodes[1:],
        "empty": [],
        "header": edges[:1],
        "loop": [(1, 1)],
        "loops": [(1, 1), (2, 2)],
    }
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream).writerows(rows)
    np.savez(folder / "layers.npz", *random.random((3, NODES, 4)))
    (folder / "cut.npz").write_bytes((folder / "layers.npz").read_bytes()[:500])
    return folder


@pytest.fixture
def osm(folder, capsys, monkeypatch):
    monkeypatch.chdir(folder)

    def invoke(command, options):
        return run([*COMMANDS[command].split(), *options.split()]), *capsys.readouterr()

    return invoke


def assert_refused(outcome, cause):
    code, out, err = outcome
    assert (code, out) == (2, ""), err
    assert err.count("Error") == 1 and "Traceback" not in err
    assert cause.lower() in err.lower()


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--graph absent.csv", "does not exist"),
        ("--graph empty.csv", "is empty"),
        ("--graph cut.npz", "cut short"),
        ("--graph header.csv", "no edges"),
        ("--graph loops.csv", "no edges"),
        ("--graph loop.csv", "one node"),
        ("--graph edges.csv --features nan.csv", "NaN"),
        ("--graph edges.csv --features short.csv", "no row for"),
        ("--graph ba:n=1000000000", "past the limit"),
        (f"{GOOD} --seed -1", "seed"),
        (f"{GOOD} --threads 0", "threads"),
        # The graph is bad too, so these pass only if outputs are checked before any work.
        ("--graph empty.csv --plot edges.csv/figure.png", "figure.png"),
        ("--graph empty.csv --junit edges.csv/gates.xml", "gates.xml"),
    ],
)
def test_bad_input_for_every_command(osm, command, options, cause):
    assert_refused(osm(command, options), cause)


POSITIVE = {
    "synthetic": "depth width seeds",
    "train": "depth width seeds epochs lr folds batch-size jobs run-threads",
    "rewire": "top",
    "receptive-field": "depth width samples",
}
NOT_NEGATIVE = "dropout drop-edge weight-decay step-weight-decay patience lr-patience"
WRONG = [
    (command, option, value)
    for command, options in POSITIVE.items()
    for option in options.split()
    for value in (0, -1)
]
WRONG += [("train", option, -1) for option in NOT_NEGATIVE.split()]
WRONG += [
    ("train", option, value)
    for option in ("lr", "dropout", "weight-decay")
    for value in ("nan", "inf")
]
WRONG += [
    (command, option, 10**9)
    for command in ("synthetic", "train")
    for option in ("depth", "width", "seeds")
]
WRONG += [
    ("receptive-field", "depth", 10**9),
    ("synthetic", "weights", -1),
    ("synthetic", "weights", "nan"),
]


@pytest.mark.parametrize(("command", "option", "value"), WRONG)
def test_numbers_out_of_range(osm, command, option, value):
    assert_refused(osm(command, f"{GOOD} --{option}={value}"), option.split("-")[-1].rstrip("s"))


@pytest.mark.parametrize("command", ["train", "rewire"])
def test_an_output_is_checked_first_and_never_replaces_an_input(osm, command):
    suffix = ".pt" if command == "train" else ".csv"
    assert_refused(osm(command, f"--graph empty.csv --out edges.csv/new{suffix}"), f"new{suffix}")
    before = Path("nodes.csv").read_bytes()
    assert_refused(osm(command, f"{GOOD}:column=label --out nodes.csv"), "nodes.csv")
    assert Path("nodes.csv").read_bytes() == before


@pytest.mark.parametrize("command", COMMANDS)
def test_the_report_says_what_was_read(osm, command):
    code, out, err = osm(command, f"{GOOD} --format json")
    assert code == 0, err
    notes = " ".join(json.loads(out)["notes"])
    assert "40 nodes and 80 arcs" in notes and "Direction ignored" in notes


def test_node_names_stay_text(osm, tmp_path):
    def report(options):
        return osm("rewire", f"{GOOD} --top all {options}")[1]

    assert {row["u"] for row in json.loads(report("--format json"))["tables"]["edges"]} <= set(
        NAMES
    )
    terminal = report(f"--fail-if edges.balanced_forman<1 --junit {tmp_path}/gates.xml")
    assert "[bold]a[/b]" in terminal and "\x1b" not in terminal
    assert ElementTree.parse(tmp_path / "gates.xml").getroot().get("failures") == "1"
    assert "<script>x" not in report("--format html")
    assert "<script>x" not in report("--format markdown") and "a\\|b" in report("--format markdown")
    cells = [cell for row in csv.reader(io.StringIO(report("--format csv"))) for cell in row]
    assert "=1+1" not in cells and any(cell.endswith("=1+1") for cell in cells)
