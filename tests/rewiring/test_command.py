"""`osm rewire` and its Python entry points."""

import json
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest

from oversmooth_cli.cli.main import run
from oversmooth_cli.curvature import cores, diameter
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.rewiring import pictures
from oversmooth_cli.workflows.edge_curvature import edge_curvature
from oversmooth_cli.workflows.rewire import rewire
from tests.curvature import direct
from tests.curvature.direct import adjacency_of


def test_the_report_of_a_file_uses_its_names(tmp_path, capsys):
    network = nx.relabel_nodes(nx.barbell_graph(5, 0), lambda node: f"n[{node}]")
    nx.write_edgelist(network, tmp_path / "edges.txt", data=False)
    arguments = "rewire --format json --top all --curvature ollivier --curvature resistance"
    assert run([*arguments.split(), "--graph", str(tmp_path / "edges.txt")]) == 0
    report = json.loads(capsys.readouterr().out)
    rows, summary = report["tables"]["edges"], report["summary"]
    assert rows[0] == {
        "u": "n[4]",
        "v": "n[5]",
        "ollivier": pytest.approx(direct.ollivier(network, "n[4]", "n[5]", 0.5)),
        "resistance": pytest.approx(1),
        "commute_time": pytest.approx(42),
    }
    assert len(rows) == summary["edges"] == 21
    assert (np.diff([row["ollivier"] for row in rows]) > -1e-10).all()
    total = nx.effective_graph_resistance(network)
    assert summary["total_resistance"] == pytest.approx(total)
    assert summary["mean_commute_time"] == pytest.approx(42 * total / 45)
    assert summary["far_commute_time"] == pytest.approx(42 * (1 + 2 * 2 / 5))
    assert (summary["diameter"], summary["components"]) == (3, 1)


def test_the_top_edges_are_the_start_of_all_and_high_resistance_comes_first():
    every, top = (rewire("karate", curvature="resistance", top=n) for n in ("all", 7))
    assert top.tables["edges"].rows == every.tables["edges"].rows[:7]
    assert (np.diff([row["resistance"] for row in every.tables["edges"].rows]) < 1e-10).all()


def test_a_measure_asked_for_twice_gets_two_columns():
    row = rewire("karate", curvature=["ollivier", "ollivier:alpha=0"]).tables["edges"].rows[0]
    for column, alpha in (("ollivier", 0.5), ("ollivier_alpha_0", 0)):
        expected = direct.ollivier(nx.karate_club_graph(), row["u"], row["v"], alpha)
        assert row[column] == pytest.approx(expected)


def test_a_fully_adjacent_step_has_the_figures_of_the_complete_graph():
    after, clique = (
        rewire("path:n=9", method="fully-adjacent").summary,
        rewire("clique:n=9").summary,
    )
    for name in clique.keys() - {"tightest"}:
        assert after[f"{name}_after"] == pytest.approx(clique[name])


def test_estimates_say_so(monkeypatch):
    monkeypatch.setattr(cores, "DENSE_FLOPS", 0)
    monkeypatch.setattr(diameter, "MOST_ARC_VISITS", 0)
    report = rewire("cycle:n=60", curvature="resistance", method="fosr:edges=0")
    assert (
        abs(report.summary["total_resistance"] - 17_995)
        < 3 * report.summary["total_resistance_std"]
    )
    assert report.tables["edges"].rows[0]["resistance_std"] > 0
    assert "30 or more" in report.notes[0]
    assert "standard error" in report.notes[1]
    assert "beyond its error" in report.conclusion
    assert report.summary["diameter_at_most"] > 30
    assert "±" in report.render()
    with pytest.warns(UserWarning, match="standard error"):
        edge_curvature(nx.cycle_graph(60), "resistance")


def test_a_rewiring_that_does_harm_is_called_so():
    assert "less well connected" in rewire("clique:n=8", method="borf:add=0,remove=3").conclusion


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Name a graph"),
        ("--graph karate --top 0", "--top"),
        ("--graph karate --curvature forman", "balanced"),
        ("--graph karate --method sdrf:steps=many", "whole number"),
        ("--graph karate --method sdrf --out graph.xlsx", ".npz"),
    ],
)
def test_bad_input(arguments, message, capsys):
    assert run(["rewire", *arguments.split()]) == 2
    assert message in capsys.readouterr().err


def test_the_output_never_replaces_the_input(tmp_path):
    path = tmp_path / "edges.csv"
    path.write_text("u,v\n0,1\n1,2\n")
    with pytest.raises(ValueError, match="replace an input"):
        rewire(f"{path}:directed=false", method="fosr", out=path)
    assert path.read_text() == "u,v\n0,1\n1,2\n"


def test_the_command_imports_no_torch(tmp_path):
    arguments = [
        "rewire",
        "--graph",
        "karate",
        "--method",
        "fosr",
        "--out",
        str(tmp_path / "a.npz"),
    ]
    code = "import sys; from oversmooth_cli.cli.main import run; "
    code += f"sys.exit(run({arguments}) or 'torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


@pytest.mark.parametrize("method", ["sdrf", "virtual-node", "fully-adjacent"])
def test_the_drawing_holds_the_edits(method, tmp_path):
    report = rewire("barbell", method=method, figures=True)
    drawing = report.figures[0].panels[0]
    assert drawing.edges.shape == (2, 91)
    assert drawing.removed.shape[1] == report.summary["removed"]
    if method != "fully-adjacent":
        assert drawing.added.shape[1] == report.summary["added"]
        assert list(report.figures[1].panels[0].samples) == ["before", "after"]
    lengths = np.linalg.norm(np.subtract(*drawing.positions[drawing.edges]), axis=1)
    assert lengths.max() < 0.5 * np.ptp(drawing.positions, axis=0).max()
    report.plot(tmp_path / "figure.svg")


def test_a_large_graph_is_drawn_around_its_tightest_edge(monkeypatch):
    monkeypatch.setattr(pictures, "MOST_NODES", 1000)
    report = rewire("ba:n=2000,m=2", method="fosr", figures=True)
    drawing = report.figures[0].panels[0]
    assert len(drawing.positions) == 200
    assert drawing.added.shape[1] >= 10
    assert drawing.values.min() == report.summary["tightest"]


def test_edge_curvature_follows_the_given_order():
    network = nx.karate_club_graph()
    sets = direct.neighbour_sets(adjacency_of(network))
    arcs = np.random.default_rng(0).permutation(adjacency_of(network).arcs, axis=1)
    expected = [direct.forman(sets, *arc) for arc in arcs.T]
    named = nx.MultiDiGraph((f"n{u}", f"n{v}") for u, v in arcs.T)
    for given in (arcs, arcs.T, arcs * 10**12 - 5, arcs.tolist(), Graph(40, arcs)):
        np.testing.assert_allclose(edge_curvature(given), expected, atol=1e-12)
    expected = [direct.forman(sets, int(u[1:]), int(v[1:])) for u, v in named.edges()]
    np.testing.assert_allclose(edge_curvature(named), expected, atol=1e-12)
    looped = edge_curvature([(0, 1), (1, 1), (1, 0)], "resistance")
    np.testing.assert_allclose(looped, [1, np.nan, 1])
