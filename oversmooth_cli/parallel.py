"""Sharing pieces of work that let go of the interpreter lock among threads."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import numba

Item = TypeVar("Item")
Result = TypeVar("Result")

_is_sharing = ContextVar("this thread is at a piece of shared work", default=False)


def thread_count() -> int:
    """What `--threads` allows, or 1 inside work that is shared already."""
    return 1 if _is_sharing.get() else int(numba.get_num_threads())


def take_turns(
    work: Callable[[Iterator[int]], Any],
    pieces: int,
    threads: int,
    advance: Callable[[int], Any] | None = None,
    prepare_helper: Callable[[], Any] | None = None,
) -> None:
    """Run `work(numbers)` on each thread. Between them they draw every number below `pieces` once.

    The calling thread works too. Between its pieces it hears Ctrl-C, and tells `advance` how many
    more have been handed out.
    """
    waiting = iter(range(pieces))

    def reporting() -> Iterator[int]:
        done = 0
        for number in waiting:
            yield number
            if advance is not None:
                advance(number + 1 - done)
                done = number + 1

    if min(threads, pieces) <= 1:
        work(reporting())
        return

    def join_in(numbers: Iterator[int]) -> None:
        token = _is_sharing.set(True)
        try:
            work(numbers)
        finally:
            _is_sharing.reset(token)
            deque(waiting, maxlen=0)  # after an error, no thread starts another piece

    pool = _helpers(threads - 1, prepare_helper, os.getpid())
    helpers = [pool.submit(join_in, waiting) for _ in range(min(threads, pieces) - 1)]
    join_in(reporting())
    for helper in helpers:
        if not helper.cancel():
            helper.result()


def thread_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    threads: int | None = None,
    advance: Callable[[int], Any] | None = None,
) -> list[Result]:
    results: dict[int, Result] = {}

    def work(numbers: Iterator[int]) -> None:
        for number in numbers:
            results[number] = function(items[number])

    take_turns(work, len(items), threads or thread_count(), advance)
    return [results[number] for number in range(len(items))]


@cache
def _helpers(count: int, prepare: Callable[[], Any] | None, process: int) -> ThreadPoolExecutor:
    """Kept, as starting threads costs as much as a small graph. A forked process needs its own."""
    return ThreadPoolExecutor(count, initializer=prepare)
