import bz2
import csv
import gzip
import io
import lzma
import zipfile
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.load import load_graph

NUMBERED = [(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (4, 5), (3, 5)]
NAMED = [("Zoë Ann", "007"), ("007", "NA"), ("NA", "7"), ("7", "José"), ("José", "Zoë Ann")]


def rows(pattern, edges=NUMBERED, top="", bottom=""):
    return top + "".join(pattern.format(u=u, v=v, i=i) for i, (u, v) in enumerate(edges)) + bottom


def arcs_by_name(graph):
    return sorted(zip(*map(graph.names_of, graph.edge_index), strict=True))


def both_ways(edges):
    return sorted([*edges, *((v, u) for u, v in edges)])


@pytest.fixture
def load(tmp_path):
    def load(content, options="", name="edges.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_graph(f"{path}{options}")

    return load


FORMS = {
    "no header": rows("{u},{v}\n"),
    "no last line end": rows("{u},{v}\n").strip(),
    "tabs": rows("{u}\t{v}\n", top="from\tto\n"),
    "blanks": rows("{u} {v}\n"),
    "aligned": rows("   {u}    {v}  \n"),
    "tabs and blanks": rows("{u} {v}\t1 \n"),
    "bars": rows("{u}|{v}\n"),
    "padded": rows("{u} , {v} \n", top="source , target\n"),
    "padded quotes": rows('"{u}", "{v}"\n', top='"source", "target"\n'),
    "unknown header": rows("{u},{v}\n", top="paper,cites\n"),
    "header in any place": rows("{i},{v},x,{u}\n", top="Id,TARGET,Kind,Source\n"),
    "numbered header": rows("0.5 {u} {v}\n", top="combined_score protein1 protein2\n"),
    "unknown header with weights": rows("0.5,{u},{v}\n", top="weight,paper,cites\n"),
    "data frame index": rows("{i},{u},{v}\n", top=",src,dst\n"),
    "unnamed data frame": rows("{i},{u},{v}\n", top=",0,1\n"),
    "floats": rows("{u}.0,{v}.0\n"),
    "exponents": rows("{u}E+00,{v}\n"),
    "code fence": rows("{u},{v}\n", top="```csv\n", bottom="```\n"),
    "tuples": rows("({u}, {v})\n"),
    "from column B": rows(",{u},{v}\n"),
    "node count on top": rows("{u} {v}\n", top="6\n"),
    "savetxt": rows("{u:.18e} {v:.18e}\n"),
    "decimal commas": rows("{u};{v};0,5\n", top="Source;Target;Weight\n"),
    "decimal commas, no header": rows("{u};{v};0,5\n"),
    "decimal commas between blanks": rows("{u} {v} 0,5\n"),
    "excel hint": rows("{u};{v}\n", top="sep=;\nsource;target\n"),
    "title": rows("{u},{v}\n", top="My network\n\nsource,target\n"),
    "title with a comma": rows("{u},{v}\n", top="Friends, 2024\nsource,target\n"),
    "padded title": rows("{u},{v},1\n", top="My network,,\n,,\na,b,weight\n"),
    "title, no header": rows("{u} {v}\n", top="The friends of the club\n"),
    "blank rows": rows("{u},{v}\n\n,\n  \n", top="\nsource,target\n"),
    "trailing delimiters": rows("{u},{v},\n", top="source,target\n"),
    "short rows": rows("{u},{v}\n", top="source,target,weight\n0,1,2\n"),
    "crlf": rows("{u},{v}\r\n", top="source,target\r\n"),
    "bare cr": rows("{u},{v}\r", top="# note\rsource,target\r"),
    "comments": rows("{u},{v} # why\n# 8,9\n%9,9\n", top="// top\n"),
    "joined files": rows("source,target\n{u},{v}\n"),
    "snap": rows(
        "{u}\t{v}\n", top="# Undirected graph\n# Nodes: 6 Edges: 7\n# FromNodeId\tToNodeId\n"
    ),
    "header in a comment": rows("{i} {u} {v}\n", top="# id source target\n"),
    "konect": rows("{u} {v} \n", top="% sym unweighted\n% 7 6 6\n"),
    "networkx": rows("{u} {v} {{}}\n"),
    "networkx with data": rows("{u} {v} {{'weight': 2, 'kind': 'a b'}}\n"),
    "both directions": rows("{u},{v}\n{v},{u}\n"),
    "R write.csv": rows('"{i}",{u}e+00,{v}\n', top='"","from","to"\n'),
    "R write.table": '"from" "to"\n'
    + "".join(f'"{i}" {u} {v}\n' for i, (u, v) in enumerate(NUMBERED, 1)),
    "rule under the header": rows("{u},{v}\n", top="source,target\n------,------\n"),
    "markdown": rows("| {u} | {v} |\n", top="| source | target |\n|---|---|\n"),
    "joined files with marks": rows("\ufeffsource,target\n{u},{v}\n"),
    "ids beside shared names": rows("Ann,{u},Ann,{v}\n", top="from_name,from_id,to_name,to_id\n"),
    "numbered header in a comment": rows("0.5\t{u}\t{v}\n", top="#score\tnode1\tnode2\n"),
    "start and end": rows("{i},x,{u},{v}\n", top="id,name,start,end\n"),
    "declared not directed": rows("{u} {v}\n", top="# directed: false\n"),
    "some reversed": rows("{u},{v}\n", bottom="1,0\n"),
    "repeats and loops": rows("{u},{v}\n{u},{v}\n{v},{v}\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_graph(load, form):
    graph = load(FORMS[form])
    assert (graph.num_nodes, graph.node_names) == (6, None)
    assert arcs_by_name(graph) == both_ways(NUMBERED)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("pattern", ["{u},{v}\r\n", "{u}\t{v}\n", '"{u}" "{v}"\n', "{u}; {v}\n"])
@pytest.mark.parametrize("has_header", [True, False])
def test_names_stay_as_written(load, encoding, pattern, has_header):
    top = pattern.format(u="Source", v="Target") if has_header else ""
    assert arcs_by_name(load(rows(pattern, NAMED, top).encode(encoding))) == both_ways(NAMED)


def test_a_guessed_code_page_is_reported_and_can_be_named(load):
    content = "source,target\nИван,Анна\n".encode("cp1251")
    assert "read as Windows-1252" in " ".join(load(content).notes)
    assert load(content, ":encoding=cp1251").node_names.tolist() == ["Анна", "Иван"]


def zipped(content):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("edges.txt", content)
    return stream.getvalue()


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_compression_needs_no_suffix(load, compress):
    packed = compress(rows("{u} {v}\n").encode())
    assert arcs_by_name(load(packed, name="edges")) == both_ways(NUMBERED)
    with pytest.raises(InputError, match="Cannot read"):
        load(packed[:-9], name="edges")


@pytest.mark.parametrize("ids", [(1, 2, 3), (5, 4_000_000, 10**12), (-3, 0, 2**63 - 1)])
def test_ids_are_names_and_allocate_nothing(load, ids):
    graph = load("{0},{1}\n{1},{2}\n".format(*ids))
    assert graph.node_names.tolist() == list(ids)
    assert graph.edge_index.tolist() == [[0, 1, 1, 2], [1, 0, 2, 1]]


@pytest.mark.parametrize("odd", ["007", "+7", "0x7", "7e0", "-0", "9" * 30])
def test_other_spellings_of_a_number_are_other_nodes(load, odd):
    assert sorted(load(f"u,v\n7,0\n0,{odd}\n").node_names) == sorted(["0", "7", odd])


def test_one_name_in_two_unicode_forms_is_one_node(load):
    content = "source,target\nZoë A,x²\nZoe\u0308\xa0A,x2\n"
    assert load(content).num_nodes == 3
    assert load(content, ":exact=true").num_nodes == 4


def test_an_edge_that_reads_like_a_header_hides_no_rows_above_it(load):
    edges = [("wake", "start"), ("start", "end"), ("end", "sleep")]
    assert arcs_by_name(load(rows("{u},{v}\n", edges))) == both_ways(edges)


def test_an_edge_that_is_commented_out_is_a_comment(load):
    graph = load("source,target\nAnn,Bob\n# Bob,Cy\nCy,Ann\n")
    assert arcs_by_name(graph) == both_ways([("Ann", "Bob"), ("Cy", "Ann")])


def test_the_notes_say_what_changed(load):
    notes = " ".join(load("a,b,weight,kind\n0,1,2,x\n0,1,3,x\n1,2,1,x\n2,1,1,x\n2,2,1,x\n").notes)
    for told in (
        "3 nodes and 4 arcs",
        "dropped: 1",
        "values: 1",
        "1 of 2 edges",
        "weights",
        "kind",
    ):
        assert told in notes


def test_weights_follow_their_arcs(load):
    graph = load("Source;Target;Weight\n2;1;1.234,5\n0;1;0,25\n1;2;9\n")
    assert graph.edge_index.tolist() == [[0, 1, 1, 2], [1, 0, 2, 1]]
    assert graph.edge_weight.tolist() == [0.25, 0.25, 1234.5, 1234.5]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (rows("{u},{v}\n"), ":directed=true"),
        (rows("{u}\t{v}\n", top="# Directed graph (each unordered pair once)\n"), ""),
        (rows("{u} {v}\n", top="% asym unweighted\n"), ""),
        (rows("{v},{u},Directed\n", top="Target,Source,Type\n"), ""),
        (rows("{u},{v},true\n", top="u,v,directed\n"), ""),
    ],
)
def test_declared_arcs_stay_as_given(load, content, options):
    graph = load(content, options)
    assert list(zip(*graph.edge_index.tolist(), strict=True)) == NUMBERED
    assert "one way only" in " ".join(graph.notes)
    assert arcs_by_name(load(content, ":directed=false")) == both_ways(NUMBERED)


def test_konect_bipartite_columns_are_different_nodes(load):
    graph = load("% bip unweighted\n1 1\n1 2\n2 1\n")
    assert graph.node_names.tolist() == ["left 1", "left 2", "right 1", "right 2"]
    assert graph.adjacency.num_edges == 3


def test_a_row_with_one_end_is_an_isolated_node(load):
    assert load("u,v,added\n0,1,0\n2,,0\n").adjacency.degree.tolist() == [1, 1, 0]


@pytest.mark.parametrize(
    ("content", "option", "edges"),
    [
        ("ann,bob\ncy,di\n", "header=false", [("ann", "bob"), ("cy", "di")]),
        ("who,whom\ncy,di\n", "header=true", [("cy", "di")]),
        ("u,v\nv,w\n", "header=false", [("u", "v"), ("v", "w")]),
        ("#ai,#ml\nx,y\nx,z\n", "comments=false", [("#ai", "#ml"), ("x", "y"), ("x", "z")]),
        ("user,item\n1,1\n", "bipartite=true", [("left 1", "right 1")]),
        ("1 -> 2\n2 -> 3\n", "source=1,target=3", [(1, 2), (2, 3)]),
        ("0,0,1\n1,0,2\n2,1,2\n3,2,3\n", "source=2,target=3", [(0, 1), (0, 2), (1, 2), (2, 3)]),
        ("Friends, 2024\n1,2\n", "header=true", [(1, 2)]),
        ("4 3\n0 1\n1 2\n2 3\n", "header=true", [(0, 1), (1, 2), (2, 3)]),
        ("gene1,gene2\ngene3,gene4\n", "header=false", [("gene1", "gene2"), ("gene3", "gene4")]),
        ("Set A,Set B\nSet C,Set D\n", "header=false", [("Set A", "Set B"), ("Set C", "Set D")]),
        ("a,Flat # 4\na,Flat # 5\n", "comments=false", [("a", "Flat # 4"), ("a", "Flat # 5")]),
        ("% paid,x\nx,y\nx,z\n", "comments=false", [("% paid", "x"), ("x", "y"), ("x", "z")]),
        ("1082040961 1 2\n1082155839 2 3\n", "source=2,target=3", [(1, 2), (2, 3)]),
        ("2020-01-01,1,2\n2020-01-02,2,3\n", "source=2,target=3", [(1, 2), (2, 3)]),
        ("0.5,1,2\n0.25,2,3\n", "source=2,target=3", [(1, 2), (2, 3)]),
        ("caller,callee,start,end\na,b,10,20\n", "source=1,target=2", [("a", "b")]),
        ("0 1 2\n1 2\n2 3 4\n", "source=1,target=2", [(0, 1), (1, 2), (2, 3)]),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(load, content, option, edges):
    with pytest.raises(InputError, match=f"edges.csv:{option}"):
        load(content)
    extra = ",header=false" if option == "comments=false" else ""
    assert arcs_by_name(load(content, f":{option}{extra}")) == both_ways(edges)


def test_columns_can_be_chosen(load):
    content = "p,q,r\n0,1,2\n1,2,0\n"
    with pytest.raises(InputError, match="source=COLUMN"):
        load(content)
    assert arcs_by_name(load(content, ":source=R,target=q")) == both_ways([(2, 1), (0, 2)])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\n \n", "no rows"),
        ("# nothing\n", "only comments"),
        ("source,target\n", "no edges"),
        ("1,1\n", "only one node"),
        ("1,1\n2,2\n", "no edges"),
        ("0,1\n1,2\n2", "middle of a row"),
        ('u,v\n0,1\n1,"2\n2,3\n', "end of data"),
        ("source,target\nann,bob\nSmith, John,bob\n", "3 cells"),
        ("0,1\n1,2\nTotal: 2\n", "not an edge"),
        ("source,target,weight\na,b,1\nTotal,,1\n", "not an edge"),
        ("source,target,weight\n,,kg\na,b,1\n", "not an edge"),
        ("source,target\n#REF!,1\n1,2\n", "spreadsheet"),
        ("source,target\n1.23457E+11,1\n1,2\n", "spreadsheet"),
        ("target,weight\na,1\nb,2\n", "which of its columns"),
        ("New York Rome\nRome Oslo\nOslo Bern\n", "quote names"),
        ("source,target\na,b\n\nExported on Monday\n", "not an edge"),
        ("# Nodes: 9 Edges: 30\n0 1\n", "declares 30 edges"),
        ("0,1,1\n1,0,0\n1,0,0\n", "matrix"),
        ("0,1,2,3,4,5\n1,2,3,4,5,0\n", "matrix"),
        (",a,b,c\na,0,1,1\nb,1,0,0\nc,1,0,0\n", "matrix"),
        ("0.0,2.5,3.0\n2.5,0.0,0.0\n3.0,0.0,0.0\n", "matrix"),
        ("0,1,2,3\n1,2,3,0\n", "matrix"),
        ("a,likes,b\nb,knows,a\n", "source=1,target=3"),
        ("0.1,0.2\n0.3,0.4\n", "measurements"),
        ("u,v,weight\n0,1,1\n1,2,heavy\n", "'heavy' in column weight"),
        ("hello\nworld\n", "not an edge list"),
        (bytes(range(256)), "not text"),
        (b"\x80\x04\x95abc", "pickle"),
        ("<!DOCTYPE html>\n<p>Not found</p>", "web page"),
    ],
)
def test_bad_files_get_their_cause(load, content, cause):
    with pytest.raises(InputError, match=cause):
        load(content)


def test_unknown_options_and_paths(load, tmp_path):
    with pytest.raises(InputError, match="Did you mean directed"):
        load("0,1\n", ":directd=true")
    with pytest.raises(InputError, match="does not exist"):
        load_graph(tmp_path / "absent.csv")
    assert load("0,1\n", name="run:lr=0.1.csv").num_nodes == 2


def test_a_large_file_equals_networkx(tmp_path):
    pairs = np.random.default_rng(0).integers(5000, size=(20_000, 2)) * 7
    np.savetxt(tmp_path / "edges", pairs, "%d")
    expected = nx.read_edgelist(tmp_path / "edges", nodetype=int)
    expected.remove_edges_from(list(nx.selfloop_edges(expected)))
    assert arcs_by_name(load_graph(tmp_path / "edges")) == both_ways(list(expected.edges))


names = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=6)
awkward = st.text(" \t\r\n,;|\"#%{}'/.07é", min_size=1, max_size=5)


@settings(max_examples=150)
@given(st.lists(names | awkward, min_size=2, max_size=6, unique=True), st.sampled_from(",;\t"))
def test_any_quoted_names_come_back(tmp_path_factory, nodes, delimiter):
    nodes = [*nodes, "some text"]
    edges = list(pairwise(nodes))
    path = tmp_path_factory.getbasetemp() / "quoted.csv"
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows([("u", "v", "added"), *((u, v, 0) for u, v in edges)])
    assert arcs_by_name(load_graph(path)) == both_ways(edges)


pieces = [
    "0",
    "1",
    "17",
    "a",
    "source",
    "target",
    "weight",
    "1,5",
    "é",
    "{}",
    "sep=",
    *' \t\n\n\r,,;"#%',
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(pieces), max_size=30).map("".join).map(str.encode) | st.binary())
def test_any_bytes_give_a_sound_graph_or_a_message(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "fuzzed"
    path.write_bytes(content)
    try:
        graph = load_graph(path)
    except InputError as error:
        # `reading` would turn a slip of ours into a message too, so look at the cause.
        assert not isinstance(error.__cause__, LookupError | TypeError | AttributeError)
        assert not isinstance(error.__cause__, AssertionError | StopIteration)
    else:
        assert 0 <= graph.edge_index.min() <= graph.edge_index.max() < graph.num_nodes
        assert len(set(graph.names_of(np.arange(graph.num_nodes)))) == graph.num_nodes
