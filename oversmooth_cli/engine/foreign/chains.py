"""The values that everything passes through after an aggregation. The layer's state is one."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from oversmooth_cli.engine.foreign.flow import Kind, Rows, Use, Value, between, reachable


@dataclass(frozen=True)
class Link:
    """The way from one such value to the next, `end`, and what is done on it."""

    end: Value
    role: Kind
    # What joins in from elsewhere: a skip connection, a parallel aggregation, a virtual node.
    joining: tuple[Value, ...] = ()


@dataclass(frozen=True)
class Chain:
    start: Value
    links: list[Link]
    # Where the next step takes over; None after the last step.
    successor: Value | None

    def value_after(self, count: int) -> Value:
        return self.links[count - 1].end if count else self.start


def chain_from(start: Value, outputs: Collection[Value], last_depth: int) -> Chain:
    """The dominators, among one-vector-a-node values, of the paths from `start` onwards."""
    region = reachable(
        start, lambda v: v.consumers, lambda v: v.depth == start.depth and v.use is start.use
    )
    exits = {value: _deeper(value, last_depth) for value in region}
    successors = [successor for each in exits.values() for successor in each]
    if successors:
        ends = {value for value in region if exits[value]} - _companions(exits)
    else:
        ends = {v for v in region if (v in outputs if v.use is Use.LIVE else not v.consumers)}
    useful = set(ends)
    for value in reversed(region):
        if not useful.isdisjoint(value.consumers):
            useful.add(value)

    # In order of making, a value is passed by every path if no earlier arrow reaches past it.
    links: list[Link] = []
    previous, furthest = start, -1.0
    for value in (value for value in region if value in useful):
        if value is not start and value.is_state and furthest <= value.number:
            links.append(_link(previous, value))
            previous = value
        targets = [target.number for target in value.consumers if target in useful]
        furthest = max(furthest, math.inf if value in ends else -1, *targets)
    successor = min(successors, key=lambda v: (v.kind is not Kind.MIX, v.number), default=None)
    return Chain(start, links, successor)


def _deeper(value: Value, last_depth: int) -> list[Value]:
    """Readouts, virtual nodes and jumping knowledge take a state without ending its layer."""
    if value.rows is Rows.POOLED:
        return []
    return [
        target
        for target in value.consumers
        if target.depth > value.depth
        and target.use is value.use
        and not (target.kind is Kind.JOIN and target.depth == last_depth)
    ]


def _companions(exits: dict[Value, list[Value]]) -> set[Value]:
    """A velocity or a memory cell goes on beside the state, but is only added into the state."""
    skips = [v for v, targets in exits.items() if any(t.kind is not Kind.MIX for t in targets)]
    senders = {v for v, targets in exits.items() if any(t.kind is Kind.MIX for t in targets)}
    for value in reversed(skips):
        if value.is_state and value.name == "add" and value.kind is Kind.MERGE:
            ahead = reachable(value, lambda v: v.consumers, exits.__contains__)
            if not senders.isdisjoint(ahead):
                behind = reachable(value, lambda v: v.signals, exits.__contains__)
                return set(behind[:-1]) - senders
    return set()


def _link(start: Value, end: Value) -> Link:
    inside = between(start, end)
    known = {start, *inside}
    joining = tuple(source for value in inside for source in value.signals if source not in known)
    return Link(end, _role(inside, joining), joining)


def _role(inside: list[Value], joining: tuple[Value, ...]) -> Kind:
    """GATHER stands for a broadcast from a virtual node, MERGE for a skip connection."""
    end = inside[-1]
    if end.kind is Kind.JOIN:
        return Kind.JOIN
    if joining:
        is_broadcast = all(v.rows is Rows.POOLED or v.kind is Kind.GATHER for v in joining)
        return Kind.GATHER if is_broadcast else Kind.MERGE
    if learned := [value for value in inside if value.kind is Kind.LINEAR]:
        return Kind.GATHER if learned[0].rows is Rows.POOLED else Kind.LINEAR
    uses_statistics = any(
        value.rows is Rows.POOLED
        or (value.kind in (Kind.NORM, Kind.OTHER) and value is not end)
        or any(factor.rows is not Rows.WEIGHTS for factor in value.coefficients)
        for value in inside
    )
    if uses_statistics:
        return Kind.NORM
    return Kind.ACTIVATION if len(inside) > 1 else end.kind
