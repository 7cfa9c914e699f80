"""What every command that looks inside a network needs from it, whoever wrote the network."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from oversmooth_cli.graphs.graph import Graph


@dataclass(frozen=True)
class LayerState:
    """The nodes' state after step `layer`; layer 0 is the input. Do not keep it once measured."""

    layer: int
    source: str
    values: Tensor  # [N, d]
    # The largest singular value of the step's weight, for steps of the form σ(P X W) only.
    weight_norm: Callable[[], float] | None = None
    # The state is the model's logits, whose rank is at most the number of classes.
    is_output: bool = False
    node_type: str | None = None


Observer = Callable[[LayerState], None]


class Subject(Protocol):
    """A network bound to its graph, in evaluation mode."""

    @property
    def graph(self) -> Graph: ...

    @property
    def features(self) -> Tensor:
        """The input as the network takes it."""

    @property
    def operator(self) -> str | None:
        """`dad` or `da`, by the dominant eigenvector of its propagation; None if unknown."""

    def parameters(self) -> Iterable[Tensor]: ...

    def run(self, features: Tensor | None = None, observe: Observer | None = None) -> Tensor:
        """Return the output, and hand each layer's state to `observe` as it arises.

        `features` stands in for the input. Gradients follow the caller's grad mode.
        """
