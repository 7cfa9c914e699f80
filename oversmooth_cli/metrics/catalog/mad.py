"""The mean over edges of 1 − cos(X_i, X_j), leaving out edges at an all-zero row."""

import numpy as np

from oversmooth_cli.metrics.metric import Estimate, declare
from oversmooth_cli.metrics.state import State


@declare(citation="Chen et al. 2020", collapses_on="any", needs_edges=True)
def metric(state: State) -> Estimate:
    is_live = state.unit_weight > 0
    u, v = state.topology.adjacency.edges
    edges = state.topology.graph_sums(
        np.bincount(u[is_live[u] & is_live[v]], minlength=len(is_live))
    )
    # For unit vectors 1 − cos is half the squared distance, which does not cancel.
    return Estimate(state.edge_sum(state.unit_weight) / 2 / edges, state.precision**2)
