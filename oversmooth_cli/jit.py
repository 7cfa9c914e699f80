"""The one way that loops are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Typed as Any so that mypy accepts it where it expects `range`.
prange: Any = numba.prange


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit`, cached on disk, free of the interpreter lock, with NumPy's division rules."""
    return numba.njit(cache=True, nogil=True, error_model="numpy", **options)
