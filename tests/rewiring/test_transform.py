import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Batch, Data

from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.rewiring import METHODS
from oversmooth_cli.rewiring.apply import rewire_graph
from oversmooth_cli.rewiring.transform import Rewire
from oversmooth_cli.workflows.edge_curvature import edge_curvature
from tests.curvature.direct import adjacency_of


def data_of(network):
    arcs, nodes = torch.from_numpy(adjacency_of(network).arcs), len(network)
    return Data(
        x=torch.ones(nodes, 2),
        y=torch.arange(nodes) % 2,
        train_mask=torch.arange(nodes) % 3 == 0,
        val_mask=torch.arange(nodes) % 3 == 1,
        test_mask=torch.arange(nodes) % 3 == 2,
        edge_index=arcs,
        edge_type=100 * arcs[0] + arcs[1],
    )


@pytest.mark.parametrize("method", METHODS.builtin_names())
def test_it_does_what_the_command_does_and_leaves_its_input(method):
    data = data_of(nx.barbell_graph(5, 2))
    given = data.clone()
    result = Rewire(method, seed=3)(data)
    assert all(torch.equal(data[key], given[key]) for key in data.keys())  # noqa: SIM118
    assert load_graph(result).fingerprint == rewire_graph(load_graph(data), method, 3).fingerprint
    if method == "digl":
        assert "edge_type" not in result
    else:
        expected = (100 * result.edge_index[0] + result.edge_index[1]) * ~result.edge_added
        assert torch.equal(result.edge_type, expected)


@pytest.mark.parametrize("method", METHODS.builtin_names())
def test_its_results_batch_together(method):
    networks = [nx.path_graph(6), nx.empty_graph(2), nx.cycle_graph(3)]
    graphs = [data_of(network) for network in networks]
    for data in graphs:
        data.y = torch.tensor([1])
        del data.train_mask, data.val_mask, data.test_mask
    batch = Batch.from_data_list(list(map(Rewire(method), graphs)))
    assert batch.validate()
    assert batch.y.tolist() == [1, 1, 1]
    assert torch.equal(*batch.batch[batch.get("alternate_edge_index", batch.edge_index)])
    load_graph(batch)


def test_edge_curvature_takes_tensors_and_data():
    data = data_of(nx.cycle_graph(4))
    for given in (data, data.edge_index):
        assert np.array_equal(edge_curvature(given), np.ones(8))


def test_transforms_compose_and_leave_link_labels_alone():
    data = data_of(nx.barbell_graph(4, 1))
    data.edge_label_index, data.edge_label = data.edge_index.flip(1), torch.ones(data.num_edges)
    result = Rewire("virtual-node")(Rewire("gtr:edges=2")(data))
    assert result.edge_added.sum() == 2 * (2 + 9)
    assert torch.equal(result.edge_label_index, data.edge_label_index)
    assert torch.equal(result.edge_label, data.edge_label)
