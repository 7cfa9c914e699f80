"""What the diagnosis knows of a network: plain numbers, NaN where unknown."""

import math
from dataclasses import dataclass, field

import numpy as np

from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.metrics import METRICS
from oversmooth_cli.metrics.evaluate import estimate
from oversmooth_cli.metrics.probe import LabelProbe, pool
from oversmooth_cli.metrics.state import State
from oversmooth_cli.metrics.topology import Topology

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
    node_type: str | None = None
    chance: float = math.nan
    score_error: float = math.nan
    # The model's own score on the items that the probe holds out.
    model_score: float = math.nan
    # The probe's score on the input smoothed twice: what a shallow model could reach. A network
    # that fails from its first layer on has no layer of its own to show that.
    smoothed_score: float = math.nan
    output_finite: bool = True
    # How much of the output changes when the features are zeroed.
    output_effect: float = math.nan

    @property
    def hidden(self) -> list[Reading]:
        return [reading for reading in self.readings if reading.layer > 0]


def start_evidence(
    graph: Graph, probe: LabelProbe | None, node_type: str | None = None
) -> Evidence:
    topology = Topology.of(graph)
    return Evidence(
        nodes=graph.num_nodes,
        graphs=topology.num_graphs,
        components=len(topology.components.starts) - 1,
        node_type=node_type,
        chance=probe.chance if probe else math.nan,
        score_error=probe.error if probe else math.nan,
    )


def signals(state: State, graph: Graph, *, with_rank: bool = True) -> dict[str, np.ndarray]:
    """The measured fields of `Reading`, for each copy of `graph` that the state holds."""
    copies = state.topology.copies
    with np.errstate(all="ignore"):
        shares = dict(zip(("off_dad", "off_da"), _off_subspace(state), strict=True))
        if with_rank:
            shares["erank"] = estimate(_ERANK, state).value
        found = {name: _defined_mean(values.reshape(copies, -1)) for name, values in shares.items()}
        found["log_scale"] = _log_scale(state)
        if with_rank and state.topology.num_graphs > copies:
            pooled = _pooled(state, graph)
            found["pooled_spread"] = _off_subspace(pooled)[1]
            found["pooled_erank"] = estimate(_ERANK, pooled).value
    finite = state.finite_copies
    found = {name: np.where(finite, values, np.nan) for name, values in found.items()}
    return found | {"finite": finite, "probe_score": state.probe_scores}


def _off_subspace(state: State) -> list[np.ndarray]:
    has_edges = state.topology.adjacency.degree > 0
    if not has_edges.any():
        return [state.spread("da").value / np.sqrt(state.square_norm)] * 2
    # An isolated node is an eigenvector by itself, and must not count as smoothed.
    norm = np.sqrt(state.topology.graph_sums(state.row_squares * has_edges))
    return [state.subspace_distance(operator).value / norm for operator in ("dad", "da")]


def _log_scale(state: State) -> np.ndarray:
    copies = state.topology.copies
    log_squares = np.log2(state.square_norm) + 2 * (state.exponent + state.carried)
    total = np.logaddexp2.reduce(log_squares.reshape(copies, -1), axis=1)
    return np.asarray((total - math.log2(state.x.size / copies)) / 2 * math.log10(2))


def _pooled(state: State, graph: Graph) -> State:
    """A state with a row for each graph, and no edges."""
    copies = state.topology.copies
    rows = np.concatenate([pool(graph, part) for part in np.split(state.x, copies)])
    apart = Graph(graph.num_graphs, np.empty((2, 0), dtype=np.int64))
    return State(rows, Topology.of(apart).repeated(copies))


def _defined_mean(values: np.ndarray) -> np.ndarray:
    defined = ~np.isnan(values)
    return np.asarray(values.sum(axis=1, where=defined) / defined.sum(axis=1))
