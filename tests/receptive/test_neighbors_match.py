import networkx as nx
import numpy as np
import pytest

from oversmooth_cli.engine.settings import TrainSettings
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.receptive.task import measure_task


@pytest.mark.parametrize(("radius", "trees"), [(2, 96), (3, 8000), (4, 16_000)])
def test_the_label_is_on_the_leaf_with_the_key_of_the_root(radius, trees):
    graph, leaves = load_graph(f"neighbors-match:radius={radius}"), 2**radius
    assert (graph.num_graphs, graph.num_classes) == (trees, leaves)
    assert TrainSettings(**graph.setup).depth == radius + 1
    for tree in np.random.default_rng(0).choice(trees, 10):
        nodes = np.flatnonzero(graph.graph_index == tree)
        arcs = nx.DiGraph(graph.edge_index[:, np.isin(graph.edge_index[0], nodes)].T.tolist())
        (root,) = nodes[graph.is_root[nodes]]
        assert nx.number_of_selfloops(arcs) == len(nodes) == 2 * leaves - 1
        assert nx.descendants(arcs, root) == set()
        far = [
            u for u, hops in nx.shortest_path_length(arcs, target=root).items() if hops == radius
        ]
        keys, values = graph.features[far, :leaves], graph.features[far, leaves:]
        assert (keys.sum(0) == 1).all()
        assert (values.sum(0) == 1).all()
        assert (keys @ graph.features[root, :leaves] @ values).argmax() == graph.labels[tree]


def test_the_probes_find_its_radius_and_that_it_does_not_factorise():
    radius = measure_task(load_graph("neighbors-match:radius=3,trees=800"), 5).radius
    assert (radius.hops, radius.rings_interact) == (3, True)


def test_a_radius_too_large_for_memory_names_a_size_that_fits():
    with pytest.raises(InputError, match=r"Add trees=\d+"):
        load_graph("neighbors-match:radius=8")
