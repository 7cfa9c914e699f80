from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.features import with_default_features
from oversmooth_cli.graphs.generators import GENERATORS
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.registry import parse_spec, typed_options


def edges_of(graph):
    return set(map(tuple, graph.adjacency.edges.T.tolist()))


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("cycle:n=7", nx.cycle_graph(7)),
        ("path:n=5", nx.path_graph(5)),
        ("Grid:rows=3,cols=4", nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 4))),
        ("clique:n=6", nx.complete_graph(6)),
        ("er:n=6,p=1", nx.complete_graph(6)),
        ("er:n=7,p=1", nx.complete_graph(7)),
        ("tree:children=3,depth=3", nx.balanced_tree(3, 3)),
        ("barbell:n=4", nx.barbell_graph(4, 0)),
        ("barbell:n=4,path=3", nx.barbell_graph(4, 3)),
        ("sbm:n=6,blocks=2,p_in=0,p-out=1", nx.complete_bipartite_graph(3, 3)),
        ("karate", nx.karate_club_graph()),
    ],
)
def test_equal_to_networkx(spec, expected):
    graph = load_graph(spec)
    assert graph.num_nodes == len(expected)
    assert edges_of(graph) == {tuple(sorted(edge)) for edge in expected.edges}
    assert graph.edge_index.shape == (2, 2 * len(expected.edges))


def test_karate_has_clubs_and_no_weights():
    graph = load_graph("karate")
    assert graph.edge_weight is None
    assert [graph.class_names[graph.labels[node]] for node in (0, 33)] == ["Mr. Hi", "Officer"]
    assert np.bincount(graph.labels).tolist() == [17, 17]


@given(st.integers(1, 12), st.integers(1, 300), st.integers(0, 99))
def test_each_new_ba_node_has_m_older_neighbours(m, more, seed):
    newer = load_graph(f"ba:n={m + more},m={m}", seed=seed).adjacency.edges[1]
    assert np.bincount(newer).tolist() == [0] * m + [m] * more


def test_ba_has_the_law_of_networkx():
    def shape(degrees):
        return tuple(sorted(degrees)[-2:])

    generate = GENERATORS.get("ba")
    ours = Counter(shape(generate(seed, n=9, m=2).adjacency.degree) for seed in range(1000))
    peers = (nx.barabasi_albert_graph(9, 2, seed) for seed in range(1000))
    theirs = Counter(shape(dict(graph.degree).values()) for graph in peers)
    common = [key for key, count in (ours + theirs).items() if count >= 20]
    assert (
        chi2_contingency([[side[key] for key in common] for side in (ours, theirs)]).pvalue > 1e-3
    )


def test_random_graphs_have_the_degree_and_homophily_asked():
    assert load_graph("er:n=20000,degree=6").adjacency.degree.mean() == pytest.approx(6, rel=0.02)
    graph = load_graph("sbm:n=20000,blocks=4,degree=8,homophily=0.7,signal=2")
    source, target = graph.labels[graph.edge_index]
    assert graph.adjacency.degree.mean() == pytest.approx(8, rel=0.02)
    assert (source == target).mean() == pytest.approx(0.7, abs=0.01)
    assert np.linalg.norm(graph.features[graph.labels == 1].mean(axis=0)) == pytest.approx(
        2, abs=0.1
    )


@pytest.mark.parametrize("spec", ["ba:n=50", "er", "sbm"])
def test_the_seed_decides(spec):
    first, again, other = (load_graph(spec, seed=seed).fingerprint for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("ba:n=2,m=2", "Lower m"),
        ("ba:n=0", "1 or more"),
        ("ba:nodes=5", "Unknown ba option"),
        ("barbel", "Did you mean barbell"),
        ("corra", "Did you mean cora"),
        ("cora:n=3", "takes none"),
        ("er:p=0", "no edges"),
        ("path:n=1", "one node"),
        ("clique:n=1000000", "past the limit"),
        ("tree:children=1000000,depth=64", "past the limit"),
        (f"er:n={10**400}", "past the limit"),
        ("sbm:features=1000000000", "past the limit"),
        ("tu:../x", "not a TU dataset"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_specs(spec, cause):
    with pytest.raises(InputError, match=cause):
        load_graph(spec)


fragments = [
    "n",
    "p",
    "degree",
    "p_in",
    "1",
    "-",
    "0.5",
    "1e999",
    "nan",
    "²",
    "9" * 5000,
    *":,== _",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(fragments), max_size=8).map("".join) | st.text())
def test_any_spec_parses_within_bounds_or_gets_a_message(text):
    try:
        options = typed_options("sbm", parse_spec(f"sbm:{text}")[1], GENERATORS.get("sbm"))
    except InputError:
        return
    assert all(0 <= value < np.inf for value in options.values())
    assert options.get("n", 1) >= 1 and options.get("p_in", 0) <= 1


def test_default_features():
    assert np.array_equal(with_default_features(load_graph("path:n=4")).features, np.eye(4))
    large = [with_default_features(load_graph("path:n=2000", seed=seed)) for seed in (0, 1)]
    assert large[0].features.shape == (2000, 64)
    assert large[0].fingerprint == large[1].fingerprint
    assert "no node features" in large[0].notes[-1]
