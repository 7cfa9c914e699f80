"""What an operation makes of the rows that it is given: the rules of the data flow."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from oversmooth_cli.engine.foreign import operations as ops
from oversmooth_cli.engine.foreign.axes import follow_axis, reduced_axes
from oversmooth_cli.engine.foreign.constants import Constants, as_vector
from oversmooth_cli.engine.foreign.flow import Constant, Kind, Rows, Value
from oversmooth_cli.engine.foreign.operations import Operation


@dataclass(frozen=True)
class NodeSets:
    """The number of nodes of each type, and the type that each edge index leads to."""

    sizes: Mapping[str | None, int]
    edge_counts: Collection[int] = ()
    targets: Mapping[Hashable, str | None] = field(default_factory=dict)

    def __contains__(self, size: int) -> bool:
        return size in self.sizes.values()

    def type_of(self, size: int, index: Constant | None, likely: str | None) -> str | None:
        fitting = [name for name, count in self.sizes.items() if count == size]
        if len(fitting) == 1:
            return fitting[0]
        guess = self.targets.get(index.key, likely) if index else None
        return guess if guess in fitting else None


@dataclass(slots=True)
class Event:
    """One result of one operation, with `value` as its record to fill in."""

    operation: Operation
    operands: list[Tensor]
    result: Tensor
    value: Value
    value_of: Callable[[object], Value | None]
    nodes: NodeSets
    constants: Constants

    def signal(self, tensor: object) -> Value | None:
        """The tensor's record, unless it is a constant or made of parameters alone."""
        value = self.value_of(tensor)
        return value if value is not None and value.rows is not Rows.WEIGHTS else None

    def has_node_rows(self, tensor: Tensor) -> bool:
        return tensor.dim() >= 2 and len(tensor) in self.nodes

    def carry(self, *tensors: object) -> None:
        """The result holds the content of these operands; the others weigh or select it."""
        value = self.value
        value.carried = tuple(dict.fromkeys(filter(None, map(self.value_of, tensors))))
        others = filter(None, map(self.value_of, self.operands))
        value.coefficients = tuple(other for other in others if other not in value.carried)
        value.depth = max((source.depth for source in value.carried), default=0)
        value.rows = Rows.POOLED if value.signals or value.coefficients else Rows.WEIGHTS
        if all(source.rows is Rows.WEIGHTS for source in (*value.carried, *value.coefficients)):
            value.rows = Rows.WEIGHTS

    def on_nodes(self, *axes: int, index: Constant | None = None) -> None:
        value = self.value
        value.rows, value.node_axes = Rows.NODES, axes
        size = value.shape[axes[0]]
        types = [s.node_type for s in value.signals if self.nodes.sizes.get(s.node_type) == size]
        likely = next(filter(None, types), None)
        keeps_type = likely and value.kind is not Kind.MIX
        value.node_type = likely if keeps_type else self.nodes.type_of(size, index, likely)
        if value.node_type is None and None not in self.nodes.sizes:
            # Of types with as many nodes as each other, a weight such as `lins.paper` tells which.
            names = (s.parameter.split(".") for s in value.carried if s.parameter)
            named = (part for name in names for part in name if self.nodes.sizes.get(part) == size)
            value.node_type = next(named, None)

    def on_edges(self) -> None:
        value = self.value
        value.rows = Rows.EDGES
        for source in value.signals:
            value.node_type = value.node_type or source.node_type
            for index, depth in source.gathered.items():
                value.gathered[index] = max(depth, value.gathered.get(index, 0))

    def mix(self, sent_depth: int, axis: int, index: Constant | None = None) -> None:
        self.value.kind = Kind.MIX
        self.value.depth = max(self.value.depth, sent_depth + 1)
        self.on_nodes(axis, index=index)


def general(event: Event) -> None:
    """The rule for all that works row by row, for reductions, and for operations not known here."""
    operation, value, result = event.operation, event.value, event.result
    event.carry(*_contents(event))
    value.kind = _kind(event)
    if value.rows is Rows.WEIGHTS:
        # Tables of embeddings joined into one for all the nodes.
        if value.kind is Kind.JOIN and result.dim() == 2 and event.has_node_rows(result):
            event.on_nodes(0)
        return
    if value.kind is Kind.SCALE:
        _keep_factor(event)
    if messages := [source for source in value.signals if source.rows is Rows.EDGES]:
        _from_edges(event, messages[0])
        return
    pairs = [(t, event.signal(t)) for t in event.operands]
    moved = [
        follow_axis(operation, tensor, axis, result)
        for tensor, source in pairs
        if source is not None and source in value.carried
        for axis in source.node_axes
    ]
    if _sums_over_neighbours(event):
        event.mix(value.depth, 0)
    elif axes := sorted({axis for axis in moved if axis is not None}):
        event.on_nodes(*axes)
    elif not moved and _spreads_over_nodes(event):
        event.on_nodes(0)


