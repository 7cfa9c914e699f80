"""One run of a sweep: all that a worker needs besides the graph."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from oversmooth_cli.engine.settings import TrainSettings
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.report import Row, plain
from oversmooth_cli.sweep.model_source import ModelSource

if TYPE_CHECKING:
    from oversmooth_cli.engine.checkpoint import GraphOrigin

# Raise this with any change to what a run computes, so that no stored result is reused after it.
REVISION = 1


@dataclass(frozen=True, eq=False)
class Run:
    # How the report names it. A user's model has no depth unless one was given.
    model: str
    rewire: str
    depth: int | None

    settings: TrainSettings
    seed: int
    fold: int
    # The fingerprint of the rewired graph, whose `splits` are the folds.
    graph_key: str
    source: ModelSource | None = None
    metrics: str | None = None
    device: str = "cpu"
    threads: int = 1
    is_alone: bool = False

    # The graph's options, for the commands in advice.
    context: Row = field(default_factory=dict)
    figures: bool = False
    # For a checkpoint: where the graph came from, and the graph as it was loaded.
    checkpoint_of: "tuple[GraphOrigin, Graph] | None" = None

    @property
    def keeps_model(self) -> bool:
        """Run folders hold no weights, so such a run is always done."""
        return self.figures or self.checkpoint_of is not None

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that its result depends on."""
        identity: dict[str, Any] = plain(
            {
                "revision": REVISION,
                "graph": self.graph_key,
                "settings": asdict(self.settings),
                "source": self.source and self.source.digest,
                "seed": self.seed,
                "fold": self.fold,
                "metrics": self.metrics,
                "device": self.device,
                # Sums are split among threads, so their number changes the last digits.
                "threads": self.threads,
                "alone": self.is_alone,
            }
        )
        return identity

    def __str__(self) -> str:
        parts = [self.model]
        parts += [] if self.rewire == "none" else [f"with {self.rewire}"]
        parts += [] if self.depth is None else [f"at depth {self.depth}"]
        return f"{' '.join(parts)}, seed {self.seed}" + (f", fold {self.fold}" if self.fold else "")
