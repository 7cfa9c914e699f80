"""The linear probe: how much label information a matrix holds. Ridge regression, in closed form."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from oversmooth_cli.graphs.graph import UNLABELLED, Graph, Split
from oversmooth_cli.metrics.scores import chance_error, chance_score, score
from oversmooth_cli.metrics.spectrum import is_wide_and_sparse, to_sparse

# More rows than this no longer move the score, on either side.
MAX_ITEMS = 10_000
MIN_ITEMS = 4
# The penalty is this, plus the columns a row, times the Gram matrix's mean eigenvalue.
PENALTY = 0.01
# Data is often shuffled with a bare seed of 0. The same shuffle here would hold out one class.
SALT = 0x9B0BE


def ridge_outputs(
    train: np.ndarray, labels: np.ndarray, held_out: np.ndarray, num_classes: int
) -> np.ndarray:
    """Fit one-hot `labels` on the rows of `train`, and return [rows of `held_out`, classes].

    The answer does not change when the rows are shifted, rotated or scaled together. The penalty
    grows with the columns a row, so that a wide input with few labels does not overfit.
    """
    targets = np.eye(num_classes)[labels]
    prior = targets.mean(axis=0)
    fit = _fit_sparse if is_wide_and_sparse(train) else _fit_dense
    rows, width = train.shape
    return (
        fit(train, targets - prior, held_out, (PENALTY + width / rows) / min(rows, width)) + prior
    )


def _fit_dense(train: np.ndarray, y: np.ndarray, held_out: np.ndarray, share: float) -> np.ndarray:
    """The penalty is `share` of the centred rows' squared norm."""
    peak = max(float(np.abs(train).max()), np.finfo(np.float64).tiny)
    train, held_out = (np.divide(rows, peak, dtype=np.float64) for rows in (train, held_out))
    # The first row goes first, so that a column of equal values becomes exactly zero.
    first = train[0].copy()
    train -= first
    mean = train.mean(axis=0)
    train -= mean
    is_tall = train.shape[1] <= len(train)
    gram = train.T @ train if is_tall else train @ train.T
    if np.trace(gram) == 0:
        return np.zeros((len(held_out), y.shape[1]))
    gram[np.diag_indices_from(gram)] += share * np.trace(gram)
    weights = np.linalg.solve(gram, train.T @ y) if is_tall else train.T @ np.linalg.solve(gram, y)
    return np.asarray((held_out - first - mean) @ weights)


def _fit_sparse(train: np.ndarray, y: np.ndarray, held_out: np.ndarray, share: float) -> np.ndarray:
    """The same by conjugate gradients, for bags of words. The penalty makes them converge fast."""
    from scipy.sparse.linalg import LinearOperator, cg

    rows = to_sparse(train)
    peak = max(float(np.abs(rows.data).max(initial=0)), np.finfo(np.float64).tiny)
    rows = rows / peak
    columns, mean = rows.T.tocsr(), rows.mean(axis=0)
    penalty = share * (np.sum(rows.data**2) - len(train) * mean @ mean)

    def times_gram(v: np.ndarray) -> np.ndarray:
        return np.asarray(columns @ (rows @ v - mean @ v) + penalty * v)

    gram = LinearOperator((len(mean), len(mean)), times_gram, dtype=np.float64)
    weights = np.stack([cg(gram, side, rtol=1e-7)[0] for side in (columns @ y).T], axis=1)
    return np.asarray(to_sparse(held_out) / peak @ weights - mean @ weights)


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
        random = np.random.default_rng([seed, SALT])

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
        return self._score(items[self.train], items[self.held_out])

    def smoothed_score(self, x: np.ndarray) -> float:
        """The score on dad² X, as of a two-layer SGC. Graph tasks have none."""
        from scipy.sparse import diags_array, eye_array

        if self.graph.task == "graph" or not np.isfinite(x).all():
            return math.nan
        adjacency = self.graph.adjacency
        scale = diags_array((1.0 + adjacency.degree) ** -0.5)
        dad = (scale @ (adjacency.to_scipy() + eye_array(len(x))) @ scale).tocsr().astype(x.dtype)
        once = dad @ x
        return self._score(dad[self.train] @ once, dad[self.held_out] @ once)

    def _score(self, train: np.ndarray, held_out: np.ndarray) -> float:
        outputs = ridge_outputs(train, self.labels[self.train], held_out, self.graph.num_classes)
        return score(self.graph.score, outputs, self.labels[self.held_out])
