"""Train one run and examine it. Every way of running a sweep comes through here."""

import copy
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from oversmooth_cli.engine.checkpoint import save_checkpoint
from oversmooth_cli.engine.examine import examine
from oversmooth_cli.engine.training import TrainedRun, train
from oversmooth_cli.errors import InputError, causes_of
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.memory import is_out_of_memory
from oversmooth_cli.report import plain, restore_row
from oversmooth_cli.sweep.model_source import ModelSource
from oversmooth_cli.sweep.outcome import Outcome
from oversmooth_cli.sweep.run import Run
from oversmooth_cli.threads import limit_threads


def perform(run: Run, graph: Graph) -> Outcome:
    model = _users_model(run.source, run.seed) if run.source else nullcontext(run.settings.model)
    with model as spec, limit_threads(run.threads):
        settings = replace(run.settings, model=spec)
        # A user's model may change its input in place, which the next run must not inherit.
        own = copy.deepcopy(graph) if run.source else graph
        trained = train(own, graph.splits[run.fold], settings, run.seed, run.device)
        seen = examine(
            trained.subject,
            metrics=run.metrics,
            split=trained.split,
            seed=run.seed,
            figures=run.figures,
            settings=run.context,
            brief=not run.is_alone,
        )
    history = trained.history
    summary = seen.summary | trained.scores
    summary |= {
        "depth": run.depth or seen.layers.rows[-1]["layer"],
        "epochs": history.epochs,
        "kept_epoch": history.kept_epoch,
        "epoch_ms": history.epoch_ms,
    }
    outcome = Outcome(
        "diverged" if history.diverged else "ok",
        # As a stored run gives it back, so that a resumed sweep averages the same values.
        restore_row(plain(summary)),
        seen.findings,
        checkpoint=_checkpoint(run, trained, graph),
        figures=seen.figures,
    )
    if not run.is_alone:
        return outcome
    return replace(outcome, layers=seen.layers, notes=seen.notes, conclusion=seen.conclusion)


def attempt(run: Run, graph: Graph) -> Outcome:
    """As `perform`, but an error is the outcome, so that the other runs go on."""
    try:
        return perform(run, graph)
    except Exception as error:
        for cause in causes_of(error):
            if isinstance(cause, KeyboardInterrupt):  # which numba wraps in a SystemError
                raise cause from None
        if is_out_of_memory(error):
            return Outcome.failure("Out of memory. Lower --jobs, --width or --depth.")
        if isinstance(error, InputError):
            return Outcome.failure(str(error))
        traceback.print_exc()
        return Outcome.failure(f"A defect in osm: {type(error).__name__}: {error}")


@contextmanager
def _users_model(source: ModelSource, seed: int) -> Iterator[str]:
    """Import first, then seed: a file that draws or seeds on import does so once a process."""
    from oversmooth_cli.engine.foreign.isolation import kept_random_state
    from oversmooth_cli.engine.foreign.user_model import find_constructor

    with source.importable() as spec:
        find_constructor(spec)
        with kept_random_state(seed):
            yield spec


def _checkpoint(run: Run, trained: TrainedRun, graph: Graph) -> bytes | None:
    if run.checkpoint_of is None:
        return None
    origin, loaded = run.checkpoint_of
    rewired = None if run.rewire == "none" else graph
    with tempfile.TemporaryDirectory(prefix="osm-") as folder:
        path = Path(folder, "checkpoint.pt")
        save_checkpoint(path, replace(trained, settings=run.settings), origin, loaded, rewired)
        return path.read_bytes()
