"""Centring and scaling by rows or by columns. `real` is 1 in a matrix's own columns, else 0."""

import math
from typing import Any

from numpy import ndarray

from oversmooth_cli.models.ops import NORM_EPSILON
from oversmooth_cli.models.tuned.lanes import LANES, fill, load, square_root, store, total
from oversmooth_cli.models.tuned.products import ROWS_IN_CACHE
from oversmooth_cli.models.tuned.rows import inlined, row_kernel


@row_kernel
def by_rows(
    start: int, stop: int, out: ndarray, x: ndarray, real: ndarray, width: int, gains: ndarray
) -> None:
    for row in range(start, stop):
        sums = squares = fill(0)
        for column in range(0, out.shape[1], LANES):
            sums += load(x, row, column) * load(real, 0, column)
        mean = total(sums) / width
        for column in range(0, out.shape[1], LANES):
            centred = (load(x, row, column) - mean) * load(real, 0, column)
            squares += centred * centred
        gains[row] = 1 / math.sqrt(total(squares) / width + NORM_EPSILON)
        for column in range(0, out.shape[1], LANES):
            store(
                out, row, column, (load(x, row, column) - mean) * load(real, 0, column) * gains[row]
            )


@row_kernel
def undo_by_rows(
    start: int,
    stop: int,
    out: ndarray,
    gradient: ndarray,
    result: ndarray,
    real: ndarray,
    width: int,
    gains: ndarray,
) -> None:
    for row in range(start, stop):
        sums = products = fill(0)
        for column in range(0, out.shape[1], LANES):
            sums += load(gradient, row, column)
            products += load(gradient, row, column) * load(result, row, column)
        mean, along = total(sums) / width, total(products) / width
        for column in range(0, out.shape[1], LANES):
            value = load(gradient, row, column) - mean - load(result, row, column) * along
            store(out, row, column, value * load(real, 0, column) * gains[row])


@inlined
def _column_means(
    x: ndarray, y: ndarray, is_product: bool, first: int, last: int, column: int
) -> Any:
    """Of x, or of x ⊙ y. Summing in runs keeps the rounding error small on a large graph."""
    sums = fill(0)
    for run in range(first, last, ROWS_IN_CACHE):
        part = fill(0)
        for row in range(run, min(run + ROWS_IN_CACHE, last)):
            values = load(x, row, column)
            part += values * load(y, row, column) if is_product else values
        sums += part
    return sums / (last - first)


@inlined
def _pool(statistics: ndarray, group: int) -> None:
    """Replace each column's value by the sum of all."""
    sums = fill(0)
    for column in range(0, statistics.shape[1], LANES):
        sums += load(statistics, group, column)
    for column in range(0, statistics.shape[1], LANES):
        store(statistics, group, column, total(sums))


@row_kernel
def by_columns(
    out: ndarray,
    x: ndarray,
    real: ndarray,
    starts: ndarray,
    pooled: bool,
    means: ndarray,
    variances: ndarray,
) -> None:
    """In each run of rows. `pooled` scales all columns by the sum of their variances."""
    for group in range(len(starts) - 1):
        first, last = starts[group], starts[group + 1]
        for column in range(0, out.shape[1], LANES):
            mean = _column_means(x, x, False, first, last, column)
            for row in range(first, last):
                store(out, row, column, (load(x, row, column) - mean) * load(real, 0, column))
            store(means, group, column, mean)
            store(variances, group, column, _column_means(out, out, True, first, last, column))
        if pooled:
            _pool(variances, group)
        for column in range(0, out.shape[1], LANES):
            gain = 1 / square_root(load(variances, group, column) + NORM_EPSILON)
            for row in range(first, last):
                store(out, row, column, load(out, row, column) * gain)


@row_kernel
def undo_by_columns(
    out: ndarray,
    gradient: ndarray,
    result: ndarray,
    starts: ndarray,
    pooled: bool,
    variances: ndarray,
    scratch: ndarray,
) -> None:
    for group in range(len(starts) - 1):
        first, last = starts[group], starts[group + 1]
        for column in range(0, out.shape[1], LANES):
            store(scratch, 0, column, _column_means(gradient, result, True, first, last, column))
        if pooled:
            _pool(scratch, 0)
        for column in range(0, out.shape[1], LANES):
            mean = _column_means(gradient, gradient, False, first, last, column)
            gain = 1 / square_root(load(variances, group, column) + NORM_EPSILON)
            along = load(scratch, 0, column)
            for row in range(first, last):
                value = load(gradient, row, column) - mean - load(result, row, column) * along
                store(out, row, column, value * gain)
