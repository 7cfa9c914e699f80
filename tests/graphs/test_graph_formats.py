import gzip
import json
import pickle
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import torch
from torch_geometric import EdgeIndex
from torch_geometric.data import Batch, Data, HeteroData, InMemoryDataset

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.graphs.readers.fields import arrays_of
from oversmooth_cli.graphs.splits import choose_splits
from oversmooth_cli.graphs.writers import write_graph

EDGES = [(0, 1), (0, 2), (1, 2), (3, 2)]
ARCS = np.array(EDGES).T
NAMES = ["Zoë Ann", "007", "NA", "<a&b>", "alone"]
WRITERS = {
    "graphml": nx.write_graphml,
    "gexf": nx.write_gexf,
    "gml": nx.write_gml,
    "net": nx.write_pajek,
    "json": lambda graph, path: path.write_text(json.dumps(nx.node_link_data(graph))),
}


def network(kind=nx.Graph, names=NAMES):
    graph = kind()
    graph.add_nodes_from(names)
    graph.add_edges_from((names[u], names[v]) for u, v in EDGES)
    return graph


def arcs_by_name(graph):
    return sorted(zip(*map(graph.names_of, graph.edge_index), strict=True))


def expected(names=range(5), directed=False):
    arcs = EDGES if directed else [*EDGES, *((v, u) for u, v in EDGES)]
    return sorted((names[u], names[v]) for u, v in arcs)


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
@pytest.mark.parametrize("names", [NAMES, [4, 3, 2, 1, 0]])
def test_networkx_formats_keep_names_direction_and_isolated_nodes(tmp_path, suffix, kind, names):
    path = tmp_path / f"graph.{suffix}"
    WRITERS[suffix](network(kind, names), path)
    bare = tmp_path / "bare"
    bare.write_bytes(gzip.compress(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n")))
    for graph in (load_graph(path), load_graph(bare), load_graph(network(kind, names))):
        assert graph.num_nodes == 5
        assert arcs_by_name(graph) == expected(names, kind is nx.DiGraph)


@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml", "json"])
def test_node_attributes_and_truncation(tmp_path, suffix):
    source = network()
    for number, name in enumerate(NAMES):
        source.nodes[name].update(x0=number / 2, x1=1.0, age=number)
        if number:
            source.nodes[name]["class"] = "ba"[number % 2]
    path = tmp_path / f"graph.{suffix}"
    WRITERS[suffix](source, path)
    graph = load_graph(path)
    assert graph.features.tolist() == [[number / 2, 1] for number in range(5)]
    assert (graph.labels.tolist(), graph.class_names) == ([-1, 0, 1, 0, 1], ("a", "b"))
    assert "not used: age" in " ".join(graph.notes)
    assert load_graph(f"{path}:features=age").features[:, 0].tolist() == [0, 1, 2, 3, 4]
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="Cannot read"):
        load_graph(path)


def test_gml_with_repeated_edges_and_no_labels(tmp_path):
    nodes = "".join(f"node [ id {node} ]\n" for node in range(5))
    edges = "".join(f"edge [ source {u} target {v} ]\n" for u, v in EDGES * 2)
    (tmp_path / "g").write_text(f'Creator "a graph [ tool"\ngraph\n[\n{nodes}{edges}]')
    graph = load_graph(tmp_path / "g")
    assert arcs_by_name(graph) == expected()
    assert "merged: 4" in " ".join(graph.notes)


def test_gml_numbers_as_c_and_r_print_them(tmp_path):
    nodes = 'node [ id 0 label "a 1e5" ] node [ id 1 label "b" age NaN size -Inf ]'
    (tmp_path / "g").write_text(f"graph [ {nodes} edge [ source 0 target 1 weight 25e-2 ] ]")
    graph = load_graph(tmp_path / "g")
    assert (graph.edge_weight.tolist(), graph.node_names[0]) == ([0.25, 0.25], "a 1e5")


def test_attributes_that_are_not_used_are_named():
    source = network()
    nx.set_edge_attributes(source, 2.0, "Weight")
    nx.set_edge_attributes(source, 3.0, "length")
    nx.set_node_attributes(source, "left", "split")
    graph = load_graph(source)
    assert (graph.edge_weight.tolist(), graph.splits) == ([2] * 8, ())
    assert "not used: split. Edge attributes not used: length." in " ".join(graph.notes)


@pytest.mark.parametrize("classes", [("-1", "0", "1"), ("01", "1", "NA"), ("0.5", "1.5", "2")])
def test_class_names_come_back_from_graphml(tmp_path, classes):
    graph = replace(load_graph("path:n=4"), labels=np.array([2, -1, 0, 1]), class_names=classes)
    write_graph(graph, tmp_path / "g.graphml")
    again = load_graph(tmp_path / "g.graphml")
    assert (again.labels.tolist(), again.class_names) == ([2, -1, 0, 1], classes)


@pytest.mark.parametrize(
    "body",
    [
        "*Arcs\n*Edges\n1 2\n1 3\n2 3\n4 3\n",
        '1 "same"\n2 "same"\n% note\n*Edgeslist\n1 2 3\n3 2 4\n',
        "*Arcs\n1 2\n2 1\n*Edges\n1 3 1 c Blue\n2 3\n4 3\n",
        "*Matrix\n0 1 1 0 0\n0 0 1 0 0\n0 0 0 1 0\n0 0 0 0 0\n0 0 0 0 0\n",
    ],
)
def test_pajek_as_pajek_writes_it(tmp_path, body):
    (tmp_path / "g.net").write_text(f"*Vertices 5\n{body}")
    graph = load_graph(tmp_path / "g.net")
    assert (graph.num_nodes, arcs_by_name(graph)) == (5, expected(range(1, 6)))


def test_d3_links_by_position(tmp_path):
    links = [{"source": u, "target": v} for u, v in EDGES]
    document = {"nodes": [{"name": name} for name in NAMES], "links": links}
    (tmp_path / "g.json").write_text(json.dumps(document))
    assert arcs_by_name(load_graph(tmp_path / "g.json")) == expected(NAMES)


def test_matrices(tmp_path):
    once = scipy.sparse.coo_array((np.full(4, 2.0), tuple(ARCS)), shape=(5, 5))
    scipy.io.mmwrite(tmp_path / "general.mtx", once)
    scipy.io.mmwrite(tmp_path / "symmetric.mtx", once + once.T, symmetry="symmetric")
    scipy.sparse.save_npz(tmp_path / "csr.npz", once.tocsr())
    np.save(tmp_path / "dense.npy", once.toarray())
    for path in tmp_path.iterdir():
        graph = load_graph(path)
        assert (graph.num_nodes, arcs_by_name(graph)) == (5, expected())
        assert graph.edge_weight.tolist() == [2] * 8
    assert arcs_by_name(load_graph(once)) == expected(directed=True)
    assert arcs_by_name(load_graph(f"{tmp_path}/csr.npz:directed=true")) == expected(directed=True)


@pytest.mark.parametrize("shape", [(5,), (3, 5), (5, 3)])
def test_heterophilous_layout_with_masks_either_way_round(tmp_path, shape):
    def mask(*nodes):
        one = np.isin(np.arange(5), nodes)
        return np.broadcast_to(one[:, None] if shape == (5, 3) else one, shape)

    masks = {"train_masks": mask(0, 1), "val_masks": mask(2), "test_masks": mask(3, 4)}
    np.savez(
        tmp_path / "g.npz",
        edges=ARCS.T,
        node_features=np.eye(5),
        node_labels=[0, 1, 0, 1, 1],
        **masks,
    )
    graph = load_graph(tmp_path / "g.npz")
    assert (graph.num_nodes, arcs_by_name(graph)) == (5, expected())
    assert len(graph.splits) == (1 if shape == (5,) else 3)
    assert [part.tolist() for part in vars(graph.splits[-1]).values()] == [[0, 1], [2], [3, 4]]


def test_arrays_of_is_the_inverse_of_the_reader(tmp_path):
    graph = load_graph("sbm:n=30,blocks=2")
    names = np.array([f"n{node}" for node in range(30)], dtype=object)
    graph = replace(graph, splits=choose_splits(graph, "folds", 0), node_names=names)
    graph = replace(graph, score="roc_auc", class_names=("a", "b"), setup={"width": 8})
    np.savez(tmp_path / "g.npz", **arrays_of(graph))
    again = load_graph(tmp_path / "g.npz")
    assert again.fingerprint == graph.fingerprint
    assert again.node_names.tolist() == names.tolist()
    assert (again.class_names, again.setup) == (("a", "b"), {"width": 8})


def test_version_1_of_the_npz_layout_still_opens(tmp_path):
    """Users keep these files, so the keys and their meaning are spelled out here."""
    masks = dict(
        zip(("train_masks", "val_masks", "test_masks"), np.eye(3, dtype=bool)[:, None], strict=True)
    )
    np.savez(
        tmp_path / "g.npz",
        format_version=1,
        num_nodes=3,
        edge_index=[[0, 1], [1, 2]],
        node_names=["a", "007", "c"],
        node_features=[[0.5], [1], [2]],
        node_labels=[1, 0, -1],
        class_names=["no", "yes"],
        task="node",
        score="roc_auc",
        is_virtual=[False, False, True],
        fully_adjacent_last=True,
        **masks,
    )
    graph = load_graph(tmp_path / "g.npz")
    assert arcs_by_name(graph) == [("007", "c"), ("a", "007")]
    assert (graph.features[0, 0], graph.class_names[graph.labels[0]]) == (0.5, "yes")
    assert (graph.score, graph.splits[0].test.tolist()) == ("roc_auc", [2])
    assert graph.fully_adjacent_last and graph.is_virtual.tolist() == [False, False, True]


@pytest.mark.parametrize("wrap", [lambda arcs: arcs, lambda arcs: arcs.T, EdgeIndex])
def test_pyg_data_runs_on_its_arcs_as_given(tmp_path, wrap):
    arcs = torch.tensor([[0, 0, 2, 1], [1, 1, 2, 2]])
    labels = torch.tensor([[2], [0], [-1], [0]])
    data = Data(torch.ones(4, 3, dtype=torch.bfloat16), wrap(arcs), y=labels)
    data.train_mask, data.test_mask = torch.tensor([[1, 1, 0, 0], [0, 0, 0, 1]]).bool()
    torch.save(data, tmp_path / "data.pt")
    for graph in (load_graph(data), load_graph(tmp_path / "data.pt")):
        assert graph.edge_index.tolist() == arcs.tolist()
        assert (graph.features.dtype, graph.labels.tolist()) == (np.float32, [2, 0, -1, 0])
        assert [part.tolist() for part in vars(graph.splits[0]).values()] == [[0, 1], [], [3]]


def test_many_pyg_graphs_in_every_container(tmp_path):
    parts = [
        Data(torch.rand(size, 2), torch.tensor([[0, 1], [1, 0]]), y=torch.tensor([size % 2]))
        for size in (2, 3, 4)
    ]
    batch = Batch.from_data_list(parts)
    torch.save(parts, tmp_path / "list.pt")
    InMemoryDataset.save(parts, str(tmp_path / "processed.pt"))
    for source in (parts, batch, *tmp_path.iterdir()):
        graph = load_graph(source)
        assert (graph.task, graph.labels.tolist()) == ("graph", [0, 1, 0])
        assert graph.edge_index.tolist() == batch.edge_index.tolist()
        assert graph.graph_index.tolist() == batch.batch.tolist()
        assert np.array_equal(graph.features, batch.x)


def test_a_users_own_attributes_are_not_taken_for_ours():
    data = Data(torch.eye(4), torch.tensor(ARCS), score=torch.rand(4), task="x", train=True)
    assert load_graph(data).score == "accuracy"
    assert load_graph([(0, 1), (2, 3)]).edge_index.tolist() == [[0, 2], [1, 3]]


def test_regression_targets_are_not_taken_for_classes():
    graph = load_graph(Data(edge_index=torch.tensor(ARCS), y=torch.rand(4), num_nodes=4))
    assert graph.labels is None
    assert "not used" in graph.notes[-1]


def write_tables(folder, tables):
    folder.mkdir(parents=True)
    for name, table in tables.items():
        np.savetxt(folder / name, table, "%g", ", ")


def test_tu_folder_with_and_without_features(tmp_path):
    tables = {
        "T_A.txt": [[1, 2], [2, 1], [3, 4], [4, 3]],
        "T_graph_indicator.txt": [1, 1, 2, 2, 2],
        "T_graph_labels.txt": [1, -1],
    }
    write_tables(tmp_path / "bare", tables)
    tables |= {"T_node_labels.txt": [3, 4, 3, 3, 4], "T_node_attributes.txt": [0.5, 1, 2, 3, 4]}
    write_tables(tmp_path / "T" / "raw", tables)
    bare = load_graph(tmp_path / "bare")
    assert (bare.features, bare.task, bare.labels.tolist()) == (None, "graph", [1, 0])
    assert bare.graph_starts.tolist() == [0, 2, 5]
    assert load_graph(tmp_path / "T").features[:2].tolist() == [[0.5, 1, 0], [1, 0, 1]]
    assert load_graph("tu:t", data_dir=tmp_path).features[:2].tolist() == [[1, 0], [0, 1]]
    (tmp_path / "T/raw/T_node_labels.txt").write_text("3\n4\n")
    with pytest.raises(InputError, match="has 2 rows"):
        load_graph(tmp_path / "T")


def test_ogb_folders(tmp_path):
    nodes = {"edge": EDGES, "num-node-list": [5], "num-edge-list": [4], "node-feat": np.eye(5)}
    nodes["node-label"] = [0, 1, np.nan, 1, 0]
    graphs = {"edge": [[0, 1], [0, 2]], "num-node-list": [2, 3], "num-edge-list": [1, 1]}
    graphs["graph-label"] = [1, 0]
    split = {"train": [0, 1], "valid": [3], "test": [4]}
    for folder, tables in (("n/raw", nodes), ("g/raw", graphs), ("n/split/time", split)):
        write_tables(tmp_path / folder, {f"{name}.csv.gz": table for name, table in tables.items()})
    for graph in (load_graph(tmp_path / "n"), load_graph(tmp_path / "n/raw")):
        assert (arcs_by_name(graph), graph.labels.tolist()) == (expected(), [0, 1, -1, 1, 0])
        assert graph.splits[0].validation.tolist() == [3]
    many = load_graph(tmp_path / "g")
    assert (many.task, many.adjacency.edges.tolist()) == ("graph", [[0, 2], [1, 4]])


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": np.ones((3, 2))}, "no edge_index"),
        ({"edge_index": ARCS, "x": np.ones((3, 2))}, "index 3"),
        ({"edge_index": -ARCS}, "index -3"),
        ({"edge_index": ARCS / 2}, "whole numbers"),
        ({"edge_index": np.ones((3, 3), int)}, "shape"),
        ({"edge_index": ARCS * 10**12}, "past the limit"),
        ({"edge_index": ARCS, "x": np.full((4, 2), np.nan)}, "NaN"),
        ({"edge_index": ARCS, "x": np.full((4, 2), 1e300)}, "infinite"),
        ({"edge_index": ARCS, "x": np.ones((4, 2)), "y": [0, 1]}, "4 rows are needed"),
        ({"edge_index": ARCS, "train_mask": [True, False]}, "mask of shape"),
        ({"edge_index": ARCS, "batch": [0, 0, 1, 1]}, "between different graphs"),
        ({"edge_index": ARCS, "node_names": list("abca")}, "several nodes called"),
        ({"edge_index": ARCS, "format_version": 2}, "later osm"),
        ({"edge_index": np.array([{}, {}], dtype=object)}, "could run code"),
    ],
)
def test_bad_arrays(tmp_path, arrays, cause):
    np.savez(tmp_path / "g.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        load_graph(tmp_path / "g.npz")


BANNER = b"%%MatrixMarket matrix coordinate pattern general\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("g.mtx", BANNER + b"1000000000000 1000000000000 1\n1 2\n", "past the limit"),
        ("g.mtx", BANNER + b"9 9 400000000\n1 2\n", "too short"),
        ("g.mtx", BANNER + b"3 3 3\n1 2\n", "Cannot read"),
        ("g.mtx", BANNER + b"3 4 1\n1 2\n", "square"),
        ("g.net", b"*Vertices 1000000000000\n*Edges\n1 2\n", "past the limit"),
        ("g.net", b"*Vertices 2\n*Edges\n1 3\n", "not among its nodes"),
        ("g.graphml", b'<!DOCTYPE g [<!ENTITY a "b">]><graphml>&a;</graphml>', "entities"),
        ("g.graphml", b"<graphml><graph></graph>\n<graph></graph></graphml>", "several graphs"),
        ("g.json", b'{"schema": 1}', "not a node-link graph"),
        ("g.json", b"[" * 100_000, "Cannot read"),
        ("g.npz", pickle.dumps([1]), "NumPy file"),
        ("g.npz", b"PK\x03\x04 cut", "cut short"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_files(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_graph(tmp_path / name)


@pytest.mark.parametrize(
    "source", [HeteroData(), 7, None, [], "", "no-such-name", ["a", "b"], [[0, 1], [1]]]
)
def test_things_that_are_no_graph(source):
    with pytest.raises(InputError):
        load_graph(source)
