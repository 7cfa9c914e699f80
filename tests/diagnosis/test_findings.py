"""Networks with a planted fault, through `examine`."""

import gc
import shlex
import weakref
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pytest
import torch

from oversmooth_cli.cli.main import run
from oversmooth_cli.diagnosis.advice import Adviser
from oversmooth_cli.engine import examine_checks
from oversmooth_cli.engine.examine import examine
from oversmooth_cli.engine.subject import LayerState
from oversmooth_cli.graphs.graph import Graph, Split
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.report import FINDING_CODES

LABELLED = load_graph("sbm:n=300,blocks=3,degree=12,homophily=0.8,features=16,signal=2")
LABELLED = replace(
    LABELLED, splits=(Split(*np.split(np.random.default_rng(0).permutation(300), 3)),)
)
BARE = replace(LABELLED, labels=None, splits=())


@dataclass
class Toy:
    """`step(x, dad, layer)` for each layer, and then `head(x)`."""

    graph: Graph
    step: Any
    depth: int = 12
    head: Any = None
    operator: Any = "dad"
    runs: int = 0

    @property
    def features(self):
        return torch.tensor(self.graph.features)

    def run(self, features=None, observe=None):
        self.runs += 1
        a = torch.tensor(self.graph.adjacency.to_scipy().toarray()) + torch.eye(
            self.graph.num_nodes
        )
        dad = (a / torch.outer(a.sum(0), a.sum(0)).sqrt()).float()
        x = self.features if features is None else features
        observe(LayerState(0, "input", x))
        for layer in range(1, self.depth + 1):
            x = self.step(x, dad, layer)
            observe(LayerState(layer, "step", x))
        return x if self.head is None else self.head(x)


def smooth(x, dad, layer):
    return dad @ x


def found(subject, **options):
    return {finding.code: finding.layer for finding in examine(subject, **options).findings}


def side_by_side(graph, copies):
    shift = graph.num_nodes * np.arange(copies)
    arcs = np.concatenate([graph.edge_index + start for start in shift], axis=1)
    features = np.random.default_rng(0).standard_normal((graph.num_nodes * copies, 16), np.float32)
    return Graph(graph.num_nodes * copies, arcs, features=features)


def test_a_sound_network_has_no_finding_and_runs_once():
    subject = Toy(LABELLED, smooth, depth=2)
    seen = examine(subject)
    assert (seen.findings, subject.runs) == ([], 1)
    assert seen.conclusion.startswith("No harm from depth up to layer 2")
    assert [row["layer"] for row in seen.layers.rows] == [0, 1, 2]
    assert seen.summary == {k: v for k, v in seen.layers.rows[-1].items() if k in seen.summary}


def test_oversmoothing_starts_where_the_states_align():
    def averaged_at_five(x, dad, layer):
        return torch.linalg.matrix_power(dad, 200) @ x if layer == 5 else x

    assert found(Toy(BARE, averaged_at_five)) == {"oversmoothing": 5}


def test_rank_collapse_is_found_though_the_energies_look_fine():
    def one_direction_at_four(x, dad, layer):
        return x[:, :1] * torch.arange(1.0, 17) if layer == 4 else x

    seen = examine(Toy(BARE, one_direction_at_four))
    assert [(each.code, each.layer) for each in seen.findings] == [("rank-collapse", 4)]
    assert seen.summary["dirichlet_norm"] > 0.3
    assert "trust the rank" in seen.findings[0].message


@pytest.mark.parametrize(("factor", "code"), [(0.03, "vanishing-norm"), (30, "exploding-norm")])
def test_a_change_of_scale_is_not_taken_for_smoothing(factor, code):
    seen = examine(Toy(BARE, lambda x, dad, layer: factor * x))
    codes = [finding.code for finding in seen.findings]
    assert codes == [code, "vanishing-gradients"][: 1 + (factor < 1)]
    assert any("because the norm does" in note for note in seen.notes) == (factor < 1)


def test_a_dead_network_is_found_from_the_layer_that_drops_the_features():
    def bias_only_at_three(x, dad, layer):
        return 0 * x + torch.arange(16.0) if layer == 3 else x

    seen = examine(Toy(LABELLED, bias_only_at_three))
    assert (seen.findings[0].code, seen.findings[0].layer) == ("dead-network", 3)
    assert {each.code: each.layer for each in seen.findings}["vanishing-gradients"] == 2
    assert "dead network" in seen.findings[-1].message
    assert seen.conclusion.startswith("Depth is hurting")


