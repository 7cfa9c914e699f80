import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

NET = """
import os, random, time
from pathlib import Path

import torch
from helper import SCALE

torch.manual_seed(42)


class Net(torch.nn.Module):
    def __init__(self, in_channels, out_channels, num_layers=2, gate=None, crash=0, fail=0):
        super().__init__()
        if num_layers == crash:
            os.kill(os.getpid(), 9)
        if num_layers == fail:
            raise ValueError("too deep")
        # While the file `hold` exists, the deepest runs say who they are and wait.
        if gate and num_layers == 3:
            Path(gate, f"{os.getpid()}.pid").touch()
            while Path(gate, "hold").exists():
                time.sleep(0.05)
        print("noise on standard output")
        widths = [in_channels] + [8] * num_layers
        self.layers = torch.nn.ModuleList(map(torch.nn.Linear, widths, widths[1:]))
        self.head = torch.nn.Linear(8, out_channels)
        self.scale = SCALE * random.uniform(0.9, 1.1)

    def forward(self, x, adj):
        x *= 2  # in place
        for layer in self.layers:
            x = torch.tanh(self.scale * (adj @ layer(x)))
        return self.head(torch.nn.functional.dropout(x, 0.2, self.training))
"""


@pytest.fixture
def user_model(tmp_path):
    """A careless model in two files, whose arguments can make a run wait, fail or crash."""
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "net.py").write_text(NET)
    (folder / "helper.py").write_text("SCALE = 0.5\n")
    yield folder / "net.py"
    sys.modules.pop("helper", None)
    sys.path[:] = [entry for entry in sys.path if entry != str(folder)]


class Gate:
    """Holds the user model's runs at depth 3, so that a test acts at a known moment."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "hold").touch()

    def open(self):
        (self.folder / "hold").unlink(missing_ok=True)

    def held(self, command):
        self.wait_for(lambda: list(self.folder.glob("*.pid")) or command.poll() is not None)
        assert command.poll() is None, command.stderr.read()
        return [psutil.Process(int(path.stem)) for path in self.folder.glob("*.pid")]

    @staticmethod
    def wait_for(condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "waited too long"
            time.sleep(0.05)

    def wait_until_gone(self, processes):
        def is_gone(process):
            with suppress(psutil.NoSuchProcess):
                return process.status() == psutil.STATUS_ZOMBIE
            return True

        self.wait_for(lambda: all(map(is_gone, processes)), seconds=20)


@pytest.fixture
def gate(tmp_path):
    gate = Gate(tmp_path / "gate")
    yield gate
    gate.open()


@pytest.fixture
def start():
    """Starts `python -m ...`, and ends what is still running after the test."""
    started = []

    def start(*arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "-m", *map(str, arguments)]
        started.append(subprocess.Popen(command, **pipes | options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def untimed():
    def untimed(report):
        rows = (report if isinstance(report, dict) else report.to_dict())["tables"]["runs"]
        return [{key: value for key, value in row.items() if key != "epoch_ms"} for row in rows]

    return untimed
