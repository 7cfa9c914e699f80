"""Named arrays, as an `.npz` or a PyG `Data` holds them, to a Graph and back."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs import values
from oversmooth_cli.graphs.assemble import (
    Direction,
    assemble,
    check_distinct,
    name_array,
    noted,
    unless_positions,
)
from oversmooth_cli.graphs.graph import Graph, Split
from oversmooth_cli.graphs.source import Source
from oversmooth_cli.limits import check_limit
from oversmooth_cli.registry import choose

FORMAT_VERSION = 1
FEATURE_KEYS = ("node_features", "x", "features", "node_feat", "feat")
LABEL_KEYS = ("node_labels", "y", "labels", "label")

NODE_FLAGS = ("is_root", "is_virtual")
FLAGS = ("fully_adjacent_last", "fully_adjacent_by_component", "propagates_weights")
_PARTS = {"train": ("train",), "validation": ("val", "valid", "validation"), "test": ("test",)}

Fields = Mapping[str, Any]


def arrays_of(graph: Graph) -> dict[str, np.ndarray]:
    """All of a graph as arrays that need no pickle: the inverse of `graph_from_fields`."""
    names = graph.node_names
    fields = {
        "format_version": FORMAT_VERSION,
        "node_features": graph.features,
        "node_labels": graph.labels,
        "node_names": names.astype(str) if names is not None and names.dtype == object else names,
        "setup": json.dumps(dict(graph.setup)) if graph.setup else None,
    }
    same = ("num_nodes", "edge_index", "task", "score", "graph_index", "class_names")
    by_arc = ("edge_weight", "edge_attr", "alternate_edge_index")
    fields |= {key: getattr(graph, key) for key in (*same, *by_arc, *NODE_FLAGS, *FLAGS)}
    for part, spellings in _PARTS.items() if graph.splits else ():
        masks = np.zeros((len(graph.splits), count_items(graph)), dtype=bool)
        for mask, split in zip(masks, graph.splits, strict=True):
            mask[getattr(split, part)] = True
        fields[f"{spellings[0]}_masks"] = masks
    return {key: np.asarray(value) for key, value in fields.items() if value is not None}


def count_items(graph: Graph) -> int:
    """How many things have a label and a place in a split."""
    return graph.num_graphs if graph.task == "graph" else graph.num_nodes


def first_of(fields: Fields, *keys: str) -> Any:
    return next((value for key in keys if (value := fields.get(key)) is not None), None)


def graph_from_fields(
    fields: Fields, what: str, source: Source | None = None, directed: bool | None = None
) -> Graph:
    """`edge_index` is arcs as given, which is PyG's rule; `edges` lists an undirected graph."""
    if _scalar(fields, "format_version", 0) > FORMAT_VERSION:
        raise InputError(f"{what} was written by a later osm. Upgrade oversmooth-cli.")
    key = next((key for key in ("edge_index", "edges") if key in fields), None)
    if key is None:
        held = ", ".join(map(str, list(fields)[:8])) or "nothing"
        raise InputError(f"{what} holds no edge_index or edges, but {held}. Name a graph file.")
    arcs = values.as_arcs(fields[key], f"{key} in {what}", rows_are_edges=key == "edges")
    features = first_of(fields, *FEATURE_KEYS)
    features = None if features is None else values.as_features(features, what)
    labels = first_of(fields, *LABEL_KEYS)
    graph_index = first_of(fields, "graph_index", "batch")
    count = _count_nodes(fields, arcs, features, graph_index, labels)
    values.check_indices(arcs, count, f"{key} in {what}")
    graph = assemble(
        count,
        arcs,
        Direction(source, directed, declared=key == "edge_index"),
        _sized(fields, "edge_weight", arcs.shape[1], what, flat=True),
        _sized(fields, "edge_attr", arcs.shape[1], what),
    )
    if features is not None:
        _check_length(features, count, "the features", what)
    graph = replace(graph, features=features, **extras_of(fields, count, what))
    if graph_index is not None:
        graph = with_graph_index(graph, values.as_integers(graph_index, what), what)
    if labels is not None:
        graph = with_labels(graph, values.as_labels(labels), what, _setting(fields, "task", None))
    if (class_names := fields.get("class_names")) is not None:
        graph = replace(graph, class_names=tuple(map(str, class_names)))
    return replace(graph, splits=splits_from_fields(fields, count_items(graph), what))


def _scalar(fields: Fields, key: str, default: Any) -> Any:
    return default if (value := fields.get(key)) is None else values.to_numpy(value).item()


