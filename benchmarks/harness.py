"""Time one job two ways, side by side.

Each `benchmarks/<area>.py` has a `cases()` that yields `Case`s and does no work itself:

    def cases():
        def sides():
            graph = inputs.dataset("cora")
            return (lambda: ours(graph)), (lambda: theirs(graph))

        yield Case("Curvature", "Cora", "small", "NetworkX", sides, target=30, agree=np.allclose)
"""

import ctypes
import gc
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

MOST_REPEATS = 200
MIB = 2**20


class UnavailableError(Exception):
    """Raised while building sides, when a dataset is missing. An ImportError counts as one too."""


@dataclass(frozen=True)
class Command:
    """A whole process, from start to exit. Its result is its standard output."""

    argv: tuple[str, ...]
    exit_code: int = 0


@dataclass(frozen=True)
class Sampled:
    """A peer that does only `share` of the job, such as 500 / edges. Its time is scaled up."""

    side: Callable[[], Any] | Command
    share: float


Side = Callable[[], Any] | Command | Sampled


@dataclass(frozen=True)
class Case:
    job: str
    input: str
    size: Literal["small", "medium", "large"]
    peer: str
    # Builds the inputs, untimed, and returns (ours, the peer's). Without a peer, that is None.
    sides: Callable[[], tuple[Side, Side | None]]
    # The least that the peer's time over ours should be. "At most twice the peer's time" is 0.5.
    target: float = 2.0
    # Given the first result of each side, returns False or raises AssertionError if they differ.
    agree: Callable[[Any, Any], Any] | None = None
    # The peer runs once, with no warm-up: for peers that take seconds and compile nothing.
    slow_peer: bool = False
    # Runs only with --heavy.
    heavy: bool = False
    # The most memory that our side should take.
    memory_target_mib: float | None = None


def osm(*arguments: object, exit_code: int = 0) -> Command:
    return Command((sys.executable, "-m", "oversmooth_cli", *map(str, arguments)), exit_code)


def python(*arguments: object) -> Command:
    """`python("-c", "import torch")`, or `python(script_path, ...)`."""
    return Command((sys.executable, *map(str, arguments)))


@dataclass(frozen=True)
class Trial:
    seconds: float
    peak_mib: float | None
    result: Any


def run_case(case: Case, budget_seconds: float) -> dict[str, Any]:
    """Warm up, then alternate the sides until each has used the budget; report their medians."""
    sides = dict(zip(("ours", "peer"), case.sides(), strict=True))
    present = {name: side for name, side in sides.items() if side is not None}
    first = {name: _trial(side, watch_memory=True) for name, side in present.items()}
    outcome: dict[str, Any] = {"agrees": _agreement(case, first)}
    trials: dict[str, list[Trial]] = {name: [] for name in present}
    pending = dict(present)
    if case.slow_peer:
        trials["peer"].append(first["peer"])
        del pending["peer"]
    del first

    while pending:
        for name, side in list(pending.items()):
            # Memory is read after the warm-up, so that imports and compilation do not count.
            trial = _trial(side, watch_memory=not trials[name])
            trials[name].append(Trial(trial.seconds, trial.peak_mib, None))
            del trial
            spent = sum(done.seconds for done in trials[name])
            if spent >= budget_seconds or len(trials[name]) == MOST_REPEATS:
                del pending[name]

    for name, side in present.items():
        share = side.share if isinstance(side, Sampled) else 1.0
        outcome[name] = {
            "seconds": statistics.median(trial.seconds for trial in trials[name]) / share,
            "peak_mib": trials[name][0].peak_mib,
            "repeats": len(trials[name]),
            "share": share,
        }
    return outcome


def _agreement(case: Case, first: dict[str, Trial]) -> bool | None:
    if case.agree is None:
        return None
    try:
        verdict = case.agree(first["ours"].result, first["peer"].result)
    except AssertionError as error:
        print(error, file=sys.stderr)
        return False
    return verdict is None or bool(verdict)


def _trial(side: Side, watch_memory: bool) -> Trial:
    if isinstance(side, Sampled):
        return _trial(side.side, watch_memory)
    if isinstance(side, Command):
        return _command_trial(side)
    watch_memory = watch_memory and sys.platform == "linux"
    before = _reset_peak_memory() if watch_memory else 0.0
    start = time.perf_counter()
    result = side()
    seconds = time.perf_counter() - start
    return Trial(seconds, _status_mib("VmHWM") - before if watch_memory else None, result)


def _reset_peak_memory() -> float:
    """Hand freed pages back first, or a side would reuse them and seem to need none."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return _status_mib("VmRSS")


def _status_mib(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) / 1024 for line in lines if line.startswith(field))


# A child inherits its parent's peak memory, so a small process starts the command.
_LAUNCHER = """
import json, os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
seconds = time.perf_counter() - start
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
with open(sys.argv[1], "w") as stream:
    json.dump([seconds, peak, os.waitstatus_to_exitcode(status)], stream)
"""


def _command_trial(command: Command) -> Trial:
    with tempfile.NamedTemporaryFile("r") as usage:
        launcher = [sys.executable, "-S", "-c", _LAUNCHER, usage.name]
        done = subprocess.run([*launcher, *command.argv], capture_output=True, text=True)
        seconds, peak, exit_code = json.load(usage) if done.returncode == 0 else (0, 0, None)
    if exit_code != command.exit_code:
        raise RuntimeError(f"{' '.join(command.argv)} exited with {exit_code}:\n{done.stderr}")
    return Trial(seconds, peak / MIB, done.stdout)
