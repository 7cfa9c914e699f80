"""What holds for all the methods."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.graphs.graph import Graph, Split
from oversmooth_cli.rewiring import METHODS
from oversmooth_cli.rewiring.apply import rewire_graph
from oversmooth_cli.workflows.rewire import rewire
from tests.curvature import direct
from tests.curvature.direct import adjacency_of, network_of, random_network

NAMES = METHODS.builtin_names()
HEAVY_HANDED = [
    "borf:add=0,remove=1000",
    "sdrf:steps=60,bound=0",
    "fosr:edges=40",
    "gtr:edges=40",
    "digl:k=1",
    "digl:k=2",
]


def dataset_of(networks):
    sizes = list(map(len, networks))
    return Graph(
        sum(sizes),
        adjacency_of(nx.disjoint_union_all(networks)).arcs,
        task="graph",
        graph_index=np.repeat(np.arange(len(sizes)), sizes),
        labels=np.arange(len(sizes)) % 2,
    )


def all_arcs(graph):
    extra = [] if graph.alternate_edge_index is None else [graph.alternate_edge_index]
    return np.hstack([graph.edge_index, *extra])


def given_nodes(graph):
    return np.arange(graph.num_nodes)[
        slice(None) if graph.is_virtual is None else ~graph.is_virtual
    ]


def test_there_are_eight():
    assert len(NAMES) == 8


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("source", ["barbell", "barbell:n=6,path=4"])
def test_it_widens_a_barbell(name, source):
    summary = rewire(source, method=name).summary
    assert summary["spectral_gap_after"] > 1.5 * summary["spectral_gap"]
    assert summary["total_resistance_after"] < summary["total_resistance"]
    assert summary["edges_after"] == summary["edges"] + summary["added"] - summary["removed"]


@pytest.mark.parametrize("spec", [name for name in NAMES if name != "fully_adjacent"])
def test_the_reported_gap_is_that_of_the_rewired_graph(spec):
    graph = Graph(34, adjacency_of(nx.karate_club_graph()).arcs)
    after = rewire_graph(graph, spec, 5)
    expected = direct.spectral_gap(
        network_of(Adjacency.from_arcs(all_arcs(after), after.num_nodes))
    )
    summary = rewire(graph, method=spec, seed=5).summary
    assert summary["spectral_gap_after"] == pytest.approx(expected)


@pytest.mark.parametrize("spec", NAMES + HEAVY_HANDED)
def test_components_neither_split_nor_join(spec):
    networks = [*map(random_network, range(5)), nx.empty_graph(2), nx.path_graph(2)]
    for graph in (dataset_of(networks), replace(dataset_of(networks), graph_index=None)):
        after = rewire_graph(graph, spec)
        parts = Adjacency.from_arcs(all_arcs(after), after.num_nodes).component[given_nodes(after)]
        assert np.array_equal(parts, graph.adjacency.component)
        assert after.fully_adjacent_by_component == after.fully_adjacent_last


@pytest.mark.parametrize(
    ("spec", "components"),
    [
        ("fosr:", 1),
        ("egp:", 1),
        ("virtual-node:", 1),
        ("fully-adjacent:", 1),
        ("borf:add=0,remove=100,", 12),
        ("digl:k=1,", 12),
    ],
)
def test_an_option_restores_the_papers_behaviour_within_each_graph(spec, components):
    two_rings = nx.disjoint_union(nx.cycle_graph(6), nx.cycle_graph(6))
    graph, spec = dataset_of([two_rings] * 3), f"{spec}keep-components=false"
    assert rewire(graph, method=spec).summary["components_after"] == 3 * components
    after = rewire_graph(graph, spec)
    assert np.array_equal(*after.graph_index[all_arcs(after)])
    assert (np.diff(after.graph_index) >= 0).all()


@pytest.mark.parametrize("name", ["sdrf", "borf", "fosr", "gtr"])
def test_the_default_budget_grows_with_each_graph(name):
    graph = dataset_of([nx.balanced_tree(2, 2), nx.balanced_tree(3, 5)])
    spec = {"sdrf": "sdrf:remove=false", "borf": "borf:remove=0"}.get(name, name)
    arcs = [np.bincount(g.graph_index[g.edge_index[0]]) for g in (graph, rewire_graph(graph, spec))]
    small, large = (arcs[1] - arcs[0]) // 2
    assert 1 <= small <= 3
    assert 15 <= large <= 21


@pytest.mark.parametrize("name", NAMES)
def test_the_seed_decides_and_the_input_is_untouched(name):
    graph = Graph(34, adjacency_of(nx.karate_club_graph()).arcs)
    given = graph.edge_index.copy()
    one, same = (rewire_graph(graph, name, 1).fingerprint for _ in range(2))
    assert one == same != graph.fingerprint
    assert np.array_equal(graph.edge_index, given)
    if name in ("sdrf", "borf"):
        assert rewire_graph(graph, name, 2).fingerprint != one


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("network", [nx.path_graph(2), nx.complete_graph(5), nx.star_graph(6)])
def test_graphs_with_little_to_change(name, network):
    summary = rewire(network, method=name, curvature=["ollivier", "resistance"]).summary
    assert summary["components_after"] == 1
    assert summary["spectral_gap_after"] > 0


@pytest.mark.parametrize("spec", ["sdrf", "borf", "fosr", "gtr", "egp", "virtual-node"])
def test_given_arcs_keep_their_direction_weight_and_attributes(spec):
    one_way = adjacency_of(nx.barbell_graph(5, 1)).edges
    arcs = np.hstack([one_way, one_way[:, :1], [[3], [3]]])
    numbers = np.arange(1, arcs.shape[1] + 1, dtype=np.float32)
    graph = Graph(11, arcs, edge_weight=numbers, edge_attr=numbers[:, None])
    after = rewire_graph(graph, spec)
    is_given = after.edge_attr[:, 0] > 0
    origin = after.edge_attr[is_given, 0].astype(int) - 1
    assert np.array_equal(after.edge_index[:, is_given], arcs[:, origin])
    assert np.array_equal(after.edge_weight[is_given], numbers[origin])
    new = set(map(tuple, after.edge_index[:, ~is_given].T.tolist()))
    assert new == {(v, u) for u, v in new}
    assert not new & set(map(tuple, arcs.T.tolist()))
    left = network_of(after.adjacency)
    assert not any(left.has_edge(*arc) for arc in np.delete(arcs, origin, axis=1).T)


@pytest.mark.parametrize(
    "names", [None, np.array([9, 4, 7, 1, 2]), np.array([*"abcd", "virtual-1"])]
)
def test_virtual_nodes_come_last_in_their_graphs_and_the_rest_keep_all_they_have(names):
    graph = replace(
        dataset_of([nx.path_graph(3), nx.path_graph(2)]),
        task="node",
        node_names=names,
        features=np.arange(1, 6, dtype=np.float32)[:, None],
        labels=np.array([0, 1, 0, 1, 1]),
        splits=(Split(np.array([0, 3]), np.array([4]), np.array([1, 2])),),
        is_root=np.array([True, False, False, True, False]),
    )
    after = rewire_graph(graph, "virtual-node")
    assert after.graph_index.tolist() == [0, 0, 0, 0, 1, 1, 1]
    assert np.flatnonzero(after.is_virtual).tolist() == [3, 6]
    assert after.features[:, 0].tolist() == [1, 2, 3, 0, 4, 5, 0]
    assert after.labels.tolist() == [0, 1, 0, -1, 1, 1, -1]
    assert np.flatnonzero(after.is_root).tolist() == [0, 4]
    assert [part.tolist() for part in vars(after.splits[0]).values()] == [[0, 4], [5], [1, 2]]
    assert after.adjacency.degree.tolist() == [2, 3, 2, 3, 2, 2, 2]
    assert after.names_of(given_nodes(after)) == graph.names_of(np.arange(5))
    assert len(set(after.names_of(np.arange(7)))) == 7


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("sdfr", "Did you mean sdrf"),
        ("sdrf:step=3", "Did you mean steps"),
        ("fosr:edges=-1", "0 or more"),
        ("borf:batches=0", "1 or more"),
        ("digl:alpha=1", "0.999"),
        ("none:edges=3", "takes none"),
    ],
)
def test_a_wrong_method_is_refused(spec, message):
    with pytest.raises(InputError, match=message):
        rewire_graph(dataset_of([nx.path_graph(3)]), spec)
