"""Graphs that list their nodes with attributes: NetworkX's, and the file formats like them."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs import values
from oversmooth_cli.graphs.assemble import (
    Direction,
    all_names,
    assemble,
    check_distinct,
    name_array,
    noted,
)
from oversmooth_cli.graphs.graph import UNLABELLED, Graph, Split
from oversmooth_cli.graphs.readers.fields import (
    FLAGS,
    NODE_FLAGS,
    extras_of,
    with_graph_index,
    with_labels,
)
from oversmooth_cli.graphs.source import Source
from oversmooth_cli.registry import choose

_LABEL_KEYS = ("y", "class", "label", "gt", "club", "community", "category", "group", "value")
_VECTOR_KEYS = ("x", "features", "feat", "feature")
_PART_OF = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "dev": 1, "test": 2}

Attributes = Mapping[Any, Any]


@dataclass(frozen=True, kw_only=True)
class RecordOptions:
    directed: bool | None = None
    name: str | None = None
    label: str | None = None
    features: str | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class Records:
    nodes: Sequence[tuple[Any, Attributes]]
    edges: Iterable[tuple[Any, Any, Any]]  # two node ids, and a weight or None
    is_directed: bool | None
    name_key: str | None = None  # the attribute that holds names, if the ids are not the names
    settings: Attributes = field(default_factory=dict)  # the whole graph's attributes
    unused_edge_keys: Sequence[str] = ()


def records_of(network: Any, name_key: str | None = None) -> Records:
    """From a NetworkX graph."""
    keys = {str(key) for *_, row in islice(network.edges(data=True), 1000) for key in row}
    weight = "Weight" if "weight" not in keys and "Weight" in keys else "weight"
    nodes, edges = list(network.nodes(data=True)), network.edges(data=weight)
    unused = sorted(keys - {weight, "id", "added", "networkx_key"})
    return Records(nodes, edges, network.is_directed(), name_key, network.graph, unused)


def graph_from_records(records: Records, what: str, source: Source | None = None) -> Graph:
    options = source.options(RecordOptions) if source else RecordOptions()
    columns = _Columns(records, what)
    name_key = columns.find(options.name) if options.name else records.name_key
    ids = [node for node, _ in records.nodes]
    names = name_array(columns.take(name_key) if name_key else ids)
    check_distinct(ids, what)
    check_distinct(names.tolist(), what)
    graphs = columns.take_integers("graph")
    # Numbered nodes go in numeric order, as they do in an edge list.
    order = np.argsort(names) if names.dtype.kind == "i" else np.arange(len(ids))
    if graphs is not None:
        order = order[np.argsort(graphs[order], kind="stable")]
    columns.reorder(order)
    arcs, weights = _number_edges(records.edges, [ids[node] for node in order], what)
    direction = Direction(source, options.directed, records.is_directed)
    graph = assemble(names[order], arcs, direction, weights)
    if graphs is not None:
        graph = _grouped(graph, graphs[order], what)
    # `osm rewire` names a score, and then `label` is surely the class.
    is_ours = records.settings.get("score") in ("accuracy", "roc_auc") and "label" in columns.keys
    graph = _labelled(graph, columns, options.label or ("label" if is_ours else None), is_ours)
    graph = _with_rewiring(graph, columns, records.settings)
    features = columns.take_features(options.features)
    if features is not None:
        graph = replace(graph, features=values.as_features(features, what, graph.node_names))
    keys = [key for key in columns.matching(r"split\d*") if _names_sets(columns.peek(key))]
    splits = [split_from_words(_by_item(graph, columns.take(key)), what) for key in keys]
    graph = replace(graph, splits=tuple(split for split in splits if len(split.train)))
    if columns.unused:
        hint = " The options :label=NAME and :features=NAME+NAME take them." if source else ""
        graph = noted(graph, f"Node attributes not used: {', '.join(columns.unused[:12])}.{hint}")
    if records.unused_edge_keys:
        graph = noted(
            graph, f"Edge attributes not used: {', '.join(records.unused_edge_keys[:12])}."
        )
    return graph


class _Columns:
    """Node attributes by name, which remember whether they were used."""

    def __init__(self, records: Records, what: str) -> None:
        self.rows = [attributes for _, attributes in records.nodes]
        self.defaults = records.settings.get("node_default") or {}
        self.what = what
        keys = {key: None for row in (self.defaults, *self.rows) for key in row}
        self.keys = [key for key in keys if isinstance(key, str)]
        self.used = {"id"}

    @property
    def unused(self) -> list[str]:
        return [key for key in self.keys if key not in self.used]

    def reorder(self, order: np.ndarray) -> None:
        self.rows = [self.rows[node] for node in order]

    def find(self, name: str) -> str:
        return choose(f"node attribute of {self.what}:", name, self.keys)

    def matching(self, pattern: str) -> list[str]:
        keys = [key for key in self.unused if re.fullmatch(pattern, key)]
        return sorted(keys, key=lambda key: (len(key), key))

    def peek(self, key: str) -> list[Any]:
        default = self.defaults.get(key)
        return [row.get(key, default) for row in self.rows]

    def take(self, key: str) -> list[Any]:
        self.used.add(key)
        return self.peek(key)

    def take_integers(self, key: str) -> np.ndarray | None:
        is_whole = key in self.keys and all(isinstance(cell, int) for cell in self.peek(key))
        return np.array(self.take(key)) if is_whole else None

    def take_features(self, chosen: str | None) -> np.ndarray | None:
        if chosen:
            keys = [self.find(name) for name in chosen.split("+")]
        else:
            vectors = [key for key in _VECTOR_KEYS if key in self.keys]
            keys = [key for key in vectors if np.ndim(self.peek(key)[0])][:1]
            keys = keys or self.matching(r"(x|f|feat|feature)_?\d+")
        try:
            blocks = [np.array(self.take(key), dtype=np.float64) for key in keys]
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{self.what}: the features ({', '.join(keys[:5])}) are not numbers of the same "
                "length for every node. Correct them, or give --features."
            ) from error
        return np.column_stack(blocks) if blocks else None


def _number_edges(
    edges: Iterable[tuple[Any, Any, Any]], ids: list[Any], what: str
) -> tuple[np.ndarray, np.ndarray | None]:
    number = {node: position for position, node in enumerate(ids)}
    rows = list(iter(edges))
    try:
        arcs = np.array([[number[row[end]] for row in rows] for end in (0, 1)], dtype=np.int64)
    except KeyError as error:
        raise InputError(
            f"{what}: an edge ends at {error}, which is not among its nodes."
        ) from error
    weights = [weight for _, _, weight in rows]
    if all(weight is None or weight == 1 for weight in weights):
        return arcs, None
    try:
        return arcs, np.array([1 if weight is None else weight for weight in weights], np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} has an edge weight that is not a number: {error}.") from error


def _with_rewiring(graph: Graph, columns: _Columns, settings: Attributes) -> Graph:
    """What `osm rewire` stores beside the edges."""
    fields = {key: settings[key] for key in FLAGS if key in settings}
    if settings.get("score") in ("accuracy", "roc_auc"):
        fields |= {key: settings.get(key) for key in ("score", "setup")} | {"format_version": 1}
    fields |= {key: columns.take(key) for key in NODE_FLAGS if key in columns.keys}
    if "alternate" in columns.keys and all(
        str(cell)[:1] == "[" for cell in columns.peek("alternate")
    ):
        ids = list(map(str, all_names(graph).tolist()))
        listed = zip(ids, map(json.loads, columns.take("alternate")), strict=True)
        arcs = [(node, target, None) for node, targets in listed for target in targets]
        fields["alternate_edge_index"] = _number_edges(arcs, ids, columns.what)[0]
    return replace(graph, **extras_of(fields, graph.num_nodes, columns.what))


def _grouped(graph: Graph, graphs: np.ndarray, what: str) -> Graph:
    if (graphs[graph.edge_index[0]] != graphs[graph.edge_index[1]]).any():
        return noted(
            graph, "The node attribute 'graph' was not used: edges run between its values."
        )
    return with_graph_index(graph, np.unique(graphs, return_inverse=True)[1], what)


def _labelled(graph: Graph, columns: _Columns, chosen: str | None, is_ours: bool) -> Graph:
    keys = (
        [columns.find(chosen)] if chosen else [key for key in _LABEL_KEYS if key in columns.unused]
    )
    for key in keys:
        cells = [cell.tolist() if hasattr(cell, "tolist") else cell for cell in columns.peek(key)]
        found = values.text_labels(cells)
        if is_ours and not _spells(found, cells):
            found = values.text_labels(cells, exact=True)
        # Drawing tools keep each node's caption under `label`, and its position under `y`.
        is_caption = found is not None and len(np.unique(found[0])) == len(cells) > 2
        is_position = key == "y" and "x" in columns.keys and not np.ndim(columns.peek("x")[0])
        if not chosen and (found is None or is_caption or is_position):
            continue
        columns.used.add(key)
        if found is not None and graph.graph_index is not None:
            by_graph = found[0][graph.graph_starts[:-1]]
            if np.array_equal(by_graph[graph.graph_index], found[0]):
                found = by_graph, found[1]
        graph = with_labels(graph, found, columns.what)
        return noted(graph, f"Labels are the node attribute {key!r}.") if found else graph
    return graph


def _spells(found: values.Labels | None, cells: list[Any]) -> bool:
    """Whether each cell became a class of that very name, which `NA` and `01` would not."""
    if found is None:
        return False
    labels, names = found
    classes = names or map(str, np.unique(labels[labels != UNLABELLED]).tolist())
    return set(classes) == {str(cell) for cell in cells if cell is not None}


def _names_sets(cells: list[Any]) -> bool:
    return any(str(cell).strip().lower() in _PART_OF for cell in cells)


def _by_item(graph: Graph, cells: list[Any]) -> list[Any]:
    return [cells[node] for node in graph.graph_starts[:-1]] if graph.task == "graph" else cells


def split_from_words(cells: Sequence[Any], what: str) -> Split:
    """From each item's `train`, `validation` or `test`. An item may be in none."""
    words = ["" if cell is None else str(cell).strip().lower() for cell in cells]
    if unknown := set(words) - {*_PART_OF, *values.NO_LABEL, "none", "unused"}:
        raise InputError(f"{what}: {min(unknown)!r} is no set. Write train, validation or test.")
    parts = np.array([_PART_OF.get(word, -1) for word in words])
    train, validation, test = (parts == part for part in range(3))
    held_out, tested = (mask if mask.any() else None for mask in (validation, test))
    return values.as_splits(train, held_out, tested, len(parts), what)[0]
