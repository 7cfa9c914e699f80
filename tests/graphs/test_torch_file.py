import argparse
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch_geometric.data import Data, HeteroData

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.torch_file import load_torch_file


@pytest.mark.parametrize("is_zip", [True, False])
def test_harmless_objects_load(tmp_path, is_zip):
    content = {
        "best": np.float64(0.5),
        "epoch": np.int64(3),
        "history": np.arange(3.0),
        "args": argparse.Namespace(hidden=8, out=Path("runs/a")),
        "torch": torch.__version__,
        "weights": torch.ones(2, dtype=torch.float16),
    }
    torch.save(content, tmp_path / "c.pt", _use_new_zipfile_serialization=is_zip)
    allowed = set(torch.serialization.get_safe_globals())
    loaded = load_torch_file(tmp_path / "c.pt")
    assert (loaded["best"], loaded["epoch"], loaded["history"].tolist()) == (0.5, 3, [0, 1, 2])
    assert (loaded["args"], loaded["torch"]) == (content["args"], torch.__version__)
    assert loaded["weights"].tolist() == [1, 1]
    assert set(torch.serialization.get_safe_globals()) == allowed


def test_a_file_saved_without_checksums_loads(tmp_path):
    torch.serialization.set_crc32_options(False)
    try:
        torch.save(torch.ones(2), tmp_path / "c.pt")
    finally:
        torch.serialization.set_crc32_options(True)
    assert load_torch_file(tmp_path / "c.pt").tolist() == [1, 1]


def test_pyg_objects_load_as_themselves(tmp_path):
    hetero = HeteroData(paper={"x": torch.ones(2, 1)})
    hetero["paper", "cites", "paper"].edge_index = torch.tensor([[0], [1]])
    torch.save([Data(pos=torch.ones(3, 2)), hetero], tmp_path / "d.pt")
    data, hetero = load_torch_file(tmp_path / "d.pt")
    assert (type(data), data.num_nodes) == (Data, 3)
    assert hetero.metadata() == (["paper"], [("paper", "cites", "paper")])


def test_a_saved_graph_needs_no_pyg(tmp_path):
    torch.save(Data(torch.ones(3, 2), torch.tensor([[0], [1]])), tmp_path / "d.pt")
    script = (
        "import sys; from oversmooth_cli.graphs.load import load_graph\n"
        "print(load_graph(sys.argv[1]).num_nodes, 'torch_geometric' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, tmp_path / "d.pt"]) == b"3 False\n"
    )


@pytest.mark.parametrize("is_zip", [True, False])
def test_code_in_a_file_never_runs(tmp_path, is_zip):
    class Mkdir:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"extra": Mkdir()}, tmp_path / "c.pt", _use_new_zipfile_serialization=is_zip)
    with pytest.raises(InputError, match="could run code"):
        load_torch_file(tmp_path / "c.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: path.unlink(), "does not exist"),
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: path.write_bytes(path.read_bytes()[:300]), "cut short"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b"\x80?", b"\x81?")), "checksum"),
        (lambda path: path.write_text("a,b\n"), "not written by torch.save"),
        (lambda path: path.write_bytes(pickle.dumps({})), "not written by torch.save"),
        (
            lambda path: path.write_text("version https://git-lfs.github.com/spec/v1"),
            "git lfs pull",
        ),
        (lambda path: torch.save(torch.nn.Linear(1, 1), path), r"state_dict\(\)"),
        (lambda path: torch.save({}, path, pickle_protocol=4), "default protocol"),
        (lambda path: torch.jit.trace(torch.nn.ReLU(), torch.ones(1)).save(path), "TorchScript"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_bad_files_get_one_line(tmp_path, write, cause):
    torch.save({"weight": torch.ones(99)}, tmp_path / "c.pt")
    write(tmp_path / "c.pt")
    with pytest.raises(InputError, match=cause) as caught:
        load_torch_file(tmp_path / "c.pt")
    assert "\n" not in str(caught.value)
