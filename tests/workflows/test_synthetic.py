import json

import networkx as nx
import numpy as np
import pytest
import torch

from oversmooth_cli.cli.main import run
from oversmooth_cli.engine import untrained, untrained_runs
from oversmooth_cli.engine.untrained import Untrained
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.metrics.evaluate import layer_metrics
from oversmooth_cli.models import MODELS
from oversmooth_cli.models.architecture import Architecture
from oversmooth_cli.models.topology import Topology
from oversmooth_cli.report import Noise
from oversmooth_cli.workflows.synthetic import synthetic

GRAPH = load_graph("ba:n=10,m=2")
CPU = torch.device("cpu")


def rows_of(**options):
    return synthetic(**options).tables["layers"].rows


def codes_of(report):
    return [finding.code for finding in report.findings]


def dense_operator(name):
    a = GRAPH.adjacency.to_scipy().toarray()
    looped, eye = a + np.eye(10), np.eye(10)
    degree, laplacian = looped.sum(1), eye - a / a.sum(1)[:, None]
    return {
        "dad": looped / np.sqrt(np.outer(degree, degree)),
        "da": looped / degree[:, None],
        "laplacian": eye - 0.5 * laplacian,
        "taubin": (eye - laplacian / (0.1 - 1 / 0.6307)) @ (eye - 0.6307 * laplacian),
    }[name]


@pytest.mark.parametrize("operator", ["dad", "da", "laplacian", "taubin"])
def test_the_table_is_the_median_of_the_formula_written_out(operator):
    by_seed = []
    for seed in range(3):
        random = np.random.default_rng(seed)
        x = random.standard_normal((10, 8))
        for _ in range(6):
            x = np.tanh(dense_operator(operator) @ x @ random.normal(0, 0.5, (8, 8)))
        by_seed.append(layer_metrics(x, GRAPH.edge_index, operator=operator))
    last = rows_of(operator=operator, weights=0.5, act="tanh", depth=6, width=8, seeds=3)[6]
    for name in by_seed[0]:
        assert last[name] == pytest.approx(np.median([each[name] for each in by_seed]))


@pytest.mark.parametrize(("weights", "act"), [(1.0, "leaky-relu"), (0.05, "tanh")])
def test_thousands_of_layers_keep_the_true_norm(weights, act):
    random = np.random.default_rng(0)
    x, log_norm, dad = random.standard_normal((10, 16)), 0.0, dense_operator("dad")
    for _ in range(3000):
        x = dad @ x @ random.normal(0, weights, (16, 16))
        if act == "leaky-relu":
            x = np.where(x > 0, x, 0.01 * x)
        elif log_norm > -20:
            x = np.tanh(x * 10**log_norm) / 10**log_norm
        log_norm += np.log10(np.linalg.norm(x))
        x /= np.linalg.norm(x)
    report = synthetic(weights=weights, act=act, depth=3000, width=16, seeds=1)
    last = report.tables["layers"].rows[-1]
    assert abs(log_norm) > 1000
    assert last["log10_norm"] == pytest.approx(log_norm, abs=1e-6)
    assert last["erank"] == pytest.approx(1)
    assert isinstance(last["mu_norm"], Noise)
    assert codes_of(report)[0] == ("exploding-norm" if weights == 1 else "vanishing-norm")
    json.dumps(report.to_dict(), allow_nan=False)


@pytest.mark.parametrize("model", ["gcn", "gat", "sage", "gin", "gcnii", "g2"])
@pytest.mark.parametrize("std", [1e-4, 1e4])
def test_carrying_the_scale_aside_changes_nothing(monkeypatch, model, std):
    design = Architecture(model, depth=10, width=8, act="elu", bias=False)
    subject = Untrained.draw(design, Topology(GRAPH), std, 0, CPU)
    outputs = []
    for window in (1000, 70):
        monkeypatch.setattr(untrained, "WINDOW", window)
        with torch.no_grad():
            outputs.append(np.ldexp(subject.run().numpy(), subject.carried[-1]))
    np.testing.assert_allclose(*outputs, rtol=1e-9, atol=1e-12 * np.abs(outputs[0]).max())