def test_an_output_that_a_bias_dominates_is_not_dead():
    seen = examine(Toy(BARE, lambda x, dad, layer: x + 300 * (layer == 1)))
    assert 1e-3 < seen.evidence[0].output_effect < 1e-2
    assert [finding.code for finding in seen.findings] == ["oversmoothing"]


def test_a_model_without_features_is_not_called_dead():
    own = torch.tensor(BARE.features)
    blank = replace(BARE, features=0 * BARE.features)
    assert found(Toy(blank, lambda x, dad, layer: dad @ x if layer > 1 else own, 40)).keys() == {
        "oversmoothing"
    }


def test_the_gradient_ratio_is_that_of_the_chain_rule():
    (evidence,) = examine(Toy(BARE, lambda x, dad, layer: 0.5 * x), thorough=True).evidence
    ratios = [reading.gradient for reading in evidence.hidden]
    assert ratios == pytest.approx(0.5 ** np.arange(11, -1, -1))


def test_a_backward_pass_that_is_too_large_is_left_out_and_said_so(monkeypatch):
    monkeypatch.setattr(examine_checks, "MAX_BACKWARD_BYTES", 1000)
    seen = examine(Toy(BARE, lambda x, dad, layer: 0.03 * x))
    assert [finding.code for finding in seen.findings] == ["vanishing-norm"]
    assert any("Gradients were not checked" in note for note in seen.notes)


def test_overflow_is_non_finite_from_its_layer_and_names_the_cause():
    seen = examine(Toy(LABELLED, lambda x, dad, layer: 1e10 * x, head=lambda x: x[:, :3]))
    assert {each.code: each.layer for each in seen.findings} == {
        "non-finite": 4,
        "exploding-norm": 2,
    }
    assert set(seen.summary.values()) == {None}


def test_components_do_not_hide_collapse():
    seen = examine(Toy(side_by_side(load_graph("clique:n=6"), 30), smooth))
    assert seen.summary["erank"] > 10
    assert [finding.code for finding in seen.findings] == ["oversmoothing"]
    assert any("30 components" in note for note in seen.notes)


def test_isolated_nodes_do_not_count_as_smoothed():
    features = BARE.features.copy()
    features[2:] *= 1000
    assert (
        found(Toy(Graph(300, np.array([[0, 1], [1, 0]]), features=features), lambda x, *_: x)) == {}
    )
    assert found(Toy(Graph(300, np.empty((2, 0), int), features=features), smooth)) == {}


