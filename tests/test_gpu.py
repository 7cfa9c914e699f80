"""Every command and entry point gives on a GPU what it gives on a CPU."""

import copy

import numpy as np
import pytest
import torch
from torch_geometric.nn import GAT, GCN, GraphSAGE

import oversmooth_cli as osm
from oversmooth_cli.engine import training
from oversmooth_cli.engine.settings import TrainSettings
from oversmooth_cli.graphs.graph import Split
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.graphs.splits import choose_splits
from oversmooth_cli.models import MODELS
from oversmooth_cli.rewiring.apply import rewire_graph
from tests.engine.foreign import zoo
from tests.engine.foreign.models_graph import GRAPH_MODELS, TYPED_MODELS
from tests.engine.foreign.models_plain import PLAIN_MODELS
from tests.engine.foreign.models_pyg import NODE_MODELS
from tests.models.samples import graph_dataset

GPU = "cuda"
GRAPH = "sbm:n=240,blocks=3,features=16"
METRICS = ("norm", "dirichlet_norm", "mu_norm", "erank")

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
    pytest.mark.filterwarnings("ignore:Sparse"),
]


@pytest.fixture(scope="module", params=["node", "graph"])
def task(request):
    if request.param == "node":
        graph = load_graph(GRAPH)
        return graph, choose_splits(graph, "random", 0)[0]
    graph = graph_dataset(sizes=np.random.default_rng(0).integers(1, 12, 100))
    return graph, Split(*np.split(np.arange(100), [60, 80]))


def logits(graph, split, device, **settings):
    settings = TrainSettings(**{"epochs": 8, "lr": 1e-3, "select": "last"} | settings)
    with torch.no_grad():
        return training.train(graph, split, settings, device=device).subject.run().cpu()


def assert_same(found, expected, table="layers", columns=METRICS, rel=1e-3):
    rows = [report.tables[table].rows for report in (found, expected)]
    values = [[row[name] for row in each for name in columns] for each in rows]
    assert values[0] == pytest.approx(values[1], rel=rel, abs=1e-6)
    assert [one.code for one in found.findings] == [one.code for one in expected.findings]


@pytest.mark.parametrize("model", MODELS.builtin_names())
def test_training(task, model):
    found, expected = (logits(*task, device, model=model, act="tanh") for device in (GPU, "cpu"))
    torch.testing.assert_close(found, expected, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("norm", ["layernorm", "batchnorm", "pairnorm"])
@pytest.mark.parametrize("rewire", ["none", "fully-adjacent", "egp", "virtual-node"])
def test_training_with_remedies(task, norm, rewire):
    graph, settings = rewire_graph(task[0], rewire), {"norm": norm, "act": "tanh", "depth": 3}
    found, expected = (logits(graph, task[1], device, **settings) for device in (GPU, "cpu"))
    torch.testing.assert_close(found, expected, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("model", ["gcn", "gat", "g2"])
@pytest.mark.parametrize("chance", [{}, {"dropout": 0.5}, {"drop_edge": 0.3}], ids=str)
def test_a_seed_repeats_exactly(task, model, chance):
    first, second = (logits(*task, GPU, model=model, **chance) for _ in range(2))
    assert first.equal(second)


@pytest.mark.parametrize("model", MODELS.builtin_names())
def test_a_checkpoint_on_either_device(tmp_path, model):
    path = tmp_path / "model.pt"
    trained = osm.train(GRAPH, model=model, depth=3, epochs=5, out=path, device=GPU)
    assert_same(osm.measure(path, device=GPU), trained, rel=1e-6)
    assert_same(osm.measure(path), trained)
    fields = [osm.receptive_field(checkpoint=path, samples=20, device=d) for d in (GPU, "cpu")]
    assert_same(*fields, "influence", ["influence"])


def test_a_sweep_in_several_processes():
    options = {"model": ["gcn", "gat"], "depth": "2,4", "epochs": 5, "device": GPU}
    found, expected = (osm.train(GRAPH, jobs=jobs, **options) for jobs in (2, 1))
    assert {row["status"] for row in found.tables["runs"].rows} == {"ok"}
    assert_same(found, expected, "runs", ["test_accuracy", "erank"], rel=1e-9)


def test_training_a_users_model():
    model, sizes = "torch_geometric.nn:GCN", {"in_channels": 16, "out_channels": 3}
    options = {"model": model, "model_args": sizes | {"hidden_channels": 8, "num_layers": 3}}
    found, expected = (osm.train(GRAPH, epochs=3, device=d, **options) for d in (GPU, "cpu"))
    assert_same(found, expected)


@pytest.mark.parametrize("model", [None, *MODELS.builtin_names()])
def test_synthetic(model):
    found, expected = (osm.synthetic(model=model, depth=8, seeds=2, device=d) for d in (GPU, "cpu"))
    assert_same(found, expected)


USERS_MODELS = {
    name: (build, data)
    for models, data in [
        (NODE_MODELS | PLAIN_MODELS, zoo.one_graph),
        (GRAPH_MODELS, zoo.many_graphs),
        (TYPED_MODELS, zoo.papers_and_authors),
    ]
    for name, build in models.items()
}


@pytest.mark.parametrize("name", USERS_MODELS)
def test_a_users_model(name):
    build, make_data = USERS_MODELS[name]
    data = make_data().to(GPU)
    with torch.device(GPU):  # for the tensors that these models make without naming a device
        model = build()
    found = zoo.compare(lambda: model.to(GPU), data).check()
    assert {state.values.device.type for state in found.states} == {GPU}
    adjacency = {"adjacency": "dad"} if found.subject.adjacency else {}
    assert osm.measure(model, data, **adjacency).tables["layers"].rows


@pytest.mark.parametrize("build", [GCN, GAT, GraphSAGE])
@pytest.mark.parametrize("data_device", ["cpu", GPU])
def test_a_deep_live_model_is_diagnosed_alike_and_left_as_it_was(build, data_device):
    torch.manual_seed(0)
    data, on_cpu = zoo.one_graph(60), build(zoo.FEATURES, 16, 24, zoo.CLASSES, dropout=0.5)
    model, moved = copy.deepcopy(on_cpu).to(GPU), data.clone().to(data_device)
    random_state = torch.cuda.get_rng_state()
    assert_same(osm.measure(model, moved), osm.measure(on_cpu, data), columns=["norm"])
    recorded = osm.Recorder(model, moved).record(loss=torch.ones((), device=GPU))
    assert recorded["norm"] == pytest.approx(osm.Recorder(on_cpu, data).record()["norm"], rel=1e-3)
    fields = [osm.receptive_field(moved, checkpoint=each) for each in (model, on_cpu)]
    assert_same(*fields, "influence", ["influence"])
    assert model.training
    assert torch.cuda.get_rng_state().equal(random_state)


def test_tensors_as_arguments():
    data = zoo.one_graph(40)
    moved = data.clone().to(GPU)
    assert osm.layer_metrics(moved.x, moved.edge_index, "all", labels=moved.y) == (
        osm.layer_metrics(data.x, data.edge_index, "all", labels=data.y)
    )
    np.testing.assert_equal(*(osm.edge_curvature(each.edge_index) for each in (moved, data)))
    rewired, expected = (osm.Rewire("fosr:edges=3")(each) for each in (moved, data))
    assert rewired.edge_index.device.type == GPU
    assert rewired.edge_index.cpu().equal(expected.edge_index)
