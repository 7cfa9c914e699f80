"""The distance of X from the span of the dominant eigenvectors, one for each component."""

from oversmooth_cli.metrics.metric import Estimate, declare
from oversmooth_cli.metrics.state import State


@declare(citation="Oono & Suzuki 2020", degree=1, collapses_on="operator", needs_edges=True)
def metric(state: State) -> Estimate:
    return state.subspace_distance(state.operator)
