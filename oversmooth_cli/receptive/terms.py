"""Non-linear terms of ring summaries, taken one at a time while each is significant."""

import numpy as np

MOST_COLUMNS = 448
SHORTLIST = 12
MOST_TERMS = 12
MOST_CLASSES = 8
# Among 100,000 candidates, chance passes this z about once in twenty.
SIGNIFICANT = 5.0
KNOTS = (0.15, 0.5, 0.85)


class Terms:
    """Candidates from a design [items, rings, columns], for fits on its `train` rows."""

    def __init__(self, design: np.ndarray, train: np.ndarray, classes: int) -> None:
        searched = min(classes - 1, MOST_CLASSES)
        self.width = max(int(MOST_COLUMNS / design.shape[1] / np.sqrt(searched)), 2)
        design = design[:, :, : self.width]
        self.width = design.shape[2]
        flat = design.reshape(len(design), -1)
        self.plain = flat / np.maximum(flat.std(axis=0), 1e-3)
        # Bounded, so that a few extreme items cannot make a product look good.
        self.bounded = np.tanh(self.plain)
        self.train, self.rows, self.searched = train, self.bounded[train], searched

    def shortlists(self, residuals: np.ndarray, hop: int) -> tuple[np.ndarray, np.ndarray]:
        """The terms [items, T] within one ring, and across two, that best match `residuals`."""
        rows = self.rows[:, : (hop + 1) * self.width]
        norms = np.maximum(np.square(rows).mean(axis=0), 1e-6)
        largest = np.argsort(-np.square(residuals).sum(axis=0))[: self.searched]
        weights = residuals[:, largest].T.astype(np.float32)
        match = sum(np.square(rows.T @ (rows * weight[:, None])) for weight in weights)
        match = np.triu(match / np.outer(norms, norms))
        ring = np.arange(rows.shape[1]) // self.width
        is_within = ring[:, None] == ring
        singles = np.square(weights @ rows).sum(axis=0) / norms + match.diagonal()
        within = [self._products(match * is_within), self._bends(np.argsort(-singles)[:SHORTLIST])]
        return np.hstack(within), self._products(match * ~is_within)

    def predict(self, candidates: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Forward selection by a score test that allows for unequal variances."""
        candidates = candidates - candidates[self.train].mean(axis=0)
        predictions = np.zeros((len(candidates), residuals.shape[1]))
        for _ in range(MOST_TERMS if candidates.shape[1] else 0):
            rows = candidates[self.train]
            moments, energy = rows.T @ residuals, np.square(rows).sum(axis=0)
            variance = np.square(rows).T @ np.square(residuals)
            is_significant = (moments**2 > SIGNIFICANT**2 * variance).any(axis=1) & (energy > 1e-3)
            if not is_significant.any():
                break
            best = np.argmax(is_significant * np.square(moments).sum(axis=1) / (energy + 1e-9))
            step = np.outer(candidates[:, best], moments[best] / energy[best])
            predictions += step
            residuals = residuals - step[self.train]
            candidates = candidates - np.outer(
                candidates[:, best], rows[:, best] @ rows / energy[best]
            )
        return predictions

    def _products(self, match: np.ndarray) -> np.ndarray:
        flat = match.ravel()
        best = np.argpartition(-flat, min(SHORTLIST, len(flat) - 1))[:SHORTLIST]
        one, other = np.unravel_index(best[flat[best] > 0], match.shape)
        smooth = self.bounded[:, one] * self.bounded[:, other]
        return np.hstack([smooth, np.sign(smooth), self.plain[:, one] * self.plain[:, other]])

    def _bends(self, columns: np.ndarray) -> np.ndarray:
        values = self.plain[:, columns]
        knots = np.quantile(values, KNOTS, axis=0)
        steps = [values > knot for knot in knots]
        return np.hstack([*steps, np.abs(values - knots[1]), self.bounded[:, columns]])
