"""The user's model, data and random state come back exactly as they were."""

import copy
import random

import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric.data import Data

from oversmooth_cli import InputError, Recorder, measure
from oversmooth_cli.engine.foreign.subject import ForeignSubject
from tests.engine.foreign import zoo
from tests.engine.foreign.models_graph import ByRelation
from tests.engine.foreign.models_plain import Plain, dense, normalised
from tests.engine.foreign.models_pyg import SGC, ModuleListLoop, NormActivationHead, gcn


class Tally:
    calls = 0


class Restless(NormActivationHead):
    """Changes all that it can reach, on every call."""

    def __init__(self, fails=False):
        super().__init__()
        self.convs = zoo.stack(lambda: gcn(cached=True))
        self.table = nn.Embedding(20, zoo.FEATURES, max_norm=0.1)
        self.register_buffer("steps", torch.zeros(1))
        self.history, self.tally, self.fails = [], Tally(), fails

    def forward(self, x, edge_index):
        self.steps += 1
        self.tally.calls += 1
        self.history.append((random.random(), np.random.rand(), torch.rand(1)))
        self.last_input = x.add_(self.table(torch.arange(20)))
        edge_index[:] = edge_index.flip(0)
        output = super().forward(x, edge_index)
        return output + torch.ones(1, 2) if self.fails else output


def portrait(model, data):
    attributes = [
        (name, key, id(value), copy.copy(value) if isinstance(value, list | dict) else None)
        for name, module in model.named_modules()
        for key, value in vars(module).items()
    ]
    tensors = [*model.state_dict().values(), data.x, data.edge_index, torch.get_rng_state()]
    tensors += [p.grad for p in model.parameters() if p.grad is not None]
    return (
        [(*rest, None if held is None else list(map(id, held))) for *rest, held in attributes],
        [(tensor.tolist(), tensor._version) for tensor in tensors],
        [(id(p), p.requires_grad, p.grad is None) for p in model.parameters()],
        [module.training for module in model.modules()],
        (model.tally.calls, random.getstate(), np.random.get_state()[1].tolist()),
    )


@pytest.mark.parametrize("layers", [None, "norms.*"])
@pytest.mark.parametrize("fails", [False, True])
def test_everything_comes_back(fails, layers):
    model, data = Restless(), zoo.one_graph()
    model(data.x.clone(), data.edge_index.clone()).sum().backward()
    model.norms[1].eval()
    model.encoder.weight.requires_grad_(False)
    model.head.register_forward_hook(lambda *_: None)
    model.fails = fails
    before = portrait(model, data)
    if fails:
        with pytest.raises(InputError, match=r"test_isolation\.py:\d+: RuntimeError"):
            measure(model, data, layers=layers)
    else:
        measure(model, data, layers=layers)
        ForeignSubject(model, data).run().sum().backward()
    assert portrait(model, data) == before


@pytest.mark.parametrize("build", [lambda: ModuleListLoop(cached=True), SGC], ids=["GCN", "SGC"])
def test_a_cache_of_another_graph_is_neither_used_nor_lost(build):
    model, data, other = build(), zoo.one_graph(), zoo.one_graph(seed=1)
    fresh = zoo.observed(ForeignSubject(model, data))
    on_other = model.eval()(other.x, other.edge_index)
    stale = zoo.observed(ForeignSubject(model, data))
    assert all(a.values.equal(b.values) for a, b in zip(fresh, stale, strict=True))
    assert model(other.x, data.edge_index).equal(on_other)


def test_lazy_layers_stay_lazy():
    model = ByRelation()
    lazy = [nn.parameter.is_lazy(p) for p in model.parameters()]
    report = measure(model, zoo.papers_and_authors())
    assert any(lazy)
    assert [nn.parameter.is_lazy(p) for p in model.parameters()] == lazy
    assert any("lazy" in note for note in report.notes)
    model.truth(zoo.papers_and_authors())
    assert not any(map(nn.parameter.is_lazy, model.parameters()))


def test_an_error_of_ours_is_not_blamed_on_the_model():
    def observe(state):
        return 1 / (2 - state.layer)

    with pytest.raises(ZeroDivisionError):
        ForeignSubject(ModuleListLoop(), zoo.one_graph()).run(observe=observe)


def test_gradients_equal_the_models_own():
    model, data = NormActivationHead().eval(), zoo.one_graph()
    x, states = data.x.clone().requires_grad_(), []
    output = ForeignSubject(model, data).run(x, lambda state: states.append(state.values))
    *_, at_last = found = torch.autograd.grad(output.square().sum(), [x, *states[1:]])
    expected = torch.autograd.grad(model(x, data.edge_index).square().sum(), x)
    assert torch.allclose(found[0], expected[0])
    last = states[-1].detach().requires_grad_()
    assert torch.allclose(at_last, torch.autograd.grad(model.head(last).square().sum(), last)[0])


