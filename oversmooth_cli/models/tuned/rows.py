"""How kernels are declared, and shared among threads by rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from numba.extending import register_jitable

from oversmooth_cli.jit import kernel
from oversmooth_cli.parallel import take_turns

# The kernels allocate nothing, so they can do without numba's reference counting.
row_kernel = kernel(_nrt=False)
inlined: Any = register_jitable(forceinline=True, error_model="numpy", _nrt=False)

# About 0.1 ms of multiply-adds: less than that is not worth waking a thread for.
WORK_PER_PIECE = 8_000_000
MOST_PIECES = 16

_thread_count = ContextVar("threads for kernels", default=1)


@contextmanager
def threads_for_kernels() -> Iterator[None]:
    """Take torch's threads for the kernels. Left idle, they would spin on the same cores."""
    count = torch.get_num_threads()
    token = _thread_count.set(count)
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(count)
        _thread_count.reset(token)


def over_rows(compute: Callable[..., None], rows: int, work: int, *arguments: Any) -> None:
    """Run `compute(start, stop, *arguments)` on all rows."""
    if work < 2 * WORK_PER_PIECE:
        compute(0, rows, *arguments)
    else:
        _in_pieces(lambda _, start, stop: compute(start, stop, *arguments), rows, _pieces(work))


def sum_over_rows(
    compute: Callable[..., None], rows: int, work: int, total: np.ndarray, *arguments: Any
) -> None:
    """Run `compute(start, stop, total, *arguments)`, which adds to `total`, on all rows.

    The pieces depend on the work alone, so the sum is the same on any number of threads.
    """
    if work < 2 * WORK_PER_PIECE:
        compute(0, rows, total, *arguments)
    else:
        parts = np.zeros((_pieces(work), *total.shape), np.float32)
        _in_pieces(
            lambda n, start, stop: compute(start, stop, parts[n], *arguments), rows, len(parts)
        )
        total += parts.sum(axis=0)


def _pieces(work: int) -> int:
    return min(MOST_PIECES, 1 << (int(work // WORK_PER_PIECE).bit_length() - 1))


def _in_pieces(compute: Callable[[int, int, int], None], rows: int, pieces: int) -> None:
    def work(numbers: Iterator[int]) -> None:
        for piece in numbers:
            compute(piece, rows * piece // pieces, rows * (piece + 1) // pieces)

    take_turns(work, pieces, _thread_count.get(), prepare_helper=_flush_denormals)


def _flush_denormals() -> None:
    """As the training thread does, so that a result does not depend on who took a piece."""
    torch.set_flush_denormal(True)
