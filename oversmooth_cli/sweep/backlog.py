"""The runs still to do, shared by the threads that hand them out."""

import threading
from collections import deque
from collections.abc import Sequence
from typing import Self

from oversmooth_cli.progress import Advance
from oversmooth_cli.sweep.outcome import Outcome
from oversmooth_cli.sweep.run import Run
from oversmooth_cli.sweep.store import RunFolder

POLL_SECONDS = 0.2


class Backlog:
    """Hands out each run once. One that another process is doing in the same folder is awaited."""

    def __init__(self, runs: Sequence[Run], folder: RunFolder | None, advance: Advance) -> None:
        self.outcomes: dict[Run, Outcome] = {}
        self.reused = 0
        self.closed = threading.Event()
        self._total = len(runs)
        self._folder = folder
        self._advance = advance
        self._lock = threading.RLock()
        self._waiting = deque(run for run in runs if not self._reuse(run))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        if self._folder:
            self._folder.release_all()

    @property
    def remaining(self) -> int:
        return self._total - len(self.outcomes)

    def take(self) -> Run | None:
        """A run to do now, if there is one."""
        with self._lock:
            for _ in range(len(self._waiting)):
                run = self._waiting.popleft()
                if self._folder and not self._folder.claim(run):
                    self._waiting.append(run)
                elif not self._reuse(run):
                    return run
        return None

    def wait_for_run(self) -> Run | None:
        """The next run to do, or None once the sweep is over."""
        while not self.closed.is_set():
            if run := self.take():
                return run
            self.closed.wait(POLL_SECONDS)
        return None

    def finish(self, run: Run, outcome: Outcome) -> None:
        with self._lock:
            if self.closed.is_set():
                return
            # A failure may be the machine's, so the next command tries again.
            if self._folder and outcome.status != "failed":
                self._folder.save(run, outcome)
            self._record(run, outcome)

    def show(self, status: str = "") -> None:
        with self._lock:
            if not self.closed.is_set():
                self._advance(0, status)

    def close(self) -> None:
        with self._lock:
            self.closed.set()

    def _reuse(self, run: Run) -> bool:
        outcome = self._folder.load(run) if self._folder and not run.keeps_model else None
        if outcome is not None:
            self.reused += 1
            self._record(run, outcome)
        return outcome is not None

    def _record(self, run: Run, outcome: Outcome) -> None:
        if self._folder:
            self._folder.release(run)
        self.outcomes[run] = outcome
        self._advance(1)
        if not self.remaining:
            self.closed.set()