def test_inside_inference_mode():
    model, data = ModuleListLoop(), zoo.one_graph()
    expected = measure(model, data).to_dict()
    with torch.inference_mode():
        assert measure(model, data.clone()).to_dict() == expected


def train(epochs, follow):
    torch.manual_seed(0)
    model, data = ModuleListLoop(cached=True), zoo.one_graph()
    optimiser = torch.optim.Adam(model.parameters(), lr=0.05)
    recorder, tables = Recorder(model, data, every=2), []
    for epoch in range(epochs):
        optimiser.zero_grad()
        loss = nn.functional.nll_loss(model(data.x, data.edge_index), data.y)
        if follow and recorder.record(epoch, loss=loss):
            tables.append(measure(model, data).tables["layers"].rows)
        loss.backward()
        optimiser.step()
    return model, recorder, tables


def test_recording_leaves_training_bit_for_bit_the_same():
    plain, followed = train(5, False)[0], train(5, True)[0]
    assert all(a.equal(b) for a, b in zip(plain.parameters(), followed.parameters(), strict=True))


def test_the_recorder_follows_the_weights(tmp_path):
    _, recorder, tables = train(5, True)
    report = recorder.report()
    epochs = report.tables["epochs"].rows
    assert [row["epoch"] for row in epochs] == [0, 2, 4]
    assert [row["erank"] for row in epochs] == pytest.approx([rows[2]["erank"] for rows in tables])
    assert len({row["erank"] for row in epochs}) == 3
    assert epochs[0]["loss"] == pytest.approx(np.log(zoo.CLASSES), abs=0.2)
    assert [row["layer"] for row in report.tables["history"].rows] == [1, 2] * 3
    assert [panel.title for panel in report.figures[0].panels][-2:] == ["erank", "loss"]


def test_the_recorder_finds_layers_that_are_added():
    model, data = NormActivationHead(), zoo.one_graph()
    recorder = Recorder(model, data)
    recorder.record()
    model.convs.append(gcn())
    model.norms.append(nn.BatchNorm1d(zoo.WIDTH))
    recorder.record()
    history = recorder.report().tables["history"].rows
    assert [row["layer"] for row in history] == [1, 2, 3, 1, 2, 3, 4]


class KeepsItsMatrix(Plain):
    def __init__(self):
        super().__init__()
        self.adj, self.matrices, self.scale = None, {}, torch.tensor(0.5)
        self.register_buffer("buffer", None, persistent=False)

    def forward(self, x, edge_index):
        adj = self.matrix(lambda: normalised(dense(Data(x, edge_index))))
        x = self.encoder(x)
        for lin in self.lins:
            x = zoo.keep((adj @ lin(x)).tanh() * self.scale)
        self.last = x
        return self.head(x)

    def matrix(self, make):
        if self.adj is None:
            self.adj = make()
        return self.adj


class KeepsItInABuffer(KeepsItsMatrix):
    def matrix(self, make):
        if self.buffer is None:
            self.buffer = make()
        return self.buffer


class KeepsItInADictionary(KeepsItsMatrix):
    def matrix(self, make):
        if "gcn" not in self.matrices:
            self.matrices["gcn"] = make()
        return self.matrices["gcn"]


class AddsTheAttribute(KeepsItsMatrix):
    def matrix(self, make):
        if not hasattr(self, "made"):
            self.made = make()
        return self.made


@pytest.mark.parametrize("nodes", [20, 13])
@pytest.mark.parametrize(
    "build", [KeepsItsMatrix, KeepsItInABuffer, KeepsItInADictionary, AddsTheAttribute]
)
def test_a_hand_written_cache_is_neither_used_nor_lost(build, nodes):
    model, data, other = build(), zoo.one_graph(), zoo.one_graph(nodes, seed=1)
    with zoo.recording() as truth:
        copy.deepcopy(model)(data.x, data.edge_index)
    subject = ForeignSubject(model, data)
    zoo.observed(subject)  # as a Recorder does, before training fills the cache
    on_other = model(other.x, other.edge_index)
    for stale in (subject, ForeignSubject(model, data)):
        zoo.Comparison(stale, zoo.observed(stale), truth).check()
    assert model(other.x, other.edge_index.flip(1)[:, :3]).equal(on_other)


def test_a_state_that_every_call_renews_is_no_cache():
    class Remembers(KeepsItsMatrix):
        def forward(self, x, edge_index):
            self.memory = x if getattr(self, "memory", None) is None else x + self.memory
            return super().forward(self.memory, edge_index)

    model, data = Remembers(), zoo.one_graph()
    model(data.x, data.edge_index)
    subject = ForeignSubject(model, data)
    states = zoo.observed(subject)
    with zoo.recording() as truth:
        model(data.x, data.edge_index)
    zoo.Comparison(subject, states, truth).check()
