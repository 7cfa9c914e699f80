import networkx as nx
import numpy as np
import pytest

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.load import load_graph

NAMED = "source,target\nNA,007\n007,Zoë A\n"
FROM_0, FROM_1 = "0,1\n1,2\n", "1,2\n2,3\n"
MATRIX = [[0.5, 1], [1.5, 0], [2.5, 1]]


@pytest.fixture
def load(tmp_path):
    def store(name, content):
        if isinstance(content, str):
            (tmp_path / f"{name}.csv").write_text(content, encoding="utf-8")
            return f"{tmp_path}/{name}.csv"
        np.save(tmp_path / name, content)
        return f"{tmp_path}/{name}.npy"

    def load(edges, options="", **files):
        paths = {kind: store(kind, content) + options for kind, content in files.items()}
        return load_graph(store("edges", edges), **paths)

    return load


@pytest.mark.parametrize(
    ("edges", "features"),
    [
        (NAMED, "node,a,b\nZoë A,2.5,1\n007,0.5,1\nNA,1.5,0\n"),
        (NAMED, "Zoe\u0308\xa0A,2.5,1\n007,0.5,1\nNA,1.5,0\n"),
        (NAMED, "Survey\n\na;b;Person\n2,5;TRUE;Zoë A\n0,5;TRUE;007\n1,5;FALSE;NA\n"),
        (NAMED, ",id,a,b,label,town\n0,NA,1.5,0,1,x\n1,007,0.5,1,0,y\n2,Zoë A,2.5,1,1,x\n"),
        (FROM_0, "2,2.5,1\n0,0.5,1\n1,1.5,0\n"),
        (FROM_0, "paper,a,b\n2,2.5,1\n0,0.5,1\n1,1.5,0\n1,1.5,0\n"),
        (FROM_0, ",0,1\n0,0.5,1\n1,1.5,0\n2,2.5,1\n"),
        (FROM_0, "a,b\n0.5,1\n1.5,0\n2.5,1\n"),
        (FROM_0, "0.5 1\n1.5 0\n2.5 1\n"),
        (FROM_0, "index,paper_id,a,b\n0,2,2.5,1\n1,0,0.5,1\n2,1,1.5,0\n"),
        (FROM_0, "Unnamed: 0,a,b,user_id\n0,2.5,1,2\n1,0.5,1,0\n2,1.5,0,1\n"),
        (FROM_0, ",paper,a,b\n0,0,0.5,1\n1,1,1.5,0\n2,2,2.5,1\n"),
        (FROM_0, "index,user_id,a,b\n2,0,0.5,1\n0,1,1.5,0\n1,2,2.5,1\n"),
        (NAMED, ",a,who,b\n0,2.5,Zoë A,1\n1,0.5,007,1\n2,1.5,NA,0\n"),
        (FROM_0, "3 2\n2 2.5 1\n0 0.5 1\n1 1.5 0\n"),
        (FROM_0, "id,born,a,b\n0,2001-01-02,0.5,1\n1,2001-01-02,1.5,0\n2,2001-01-03,2.5,1\n"),
        (FROM_0, "id;a;b\n0;0.500;1,0\n1;1.500;0,0\n2;2.500;1,0\n"),
        ('u,v,added\n"1.0","2.0",0\n"2.0","3.0",0\n', '"3.0",2.5,1\n"1.0",0.5,1\n"2.0",1.5,0\n'),
        (FROM_0, MATRIX),
        (FROM_1, MATRIX),
        (FROM_1, "id,a,b\n3,2.5,1\n2,1.5,0\n1,0.5,1\n"),
    ],
)
def test_features_reach_their_nodes(load, edges, features):
    assert load(edges, features=features).features.tolist() == MATRIX


