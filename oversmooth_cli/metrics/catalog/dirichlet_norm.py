"""The Dirichlet energy over ‖X‖²."""

from oversmooth_cli.metrics.metric import Estimate, declare
from oversmooth_cli.metrics.state import State


@declare(citation="Di Giovanni et al. 2023", collapses_on="dad", needs_edges=True)
def metric(state: State) -> Estimate:
    energy, floor = state.dirichlet
    return Estimate(energy / state.square_norm, floor / state.square_norm)
