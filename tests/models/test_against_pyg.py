"""Outputs and gradients against PyG's layers, or a dense formula where PyG has none."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.pyg_twin import PygTwin
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.models import MODELS, ops
from oversmooth_cli.models.activations import ACTIVATIONS
from oversmooth_cli.models.architecture import Architecture
from oversmooth_cli.models.network import Network
from oversmooth_cli.models.topology import Topology
from tests.models.samples import awkward_graph, graph_dataset, shaken

IN_PYG = sorted(set(MODELS.builtin_names()) - {"laplacian", "taubin"})


def assert_matches_pyg(graph, **choices):
    network = shaken(
        Architecture(**{"depth": 3, "width": 12, "bias": True} | choices), graph
    ).double()
    twin = PygTwin(network)
    x, edge_index = torch.from_numpy(graph.features).double(), torch.from_numpy(graph.edge_index)
    batch = None if graph.graph_index is None else torch.from_numpy(graph.graph_index)
    ours = network(x, Topology(graph))
    theirs = twin(x, twin.edges(edge_index, len(x)), edge_index, batch)
    torch.testing.assert_close(ours, theirs)
    direction = torch.randn_like(ours)
    ours.backward(direction)
    theirs.backward(direction)
    assert len(twin.gradients()) == len(list(network.parameters()))
    for pair in twin.gradients():
        torch.testing.assert_close(*pair)


@pytest.mark.parametrize(
    "model",
    [*IN_PYG, "gat:heads=3", "gatv2:heads=4", "gin:eps=0.5", "jknet:jump=max", "appnp:alpha=0.3",
     "gcnii:alpha=0.2,lambda=1.5", "gcnii:star=true"],
)  # fmt: skip
@pytest.mark.parametrize("graph", [awkward_graph, graph_dataset])
def test_every_model(model, graph):
    assert_matches_pyg(graph(), model=model, act="tanh", bias=graph is awkward_graph)


@pytest.mark.parametrize("model", ["gcn", "gat", "sage"])
@pytest.mark.parametrize("norm", ["layernorm", "batchnorm", "pairnorm"])
@pytest.mark.parametrize(("residual", "norm_last"), [(False, False), (True, False), (True, True)])
def test_options_combine(model, norm, residual, norm_last):
    assert_matches_pyg(
        graph_dataset(), model=model, norm=norm, residual=residual, norm_last=norm_last
    )


@pytest.mark.parametrize("readout", ["sum", "max"])
def test_readouts(readout):
    assert_matches_pyg(graph_dataset(), readout=readout, act="tanh")


def test_attention_in_blocks(monkeypatch):
    monkeypatch.setattr(ops, "VALUES_AT_ONCE", 500)
    for model in ("gatv2", "g2"):
        assert_matches_pyg(awkward_graph(), model=model)


def states(graph, **choices):
    network = shaken(Architecture(**choices), graph).double()
    seen = [torch.from_numpy(graph.features).double()]
    logits = network(seen[0], Topology(graph), lambda layer, state: seen.append(state.detach()))
    return network, [state.numpy() for state in seen], logits


def dense_adjacency(graph):
    adjacency = np.zeros((graph.num_nodes, graph.num_nodes))
    np.add.at(adjacency, (graph.edge_index[1], graph.edge_index[0]), 1)
    np.fill_diagonal(adjacency, 0)
    return adjacency


def test_da_is_row_stochastic():
    graph = awkward_graph()
    network, (x, state), _ = states(graph, model="gcn:operator=da", depth=1, bias=False)
    looped = dense_adjacency(graph) + np.eye(graph.num_nodes)
    product = looped / looped.sum(1, keepdims=True) @ x @ network.steps[0].weight.detach().numpy()
    np.testing.assert_allclose(state, np.maximum(product, 0), atol=1e-12)


@pytest.mark.parametrize(
    ("model", "rates"), [("laplacian:gamma=0.7", [0.7]), ("taubin", [0.6307, -0.673156])]
)
def test_smoothing_leaves_isolated_nodes_alone(model, rates):
    graph = awkward_graph()
    _, (x, state), _ = states(graph, model=model, depth=1)
    adjacency = dense_adjacency(graph)
    degree = adjacency.sum(1, keepdims=True)
    for rate in rates:
        x = x - rate * (degree > 0) * (x - adjacency @ x / np.maximum(degree, 1))
    np.testing.assert_allclose(state, x, atol=1e-5)


@pytest.mark.parametrize("model", MODELS.builtin_names())
@pytest.mark.parametrize("by_component", [False, True])
def test_fully_adjacent_step_equals_listed_pairs(model, by_component):
    graph = graph_dataset()
    graph = replace(graph, edge_index=graph.edge_index[:, ::3])
    group = graph.adjacency.component if by_component else graph.graph_index
    pairs = np.stack(np.nonzero((group == group[:, None]) & ~np.eye(len(group), dtype=bool)))
    implicit = replace(graph, fully_adjacent_last=True, fully_adjacent_by_component=by_component)
    listed = replace(graph, alternate_edge_index=pairs)
    torch.testing.assert_close(states(implicit, model=model)[2], states(listed, model=model)[2])


def test_steps_alternate_between_the_two_edge_lists():
    graph = awkward_graph()
    alternating = replace(graph, alternate_edge_index=np.empty((2, 0), np.int64))
    _, (_, first, second, third), _ = states(alternating, model="sgc", depth=3)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(third, states(graph, model="sgc", depth=2)[1][2])


def test_diffusion_weights_are_normalised_as_pyg_does():
    from torch_geometric.nn.conv.gcn_conv import gcn_norm

    graph = awkward_graph()
    arcs = np.unique(graph.edge_index, axis=1)
    weights = np.random.default_rng(0).random(arcs.shape[1]).astype(np.float32)
    graph = replace(graph, edge_index=arcs, edge_weight=weights, propagates_weights=True)
    _, (x, state), _ = states(graph, model="sgc", depth=1)
    (source, target), values = gcn_norm(torch.tensor(arcs), torch.tensor(weights).double(), len(x))
    wanted = np.zeros_like(x)
    np.add.at(wanted, target.numpy(), values.numpy()[:, None] * x[source])
    np.testing.assert_allclose(state, wanted)


@pytest.mark.parametrize(("mark", "read"), [("is_root", [1, 3]), ("is_virtual", [0, 2])])
def test_readout_takes_roots_and_leaves_virtual_nodes(mark, read):
    features = np.arange(8, dtype=np.float32).reshape(4, 2)
    graph = Graph(4, np.empty((2, 0), np.int64), features=features, task="graph")
    graph = replace(graph, graph_index=np.array([0, 0, 1, 1]), **{mark: np.arange(4) % 2 == 1})
    network = Network(Architecture(model="sgc"), 2, 2)
    np.testing.assert_array_equal(
        network.embed(torch.tensor(features), Topology(graph)), features[read]
    )


def test_drop_edge_removes_both_arcs_and_normalises_again():
    simple = awkward_graph(nodes=600).adjacency
    topology = Topology(Graph(600, simple.arcs)).thinned(0.3, np.random.default_rng(0))
    wiring = topology.wiring(1, 1)
    assert len(wiring.source) / len(simple.indices) == pytest.approx(0.7, abs=0.04)
    kept = wiring.operator("sum").tensor_like(torch.empty(0)).to_dense()
    assert torch.equal(kept, kept.T)
    rows = wiring.operator("da").tensor_like(torch.empty(0)).to_dense().sum(1)
    torch.testing.assert_close(rows, torch.ones(600))


@pytest.mark.parametrize("activation", ACTIVATIONS.values(), ids=ACTIVATIONS)
def test_declared_slopes(activation):
    x = torch.linspace(-12, 12, 240_000, dtype=torch.float64)
    slopes = activation(x).diff() / x.diff()
    is_two_lines = len(slopes.round(decimals=6).unique()) <= 3 and slopes[-1] == pytest.approx(1)
    assert is_two_lines == (activation.slope is not None)
    if activation.slope is not None:
        assert slopes[0] == pytest.approx(activation.slope)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"model": "gcnn"}, "Did you mean gcn"),
        ({"model": "gcnii:alhpa=1"}, "Did you mean alpha"),
        ({"model": "gcnii:alpha=2"}, "0 to 1"),
        ({"model": "gat:heads=5"}, "multiple of the heads"),
        ({"act": "relu7"}, "Did you mean relu"),
        ({"depth": 0}, "--depth is 0"),
        ({"dropout": 1}, "--dropout is 1"),
        ({"depth": 10_000, "width": 10_000}, "past the limit"),
    ],
)
def test_bad_choices(choices, message):
    with pytest.raises(InputError, match=message):
        Network(Architecture(**choices), 4, 2)
