"""(1 − α) P X + α X⁰, after a dense layer. With the head, that makes the paper's MLP."""

from oversmooth_cli.models.activations import Activation
from oversmooth_cli.models.ops import State
from oversmooth_cli.models.step import Flow, Slot, Step
from oversmooth_cli.registry import Fraction


class APPNP(Step):
    citation = "Gasteiger et al. 2019"
    encoder = "activated"
    uses_only_ops = True
    operator = "dad"
    activated = False

    def __init__(self, slot: Slot, *, alpha: Fraction = 0.1) -> None:
        super().__init__(slot)
        self.alpha = alpha

    def forward(self, x: State, flow: Flow, act: Activation) -> State:
        alpha = self.alpha
        return flow.propagate("dad", x, scale=1 - alpha, add=flow.initial, add_scale=alpha)


STEP = APPNP
