"""Three ways to solve what elimination leaves: a dense inverse, a sparse factor, or iteration."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack
from scipy.sparse import csgraph

from oversmooth_cli.curvature.gradients import IterativeCore

# About a second of arithmetic, and 200 MB: one block of 5,000 nodes.
DENSE_FLOPS = 5000.0**3
# A mesh or road map has cuts of about √N nodes and factors with little fill. Other graphs do not.
MESH_WIDTH = 4


class DenseCore:
    """The inverse of each diagonal block, as a lower triangle in column order, end to end."""

    def __init__(self, matrix: Any, sizes: np.ndarray) -> None:
        self.starts = np.concatenate([[0], np.cumsum(sizes)])
        offsets = np.concatenate([[0], np.cumsum(sizes**2)])
        block = np.repeat(np.arange(len(sizes)), sizes)
        first = self.starts[block]
        # Entry (a, b) of the inverse, with a ≤ b in one block, is entries[column_start[a] + b].
        self.column_start = offsets[block] + (np.arange(len(block)) - first) * sizes[block] - first
        self.entries = np.zeros(offsets[-1])
        cells = matrix.tocoo()
        self.entries[self.column_start[cells.row] + cells.col] = cells.data
        self._blocks = [
            self.entries[offset : offset + size * size].reshape(size, size, order="F")
            for offset, size in zip(offsets, sizes, strict=False)
        ]
        for square in self._blocks:
            factor, failed = lapack.dpotrf(square, lower=True, clean=False, overwrite_a=True)
            assert not failed, "a grounded Laplacian is positive definite"
            square[:] = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]

    def solve(self, rhs: np.ndarray, tolerance: float) -> np.ndarray:
        solution = np.empty_like(rhs)
        for start, square in zip(self.starts, self._blocks, strict=False):
            part = slice(start, start + len(square))
            if rhs.shape[1] == 1:
                solution[part, 0] = blas.dsymv(1.0, square, rhs[part, 0], lower=True)
            else:
                solution[part] = blas.dsymm(1.0, square, rhs[part].T, side=1, lower=True).T
        return solution


class FactoredCore:
    def __init__(self, matrix: Any) -> None:
        from scipy.sparse.linalg import splu

        symmetric = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
        narrow = {"relax": 1, "panel_size": 4}  # SuperLU's defaults pad a mesh's factor with zeros.
        self._factor = splu(sparse.csc_matrix(matrix), "MMD_AT_PLUS_A", **symmetric, **narrow)

    def solve(self, rhs: np.ndarray, tolerance: float) -> np.ndarray:
        return np.asarray(self._factor.solve(rhs))


Core = DenseCore | FactoredCore | IterativeCore


def dense_flops(sizes: np.ndarray) -> float:
    return float(np.sum(sizes.astype(np.float64) ** 3))


def choose_core(matrix: Any, sizes: np.ndarray) -> Core:
    """`matrix` is block diagonal, with connected blocks of the given sizes."""
    if dense_flops(sizes) <= DENSE_FLOPS:
        return DenseCore(matrix, sizes)
    start = sizes[: sizes.argmax()].sum()
    for _ in range(2):
        order, parent = csgraph.breadth_first_order(matrix, start)
        start = order[-1]
    place = np.empty(matrix.shape[0], np.int64)
    place[order] = np.arange(len(order))
    width = (place[order[1:]] - place[parent[order[1:]]]).max()
    is_mesh = width <= MESH_WIDTH * np.sqrt(len(order))
    return FactoredCore(matrix) if is_mesh else IterativeCore(matrix)
