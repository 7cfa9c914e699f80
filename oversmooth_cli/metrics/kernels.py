"""The passes over a state. They read float32 or float64 in place and add up in float64.

Every distance is a sum of squared differences. Expanding it into norms and a product would cancel
to noise just where rows become alike.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from oversmooth_cli.jit import CACHE_LINE, kernel

# Sums may be reordered, to vectorise. Fused multiply-adds stay off, so that equal rows cancel.
_VECTORISED = {"reassoc", "nsz"}
ARCS_AHEAD = 12


@intrinsic
def _prefetch(typing_context: Any, address: Any) -> Any:
    """Start loading the cache line at `address`. It never faults."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        call = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        # To read, into the nearest cache, as data.
        pointer = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        builder.call(call, [pointer, word(0), word(3), word(1)])

    return types.void(types.intp), generate


@kernel(fastmath=_VECTORISED)
def row_squares(x: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """‖w_i x_i‖² for each row."""
    squares = np.empty(len(x))
    for i in range(len(x)):
        total = 0.0
        for k in range(x.shape[1]):
            entry = x[i, k] * weight[i]
            total += entry * entry
        squares[i] = total
    return squares


@kernel(fastmath=_VECTORISED)
def edge_squares(
    x: np.ndarray,
    weight: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    start: int,
    stop: int,
    out: np.ndarray,
) -> None:
    """out_i = Σ ‖w_i x_i − w_j x_j‖² over neighbours j < i, leaving out rows of weight 0."""
    address, row_bytes = np.intp(x.ctypes.data), x.strides[0]
    ahead = indptr[start]
    for i in range(start, stop):
        total = 0.0
        own = weight[i]
        for position in range(indptr[i], indptr[i + 1]):
            # Waiting for a neighbour's row to come from memory takes longer than the sum over it.
            while ahead < min(position + ARCS_AHEAD, len(indices)):
                if indices[ahead] <= i:
                    for offset in range(0, row_bytes, CACHE_LINE):
                        _prefetch(address + indices[ahead] * row_bytes + offset)  # type: ignore[call-arg]
                ahead += 1
            j = indices[position]
            if j < i and own != 0 and weight[j] != 0:
                other = weight[j]
                for k in range(x.shape[1]):
                    difference = x[i, k] * own - x[j, k] * other
                    total += difference * difference
        out[i] = total


@kernel(fastmath=_VECTORISED)
def residual_squares(
    x: np.ndarray, weight: np.ndarray, direction: np.ndarray, order: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """For each group of rows w_i x_i, the squared distance from its projection on `direction`.

    Group g is `order[starts[g]:starts[g + 1]]`. Its first row is taken off all the others, which
    leaves the distance as it is and removes what they share before anything is summed.
    """
    width = x.shape[1]
    residuals = np.empty(len(starts) - 1)
    pivot, along = np.empty(width), np.empty(width)
    for group in range(len(residuals)):
        first = order[starts[group]]
        for k in range(width):
            pivot[k] = x[first, k] * weight[first] / direction[first]
            along[k] = 0.0
        total, length = 0.0, direction[first] ** 2
        for position in range(starts[group] + 1, starts[group + 1]):
            i = order[position]
            own, share = weight[i], direction[i]
            length += share * share
            for k in range(width):
                difference = x[i, k] * own - pivot[k] * share
                total += difference * difference
                along[k] += difference * share
        for k in range(width):
            total -= along[k] * along[k] / length
        residuals[group] = max(total, 0.0)
    return residuals
