"""The stable rank: ‖X‖² / σ₁²."""

from oversmooth_cli.metrics.metric import Estimate, declare
from oversmooth_cli.metrics.state import State


@declare(citation="Rudelson & Vershynin 2006", collapsed=1.0, collapses_on="any")
def metric(state: State) -> Estimate:
    return Estimate((state.spectrum**2).sum(axis=1))
