"""`--threads`, for torch, numba and BLAS alike."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


@contextmanager
def limit_threads(count: int | None) -> Iterator[None]:
    """Libraries not loaded yet will read the environment; those already loaded are told."""
    with ExitStack() as restore:
        if count is not None:
            for name in THREAD_VARIABLES:
                restore.enter_context(_variable(name, count))
            if numba := sys.modules.get("numba"):
                restore.callback(numba.set_num_threads, numba.get_num_threads())
                numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))
            else:
                # Never restored: numba raises an error if this changes once its threads run.
                os.environ["NUMBA_NUM_THREADS"] = str(count)
            if torch := sys.modules.get("torch"):
                restore.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(count)
            if "numpy" in sys.modules:
                from threadpoolctl import threadpool_limits

                restore.enter_context(threadpool_limits(count))
        yield


def blas_threads(count: int) -> AbstractContextManager[Any]:
    """For NumPy's products. Between small ones, its threads spin on the cores that torch's need."""
    limit: AbstractContextManager[Any] = _blas_with_own_threads().limit(limits=count)
    return limit


@cache
def _blas_with_own_threads() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(threading_layer="pthreads")


@contextmanager
def _variable(name: str, count: int) -> Iterator[None]:
    before = os.environ.get(name)
    os.environ[name] = str(count)
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before
