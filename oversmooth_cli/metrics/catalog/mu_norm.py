"""`mu` of X over the dominant eigenvector, row by row, divided by ‖X‖."""

import numpy as np

from oversmooth_cli.metrics.metric import Estimate, declare
from oversmooth_cli.metrics.state import State


@declare(citation="Zhang et al. 2025", collapses_on="operator")
def metric(state: State) -> Estimate:
    spread, floor = state.spread(state.operator)
    norm = np.sqrt(state.square_norm)
    return Estimate(spread / norm, floor / norm)
