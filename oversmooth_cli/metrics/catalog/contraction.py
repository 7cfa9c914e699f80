"""The weight's largest singular value times the operator's largest non-trivial |eigenvalue|."""

import numpy as np

from oversmooth_cli.metrics.metric import Estimate, declare
from oversmooth_cli.metrics.state import State


@declare(citation="Oono & Suzuki 2020; Cai & Wang 2020", collapsed=None)
def metric(state: State) -> Estimate:
    if state.weight_norm is None:
        return Estimate(np.nan)
    return Estimate(state.weight_norm() * state.topology.mixing_rate)
