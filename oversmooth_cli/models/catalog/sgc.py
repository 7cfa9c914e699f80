"""P X on the features themselves. Only the head has weights."""

from oversmooth_cli.models.activations import Activation
from oversmooth_cli.models.ops import State
from oversmooth_cli.models.step import Flow, Slot, Step


class SGC(Step):
    citation = "Wu et al. 2019"
    uses_only_ops = True
    operator = "dad"
    activated = False

    def __init__(self, slot: Slot) -> None:
        super().__init__(slot)
        self.out_width = slot.in_width

    def forward(self, x: State, flow: Flow, act: Activation) -> State:
        return flow.propagate("dad", x)


STEP = SGC
