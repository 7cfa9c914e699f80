"""Progress of long work, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

QUIET_SECONDS = 1.0
LOG_LINE_SECONDS = 10.0

Advance = Callable[..., None]

_silenced = ContextVar("progress is silenced", default=False)


@contextmanager
def silence_progress() -> Iterator[None]:
    token = _silenced.set(True)
    try:
        yield
    finally:
        _silenced.reset(token)


@contextmanager
def progress(title: str, total: int | None) -> Iterator[Advance]:
    """Yield `advance(steps=1, status="")`.

    Quick work shows nothing. After that a terminal gets a bar, and a log gets a line now and then.
    Work nested inside stays silent, so that there is one bar at a time.
    """
    if _silenced.get():
        yield lambda steps=1, status="": None
        return
    done = 0
    due = time.monotonic() + QUIET_SECONDS
    show: Callable[[int, str], None] | None = None
    on_terminal = sys.stderr.isatty()

    with ExitStack() as stack, silence_progress():

        def advance(steps: int = 1, status: str = "") -> None:
            nonlocal done, due, show
            done = min(done + steps, total) if total else done + steps
            if time.monotonic() < due:
                return
            if on_terminal:
                show = show or stack.enter_context(_bar(title, total))
                show(done, status)
            else:
                count = f"{done}/{total}" if total else f"{done}"
                print(f"{title}: {count} {status}".rstrip(), file=sys.stderr, flush=True)
                due = time.monotonic() + LOG_LINE_SECONDS

        yield advance


@contextmanager
def _bar(title: str, total: int | None) -> Iterator[Callable[[int, str], None]]:
    from rich import progress as rich
    from rich.console import Console

    with rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeRemainingColumn(),
        rich.TextColumn("{task.fields[status]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(title, total=total, status="")
        yield lambda done, status: bar.update(task, completed=done, status=status)
