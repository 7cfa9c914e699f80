"""σ(P X W), with P = D̃^-½ Ã D̃^-½ (`dad`) or D̃⁻¹ Ã (`da`)."""

from typing import Literal

from torch import Tensor

from oversmooth_cli.models.activations import Activation
from oversmooth_cli.models.ops import State
from oversmooth_cli.models.step import Flow, Slot, Step, glorot_init


class GCN(Step):
    citation = "Kipf & Welling 2017"
    uses_only_ops = True

    def __init__(self, slot: Slot, *, operator: Literal["dad", "da"] = "dad") -> None:
        super().__init__(slot)
        self.operator = operator
        self.weight = glorot_init(slot.in_width, slot.width)
        self.bias = slot.new_bias()

    def forward(self, x: State, flow: Flow, act: Activation) -> State:
        messages = flow.ops.linear(x, self.weight)
        return flow.propagate(self.operator, messages, bias=self.bias, act=act)

    def sole_weight(self) -> Tensor | None:
        return self.weight if self.bias is None else None


STEP = GCN
