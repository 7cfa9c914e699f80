"""A process that performs runs, so that a crash costs one run and a stop is immediate.

It is started afresh, not through `multiprocessing`, which would run the caller's script again.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO, Any

from oversmooth_cli.sweep.outcome import Outcome
from oversmooth_cli.threads import THREAD_VARIABLES


class Worker:
    """The parent's end. Runs and graphs arrive pickled, so that the parent needs no torch."""

    def __init__(self, threads: int) -> None:
        self._graphs_sent: set[str] = set()
        self._is_ready = False
        environment = os.environ | dict.fromkeys(
            [*THREAD_VARIABLES, "NUMBA_NUM_THREADS"], str(threads)
        )
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment | {"PYTHONPATH": os.pathsep.join(map(os.fspath, sys.path))},
            # Ctrl-C then reaches only the parent, which stops its workers.
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def wait_until_ready(self) -> None:
        """Return once the worker has done its imports, or has died."""
        if not self._is_ready:
            self._is_ready = bool(self._replies.read(1))

    def perform(self, run: bytes, graph_key: str, graph: bytes) -> Outcome:
        self.wait_until_ready()
        try:
            is_known = graph_key in self._graphs_sent
            _send((run, graph_key, None if is_known else graph), self._requests)
            self._graphs_sent.add(graph_key)
            outcome: Outcome = pickle.load(self._replies)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            return Outcome.failure(_cause_of_death(self._process.wait()))
        return outcome

    def kill(self) -> None:
        """Safe from any thread: a `perform` in progress returns a failure."""
        self._process.kill()

    def close(self) -> None:
        self.kill()
        with suppress(BrokenPipeError), self._process:
            pass


def _cause_of_death(exit_code: int) -> str:
    if exit_code >= 0:
        return f"Its process exited with code {exit_code}."
    cause = f"Its process was ended by a signal ({signal.strsignal(-exit_code)})."
    if -exit_code == signal.SIGKILL:
        return f"{cause} The usual cause is too little memory: lower --jobs."
    return cause


def _send(message: Any, stream: IO[bytes]) -> None:
    pickle.dump(message, stream)
    stream.flush()


def _listen(requests: queue.SimpleQueue[Any]) -> None:
    """The pipe closes however the parent ends, `kill -9` included, and the worker goes with it."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a user's model prints must not reach the pipe.
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[requests], daemon=True).start()

    from oversmooth_cli.progress import silence_progress
    from oversmooth_cli.sweep.perform import attempt

    graphs = {}
    try:
        replies.write(b"!")
        replies.flush()
        while True:
            run, graph_key, graph = requests.get()
            if graph is not None:
                graphs[graph_key] = pickle.loads(graph)
            with silence_progress():
                _send(attempt(pickle.loads(run), graphs[graph_key]), replies)
    except BrokenPipeError:
        os._exit(0)


if __name__ == "__main__":
    serve()
