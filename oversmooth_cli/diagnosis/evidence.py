"""What the diagnosis knows of a network: plain numbers, NaN where unknown."""

import math
from dataclasses import dataclass, field

import numpy as np

from oversmooth_cli.metrics import METRICS
from oversmooth_cli.metrics.evaluate import estimate
from oversmooth_cli.metrics.state import State

_ERANK = METRICS.get("erank")


@dataclass
class Reading:
    """One layer. On a dataset of many graphs, the mean over them."""

    layer: int
    width: int
    finite: bool = True
    # log₁₀ of the root mean square entry, which holds norms past the range of a float.
    log_scale: float = math.nan
    # The share of the norm that lies off the dominant eigenspace of `dad`, and of `da`.
    off_dad: float = math.nan
    off_da: float = math.nan
    erank: float = math.nan
    probe_score: float = math.nan
    # On many graphs: how far their pooled states lie apart, and the effective rank of those.
    pooled_spread: float = math.nan
    pooled_erank: float = math.nan
    # The costlier checks. How much of the state changes when the features are zeroed; and the
    # gradient's norm here over that at the last layer.
    feature_effect: float = math.nan
    gradient: float = math.nan

    @property
    def off_subspace(self) -> float:
        """Bias and normalisation turn one eigenspace into the other, so the nearer one counts."""
        return min(self.off_dad, self.off_da)


@dataclass
class Evidence:
    """`readings` runs from the input to the last hidden layer. It holds no test score."""

    readings: list[Reading] = field(default_factory=list)
    nodes: int = 0
    graphs: int = 1
    components: int = 1
    classes: int = 0
    node_type: str | None = None
    chance: float = math.nan
    score_error: float = math.nan
    # The model's own score on the items that the probe holds out.
    model_score: float = math.nan
    output_finite: bool = True
    # How much of the output changes when the features are zeroed.
    output_effect: float = math.nan

    @property
    def hidden(self) -> list[Reading]:
        return [reading for reading in self.readings if reading.layer > 0]


def signals(state: State, *, with_rank: bool = True) -> dict[str, np.ndarray]:
    """The fields of `Reading` that each graph of a state has by itself."""
    topology = state.topology
    has_edges = topology.adjacency.degree > 0
    with np.errstate(all="ignore"):
        mean_square = state.square_norm / (topology.sizes * state.x.shape[1])
        log_scale = np.log10(mean_square) / 2 + math.log10(2) * (state.exponent + state.carried)
        if has_edges.any():
            # An isolated node is an eigenvector by itself, and must not count as smoothed.
            norm = np.sqrt(topology.graph_sums(state.row_squares * has_edges))
            off_dad, off_da = (state.subspace_distance(name).value / norm for name in ("dad", "da"))
        else:
            off_dad = off_da = state.spread("da").value / np.sqrt(state.square_norm)
    found = {"log_scale": log_scale, "off_dad": off_dad, "off_da": off_da}
    return found | ({"erank": estimate(_ERANK, state).value} if with_rank else {})


def mean_over_graphs(name: str, values: np.ndarray) -> np.ndarray:
    """Along the last axis, leaving out graphs where the signal is undefined."""
    if name == "log_scale":
        # A graph whose state is all zero must not make the whole dataset's scale zero.
        total = np.logaddexp.reduce(values * math.log(10), axis=-1) / math.log(10)
        return np.asarray(total - math.log10(values.shape[-1]))
    defined = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.sum(values, axis=-1, where=defined) / defined.sum(axis=-1))
