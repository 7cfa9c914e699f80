"""What weights do not record, the matrix and the features' scale, is not silently assumed."""

import pytest
import torch
import torch_geometric.nn as gnn
from torch import nn
from torch_geometric.data import Data

from oversmooth_cli import InputError, Recorder, measure
from oversmooth_cli.graphs.load import load_graph
from tests.engine.foreign import models_plain as plain
from tests.engine.foreign import zoo

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")


def norms(report):
    return [row["norm"] for row in report.tables["layers"].rows]


def matrices(data):
    raw = plain.dense(data)
    looped = raw + torch.eye(len(raw))
    return {
        "raw": raw,
        "dad": plain.normalised(raw),
        "da": looped / looped.sum(1, keepdim=True),
        "mean": raw / raw.sum(1, keepdim=True).clamp(min=1),
    }


class Dense(plain.Plain):
    def __init__(self, step):
        super().__init__()
        self.step = step

    def forward(self, x, adj):
        x = self.encoder(x)
        for lin in self.lins:
            x = zoo.keep(self.step(x, adj, lin).tanh())
        return self.head(x)


def true_norms(model, data, adj):
    with zoo.recording() as truth:
        model(data.x, adj)
    return pytest.approx([x.norm().item() for x in (data.x, *truth[None])], rel=1e-5)


def masked(x, adj, lin):
    return (x @ x.T).masked_fill(adj == 0, -1e9).softmax(1) @ lin(x)


@pytest.mark.parametrize(
    ("step", "matrix"),
    [
        (lambda x, adj, lin: lin(1.1 * x + adj @ x), "raw"),
        (lambda x, adj, lin: lin(x) + torch.spmm(adj, x), "mean"),
        (lambda x, adj, lin: (adj @ lin(x)).relu() + x, "dad"),
        (masked, "dad"),
        (lambda x, adj, lin: lin(adj @ x / adj.sum(1, keepdim=True)), "da"),
    ],
    ids=["GIN", "GraphSAGE", "residual", "mask", "mean without loops"],
)
def test_a_matrix_in_doubt_must_be_named(step, matrix):
    model, data = Dense(step), zoo.one_graph()
    with pytest.raises(InputError, match=r"--adjacency raw\|dad\|da.*data\.adj"):
        measure(model, data)
    with pytest.raises(InputError, match="--adjacency"):
        Recorder(model, data).record()
    expected = true_norms(model, data, matrices(data)[matrix])
    assert norms(measure(model, data, adjacency=matrix)) == expected


@pytest.mark.parametrize(
    ("step", "matrix"),
    [
        (lambda x, adj, lin: adj @ lin(x), "dad"),
        (lambda x, adj, lin: torch.bmm(adj.to_dense().float()[None], lin(x)[None])[0], "dad"),
        (lambda x, adj, lin: plain.normalised(adj) @ lin(x), "raw"),
        (lambda x, adj, lin: lin(x) + adj @ x / adj.sum(1, keepdim=True), "raw"),
    ],
    ids=["Kipf", "through views", "adds its loops", "takes its own mean"],
)
def test_a_matrix_that_nothing_contradicts_is_taken_and_stated(step, matrix):
    model, data = Dense(step), zoo.one_graph()
    report = measure(model, data)
    assert norms(report) == true_norms(model, data, matrices(data)[matrix])
    assert any("--adjacency" in note for note in report.notes)


def test_a_matrix_that_the_labels_contradict_must_be_named():
    """The class is whether a node has over 5 neighbours, which only the plain sum shows."""
    graph = load_graph("er:n=300,degree=6")
    data = Data(torch.ones(300, 1), torch.tensor(graph.edge_index))
    data.y = (plain.dense(data).sum(1) > 5).long()

    class Counts(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(torch.tensor([[0.0, 1.0]]))

        def forward(self, x, adj):
            return (adj @ x).relu() @ self.weight + torch.tensor([5.5, 0])

    with pytest.raises(InputError, match=r"scores 1\.00 with the matrix raw.*--adjacency"):
        measure(Counts(), data)
    assert measure(Counts(), data, adjacency="raw").summary["accuracy"] == 1


def test_a_matrix_that_would_not_be_used_is_refused():
    with pytest.raises(InputError, match="--adjacency has no effect"):
        measure(gnn.GCN(zoo.FEATURES, 4, 2), zoo.one_graph(), adjacency="dad")


def test_features_that_the_labels_contradict_must_be_named():
    """The class is whether the first word makes up over 0.3 of a node's words."""
    words = (torch.rand(300, 6, generator=torch.Generator().manual_seed(0)) < 0.6).float()
    words[:, 0] = 1
    shares = words / words.sum(1, keepdim=True)
    labels = (shares[:, 0] > 0.3).long()
    ring = zoo.directed_ring(300).edge_index
    graph = load_graph({"edge_index": ring, "x": words, "y": labels})
    model = gnn.SAGEConv(6, 2)
    with torch.no_grad():
        model.lin_l.weight.zero_(), model.lin_r.weight.zero_()
        model.lin_r.weight[1, 0], model.lin_l.bias[:] = 1, torch.tensor([0.3, 0])

    with pytest.raises(InputError, match=r"divided by its sum.*--normalize-features"):
        measure(model, graph)
    report = measure(model, graph, normalize_features=True)
    assert report.summary["accuracy"] == 1
    assert norms(report) == pytest.approx(norms(measure(model, Data(shares, ring, y=labels))))
    as_stored = measure(model, graph, normalize_features=False)
    assert norms(as_stored)[0] == pytest.approx(words.norm().item())
    assert any("--normalize-features" in note for note in measure(gnn.GCN(6, 4, 2), graph).notes)


@pytest.mark.parametrize("is_scaled", [False, True])
def test_scaled_features_are_noticed_where_the_accuracy_is_the_same(is_scaled):
    """Without biases the two inputs give the same classes, and only the log loss differs."""
    torch.manual_seed(0)
    labels, train = torch.arange(400) % 4, torch.arange(400) < 60
    chances = 0.15 + 0.06 * (torch.arange(200) % 4 == labels[:, None])
    words = torch.bernoulli(chances)
    ring = zoo.directed_ring(400).edge_index
    graph = load_graph(Data(words, ring, y=labels, train_mask=train, test_mask=~train))
    model = gnn.SAGEConv(200, 4, bias=False)
    x = words / words.sum(1, keepdim=True) if is_scaled else words
    optimiser = torch.optim.Adam(model.parameters(), lr=0.3 if is_scaled else 0.01)
    for _ in range(40):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(x, ring)[train], labels[train]).backward()
        optimiser.step()
    if is_scaled:
        with pytest.raises(InputError, match="--normalize-features"):
            measure(model, graph)
    else:
        assert norms(measure(model, graph))[0] == pytest.approx(words.norm().item())
