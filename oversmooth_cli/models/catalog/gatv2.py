"""σ(P(X) X W), P a softmax over N(i) ∪ {i} of a · LeakyReLU(W X_j + V X_i)."""

from oversmooth_cli.models.activations import Activation
from oversmooth_cli.models.catalog.gat import Attention
from oversmooth_cli.models.ops import State
from oversmooth_cli.models.step import Flow, Slot, attention_init, glorot_init
from oversmooth_cli.registry import PositiveCount


class GATv2(Attention):
    citation = "Brody et al. 2022"

    def __init__(self, slot: Slot, *, heads: PositiveCount = 1) -> None:
        super().__init__(slot, heads)
        self.source_bias = slot.new_linear_bias(slot.in_width)
        self.target_weight = glorot_init(slot.in_width, slot.width)
        self.target_bias = slot.new_linear_bias(slot.in_width)
        self.attention = attention_init(heads, slot.width)

    def forward(self, x: State, flow: Flow, act: Activation) -> State:
        ops = flow.ops
        messages = ops.linear(x, self.weight, bias=self.source_bias)
        target_keys = ops.linear(x, self.target_weight, bias=self.target_bias)
        senders = flow.wiring.senders_and_self
        heard = ops.attend(senders, messages, messages, target_keys, self.attention, self.heads)
        return ops.affine(heard, bias=self.bias, act=act)


STEP = GATv2
