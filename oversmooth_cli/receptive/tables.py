"""The tables and the figure of a receptive-field report."""

from collections.abc import Mapping

import numpy as np

from oversmooth_cli.figures import Figure, Lines, Series
from oversmooth_cli.graphs.edge_sets import edge_keys
from oversmooth_cli.graphs.graph import UNLABELLED, Graph
from oversmooth_cli.receptive.estimate import Estimate
from oversmooth_cli.receptive.localisation import Localisation, Sensitivity, shortest_path
from oversmooth_cli.receptive.rings import rings_around
from oversmooth_cli.report import Row, Table

SHOWN = (
    "hop",
    "size",
    "coverage",
    "overlap",
    "same_label",
    "walk_mass",
    "probe_score",
    "influence",
)
ALWAYS_GIVEN = ("probe_score", "additive_score", "smoothed_score")
MOST_MEMBERS = 30


def hops_table(columns: Mapping[str, Estimate], hops: int) -> Table:
    """`x_margin` is half the 95% interval of `x`."""
    rows: list[Row] = []
    for hop in range(hops + 1):
        row: Row = {"hop": hop} | dict.fromkeys([*SHOWN[1:-1], *ALWAYS_GIVEN])
        row |= {name: _at(each.value, hop) for name, each in columns.items()}
        for name, each in columns.items():
            row[f"{name}_margin"] = _at(each.margin, hop)
        rows.append(row)
    shown = [name for name in SHOWN if any(row.get(name) is not None for row in rows)]
    if columns["size"].margin.any():
        shown.insert(2, "size_margin")
    return Table(rows, "By hop", trend=True, shown=shown)


def influence_table(local: Localisation) -> Table:
    walks = np.where(local.walk_share > 0, local.walk_share, np.nan)
    columns = {
        "influence": local.share.value,
        "walk_share": local.walk_share,
        "relative_influence": local.share.value / walks,
        "jacobian": local.observed,
        "jacobian_bound": local.bound,
    }
    last = max([local.reach or 0, *np.flatnonzero(local.walk_share > 0)])
    rows = [
        {"hop": hop} | {name: _at(values, hop) for name, values in columns.items()}
        for hop in range(last + 1)
    ]
    return Table(rows, "The model's influence against the graph's walks", trend=True)


def outliers_table(
    graph: Graph, model: Sensitivity, local: Localisation, curvature: np.ndarray | None
) -> Table:
    """Each far node with the edge of lowest curvature on its path to the node it influences."""
    rows = []
    keys = None if curvature is None else edge_keys(graph.adjacency.edges)
    for outlier in local.outliers:
        influence = model.matrix[[np.searchsorted(model.centres, outlier.centre)]].toarray()[0]
        path = shortest_path(graph.adjacency, outlier, influence)
        names = graph.names_of(path)
        row = {"node": names[-1], "far_node": names[0], "hop": outlier.hop}
        row |= {"influence": outlier.share, "times_median": outlier.times_median}
        row |= {"times_walk": outlier.times_walk, "u": None, "v": None, "curvature": None}
        if curvature is not None and keys is not None:
            along = curvature[np.searchsorted(keys, edge_keys(np.stack([path[:-1], path[1:]])))]
            at = int(along.argmin())
            row |= {"u": names[at], "v": names[at + 1], "curvature": float(along[at])}
        rows.append(row | {"path": names})
    title = "Far nodes of outlying influence, and the tightest edge (u, v) on the way"
    return Table(rows, title, shown=[name for name in rows[0] if name != "path"] if rows else ())


def members_table(graph: Graph, node: int, hops: int, model: Sensitivity | None) -> Table:
    """The nodes of one ball that weigh most."""
    nodes, distance, mass = rings_around(graph.adjacency, np.array([node]), hops, hops).ball(0)
    columns = {"hop": distance, "degree": graph.adjacency.degree[nodes], "walk_mass": mass}
    if graph.labels is not None and graph.task == "node":
        names = np.array([*(graph.class_names or range(graph.num_classes)), None], dtype=object)
        columns["label"] = names[np.where(graph.labels == UNLABELLED, -1, graph.labels)[nodes]]
    weight = mass
    if model is not None and 0 < model.matrix.sum() < np.inf:
        weight = columns["influence"] = model.matrix.toarray()[0, nodes] / model.matrix.sum()
    order = np.argsort(-weight, kind="stable")[:MOST_MEMBERS]
    listed = {"node": graph.names_of(nodes[order])}
    listed |= {name: values[order].tolist() for name, values in columns.items()}
    rows = [dict(zip(listed, values, strict=True)) for values in zip(*listed.values(), strict=True)]
    return Table(rows, f"The {len(rows)} heaviest of the {len(nodes):,} nodes in the ball")


def hops_figure(
    columns: Mapping[str, Estimate], local: Localisation | None, metric: str, name: str
) -> Figure:
    def lines(**labels: str) -> list[Series]:
        return [_series(label, columns[key]) for key, label in labels.items() if key in columns]

    weights = lines(walk_mass="walk mass")
    if local is not None:
        hops = np.arange(len(local.walk_share))
        weights = [
            _series("influence", local.share),
            Series("walk of as many steps", hops, local.walk_share),
        ]
    panels = [
        Lines("Growth", "hop", "nodes", lines(size="ball", ring="ring"), log_y=True),
        Lines("Influence" if local else "Walk mass", "hop", "share from the ring", weights),
    ]
    scores = lines(
        probe_score="rings jointly", additive_score="rings apart", smoothed_score="smoothing"
    )
    if scores:
        panels.append(Lines("Probe score", "hop", f"held-out {metric.replace('_', ' ')}", scores))
    return Figure(f"Receptive field of {name}", panels, caption="Bands are 95% intervals.")


def _series(label: str, estimate: Estimate) -> Series:
    value, margin = estimate.value, estimate.margin
    band = (np.maximum(value - margin, 0), value + margin) if margin.any() else (None, None)
    return Series(label, np.arange(len(value)), value, *band)


def _at(values: np.ndarray, hop: int) -> float | None:
    return float(values[hop]) if hop < len(values) and np.isfinite(values[hop]) else None
