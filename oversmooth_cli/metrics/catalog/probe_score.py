"""The held-out score of a linear classifier on X, pooled for graph labels."""

from oversmooth_cli.metrics.metric import Estimate, declare
from oversmooth_cli.metrics.state import State


@declare(collapsed=None)
def metric(state: State) -> Estimate:
    return Estimate(state.probe_scores.repeat(state.topology.num_graphs // state.topology.copies))
