"""The states that are found equal those that each model records of itself."""

import pytest
import torch
import torch_geometric.nn as gnn
from torch import nn

from oversmooth_cli import InputError, Recorder
from oversmooth_cli.engine.foreign import subject
from tests.engine.foreign import zoo
from tests.engine.foreign.models_graph import GRAPH_MODELS, TYPED_MODELS
from tests.engine.foreign.models_plain import PLAIN_MODELS
from tests.engine.foreign.models_pyg import NODE_MODELS
from tests.engine.foreign.models_research import RESEARCH_MODELS

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")

MODELS = NODE_MODELS | PLAIN_MODELS


@pytest.mark.parametrize("name", MODELS)
def test_node_model(name):
    found = zoo.compare(MODELS[name], zoo.one_graph()).check()
    written = MODELS[name]()
    assert found.subject.operator == getattr(written, "operator", None)
    outputs = [state.layer for state in found.states if state.is_output]
    assert outputs == [found.states[-1].layer] * getattr(written, "ends_in_logits", False)
    assert found.states[0].values.equal(zoo.one_graph().x)


@pytest.mark.parametrize("nodes", [zoo.WIDTH, zoo.FEATURES], ids=["width", "features"])
@pytest.mark.parametrize("name", MODELS)
def test_as_many_nodes_as_columns(name, nodes):
    zoo.compare(MODELS[name], zoo.one_graph(nodes)).check()


@pytest.mark.parametrize("name", MODELS)
def test_as_many_edges_as_nodes_and_columns(name):
    zoo.compare(MODELS[name], zoo.directed_ring(zoo.WIDTH)).check()


@pytest.mark.parametrize("name", MODELS)
def test_planned_without_arithmetic_as_on_large_graphs(name, monkeypatch):
    monkeypatch.setattr(subject, "LARGE_GRAPH", 0)
    found = zoo.compare(MODELS[name], zoo.one_graph()).check()
    assert found.subject.operator == getattr(MODELS[name](), "operator", None)


@pytest.mark.parametrize(
    ("nodes", "large"),
    [(20, subject.LARGE_GRAPH), (20, 0), (zoo.WIDTH, subject.LARGE_GRAPH)],
    ids=["small", "large", "as wide"],
)
@pytest.mark.parametrize("name", RESEARCH_MODELS)
def test_research_model(name, nodes, large, monkeypatch):
    monkeypatch.setattr(subject, "LARGE_GRAPH", large)
    data = zoo.one_graph(nodes)
    zoo.compare(lambda: RESEARCH_MODELS[name](data), data).check()


@pytest.mark.parametrize("large", [subject.LARGE_GRAPH, 0], ids=["small", "large"])
@pytest.mark.parametrize("sizes", [(7, 10, 5, 9, 6, 11), (6, 6, 6), (12,)], ids=str)
@pytest.mark.parametrize("name", GRAPH_MODELS)
def test_graph_model(name, sizes, large, monkeypatch):
    monkeypatch.setattr(subject, "LARGE_GRAPH", large)
    found = zoo.compare(GRAPH_MODELS[name], zoo.many_graphs(sizes)).check()
    assert not any(state.is_output for state in found.states)


@pytest.mark.parametrize("authors", [11, 18], ids=["unequal types", "equal types"])
@pytest.mark.parametrize("name", TYPED_MODELS)
@pytest.mark.parametrize("large", [subject.LARGE_GRAPH, 0], ids=["small", "large"])
def test_heterogeneous_model(name, authors, large, monkeypatch):
    monkeypatch.setattr(subject, "LARGE_GRAPH", large)
    found = zoo.compare(TYPED_MODELS[name], zoo.papers_and_authors(18, authors)).check()
    assert set(found.truth) == {"paper", "author"}


def one_to_one(papers):
    data = zoo.papers_and_authors(papers, 11)
    data["writes"].edge_index = data["by"].edge_index = torch.arange(11).repeat(2, 1)
    return data


@pytest.mark.parametrize("papers", [18, 11], ids=["unequal types", "equal types"])
@pytest.mark.parametrize("name", TYPED_MODELS)
def test_a_relation_from_each_node_to_its_namesake(name, papers):
    data = one_to_one(papers)
    zoo.compare(TYPED_MODELS[name], data).check()
    assert data["writes"].edge_index.equal(one_to_one(papers)["writes"].edge_index)


def test_such_a_relation_among_the_users_own_arguments_is_not_guessed_at():
    data = one_to_one(18)
    with pytest.raises(InputError, match=r"cannot be told apart.*--layers"):
        zoo.compare(TYPED_MODELS["HeteroConv"], data, args=(data.x_dict, data.edge_index_dict))


class NormsOfEachGraph(nn.Module):
    def __init__(self):
        super().__init__()
        self.convs = zoo.stack(lambda: gnn.GCNConv(-1, zoo.WIDTH))
        kinds = (gnn.GraphNorm, gnn.InstanceNorm, gnn.LayerNorm)
        self.norms = nn.ModuleList(kind(zoo.WIDTH) for kind in kinds)

    def forward(self, data):
        x = data.x
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = zoo.keep(norm(conv(x, data.edge_index).relu(), data.batch))
        return gnn.global_mean_pool(x, data.batch)

    truth = forward


def test_a_written_out_norm_is_read_whole_and_named():
    states = zoo.compare(NormsOfEachGraph, zoo.many_graphs()).check().states
    assert [state.source for state in states[1:]] == [f"convs.{k} > norms.{k}" for k in range(3)]


def test_a_recorder_gives_the_tables_values_for_each_node_type():
    data = one_to_one(18)  # so authors have no links
    model = TYPED_MODELS["HeteroConv"]()
    model.truth(data)  # gives the lazy layers their weights
    recorder = Recorder(model, data, metrics="dirichlet_norm,erank")
    recorder.record()
    tables = recorder.report().tables
    by_place = {(row["layer"], row["node_type"]): row for row in tables["layers"].rows}
    history = tables["history"].rows
    assert {row["dirichlet_norm"] for row in history if row["node_type"] == "author"} == {None}
    for row in history:
        expected = by_place[row["layer"], row["node_type"]]
        assert row["erank"] == pytest.approx(expected["erank"])
        assert row["dirichlet_norm"] == pytest.approx(expected["dirichlet_norm"])
