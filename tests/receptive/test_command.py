import json
import re
import shlex
import subprocess
import sys
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.nn import GCN, SimpleConv

from oversmooth_cli import InputError, check
from oversmooth_cli.cli.main import run
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.graphs.splits import choose_splits
from oversmooth_cli.workflows.receptive_field import receptive_field
from oversmooth_cli.workflows.train import train

NODES = 600


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A cycle whose labels lie exactly four hops away, as a user's files."""
    folder = tmp_path_factory.mktemp("a cycle")
    x = np.random.default_rng(0).standard_normal((NODES, 3))
    y = np.roll(x[:, 0], 4) + np.roll(x[:, 0], -4) > 0
    tables = {
        "graph": ["source,target", *(f"n{i},n{(i + 1) % NODES}" for i in range(NODES))],
        "features": ["node,a,b,c", *(f"n{i},{a},{b},{c}" for i, (a, b, c) in enumerate(x))],
        "labels": ["node,label", *(f"n{i},{'yes' if y[i] else 'no'}" for i in range(NODES))],
    }
    for name, lines in tables.items():
        (folder / f"{name}.csv").write_text("\n".join(lines))
    return {name: str(folder / f"{name}.csv") for name in tables}


def examined(tmp_path, sources, **training):
    train(**sources, out=tmp_path / "model.pt", **{"epochs": 30} | training)
    return receptive_field(checkpoint=tmp_path / "model.pt", samples=100)


def codes(report):
    return [finding.code for finding in report.findings]


def assert_advice_runs(text):
    (command,) = re.findall(r"`osm ([^`]*)`", text)
    assert run([*shlex.split(command), "--epochs", "1", "--jobs", "1", "--metrics", "norm"]) == 0


def test_the_recommendation_for_a_users_files(files):
    report = receptive_field(**files)
    assert report.summary["problem_radius"] == report.summary["recommended_depth"] == 4
    assert report.summary["rewiring"] == "worth-trying"
    assert report.findings == []
    assert_advice_runs(report.conclusion)


def test_a_radius_at_the_last_hop_is_only_a_lower_bound(files):
    assert "4 hops or more" in receptive_field(**files, depth=4).conclusion


@pytest.mark.parametrize(
    ("training", "code"),
    [
        ({"depth": 2}, "under-reaching"),
        ({"model": "mlp", "depth": 4}, "under-reaching"),
        ({"depth": 4}, "over-squashing"),
    ],
)
def test_a_model_that_does_not_hear_the_labels(tmp_path, files, training, code):
    report = examined(tmp_path, files, **training)
    assert codes(report) == [code]
    assert_advice_runs(report.findings[0].advice)


def test_a_model_that_solves_a_far_task_has_no_finding(files):
    class FourthRing(torch.nn.Module):
        """On a cycle, ring k + 1 is A times ring k, less ring k - 1."""

        def __init__(self):
            super().__init__()
            self.step = SimpleConv()

        def forward(self, x, edge_index):
            inner, ring = 2 * x, self.step(x, edge_index)
            for _ in range(3):
                inner, ring = ring, self.step(ring, edge_index) - inner
            return ring[:, :1]

    report = receptive_field(**files, checkpoint=FourthRing())
    assert report.summary["model_score"] == 1
    assert report.summary["influence_radius"] == pytest.approx(4)
    assert codes(report) == []


@pytest.mark.parametrize(("depth", "expected"), [(2, []), (12, ["excess-depth"])])
def test_depth_beyond_what_the_task_holds(tmp_path, depth, expected):
    report = examined(tmp_path, {"graph": "sbm"}, model="gcnii", depth=depth)
    assert codes(report) == expected
    for finding in report.findings:
        assert_advice_runs(finding.advice)


@pytest.mark.parametrize("rewire", ["virtual-node", "fully-adjacent"])
def test_rewired_influence_is_counted_in_the_hops_of_the_graph_as_given(tmp_path, rewire):
    report = examined(tmp_path, {"graph": "sbm:n=200,degree=3"}, depth=2, rewire=rewire)
    assert report.summary["nodes"] == 200
    assert report.summary["influence_reach"] > 6


def test_graph_labels_take_influence_on_the_last_state(tmp_path):
    trees = load_graph("neighbors-match:radius=2")
    rooted = examined(tmp_path, {"graph": "neighbors-match:radius=2"}, depth=1, epochs=2)
    assert codes(rooted) == ["under-reaching"]
    inner = receptive_field(checkpoint=tmp_path / "model.pt", node=1)
    assert {row["node"] for row in inner.tables["nodes"].rows if row["influence"]} == {1, 3, 4}
    pooled = replace(trees, is_root=None)
    train(pooled, depth=2, epochs=2, out=tmp_path / "pooled.pt")
    report = receptive_field(pooled, checkpoint=tmp_path / "pooled.pt")
    assert any("last step's state" in note for note in report.notes)
    assert report.summary["influence_reach"] == 2


