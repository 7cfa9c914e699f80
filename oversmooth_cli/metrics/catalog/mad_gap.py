"""The mean of 1 − cos over pairs at least 8 hops apart, less that over pairs within 3 hops.

Nodes in different components of one graph count as far apart. All-zero rows are left out.
"""

from itertools import pairwise

import numpy as np

from oversmooth_cli.metrics.metric import Estimate, declare
from oversmooth_cli.metrics.state import State
from oversmooth_cli.metrics.topology import HopPairs

BLOCK_ROWS = 2048


@declare(citation="Chen et al. 2020", collapses_on="any", needs_edges=True)
def metric(state: State) -> Estimate:
    graphs = zip(pairwise(state.topology.starts), state.topology.hop_pairs, strict=True)
    gaps = [
        _gap(state.x[start:stop], state.unit_weight[start:stop], pairs)
        for (start, stop), pairs in graphs
    ]
    return Estimate(np.array(gaps), state.precision**2)


def _gap(x: np.ndarray, weight: np.ndarray, pairs: HopPairs) -> float:
    is_live = weight > 0
    if not pairs.far.any():
        return np.nan
    # With one row as the origin, the products below are as small as the differences are.
    origin = x[is_live.argmax()] * weight[is_live.argmax()]
    sources = x[pairs.sources] * weight[pairs.sources, None] - origin
    source_squares = np.sum(sources**2, axis=1, keepdims=True)
    totals, counts = np.zeros(2), np.zeros(2)
    for start in range(0, len(x), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        others = x[rows] * weight[rows, None] - origin
        distances = (source_squares + np.sum(others**2, axis=1)) / 2 - sources @ others.T
        both_live = is_live[pairs.sources, None] & is_live[rows]
        for side, mask in enumerate((pairs.far, pairs.near)):
            counted = mask[:, rows] & both_live
            totals[side] += np.vdot(distances, counted)
            counts[side] += np.count_nonzero(counted)
    far, near = totals / counts
    return float(far - near)
