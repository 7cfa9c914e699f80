"""Telling a failed allocation from a defect, and sparing work the garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# torch reports one, on the CPU or a GPU, as a RuntimeError.
_PHRASES = ("can't allocate memory", "not enough memory", "out of memory")


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in _PHRASES)
    )


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes many objects and no garbage. A full collection walks all of torch."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
