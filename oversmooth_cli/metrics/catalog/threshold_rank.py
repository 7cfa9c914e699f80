"""The count of singular values above `tolerance` times the largest."""

import numpy as np

from oversmooth_cli.metrics.metric import Estimate, declare
from oversmooth_cli.metrics.state import State
from oversmooth_cli.registry import Fraction


@declare(citation="Feng et al. 2022", collapsed=1.0, collapses_on="any")
def metric(state: State, *, tolerance: Fraction = 1e-3) -> Estimate:
    count = np.sum(state.spectrum > tolerance, axis=1)
    return Estimate(np.where(np.isnan(state.spectrum[:, 0]), np.nan, count))
