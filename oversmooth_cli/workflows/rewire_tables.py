"""The numbers of the report of `osm rewire`."""

from typing import Any

import numpy as np

from oversmooth_cli.curvature.compute import EdgeValues
from oversmooth_cli.curvature.label_mixing import LabelMixing
from oversmooth_cli.curvature.laplacian import Estimate
from oversmooth_cli.graphs.graph import UNLABELLED, Graph
from oversmooth_cli.report import Row, Table
from oversmooth_cli.rewiring.survey import Change, Survey

QUANTILES = {"min": 0, "p10": 0.1, "median": 0.5, "p90": 0.9, "max": 1}


def summary(before: Survey, change: Change | None, mixing: LabelMixing | None) -> Row:
    """Each figure, followed by its standard error if it is estimated and by its value after."""
    graph = before.graph
    row: Row = {"graphs": graph.num_graphs} if graph.num_graphs > 1 else {}
    stages = {"": _figures(before)} | ({"_after": _figures(change.after)} if change else {})
    for name in dict.fromkeys(name for figures in stages.values() for name in figures):
        for suffix, figures in stages.items():
            value = figures.get(name, figures["diameter"] if name == "diameter_at_most" else None)
            value, error = value if isinstance(value, Estimate) else (value, 0)
            row |= {name + suffix: value} | ({f"{name}{suffix}_std": error} if error else {})
    if change:
        row |= {"added": change.num_added, "removed": change.removed.shape[1]}
    if graph.task == "node" and graph.labels is not None:
        row["tight_mixing"] = mixing and mixing.low_share
        row["other_mixing"] = mixing and mixing.other_share
        row["mixing_p_value"] = mixing and mixing.p_value
        if change:
            row["added_mixing"] = mixing_share(change.after.graph, change.added)
    return row


def _figures(survey: Survey) -> dict[str, Any]:
    figures = vars(survey.connectivity) | {"spectral_gap": survey.connectivity.spectral_gap.value}
    if figures["diameter_at_most"] == figures["diameter"]:
        del figures["diameter_at_most"]
    if survey.values and survey.adjacency.num_edges:
        figures["tightest"] = float(survey.ranking.values[survey.tightest(1)[0]])
    return figures


def mixing_share(graph: Graph, edges: np.ndarray) -> float | None:
    """The share of labelled edges that join different classes."""
    if graph.task != "node" or graph.labels is None:
        return None
    ends = graph.labels[edges]
    ends = ends[:, (ends != UNLABELLED).all(axis=0)]
    return float(np.mean(ends[0] != ends[1])) if ends.size else None


def tables(before: Survey, change: Change | None, count: int | None) -> dict[str, Table]:
    stages = {"before": before} | ({"after": change.after} if change else {})
    spread = [
        {"curvature": name}
        | ({"stage": stage} if change else {})
        | _spread(survey.values[name].values)
        for name in before.values
        for stage, survey in stages.items()
        if survey.values and survey.adjacency.num_edges
    ]
    found = {"edges": Table(_edge_rows(before, count), "Tightest edges")}
    if change:
        rows = _edge_rows(change.after, count) if change.after.values else []
        found["edges_after"] = Table(rows, "Tightest edges after rewiring")
    found["distribution"] = Table(spread, "Distribution over all edges")
    if change:
        found["changes"] = Table(_change_rows(change, count), "Edges added and removed", shown=())
    return found


def _spread(values: np.ndarray) -> Row:
    quantiles = np.quantile(values, list(QUANTILES.values())).tolist()
    return dict(zip(QUANTILES, quantiles, strict=True)) | {"negative": negative_share(values)}


def negative_share(values: np.ndarray) -> float:
    return float(np.mean(values < -1e-12))


def _edge_rows(survey: Survey, count: int | None) -> list[Row]:
    graph, chosen = survey.graph, survey.tightest(count)
    u, v = survey.adjacency.edges[:, chosen]
    columns = {"u": graph.names_of(u), "v": graph.names_of(v)}
    for name, measure in survey.values.items():
        columns |= _value_columns(name, measure, chosen)
    if "resistance" in survey.values:
        component = survey.adjacency.component
        volume = np.bincount(component, survey.adjacency.degree)[component[u]]
        columns |= _value_columns("commute_time", survey.values["resistance"], chosen, volume)
    if graph.graph_index is not None:
        columns["graph"] = graph.graph_index[u].tolist()
    if graph.task == "node" and graph.labels is not None:
        one, other = graph.labels[u], graph.labels[v]
        is_known = (one != UNLABELLED) & (other != UNLABELLED)
        columns["same_label"] = np.where(is_known, one == other, np.array(None)).tolist()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _value_columns(
    name: str, measure: EdgeValues, chosen: np.ndarray, scale: Any = 1
) -> dict[str, list[Any]]:
    arrays = {name: measure.values, f"{name}_std": measure.error}
    return {key: (scale * a[chosen]).tolist() for key, a in arrays.items() if a is not None}


def _change_rows(change: Change, count: int | None) -> list[Row]:
    names = change.after.graph.names_of
    return [
        {"u": u, "v": v, "change": word}
        for word, edges in (("added", change.added), ("removed", change.removed))
        for u, v in zip(names(edges[0, :count]), names(edges[1, :count]), strict=True)
    ]
