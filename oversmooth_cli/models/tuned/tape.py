"""One forward pass, recorded so that its gradients can be sent back."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

from oversmooth_cli.models.tuned import products
from oversmooth_cli.models.tuned.lanes import LANES
from oversmooth_cli.models.tuned.memory import ABSENT, Gradient, Matrix, Pool
from oversmooth_cli.models.tuned.rows import over_rows, sum_over_rows
from oversmooth_cli.models.tuned.weights import Weight

# Given the gradient of a result, as a matrix and its scale, sends on those of its operands.
Undo = Callable[[Matrix, float], None]
# A kernel of `products`, its cost in multiply-adds, and its two operands.
Product = tuple[Callable[..., None], int, Any, np.ndarray]

NO_SIGNS = np.empty((0, 0), np.uint32)
# What reading and writing an entry costs, in multiply-adds.
ENTRY_COST = 12


class Tape:
    def __init__(self, pool: Pool, weights: dict[int, Weight], recording: bool) -> None:
        self.pool, self.weights, self.recording = pool, weights, recording
        self._steps: list[tuple[Gradient, Undo]] = []

    def record(self, result: Matrix, undo: Undo) -> Matrix:
        if self.recording:
            result.gradient = Gradient()
            self._steps.append((result.gradient, undo))
        return result

    def backward(self, result: Matrix, gradient: np.ndarray) -> None:
        self.send(result.gradient, self.pool.copy_of(gradient), 1.0)
        while self._steps:
            arrived, undo = self._steps.pop()
            matrix, arrived.matrix = arrived.matrix, None
            if matrix is not None:
                undo(matrix, arrived.scale)

    def discard(self) -> None:
        """The steps refer to the tape, so without this its memory would wait for the collector."""
        self._steps.clear()

    def weight(self, tensor: Tensor) -> Weight:
        """A parameter, or a constant vector."""
        if (known := self.weights.get(id(tensor))) is not None:
            return known
        row = np.pad(tensor.numpy(), (0, -len(tensor) % LANES))[None]
        return Weight(row, np.zeros_like(row), 1, len(tensor))

    def send(self, to: Gradient | None, matrix: Matrix, scale: float) -> None:
        if to is None:
            return
        if to.matrix is None:
            to.matrix, to.scale = matrix, scale
        else:
            self.send_product(to, matrix.shape, entrywise(matrix, ABSENT), scale)

    def send_product(
        self, to: Gradient, shape: tuple[int, int], product: Product, scale: float
    ) -> None:
        compute, work, left, right = product
        out = self.pool.empty(*shape)
        so_far = ABSENT if to.matrix is None else to.matrix.array
        ending = (scale, so_far, to.scale, ABSENT, 1.0, NO_SIGNS)
        over_rows(compute, shape[0], work, out.array, left, right, ending)
        to.matrix, to.scale = out, 1.0

    def ended_product(
        self,
        shape: tuple[int, int],
        product: Product,
        undo_product: Undo,
        scale: float,
        add: Matrix | None,
        add_scale: float,
        bias: Tensor | None,
        slope: float,
    ) -> Matrix:
        """`act(scale · product + add_scale · add + bias)`, `act` having `slope` below zero."""
        compute, work, left, right = product
        out, rows = self.pool.empty(*shape), shape[0]
        signs = NO_SIGNS if slope == 1 else np.empty((rows, out.array.shape[1] // LANES), np.uint32)
        added, for_add = (ABSENT, None) if add is None else (add.array, add.gradient)
        if bias is None:
            shift = for_bias = ABSENT
        else:
            weight = self.weight(bias)
            shift, for_bias = weight.array, weight.gradient
        ending = (float(scale), added, float(add_scale), shift, slope, signs)
        over_rows(compute, rows, work, out.array, left, right, ending)

        def undo(gradient: Matrix, size: float) -> None:
            given, work = gradient.array, gradient.array.size * ENTRY_COST
            if slope != 1:
                before = self.pool.empty(*shape)
                arguments = (for_bias, before.array, given, size, slope, signs)
                sum_over_rows(products.undo_ending, rows, work, *arguments)
                gradient, size = before, 1.0
            elif bias is not None:
                sum_over_rows(
                    products.add_column_products, rows, work, for_bias, given, ABSENT, size
                )
            self.send(for_add, gradient, size * add_scale)
            undo_product(gradient, size * scale)

        return self.record(out, undo)


def entrywise(x: Matrix, factor: np.ndarray) -> Product:
    return products.entrywise_product, x.array.size * ENTRY_COST, x.array, factor