def test_smoothing_within_graphs_is_a_fault_only_if_the_graphs_become_alike_too():
    graphs = replace(side_by_side(load_graph("clique:n=6"), 30), graph_index=np.arange(180) // 6)
    seen = examine(Toy(graphs, smooth))
    assert seen.findings == []
    assert any("across the graphs" in note for note in seen.notes)
    assert found(Toy(graphs, lambda x, dad, layer: 0.3 * dad @ x + 1)).keys() >= {"oversmoothing"}


def test_a_rank_of_one_that_carries_two_classes_is_no_fault():
    labels = np.arange(300) % 2
    features = BARE.features.copy()
    features[:, 0] = 4 * labels - 2
    graph = replace(LABELLED, features=features, labels=labels)

    def keep_the_signal(x, dad, layer):
        return x * torch.tensor([1.0] + [0.6] * 15)

    assert found(Toy(replace(graph, labels=None), keep_the_signal)).keys() == {"rank-collapse"}
    for head in (None, lambda x: x[:, 0]):
        seen = examine(Toy(graph, keep_the_signal, head=head))
        assert seen.findings == []
        assert any("not a fault" in note for note in seen.notes)
    assert seen.summary["test_accuracy"] == 1


def test_a_network_that_fails_from_its_first_layer_is_held_against_the_smoothed_input():
    labels, features = np.arange(300) // 150, np.random.default_rng(1).standard_normal((300, 16))
    features[:, 0] += 1.3 * (labels - 0.5)
    graph = replace(load_graph("sbm:n=300,blocks=2,degree=20,homophily=0.95"), features=features)
    assert (graph.labels == labels).all()
    seen = examine(
        Toy(graph, lambda x, dad, layer: x[:, :1].expand(-1, 16), head=lambda x: x[:, 0])
    )
    (evidence,) = seen.evidence
    assert evidence.model_score > max(each.probe_score for each in evidence.readings) - 0.05
    assert evidence.smoothed_score > 0.9
    assert [finding.code for finding in seen.findings] == ["rank-collapse"]


@pytest.mark.parametrize(("held_out", "sign"), [(3, 1), (100, -1)])
def test_neither_few_labels_nor_a_bad_head_are_blamed_on_depth(held_out, sign):
    labels, features = np.arange(300) % 2, BARE.features.copy()
    features[:, 0] = 4 * labels - 2
    split = Split(np.arange(100), np.r_[100 : 100 + held_out, 210], np.arange(250, 300))
    graph = replace(BARE, features=features, labels=labels, splits=(split,))
    seen = examine(Toy(graph, lambda x, *_: x[:, :1].expand(-1, 16), head=lambda x: sign * x[:, 0]))
    assert (seen.findings == []) if sign == 1 else ("undertrained" in seen.conclusion)


def test_a_narrow_state_or_input_has_not_collapsed():
    assert found(Toy(BARE, lambda x, dad, layer: x[:, :1])) == {}
    one_column = replace(BARE, features=BARE.features[:, :1])
    assert found(Toy(one_column, lambda x, dad, layer: x[:, :1].expand(-1, 16))) == {}


def test_the_test_labels_have_no_say():
    labels = LABELLED.labels.copy()
    labels[LABELLED.splits[0].test] = 0
    first, second = (
        examine(Toy(graph, smooth, 60, head=lambda x: x[:, :3]))
        for graph in (LABELLED, replace(LABELLED, labels=labels))
    )
    assert first.summary["test_accuracy"] != second.summary["test_accuracy"]
    assert first.findings
    assert repr(first.evidence) == repr(second.evidence)


def test_logits_are_listed_but_not_judged():
    class EndsInLogits(Toy):
        def run(self, features=None, observe=None):
            logits = super().run(features, observe)[:, :1].expand(-1, 16)
            observe(LayerState(self.depth + 1, "last", logits, is_output=True))
            return logits

    seen = examine(EndsInLogits(BARE, smooth, depth=1))
    assert seen.layers.rows[2]["erank"] == pytest.approx(1)
    assert (seen.findings, seen.summary["erank"]) == ([], seen.layers.rows[1]["erank"])


def test_stored_states_are_replayed_once():
    subject = Toy(BARE, smooth, depth=40)
    subject.replays = True
    assert (found(subject).keys(), subject.runs) == ({"oversmoothing"}, 1)


def test_each_node_type_has_its_own_rows_and_findings():
    class TwoTypes(Toy):
        def graph_of(self, node_type):
            return Graph(40, np.empty((2, 0), int)) if node_type == "tag" else self.graph

        def run(self, features=None, observe=None):
            def both(state):
                observe(replace(state, node_type="item"))
                tags = state.values[:40] * 0.1**state.layer + 1
                observe(replace(state, values=tags, node_type="tag"))

            return {"item": super().run(features, both)}

    seen = examine(TwoTypes(BARE, lambda x, *_: x, depth=4))
    assert [row["node_type"] for row in seen.layers.rows] == ["item"] * 5 + ["tag"] * 5
    assert [row["dirichlet"] is None for row in seen.layers.rows] == [False] * 5 + [True] * 5
    assert {(f.code, f.evidence["node_type"]) for f in seen.findings} == {("oversmoothing", "tag")}


def test_a_state_is_dropped_once_measured():
    states = []

    def step(x, dad, layer):
        assert all(state() is None for state in states[:-1])
        states.append(weakref.ref((x := x + 0.0).untyped_storage()))
        return x

    gc.disable()
    try:
        assert found(Toy(LABELLED, step)) == {}
    finally:
        gc.enable()


def test_brief_gives_the_same_summary_and_findings():
    full, brief = (examine(Toy(LABELLED, smooth, 60), brief=flag) for flag in (False, True))
    assert full.findings
    assert (full.summary, full.findings) == (brief.summary, brief.findings)


@pytest.mark.parametrize("trainable", [False, True])
def test_every_piece_of_advice_names_a_command_that_runs(trainable, capsys):
    adviser = Adviser({"graph": "sbm:n=40"}, trainable)
    commands = {adviser.advise(code, 3, None).split("`")[1] for code in FINDING_CODES[:7]}
    for command in commands:
        assert run([*shlex.split(command)[1:], *(["--epochs", "1"] if trainable else [])]) == 0
