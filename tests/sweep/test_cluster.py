"""A real dask cluster on the loopback interface, started as users start one."""

import json
import shutil
import signal
import socket
import subprocess

import pytest

from oversmooth_cli.errors import InputError
from oversmooth_cli.sweep import cluster
from oversmooth_cli.workflows.train import train

pytest.importorskip("distributed", reason="needs the extra `cluster`")

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def test_a_sweep_survives_a_killed_worker_and_stops_on_ctrl_c(
    user_model, gate, start, tmp_path, untimed
):
    model = f"{user_model}:Net"
    expected = untimed(train("karate", model=model, depth=[1, 2, 3], epochs=3, jobs=1))
    contact = tmp_path / "scheduler.json"
    start("dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", contact, **QUIET)
    gate.wait_for(lambda: contact.exists() and contact.read_text().strip().endswith("}"))
    address = json.loads(contact.read_text())["address"]

    def start_worker():
        options = (*LOOPBACK, "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path)
        return start("dask", "worker", address, *options, **QUIET)

    def start_sweep():
        options = ("--model", model, "--model-arg", f"gate={gate.folder}", "--depth", "1,2,3")
        options += ("--epochs", 3, "--scheduler", address, "--format", "json")
        return start("oversmooth_cli", "train", "--graph", "karate", *options)

    first_worker, interrupted = start_worker(), start_sweep()
    held = gate.held(interrupted)
    interrupted.send_signal(signal.SIGINT)
    assert "Traceback" not in interrupted.communicate(timeout=20)[1]
    assert interrupted.returncode == 130
    gate.wait_until_gone(held)
    next(gate.folder.glob("*.pid")).unlink()

    sweep = start_sweep()
    held = gate.held(sweep)
    # The next worker can get the graph and the model only from the cluster.
    shutil.rmtree(user_model.parent)
    first_worker.kill()
    gate.wait_until_gone(held)
    gate.open()
    start_worker()
    assert untimed(json.loads(sweep.communicate(timeout=180)[0])) == expected


def test_an_absent_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(InputError, match=f"Cannot reach a dask scheduler at {address}"):
            train("karate", scheduler=address)
