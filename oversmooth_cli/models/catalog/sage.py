"""σ(mean_{j∈N(i)} X_j W + X_i V)."""

from oversmooth_cli.models.activations import Activation
from oversmooth_cli.models.ops import State
from oversmooth_cli.models.step import Dense, Flow, Slot, Step


class SAGE(Step):
    citation = "Hamilton et al. 2017"
    biased = True
    uses_only_ops = True

    def __init__(self, slot: Slot) -> None:
        super().__init__(slot)
        self.neighbours = Dense(slot.in_width, slot.width, bias=False)
        self.root = Dense(slot.in_width, slot.width, slot.bias)

    def forward(self, x: State, flow: Flow, act: Activation) -> State:
        messages = self.neighbours(x, flow.ops)
        return flow.propagate("mean", messages, add=self.root(x, flow.ops), act=act)


STEP = SAGE
