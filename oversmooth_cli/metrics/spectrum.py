"""Singular values of each graph's rows, in float64, without a float64 copy of a large state."""

import hashlib
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from oversmooth_cli.parallel import thread_count, thread_map
from oversmooth_cli.threads import blas_threads

BLOCK_ENTRIES = 2**18
BATCH_ENTRIES = 2**21
MOST_PIECES = 16
# A matrix this wide and tall is a dataset's input, which every run of a sweep shares.
WIDE_SIDE = 400
REMEMBERED_COUNT = 8
SPARSE_DENSITY = 0.03
# With σ_min / σ₁ above this, the Gram matrix gives every singular value to 1e-10 of itself.
WELL_CONDITIONED = 1e-3

_remembered: dict[bytes, np.ndarray] = {}


def singular_values(x: np.ndarray, starts: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """[graphs, k], descending and padded with zeros. Graph g's rows are multiplied by `scale[g]`.

    Float32 states go through a float64 Gram matrix, which is good to 1e-8 of σ₁ and so resolves
    all that they hold. Float64 states may need orthogonal factorisations.
    """
    sizes, width = np.diff(starts), x.shape[1]
    spectra = np.zeros((len(sizes), min(sizes.max(), width)))
    for size in np.unique(sizes):
        graphs = np.flatnonzero(sizes == size)
        rank = min(size, width)
        if size * width > BLOCK_ENTRIES or (len(graphs) == 1 and x.dtype == np.float32):
            for graph in graphs:
                spectra[graph, :rank] = _of_large(
                    x[starts[graph] : starts[graph + 1]], scale[graph]
                )
            continue
        step = BATCH_ENTRIES // (size * width)
        for batch in (graphs[start : start + step] for start in range(0, len(graphs), step)):
            stack = x[starts[batch, None] + np.arange(size)] * scale[batch, None, None]
            stack = stack if size >= width else stack.swapaxes(1, 2)
            if x.dtype == np.float32:
                spectra[batch, :rank] = _from_gram(stack.swapaxes(1, 2) @ stack)
            else:
                spectra[batch, :rank] = np.linalg.svd(stack, compute_uv=False)
    return spectra


def is_wide_and_sparse(x: np.ndarray) -> bool:
    return min(x.shape) >= WIDE_SIDE and int(np.count_nonzero(x != 0)) < SPARSE_DENSITY * x.size


def to_sparse(x: np.ndarray) -> Any:
    """Float64 CSR. SciPy's own conversion takes several times as long."""
    from scipy.sparse import csr_array

    rows, columns = np.divmod(np.flatnonzero(x != 0), x.shape[1])
    return csr_array((x[rows, columns].astype(np.float64), (rows, columns)), shape=x.shape)


def _of_large(x: np.ndarray, scale: float) -> np.ndarray:
    if min(x.shape) < WIDE_SIDE:
        return _of_tall(x if len(x) >= x.shape[1] else x.T, scale)
    digest = hashlib.sha256(repr((x.shape, x.dtype, scale)).encode())
    digest.update(x.data)
    key = digest.digest()
    if key not in _remembered:
        if len(_remembered) >= REMEMBERED_COUNT:
            # The first is the input; later ones are wide hidden states, which never come again.
            _remembered.popitem()
        with blas_threads(thread_count()):
            _remembered[key] = _of_tall(x if len(x) >= x.shape[1] else x.T, scale)
    return _remembered[key]


def _of_tall(x: np.ndarray, scale: float) -> np.ndarray:
    if is_wide_and_sparse(x):
        sparse = to_sparse(x) * scale
        sigma = _from_gram((sparse.T @ sparse).toarray())
    else:
        sigma = _from_gram(_gram(x, scale))
    if x.dtype == np.float32 or sigma[-1] > WELL_CONDITIONED * sigma[0]:
        return sigma
    triangle: Any = np.empty((0, x.shape[1]))
    for block in _blocks(x, scale):
        triangle = np.linalg.qr(np.concatenate([triangle, block]), mode="r")
    return np.linalg.svd(triangle, compute_uv=False)


def _gram(x: np.ndarray, scale: float) -> np.ndarray:
    def of_rows(rows: np.ndarray) -> Any:
        return reduce(np.add, (block.T @ block for block in _blocks(rows, scale)))

    pieces = min(x.size // (2 * BLOCK_ENTRIES), MOST_PIECES)
    if pieces < 2 or x.shape[1] >= WIDE_SIDE:
        return np.asarray(of_rows(x))
    # BLAS shares a narrow product poorly among threads, and the conversion to float64 not at all.
    with blas_threads(1):
        return np.asarray(reduce(np.add, thread_map(of_rows, np.array_split(x, pieces))))


def _blocks(x: np.ndarray, scale: float) -> Iterator[np.ndarray]:
    rows = max(BLOCK_ENTRIES // x.shape[1], 4 * x.shape[1])
    for start in range(0, len(x), rows):
        yield np.multiply(x[start : start + rows], scale, dtype=np.float64)


def _from_gram(gram: np.ndarray) -> np.ndarray:
    squares = np.linalg.eigvalsh(gram)[..., ::-1]
    resolved = squares > np.finfo(np.float64).eps * squares[..., :1]
    return np.sqrt(np.where(resolved, squares, 0.0))
