"""The graph coloured by curvature with its edits, and the spread of curvature before and after."""

import numpy as np
from scipy.sparse import csgraph

from oversmooth_cli.figures import Drawing, Figure, Histogram
from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.rewiring.survey import Change, Survey

MOST_NODES = 3000
MOST_EDGES = 12_000
MOST_EDITS = 400
SOUGHT_EDITS = 20
PIVOTS = 160
LAYOUT_STEPS = 80


def rewiring_figures(before: Survey, change: Change | None) -> list[Figure]:
    stages = {"before": before} | ({"after": change.after} if change else {})
    histograms = [
        Histogram(
            measure.label,
            "value of an edge",
            {stage: one.values[name].values for stage, one in stages.items() if one.values},
        )
        for name, measure in before.values.items()
    ]
    return [
        Figure("Bottlenecks", [_drawing(before, change)]),
        Figure("Edges before and after" if change else "Edges by value", histograms),
    ]


def _drawing(before: Survey, change: Change | None) -> Drawing:
    nodes = _surroundings(before, change)
    place = np.full(before.adjacency.num_nodes, -1)
    place[nodes] = np.arange(len(nodes))
    edges = place[before.adjacency.edges]
    inside = (edges >= 0).all(axis=0)
    positions = stress_layout(Adjacency.from_arcs(edges[:, inside], len(nodes)))
    title = before.graph.name
    if len(nodes) < len(place):
        title += f": {len(nodes):,} of {len(place):,} nodes, around the tightest edge"
    added = removed = None
    if change:
        positions, added, removed = _place_edits(change, nodes, positions)
        if max(added.shape[1], removed.shape[1]) > MOST_EDITS:
            title += f" (up to {MOST_EDITS} edits of each kind)"
            random = np.random.default_rng(0)
            added, removed = (random.permutation(e, 1)[:, :MOST_EDITS] for e in (added, removed))
    ranking = before.ranking
    values, label = ranking.values[inside], ranking.label
    return Drawing(title, positions, edges[:, inside], values, label, added, removed)


def _surroundings(survey: Survey, change: Change | None) -> np.ndarray:
    """The tightest edge's component. If that is too large: the ways from that edge to some of the
    edits, and then the nodes nearest to it. Either way the nodes are connected."""
    adjacency = survey.adjacency
    u, v = adjacency.edges[:, survey.tightest(1)[0]]
    order, parent = csgraph.breadth_first_order(adjacency.to_scipy(), u)
    is_wanted = np.isin(np.arange(adjacency.num_nodes), [u, v])
    if change:
        ends = np.hstack([change.added[:, :SOUGHT_EDITS], change.removed[:, :SOUGHT_EDITS]])
        for node in np.flatnonzero(np.isin(change.position, ends)):
            while node >= 0 and not is_wanted[node]:
                is_wanted[node], node = True, parent[node]
    most = len(order) if len(order) <= MOST_NODES else MOST_NODES // 5
    order = order[np.argsort(~is_wanted[order], kind="stable")][:most]
    place = np.full(adjacency.num_nodes, len(order))
    place[order] = np.arange(len(order))
    edges_so_far = np.cumsum(np.bincount(place[adjacency.edges].max(axis=0)))
    return order[: np.count_nonzero(edges_so_far[: len(order)] <= MOST_EDGES)]


def _place_edits(
    change: Change, nodes: np.ndarray, positions: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The edits among the drawn nodes. A new node that is joined to them stands at their centre."""
    place = np.full(change.after.graph.num_nodes, -1)
    place[change.position[nodes]] = np.arange(len(nodes))
    touched = change.added[:, (place[change.added] >= 0).any(axis=0)]
    new = np.setdiff1d(touched, change.position)
    place[new] = len(nodes) + np.arange(len(new))
    added, removed = (place[e][:, (place[e] >= 0).all(0)] for e in (change.added, change.removed))
    return np.vstack([positions, np.tile(positions.mean(axis=0), (len(new), 1))]), added, removed


def stress_layout(adjacency: Adjacency) -> np.ndarray:
    """Positions [N, 2] of a connected graph, whose distances follow the hops along edges and to
    some pivot nodes. It starts from pivot MDS (Brandes & Pich 2007), and is linear in the size."""
    count, matrix, random = adjacency.num_nodes, adjacency.to_scipy(), np.random.default_rng(0)
    pivots = random.permutation(count)[:PIVOTS]
    hops = csgraph.dijkstra(matrix, indices=pivots, unweighted=True).T
    centred = hops**2 - np.mean(hops**2, axis=0)
    left, values, _ = np.linalg.svd(centred - centred.mean(axis=1)[:, None], full_matrices=False)
    points = (left[:, :2] * np.sqrt(values[:2])) @ [1, 1j]
    points *= hops.mean() / np.abs(points[:, None] - points[pivots]).mean()
    points += 0.1 * random.standard_normal((count, 2)) @ [1, 1j]

    weights = (hops > 0) * np.sqrt(count / len(pivots)) / np.maximum(hops, 1) ** 2
    total, pulls = weights.sum(axis=1) + adjacency.degree, weights * hops
    source, target = adjacency.arcs
    for _ in range(LAYOUT_STEPS):
        away, along = points[:, None] - points[pivots], points[source] - points[target]
        wanted = weights @ points[pivots] + np.sum(pulls / (abs(away) + 1e-9) * away, axis=1)
        wanted += np.add.reduceat(
            points[target] + along / (abs(along) + 1e-9), adjacency.indptr[:-1]
        )
        points += 0.8 * (wanted / total - points)
    return np.column_stack([points.real, points.imag])