@pytest.mark.parametrize("graph", ["karate", "neighbors-match:radius=2"])
def test_states_measured_together_or_alone_give_the_same_report(monkeypatch, graph):
    options = {"graph": graph, "weights": "small", "depth": 3, "width": 4, "seeds": 1}
    together = rows_of(metrics="all", **options)
    monkeypatch.setattr(untrained_runs, "BATCH_ENTRIES", 1)
    for one, other in zip(together, rows_of(metrics="all", **options), strict=True):
        assert one == pytest.approx(other)


def test_the_grid_agrees_with_zhang_et_al():
    # Their Table 2: dirichlet, dirichlet_norm, mu, mu_norm, erank, norm.
    table = "110110 110110 001110 001110 111111 111111 101111 101111 010110 000000 000110 000000"
    report = synthetic(grid=True)
    decay = report.tables["decay"].rows
    assert "".join(str(int(row["decays"])) for row in decay) == table.replace(" ", "")
    assert report.summary == {"published_cells": 72, "agreeing_cells": 72}


def test_a_grid_that_differs_says_where():
    report = synthetic(grid=True, depth=4, seeds=1)
    assert report.summary["agreeing_cells"] < 72
    assert "Unlike there" in report.conclusion
    assert "another depth" in report.notes[-1]


def test_agreement_is_the_share_of_seeds_with_that_verdict():
    options = {"graph": GRAPH, "weights": "large", "act": "tanh", "operator": "da", "width": 22}

    def verdict(**more):
        return synthetic(metrics="erank", **options, **more).tables["decay"].rows[0]

    votes, overall = [verdict(seed=seed, seeds=1)["decays"] for seed in range(7)], verdict(seeds=7)
    assert len(set(votes)) == 2
    assert overall["agreement"] == votes.count(overall["decays"]) / 7 > 0.5


def test_a_metric_that_is_never_defined_gets_no_verdict():
    report = synthetic(metrics="mad,mad_gap", depth=5, seeds=1)
    assert [row["metric"] for row in report.tables["decay"].rows] == ["mad"]


def test_taubin_keeps_the_karate_club_from_collapsing():
    laplacian, taubin = (
        synthetic(graph="karate", operator=name, seeds=3, figures=True)
        for name in ("laplacian", "taubin")
    )
    assert (codes_of(laplacian), codes_of(taubin)) == (["oversmoothing"], [])
    collapsed, kept = (report.figures[-1].panels[-1].positions for report in (laplacian, taubin))
    assert np.ptp(collapsed) < 1e-3 < 0.5 < np.ptp(kept)
    assert not any(row["decays"] for row in taubin.tables["decay"].rows)
    assert taubin.summary["probe_score"] > 0.8


@pytest.mark.parametrize("model", MODELS.builtin_names())
def test_every_model_runs_untrained(model):
    rows = rows_of(model=model, weights=0.3, norm="batchnorm", depth=3, width=4, seeds=1)
    assert all(0 < row["norm"] < np.inf for row in rows)
    assert rows[1]["norm"] != rows[0]["norm"]


def test_the_random_state_is_left_alone_and_the_seed_decides():
    before = torch.get_rng_state()
    first, again, other = (rows_of(operator="attention", depth=2, seed=seed) for seed in (1, 1, 2))
    assert first == again != other
    assert torch.equal(before, torch.get_rng_state())


def test_a_graph_object_and_a_features_file(tmp_path):
    x = np.random.default_rng(0).standard_normal((6, 3)).astype(np.float32)
    np.save(tmp_path / "x.npy", x)
    first = rows_of(graph=nx.path_graph(6), features=tmp_path / "x.npy", depth=1, seeds=1)[0]
    assert first["norm"] == pytest.approx(np.linalg.norm(x))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"weights": "huge"}, "--weights"),
        ({"weights": "nan"}, "--weights"),
        ({"weights": 0}, "--weights"),
        ({"operator": "dda"}, "Did you mean"),
        ({"operator": "da", "model": "gcn"}, "only one"),
        ({"grid": True, "act": "relu"}, "--grid"),
        ({"depth": 0}, "--depth"),
        ({"seeds": 0}, "--seeds"),
        ({"seeds": 10_000, "depth": 10_000}, "limit"),
        ({"graph": "path:n=1000000", "width": 10_000, "depth": 1}, "limit"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        synthetic(**options)


def test_the_command_prints_its_table_and_fails_its_gate(capsys):
    assert run(["synthetic", "--depth", "60", "--seeds", "2", "--fail-on", "oversmoothing"]) == 3
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80
    assert "the nodes become alike from layer" in lines[-1]
