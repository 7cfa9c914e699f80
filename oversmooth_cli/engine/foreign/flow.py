"""The record of one forward pass: which value came from which, and what its rows stand for."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from torch import Tensor


class Rows(Enum):
    WEIGHTS = auto()  # made of parameters alone
    NODES = auto()
    EDGES = auto()  # gathered from nodes by an index: messages, or a subset of the nodes
    POOLED = auto()  # any other function of the nodes: readouts, statistics, padded batches


class Kind(Enum):
    SOURCE = auto()
    VIEW = auto()  # the same numbers
    LINEAR = auto()  # a product with a learned matrix
    SHIFT = auto()
    SCALE = auto()
    ACTIVATION = auto()
    NORM = auto()
    SOFTMAX = auto()
    MERGE = auto()
    JOIN = auto()  # cat or stack
    GATHER = auto()
    SCATTER = auto()  # a reduction by index that brings no node its neighbours
    MIX = auto()  # nodes receive what other nodes held
    OTHER = auto()


class Use(IntEnum):
    """The most that becomes of a value."""

    DEAD = 0
    COEFFICIENT = 1  # it only weighs other values, as attention does
    LIVE = 2


@dataclass(frozen=True)
class Constant:
    """A tensor that depends on neither features nor parameters. Equal ones are kept once."""

    key: Hashable
    tensor: Tensor | None = field(compare=False)


class Site(NamedTuple):
    """Where one Python call on the stack stood when a value was made."""

    call: int
    module: str | None
    file: str
    line: int
    instruction: int


@dataclass(eq=False, slots=True)
class Value:
    number: int
    name: str
    shape: tuple[int, ...]
    kind: Kind = Kind.OTHER
    rows: Rows = Rows.POOLED
    node_axes: tuple[int, ...] = ()
    node_type: str | None = None
    is_float: bool = True
    parameter: str | None = None
    # The inputs whose content it carries on, and those that only weigh or select it.
    carried: tuple["Value", ...] = ()
    coefficients: tuple["Value", ...] = ()
    # The message-passing steps behind it.
    depth: int = 0
    # For edge rows: the depth of what was gathered, by the index that gathered it.
    gathered: dict[Constant | None, int] = field(default_factory=dict)
    # The index of a gather or scatter, the matrix of a product, or a constant factor.
    constant: Constant | None = None
    reduction: str = "sum"
    stack: tuple[Site, ...] = ()
    use: Use = Use.DEAD
    consumers: list["Value"] = field(default_factory=list)

    @property
    def is_state(self) -> bool:
        """Whether it is one vector for each node."""
        return self.is_float and len(self.node_axes) == 1

    @property
    def node_axis(self) -> int:
        """A parameter that is a table of embeddings has its nodes first."""
        return next(iter(self.node_axes), 0)

    @property
    def width(self) -> int:
        return math.prod(size for axis, size in enumerate(self.shape) if axis not in self.node_axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def signals(self) -> list["Value"]:
        return [value for value in self.carried if value.rows is not Rows.WEIGHTS]

    def __repr__(self) -> str:
        return f"<{self.number} {self.name}{self.shape} {self.kind.name} depth {self.depth}>"


@dataclass
class Flow:
    values: list[Value]
    outputs: list[Value]
    drops_out: bool = False

    def __post_init__(self) -> None:
        for output in self.outputs:
            output.use = Use.LIVE
        for value in reversed(self.values):
            for source in value.carried:
                source.consumers.append(value)
                source.use = max(source.use, value.use)
                # Types with as many nodes as each other are told apart by what they join.
                if source.node_axes and value.kind is not Kind.MIX:
                    source.node_type = source.node_type or value.node_type
            for source in value.coefficients:
                source.use = max(source.use, min(value.use, Use.COEFFICIENT))


def reachable(
    start: Value, neighbours: Callable[[Value], Iterable[Value]], keep: Callable[[Value], bool]
) -> list[Value]:
    """`start` and all that it leads to through values that `keep` accepts, in order of making."""
    seen, waiting = {start}, [start]
    while waiting:
        for value in neighbours(waiting.pop()):
            if value not in seen and keep(value):
                seen.add(value)
                waiting.append(value)
    return sorted(seen, key=lambda value: value.number)


def between(start: Value | None, end: Value) -> list[Value]:
    """The values that carry `start` on to `end`, with `end`. Without `start`, all behind `end`."""
    first = start.number if start else -1
    behind = reachable(end, lambda value: value.signals, lambda value: value.number > first)
    if start is None:
        return behind
    ahead = {start}
    for value in behind:
        if not ahead.isdisjoint(value.carried):
            ahead.add(value)
    return [value for value in behind if value in ahead and value is not start]
