"""Gradient gating: (1 − τ) ⊙ X + τ ⊙ σ(conv X), with τ_i = tanh(mean_j |G_i − G_j|^p).

G = σ(conv X) comes from a second GCN convolution.
"""

from typing import Annotated

from oversmooth_cli.models.activations import TANH, Activation
from oversmooth_cli.models.catalog.gcn import GCN
from oversmooth_cli.models.ops import State
from oversmooth_cli.models.step import Flow, Slot, Step
from oversmooth_cli.registry import Bounds


class GradientGating(Step):
    citation = "Rusch et al. 2023"
    encoder = "activated"
    uses_only_ops = True
    operator = "dad"
    activated = False

    def __init__(self, slot: Slot, *, p: Annotated[float, Bounds(1, 16)] = 2.5) -> None:
        super().__init__(slot)
        self.power, self.inner_act = p, slot.act
        self.update, self.gate = GCN(slot), GCN(slot)

    def forward(self, x: State, flow: Flow, act: Activation) -> State:
        ops = flow.ops
        gaps = ops.contrast(flow.wiring.senders, self.gate(x, flow, self.inner_act), self.power)
        return ops.blend(x, self.update(x, flow, self.inner_act), ops.affine(gaps, act=TANH))


STEP = GradientGating
