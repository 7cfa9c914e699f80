import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch_geometric import nn as pyg
from torch_geometric.utils import to_torch_csr_tensor

from oversmooth_cli.engine.influence import jacobian, rules
from oversmooth_cli.engine.influence.jacobian import Walk, jacobian_influence
from oversmooth_cli.engine.influence.product_sizes import product_sizes
from oversmooth_cli.engine.trained import NetworkSubject
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.models import MODELS
from oversmooth_cli.models.architecture import Architecture
from oversmooth_cli.models.network import Network
from oversmooth_cli.rewiring.apply import rewire_graph

NODES, WIDTH = 40, 20
ROWS = np.array([0, 3, 17, 39])


@pytest.fixture(scope="module")
def graph():
    return load_graph(f"sbm:n={NODES},degree=2.5,features={WIDTH}")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_exact(run, graph, by_shortcut=True):
    """Returns the operations that had no rule."""
    x = torch.tensor(graph.features, requires_grad=True)
    full = torch.autograd.functional.jacobian(lambda x: run(x)[ROWS], x)
    expected = full.abs().sum(dim=(1, 3)).numpy()
    found = jacobian_influence(run(x), x, ROWS)
    assert expected.max() > 0
    np.testing.assert_allclose(found.matrix.toarray(), expected, 1e-5, 1e-6 * expected.max())
    assert found.by_shortcut == by_shortcut
    return {link.operation for link in Walk(run(x), x).links if not rules.pull_for(link)}


def built_in(graph, **design):
    return NetworkSubject(Network(Architecture(depth=3, width=8, **design), WIDTH, 3), graph).run


@pytest.mark.parametrize("model", [*MODELS.builtin_names(), "gat:heads=2"])
def test_built_in_models(graph, model):
    assert assert_exact(built_in(graph, model=model), graph) == set()


@pytest.mark.parametrize("norm", ["layernorm", "batchnorm", "pairnorm"])
@pytest.mark.parametrize("rewire", ["none", "fully-adjacent"])
def test_norms_residuals_and_steps_over_the_whole_graph(graph, norm, rewire):
    run = built_in(rewire_graph(graph, rewire), norm=norm, residual=True, act="tanh")
    assert assert_exact(run, graph) == set()


PYG_MODELS = {
    "gcn": lambda: pyg.GCN(WIDTH, 8, 3, 3, norm="batch_norm", cached=True),
    "gat": lambda: pyg.GAT(WIDTH, 8, 3, 3, heads=2, act="elu"),
    "gatv2": lambda: pyg.GAT(WIDTH, 8, 2, 3, v2=True),
    "sage": lambda: pyg.GraphSAGE(WIDTH, 8, 3, 3, jk="cat"),
    "sage max": lambda: pyg.GraphSAGE(WIDTH, 8, 2, 3, aggr="max", jk="max", normalize=True),
    "gin": lambda: pyg.GIN(WIDTH, 8, 3, 3, act="gelu"),
    "gated": lambda: pyg.GatedGraphConv(WIDTH, 2),
    "sgc": lambda: pyg.SGConv(WIDTH, 3, K=3),
    "cheb": lambda: pyg.ChebConv(WIDTH, 3, K=3),
    "transformer": lambda: pyg.TransformerConv(WIDTH, 3, heads=2),
}


@pytest.mark.parametrize("name", PYG_MODELS)
def test_pyg_models(graph, name):
    model, arcs = PYG_MODELS[name]().eval(), torch.from_numpy(graph.edge_index)
    assert assert_exact(lambda x: model(x, arcs).log_softmax(dim=-1), graph) == set()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("layout", ["dense", "coo", "csr"])
def test_a_product_with_an_adjacency_matrix(graph, layout):
    matrix = to_torch_csr_tensor(torch.from_numpy(graph.edge_index), size=NODES)
    matrix = {"dense": matrix.to_dense(), "coo": matrix.to_sparse_coo(), "csr": matrix}[layout]
    times = torch.mm if layout == "dense" else torch.sparse.mm
    first, second = torch.nn.Linear(WIDTH, 8), torch.nn.Linear(8, 3)

    def run(x):
        return times(matrix, second(times(matrix, first(x)).tanh())).softmax(dim=1)

    assert assert_exact(run, graph) == set()


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(context, gradient):
        return 3 * context.saved_tensors[0] ** 2 * gradient


@pytest.mark.parametrize(
    "middle",
    [
        Cube.apply,
        lambda h: h - h.mean(dim=0),
        lambda h: h / h.norm(),
        lambda h: F.softmax(h @ h.T, dim=1) @ h,
        lambda h: h.flip(0).cumsum(1),
        lambda h: F.batch_norm(h, None, None, training=True),
        lambda h: torch.stack([h, h * h]).amax(dim=0),
    ],
)
def test_operations_without_a_rule_are_still_exact(graph, middle):
    first, second = pyg.GCNConv(WIDTH, 8), pyg.GCNConv(8, 3)
    arcs = torch.from_numpy(graph.edge_index)
    assert assert_exact(lambda x: second(middle(first(x, arcs)), arcs), graph)


def test_a_wrong_shortcut_is_caught_and_autograd_takes_over(graph, monkeypatch):
    monkeypatch.setitem(rules.RULES, "Relu", lambda link: lambda given: given)
    assert_exact(built_in(graph), graph, by_shortcut=False)


def test_rows_and_channels_are_split_to_fit_memory(graph, monkeypatch):
    monkeypatch.setattr(jacobian, "MOST_VALUES", 2 * NODES * 8)
    monkeypatch.setattr(jacobian, "USUAL_VALUES", 1)
    assert_exact(built_in(graph), graph)


def test_an_output_that_ignores_the_features_has_no_influence():
    x, weight = torch.ones(4, 2, requires_grad=True), torch.ones(4, 2, requires_grad=True)
    for output in (weight * 2, x.detach()):
        assert jacobian_influence(output, x, np.array([1])).matrix.nnz == 0


@pytest.mark.parametrize("shape", [(1, 1, 2), (6, 3, 64), (13, 32, 1433)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_product_sizes(shape, dtype):
    random = np.random.default_rng(0)
    rows, weight = (
        random.standard_normal(shape[:2], dtype),
        random.standard_normal(shape[1:], dtype),
    )
    np.testing.assert_allclose(product_sizes(rows, weight), np.abs(rows @ weight).sum(1), 1e-5)