def _contents(event: Event) -> list[Tensor]:
    """Of two factors, one that is a gate, or is constant along the channels, is a coefficient."""
    operands, name = event.operands, event.operation.name
    if name in ops.FACTORS and len(operands) == 2 and all(map(event.signal, operands)):
        narrow, wide = sorted(operands, key=_distinct_entries)
        is_per_row = narrow.dim() < wide.dim() or narrow.shape[-1:] == (1,) or 0 in narrow.stride()
        if _distinct_entries(narrow) < _distinct_entries(wide) and is_per_row:
            return [wide]
        gate, other = sorted(operands, key=lambda t: _gate_rank(event.signal(t)), reverse=True)
        if name == "mul" and gate.shape == other.shape and _gate_rank(event.signal(gate))[0]:
            return [other]
    return [t for t in operands if t.is_floating_point() == event.result.is_floating_point()] or (
        operands if event.result.is_floating_point() else []
    )


def _gate_rank(value: Value | None) -> tuple[int, int]:
    """A sigmoid is surely a gate, and a tanh may be. Of two alike, the deeper one is."""
    while value is not None and "sub" in value.name and len(value.signals) == 1:  # 1 - gate
        value = value.signals[0]
    if value is None or value.rows is not Rows.NODES:
        return 0, 0
    return {"sigmoid": 2, "tanh": 1}.get(value.name, 0), value.depth


def _distinct_entries(tensor: Tensor) -> int:
    vector = as_vector(tensor) if tensor.layout is torch.strided and 0 in tensor.stride() else None
    return tensor.numel() if vector is None else len(vector)


def _kind(event: Event) -> Kind:
    name, value = event.operation.name, event.value
    weights = [source for source in value.carried if source.rows is Rows.WEIGHTS]
    if name in ops.VIEWS:
        is_whole = value.carried and value.carried[0].size <= value.size
        return Kind.VIEW if is_whole else Kind.OTHER
    for names, kind in ((ops.JOINS, Kind.JOIN), (ops.NORMS, Kind.NORM)):
        if name in names:
            return kind
    if name in ops.SOFTMAXES:
        return Kind.SOFTMAX
    if len(value.signals) > 1:
        return Kind.MERGE
    if name in ops.SUMS:
        return Kind.SHIFT
    if name in ops.FACTORS:
        return Kind.SCALE
    if any(len(weight.shape) > 1 for weight in weights):
        return Kind.LINEAR
    keeps_shape = all(source.shape == value.shape for source in value.signals)
    return Kind.ACTIVATION if keeps_shape else Kind.OTHER


def _keep_factor(event: Event) -> None:
    factors = [tensor for tensor in event.operands if event.value_of(tensor) is None]
    if factors and (vector := as_vector(factors[0])) is not None and len(vector) > 1:
        divides = "div" in event.operation.name
        event.value.constant = event.constants.of(1 / vector if divides else vector)


def _from_edges(event: Event, messages: Value) -> None:
    """Messages that come to have a row for each node were aggregated, however that was done."""
    result = event.result
    if result.layout is not torch.strided or not result.dim():
        return
    is_regrouped = messages.shape[:1] != result.shape[:1] or len(event.value.signals) == len(result)
    arrives = event.has_node_rows(result) and is_regrouped
    if arrives and event.operation.name not in ops.TRANSPOSES:
        event.mix(max(messages.gathered.values()), 0)
    else:
        event.on_edges()


def _sums_over_neighbours(event: Event) -> bool:
    """A reduction of [N, N, d] over the senders, as in `(adj[..., None] * x).sum(1)`."""
    operand, source = event.operands[0], event.signal(event.operands[0])
    return (
        event.operation.name in ops.REDUCTIONS
        and source is not None
        and operand.dim() > 2
        and event.has_node_rows(event.result)
        and not reduced_axes(event.operation, operand).isdisjoint(source.node_axes)
    )


def _spreads_over_nodes(event: Event) -> bool:
    """Something pooled that gains a row for each node, as a virtual node does."""
    result = event.result
    if result.layout is not torch.strided or not event.has_node_rows(result):
        return False
    is_reshaped = event.value.kind is Kind.VIEW and len(event.value.signals[0].shape) > 2
    return is_reshaped or all(
        source.shape[:1] != result.shape[:1] for source in event.value.signals
    )
