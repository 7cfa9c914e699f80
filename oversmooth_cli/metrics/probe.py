"""The linear probe: how much label information a matrix holds. Ridge regression, in closed form."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from oversmooth_cli.graphs.graph import UNLABELLED, Graph, Split
from oversmooth_cli.metrics.scores import chance_error, chance_score, score

# More rows than this no longer move the score, on either side.
MAX_ITEMS = 10_000
MIN_ITEMS = 4
# Where labels are few, the penalty is a share of the mean eigenvalue of the Gram matrix.
PENALTY = 0.01


def ridge_outputs(
    train: np.ndarray, labels: np.ndarray, held_out: np.ndarray, num_classes: int
) -> np.ndarray:
    """Fit one-hot `labels` on the rows of `train`, and return [rows of `held_out`, classes].

    The answer does not change when the rows are shifted, rotated or scaled together. The penalty
    grows with the columns a row, so that a wide input with few labels does not overfit.
    """
    peak = max(np.abs(train).max(), np.finfo(np.float64).tiny)
    train, held_out = (np.divide(rows, peak, dtype=np.float64) for rows in (train, held_out))
    # The first row goes first, so that a column of equal values becomes exactly zero.
    train, held_out = train - train[0], held_out - train[0]
    train, held_out = train - train.mean(axis=0), held_out - train.mean(axis=0)
    targets = np.eye(num_classes)[labels]
    prior = targets.mean(axis=0)
    rows, width = train.shape
    gram = train.T @ train if width <= rows else train @ train.T
    if np.trace(gram) == 0:
        return np.tile(prior, (len(held_out), 1))
    gram[np.diag_indices_from(gram)] += np.trace(gram) / len(gram) * (PENALTY + width / rows)
    if width <= rows:
        weights = np.linalg.solve(gram, train.T @ (targets - prior))
    else:
        weights = train.T @ np.linalg.solve(gram, targets - prior)
    return held_out @ weights + prior


def usable_labels(graph: Graph) -> np.ndarray | None:
    """The labels, with none on the nodes that rewiring added."""
    if graph.labels is None or graph.task == "graph" or graph.is_virtual is None:
        return graph.labels
    return np.where(graph.is_virtual, UNLABELLED, graph.labels)


def pool(graph: Graph, x: np.ndarray) -> np.ndarray:
    """One float64 row for each graph: the mean of its own nodes, or its root."""
    from scipy.sparse import csr_array

    counted = np.ones(graph.num_nodes, dtype=bool) if graph.is_root is None else graph.is_root
    if graph.is_virtual is not None:
        counted = counted & ~graph.is_virtual
    shape = (graph.num_graphs, graph.num_nodes)
    members = csr_array((counted * 1.0, np.arange(graph.num_nodes), graph.graph_starts), shape)
    return np.asarray(members @ x / np.maximum(members.sum(axis=1), 1)[:, None])


@dataclass(frozen=True, eq=False)
class LabelProbe:
    """Fits on the training items and scores on the validation items. It never sees the test set."""

    graph: Graph
    labels: np.ndarray
    train: np.ndarray
    held_out: np.ndarray

    @classmethod
    def of(cls, graph: Graph, split: Split | None, seed: int) -> Self | None:
        """None where there are too few labels. Without validation items, a third is held out."""
        labels = usable_labels(graph)
        if labels is None:
            return None
        random = np.random.default_rng(seed)

        def labelled(items: np.ndarray) -> np.ndarray:
            return random.permutation(items[labels[items] != UNLABELLED])

        train = labelled(np.arange(len(labels)) if split is None else split.train)
        held_out = train[:0] if split is None else labelled(split.validation)
        if len(held_out) < MIN_ITEMS:
            held_out, train = np.split(train, [len(train) // 3])
        train, held_out = np.sort(train[:MAX_ITEMS]), np.sort(held_out[:MAX_ITEMS])
        if min(len(train), len(held_out)) < MIN_ITEMS or np.ptp(labels[train]) == 0:
            return None
        return cls(graph, labels, train, held_out)

    @cached_property
    def chance(self) -> float:
        return chance_score(self.graph.score, self.labels[self.held_out])

    @cached_property
    def error(self) -> float:
        return chance_error(self.graph.score, self.labels[self.held_out])

    def score(self, x: np.ndarray) -> float:
        """The held-out score on a state of all the nodes."""
        items = pool(self.graph, x) if self.graph.task == "graph" else x
        outputs = ridge_outputs(
            items[self.train], self.labels[self.train], items[self.held_out], self.graph.num_classes
        )
        return score(self.graph.score, outputs, self.labels[self.held_out])
