"""The rules for message passing by index: gathers from the senders, scatters to the receivers."""

from typing import Any

import torch
from torch import Tensor

from oversmooth_cli.engine.foreign.constants import index_line
from oversmooth_cli.engine.foreign.flow import Constant, Kind, Rows
from oversmooth_cli.engine.foreign.operations import Operation
from oversmooth_cli.engine.foreign.rules import Event, general


def gather(event: Event) -> None:
    table, axis, index = _gather_arguments(event.operation)
    if index is None or not event.result.is_floating_point():
        return general(event)
    source, value, result = event.value_of(table), event.value, event.result
    if source is None or source.rows is Rows.WEIGHTS:
        return _look_up(event, table, axis, index)
    is_per_node = axis < result.dim() and result.shape[axis] in event.nodes
    # A coarsened graph's rows, looked up for each node, are spread out and not aggregated.
    is_unpooled = is_per_node and len(table) < len(result) and None in event.nodes.sizes
    if source.rows is Rows.EDGES and not is_unpooled:
        return general(event)
    if source.node_axes and axis not in source.node_axes:
        return general(event)
    event.carry(table)
    value.kind = Kind.GATHER
    if source.rows is not Rows.NODES and is_per_node:
        return event.on_nodes(axis)
    if _is_neighbour_table(event, index):
        return event.mix(source.depth, axis)
    line = index_line(index, axis)
    if is_per_node and result.shape == table.shape and _keeps_order(line):
        value.kind = Kind.VIEW
        return event.on_nodes(axis)
    return _send(event, line)


def scatter(event: Event) -> None:
    operation = event.operation
    target, index = operation.argument(0, "input"), operation.argument(2, "index")
    sent = operation.argument(3, "src", "source")
    if not isinstance(index, Tensor) or not isinstance(target, Tensor) or not target.dim():
        return general(event)
    axis = operation.argument(1, "dim") % target.dim()
    reduction = "sum" if operation.name.endswith("add") else operation.argument(4, "reduce")
    return _receive(event, target, axis, index_line(index, axis), sent, reduction)


def put(event: Event) -> None:
    operation = event.operation
    target, place, sent = operation.args[0], operation.args[1], operation.argument(2, "values")
    axis, index = _indexed_axis(place, target)
    if index is not None:
        adds = operation.argument(3, "accumulate") and len(place) == 1
        return _receive(event, target, axis, index.reshape(-1), sent, "sum" if adds else None)
    source = event.signal(sent)
    if isinstance(place, int) and source and source.gathered and event.has_node_rows(target):
        event.carry(target, sent)  # a loop over the nodes, filling in one row at a time
        return event.mix(max(source.gathered.values()), 0)
    return _receive(event, target, 0, None, sent, None)


def _receive(
    event: Event, target: Tensor, axis: int, line: Tensor | None, sent: Any, reduction: str | None
) -> None:
    value, source, held = event.value, event.signal(sent), event.signal(target)
    event.carry(target, sent)
    value.kind = Kind.SCATTER if reduction else Kind.MERGE if held and source else Kind.VIEW
    if value.rows is Rows.WEIGHTS and not (reduction and event.has_node_rows(target)):
        return
    if reduction and line is not None:
        value.constant, value.reduction = event.constants.of(line), reduction.replace("add", "sum")
    is_along_channels = source is not None and source.node_axes and axis not in source.node_axes
    if target.shape[axis] not in event.nodes or is_along_channels:
        if held and held.node_axes:
            event.on_nodes(*held.node_axes)
        elif source and source.node_axes and axis not in source.node_axes:
            event.on_nodes(*source.node_axes)
        elif any(signal.rows is Rows.EDGES for signal in value.signals):
            event.on_edges()
        return
    depths = _sent_depths(event, sent, value.constant) if reduction else []
    if depths:
        event.mix(max(depths), axis, value.constant)
    else:
        event.on_nodes(axis, index=value.constant)


def _sent_depths(event: Event, sent: Any, index: Constant | None) -> list[int]:
    """What a node gathered from itself and gets back, such as a softmax's sum, made no hop."""
    source = event.signal(sent)
    if source is None:
        return []
    if source.rows is Rows.NODES:  # with as many edges as nodes, in the nodes' order
        return [source.depth]
    return [depth for sender, depth in source.gathered.items() if sender != index]


def _look_up(event: Event, table: Tensor, axis: int, index: Tensor) -> None:
    """Rows of a learned table: embeddings of ids, or the first messages of such embeddings."""
    ids, result = event.signal(index), event.result
    event.carry(*([index, table] if ids and ids.node_axes else [table]))
    event.value.kind = Kind.GATHER
    if axis == 0 and event.has_node_rows(result) and result.shape[-1] == table.shape[-1]:
        event.on_nodes(0)
    elif event.value_of(table) and axis == 0 and event.has_node_rows(table):
        _send(event, index_line(index, 0))


def _send(event: Event, line: Tensor) -> None:
    value = event.value
    value.constant = event.constants.of(line)
    event.on_edges()
    value.gathered = {value.constant: value.depth}


def _is_neighbour_table(event: Event, index: Tensor) -> bool:
    is_table = event.operation.name in ("getitem", "embedding") and index.dim() == 2
    return is_table and index.dtype is not torch.bool and event.has_node_rows(index)


def _keeps_order(line: Tensor) -> bool:
    return line.dtype is torch.bool or bool((line[1:] > line[:-1]).all())


def _gather_arguments(operation: Operation) -> tuple[Tensor, int, Tensor | None]:
    table = operation.argument(0, "input")
    if operation.name == "embedding":
        return operation.argument(1, "weight"), 0, table
    if operation.name == "getitem":
        return table, *_indexed_axis(operation.args[1], table)
    index_at, dim_at = (1, 2) if operation.name == "take_along_dim" else (2, 1)
    axis = (operation.argument(dim_at, "dim") or 0) % max(table.dim(), 1)
    return table, axis, operation.argument(index_at, "index", "indices")


def _indexed_axis(place: Any, table: Tensor) -> tuple[int, Tensor | None]:
    """The first axis that `table[place]` indexes with a list of positions, and that list."""
    if isinstance(place, list) and not all(isinstance(item, int) for item in place):
        place = tuple(place)
    items = [item for item in (place if isinstance(place, tuple) else (place,)) if item is not None]
    for position, item in enumerate(items):
        if isinstance(item, list) or getattr(item, "ndim", 0) > 0:
            is_from_end = any(earlier is Ellipsis for earlier in items[:position])
            axis = table.dim() - len(items) + position if is_from_end else position
            return axis, torch.as_tensor(item)
    return 0, None
