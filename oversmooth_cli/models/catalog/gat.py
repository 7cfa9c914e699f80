"""σ(P(X) X W), P a softmax over N(i) ∪ {i} of LeakyReLU(a · W X_j + b · W X_i)."""

from oversmooth_cli.errors import InputError
from oversmooth_cli.models.activations import Activation
from oversmooth_cli.models.ops import State
from oversmooth_cli.models.step import Flow, Slot, Step, attention_init, glorot_init
from oversmooth_cli.registry import PositiveCount


class Attention(Step):
    """The heads share the width between them."""

    uses_only_ops = True

    def __init__(self, slot: Slot, heads: int) -> None:
        super().__init__(slot)
        if slot.width % heads:
            raise InputError(
                f"{heads} heads cannot share a width of {slot.width}. "
                "Make the width a multiple of the heads."
            )
        self.heads = heads
        self.weight = glorot_init(slot.in_width, slot.width)
        self.bias = slot.new_bias()


class GAT(Attention):
    citation = "Veličković et al. 2018"

    def __init__(self, slot: Slot, *, heads: PositiveCount = 1) -> None:
        super().__init__(slot, heads)
        self.source_attention = attention_init(heads, slot.width)
        self.target_attention = attention_init(heads, slot.width)

    def forward(self, x: State, flow: Flow, act: Activation) -> State:
        ops = flow.ops
        messages = ops.linear(x, self.weight)
        source_keys = ops.affine(messages, gain=self.source_attention)
        target_keys = ops.affine(messages, gain=self.target_attention)
        senders = flow.wiring.senders_and_self
        heard = ops.attend(senders, messages, source_keys, target_keys, None, self.heads)
        return ops.affine(heard, bias=self.bias, act=act)


STEP = GAT
