"""Everything that decides a training run, besides its data and seed. It needs no torch."""

from dataclasses import dataclass
from typing import Annotated, Literal

from oversmooth_cli.models.architecture import Architecture, DropRate
from oversmooth_cli.registry import Bounds, Count, NonNegative, PositiveCount


@dataclass(frozen=True)
class TrainSettings(Architecture):
    # `key=value` arguments for a user's model, which `model` names as `file.py:NAME`.
    model_args: tuple[str, ...] = ()
    # Which of `depth` and `width` its constructor is given. No other architecture field reaches it.
    model_sizes: tuple[str, ...] = ()
    epochs: PositiveCount = 200
    lr: Annotated[float, Bounds(1e-12)] = 0.01
    # Off unless asked for: it drives a deep plain network to zero, which hides what depth does.
    weight_decay: NonNegative = 0.0
    # For the message-passing steps, where it differs from that of the encoder and head.
    step_weight_decay: NonNegative | None = None
    # Which epoch's weights are kept: the best by validation score (ties by loss), by validation
    # loss or by training score (which ends the run once perfect), or the last.
    select: Literal["score", "loss", "train", "last"] = "score"
    # Epochs without a new best before stopping, and before halving the rate. 0 is never.
    patience: Count = 50
    lr_patience: Count = 0
    batch_size: PositiveCount = 32  # graphs; node tasks train on the whole graph
    drop_edge: DropRate = 0.0
    normalize_features: bool = False  # each row's absolute values sum to 1

    @property
    def is_user_model(self) -> bool:
        return names_user_model(self.model)


def names_user_model(spec: str) -> bool:
    """`net.py:Net` names an object after its colon, where `gat:heads=4` gives options."""
    where, _, what = spec.rpartition(":")
    return where.endswith(".py") or (bool(where) and what.replace(".", "_").isidentifier())
