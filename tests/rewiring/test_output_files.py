"""Every file that `--out` writes reads back as the graph that was written."""

import csv
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.graph import Graph, Split
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.graphs.writers import write_graph
from oversmooth_cli.rewiring import METHODS
from oversmooth_cli.rewiring.apply import rewire_graph
from oversmooth_cli.workflows.rewire import rewire
from tests.curvature.direct import adjacency_of

LISTS = [".csv", ".tsv", ".txt", ".csv.gz"]
WHOLE = [".npz", ".pt", ".graphml"]
NAMES = {
    "positions": None,
    "numbers": np.array([10**12, -3, 7, 1, 50, 60, 2, 99]),
    "padded numbers": np.array(["007", "7", "1.0", "1", "1e3", "-0", "+4", "08"], object),
    "measurements": np.array([f"{number}.5" for number in range(8)], object),
    "words": np.array(["u", "NA", "null", "#x", "% y", " a ", "source", "=1+1"], object),
    "marks": np.array(['a,"b"', "a;b", "a\tb", "a\nb", "a\r\nb", "é 北", "<&>'", "{}"], object),
}


def sample(names=None):
    """Two components, and an isolated node in the middle and at the end."""
    network = nx.empty_graph(8)
    network.add_edges_from([(0, 1), (1, 2), (2, 4), (5, 6)])
    return Graph(
        8,
        adjacency_of(network).arcs,
        node_names=names,
        features=np.random.default_rng(0).random((8, 3), np.float32) * np.float32([1, 0, 1e-9]),
        labels=np.array([0, 1, 1, -1, 0, 2, 2, 0]),
        class_names=("<a>", "b c", "é"),
        splits=tuple(Split(*np.split(np.roll([0, 1, 2, 4, 5, 6], n), 3)) for n in (0, 2)),
    )


def arcs_by_name(graph, arcs, weights=None):
    ends = [map(str, graph.names_of(side)) for side in arcs]
    return sorted(zip(*ends, *([] if weights is None else [weights.tolist()]), strict=True))


def structure(graph):
    names = sorted(map(str, graph.names_of(np.arange(graph.num_nodes))))
    return names, arcs_by_name(graph, graph.edge_index, graph.edge_weight)


def contents(graph):
    names = graph.names_of(np.arange(graph.num_nodes))
    items = names if graph.task == "node" else range(graph.num_graphs)
    classes = graph.class_names or range(graph.num_classes)
    by_node = [graph.features, graph.graph_index, graph.is_virtual, graph.is_root]
    alternate = graph.alternate_edge_index
    return (
        [None if a is None else dict(zip(names, a.tolist(), strict=True)) for a in by_node],
        {item: classes[y] for item, y in zip(items, graph.labels, strict=True) if y >= 0},
        [[{items[at] for at in part} for part in vars(split).values()] for split in graph.splits],
        None if alternate is None else arcs_by_name(graph, alternate),
        (graph.fully_adjacent_last, graph.fully_adjacent_by_component, graph.propagates_weights),
        (graph.task, graph.score, dict(graph.setup)),
    )


def round_trip(graph, path):
    write_graph(graph, path)
    return load_graph(path)


@pytest.mark.parametrize("suffix", LISTS + WHOLE)
@pytest.mark.parametrize("names", NAMES.values(), ids=NAMES)
def test_names_and_isolated_nodes(tmp_path, suffix, names):
    graph = sample(names)
    read = round_trip(graph, tmp_path / f"graph{suffix}")
    assert structure(read) == structure(graph)
    if suffix in WHOLE:
        assert contents(read) == contents(graph)


@pytest.mark.parametrize("suffix", [".csv", *WHOLE])
@pytest.mark.parametrize(
    ("arcs", "weights"),
    [
        ([[0, 1, 2], [1, 2, 1]], None),
        ([[0, 1, 2], [1, 0, 2]], None),
        ([[0, 0], [1, 1]], None),
        ([[0, 1], [1, 0]], [0.1, 0.3]),
        ([[0, 1], [1, 0]], [0.1, 0.1]),
    ],
)
def test_direction_loops_repeats_and_weights(tmp_path, suffix, arcs, weights):
    graph = Graph(4, np.array(arcs), edge_weight=weights and np.float32(weights))
    assert structure(round_trip(graph, tmp_path / f"graph{suffix}")) == structure(graph)


@pytest.mark.parametrize("suffix", WHOLE)
@pytest.mark.parametrize("method", METHODS.builtin_names())
def test_all_that_a_method_does_is_kept(tmp_path, suffix, method):
    many = replace(
        sample(),
        task="graph",
        score="roc_auc",
        graph_index=np.array([0, 0, 0, 0, 0, 1, 1, 2]),
        labels=np.array([1, 0, 1]),
        class_names=None,
        splits=(Split(*np.array([[2], [0], [1]])),),
        is_root=np.isin(np.arange(8), [0, 5, 7]),
        setup={"width": 32},
    )
    for graph in (rewire_graph(sample(NAMES["words"]), method), rewire_graph(many, method)):
        read = round_trip(graph, tmp_path / f"graph{suffix}")
        assert structure(read) == structure(graph)
        assert contents(read) == contents(graph)


@pytest.mark.parametrize("method", METHODS.builtin_names())
def test_an_edge_list_marks_added_edges_and_says_what_it_lacks(tmp_path, method):
    path = tmp_path / "graph.csv"
    report = rewire("karate", method=method, out=path)
    assert path.read_text().startswith("u,v,")
    rows = list(csv.DictReader(path.read_text().splitlines()))
    marked = {frozenset([int(row["u"]), int(row["v"])]) for row in rows if row["added"] == "1"}
    assert "labels" in report.notes[-1]
    if method == "fully_adjacent":
        assert "fully adjacent" in report.notes[-1]
        return
    assert len(marked) == report.summary["added"]
    assert not any(nx.karate_club_graph().has_edge(*edge) for edge in marked)
    again = rewire(path).summary
    assert again["total_resistance"] == pytest.approx(report.summary["total_resistance_after"])


def test_other_programs_read_the_files(tmp_path):
    import torch

    for suffix in WHOLE:
        rewire("karate", method="gtr:edges=3", out=tmp_path / f"graph{suffix}")
    network = nx.read_graphml(tmp_path / "graph.graphml")
    assert sum(added for *_, added in network.edges(data="added")) == 3
    assert np.load(tmp_path / "graph.npz")["edge_added"].sum() == 6
    data = torch.load(tmp_path / "graph.pt", weights_only=False)
    assert data.validate()
    assert (data.num_nodes, data.num_edges, data.edge_added.sum(), len(data.y)) == (34, 162, 6, 34)


@pytest.mark.parametrize(("suffix", "name"), [(".graphml", "a\x07"), (".csv", "")])
def test_a_name_that_the_format_cannot_hold_leaves_the_old_file(tmp_path, suffix, name):
    path = tmp_path / f"graph{suffix}"
    path.write_text("old")
    with pytest.raises(InputError, match="npz"):
        write_graph(sample(np.array([name, *"bcdefgh"], object)), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
