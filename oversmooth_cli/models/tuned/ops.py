"""`Ops` on the tape: each operation runs its kernel, and records how to undo it."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oversmooth_cli.models.activations import IDENTITY, Activation
from oversmooth_cli.models.operators import Senders, Sparse
from oversmooth_cli.models.ops import Ops, State
from oversmooth_cli.models.tuned import arcs, pointwise, products, standardise
from oversmooth_cli.models.tuned.lanes import LANES
from oversmooth_cli.models.tuned.memory import ABSENT, Matrix, padded
from oversmooth_cli.models.tuned.rows import over_rows, sum_over_rows
from oversmooth_cli.models.tuned.tape import ENTRY_COST, NO_SIGNS, Product, Tape, Undo, entrywise
from oversmooth_cli.models.tuned.weights import Weight

# What fetching another node's entry costs, and a power or an attention score, in multiply-adds.
GATHER_COST = 6
ARC_COST = 30
# The input width from which a weight of few columns gets a kernel of its own.
NARROW_FROM = 128


class TunedOps(Ops):
    """States are `Matrix` objects. The input may be `Sparse`, for `linear` and `dropout` only."""

    def __init__(self, tape: Tape, random: np.random.Generator) -> None:
        self.tape, self.pool, self.random = tape, tape.pool, random

    def linear(self, x: State, weight: Tensor, **ending: Any) -> State:
        w = self.tape.weights[id(weight)]
        if isinstance(x, Sparse):
            return self._sparse_linear(x, w, ending)
        rows, in_width = x.shape
        if w.width <= LANES // 2 and in_width >= NARROW_FROM:
            return self._scaled(self._narrow_linear(x, w), **ending)
        work = rows * w.array.size

        def undo(gradient: Matrix, scale: float) -> None:
            arguments = (w.gradient, x.array, gradient.array, scale)
            sum_over_rows(products.add_outer_products, rows, work, *arguments)
            self._send_through(w, x, gradient, scale)

        product = (products.dense_product, work, x.array, w.array)
        return self._ended((rows, w.width), product, undo, **ending)

    def propagate(self, matrix: Sparse, x: State, **ending: Any) -> State:
        for_x, shape = x.gradient, x.shape

        def undo(gradient: Matrix, scale: float) -> None:
            if for_x is not None:
                self.tape.send_product(
                    for_x, shape, _sparse(matrix.transposed, gradient.array), scale
                )

        return self._ended((matrix.shape[0], shape[1]), _sparse(matrix, x.array), undo, **ending)

    def affine(self, x: State, *, gain: Tensor | None = None, **ending: Any) -> State:
        if gain is None:
            return self._scaled(x, **ending)
        w = self.tape.weight(gain)

        def undo(gradient: Matrix, scale: float) -> None:
            arguments = (w.gradient, x.array, gradient.array, scale)
            sum_over_rows(products.add_column_products, x.shape[0], _work(x), *arguments)
            if x.gradient is not None:
                self.tape.send_product(x.gradient, x.shape, entrywise(gradient, w.array), scale)

        return self._ended(x.shape, entrywise(x, w.array), undo, **ending)

    def multiply(self, x: State, y: State, **ending: Any) -> State:
        def undo(gradient: Matrix, scale: float) -> None:
            for one, other in ((x, y), (y, x)):
                if one.gradient is not None:
                    product = entrywise(gradient, other.array)
                    self.tape.send_product(one.gradient, x.shape, product, scale)

        return self._ended(x.shape, entrywise(x, y.array), undo, **ending)

    def blend(self, x: State, y: State, share: State) -> State:
        return self.multiply(self._scaled(y, add=x, add_scale=-1.0), share, add=x)

    def dropout(self, x: State, rate: float) -> State:
        key = int(self.random.integers(2**63))

        def drop(out: np.ndarray, given: np.ndarray) -> None:
            work = out.size * ENTRY_COST
            over_rows(pointwise.drop, out.size, work, out.reshape(-1), given.reshape(-1), rate, key)

        if isinstance(x, Sparse):
            values = np.empty_like(x.values)
            drop(values, x.values)
            return x.with_values(values)
        out = self.pool.empty(*x.shape)
        drop(out.array, x.array)
        return self._unary(x, out, drop)

    def standardise_rows(self, x: State) -> State:
        out, (rows, width), work = self.pool.empty(*x.shape), x.shape, 3 * _work(x)
        shared = (_head_masks(width, 1), width, np.empty(rows, np.float32))
        over_rows(standardise.by_rows, rows, work, out.array, x.array, *shared)

        def undo(before: np.ndarray, after: np.ndarray) -> None:
            over_rows(standardise.undo_by_rows, rows, work, before, after, out.array, *shared)

        return self._unary(x, out, undo)

    def standardise_columns(self, x: State) -> tuple[State, Tensor, Tensor]:
        out, *statistics = self._standardise_runs(x, np.array([0, x.shape[0]]), pooled=False)
        mean, variance = (torch.from_numpy(values[0, : x.shape[1]]) for values in statistics)
        return out, mean, variance

    def standardise_graphs(self, x: State, graph_starts: np.ndarray) -> State:
        return self._standardise_runs(x, graph_starts, pooled=True)[0]

    def attend(
        self,
        senders: Senders,
        messages: State,
        source_keys: State,
        target_keys: State,
        scoring: Tensor | None,
        heads: int,
    ) -> State:
        out, (rows, width) = self.pool.empty(*messages.shape), messages.shape
        w = None if scoring is None else self.tape.weight(scoring)
        masks = _head_masks(width, heads)
        scorer = (source_keys.array, target_keys.array, w.array if w else ABSENT, masks)
        softmax = np.empty((rows, heads, 2), np.float32)
        shared = (senders.ranges, messages.array, scorer, width // heads, softmax)
        over_rows(arcs.attend, rows, senders.count * width * ARC_COST, out.array, *shared)

        def undo(gradient: Matrix, scale: float) -> None:
            parts = [self.pool.zeros(rows, width) for _ in range(3)]
            for_scoring = np.zeros_like(masks[:1])
            arrays = (*(part.array for part in parts), for_scoring)
            arcs.undo_attend(arrays, gradient.array, out.array, *shared)
            for operand, part in zip((messages, source_keys, target_keys), parts, strict=True):
                self.tape.send(operand.gradient, part, scale)
            if w:
                w.gradient += scale * for_scoring

        return self.tape.record(out, undo)

    def contrast(self, senders: Senders, x: State, power: float) -> State:
        out, work = self.pool.empty(*x.shape), senders.count * x.shape[1] * ARC_COST
        shared = (senders.ranges, senders.share)
        over_rows(arcs.contrast, x.shape[0], work, out.array, *shared, x.array, power)

        def undo(before: np.ndarray, after: np.ndarray) -> None:
            before.fill(0)
            arcs.undo_contrast(before, after, *shared, x.array, power)

        return self._unary(x, out, undo)

    def apply(self, function: Callable[..., Tensor], *states: State) -> State:
        recording = self.tape.recording
        inputs = [torch.from_numpy(state.values).requires_grad_(recording) for state in states]
        with torch.set_grad_enabled(recording):
            result = function(*inputs)

        def undo(gradient: Matrix, scale: float) -> None:
            parts = torch.autograd.grad(result, inputs, torch.from_numpy(gradient.values))
            for state, part in zip(states, parts, strict=True):
                self.tape.send(state.gradient, self.pool.copy_of(part.numpy()), scale)

        return self.tape.record(self.pool.copy_of(result.detach().numpy()), undo)

    def _ended(
        self,
        shape: tuple[int, int],
        product: Product,
        undo: Undo,
        scale: float = 1.0,
        add: Matrix | None = None,
        add_scale: float = 1.0,
        bias: Tensor | None = None,
        act: Activation = IDENTITY,
    ) -> Matrix:
        slope = 1.0 if act.slope is None else act.slope
        out = self.tape.ended_product(shape, product, undo, scale, add, add_scale, bias, slope)
        return self._curved(out, act) if act.slope is None else out

    def _scaled(self, x: Matrix, act: Activation = IDENTITY, **ending: Any) -> Matrix:
        if all(value is None for value in ending.values()) and act.slope in (1, None):
            return x if act.slope == 1 else self._curved(x, act)
        for_x = x.gradient

        def undo(gradient: Matrix, scale: float) -> None:
            self.tape.send(for_x, gradient, scale)

        return self._ended(x.shape, entrywise(x, ABSENT), undo, act=act, **ending)

    def _curved(self, x: Matrix, act: Activation) -> Matrix:
        if (kind := pointwise.CURVES.get(act.name)) is None:
            return self.apply(act, x)
        out, rows, work = self.pool.empty(*x.shape), x.shape[0], _work(x)
        over_rows(pointwise.curve, rows, 2 * work, out.array, x.array, kind)

        def undo(before: np.ndarray, after: np.ndarray) -> None:
            over_rows(pointwise.undo_curve, rows, work, before, after, out.array, kind)

        return self._unary(x, out, undo)

    def _sparse_linear(self, x: Sparse, w: Weight, ending: dict[str, Any]) -> Matrix:
        def undo(gradient: Matrix, scale: float) -> None:
            compute, work, *operands = _sparse(x.transposed, gradient.array)
            adding = (scale, w.gradient, 1.0, ABSENT, 1.0, NO_SIGNS)
            over_rows(compute, x.shape[1], work, w.gradient, *operands, adding)

        return self._ended((x.shape[0], w.width), _sparse(x, w.array), undo, **ending)

    def _narrow_linear(self, x: Matrix, w: Weight) -> Matrix:
        """Wide states into a few classes, where most of a row's lanes would be padding."""
        (rows, in_width), work = x.shape, x.array.size * ENTRY_COST
        out = self.pool.empty(rows, w.width)
        over_rows(products.narrow_product, rows, work, out.array, x.array, w.transposed())

        def undo(gradient: Matrix, scale: float) -> None:
            turned = self.pool.zeros(padded(w.width, products.ROWS_AT_ONCE), in_width)
            arguments = (turned.array, gradient.array, x.array, scale)
            sum_over_rows(products.add_outer_products, rows, work, *arguments)
            w.gradient[:in_width, : w.width] += turned.values[: w.width].T
            self._send_through(w, x, gradient, scale)

        return self.tape.record(out, undo)

    def _send_through(self, w: Weight, x: Matrix, gradient: Matrix, scale: float) -> None:
        """Give x its share of the gradient of x W."""
        if x.gradient is not None:
            product = (
                products.dense_product,
                x.array.size * w.width,
                gradient.array,
                w.transposed(),
            )
            self.tape.send_product(x.gradient, x.shape, product, scale)

    def _standardise_runs(
        self, x: Matrix, starts: np.ndarray, pooled: bool
    ) -> tuple[Matrix, np.ndarray, np.ndarray]:
        out, real = self.pool.empty(*x.shape), _head_masks(x.shape[1], 1)
        means, variances = np.empty((2, len(starts) - 1, real.shape[1]), np.float32)
        standardise.by_columns(out.array, x.array, real, starts, pooled, means, variances)

        def undo(before: np.ndarray, after: np.ndarray) -> None:
            scratch = np.empty_like(real)
            standardise.undo_by_columns(
                before, after, out.array, starts, pooled, variances, scratch
            )

        return self._unary(x, out, undo), means, variances

    def _unary(
        self, x: Matrix, out: Matrix, pull_back: Callable[[np.ndarray, np.ndarray], None]
    ) -> Matrix:
        """Record `out`, whose gradient `pull_back(before, after)` turns into that of `x`."""
        for_x = x.gradient
        if for_x is None:
            return out

        def undo(gradient: Matrix, scale: float) -> None:
            before = self.pool.empty(*gradient.shape)
            pull_back(before.array, gradient.array)
            self.tape.send(for_x, before, scale)

        return self.tape.record(out, undo)


def _work(x: Matrix) -> int:
    return x.array.size * ENTRY_COST


def _sparse(matrix: Sparse, x: np.ndarray) -> Product:
    return products.sparse_product, len(matrix.rows) * x.shape[1] * GATHER_COST, matrix.csr32, x


@cache
def _head_masks(width: int, heads: int) -> np.ndarray:
    """A row for each head, with 1 in its columns."""
    head_of_column = np.arange(padded(width)) // (width // heads)
    return (head_of_column == np.arange(heads)[:, None]).astype(np.float32)
