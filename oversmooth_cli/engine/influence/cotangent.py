"""The derivatives of a few output rows with respect to a tensor, kept only where not zero."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from oversmooth_cli.engine.influence.kernels import add_up_runs, multiply_rows
from oversmooth_cli.engine.influence.product_sizes import product_sizes
from oversmooth_cli.graphs.arcs import arc_keys, joined_ranges


@dataclass(frozen=True)
class Cotangent:
    """`values[p]` is ∂ output[source[p]] / ∂ tensor[row[p]], of shape [channels, *a row's shape].

    It is `scale[p] · base[take[p]] @ weight`, each factor optional. So a message on an arc is never
    written out, and nor is a derivative as wide as the features.
    """

    source: np.ndarray
    row: np.ndarray
    base: np.ndarray
    take: np.ndarray | None = None
    scale: np.ndarray | None = None
    weight: np.ndarray | None = None

    @cached_property
    def values(self) -> np.ndarray:
        return self.unweighted if self.weight is None else _product(self.unweighted, self.weight)

    @cached_property
    def unweighted(self) -> np.ndarray:
        values = self.base if self.take is None else self.base[self.take]
        if self.scale is None:
            return values
        return np.asarray(values * self.scale.reshape(-1, *[1] * (values.ndim - 1)))

    @property
    def lookup(self) -> tuple[np.ndarray, np.ndarray]:
        """`take` and `scale`, written out."""
        count, dtype = len(self.row), self.base.dtype
        scale = np.ones(count, dtype) if self.scale is None else self.scale.astype(dtype)
        return np.arange(count) if self.take is None else self.take, scale

    def with_values(self, values: np.ndarray) -> "Cotangent":
        return Cotangent(self.source, self.row, values)

    def scaled(self, factors: np.ndarray) -> "Cotangent":
        """By one factor for each entry."""
        return replace(self, scale=factors if self.scale is None else self.scale * factors)

    def multiplied(self, factor: np.ndarray, sums_last_axis: bool = False) -> "Cotangent":
        """By `factor` [entries, *a row's shape], value by value."""
        own = self if self.weight is None else self.with_values(self.values)
        (held, channels, *shape), count = own.base.shape, len(self.row)
        groups = math.prod(shape[:-1]) if sums_last_axis else 1
        width = math.prod(shape) // groups
        base = np.ascontiguousarray(own.base).reshape(held, channels, groups, width)
        factor = np.ascontiguousarray(np.broadcast_to(factor, (count, *shape)), base.dtype)
        out = np.empty((count, channels, groups, 1 if sums_last_axis else width), base.dtype)
        multiply_rows(base, own.lookup[0], factor.reshape(count, groups, width), out)
        out = out.reshape(count, channels, *([*shape[:-1], 1] if sums_last_axis else shape))
        return Cotangent(self.source, self.row, out, scale=own.scale)

    def times(self, weight: np.ndarray) -> "Cotangent":
        """A product that widens the rows is put off."""
        if self.weight is not None:
            return replace(self, weight=self.weight @ weight)
        if weight.shape[1] > len(weight):
            return replace(self, weight=weight)
        return replace(self, base=_product(self.base, weight))

    def picked(self, entries: np.ndarray, rows: np.ndarray) -> "Cotangent":
        """Those `entries`, which may repeat, moved to `rows`."""
        take = entries if self.take is None else self.take[entries]
        scale = None if self.scale is None else self.scale[entries]
        return Cotangent(self.source[entries], rows, self.base, take, scale, self.weight)

    def spread(self, matrix: Any) -> "Cotangent":
        """Back through `matrix @ tensor`, for a CSR matrix. Entries may then share a row."""
        starts = matrix.indptr[self.row]
        counts = matrix.indptr[self.row + 1] - starts
        entries = np.repeat(np.arange(len(counts)), counts)
        places = joined_ranges(starts, counts)
        return self.picked(entries, matrix.indices[places]).scaled(matrix.data[places])

    def merged(self) -> "Cotangent":
        """With the entries of one source and row added up.

        Most of a ball is its rim, and most nodes there hear from one node. Those that hear from
        the same one differ only in scale, and go on sharing their base.
        """
        keys, shape = arc_keys(self.source, self.row), self.base.shape[1:]
        flat = np.ascontiguousarray(self.base).reshape(len(self.base), math.prod(shape))
        kept, take, scale, sums = add_up_runs(keys, np.argsort(keys), *self.lookup, flat)
        base = sums.reshape(len(sums), *shape)
        return Cotangent(self.source[kept], self.row[kept], base, take, scale, self.weight)

    def sizes(self) -> np.ndarray:
        """Σ |values[p]| for each p."""
        flat = self.base.reshape(-1, math.prod(self.base.shape[2:]))
        sums = np.abs(flat).sum(axis=1) if self.weight is None else product_sizes(flat, self.weight)
        sums = sums.reshape(self.base.shape[:2]).sum(axis=1)
        sums = sums if self.take is None else sums[self.take]
        return np.asarray(sums if self.scale is None else sums * np.abs(self.scale))


def total(parts: list[Cotangent]) -> Cotangent:
    if len(parts) == 1:
        return parts[0]
    parts = _with_one_weight(parts)
    first = parts[0]
    if all(part.row is first.row for part in parts):
        base = sum((part.unweighted for part in parts[1:]), first.unweighted)
        return Cotangent(first.source, first.row, base, weight=first.weight)
    fields, offset = [], 0
    for part in parts:
        take, scale = part.lookup
        fields.append((part.source, part.row, part.base, take + offset, scale))
        offset += len(part.base)
    source, row, base, take, scale = map(np.concatenate, zip(*fields, strict=True))
    return Cotangent(source, row, base, take, scale, first.weight).merged()


def _with_one_weight(parts: list[Cotangent]) -> list[Cotangent]:
    """a @ V + b @ W is [a, 0] @ [V; W] + [0, b] @ [V; W], while that is still the narrower."""
    if all(part.weight is parts[0].weight for part in parts):
        return parts
    weights = [part.weight for part in parts if part.weight is not None]
    ends = np.cumsum([len(weight) for weight in weights])
    if len(weights) < len(parts) or ends[-1] >= weights[0].shape[1]:
        return [part if part.weight is None else part.with_values(part.values) for part in parts]
    joined = np.concatenate(weights)
    margins = [
        [(0, 0), (0, 0), (e - len(w), ends[-1] - e)] for w, e in zip(weights, ends, strict=True)
    ]
    return [
        replace(part, base=np.pad(part.base, margin), weight=joined)
        for part, margin in zip(parts, margins, strict=True)
    ]


def _product(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    product = values.reshape(-1, len(weight)) @ weight
    return np.asarray(product.reshape(*values.shape[:2], weight.shape[1]))
