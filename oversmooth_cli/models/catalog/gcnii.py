"""σ(((1 − α) P X + α X⁰)((1 − β) I + β W)), with β = ln(λ / layer + 1) and no bias.

`star=true` is GCNII*, in which X⁰ has a weight of its own.
"""

import math

from oversmooth_cli.models.activations import Activation
from oversmooth_cli.models.ops import State
from oversmooth_cli.models.step import Flow, Slot, Step, glorot_init
from oversmooth_cli.registry import Fraction, NonNegative


class GCNII(Step):
    citation = "Chen et al. 2020"
    encoder = "activated"
    uses_only_ops = True
    operator = "dad"

    def __init__(
        self, slot: Slot, *, alpha: Fraction = 0.1, lambda_: NonNegative = 0.5, star: bool = False
    ) -> None:
        super().__init__(slot)
        self.alpha, self.beta = alpha, math.log(lambda_ / slot.layer + 1)
        self.weight = glorot_init(slot.width, slot.width)
        self.initial_weight = glorot_init(slot.width, slot.width) if star else None

    def forward(self, x: State, flow: Flow, act: Activation) -> State:
        ops, alpha, beta, initial = flow.ops, self.alpha, self.beta, flow.initial
        if self.initial_weight is None:
            mixed = flow.propagate("dad", x, scale=1 - alpha, add=initial, add_scale=alpha)
            return ops.linear(
                mixed, self.weight, scale=beta, add=mixed, add_scale=1 - beta, act=act
            )
        mapped = ops.linear(x, self.weight, scale=beta, add=x, add_scale=1 - beta)
        start = ops.linear(
            initial, self.initial_weight, scale=beta, add=initial, add_scale=1 - beta
        )
        return flow.propagate("dad", mapped, scale=1 - alpha, add=start, add_scale=alpha, act=act)


STEP = GCNII
