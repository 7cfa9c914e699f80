"""X − γ (I − D⁻¹A) X. With `weights=true`, σ of that applied to X W."""

from oversmooth_cli.models.activations import Activation
from oversmooth_cli.models.ops import State
from oversmooth_cli.models.step import Flow, Slot, Step, glorot_init
from oversmooth_cli.registry import Fraction


class Smoothing(Step):
    """One Laplacian pass for each of `rates`."""

    uses_only_ops = True

    def __init__(self, slot: Slot, rates: tuple[float, ...], weights: bool) -> None:
        super().__init__(slot)
        self.rates, self.activated = rates, weights
        self.weight = glorot_init(slot.in_width, slot.width) if weights else None
        self.bias = slot.new_bias() if weights else None
        self.out_width = slot.width if weights else slot.in_width

    def forward(self, x: State, flow: Flow, act: Activation) -> State:
        if self.weight is not None:
            x = flow.ops.linear(x, self.weight)
        for rate in self.rates:
            x = flow.propagate("walk", x, scale=rate, add=x, add_scale=1 - rate)
        return flow.ops.affine(x, bias=self.bias, act=act)


class Laplacian(Smoothing):
    citation = "Li et al. 2018"

    def __init__(self, slot: Slot, *, gamma: Fraction = 0.5, weights: bool = False) -> None:
        super().__init__(slot, (gamma,), weights)


STEP = Laplacian
