"""Runs on a dask.distributed cluster, whose workers may share no disk with the client.

Each task hands its run to a process of its own. Threads of one dask worker would share torch's
random state, and dask cannot stop a task that has begun.
"""

import logging
import pickle
import queue
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from oversmooth_cli import __version__
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.sweep.outcome import Outcome
from oversmooth_cli.sweep.worker import Worker

if TYPE_CHECKING:
    from oversmooth_cli.sweep.backlog import Backlog

CONNECT_SECONDS = 10
POLL_SECONDS = 0.2
IDLE_SECONDS = 30
# Enough to show an adaptive cluster the demand, and within the limit on open files for claims.
MOST_SUBMITTED = 200


@contextmanager
def connect(address: str) -> Iterator[Any]:
    try:
        import dask
        from distributed import Client
        from distributed.utils import silence_logging_cmgr
    except ImportError as error:
        raise InputError(
            "--scheduler needs dask. Install it with: pip install 'oversmooth-cli[cluster]'"
        ) from error
    # A lost scheduler gets one message of ours, and a graph is large on purpose.
    quiet = {"distributed.admin.large-graph-warning-threshold": "1 PB"}
    with silence_logging_cmgr(logging.CRITICAL), dask.config.set(quiet):
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"Cannot reach a dask scheduler at {address}: {error}. Start one with `dask "
                "scheduler`, and give the address that it prints, such as tcp://127.0.0.1:8786."
            ) from error
        with client:
            yield client


def run_on_cluster(
    backlog: "Backlog", graphs: Mapping[str, Graph], client: Any, jobs: int | None
) -> None:
    @cache
    def shipped(key: str) -> Any:
        # As a task, the graph outlives any worker. Scattered data is lost with those that hold it.
        return client.submit(bytes, pickle.dumps(graphs[key]), key=f"osm-graph-{key}")

    submitted: dict[Any, Any] = {}
    finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
    while not backlog.closed.is_set():
        while len(submitted) < (jobs or MOST_SUBMITTED) and (run := backlog.take()):
            message = (pickle.dumps(run), run.graph_key, shipped(run.graph_key))
            kind = (run.threads, run.source and run.source.digest)
            future = client.submit(osm_run, __version__, kind, *message, pure=False)
            future.add_done_callback(finished.put)
            submitted[future] = run
        try:
            future = finished.get(timeout=POLL_SECONDS)
        except queue.Empty:
            backlog.show("" if _count_workers(client) else "(waiting for a dask worker)")
        else:
            backlog.finish(submitted.pop(future), _outcome(future, client))


def _count_workers(client: Any) -> int:
    try:
        if client.status == "running":
            return len(client.nthreads())
    except OSError:
        pass
    raise InputError(
        "The dask scheduler has gone. Start it again and repeat the command; with --run-dir, "
        "only the missing runs are done."
    )


def _outcome(future: Any, client: Any) -> Outcome:
    try:
        outcome: Outcome = future.result()
    except Exception as error:
        _count_workers(client)
        return Outcome.failure(f"dask could not do it: {type(error).__name__}: {error}")
    return outcome


# The threads of a process, and the digest of the user's code that it has imported.
Kind = tuple[int, str | None]

# On a dask worker: its processes that wait for another run, each with the timer that will end it.
_idle: dict[Worker, tuple[Kind, threading.Timer]] = {}
_idle_lock = threading.Lock()


def osm_run(version: str, kind: Kind, run: bytes, graph_key: str, graph: bytes) -> Outcome:
    """The task. Its name is what dask's dashboard shows."""
    from distributed import Reschedule, get_worker

    if version != __version__:
        return Outcome.failure(
            f"A dask worker has osm {__version__}, and the client {version}. Install the same."
        )
    host = get_worker()
    task = host.state.tasks[host.get_current_task()]
    worker = _borrow(kind)
    with ExitStack() as stack:
        stack.callback(_put_back, worker, kind)
        pool = stack.enter_context(ThreadPoolExecutor(1))
        pending = pool.submit(worker.perform, run, graph_key, graph)
        while wait([pending], POLL_SECONDS).not_done:
            if task.state == "cancelled" or host.status.name in ("closing", "closed"):
                worker.kill()
                # Not an outcome: if the run is still wanted, the scheduler places it again.
                raise Reschedule
    return pending.result()


def _borrow(kind: Kind) -> Worker:
    with _idle_lock:
        for worker, (its_kind, timer) in _idle.items():
            if its_kind == kind and worker.is_alive:
                del _idle[worker]
                timer.cancel()
                return worker
    return Worker(threads=kind[0])


def _put_back(worker: Worker, kind: Kind) -> None:
    def retire() -> None:
        with _idle_lock:
            if _idle.pop(worker, None):
                worker.close()

    with _idle_lock:
        timer = threading.Timer(IDLE_SECONDS if worker.is_alive else 0, retire)
        _idle[worker] = kind, timer
        timer.daemon = True
        timer.start()
