"""Where a sweep's runs are done, and how many at a time."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

import torch

from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.progress import progress
from oversmooth_cli.registry import Bounds, convert
from oversmooth_cli.sweep.backlog import Backlog
from oversmooth_cli.sweep.local import run_locally
from oversmooth_cli.sweep.outcome import Outcome
from oversmooth_cli.sweep.perform import attempt, perform
from oversmooth_cli.sweep.run import Run
from oversmooth_cli.sweep.store import RunFolder

Processors = Annotated[int, Bounds(1, 4096)]

# For a rough bound on a run's memory: a process with torch, and the tensors that a layer keeps.
PROCESS_BYTES = 500 * 2**20
COPIES_A_LAYER = 6


@dataclass(frozen=True)
class Results:
    outcomes: list[Outcome]
    notes: list[str]


@dataclass(frozen=True)
class Execution:
    jobs: int | None
    run_threads: int | None
    scheduler: str | None
    run_dir: Path | None

    @classmethod
    def checked(
        cls,
        jobs: int | None,
        run_threads: int | None,
        scheduler: str | None,
        run_dir: str | Path | None,
    ) -> Self:
        def count(option: str, value: int | None) -> int | None:
            return None if value is None else convert(option, str(value), Processors)

        folder = None if run_dir is None else Path(run_dir).expanduser()
        return cls(count("--jobs", jobs), count("--run-threads", run_threads), scheduler, folder)

    def threads_for(self, runs: int) -> int:
        """Set by the grid alone, so that results do not depend on where the runs are done."""
        return self.run_threads or (torch.get_num_threads() if runs == 1 else 1)

    def carry_out(self, runs: Sequence[Run], graphs: Mapping[str, Graph]) -> Results:
        """The outcomes are in the order of `runs`, and the same however they were done."""
        # A module that this process imported earlier may be older than the text in the run's key.
        may_run_here = not (self.run_dir and any(run.source for run in runs))
        is_parallel = self.scheduler is not None or self.jobs != 1
        # Deep runs first, so that no long run is left alone at the end.
        order = sorted(runs, key=lambda run: -(run.depth or 0)) if is_parallel else runs
        folder = RunFolder(self.run_dir) if self.run_dir else None
        with ExitStack() as stack:
            if len(runs) == 1 and may_run_here and not self.scheduler:
                backlog = stack.enter_context(Backlog(runs, folder, lambda *_: None))
                if run := backlog.wait_for_run():  # It shows its own progress, by epochs.
                    backlog.finish(run, perform(run, graphs[run.graph_key]))
            else:
                advance = stack.enter_context(progress("Runs", len(runs)))
                backlog = stack.enter_context(Backlog(order, folder, advance))
                if backlog.remaining:
                    self._empty(backlog, runs, graphs, may_run_here)
        notes = list(self._notes(runs, backlog.reused))
        return Results([backlog.outcomes[run] for run in runs], notes)

    def _notes(self, runs: Sequence[Run], reused: int) -> Iterator[str]:
        if reused:
            yield f"{reused} of {len(runs)} runs were read from {self.run_dir}."
        most = _most_jobs(runs[0].threads)
        if not self.scheduler and min(self.jobs or 0, len(runs)) > most:
            yield f"--jobs was lowered to {most}, which fills this machine's cores."

    def _empty(
        self, backlog: Backlog, runs: Sequence[Run], graphs: Mapping[str, Graph], may_run_here: bool
    ) -> None:
        if self.scheduler:
            from oversmooth_cli.sweep.cluster import connect, run_on_cluster

            with connect(self.scheduler) as client:
                run_on_cluster(backlog, graphs, client, self.jobs)
            return
        threads = runs[0].threads
        jobs = min(self.jobs or _default_jobs(runs, graphs), _most_jobs(threads), backlog.remaining)
        # Left to us, this process works too, and a small sweep ends before any worker has started.
        here = may_run_here and self.jobs in (None, 1)
        perform_here = attempt if here else None
        run_locally(
            backlog, graphs, workers=jobs - here, threads=threads, perform_here=perform_here
        )


def _most_jobs(run_threads: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (cores or 1) // run_threads)


def _default_jobs(runs: Sequence[Run], graphs: Mapping[str, Graph]) -> int:
    """As many as `--threads` allows and memory holds. A GPU gets one."""
    import psutil

    if runs[0].device != "cpu":
        return 1
    largest = max(_memory_needed(run, graphs[run.graph_key]) for run in runs)
    shipped = sum(graph.features.nbytes for graph in graphs.values() if graph.features is not None)
    fitting = psutil.virtual_memory().available // (PROCESS_BYTES + 3 * shipped + largest)
    return max(1, min(torch.get_num_threads() // runs[0].threads, int(fitting)))


def _memory_needed(run: Run, graph: Graph) -> int:
    rows = COPIES_A_LAYER * graph.num_nodes + graph.edge_index.shape[1]
    return int(4 * rows * run.settings.width * run.settings.depth)
