"""One message-passing step: all that a model has to define."""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from oversmooth_cli.models.activations import Activation
from oversmooth_cli.models.operators import Factored
from oversmooth_cli.models.ops import Ops, State
from oversmooth_cli.models.topology import Kind, Topology, Wiring


@dataclass(frozen=True)
class Slot:
    """Where in the network a step stands."""

    layer: int
    in_width: int
    width: int
    bias: bool
    act: Activation

    def new_bias(self) -> nn.Parameter | None:
        return nn.Parameter(torch.zeros(self.width)) if self.bias else None

    def new_linear_bias(self, fan_in: int) -> nn.Parameter | None:
        return linear_init(fan_in, self.width) if self.bias else None


@dataclass(slots=True)
class Flow:
    """What a step works with, besides its input."""

    ops: Ops
    topology: Topology
    initial: State  # the state that entered the first step
    wiring: Wiring = field(init=False)  # the arcs of the step under way

    def propagate(self, kind: Kind, x: State, **ending: Any) -> State:
        """The product of this step's operator with `x`. `ending` is as for `Ops.propagate`."""
        ops, operator = self.ops, self.wiring.operator(kind)
        if not isinstance(operator, Factored):
            return ops.propagate(operator, x, **ending)
        own = ops.propagate(
            operator.own,
            x,
            scale=ending.get("scale", 1.0),
            add=ending.pop("add", None),
            add_scale=ending.pop("add_scale", 1.0),
        )
        return ops.propagate(operator.spread, ops.propagate(operator.gather, x), add=own, **ending)


class Step(nn.Module):
    """A model's options are the keyword-only parameters of its `__init__(slot, *, ...)`."""

    citation: ClassVar[str] = ""
    # What maps the features to the width before the first step, if that step cannot.
    encoder: ClassVar[Literal["none", "linear", "activated"]] = "none"
    # Whether the step has biases when the user does not say.
    biased: ClassVar[bool] = False
    # True if `forward` touches states only through `flow`, so that tuned kernels can run it.
    uses_only_ops: ClassVar[bool] = False

    # Whose dominant eigenvector repeated steps approach.
    operator: Literal["dad", "da"] = "da"
    # False if the step's result is its state as it stands, with no activation after it.
    activated = True
    # How the head joins all the steps' states; None for the last state alone.
    jump: Literal["concat", "max"] | None = None

    def __init__(self, slot: Slot) -> None:
        super().__init__()
        self.out_width = slot.width

    def forward(self, x: State, flow: Flow, act: Activation) -> State:
        """The next state, with `act` applied last."""
        raise NotImplementedError

    def sole_weight(self) -> Tensor | None:
        """W, if the step is σ(P X W) with a fixed P and no bias."""
        return None


def glorot_init(fan_in: int, fan_out: int) -> nn.Parameter:
    return _uniform(math.sqrt(6 / (fan_in + fan_out)), fan_in, fan_out)


def linear_init(fan_in: int, *shape: int) -> nn.Parameter:
    """As `torch.nn.Linear` starts its weight and bias."""
    return _uniform(1 / math.sqrt(fan_in), *shape)


def attention_init(heads: int, width: int) -> nn.Parameter:
    return _uniform(math.sqrt(6 / (heads + width // heads)), width)


def _uniform(bound: float, *shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class Dense(nn.Module):
    """`x W + b`, with W stored input by output like every weight here."""

    def __init__(self, in_width: int, out_width: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = linear_init(in_width, in_width, out_width)
        self.bias = linear_init(in_width, out_width) if bias else None

    def forward(self, x: State, ops: Ops, **ending: Any) -> State:
        return ops.linear(x, self.weight, bias=self.bias, **ending)
