"""Dense, sparse and entrywise products. Each applies its `ending` while the sums are in registers.

An ending is (scale, add, add_scale, bias, slope, signs), for
`act(scale · product + add_scale · add + bias)` with `act` of that slope below zero. `signs` gets a
bit for each positive entry, which is all that the backward pass needs. An empty array is absent.
"""

from typing import Any

from numpy import ndarray

from oversmooth_cli.models.tuned.lanes import (
    LANES,
    fill,
    load,
    load_one,
    positive_bits,
    store,
    total,
    where_bits,
)
from oversmooth_cli.models.tuned.rows import inlined, row_kernel

Ending = tuple[float, ndarray, float, ndarray, float, ndarray]

# Rows that are read again for every column, and so must fit the nearest cache.
ROWS_IN_CACHE = 64
# Rows that a dense product works on together. Weights have a multiple of this many rows.
ROWS_AT_ONCE = 4


@inlined
def _end(out: ndarray, row: int, column: int, product: Any, ending: Ending) -> None:
    scale, add, add_scale, bias, slope, signs = ending
    value = product * scale
    if add.shape[0]:
        value += load(add, row, column) * add_scale
    if bias.shape[0]:
        value += load(bias, 0, column)
    if slope != 1:
        bits = positive_bits(value)
        signs[row, column // LANES] = bits
        value = where_bits(bits, value, value * slope)
    store(out, row, column, value)


@inlined
def add_to(out: ndarray, row: int, column: int, value: Any) -> None:
    store(out, row, column, load(out, row, column) + value)


@row_kernel
def dense_product(
    start: int, stop: int, out: ndarray, x: ndarray, weight: ndarray, ending: Ending
) -> None:
    for a in range(start, stop, ROWS_AT_ONCE):
        # Past the end the last row is simply done again.
        b, c, d = min(a + 1, stop - 1), min(a + 2, stop - 1), min(a + 3, stop - 1)
        for column in range(0, out.shape[1], LANES):
            sum_a = sum_b = sum_c = sum_d = fill(0)
            for k in range(weight.shape[0]):
                weights = load(weight, k, column)
                sum_a += load_one(x, a, k) * weights
                sum_b += load_one(x, b, k) * weights
                sum_c += load_one(x, c, k) * weights
                sum_d += load_one(x, d, k) * weights
            _end(out, a, column, sum_a, ending)
            _end(out, b, column, sum_b, ending)
            _end(out, c, column, sum_c, ending)
            _end(out, d, column, sum_d, ending)


@row_kernel
def narrow_product(start: int, stop: int, out: ndarray, x: ndarray, transposed: ndarray) -> None:
    """x W for a W of few columns, given as Wᵀ. The lanes run along x's rows. It has no ending."""
    last = transposed.shape[0] - 1
    for row in range(start, stop):
        store(out, row, 0, 0)
        for a in range(0, last + 1, ROWS_AT_ONCE):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            sum_a = sum_b = sum_c = sum_d = fill(0)
            for k in range(0, x.shape[1], LANES):
                values = load(x, row, k)
                sum_a += values * load(transposed, a, k)
                sum_b += values * load(transposed, b, k)
                sum_c += values * load(transposed, c, k)
                sum_d += values * load(transposed, d, k)
            out[row, a], out[row, b] = total(sum_a), total(sum_b)
            out[row, c], out[row, d] = total(sum_c), total(sum_d)


@row_kernel
def add_outer_products(
    start: int, stop: int, out: ndarray, x: ndarray, y: ndarray, scale: float
) -> None:
    """out += scale · xᵀ y."""
    for first in range(start, stop, ROWS_IN_CACHE):
        for k in range(0, out.shape[0], ROWS_AT_ONCE):
            for column in range(0, out.shape[1], LANES):
                sum_a = sum_b = sum_c = sum_d = fill(0)
                for row in range(first, min(first + ROWS_IN_CACHE, stop)):
                    values = load(y, row, column)
                    sum_a += load_one(x, row, k) * values
                    sum_b += load_one(x, row, k + 1) * values
                    sum_c += load_one(x, row, k + 2) * values
                    sum_d += load_one(x, row, k + 3) * values
                add_to(out, k, column, sum_a * scale)
                add_to(out, k + 1, column, sum_b * scale)
                add_to(out, k + 2, column, sum_c * scale)
                add_to(out, k + 3, column, sum_d * scale)


@row_kernel
def sparse_product(
    start: int,
    stop: int,
    out: ndarray,
    csr: tuple[ndarray, ndarray, ndarray],
    x: ndarray,
    ending: Ending,
) -> None:
    indptr, indices, values = csr
    for row in range(start, stop):
        for column in range(0, out.shape[1], LANES):
            product = fill(0)
            for entry in range(indptr[row], indptr[row + 1]):
                product += load(x, indices[entry], column) * values[entry]
            _end(out, row, column, product, ending)


@row_kernel
def entrywise_product(
    start: int, stop: int, out: ndarray, x: ndarray, factor: ndarray, ending: Ending
) -> None:
    """`factor` has a row for each of x's, one row for all, or none."""
    for row in range(start, stop):
        for column in range(0, out.shape[1], LANES):
            product = load(x, row, column)
            if factor.shape[0]:
                product *= load(factor, min(row, factor.shape[0] - 1), column)
            _end(out, row, column, product, ending)


@row_kernel
def add_column_products(
    start: int, stop: int, out: ndarray, x: ndarray, y: ndarray, scale: float
) -> None:
    """out += scale · the column sums of x ⊙ y, or of x if y is empty."""
    for first in range(start, stop, ROWS_IN_CACHE):
        for column in range(0, out.shape[1], LANES):
            sums = fill(0)
            for row in range(first, min(first + ROWS_IN_CACHE, stop)):
                values = load(x, row, column)
                sums += values * load(y, row, column) if y.shape[0] else values
            add_to(out, 0, column, sums * scale)


@row_kernel
def undo_ending(
    start: int,
    stop: int,
    bias_gradient: ndarray,
    out: ndarray,
    gradient: ndarray,
    scale: float,
    slope: float,
    signs: ndarray,
) -> None:
    """The gradient before the activation, and its column sums."""
    for first in range(start, stop, ROWS_IN_CACHE):
        for column in range(0, out.shape[1], LANES):
            sums = fill(0)
            for row in range(first, min(first + ROWS_IN_CACHE, stop)):
                value = load(gradient, row, column) * scale
                value = where_bits(signs[row, column // LANES], value, value * slope)
                store(out, row, column, value)
                sums += value
            if bias_gradient.shape[0]:
                add_to(bias_gradient, 0, column, sums)
