import collections
import io
import os
import pickle
import shutil
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import scipy.sparse
from torch_geometric.data import Batch
from torch_geometric.datasets import HeterophilousGraphDataset, TUDataset
from torch_geometric.io import read_planetoid_data

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.datasets import catalogue
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.graphs.splits import choose_splits


def assert_equal_to_pyg(graph, data):
    for ours, theirs in (
        (graph.features, data.x),
        (graph.edge_index, data.edge_index),
        (graph.labels, data.y),
    ):
        np.testing.assert_array_equal(ours, theirs.numpy(), strict=True)
    if "train_mask" in data:
        for number, split in enumerate(graph.splits):
            for items, key in zip(vars(split).values(), ("train", "val", "test"), strict=True):
                mask = data[f"{key}_mask"].reshape(graph.num_nodes, -1)[:, number]
                assert items.tolist() == mask.nonzero().flatten().tolist()


@pytest.mark.parametrize("name", ["Cora", "CiteSeer", "PubMed"])
@pytest.mark.filterwarnings("ignore")
def test_planetoid_equals_pyg(data_dir, name):
    data = read_planetoid_data(str(data_dir / name / "raw"), name)
    assert_equal_to_pyg(load_graph(name, data_dir=data_dir), data)


@pytest.mark.parametrize(("name", "attributes"), [("MUTAG", False), ("ENZYMES", True)])
def test_tu_equals_pyg(data_dir, tmp_path, name, attributes):
    shutil.copytree(data_dir / name / "raw", tmp_path / name / "raw")
    batch = Batch.from_data_list(TUDataset(str(tmp_path), name, use_node_attr=attributes))
    graph = load_graph(name.lower(), data_dir=data_dir)
    assert_equal_to_pyg(graph, batch)
    assert np.array_equal(graph.graph_index, batch.batch)
    assert graph.edge_attr is batch.edge_attr or np.array_equal(graph.edge_attr, batch.edge_attr)
    assert len(choose_splits(graph, None, 0)) == 10


def test_heterophilous_equals_pyg(data_dir, tmp_path):
    shutil.copytree(data_dir / "minesweeper/raw", tmp_path / "minesweeper/raw")
    graph = load_graph("minesweeper", data_dir=data_dir)
    assert_equal_to_pyg(graph, HeterophilousGraphDataset(str(tmp_path), "minesweeper")[0])
    assert (graph.score, len(graph.splits)) == ("roc_auc", 10)
    assert load_graph("texas", data_dir=data_dir).adjacency.num_edges == 279