@pytest.mark.parametrize(
    ("edges", "labels", "expected"),
    [
        (NAMED, "name,class\nZoë A,cat\n007,dog\n", ["dog", None, "cat"]),
        (NAMED, "Zoë A,cat\n007,dog\nNA,\n", ["dog", None, "cat"]),
        (NAMED, "who,age,Label\nZoë A,3,2\n007,4,1\nNA,5,2\n", ["1", "2", "2"]),
        ('from,to\n"#ai",ml\n', "id,y\n#ai,a\nml,b\n", ["a", "b"]),
        (FROM_0, "id,size,kind\n0,0.5,a\n1,1.5,b\n2,1.5,a\n", ["a", "b", "a"]),
        (FROM_0, "id,y\n2,1.0\n1,NaN\n0,0.0\n", [0, None, 1]),
        (FROM_0, "2,0\n1,-1\n0,2\n", [2, None, 0]),
        (FROM_0, "1,0\n0,1\n", [1, 0, None]),
        (FROM_0, "label\na\nb\na\n", ["a", "b", "a"]),
        (FROM_0, "a\nb\nc\n", ["a", "b", "c"]),
        (FROM_0, 'a\n""\nb\n', ["a", None, "b"]),
        (NAMED, "dog,007\ncat,Zoë A\ncat,NA\n", ["dog", "cat", "cat"]),
        (NAMED, '"kind" "label"\n"007" 1 "a"\n"NA" 2 "b"\n"Zoë A" 2 "a"\n', ["a", "b", "a"]),
        ("u,v\nAl,team\n", "person,team\nAl,a\nteam,b\n", ["a", "b"]),
        (FROM_0, "label,paper\n1,2\n0,1\n", [None, 0, 1]),
        (FROM_0, "id,y\n0,+\n1,-\n2,+\n", ["+", "-", "+"]),
        (FROM_0, "id,y\n0,-2\n1,-1\n2,0\n", ["-2", "-1", "0"]),
        (FROM_1, [1, -1, 1], ["1", "-1", "1"]),
        (FROM_0, ["x", "", "y"], ["x", None, "y"]),
        (FROM_0, np.eye(3)[[2, 0, 1]], [2, 0, 1]),
        (FROM_0, [0, 10**12, 0], ["0", "1000000000000", "0"]),
    ],
)
def test_labels_may_be_text_or_missing(load, edges, labels, expected):
    graph = load(edges, labels=labels)
    names = graph.class_names or range(graph.num_classes)
    assert [None if label < 0 else names[label] for label in graph.labels] == expected


def test_exact_labels_have_no_word_for_missing(load):
    graph = load(FROM_0, ":exact=true", labels="id,y\n0,-1\n1,0\n2,NA\n")
    assert (graph.labels.tolist(), graph.class_names) == ([0, 1, 2], ("-1", "0", "NA"))


@pytest.mark.parametrize("labels", [("-1", "0", "1"), ("unknown", "0", "1"), ("NA", "AS", "EU")])
def test_a_label_that_may_mean_none_needs_an_option(load, labels):
    content = "id,y\n0,{}\n1,{}\n2,{}\n".format(*labels)
    with pytest.raises(InputError, match=f"exact=true or .*missing={labels[0]}"):
        load(FROM_0, labels=content)
    assert load(FROM_0, f":missing={labels[0]}", labels=content).labels.tolist() == [-1, 0, 1]
    graph = load(FROM_0, ":exact=true", labels=content)
    assert tuple(graph.class_names[label] for label in graph.labels) == labels


def test_a_copy_of_the_labels_column_is_no_feature(load):
    features, labels = "id,age,fraud\n0,5,0\n1,6,1\n2,7,0\n", "id,fraud\n0,0\n1,1\n2,0\n"
    assert load(FROM_0, features=features, labels=labels).features.tolist() == [[5], [6], [7]]


def test_the_chosen_score_outlasts_the_labels(tmp_path):
    (tmp_path / "edges").write_text(FROM_0)
    assert load_graph(f"{tmp_path}/edges:score=roc_auc", labels=[0, 1, 0]).score == "roc_auc"


def test_one_file_for_both_keeps_the_label_out_of_the_features(tmp_path):
    (tmp_path / "edges").write_text("35 1033\n35 99\n")
    (tmp_path / "content").write_text("1033\t0\t1\tTheory\n35\t1\t1\tRules\n99\t1\t0\tRules\n")
    (tmp_path / "nodes.csv").write_text("id,a,kind\n35,5,0\n99,6,0\n1033,7,1\n")
    graph = load_graph(
        tmp_path / "edges", features=tmp_path / "content", labels=tmp_path / "content"
    )
    assert (graph.features.tolist(), graph.labels.tolist()) == ([[1, 1], [1, 0], [0, 1]], [0, 0, 1])
    nodes = tmp_path / "nodes.csv"
    graph = load_graph(tmp_path / "edges", features=nodes, labels=f"{nodes}:column=kind")
    assert graph.features.tolist() == [[5], [6], [7]]


def test_isolated_nodes_come_from_the_features(load):
    graph = load("0,2\n2,3\n", features=np.arange(6.0))
    assert (graph.node_names, graph.adjacency.degree.tolist()) == (None, [1, 0, 2, 1, 0, 0])
    graph = load("b,d\nd,b\n", features="id,f\nd,4\nc,3\nb,2\na,1\n", labels="id,y\nc,0\nd,1\n")
    assert graph.features[:, 0].tolist() == [1, 2, 3, 4]
    assert (graph.adjacency.edges.tolist(), graph.labels.tolist()) == ([[1], [3]], [-1, -1, 0, 1])


