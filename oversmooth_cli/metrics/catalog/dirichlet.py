"""The Dirichlet energy: Σ over edges of ‖X_i/√(1+d_i) − X_j/√(1+d_j)‖², under any operator."""

from oversmooth_cli.metrics.metric import Estimate, declare
from oversmooth_cli.metrics.state import State


@declare(citation="Cai & Wang 2020", degree=2, collapses_on="dad", needs_edges=True)
def metric(state: State) -> Estimate:
    return state.dirichlet
