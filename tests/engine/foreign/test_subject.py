"""How a model is called, what is said about it, and what is refused."""

import weakref

import pytest
import torch
import torch.nn.functional as F
import torch_geometric.nn as gnn
from torch import nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.transforms import ToSparseTensor

from oversmooth_cli import InputError, layer_metrics, measure
from oversmooth_cli.engine.foreign import subject
from oversmooth_cli.engine.foreign.subject import ForeignSubject
from oversmooth_cli.graphs.load import load_graph
from tests.engine.foreign import models_plain as plain
from tests.engine.foreign import models_pyg as pyg
from tests.engine.foreign import models_research as research
from tests.engine.foreign import zoo
from tests.engine.foreign.models_graph import ByRelation, Pooled, converted

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")


def column(report, name="erank"):
    return [row[name] for row in report.tables["layers"].rows]


def test_the_table_is_the_metrics_of_the_true_states():
    model, data = zoo.shaken(pyg.NormActivationHead()).eval(), zoo.one_graph()
    report = measure(model, data, metrics="erank,dirichlet,mu_norm")
    with zoo.recording() as truth:
        model(data.x, data.edge_index)
    for row, state in zip(report.tables["layers"].rows, [data.x, *truth[None]], strict=True):
        expected = layer_metrics(state, data.edge_index, metrics=["erank", "dirichlet", "mu_norm"])
        assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-5)
    assert report.summary["erank"] == column(report)[-1]


@pytest.mark.parametrize(
    ("build", "sources"),
    [
        (pyg.ModuleListLoop, ["convs.0 > relu", "convs.1 > relu", "convs.2"]),
        (pyg.PairNormed, ["convs.0 > norms.0", "convs.1 > norms.1", "convs.2 > norms.2"]),
        (pyg.DeeperGCN, ["layers.0.conv", "layers.1", "layers.2"]),
        (pyg.SGC, ["conv"] * 3),
        (pyg.GGNN, ["conv > conv.rnn"] * 4),
    ],
)
def test_each_row_says_where_it_was_read(build, sources):
    assert column(measure(build(), zoo.one_graph()), "source") == ["input", *sources]


def test_inline_code_is_named_by_its_line():
    source = column(measure(plain.IndexAdd(), zoo.one_graph()), "source")[1]
    line = int(source.removeprefix("models_plain.py:").removesuffix(" > relu"))
    with open(plain.__file__) as file:  # noqa: PTH123
        assert "index_add_" in file.readlines()[line - 1]


@pytest.mark.parametrize(
    ("layers", "sources"),
    [
        ("convs.*", ["convs.0", "convs.1", "convs.2"]),
        ("convs.1:input, head:input", ["convs.1:input", "head:input"]),
        (["norms.2"], ["norms.2"]),
    ],
)
def test_layers_overrides(layers, sources):
    model, data = zoo.shaken(pyg.NormActivationHead()).eval(), zoo.one_graph()
    states = zoo.observed(ForeignSubject(model, data, layers=layers))
    assert [state.source for state in states] == ["input", *sources]
    name, _, side = sources[-1].partition(":")
    seen = []
    model.get_submodule(name).register_forward_hook(
        lambda _, args, output: seen.append((args[0] if side else output).clone())
    )
    model(data.x, data.edge_index)
    assert states[-1].values.equal(seen[0])


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ("conv.1", "Did you mean convs.1"),
        ("convs", "convs.0 \\(width 8\\)"),
        (",", "names nothing"),
    ],
)
def test_wrong_layers(layers, message):
    with pytest.raises(InputError, match=message):
        measure(pyg.NormActivationHead(), zoo.one_graph(), layers=layers)


class IgnoresEdges(pyg.Encoded):
    def forward(self, x, edge_index):
        h = self.encoder(x)
        return self.head(h @ (h.T @ h) + h.mean(0))


class LeavesTorch(pyg.Encoded):
    def forward(self, x, edge_index):
        x = self.convs[0](self.encoder(x), edge_index)
        x = torch.from_numpy(x.numpy().clip(0))
        return self.head(self.convs[1](x, edge_index))