def _setting(fields: Fields, key: str, default: Any) -> Any:
    """In other people's files these names may mean anything."""
    return _scalar(fields, key, default) if "format_version" in fields else default


def _count_nodes(
    fields: Fields, arcs: np.ndarray, features: Any, graph_index: Any, labels: Any
) -> int:
    count = _scalar(fields, "num_nodes", None)
    if count is None:
        count = int(arcs.max(initial=-1)) + 1
        by_node = [
            one for one in (features, graph_index, fields.get("node_names")) if one is not None
        ]
        if by_node:
            count = len(by_node[0])
        elif labels is not None and len(getattr(labels, "shape", ())):
            count = max(count, len(labels))
    check_limit(
        "nodes", count, "Number the nodes from 0, or use an edge list, where ids are names."
    )
    return int(count)


def _check_length(array: np.ndarray, count: int, key: str, what: str) -> None:
    if array.shape[:1] != (count,):
        raise InputError(
            f"{what}: the shape of {key} is {list(array.shape)}, where {count:,} rows are needed. "
            "Check that the arrays belong together."
        )


def _sized(fields: Fields, key: str, count: int, what: str, flat: bool = False) -> Any:
    if (value := fields.get(key)) is None:
        return None
    array = values.to_numpy(value)
    array = array.reshape(-1) if flat else array
    _check_length(array, count, key, what)
    return array


def extras_of(fields: Fields, count: int, what: str) -> dict[str, Any]:
    """The Graph fields that only files written by `osm rewire` are likely to hold."""
    extras: dict[str, Any] = {
        # A batch has one for each of its graphs.
        flag: bool(values.to_numpy(fields.get(flag, False)).any())
        for flag in FLAGS
    }
    extras["score"] = choose(
        "score", _setting(fields, "score", "accuracy"), ("accuracy", "roc_auc")
    )
    extras["setup"] = dict(json.loads(_setting(fields, "setup", "{}")))
    for key in NODE_FLAGS:
        if (flags := _sized(fields, key, count, what, flat=True)) is not None:
            extras[key] = flags.astype(bool)
    if (listed := fields.get("node_names")) is not None:
        names = name_array(listed.tolist() if hasattr(listed, "tolist") else listed)
        _check_length(names, count, "node_names", what)
        check_distinct(names.tolist(), what)
        extras["node_names"] = unless_positions(names)
    if (alternate := fields.get("alternate_edge_index")) is not None:
        extras["alternate_edge_index"] = values.as_arcs(alternate, what)
        values.check_indices(extras["alternate_edge_index"], count, what)
    return extras


def with_graph_index(graph: Graph, graph_index: np.ndarray, what: str) -> Graph:
    _check_length(graph_index, graph.num_nodes, "the nodes' graph numbers", what)
    steps = np.diff(graph_index, prepend=-1)
    if graph_index.ndim != 1 or not np.isin(steps, (0, 1)).all() or graph_index[0]:
        raise InputError(
            f"{what}: list the nodes graph by graph, in order and with no graph empty."
        )
    if (graph_index[graph.edge_index[0]] != graph_index[graph.edge_index[1]]).any():
        raise InputError(f"{what} has edges between different graphs. Check its node numbers.")
    if not graph_index[-1]:
        return graph
    return replace(graph, graph_index=graph_index, task="graph")


def with_labels(
    graph: Graph, found: values.Labels | None, what: str, task: str | None = None
) -> Graph:
    """Labels for the nodes or for the graphs, by their number."""
    if found is None or len(found[0]) == 1:
        return noted(graph, f"The targets in {what} are not one class an item, and were not used.")
    labels, class_names = found
    is_by_graph = graph.graph_index is not None and len(labels) == graph.num_graphs
    is_by_graph &= task != "node"
    if not is_by_graph:
        _check_length(labels, graph.num_nodes, "the labels", what)
    return replace(
        graph, labels=labels, class_names=class_names, task="graph" if is_by_graph else "node"
    )


def splits_from_fields(fields: Fields, count: int, what: str) -> tuple[Split, ...]:
    forms = ("{}_masks", "{}_mask", "{}_idx", "idx_{}", "{}_index", "{}")
    train, validation, test = (
        first_of(fields, *(form.format(word) for form in forms for word in spellings))
        for spellings in _PARTS.values()
    )
    is_absent = train is None or isinstance(train, bool | str)
    return () if is_absent else values.as_splits(train, validation, test, count, what)
