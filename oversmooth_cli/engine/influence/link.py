"""One edge of autograd's graph: from an operation's output back to one of its inputs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oversmooth_cli.engine.influence.cotangent import Cotangent

# A tensor, as the autograd node that made it and its number among that node's outputs.
Place = tuple[Any, int]


def as_array(value: Any) -> np.ndarray:
    if not isinstance(value, Tensor):
        return np.asarray(value)
    value = value.detach().cpu()
    return np.asarray(value.float() if value.dtype in (torch.half, torch.bfloat16) else value)


def shape_of(place: Place) -> tuple[int, ...]:
    return tuple(place[0]._input_metadata[place[1]].shape)


@dataclass(frozen=True, eq=False)
class Link:
    node: Any
    output: int
    position: int
    like: Tensor  # has the type and device of the network's tensors

    @cached_property
    def operation(self) -> str:
        """`Relu` for `ReluBackward0`. A user's own Function has no number, and matches no rule."""
        return re.sub(r"Backward\d$", "", self.node.name())

    @property
    def target(self) -> Place:
        return tuple(self.node.next_functions[self.position])

    @cached_property
    def out_shape(self) -> tuple[int, ...]:
        return shape_of((self.node, self.output))

    @cached_property
    def in_shape(self) -> tuple[int, ...]:
        return shape_of(self.target)

    @property
    def dtype(self) -> Any:
        return np.float64 if self.like.dtype == torch.float64 else np.float32

    def saved(self, name: str, default: Any = None) -> Any:
        return getattr(self.node, f"_saved_{name}", default)

    def saved_integer(self, name: str) -> int | None:
        return None if self.saved(name) is None else _signed(self.saved(name))

    def axes(self, dimensions: int) -> tuple[int, ...]:
        axes = self.saved("dim")
        axes = () if axes is None else axes if isinstance(axes, tuple) else (axes,)
        return tuple(_signed(axis) % dimensions for axis in axes)

    def row_index(self, dimensions: int) -> np.ndarray | None:
        """The operation's index, if it names whole rows."""
        indices = self.saved("indices") or (self.saved("index"),)
        index = indices[0]
        if len(indices) > 1 or any(self.axes(dimensions)) or not index.ndim:
            return None
        steps = zip(index.shape[1:], index.stride()[1:], strict=True)
        if any(size > 1 and stride for size, stride in steps):
            return None
        rows = as_array(index[(slice(None), *[0] * (index.ndim - 1))])
        return np.flatnonzero(rows) if rows.dtype == bool else rows

    def of_ones(self) -> np.ndarray:
        """Where each input value moves one output value, these are the derivatives."""
        return as_array(self._call(self.like.new_ones(self.out_shape)))

    def start_along(self, axis: int) -> int:
        """Where the input begins in a concatenation, found by passing the positions back."""
        shape = [-1 if other == axis else 1 for other in range(len(self.out_shape))]
        positions = torch.arange(self.out_shape[axis], dtype=torch.float64).view(shape)
        own = self._call(positions.expand(self.out_shape))
        return int(own[(0,) * own.ndim]) if own.numel() else 0

    def pull_densely(self, given: Cotangent) -> Cotangent:
        """Through any operation, a source and a channel at a time."""
        channels, rows = given.base.shape[1], self.in_shape[0] if self.in_shape else 1
        empty = np.zeros((0, channels, *self.in_shape[1:]), self.dtype)
        parts = [(given.source[:0], given.row[:0], empty)]
        for source in np.unique(given.source):
            dense = np.stack(list(self._dense_derivatives(given, source)), axis=1)
            kept = np.flatnonzero(dense.reshape(rows, -1).any(axis=1))
            parts.append((np.full(len(kept), source), kept, dense[kept]))
        return Cotangent(*map(np.concatenate, zip(*parts, strict=True)))

    def _dense_derivatives(self, given: Cotangent, source: int) -> Iterator[np.ndarray]:
        own = given.source == source
        for values in given.values[own].swapaxes(0, 1):
            full = np.zeros(self.out_shape or (1,), self.dtype)
            full[given.row[own]] = values
            result = self._call(torch.from_numpy(full).to(self.like).reshape(self.out_shape))
            yield np.atleast_1d(as_array(result.to_dense().sum_to_size(self.in_shape)))

    def _call(self, gradient: Tensor) -> Tensor:
        gradients = [
            gradient if number == self.output else self.like.new_zeros(output.shape)
            for number, output in enumerate(self.node._input_metadata)
        ]
        with torch.no_grad():
            results = getattr(self.node, "apply", self.node)(*gradients)
        result = results[self.position] if isinstance(results, tuple) else results
        return self.like.new_zeros(self.in_shape) if result is None else result


def _signed(value: int) -> int:
    """Autograd hands back a negative integer as an unsigned one."""
    return (value + 2**63) % 2**64 - 2**63