@pytest.mark.parametrize("nodes", [20, zoo.WIDTH])
@pytest.mark.parametrize(
    ("build", "cause"), [(IgnoresEdges, "no torch op"), (LeavesTorch, "NumPy")]
)
def test_no_step_is_never_guessed(build, cause, nodes):
    with pytest.raises(InputError, match=rf"no message-passing step.*{cause}.*encoder \(width 8\)"):
        measure(build(), zoo.one_graph(nodes))
    assert len(column(measure(build(), zoo.one_graph(nodes), layers="encoder"))) == 2


class ChecksItsNumbers(pyg.Encoded):
    def forward(self, x, edge_index):
        x = self.encoder(x)
        for conv in self.convs:
            if x.abs().max() > 0:
                x = zoo.keep(conv(x, edge_index).tanh())
        return self.head(x)


def test_a_model_that_branches_on_its_numbers_gets_a_real_planning_pass(monkeypatch):
    monkeypatch.setattr(subject, "LARGE_GRAPH", 0)
    assert len(zoo.compare(ChecksItsNumbers, zoo.one_graph()).check().states) == 4


def test_a_large_graph_costs_one_real_pass(monkeypatch):
    monkeypatch.setattr(subject, "LARGE_GRAPH", 0)
    with torch.profiler.profile(profile_memory=True) as profile:
        zoo.observed(ForeignSubject(pyg.ModuleListLoop(), zoo.one_graph()))
    products = [e for e in profile.events() if e.name == "aten::mm" and e.cpu_memory_usage > 0]
    assert len(products) == 3


def test_a_model_that_takes_another_path_each_time_is_refused():
    depths = iter([2, 3])

    class Fickle(pyg.Encoded):
        def forward(self, x, edge_index):
            x = self.encoder(x)
            for conv in self.convs[: next(depths)]:
                x = conv(x, edge_index).relu()
            return self.head(x)

    with pytest.raises(InputError, match=r"another path.*--layers"):
        measure(Fickle(), zoo.one_graph())


def test_states_are_not_kept():
    model, alive, most = gnn.GCN(zoo.FEATURES, zoo.WIDTH, 30), weakref.WeakSet(), []

    class Marker:
        pass

    def mark(module, args, output):
        output.marker = Marker()
        alive.add(output.marker)
        most.append(len(alive))

    for module in (*model.convs, model.act):
        module.register_forward_hook(mark)
    zoo.observed(ForeignSubject(model, zoo.one_graph()))
    assert len(most) > 100
    assert max(most) <= 4


def weight_norms(model, data=None):
    states = zoo.observed(ForeignSubject(model, data or zoo.one_graph()))
    return [state.weight_norm and state.weight_norm() for state in states[1:]]


def test_the_weight_is_given_for_a_plain_step():
    model = pyg.ModuleListLoop(bias=False)
    expected = [torch.linalg.svdvals(conv.lin.weight)[0].item() for conv in model.convs]
    assert weight_norms(model) == pytest.approx(expected)
    inline = plain.InlineProducts()
    assert weight_norms(inline)[1] == pytest.approx(torch.linalg.svdvals(inline.w2)[0].item())


@pytest.mark.parametrize(
    "build",
    [
        lambda: zoo.shaken(pyg.ModuleListLoop()),
        lambda: pyg.ModuleListLoop(bias=False, add_self_loops=False),
        lambda: pyg.AnyLayer(lambda: pyg.gcn(bias=False)),
        pyg.PostActivationResidual,
        pyg.NormActivationHead,
        pyg.Attention,
        pyg.GCNII,
    ],
    ids=["bias", "other operator", "GELU", "residual", "norm", "attention", "GCNII"],
)
def test_no_weight_is_given_for_any_other_step(build):
    assert set(weight_norms(build())) == {None}


def test_the_operator_is_unknown_when_edge_weights_change_it():
    data = zoo.one_graph()
    data.edge_weight = torch.rand(data.num_edges) + 0.1
    assert ForeignSubject(gnn.GCN(zoo.FEATURES, zoo.WIDTH, 2), data).operator is None


