"""Where a model's influence comes from: by hop, against walk mass, and from single far nodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.receptive.estimate import Estimate, mean_of
from oversmooth_cli.receptive.rings import FAR, MOST_HOPS, Rings, read_rings, rings_around

MOST_OUTLIERS = 10
SMALLEST_RING = 5
# An outlier passes Iglewicz & Hoaglin's 3.5 in the log of influence, and is large in itself.
OUTLYING_Z = 3.5
OUTLYING_RATIO = 5.0
OUTLYING_SHARE = 0.01
MAD_TO_DEVIATION = 1.4826


@dataclass(frozen=True)
class Sensitivity:
    """`matrix` is I(v, u) as CSR [centres, nodes]. `greatest_gain` is the bound's model factor."""

    centres: np.ndarray
    matrix: Any
    steps: int
    in_width: int
    greatest_gain: float
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outlier:
    centre: int
    node: int
    hop: int
    share: float
    times_median: float
    times_walk: float


@dataclass(frozen=True)
class Localisation:
    """By hop, as far as the model's steps or its influence go. Means leave out deaf centres."""

    share: Estimate
    walk_share: np.ndarray
    observed: np.ndarray  # Σ over the ring of I(v, u), for the mean input channel
    bound: np.ndarray
    radius: Estimate
    reach: int | None  # the furthest hop with any influence
    unconnected: float  # the share from nodes that no path joins to the centre
    deaf: int  # centres whose total is 0, or not finite
    outliers: list[Outlier]


def localise(adjacency: Adjacency, model: Sensitivity, hops: int, population: int) -> Localisation:
    steps = model.steps if model.steps <= MOST_HOPS else 0

    def read(rings: Rings) -> list[tuple[np.ndarray, np.ndarray, list[Outlier]]]:
        rows = np.searchsorted(model.centres, rings.sources)
        return _by_centre(adjacency, rings, model.matrix[rows])

    blocks = read_rings("Distances", adjacency, model.centres, max(hops, steps), read, steps)
    sums, masses, outliers = zip(*(centre for block in blocks for centre in block), strict=True)
    influence, mass = np.array(sums), np.array(masses)
    totals = influence.sum(axis=1, keepdims=True)
    hears = np.isfinite(totals) & (totals > 0)
    shares = influence / np.where(hears, totals, np.nan)
    reached = np.flatnonzero((shares[:, :FAR] > 0).any(axis=0))
    levels = max(hops, steps, *reached) + 1
    share = mean_of(shares, population)
    ranked = sorted((each for some in outliers for each in some), key=lambda each: -each.share)
    with np.errstate(invalid="ignore"):
        return Localisation(
            share=Estimate(share.value[:levels], share.margin[:levels]),
            walk_share=(mass / mass.sum(axis=1, keepdims=True)).mean(axis=0)[:levels],
            observed=influence.mean(axis=0)[:levels] / model.in_width,
            bound=mass.mean(axis=0)[:levels] * (model.greatest_gain if steps else np.nan),
            radius=mean_of(shares[:, :FAR] @ np.arange(FAR)[:, None], population),
            reach=int(reached[-1]) if len(reached) else None,
            unconnected=float(share.value[FAR]),
            deaf=int(np.count_nonzero(~hears)),
            outliers=ranked[:MOST_OUTLIERS],
        )


def shortest_path(adjacency: Adjacency, outlier: Outlier, influence: np.ndarray) -> np.ndarray:
    """From the far node to the centre; where paths fork, by the node of more `influence`."""
    rings = rings_around(adjacency, np.array([outlier.centre]), outlier.hop)
    distance = np.full(adjacency.num_nodes, FAR)
    distance[rings.members] = rings.distance[:, 0]
    path = [outlier.node]
    for hop in reversed(range(outlier.hop)):
        around = adjacency.indices[adjacency.indptr[path[-1]] : adjacency.indptr[path[-1] + 1]]
        nearer = around[distance[around] == hop]
        path.append(nearer[influence[nearer].argmax()])
    return np.array(path)


def _by_centre(
    adjacency: Adjacency, rings: Rings, block: Any
) -> list[tuple[np.ndarray, np.ndarray, list[Outlier]]]:
    """Each source's influence and walk mass by hop, in which FAR is no path, and its outliers."""
    values = np.zeros(adjacency.num_nodes)
    results, unbounded = [], None
    for lane, centre in enumerate(rings.sources):
        own = slice(*block.indptr[lane : lane + 2])
        values[block.indices[own]] = block.data[own]
        nodes, hop, mass = rings.ball(lane)
        masses = np.bincount(hop, mass, FAR + 1)
        if np.count_nonzero(values[nodes]) < np.count_nonzero(block.data[own]):
            # Rewiring, or a step over the whole graph, brought influence from outside the ball.
            unbounded = unbounded or rings_around(adjacency, rings.sources, MOST_HOPS, rings.steps)
            nodes, hop, mass = unbounded.ball(lane)
        inside = values[nodes]
        values[nodes] = 0
        sums = np.bincount(hop, inside, FAR + 1)
        sums[FAR] = values[block.indices[own]].sum()
        values[block.indices[own]] = 0
        found = []
        if 0 < sums.sum() < np.inf:
            found = _outliers(int(centre), nodes, hop, inside / sums.sum(), mass)
        results.append((sums, masses, found))
    return results


def _outliers(
    centre: int, nodes: np.ndarray, hop: np.ndarray, share: np.ndarray, mass: np.ndarray
) -> list[Outlier]:
    found = []
    is_large = (share >= OUTLYING_SHARE) & (hop >= 2)
    for ring in np.unique(hop[is_large]):
        # A node that cannot be heard at all, as against an arc's direction, is no yardstick.
        logs = np.log(share[(hop == ring) & (share > 0)])
        if len(logs) < SMALLEST_RING:
            continue
        middle = _median(logs)
        spread = MAD_TO_DEVIATION * _median(np.abs(logs - middle))
        least = np.exp(middle + max(OUTLYING_Z * spread, np.log(OUTLYING_RATIO)))
        for at in np.flatnonzero(is_large & (hop == ring) & (share > least)):
            times_walk = share[at] * mass.sum() / mass[at] if mass[at] else np.nan
            times = (share[at] / np.exp(middle), times_walk)
            found.append(Outlier(centre, int(nodes[at]), int(ring), share[at], *times))
    return found


def _median(values: np.ndarray) -> float:
    """`np.median` takes ten times as long on a ring's few values."""
    ordered = np.sort(values)
    return float(ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2
