"""What only a whole process shows: imports, signals, pipes, threads and the way out."""

import json
import os
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from oversmooth_cli import __version__

OSM = Path(sysconfig.get_path("scripts")) / "osm"
LONG_REPORT = [OSM, "rewire", "--graph", "cycle:n=6000", "--top", "all"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)


def test_help_and_the_package_import_nothing_heavy():
    done = python("""
import sys
from oversmooth_cli.cli.app import COMMANDS
from oversmooth_cli.cli.main import run
codes = [run([])] + [run([name.replace("_", "-"), "--help"]) for name in COMMANDS]
heavy = {"torch", "numba", "numpy", "scipy", "matplotlib", "networkx"} & set(sys.modules)
print(codes, sorted(heavy), file=sys.stderr)
""")
    assert done.stderr == "[0, 0, 0, 0, 0, 0] []\n"


@pytest.mark.parametrize("name", ["osm", "oversmooth"])
def test_both_names_give_the_version(name):
    assert subprocess.check_output([OSM.with_name(name), "--version"], text=True) == (
        f"osm {__version__}\n"
    )


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("osm re", ["receptive-field", "rewire"]),
        ("osm measure --fail", ["--fail-if", "--fail-on"]),
        ("osm measure --fail-on rank", ["rank-collapse"]),
    ],
)
def test_shell_completion(typed, offered):
    request = {"_OSM_COMPLETE": "complete_bash", "COMP_WORDS": typed}
    request["COMP_CWORD"] = str(typed.count(" "))
    assert subprocess.check_output([OSM], env=os.environ | request, text=True).split() == offered


@posix_only
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_pipe_closed_part_way_is_quiet(unbuffered):
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(LONG_REPORT, env=environment, **pipes) as process:
        assert process.stdout.readline() == b"osm rewire\n"
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 141


@posix_only
def test_help_into_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([OSM, "--help"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@posix_only
def test_ctrl_c_is_quiet_and_leaves_no_file(tmp_path):
    endless = "train --graph karate --epochs 1000000 --patience 0 --out model.pt"
    with subprocess.Popen(
        [OSM, *endless.split()],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A test runner started in the background ignores SIGINT, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert process.stderr.readline().startswith(b"Training")
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60) == (b"", b"")
        finally:
            process.kill()
    assert (process.returncode, list(tmp_path.iterdir())) == (130, [])


def test_an_interrupt_inside_a_callback_from_c_is_not_lost():
    done = python("""
import ctypes, signal, time
from oversmooth_cli.cli import app, main

@ctypes.CFUNCTYPE(None)
def callback():
    raise KeyboardInterrupt

def invoke(arguments):
    callback()
    for _ in range(1000):
        time.sleep(0.01)
    return 0

signal.signal(signal.SIGINT, signal.default_int_handler)
app.invoke = invoke
main.main()
""")
    assert (done.returncode, done.stderr) == (130, "")


def test_the_quick_exit_still_joins_threads_runs_handlers_and_flushes():
    done = python("""
import atexit, threading
from oversmooth_cli.cli import main

def run(arguments):
    atexit.register(print, "handler", end="")
    threading.Timer(0.05, print, ["thread"]).start()
    return 3

main.run = run
main.main()
""")
    assert (done.returncode, done.stdout) == (3, "thread\nhandler")


def test_threads_reach_libraries_loaded_later():
    unlimited = {name: value for name, value in os.environ.items() if "THREADS" not in name}
    code = """
import json
from oversmooth_cli.threads import limit_threads
with limit_threads(1):
    import numba, scipy.linalg, threadpoolctl, torch
    pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    print(json.dumps([torch.get_num_threads(), numba.get_num_threads(), *pools]))
"""
    assert set(json.loads(python(code, env=unlimited).stdout)) == {1}