@pytest.mark.parametrize("wrap", [nn.DataParallel, lambda m: torch.compile(m, backend="eager")])
def test_wrapped_models(wrap):
    model, data = pyg.ModuleListLoop(), zoo.one_graph()
    assert measure(wrap(model), data).tables == measure(model, data).tables


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torchscript_is_refused():
    with pytest.raises(InputError, match="TorchScript"):
        measure(torch.jit.script(nn.Linear(zoo.FEATURES, 2)), zoo.one_graph())


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_the_input_takes_the_models_precision(dtype):
    model, data = pyg.ModuleListLoop(), zoo.one_graph()
    expected = column(measure(model, data))
    assert column(measure(model.to(dtype), data)) == pytest.approx(expected, rel=0.05)


def test_the_forms_of_one_graph_agree():
    model, data = pyg.ModuleListLoop(), zoo.one_graph()
    expected = pytest.approx(column(measure(model, data)), rel=1e-5)
    sparse = ToSparseTensor(layout=torch.sparse_csr)(Data(data.x, data.edge_index))
    assert column(measure(model, sparse)) == expected
    assert column(measure(model, (data.x, data.edge_index))) == expected
    assert column(measure(model, data.edge_index, features=data.x)) == expected
    assert (
        column(measure(model, data, args={"x": data.x, "edge_index": data.edge_index})) == expected
    )


def test_the_forms_of_many_graphs_agree():
    model, batch = Pooled(), zoo.many_graphs()
    expected = measure(model, batch).tables
    assert measure(model, batch.to_data_list()).tables == expected
    assert measure(model, DataLoader(batch.to_data_list(), 2, shuffle=True)).tables == expected


def test_the_adjacency_is_stated_and_can_be_chosen():
    model, data = plain.LayerModules(), zoo.one_graph()
    assert any("(A + I)" in note and "--adjacency" in note for note in measure(model, data).notes)
    raw = column(measure(model, (data.x, plain.dense(data))), "norm")
    assert column(measure(model, data, adjacency="raw"), "norm") == pytest.approx(raw, rel=1e-5)
    data.adj = plain.dense(data)
    assert column(measure(model, data), "norm") == pytest.approx(raw, rel=1e-5)


def test_an_argument_that_the_graph_lacks():
    data = zoo.one_graph()
    del data.edge_type
    with pytest.raises(InputError, match="takes `edge_type`"):
        measure(pyg.Relational(), data)


class TakesAState(pyg.NamedLayers):
    def forward(self, x, edge_index, h=None, y=None, train_mask=None):
        assert h is y is train_mask is None
        return self.conv1(x, edge_index)


class TakesTwoMatrices(plain.Plain):
    def forward(self, x, adj_low, adj_high):
        return adj_low @ x + adj_high @ x


def test_nothing_is_passed_on_a_guess():
    data = zoo.one_graph()
    data.train_mask = data.y > 0
    assert len(column(measure(TakesAState(), data))) == 2
    with pytest.raises(InputError, match="both `adj_low` and `adj_high`"):
        measure(TakesTwoMatrices(), data)
    data.adj_low, data.adj_high = plain.dense(data), -2 * plain.dense(data)
    expected = (data.adj_low @ data.x).norm().item()
    assert column(measure(TakesTwoMatrices(), data), "norm")[1] == pytest.approx(expected)


def test_ids_as_features_start_from_their_embedding():
    model, data = pyg.NormActivationHead(), zoo.one_graph()
    model.encoder, data.x = nn.Embedding(5, zoo.WIDTH), torch.arange(20) % 5
    first = zoo.observed(ForeignSubject(model, data))[0]
    assert (first.layer, first.source) == (0, "encoder")
    assert first.values.equal(model.encoder(data.x))


@pytest.mark.parametrize("build", [research.EmbeddingTable, research.UsersAndItems])
def test_learned_tables_stand_where_features_would(build):
    data = zoo.one_graph()
    found = ForeignSubject(build(data), data)
    assert zoo.observed(found)[0].values.shape == (20, zoo.WIDTH)
    tables = found.features
    zeros = {k: 0 * t for k, t in tables.items()} if isinstance(tables, dict) else 0 * tables
    assert found.run().any()
    assert not found.run(zeros).any()


