"""The effective rank: exp(−Σ p ln p), where p = σ / Σσ. X is not centred."""

import numpy as np

from oversmooth_cli.metrics.metric import Estimate, declare
from oversmooth_cli.metrics.state import State


@declare(citation="Roy & Vetterli 2007", collapsed=1.0, collapses_on="any")
def metric(state: State) -> Estimate:
    shares = state.spectrum / state.spectrum.sum(axis=1, keepdims=True)
    return Estimate(np.exp(-np.sum(shares * np.log(np.where(shares > 0, shares, 1)), axis=1)))
