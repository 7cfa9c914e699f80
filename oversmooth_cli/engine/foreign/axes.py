"""Which axes of a result run over the nodes. Size alone cannot tell when N is also a width."""

import math

from torch import Tensor, strided

from oversmooth_cli.engine.foreign.operations import REDUCTIONS, VIEWS, Operation


def follow_axis(operation: Operation, operand: Tensor, axis: int, result: Tensor) -> int | None:
    """Where `operand`'s node axis is in `result`; None if it was reduced, cut or merged away."""
    size = operand.shape[axis]
    fitting = [position for position, length in enumerate(result.shape) if length == size]
    if not fitting:
        return None
    if operation.name in REDUCTIONS and not isinstance(operation.argument(1), Tensor):
        return _after_reduction(operation, operand, axis, result)
    if operation.name in VIEWS and operand.layout is result.layout is strided:
        if _shares_memory(operand, result):
            return next((p for p in fitting if result.stride(p) == operand.stride(axis)), None)
        before = math.prod(operand.shape[:axis])
        return next((p for p in fitting if math.prod(result.shape[:p]) == before), None)
    if operation.name == "stack":
        return axis + ((operation.argument(1, "dim") or 0) % result.dim() <= axis)
    # Broadcasting aligns axes from the right; a lookup or an unknown operation, from the left.
    from_right = axis + result.dim() - operand.dim()
    return next((p for p in (from_right, axis) if p in fitting), fitting[0])


def reduced_axes(operation: Operation, operand: Tensor) -> set[int]:
    dims = operation.argument(2 if "norm" in operation.name else 1, "dim", "axis")
    if dims is None or isinstance(dims, bool):
        return set(range(operand.dim()))
    return {dim % operand.dim() for dim in ([dims] if isinstance(dims, int) else dims)}


def _after_reduction(
    operation: Operation, operand: Tensor, axis: int, result: Tensor
) -> int | None:
    reduced = reduced_axes(operation, operand)
    if axis in reduced:
        return None
    return axis if result.dim() == operand.dim() else axis - sum(dim < axis for dim in reduced)


def _shares_memory(operand: Tensor, result: Tensor) -> bool:
    return operand.untyped_storage().data_ptr() == result.untyped_storage().data_ptr()
