"""What to change for each finding: a hint for one's own code, and a command to try."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

_INITIAL_RESIDUAL = (
    "mix the first hidden state back in (h = 0.9 * conv(h) + 0.1 * h0, as GCNII does)"
)
_SKIP = "add a skip connection (h = h + act(conv(h)))"
_NORMALISED_SKIP = "--model gcn --residual --norm layernorm"

# For each code: the hint, the options of `osm train`, and those of `osm synthetic`.
_REMEDIES = {
    "oversmoothing": (f"In each step, {_INITIAL_RESIDUAL}.", "--model gcnii", "--model gcnii"),
    "rank-collapse": (
        f"In each step, {_SKIP}, or {_INITIAL_RESIDUAL}.",
        "--model gcnii",
        "--model gcnii",
    ),
    "dead-network": (
        f"Give the features a path to the output: {_SKIP} and a LayerNorm to each step, or an "
        "initial residual as in GCNII. Check that weight decay has not driven the weights to zero.",
        _NORMALISED_SKIP,
        "--model gcnii",
    ),
    "vanishing-gradients": (
        f"Give the gradient a path back: {_SKIP} and a LayerNorm to each step, or an initial "
        "residual as in GCNII.",
        _NORMALISED_SKIP,
        "--model gcnii",
    ),
    "vanishing-norm": (
        "Normalise each step (torch.nn.LayerNorm), or start from larger weights.",
        _NORMALISED_SKIP,
        "--norm layernorm",
    ),
    "exploding-norm": (
        "Normalise each step (torch.nn.LayerNorm), aggregate by mean and not by sum, or start "
        "from smaller weights.",
        _NORMALISED_SKIP,
        "--norm layernorm",
    ),
    "non-finite": (
        "Check the input and the weights for NaN. Then lower the learning rate, normalise each "
        "step (torch.nn.LayerNorm), and avoid half precision.",
        f"{_NORMALISED_SKIP} --lr 0.001",
        "--norm layernorm",
    ),
}
_GRAPH_OPTIONS = ("graph", "features", "labels", "data_dir")


@dataclass(frozen=True)
class Adviser:
    """`settings` are a report's. Commands name its graph, and train only if `trainable`."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    trainable: bool = False

    def advise(self, code: str, depth: int, shallower: int | None) -> str:
        hint, to_train, untrained = _REMEDIES[code]
        if shallower is not None:
            hint += f" Or use fewer layers: the labels are easiest to read after {shallower}."
        options = to_train if self.trainable else untrained
        return f"{hint} Try {self.command(f'{options} --depth {depth}')}."

    def command(self, options: str) -> str:
        """`osm train`, or else `osm synthetic`, on the report's graph, in backticks."""
        words = ["osm", "train" if self.trainable else "synthetic"]
        kept = (*_GRAPH_OPTIONS, "split" if self.trainable else "weights")
        for name in kept if self.settings.get("graph") else ():
            if self.settings.get(name):
                words += [f"--{name.replace('_', '-')}", str(self.settings[name])]
        return f"`{shlex.join(words)} {options}`"