def test_datasets_import_neither_torch_nor_pyg(data_dir):
    script = (
        "import sys; from oversmooth_cli.graphs.load import load_graph\n"
        "for name in ('cora', 'mutag', 'minesweeper', 'ba'): load_graph(name)\n"
        "print(*{'torch', 'torch_geometric', 'scipy', 'networkx', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"


def planetoid_files():
    """A made-up Cora of 512 nodes, whose test nodes are listed out of order."""
    random = np.random.default_rng(0)
    features = scipy.sparse.csr_matrix(random.random((512, 3), dtype=np.float32))
    classes = np.eye(2, dtype=np.int32)[random.integers(2, size=512)]
    ring = collections.defaultdict(list, {v: [(v + 1) % 512, (v - 1) % 512, v] for v in range(512)})
    parts = {"x": features[:5], "allx": features[:508], "tx": features[508:], "graph": ring}
    parts |= {"y": classes[:5], "ally": classes[:508], "ty": classes[508:]}
    files = {f"ind.cora.{key}": pickle.dumps(value, protocol=2) for key, value in parts.items()}
    return files | {"ind.cora.test.index": b"510\n508\n511\n509\n"}


def store(folder, files):
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


class Mkdir:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_planetoid_pickles_are_read_and_run_nothing(tmp_path):
    raw = tmp_path / "Cora/raw"
    store(raw, planetoid_files())
    assert_equal_to_pyg(
        load_graph("cora", data_dir=tmp_path), read_planetoid_data(str(raw), "cora")
    )
    assert len(list(tmp_path.rglob("*"))) == 10
    for content, cause in (
        (pickle.dumps(Mkdir(tmp_path / "ran")), "asks to run"),
        (b"\x80\x02c", "Cannot read"),
    ):
        (raw / "ind.cora.tx").write_bytes(content)
        with pytest.raises(InputError, match=cause):
            load_graph("cora", data_dir=tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Stands in for every dataset's address. Files named in `cut` stop halfway."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.lstrip("/")
            local.requests.append(name)
            if name not in local.files:
                return self.send_error(404)
            content = local.files[name]
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if name in local.cut else content)
            return None

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as local:
        local.files, local.cut, local.requests = planetoid_files(), set(), []
        for family in catalogue.URLS:
            monkeypatch.setitem(catalogue.URLS, family, f"http://127.0.0.1:{local.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("OSM_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("OSM_DATA_DIR", "")
        threading.Thread(target=local.serve_forever, args=(0.01,), daemon=True).start()
        yield local
        local.shutdown()


def cached_files(tmp_path):
    return [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_download_is_kept_and_a_damaged_one_is_fetched_again(server, tmp_path):
    fingerprint = load_graph("cora").fingerprint
    assert load_graph("cora").fingerprint == fingerprint
    assert len(server.requests) == len(cached_files(tmp_path)) == 7
    (tmp_path / "cache/datasets/Cora/raw/ind.cora.allx").write_bytes(b"\x80\x02")
    assert load_graph("cora").fingerprint == load_graph("cora").fingerprint == fingerprint
    assert (len(server.requests), len(cached_files(tmp_path))) == (14, 7)


def test_a_failed_download_leaves_nothing_and_says_what_to_put_where(server, tmp_path):
    server.cut = {"ind.cora.test.index"}
    with pytest.raises(InputError, match=r"ind.cora.allx, .* in .*data.Cora.raw"):
        load_graph("cora", data_dir=tmp_path / "data")
    with pytest.raises(InputError, match=r"roman_empire.npz .* --data-dir DIR"):
        load_graph("roman-empire")
    server.files["questions.npz"] = b"<html>Sign in to this network</html>"
    with pytest.raises(InputError, match="could not be downloaded"):
        load_graph("questions")
    assert not cached_files(tmp_path)
    server.cut = set()
    assert load_graph("cora").num_nodes == 512


def test_a_killed_download_leaves_nothing_that_looks_complete(server, tmp_path):
    script = (
        "import os; from oversmooth_cli.graphs.datasets import catalogue\n"
        f"catalogue.URLS['planetoid'] = {catalogue.URLS['planetoid']!r}\n"
        "os.fsync = lambda descriptor: os._exit(9)\n"
        "catalogue.load_dataset('cora', None)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert not (tmp_path / "cache/datasets/Cora/raw").exists()
    assert load_graph("cora").num_nodes == 512


def test_several_can_fill_one_cache_at_once(server, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: load_graph("cora").fingerprint, range(4)))) == 1
    assert len(cached_files(tmp_path)) == 7


def test_an_unwritable_cache_still_works(server, tmp_path):
    (tmp_path / "cache").write_text("A file, so that not even root can make a folder here.")
    assert load_graph("cora").num_nodes == 512


def test_a_tu_archive_stays_inside_its_folder(server, tmp_path):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("T/T_A.txt", "1, 2\n3, 4\n")
        archive.writestr("T/T_graph_indicator.txt", "1\n1\n2\n2\n")
        archive.writestr("../../../outside.txt", "x")
    server.files["T.zip"] = stream.getvalue()
    assert load_graph("tu:T").num_graphs == 2
    assert {path.parent for path in tmp_path.rglob("*.txt")} == {tmp_path / "cache/datasets/T/raw"}
