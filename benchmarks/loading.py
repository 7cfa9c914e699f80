"""Reading graphs from files, datasets and generators."""

import json
import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import inputs
from benchmarks.harness import Case, Sampled, UnavailableError, python
from oversmooth_cli.graphs.load import load_graph

# NetworkX reads this many rows of a longer list, and its time is scaled up. That favours it,
# since its dictionaries slow down as they grow.
PEER_ROWS = 1_000_000
LOAD = "import sys; from oversmooth_cli.graphs.load import load_graph; load_graph(sys.argv[1])"


def cases():
    for size, rows in (("small", 5_000), ("medium", 200_000)):
        yield _edge_list_case(f"{rows:,} edges", size, rows)
    yield _edge_list_case("10,000,000 edges", "large", 10**7, target=10, memory_target_mib=2048)
    yield _edge_list_case("1,000,000 edges, text names", "large", 10**6, prefix="user-")
    yield _edge_list_case("1,000,000 edges, tabs, gzipped", "large", 10**6, suffix=".tsv.gz")
    for suffix in ("graphml", "gexf", "gml", "net", "json", "mtx"):
        sides = partial(_format_sides, suffix)
        yield Case(
            f"Read .{suffix}",
            "20,000 edges",
            "medium",
            "NetworkX or SciPy, into PyG",
            sides,
            agree=_same_arcs,
            slow_peer=True,
        )
    yield Case(
        "Join features",
        "20,000 nodes × 64, by name",
        "medium",
        "csv module and NumPy",
        _feature_sides,
        agree=np.array_equal,
    )
    for name, size in (
        ("Cora", "small"),
        ("PubMed", "medium"),
        ("ENZYMES", "medium"),
        ("minesweeper", "small"),
    ):
        yield Case(
            "Read a dataset's raw files",
            name,
            size,
            "PyG",
            partial(_raw_sides, name),
            agree=_same_arcs,
        )
    yield Case(
        "Start Python and load a dataset",
        "Cora",
        "small",
        "PyG, already processed",
        _process_sides,
        slow_peer=True,
    )
    yield Case(
        "Start Python and load a saved Data",
        "Cora",
        "small",
        "torch.load",
        _saved_data_sides,
        slow_peer=True,
    )
    for spec in ("ba:n=100000,m=5", "er:n=100000,degree=10"):
        yield Case(
            "Generate", spec, "large", "NetworkX", partial(_generator_sides, spec), slow_peer=True
        )


def _same_arcs(graph, data):
    return graph.edge_index.shape == tuple(data.edge_index.shape)


def _edge_list_case(title, size, rows, prefix="", suffix=".csv", **targets):
    delimiter = "," if suffix == ".csv" else "\t"

    def write(name, ends):
        import pyarrow as pa
        import pyarrow.compute as pc
        from pyarrow import csv

        path = inputs.scratch() / f"{name}{suffix}"
        columns = [
            pc.binary_join_element_wise(prefix, pa.array(end).cast("string"), "") for end in ends
        ]
        options = csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style="none")
        with pa.output_stream(path) as stream:
            csv.write_csv(pa.table(columns, names=["u", "v"]), stream, options)
        return path

    def sides():
        import networkx as nx

        ends = np.random.default_rng(0).integers(rows // 10, size=(2, rows))
        whole = write("whole", ends)
        part = write("part", ends[:, :PEER_ROWS] % (PEER_ROWS // 10)) if rows > PEER_ROWS else whole
        peer = partial(nx.read_edgelist, part, delimiter=delimiter, nodetype=str if prefix else int)
        return partial(load_graph, whole), Sampled(peer, min(1, PEER_ROWS / rows))

    def agree(graph, network):
        import networkx as nx

        return graph.adjacency.num_edges == network.size() - nx.number_of_selfloops(network)

    targets["agree"] = agree if rows <= PEER_ROWS else None
    return Case(
        "Read an edge list",
        title,
        size,
        "networkx.read_edgelist",
        sides,
        slow_peer=size != "small",
        **targets,
    )


def _format_sides(suffix):
    import networkx as nx
    import scipy.io
    from torch_geometric.data import Data
    from torch_geometric.utils import from_networkx, from_scipy_sparse_matrix

    network = nx.relabel_nodes(nx.gnm_random_graph(4000, 20_000, seed=0), "node{}".format)
    path = inputs.scratch() / f"graph.{suffix}"
    if suffix == "mtx":
        scipy.io.mmwrite(path, nx.to_scipy_sparse_array(network), symmetry="symmetric")
        return partial(load_graph, path), lambda: Data(
            None, *from_scipy_sparse_matrix(scipy.io.mmread(path))
        )
    if suffix == "json":
        path.write_text(json.dumps(nx.node_link_data(network)))
        return partial(load_graph, path), lambda: from_networkx(
            nx.node_link_graph(json.loads(path.read_text()))
        )
    name = "pajek" if suffix == "net" else suffix
    getattr(nx, f"write_{name}")(network, path)
    return partial(load_graph, path), lambda: from_networkx(getattr(nx, f"read_{name}")(path))


def _feature_sides():
    import csv

    graph, random = load_graph("path:n=20000"), np.random.default_rng(0)
    path = inputs.scratch() / "features.csv"
    table = np.column_stack([random.permutation(20_000), random.standard_normal((20_000, 64))])
    np.savetxt(path, table, ["%d"] + ["%.6f"] * 64, ",")

    def peer():
        with path.open(newline="") as stream:
            rows = {int(row[0]): row[1:] for row in csv.reader(stream)}
        return np.array([rows[node] for node in range(graph.num_nodes)], dtype=np.float32)

    return lambda: load_graph(graph, features=path).features, peer


def _raw_copy(name):
    raw = Path(os.environ.get("OSM_DATA_DIR", ""), name, "raw")
    if not raw.is_dir():
        raise UnavailableError(f"cannot find {name}")
    root = Path(tempfile.mkdtemp(dir=inputs.scratch()))
    shutil.copytree(raw, root / name / "raw")
    return root


def _raw_sides(name):
    from torch_geometric import datasets

    root = _raw_copy(name)
    loader = {"ENZYMES": datasets.TUDataset, "minesweeper": datasets.HeterophilousGraphDataset}
    load = partial(loader.get(name, datasets.Planetoid), str(root), name, force_reload=True)
    return partial(load_graph, name, data_dir=root), lambda: load()._data


def _process_sides():
    from torch_geometric.datasets import Planetoid

    root = _raw_copy("Cora")
    Planetoid(str(root), "Cora")
    peer = f"from torch_geometric.datasets import Planetoid; Planetoid({str(root)!r}, 'Cora')[0]"
    return python("-c", LOAD, "cora"), python("-c", peer)


def _saved_data_sides():
    import torch
    from torch_geometric.datasets import Planetoid

    path = inputs.scratch() / "cora.pt"
    torch.save(Planetoid(str(_raw_copy("Cora")), "Cora")[0], path)
    peer = f"import torch; torch.load({str(path)!r}, weights_only=False)"
    return python("-c", LOAD, path), python("-c", peer)


def _generator_sides(spec):
    import networkx as nx

    peers = {
        "ba": partial(nx.barabasi_albert_graph, 100_000, 5),
        "er": partial(nx.fast_gnp_random_graph, 100_000, 1e-4),
    }
    return partial(load_graph, spec), peers[spec[:2]]
