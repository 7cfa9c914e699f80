"""The choices that make a network. Reading them needs no torch."""

from dataclasses import dataclass, fields
from typing import Annotated, Literal

from oversmooth_cli.errors import InputError
from oversmooth_cli.limits import check_limit
from oversmooth_cli.models.activations import activation_named
from oversmooth_cli.registry import Bounds, PositiveCount, convert

DropRate = Annotated[float, Bounds(0, 0.999)]
MOST_WEIGHTS = 2 * 10**8


@dataclass(frozen=True)
class Architecture:
    model: str = "gcn"  # a name with its options, as in `gcnii:alpha=0.1`
    depth: PositiveCount = 2
    width: PositiveCount = 32
    act: str = "relu"
    bias: bool | None = None  # None: as the model is defined
    norm: Literal["none", "layernorm", "batchnorm", "pairnorm"] = "none"
    # False: X + act(norm(conv X)). True: norm(X + act(conv X)).
    norm_last: bool = False
    residual: bool = False
    dropout: DropRate = 0.0
    readout: Literal["mean", "sum", "max"] = "mean"

    def __post_init__(self) -> None:
        """Check each value against its type, and give names their one spelling."""
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not None and not isinstance(value, tuple):
                option = f"--{field.name.replace('_', '-')}"
                object.__setattr__(self, field.name, convert(option, str(value), field.type))
        object.__setattr__(self, "act", activation_named(self.act).name)
        check_limit("depth", self.depth)
        check_limit("width", self.width)
        if self.depth * self.width**2 > MOST_WEIGHTS:
            raise InputError(
                f"Depth {self.depth:,} at width {self.width:,} is past the limit of "
                f"{MOST_WEIGHTS:,} for depth × width². Lower --depth or --width."
            )
