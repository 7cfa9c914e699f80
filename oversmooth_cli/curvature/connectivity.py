"""The figures that say how well a whole graph is connected."""

from dataclasses import dataclass

import numpy as np

from oversmooth_cli.curvature.diameter import diameter
from oversmooth_cli.curvature.laplacian import Estimate, laplacian_of
from oversmooth_cli.curvature.spectral_gap import spectral_gap
from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.progress import progress


@dataclass(frozen=True)
class Connectivity:
    """Sums and means are over connected pairs. Commute times are in steps of a random walk."""

    nodes: int
    edges: int
    components: int
    spectral_gap: Estimate
    total_resistance: Estimate
    mean_commute_time: Estimate
    far_commute_time: float  # between two nodes that are `diameter` hops apart
    diameter: int
    diameter_at_most: int


def connectivity(adjacency: Adjacency, seed: int) -> Connectivity:
    if not adjacency.num_edges:
        return connectivity_of_cliques(np.ones(adjacency.num_nodes, np.int64))
    with progress("Measuring connectivity", 4) as advance:
        laplacian = laplacian_of(adjacency)
        advance()
        resistance, commute = laplacian.totals(seed)
        advance()
        gap = spectral_gap(adjacency)
        advance()
        hops, at_most, ends = diameter(adjacency)
        volume = float(laplacian.volumes[laplacian.component[ends[0]]])
    pairs = int(laplacian.sizes @ (laplacian.sizes - 1)) // 2
    return Connectivity(
        nodes=adjacency.num_nodes,
        edges=adjacency.num_edges,
        components=len(laplacian.sizes),
        spectral_gap=gap,
        total_resistance=resistance,
        mean_commute_time=Estimate(commute.value / pairs, commute.error / pairs),
        far_commute_time=volume * laplacian.between(*ends),
        diameter=hops,
        diameter_at_most=at_most,
    )


def connectivity_of_cliques(sizes: np.ndarray) -> Connectivity:
    """In a clique of n nodes each pair has resistance 2/n and commute time 2(n − 1)."""
    pairs, largest = sizes * (sizes - 1) // 2, int(sizes.max())
    has_edges = largest > 1
    commute = float(pairs @ (2.0 * (sizes - 1)) / pairs.sum()) if has_edges else np.nan
    return Connectivity(
        nodes=int(sizes.sum()),
        edges=int(pairs.sum()),
        components=len(sizes),
        spectral_gap=Estimate(largest / (largest - 1) if has_edges else np.nan),
        total_resistance=Estimate(float(np.sum(sizes - 1))),
        mean_commute_time=Estimate(commute),
        far_commute_time=2.0 * (largest - 1),
        diameter=int(has_edges),
        diameter_at_most=int(has_edges),
    )
