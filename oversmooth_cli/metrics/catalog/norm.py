"""The Frobenius norm ‖X‖."""

import numpy as np

from oversmooth_cli.metrics.metric import Estimate, declare
from oversmooth_cli.metrics.state import State


@declare(degree=1)
def metric(state: State) -> Estimate:
    return Estimate(np.sqrt(state.square_norm))
