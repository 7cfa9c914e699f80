"""Who sends to whom and with what weight, in the layouts that both kinds of `Ops` read."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from oversmooth_cli.graphs.arcs import joined_ranges
from oversmooth_cli.jit import kernel


@kernel()
def _group_by_row(
    rows: np.ndarray,
    columns: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    order: np.ndarray,
) -> None:
    """A counting sort: `order[indptr[r]:indptr[r + 1]]` become the positions that hold r."""
    for row in rows:
        indptr[row] += 1
    for row in range(1, len(indptr)):
        indptr[row] += indptr[row - 1]
    for position in range(len(rows) - 1, -1, -1):
        indptr[rows[position]] -= 1
        place = indptr[rows[position]]
        indices[place], order[place] = columns[position], position


@dataclass(frozen=True, eq=False)
class Sparse:
    """A matrix by its entries, in any order. Repeated entries add up."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    shape: tuple[int, int]
    _tensors: dict[tuple[torch.dtype, torch.device], Tensor] = field(default_factory=dict)

    @cached_property
    def by_row(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """CSR: where each row starts, the columns, and where each entry is in `values`."""
        indptr = np.zeros(self.shape[0] + 1, np.int64)
        indices, order = np.empty(len(self.rows), np.uint32), np.empty(len(self.rows), np.int64)
        rows, columns = (np.ascontiguousarray(ids, np.int64) for ids in (self.rows, self.columns))
        _group_by_row(rows, columns, indptr, indices, order)
        return indptr, indices, order

    @cached_property
    def csr32(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        indptr, indices, order = self.by_row
        return (
            indptr.view(np.uint64),
            indices,
            self.values.astype(np.float32, copy=False).take(order),
        )

    @cached_property
    def transposed(self) -> "Sparse":
        return Sparse(self.columns, self.rows, self.values, self.shape[::-1])

    def with_values(self, values: np.ndarray) -> "Sparse":
        """The same pattern with other values, which saves sorting it again."""
        result = Sparse(self.rows, self.columns, values, self.shape)
        vars(result)["by_row"] = self.by_row
        vars(result.transposed)["by_row"] = self.transposed.by_row
        return result

    def tensor_like(self, x: Tensor) -> Tensor:
        key = (x.dtype, x.device)
        if key not in self._tensors:
            entries = torch.from_numpy(np.stack([self.rows, self.columns]))
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
                matrix = torch.sparse_coo_tensor(
                    entries, torch.from_numpy(self.values), self.shape, check_invariants=True
                )
                self._tensors[key] = matrix.coalesce().to(x).to_sparse_csr()
        return self._tensors[key]


@dataclass(frozen=True)
class Factored:
    """`spread @ gather + own`: a complete graph's operator, in memory linear in its nodes."""

    spread: Sparse
    gather: Sparse
    own: Sparse


@dataclass(frozen=True, eq=False)
class Senders:
    """Node i hears from `indices[starts[i]:stops[i]]`. In a complete graph the ranges overlap."""

    starts: np.ndarray
    stops: np.ndarray
    indices: np.ndarray
    # One over the number of senders, for means. A complete graph does not count the node itself.
    share: np.ndarray

    @classmethod
    def of(cls, pattern: Sparse) -> Self:
        indptr, indices, _ = pattern.by_row
        share = 1 / np.maximum(np.diff(indptr), 1)
        return cls(indptr[:-1], indptr[1:], indices, share)

    @cached_property
    def count(self) -> int:
        return int((self.stops - self.starts).sum())

    @cached_property
    def ranges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # Unsigned indices spare the kernels numba's test for negative ones.
        return self.starts.view(np.uint64), self.stops.view(np.uint64), self.indices

    def blocks(self, arcs_at_once: int) -> Iterator[slice]:
        """Runs of nodes that together hear about `arcs_at_once` arcs."""
        heard = np.cumsum(self.stops - self.starts) // arcs_at_once
        cuts = [0, *(np.flatnonzero(np.diff(heard)) + 1), len(heard)]
        return map(slice, cuts[:-1], cuts[1:])

    def arcs_into(self, block: slice, device: torch.device) -> tuple[Tensor, Tensor]:
        """The sources of a block's arcs, and their targets counted from the block's start."""
        counts = self.stops[block] - self.starts[block]
        targets = np.repeat(np.arange(len(counts)), counts)
        sources = self.indices[joined_ranges(self.starts[block], counts)].astype(np.int64)
        return torch.from_numpy(sources).to(device), torch.from_numpy(targets).to(device)
