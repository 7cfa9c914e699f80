"""Recording the data flow of one forward pass."""

import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NamedTuple

from torch import Tensor, nn

from oversmooth_cli.engine.foreign import index_rules, product_rules
from oversmooth_cli.engine.foreign import operations as ops
from oversmooth_cli.engine.foreign.calling import Call
from oversmooth_cli.engine.foreign.constants import Constants
from oversmooth_cli.engine.foreign.flow import Kind, Rows, Site, Value
from oversmooth_cli.engine.foreign.following import Follower
from oversmooth_cli.engine.foreign.hollow import run_hollow
from oversmooth_cli.engine.foreign.operations import Operation
from oversmooth_cli.engine.foreign.rules import Event, NodeSets, general

_RULES: dict[str, Callable[[Event], None]] = {
    name: rule
    for names, rule in (
        (ops.GATHERS, index_rules.gather),
        (ops.SCATTERS, index_rules.scatter),
        (ops.PUTS, index_rules.put),
        (ops.PRODUCTS | ops.PRODUCTS_WITH_SUMMAND, product_rules.product),
        (ops.ATTENTION, product_rules.attention),
        (["einsum"], product_rules.einsum),
        (["spmm_sum", "spmm_mean", "spmm_max", "spmm_min"], product_rules.sparse_extension),
    )
    for name in names
}
_PLUMBING = nn.Module._call_impl.__code__.co_filename


class Source(NamedTuple):
    """Where following starts. Without `node_axis` it is a parameter."""

    tensor: Tensor
    node_axis: int | None = None
    node_type: str | None = None
    name: str | None = None


class Tracer(Follower[Value]):
    def __init__(
        self, model: nn.Module, sources: Sequence[Source], nodes: NodeSets, is_hollow: bool
    ) -> None:
        super().__init__()
        self.values: list[Value] = []
        self.drops_out = False
        self._nodes = nodes
        self._constants = Constants()
        self._stack = _Stack(model)
        self._is_hollow = is_hollow
        for tensor, axis, node_type, name in sources:
            value = self._new_value("", tensor)
            value.kind, value.node_type, value.parameter = Kind.SOURCE, node_type, name
            value.rows, value.node_axes = (
                (Rows.WEIGHTS, ()) if axis is None else (Rows.NODES, (axis,))
            )
            self.mark(tensor, value)

    def __exit__(self, *details: Any) -> None:
        self._stack.release()
        super().__exit__(*details)

    def execute(self, operation: Operation, operands: list[Tensor]) -> Any:
        if "dropout" in operation.name and operation.argument(2, "training", "train"):
            self.drops_out = self.drops_out or bool(operation.argument(1, "p"))
        values = filter(None, map(self.tag_of, operands))
        if self._is_hollow and any(v.is_float and v.rows is not Rows.WEIGHTS for v in values):
            return run_hollow(operation, operands)
        return operation.run()

    def record(self, operation: Operation, operands: list[Tensor], results: list[Tensor]) -> None:
        stack = self._stack.sites()
        made = [self._new_value(operation.name, result) for result in results]
        for value, result in zip(made, results, strict=True):
            value.stack = stack
            event = Event(
                operation, operands, result, value, self.tag_of, self._nodes, self._constants
            )
            _RULES.get(operation.name, general)(event)
            if operation.name in ops.RECURRENT and value is not made[0]:
                # The hidden and cell states are the output's companions, and not a way around it.
                value.carried, value.kind = (made[0],), Kind.OTHER
        for value, result in zip(made, results, strict=True):
            self.mark(result, value)

    def _new_value(self, name: str, tensor: Tensor) -> Value:
        value = Value(len(self.values), name, tuple(tensor.shape))
        value.is_float = tensor.is_floating_point()
        self.values.append(value)
        return value


class _Stack:
    """The Python calls between the model's entry and the present operation."""

    def __init__(self, model: nn.Module) -> None:
        self._names = {id(module): name for name, module in model.named_modules()}
        self._open: dict[FrameType, tuple[int, str | None]] = {}
        self._calls = 0

    def sites(self) -> tuple[Site, ...]:
        frames = []
        frame: FrameType | None = sys._getframe(3)
        while frame is not None and frame.f_code is not Call.invoke.__code__:
            if frame.f_code.co_filename != _PLUMBING:
                frames.append(frame)
            frame = frame.f_back
        self._open = {frame: self._open.get(frame) or self._enter(frame) for frame in frames[::-1]}
        return tuple(
            Site(call, module, frame.f_code.co_filename, frame.f_lineno, frame.f_lasti)
            for frame, (call, module) in self._open.items()
        )

    def release(self) -> None:
        self._open = {}

    def _enter(self, frame: FrameType) -> tuple[int, str | None]:
        self._calls += 1
        is_method = frame.f_code.co_varnames[:1] == ("self",)
        return self._calls, self._names.get(id(frame.f_locals.get("self"))) if is_method else None
