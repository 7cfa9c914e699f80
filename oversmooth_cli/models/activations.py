"""Activation functions. Listing them needs no torch."""

from dataclasses import dataclass
from typing import Any

from oversmooth_cli.registry import choose


@dataclass(frozen=True)
class Activation:
    name: str
    # The slope below zero, for functions made of two straight lines. They commute with scaling.
    slope: float | None = None

    def __call__(self, x: Any) -> Any:
        if self.slope == 1:
            return x
        import torch

        return getattr(torch.nn.functional, self.name.replace("-", "_"))(x)


IDENTITY = Activation("identity", slope=1.0)
TANH = Activation("tanh")
SIGMOID = Activation("sigmoid")

ACTIVATIONS = {
    activation.name: activation
    for activation in (
        Activation("relu", slope=0.0),
        Activation("leaky-relu", slope=0.01),
        TANH,
        SIGMOID,
        IDENTITY,
        Activation("elu"),
        Activation("selu"),
        Activation("gelu"),
        Activation("silu"),
        Activation("mish"),
        Activation("softplus"),
        Activation("softsign"),
        Activation("hardtanh"),
        Activation("relu6"),
    )
}


def activation_named(name: str) -> Activation:
    return ACTIVATIONS[choose("activation", name, ACTIVATIONS)]
