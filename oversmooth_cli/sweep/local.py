"""Runs on this machine: in worker processes, in this process, or in both."""

import pickle
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.sweep.backlog import POLL_SECONDS, Backlog
from oversmooth_cli.sweep.outcome import Outcome
from oversmooth_cli.sweep.run import Run
from oversmooth_cli.sweep.worker import Worker


def run_locally(
    backlog: Backlog,
    graphs: Mapping[str, Graph],
    *,
    workers: int,
    threads: int,
    perform_here: Callable[[Run, Graph], Outcome] | None,
) -> None:
    """Empty the backlog. A worker takes its first run only once it has started up."""
    pickled = cache(lambda key: pickle.dumps(graphs[key]))
    crew = [Worker(threads) for _ in range(workers)]

    def drive(seat: int) -> None:
        try:
            crew[seat].wait_until_ready()
            while run := backlog.wait_for_run():
                if not crew[seat].is_alive:
                    crew[seat].close()
                    crew[seat] = Worker(threads)
                if not backlog.closed.is_set():
                    message = (pickle.dumps(run), run.graph_key, pickled(run.graph_key))
                    backlog.finish(run, crew[seat].perform(*message))
        finally:
            backlog.close()
            crew[seat].close()

    def keep_progress_moving() -> None:
        while not backlog.closed.wait(POLL_SECONDS):
            backlog.show()

    with ThreadPoolExecutor(workers + 1) as pool:
        try:
            lanes = [pool.submit(drive, seat) for seat in range(workers)]
            lanes.append(pool.submit(keep_progress_moving))
            while perform_here and (run := backlog.wait_for_run()):
                backlog.finish(run, perform_here(run, graphs[run.graph_key]))
            backlog.closed.wait()
        finally:
            backlog.close()
            for worker in crew:
                worker.kill()
    for lane in lanes:
        lane.result()
