"""Do the tightest edges join different classes more often than chance?

Widening such edges mixes the classes. Edges that share a node are not independent, and a few
hubs can hold all the tightest edges, so the test shuffles the labels of nodes and not of edges.
"""

from dataclasses import dataclass

import numpy as np

from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.graphs.graph import UNLABELLED

LOW_SHARE = 0.1
PERMUTATIONS = 999
SIGNIFICANCE = 0.05
FEWEST_EDGES = 10
# Beyond this many edges the shuffles run on a sample, which costs power and no validity.
MOST_EDGES = 20_000


@dataclass(frozen=True)
class LabelMixing:
    """Shares of edges that join different classes. `p_value` is for low less other, one-sided."""

    low_edges: int
    low_share: float
    other_share: float
    p_value: float

    @property
    def mixes_classes(self) -> bool:
        return self.p_value < SIGNIFICANCE

    @property
    def sentence(self) -> str:
        verdict = (
            "more than chance allows ({}), so widening them will mix classes"
            if self.mixes_classes
            else "no more than chance allows ({})"
        )
        return (
            f"Of the {self.low_edges:,} tightest edges, {self.low_share:.0%} join different "
            f"classes, against {self.other_share:.0%} of the others: "
            f"{verdict.format(f'p = {self.p_value:.3f}')}."
        )


def label_mixing(
    adjacency: Adjacency, values: np.ndarray, labels: np.ndarray, seed: int = 0
) -> LabelMixing | None:
    """Compare the tenth of edges with the lowest `values` to the others, by node `labels`.

    None where there is nothing to compare: too few labelled edges, one class, or one value.
    """
    labelled = (labels[adjacency.edges] != UNLABELLED).all(axis=0)
    edges, values = adjacency.edges[:, labelled], values[labelled].round(12)
    if len(values) < FEWEST_EDGES:
        return None
    is_low = values <= np.quantile(values, LOW_SHARE, method="lower")
    if is_low.all():
        is_low = values < values.max()
    counts = np.bincount(labels[edges].ravel())
    if not is_low.any() or np.count_nonzero(counts) < 2:
        return None
    mixed = labels[edges[0]] != labels[edges[1]]
    return LabelMixing(
        low_edges=int(is_low.sum()),
        low_share=float(mixed[is_low].mean()),
        other_share=float(mixed[~is_low].mean()),
        p_value=_p_value(edges, is_low, labels, np.random.default_rng(seed)),
    )


def _p_value(
    edges: np.ndarray, is_low: np.ndarray, labels: np.ndarray, random: np.random.Generator
) -> float:
    low, other = (
        edges[:, random.permutation(np.flatnonzero(group))[: MOST_EDGES // 2]]
        for group in (is_low, ~is_low)
    )
    nodes, ends = np.unique(np.hstack([low, other]).ravel(), return_inverse=True)
    u, v = ends.reshape(2, -1)
    shuffled = labels[nodes]

    def excess() -> int:
        """The difference of the shares, times both sizes so that ties are exact."""
        mixed = shuffled[u] != shuffled[v]
        in_low = np.count_nonzero(mixed[: low.shape[1]])
        return in_low * other.shape[1] - (np.count_nonzero(mixed) - in_low) * low.shape[1]

    observed, as_large = excess(), 0
    for _ in range(PERMUTATIONS):
        random.shuffle(shuffled)
        as_large += excess() >= observed
    return (as_large + 1) / (PERMUTATIONS + 1)
