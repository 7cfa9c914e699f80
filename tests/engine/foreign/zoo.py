"""What the test models share: graphs, and the record that each keeps of its own true states."""

from contextlib import contextmanager
from dataclasses import dataclass, replace

import torch
from torch import nn
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.utils import to_undirected

from oversmooth_cli.engine.foreign.subject import ForeignSubject

FEATURES, WIDTH, CLASSES, EDGE_FEATURES = 6, 8, 3, 4

_record = None


def keep(state, node_type=None):
    """Marks a true state. It does nothing while the model is being measured."""
    if _record is not None:
        _record.setdefault(node_type, []).append(state.detach().clone())
    return state


@contextmanager
def recording():
    global _record
    _record = {}
    try:
        yield _record
    finally:
        _record = None


def ring_with_chords(nodes, random):
    ring = torch.stack([torch.arange(nodes), torch.arange(nodes).roll(1)])
    chords = torch.randint(nodes, (2, nodes // 2), generator=random)
    return to_undirected(torch.cat([ring, chords[:, chords[0] != chords[1]]], dim=1))


def one_graph(nodes=20, seed=0, edge_index=None):
    random = torch.Generator().manual_seed(seed)
    edge_index = ring_with_chords(nodes, random) if edge_index is None else edge_index
    return Data(
        x=torch.randn(nodes, FEATURES, generator=random),
        edge_index=edge_index,
        edge_attr=torch.randn(edge_index.shape[1], EDGE_FEATURES, generator=random),
        edge_type=torch.arange(edge_index.shape[1]) % 3,
        pos=torch.randn(nodes, 3, generator=random),
        y=torch.arange(nodes) % CLASSES,
    )


def many_graphs(sizes=(7, 10, 5, 9, 6, 11)):
    graphs = [one_graph(nodes, seed) for seed, nodes in enumerate(sizes)]
    for number, graph in enumerate(graphs):
        graph.y = torch.tensor([number % CLASSES])
    return Batch.from_data_list(graphs)


def directed_ring(nodes):
    """As many arcs as nodes."""
    return one_graph(
        nodes, edge_index=torch.stack([torch.arange(nodes), torch.arange(nodes).roll(1)])
    )


def papers_and_authors(papers=18, authors=11):
    random = torch.Generator().manual_seed(0)
    data = HeteroData()
    data["paper"].x = torch.randn(papers, FEATURES, generator=random)
    data["paper"].y = torch.arange(papers) % CLASSES
    data["author"].x = torch.randn(authors, FEATURES - 1, generator=random)
    writes = torch.stack(
        [torch.arange(40) % authors, torch.randint(papers, (40,), generator=random)]
    )
    data["paper", "cites", "paper"].edge_index = ring_with_chords(papers, random)
    data["author", "writes", "paper"].edge_index = writes
    data["paper", "by", "author"].edge_index = writes.flip(0)
    return data


def stack(make, count=3):
    return nn.ModuleList(make() for _ in range(count))


def shaken(model):
    """Biases and norms as training leaves them, so that skipping one changes the numbers."""
    with torch.no_grad():
        for name, tensor in model.state_dict().items():
            if tensor.is_floating_point() and tensor.dim() == 1:
                tensor += torch.rand_like(tensor) * (0.5 if "var" in name else 0.3)
    return model


@dataclass
class Comparison:
    subject: ForeignSubject
    states: list
    truth: dict

    def check(self):
        assert self.truth
        for node_type, expected in self.truth.items():
            found = [s for s in self.states if s.node_type == node_type and s.layer > 0]
            sources = [state.source for state in found]
            assert [state.layer for state in found] == list(range(1, len(expected) + 1)), sources
            for state, true in zip(found, expected, strict=True):
                assert state.values.shape == true.shape, (state.layer, sources)
                assert torch.allclose(state.values, true, atol=1e-5, rtol=1e-5), (
                    state.layer,
                    sources,
                )
        return self


def observed(subject):
    states = []
    with torch.no_grad():
        subject.run(observe=lambda s: states.append(replace(s, values=s.values.clone())))
    return states


def compare(build, data, **options):
    """`model.truth(data)` is the test's own call of the model, which records the true states."""
    torch.manual_seed(0)
    model = build()
    call = getattr(model, "truth", lambda data: model(data.x.clone(), data.edge_index))
    with torch.no_grad():
        model.eval()
        call(data)
        shaken(model)
        subject = ForeignSubject(model.train(), data, **options)
        states = observed(subject)
        model.eval()
        with recording() as truth:
            call(data)
    return Comparison(subject, states, truth)
