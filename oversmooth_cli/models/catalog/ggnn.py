"""σ(GRU(Σ_{j∈N(i)} X_j W, X_i)). Each step has its own GRU."""

from oversmooth_cli.models.activations import SIGMOID, TANH, Activation
from oversmooth_cli.models.ops import State
from oversmooth_cli.models.step import Dense, Flow, Slot, Step


class GGNN(Step):
    citation = "Li et al. 2016"
    encoder = "linear"
    biased = True
    uses_only_ops = True

    def __init__(self, slot: Slot) -> None:
        super().__init__(slot)

        def dense(bias: bool = slot.bias) -> Dense:
            return Dense(slot.width, slot.width, bias)

        self.message = dense(bias=False)
        self.reset_heard, self.reset_own = dense(), dense()
        self.keep_heard, self.keep_own = dense(), dense()
        self.new_heard, self.new_own = dense(), dense()

    def forward(self, x: State, flow: Flow, act: Activation) -> State:
        ops = flow.ops
        heard = flow.propagate("sum", self.message(x, ops))
        reset = self.reset_heard(heard, ops, add=self.reset_own(x, ops), act=SIGMOID)
        keep = self.keep_heard(heard, ops, add=self.keep_own(x, ops), act=SIGMOID)
        new = self.new_heard(heard, ops, add=ops.multiply(reset, self.new_own(x, ops)), act=TANH)
        return ops.affine(ops.blend(new, x, keep), act=act)


STEP = GGNN
