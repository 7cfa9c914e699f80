"""σ(MLP((1 + ε) X_i + Σ_{j∈N(i)} X_j)), the MLP having one hidden layer."""

from oversmooth_cli.models.activations import Activation
from oversmooth_cli.models.ops import State
from oversmooth_cli.models.step import Dense, Flow, Slot, Step


class GIN(Step):
    citation = "Xu et al. 2019"
    biased = True
    uses_only_ops = True

    def __init__(self, slot: Slot, *, eps: float = 0.0) -> None:
        super().__init__(slot)
        self.eps, self.inner_act = eps, slot.act
        self.inner = Dense(slot.in_width, slot.width, slot.bias)
        self.outer = Dense(slot.width, slot.width, slot.bias)

    def forward(self, x: State, flow: Flow, act: Activation) -> State:
        # The first weight commutes with the sum, and applying it first keeps wide features out.
        own = flow.ops.linear(x, self.inner.weight)
        hidden = flow.propagate(
            "sum", own, add=own, add_scale=1 + self.eps, bias=self.inner.bias, act=self.inner_act
        )
        return self.outer(hidden, flow.ops, act=act)


STEP = GIN