def test_influence_by_hop_and_the_bound_against_the_full_jacobian():
    graph = load_graph("sbm:n=60,degree=3,features=5")
    torch.manual_seed(0)
    model, arcs = GCN(5, 8, 3, 3).eval(), torch.tensor(graph.edge_index)
    full = torch.autograd.functional.jacobian(
        lambda x: model(x, arcs), torch.tensor(graph.features)
    )
    influence = full.abs().sum(dim=(1, 3)).numpy()
    network = nx.from_scipy_sparse_array(graph.adjacency.to_scipy())
    distance = nx.floyd_warshall_numpy(network)
    by_hop = np.stack([(influence * (distance == hop)).sum(1) for hop in range(4)], axis=1)
    heard = by_hop[by_hop.sum(1) > 0]
    shares = (heard / heard.sum(1, keepdims=True)).mean(0)

    report = receptive_field(graph, checkpoint=model, samples="all", figures=True)
    found = [row["influence"] for row in report.tables["hops"].rows]
    np.testing.assert_allclose(found, [*shares, 0, 0, 0], 1e-5)
    assert report.summary["influence_radius"] == pytest.approx(shares @ range(4), 1e-5)
    rows = report.tables["influence"].rows
    np.testing.assert_allclose([row["jacobian"] for row in rows], by_hop.mean(0) / 5, 1e-5)
    assert all(row["jacobian"] < row["jacobian_bound"] for row in rows)
    assert [panel.title for panel in report.figures[0].panels][:2] == ["Growth", "Influence"]


def test_a_far_node_that_the_model_singles_out_is_named_with_its_bottleneck():
    """Node 12 is heard a hundred times as loudly, from across the bridge 7-8."""
    network = nx.barbell_graph(8, 0)

    class Loud(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = GCN(2, 8, 3, 2, act="tanh")

        def forward(self, x, edge_index):
            return self.inner(x * (1 + 99 * (torch.arange(16) == 12))[:, None], edge_index)

    torch.manual_seed(0)
    features = np.random.default_rng(0).standard_normal((16, 2)) / 1000
    report = receptive_field(network, features=features, checkpoint=Loud(), node=0)
    (row,) = report.tables["outliers"].rows
    assert (row["far_node"], row["path"], {row["u"], row["v"]}) == (12, [12, 8, 7, 0], {7, 8})
    assert row["curvature"] == pytest.approx(2 / 8 + 2 / 8 - 2)
    assert row["times_median"] == pytest.approx(100, rel=0.05)


def test_a_dead_model_has_no_influence_radius():
    model = GCN(16, 8, 2, 3)
    torch.nn.init.zeros_(model.convs[0].lin.weight)
    report = receptive_field("sbm:n=100,features=16", checkpoint=model)
    assert codes(report) == ["dead-network"]
    assert report.to_dict()["summary"]["influence_radius"] is None
    assert not check(report, fail_on="dead-network").passed


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"checkpoint": None}, "Add --checkpoint"),
        ({"node": "3"}, "Leave out --node"),
        ({"graph": "cycle:n=30"}, "needs the task's radius"),
    ],
)
def test_a_gate_on_a_finding_that_was_not_looked_for_is_refused(options, remedy):
    torch.manual_seed(0)
    graph = load_graph(options.get("graph", "sbm:n=100"))
    graph = replace(graph, features=np.ones((graph.num_nodes, 4), np.float32))
    report = receptive_field(**{"checkpoint": GCN(4, 16, 2, 3)} | options | {"graph": graph})
    with pytest.raises(InputError, match=remedy):
        check(report, fail_on="under-reaching")


def test_test_labels_do_not_reach_the_advice():
    graph = load_graph("sbm:n=300")
    graph = replace(graph, splits=choose_splits(graph, "random", 0))
    labels = graph.labels.copy()
    labels[graph.splits[0].test] = 0
    reports = [receptive_field(each) for each in (graph, replace(graph, labels=labels))]
    scores = [[row["probe_score"] for row in report.tables["hops"].rows] for report in reports]
    assert scores[0] == scores[1]
    assert reports[0].notes == reports[1].notes
    leaky = receptive_field(replace(graph, labels=labels), split="none")
    assert leaky.tables["hops"].rows[1]["probe_score"] < scores[0][1]


def test_one_node_by_its_name(files, capsys):
    options = ["--graph", files["graph"], "--node", "n5", "--depth", "1", "--format", "json"]
    assert run(["receptive-field", *options]) == 0
    tables = json.loads(capsys.readouterr().out)["tables"]
    assert {row["node"]: row["hop"] for row in tables["nodes"]} == {"n4": 1, "n5": 0, "n6": 1}
    assert [row["walk_mass"] for row in tables["hops"]] == pytest.approx([1 / 3, 2 / 3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "Name a graph"),
        ("--graph karate --depth 0", "--depth is 0"),
        ("--graph karate --depth 9999", "1 to 250"),
        ("--graph karate --samples many", "--samples is 'many'"),
        ("--graph karate --width -1", "--width is -1"),
        ("--graph karate --node 34", "no node '34'"),
        ("--graph karate --model net.py:Net", "Add --checkpoint"),
    ],
)
def test_bad_options(capsys, options, message):
    assert run(["receptive-field", *options.split()]) == 2
    assert message in capsys.readouterr().err


def test_without_a_model_torch_is_not_imported():
    script = (
        "import sys; from oversmooth_cli.cli.main import run;"
        "code = run(['receptive-field', '--graph', 'sbm:n=100']);"
        "sys.exit(code or 'torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