@pytest.mark.parametrize(
    ("edges", "features", "option", "first_column"),
    [
        (NAMED, MATRIX, "rows=in-order", [0.5, 1.5, 2.5]),
        ("10,30\n30,20\n", MATRIX, "rows=in-order", [0.5, 1.5, 2.5]),
        (FROM_0, "0,1\n0.5,1\n1.5,0\n2.5,1\n", "header=true", [0.5, 1.5, 2.5]),
        (FROM_0, "0\n1\n0\n1\n", "header=true", [1, 0, 1]),
        (FROM_0, "a,paper\n2.5,2\n0.5,0\n1.5,1\n", "id=2", [0.5, 1.5, 2.5]),
        (FROM_0, "age,a\n31,2\n47,2\n52,1\n", "id=none", [31, 47, 52]),
        (FROM_0, "index,paper,a\n0,2,2.5\n1,0,0.5\n2,1,1.5\n", "id=2", [0.5, 1.5, 2.5]),
        ("0,1\n", "id;f\n0;1.250\n1;900\n", "decimal=comma", [1250, 900]),
        ("1,2\n", MATRIX, "rows=from-1", [0.5, 1.5, 2.5]),
        ("0,1\n", np.arange(5), "rows=from-0", [0, 1, 2, 3, 4]),
        ("0,1\n", 'id,f\n0,"1,250"\n1,"2,000"\n', "decimal=point", [1250, 2000]),
        ("0,1\n", 'id,f\n0,"1,250"\n1,"2,000"\n', "decimal=comma", [1.25, 2]),
    ],
)
def test_what_is_unsure_needs_an_option(load, edges, features, option, first_column):
    with pytest.raises(InputError, match=option):
        load(edges, features=features)
    assert load(edges, f":{option}", features=features).features[:, 0].tolist() == first_column


@pytest.mark.parametrize(
    ("edges", "files", "cause"),
    [
        (FROM_0, {"features": MATRIX[:2]}, "2 rows, and the graph has 3"),
        (FROM_0, {"features": "id,a\n0,1\n1,2\n"}, "no row for 1"),
        (FROM_0, {"features": "id,a\n0,1\n1,\n2,3\n"}, "node 1 is missing"),
        (FROM_0, {"features": [0, np.nan, 1]}, "NaN"),
        (FROM_0, {"features": "id,a\n0,1\n1,two\n2,3\n"}, "'two' in column a"),
        (FROM_0, {"features": "id,a\n0,1\n1,2\n2,3\n2,4\n"}, "different rows for the node 2"),
        (FROM_0, {"features": "id,a\n0,x\n1,y\n2,z\n"}, "no column of numbers"),
        (FROM_0, {"features": ""}, "is empty"),
        (FROM_0, {"features": MATRIX, "labels": [0, 1, 0, 1]}, "4 rows"),
        (FROM_0, {"labels": "id,y\n1,0\n2,1\n3,0\n"}, "same names"),
        ("1,2\n3,4\n4,5\n", {"labels": ",y\n0,a\n1,b\n2,a\n"}, "same names"),
        (FROM_0, {"labels": "id,y\n0,cat\n1,CAT\n"}, "exact=true"),
        (FROM_0, {"labels": [0.5, 0.1, 0.2]}, "classifiers"),
        (FROM_0, {"labels": "id,p,q\n0,1,1\n1,0,0\n2,1,0\n"}, "column=NAME"),
        (FROM_0, {"labels": "id,y\n0,?\n1,?\n"}, "no node a label"),
        (NAMED, {"labels": "id,y\n7,0\nNA,1\nZoë A,0\n"}, "same names"),
    ],
)
def test_bad_node_files(load, edges, files, cause):
    with pytest.raises(InputError, match=cause):
        load(edges, **files)


def test_python_objects_join_by_name_too():
    network = nx.Graph([("b", "a"), ("a", "c")])
    graph = load_graph(
        network, features={"a": [1], "b": [2], "c": [3]}, labels={"c": "x", "b": "y"}
    )
    assert (graph.features[:, 0].tolist(), graph.labels.tolist()) == ([2, 1, 3], [1, -1, 0])
    with pytest.raises(InputError, match="dict from names"):
        load_graph(network, features=np.eye(3))
    assert load_graph(np.array([[0, 1, 2], [1, 2, 3]]), features=np.eye(5)).num_nodes == 5
