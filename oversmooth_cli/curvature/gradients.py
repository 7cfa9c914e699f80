"""Conjugate gradients, for a core too large to invert and too well connected to factor."""

from typing import Any

import numpy as np

from oversmooth_cli.jit import kernel

# Columns solved together share each read of the matrix, and eight fill a cache line.
COLUMNS_AT_ONCE = 8
TINY = np.finfo(float).tiny


class IterativeCore:
    """The matrix is scaled to a unit diagonal. `tolerance` is on each column's residual."""

    def __init__(self, matrix: Any) -> None:
        self._scale = matrix.diagonal() ** -0.5
        rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        values = matrix.data * self._scale[rows] * self._scale[matrix.indices]
        self._matrix = matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), values

    def solve(self, rhs: np.ndarray, tolerance: float) -> np.ndarray:
        count, scale = rhs.shape[1], self._scale[:, None]
        width = 1 if count == 1 else COLUMNS_AT_ONCE
        scaled = np.pad(rhs * scale, ((0, 0), (0, -count % width)))
        blocks = np.hsplit(scaled, scaled.shape[1] // width)
        solved = [self._iterate(block.copy(), tolerance) for block in blocks]
        return np.asarray(np.hstack(solved)[:, :count] * scale)

    def _iterate(self, residual: np.ndarray, tolerance: float) -> np.ndarray:
        solution, direction, image = np.zeros_like(residual), residual.copy(), residual.copy()
        size = np.einsum("ij,ij->j", residual, residual)
        goal, vectors = size * tolerance**2, (solution, residual, direction, image)
        while (size > goal).any():
            size = _step(*self._matrix, *(vector.ravel() for vector in vectors), tuple(size))
        return solution


@kernel(fastmath=True)
def _step(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    solution: np.ndarray,
    residual: np.ndarray,
    direction: np.ndarray,
    image: np.ndarray,
    size: tuple[float, ...],
) -> np.ndarray:
    """Return the residuals' new squared norms. As a tuple, `size` fixes the loops' width."""
    width, rows = np.uint64(len(size)), np.uint64(len(indptr) - 1)
    total, step, new_size = np.zeros(len(size)), np.zeros(len(size)), np.zeros(len(size))
    for row in range(rows):
        for column in range(width):
            total[column] = 0
        for slot in range(indptr[row], indptr[row + np.uint64(1)]):
            value, first = values[slot], indices[slot] * width
            for column in range(width):
                total[column] += value * direction[first + column]
        for column in range(width):
            image[row * width + column] = total[column]
            step[column] += total[column] * direction[row * width + column]
    for column in range(width):
        step[column] = size[column] / max(step[column], TINY)
    for row in range(rows):
        for column in range(width):
            at = row * width + column
            residual[at] -= step[column] * image[at]
            new_size[column] += residual[at] * residual[at]
    for column in range(width):
        total[column] = new_size[column] / max(size[column], TINY)
    for row in range(rows):
        for column in range(width):
            at = row * width + column
            solution[at] += step[column] * direction[at]
            direction[at] = residual[at] + total[column] * direction[at]
    return new_size
