"""A network's parameters in the kernels' layout, end to end so that Adam takes one step for all."""

import numpy as np
import torch
from torch import Tensor

from oversmooth_cli.models.tuned.memory import aligned, padded
from oversmooth_cli.models.tuned.products import ROWS_AT_ONCE


class Weight:
    """A parameter as a padded matrix; a vector is one row. Rows past `array`'s are never read."""

    __slots__ = ("_transposed", "_values", "array", "gradient", "width")

    def __init__(self, memory: np.ndarray, gradient: np.ndarray, rows: int, width: int) -> None:
        self.array, self.gradient, self.width = memory[:rows], gradient, width
        self._values = memory[:rows, :width]
        self._transposed: tuple[np.ndarray, np.ndarray] | None = None

    def transposed(self) -> np.ndarray:
        if self._transposed is None:
            memory = aligned(self.width, padded(len(self.array)))
            memory.fill(0)
            self._transposed = memory, memory[:, : len(self.array)].T
        memory, view = self._transposed
        view[:] = self._values
        return memory


class FlatWeights:
    """Moves the parameters into `values`: they become views of it, and follow its changes."""

    def __init__(self, parameters: list[Tensor]) -> None:
        shapes = [
            (padded(len(p), ROWS_AT_ONCE) if p.dim() == 2 else 1, padded(p.shape[-1]))
            for p in parameters
        ]
        sizes = [rows * columns for rows, columns in shapes]
        self.values = torch.zeros(sum(sizes), dtype=torch.float32)
        self.gradient = torch.zeros_like(self.values)
        self.weights: dict[int, Weight] = {}
        pieces = zip(
            parameters, shapes, self.values.split(sizes), self.gradient.split(sizes), strict=True
        )
        for parameter, shape, memory, gradient in pieces:
            rows, width = torch.atleast_2d(parameter).shape
            view = memory.view(shape)[:rows, :width]
            parameter.data = (view if parameter.dim() == 2 else view[0]).copy_(parameter.detach())
            self.weights[id(parameter)] = Weight(
                memory.view(shape).numpy(), gradient.view(shape).numpy(), rows, width
            )
        self.values.requires_grad_()
