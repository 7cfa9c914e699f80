"""The console entry: runs a command and turns what happens into an exit code."""

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from oversmooth_cli.errors import InputError, causes_of
from oversmooth_cli.memory import is_out_of_memory

DEFECT = 1
BAD_INPUT = 2
INTERRUPTED = 130
PIPE_CLOSED = 141

# Importing torch makes so many objects that the default of 700 spends a third of it collecting.
OBJECTS_BETWEEN_COLLECTIONS = 100_000

_lost_interrupt = threading.Event()


def main() -> NoReturn:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    code = DEFECT
    # Registered first, so it runs last: after threads are joined and other handlers have run.
    atexit.register(lambda: _exit_without_teardown(code))
    sys.unraisablehook = _repeat_lost_interrupt
    try:
        code = run(sys.argv[1:])
        signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    except KeyboardInterrupt:
        code = INTERRUPTED
    sys.exit(code)


def run(arguments: Sequence[str]) -> int:
    """Run `osm` with these arguments in this process, and return its exit code."""
    try:
        from oversmooth_cli.cli.app import invoke

        code = invoke(arguments)
        sys.stdout.flush()
    except BaseException as error:
        return _explain(error)
    return code


def _explain(error: BaseException) -> int:
    # Libraries wrap these in errors of their own, such as an ImportError or a SystemExit.
    causes = list(causes_of(error))
    if _lost_interrupt.is_set() or any(isinstance(cause, KeyboardInterrupt) for cause in causes):
        return INTERRUPTED
    if isinstance(error, InputError):
        return _complain(str(error))
    if any(isinstance(cause, BrokenPipeError) for cause in causes):
        return PIPE_CLOSED
    if isinstance(error, SystemExit):
        return error.code if isinstance(error.code, int) else DEFECT
    if any(map(is_out_of_memory, causes)):
        return _complain("Out of memory. Use a smaller graph, width or depth, or a larger machine.")

    import traceback

    traceback.print_exception(error)
    print("\nThis is a defect in osm. Please report it with the text above.", file=sys.stderr)
    return DEFECT


def _complain(message: str) -> int:
    from oversmooth_cli.formats.text import printable_lines

    with suppress(OSError):
        print(f"Error: {printable_lines(message)}", file=sys.stderr)
    return BAD_INPUT


def _repeat_lost_interrupt(unraisable: Any) -> None:
    """While numba compiles, Ctrl-C often lands in a callback from C, which cannot raise it."""
    if not isinstance(unraisable.exc_value, KeyboardInterrupt):
        sys.__unraisablehook__(unraisable)
        return
    _lost_interrupt.set()
    threading.Timer(0.02, signal.raise_signal, [signal.SIGINT]).start()


def _exit_without_teardown(code: int) -> NoReturn:
    """Freeing torch's modules one by one takes a fifth of a second, and nothing needs it."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(code)