def test_node_types_are_measured_apart():
    model, data = ByRelation(), zoo.papers_and_authors()
    model.truth(data)
    report = measure(model, data)
    rows = {(row["node_type"], row["layer"]): row for row in report.tables["layers"].rows}
    assert set(rows) == {(kind, layer) for kind in ("paper", "author") for layer in range(4)}
    assert report.summary["erank"] == rows["paper", 3]["erank"]
    assert rows["author", 0]["norm"] == pytest.approx(data["author"].x.norm().item())
    assert any("author nodes" in note and "share a neighbour" in note for note in report.notes)


def test_node_types_with_sparse_matrices():
    # A matrix holds a repeated arc once, which would change the model's means.
    model, data = converted(), zoo.papers_and_authors().coalesce()
    model.truth(data)
    sparse = ToSparseTensor(layout=torch.sparse_csr)(data)
    assert ForeignSubject(model, data).operator == "da"
    for name in ("dirichlet", "erank"):
        expected = column(measure(model, data), name)
        assert column(measure(model, sparse), name) == pytest.approx(expected, rel=1e-4)


class AlwaysDropsOut(pyg.NamedLayers):
    def forward(self, x, edge_index):
        return self.conv2(F.dropout(self.conv1(x, edge_index).relu()), edge_index)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (AlwaysDropsOut, "dropout in evaluation"),
        (research.TwoTowers, "parallel branches"),
        (research.ScoredPooling, "coarsened"),
    ],
)
def test_what_is_not_measured_is_said(build, words):
    data = zoo.one_graph()
    assert any(words in note for note in measure(build(), data).notes)
    assert not any(words in note for note in measure(pyg.Attention(), data).notes)


class TrainsItself(pyg.NamedLayers):
    def forward(self, data):
        hidden = self.conv1(data.x, data.edge_index).relu()
        logit = hidden.sum(1) - 1
        return logit[data.train_mask].mean(), hidden, logit


def test_a_graphs_split_reaches_the_model_and_one_logit_is_scored():
    model, data = TrainsItself(), zoo.one_graph()
    data.y, data.train_mask = data.y % 2, torch.arange(20) < 12
    data.test_mask = ~data.train_mask
    is_right = (model(data)[2] > 0) == data.y
    summary = measure(model, load_graph(data)).summary
    assert summary["test_accuracy"] == pytest.approx(is_right[12:].float().mean().item())


def test_a_cached_graph_is_normalised_once(monkeypatch):
    from torch_geometric.nn.conv import gcn_conv

    model, data, calls = pyg.ModuleListLoop(cached=True), zoo.one_graph(), []
    model(data.x, data.edge_index)
    normalise = gcn_conv.gcn_norm
    monkeypatch.setattr(gcn_conv, "gcn_norm", lambda *a: calls.append(1) or normalise(*a))
    measure(model, data)
    assert len(calls) == 1


def test_arguments_as_people_give_them():
    model, data = pyg.ModuleListLoop(), zoo.one_graph()
    expected = pytest.approx(column(measure(model, data)))
    assert column(measure(model, [data.x, data.edge_index])) == expected
    model, batch = gnn.GCN(zoo.FEATURES, zoo.WIDTH, 2, norm="graph_norm"), zoo.many_graphs()
    given = (batch.x, batch.edge_index, None, None, batch.batch)
    assert column(measure(model, given)) == pytest.approx(column(measure(model, batch)))
    model = TrainsItself()
    data.train_mask = data.y > 0
    assert column(measure(model, data, args=data)) == column(measure(model, data))


class CallsItsArcsAdj(pyg.NamedLayers):
    def forward(self, x, adj, edge_weight=None):
        source, target = adj
        return self.conv1(x, torch.stack([source, target]), edge_weight)


def test_arcs_under_the_name_adj_with_their_weights_in_edge_attr():
    model, data = CallsItsArcsAdj(), zoo.one_graph()
    data.edge_attr = torch.rand(data.num_edges) * 5
    expected = model(data.x, data.edge_index, data.edge_attr).norm().item()
    assert column(measure(model, data), "norm")[1] == pytest.approx(expected)
