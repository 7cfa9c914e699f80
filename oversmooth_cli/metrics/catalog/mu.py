"""The distance of the rows from their mean: ‖X − 1γ‖."""

from oversmooth_cli.metrics.metric import Estimate, declare
from oversmooth_cli.metrics.state import State


@declare(citation="Wu et al. 2023", degree=1, collapses_on="da")
def metric(state: State) -> Estimate:
    return state.spread("da")
