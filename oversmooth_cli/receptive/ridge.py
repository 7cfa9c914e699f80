"""Ridge regression on rings 0..k, for every k from one factorisation."""

import numpy as np
from scipy import linalg

# Penalties a training item, for columns of unit variance. The least outweighs float32's rounding.
PENALTIES = (1e-3, 1e-2, 0.1, 0.3, 1.0, 4.0, 20.0)


class NestedRidge:
    """Fits on the `train` rows of a design [items, rings, columns], and predicts all rows.

    The Cholesky factor of the first rings' Gram matrix is a corner of the factor for all rings.
    """

    def __init__(self, design: np.ndarray, train: np.ndarray) -> None:
        self.ring_width = design.shape[2]
        flat = design.reshape(len(design), -1)
        self.train = train
        self.columns = flat - flat[train].mean(axis=0)
        self.rows = self.columns[train]
        gram = self.rows.T @ self.rows
        self.factors = {}
        for penalty in np.multiply(PENALTIES, len(self.rows)):
            shifted = gram.copy()
            shifted.flat[:: len(gram) + 1] += penalty
            self.factors[penalty] = linalg.cholesky(
                shifted.T, lower=True, overwrite_a=True, check_finite=False
            )

    def predict(self, targets: np.ndarray, hop: int) -> tuple[np.ndarray, float]:
        """From centred training `targets`: predictions, and their log Bayes factor against none.

        The penalty is the one of the highest marginal likelihood, which needs no held-out label.
        """
        end = (hop + 1) * self.ring_width
        moments = np.zeros((self.rows.shape[1], targets.shape[1]), np.float32)
        moments[:end] = self.rows[:, :end].T @ targets.astype(np.float32)
        total = max(np.square(targets).sum(), 1e-30)
        fits = []
        for penalty, factor in self.factors.items():
            halfway = linalg.solve_triangular(factor, moments, lower=True, check_finite=False)
            halfway[end:] = 0
            unexplained = max(1 - np.square(halfway).sum(dtype=float) / total, 1e-6)
            complexity = np.log(factor.diagonal()[:end] ** 2 / penalty).sum()
            fits.append((-len(targets) * np.log(unexplained) - complexity, factor, halfway))
        evidence, factor, halfway = max(fits, key=lambda fit: fit[0])
        weights = linalg.solve_triangular(factor, halfway, trans=1, lower=True, check_finite=False)
        predictions = self.columns[:, :end] @ weights[:end]
        return predictions, evidence * max(targets.shape[1] - 1, 1) / 2
