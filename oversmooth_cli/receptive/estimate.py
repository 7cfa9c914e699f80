"""A mean over nodes, with its sampling error."""

from dataclasses import dataclass

import numpy as np

Z_95 = 1.96


@dataclass(frozen=True)
class Estimate:
    """Values by hop. `margin` is half the 95% interval, and 0 where nothing was sampled."""

    value: np.ndarray
    margin: np.ndarray


def mean_of(values: np.ndarray, population: float = np.inf) -> Estimate:
    """Of the rows, which were drawn without replacement. Rows that hold a NaN are left out."""
    unseen = max(1 - len(values) / population, 0)
    values = values[~np.isnan(values).any(axis=1)]
    undefined = np.full(values.shape[1], np.nan)
    if len(values) < 2:
        value = values[0] if len(values) else undefined
        return Estimate(value, undefined if unseen else 0 * value)
    error = values.std(axis=0, ddof=1) * np.sqrt(unseen / len(values))
    return Estimate(values.mean(axis=0), Z_95 * error)
