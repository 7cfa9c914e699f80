"""σ(X W), with no edges: the baseline that shows whether the graph helps."""

from oversmooth_cli.models.activations import Activation
from oversmooth_cli.models.ops import State
from oversmooth_cli.models.step import Dense, Flow, Slot, Step


class MLP(Step):
    citation = "Rumelhart et al. 1986"
    biased = True
    uses_only_ops = True

    def __init__(self, slot: Slot) -> None:
        super().__init__(slot)
        self.dense = Dense(slot.in_width, slot.width, slot.bias)

    def forward(self, x: State, flow: Flow, act: Activation) -> State:
        return self.dense.forward(x, flow.ops, act=act)


STEP = MLP
