"""The participation ratio: (Σσ)² / Σσ²."""

from oversmooth_cli.metrics.metric import Estimate, declare
from oversmooth_cli.metrics.state import State


@declare(citation="Zhang et al. 2025", collapsed=1.0, collapses_on="any")
def metric(state: State) -> Estimate:
    return Estimate(state.spectrum.sum(axis=1) ** 2 / (state.spectrum**2).sum(axis=1))
