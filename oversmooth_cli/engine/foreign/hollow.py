"""A pass that works out shapes and skips the arithmetic: the cheap way to trace a large graph."""

from typing import Any

import torch
from torch import Tensor

from oversmooth_cli.engine.foreign import operations as ops
from oversmooth_cli.engine.foreign.arguments import map_tensors
from oversmooth_cli.engine.foreign.operations import Operation


class NeedsValuesError(BaseException):
    """The model looks at its numbers, so only a real pass shows its path."""


def run_hollow(operation: Operation, operands: list[Tensor]) -> Any:
    """The operation's result in memory that is never written, and so costs nothing."""
    if _is_free(operation, operands):
        return operation.run()
    if operation.is_in_place and operation.args[0].is_floating_point():
        return None if operation.name == "setitem" else operation.args[0]
    device = operands[0].device
    if operation.name in ops.PRODUCTS and operands[0].layout is not torch.strided:
        dense = operands[1].t() if operation.name == "linear" else operands[1]
        return dense.new_empty(len(operands[0]), *dense.shape[1:])
    try:
        args, kwargs = map_tensors((operation.args, operation.kwargs), _without_data)
        shapes = operation.function(*args, **kwargs)
    except Exception:  # no shape rule for it, or its shape depends on a mask
        shapes = operation.run()
    results = ops.flat_tensors([shapes])
    if not results or not all(result.is_floating_point() for result in results):
        raise NeedsValuesError
    return map_tensors(shapes, lambda t: torch.empty_like(t, device=device) if t.is_meta else t)


def _is_free(operation: Operation, operands: list[Tensor]) -> bool:
    if operation.name in ("clone", "copy") or (operation.name == "getitem" and len(operands) > 1):
        return False
    changes_type = any(isinstance(item, torch.dtype) for item in operation.args)
    return operation.name in ops.VIEWS and not changes_type


def _without_data(tensor: Tensor) -> Tensor:
    return torch.empty_like(tensor, device="meta")
