"""The tuned kernels against the torch definitions, run in float64."""

import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from oversmooth_cli.models import MODELS
from oversmooth_cli.models.architecture import Architecture
from oversmooth_cli.models.network import Network
from oversmooth_cli.models.operators import Sparse
from oversmooth_cli.models.topology import Topology
from oversmooth_cli.models.tuned import pointwise, rows
from oversmooth_cli.models.tuned.lanes import LANES
from oversmooth_cli.models.tuned.memory import Pool
from oversmooth_cli.models.tuned.network import TunedNetwork
from oversmooth_cli.models.tuned.ops import TunedOps
from oversmooth_cli.models.tuned.tape import Tape
from tests.models.samples import awkward_graph, graph_dataset, shaken

VARIANTS = [
    "gcn:operator=da",
    "gat:heads=5",
    "gatv2:heads=2",
    "gcnii:star=true",
    "jknet:jump=max",
    "g2:p=1",
    "gin:eps=0.3",
    "taubin:weights=true",
]


def tuned_results(network, graph, direction):
    parameters = list(network.parameters())
    tuned = TunedNetwork(network, [parameters], np.random.default_rng(0))
    logits = tuned.run(network.forward, tuned.prepare(graph.features), Topology(graph))
    logits.backward(direction)
    ((flat,),) = tuned.groups
    return logits.detach(), [
        flat.grad.as_strided(p.shape, p.stride(), p.storage_offset()) for p in parameters
    ]


def assert_agree(graph, **choices):
    network = shaken(Architecture(**{"depth": 3, "width": 40, "bias": True} | choices), graph)
    exact = copy.deepcopy(network).double()
    wanted = exact(torch.from_numpy(graph.features).double(), Topology(graph))
    direction = torch.randn(wanted.shape, generator=torch.Generator().manual_seed(1))
    wanted.backward(direction.double())
    logits, gradients = tuned_results(network, graph, direction)

    assert (logits - wanted).abs().max() <= 2e-5 * wanted.abs().max()
    largest = max(p.grad.abs().max() for p in exact.parameters())
    for (name, parameter), gradient in zip(exact.named_parameters(), gradients, strict=True):
        allowed = 2e-4 * parameter.grad.abs().max() + 2e-6 * largest
        assert (gradient - parameter.grad).abs().max() <= allowed, name
    for ours, theirs in zip(network.buffers(), exact.buffers(), strict=True):
        torch.testing.assert_close(ours, theirs.float())
    return network, exact


@pytest.mark.parametrize("model", MODELS.builtin_names() + VARIANTS)
@pytest.mark.parametrize("width", [10, 40, 160])
def test_every_model(model, width):
    assert_agree(awkward_graph(), model=model, width=width)


@pytest.mark.parametrize("model", MODELS.builtin_names())
def test_sparse_features(model):
    assert_agree(awkward_graph(features=200, density=0.05), model=model)


@pytest.mark.parametrize("model", MODELS.builtin_names())
def test_fully_adjacent_last_step(model):
    assert_agree(replace(graph_dataset(), fully_adjacent_last=True), model=model)


@pytest.mark.parametrize("act", ["leaky-relu", "tanh", "sigmoid", "elu", "gelu", "identity"])
@pytest.mark.parametrize("norm", ["none", "layernorm", "batchnorm", "pairnorm"])
@pytest.mark.parametrize("last", [False, True])
def test_options_combine(act, norm, last):
    assert_agree(graph_dataset(), act=act, norm=norm, norm_last=last, residual=last, bias=last)


@pytest.mark.parametrize("readout", ["mean", "sum", "max"])
def test_readouts(readout):
    assert_agree(graph_dataset(), readout=readout, act="tanh")


def test_batch_norm_uses_its_running_statistics_in_evaluation():
    graph = awkward_graph()
    network, exact = assert_agree(graph, norm="batchnorm")
    tuned = TunedNetwork(network.eval(), [list(network.parameters())], np.random.default_rng(0))
    with torch.no_grad():
        logits = tuned.run(network.forward, tuned.prepare(graph.features), Topology(graph))
        wanted = exact.eval()(torch.from_numpy(graph.features).double(), Topology(graph))
    torch.testing.assert_close(logits, wanted.float())


@pytest.mark.parametrize("model", ["gcn", "gat", "g2"])
def test_threads_change_no_bit(model, monkeypatch, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    monkeypatch.setattr(rows, "WORK_PER_PIECE", 1000)
    graph = awkward_graph()
    assert_agree(graph, model=model, norm="layernorm")
    results = []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        network = shaken(Architecture(model=model, dropout=0.3, norm="layernorm"), graph)
        with rows.threads_for_kernels():
            logits, gradients = tuned_results(network, graph, torch.ones(graph.num_nodes, 3))
        results.append(torch.cat([logits.flatten(), *(g.flatten() for g in gradients)]))
    assert torch.equal(*results)


@pytest.mark.parametrize("name", pointwise.CURVES)
def test_curves_are_exact_to_rounding_at_every_scale(name):
    sizes = np.logspace(-30, 30, 40 * LANES)
    x = np.concatenate([sizes, -sizes, np.linspace(-20, 20, 40 * LANES)]).astype(np.float32)
    x[:3] = np.nan, np.inf, -np.inf
    x = x.reshape(-1, LANES)
    out = np.empty_like(x)
    pointwise.curve(0, len(x), out, x, pointwise.CURVES[name])
    wanted = getattr(torch.nn.functional, name)(torch.from_numpy(x).double()).numpy()
    np.testing.assert_allclose(out, wanted, rtol=5e-7, atol=1e-37)


def test_dropout_is_fair_independent_and_undone_with_the_same_mask():
    tape = Tape(Pool(), {}, recording=True)
    ops, arrived = TunedOps(tape, np.random.default_rng(0)), []
    ones = np.ones((4000, 64), np.float32)
    x = tape.record(tape.pool.copy_of(ones), lambda matrix, scale: arrived.append(matrix))
    first, second = ops.dropout(x, 0.3), ops.dropout(x, 0.3)
    kept = first.values != 0
    np.testing.assert_allclose(first.values[kept], 1 / 0.7, rtol=1e-6)
    assert np.abs(kept.mean(axis=0) - 0.7).max() < 0.03
    for other in (second.values != 0, np.roll(kept, 1, 0), np.roll(kept, 1, 1)):
        assert abs(np.corrcoef(kept.ravel(), other.ravel())[0, 1]) < 0.01
    tape.backward(first, ones)
    np.testing.assert_array_equal(arrived[0].values, first.values)


def test_dropout_on_sparse_features_sends_gradients_through_the_kept_entries():
    graph = awkward_graph(features=200, density=0.05)
    network = Network(Architecture(model="mlp", depth=1), 200, 3)
    weight = network.steps[0].dense.weight
    tuned = TunedNetwork(network, [[weight]], np.random.default_rng(0))
    tape = Tape(tuned.pool, tuned.weights, recording=True)
    ops = TunedOps(tape, tuned.random)
    dropped = ops.dropout(tuned.prepare(graph.features), 0.5)
    assert isinstance(dropped, Sparse)
    assert 0.4 < np.mean(dropped.values == 0) < 0.6
    dense = dropped.tensor_like(weight).to_dense().numpy()
    out = ops.linear(dropped, weight)
    np.testing.assert_allclose(out.values, dense @ weight.detach().numpy(), atol=1e-5)
    tape.backward(out, np.ones(out.shape, np.float32))
    np.testing.assert_allclose(tuned.weights[id(weight)].gradient[:, 0], dense.sum(0), atol=1e-4)
