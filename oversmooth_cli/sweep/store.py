"""The run folder: one JSON file for each finished run, named by all that its result depends on."""

import hashlib
import json
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from oversmooth_cli.errors import InputError
from oversmooth_cli.files import atomic_write
from oversmooth_cli.sweep.outcome import Outcome
from oversmooth_cli.sweep.run import Run

FORMAT = 1


class RunFolder:
    def __init__(self, path: Path) -> None:
        self._entries = path / f"runs-v{FORMAT}"
        self._locks = path / "locks"
        self._claims: dict[Run, Any] = {}
        self._path = path

    def load(self, run: Run) -> Outcome | None:
        """The stored outcome. A missing, damaged or misplaced entry counts as not done."""
        try:
            entry = json.loads(self._entry(run).read_bytes())
            if entry["digest"] == digest([run.identity, entry["outcome"]]):
                return Outcome.from_stored(entry["outcome"])
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            pass
        return None

    def save(self, run: Run, outcome: Outcome) -> None:
        stored = outcome.to_stored()
        entry = {
            "format": FORMAT,
            "run": run.identity,
            "outcome": stored,
            "digest": digest([run.identity, stored]),
        }
        with atomic_write(self._entry(run)) as stream:
            stream.write(json.dumps(entry, indent=1).encode())

    def claim(self, run: Run) -> bool:
        """False while another process does this run. The system frees a dead process's claims."""
        lock = FileLock(self._locks / self._entry(run).stem, timeout=0, thread_local=False)
        try:
            for folder in (self._entries, self._locks):
                folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            return False
        except OSError as error:
            raise InputError(
                f"Cannot keep runs in {self._path}: {error.strerror or error}. "
                "Give --run-dir a folder that you can write to."
            ) from error
        self._claims[run] = lock
        return True

    def release(self, run: Run) -> None:
        if lock := self._claims.pop(run, None):
            lock.release()

    def release_all(self) -> None:
        for run in list(self._claims):
            self.release(run)

    def _entry(self, run: Run) -> Path:
        return self._entries / f"{digest(run.identity)[:32]}.json"


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
