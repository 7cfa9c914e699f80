import bz2
import gzip
import os
import stat
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from oversmooth_cli.errors import InputError
from oversmooth_cli.files import atomic_write
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.graphs.torch_file import load_torch_file
from oversmooth_cli.limits import LIMITS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's resource limits")

WRITE = """
import os, resource, signal, sys
from pathlib import Path
from oversmooth_cli.files import atomic_write
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
with atomic_write(Path(sys.argv[1])) as stream:
    stream.write(b"new" * 5000)
    stream.flush()
    {fault}
    stream.write(b"new" * 5000)
"""


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", ""),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (16000, 16000))", "InputError: Cannot write"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
    ],
)
def test_a_fault_during_a_write_leaves_the_old_file(tmp_path, fault, message):
    (tmp_path / "out").write_text("old")
    command = [sys.executable, "-c", WRITE.format(fault=fault), tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode and message in done.stderr
    assert (tmp_path / "out").read_text() == "old"
    assert not message or len(list(tmp_path.iterdir())) == 1


def test_a_write_keeps_links_permissions_and_pipes(tmp_path):
    private, link, pipe = (tmp_path / name for name in ("private", "link", "pipe"))
    private.touch(0o600)
    link.symlink_to(private)
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    for path in (link, pipe):
        with atomic_write(path) as stream:
            stream.write(b"new")
    assert (link.is_symlink(), private.read_bytes()) == (True, b"new")
    assert stat.S_IMODE(private.stat().st_mode) == 0o600
    assert (pipe.is_fifo(), os.read(reader, 9)) == (True, b"new")
    os.close(reader)


CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30, 4 * 2**30))
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.load import load_graph
for source in sys.argv[1:]:
    try:
        print(load_graph(source).num_nodes)
    except InputError as error:
        print("limit" if "limit" in str(error) else error)
"""


def test_input_past_the_limits_is_refused_under_a_memory_cap(tmp_path):
    block = b"1,2\n" * 2**20
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(block) * 5000)
    (tmp_path / "bomb.bz2").write_bytes(bz2.compress(bytes(2**22)) * 5000)
    (tmp_path / "wide.csv").write_text("1," * 300_000 + "1\n")
    np.savez(tmp_path / "far.npz", edge_index=[[0, 1, 2], [1, 2, 10**12]])
    (tmp_path / "far.csv").write_text(f"0,1\n1,{10**12}\n")
    names = ("bomb.gz", "bomb.bz2", "wide.csv", "far.npz", "far.csv")
    command = [
        sys.executable,
        "-c",
        CAPPED,
        "ba:n=1000000000",
        *(tmp_path / name for name in names),
    ]
    assert subprocess.check_output(command, text=True, timeout=60).split() == ["limit"] * 5 + ["3"]


def test_archives_are_refused_by_their_declared_size(tmp_path, monkeypatch):
    monkeypatch.setitem(LIMITS, "decompressed bytes", 10_000)
    np.savez_compressed(tmp_path / "g.npz", edge_index=np.zeros((2, 1000), dtype=np.int64))
    with zipfile.ZipFile(tmp_path / "c.pt", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("c/data.pkl", bytes(20_000))
    for load, name in ((load_graph, "g.npz"), (load_torch_file, "c.pt")):
        with pytest.raises(InputError, match="past the limit"):
            load(tmp_path / name)


def test_a_graph_can_come_through_a_pipe():
    command = [sys.executable, "-c", CAPPED, "/dev/stdin"]
    assert subprocess.check_output(command, input=b"0 1\n1 2\n") == b"3\n"
