"""GraphML, a line at a time: NetworkX's writer would first build a tree of every feature."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.assemble import all_names
from oversmooth_cli.graphs.graph import UNLABELLED, Graph
from oversmooth_cli.graphs.readers.fields import FLAGS, count_items
from oversmooth_cli.graphs.writers.listing import Listing, Marker, listing_of

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TYPES = {bool: "boolean", int: "long", float: "double", str: "string"}

# An attribute's value for each node, with None where a node has none.
Columns = dict[str, list[Any]]


def write(graph: Graph, is_added: Marker, stream: BinaryIO, suffix: str) -> list[str]:
    names = list(map(str, all_names(graph).tolist()))
    if unfit := next(filter(_NOT_XML.search, chain(names, graph.class_names or ())), None):
        raise InputError(f"XML cannot hold the name {unfit!r}. Write a .csv or .npz.")
    listing, ids = listing_of(graph), list(map(quoteattr, names))
    columns = _columns(graph, names)
    lines = chain(
        _head(graph, columns, listing),
        _nodes(graph, ids, columns),
        _edges(listing, ids, is_added(listing.arcs)),
        ["</graph>\n</graphml>\n"],
    )
    stream.writelines(map(str.encode, lines))
    return ["edge attributes"] if graph.edge_attr is not None else []


def _columns(graph: Graph, names: list[str]) -> Columns:
    """A graph's label and split stand on each of its nodes."""
    is_by_graph = graph.task == "graph" and graph.graph_index is not None
    item = graph.graph_index if is_by_graph else np.arange(graph.num_nodes)
    arrays = {"graph": graph.graph_index, "is_root": graph.is_root, "is_virtual": graph.is_virtual}
    columns = {key: array.tolist() for key, array in arrays.items() if array is not None}
    if graph.labels is not None:
        classes = graph.class_names or range(graph.num_classes)
        labels = graph.labels[item].tolist()
        columns["label"] = [None if label == UNLABELLED else classes[label] for label in labels]
    for number, split in enumerate(graph.splits):
        words = np.full(count_items(graph), None)
        for word, items in vars(split).items():
            words[items] = word
        columns[f"split{number or ''}"] = words[item].tolist()
    if graph.alternate_edge_index is not None:
        targets: list[list[str]] = [[] for _ in names]
        for source, target in graph.alternate_edge_index.T.tolist():
            targets[source].append(names[target])
        columns["alternate"] = list(map(json.dumps, targets))
    return columns


def _head(graph: Graph, columns: Columns, listing: Listing) -> Iterator[str]:
    settings: dict[str, Any] = {flag: True for flag in FLAGS if getattr(graph, flag)}
    settings |= {"score": graph.score} if graph.labels is not None else {}
    settings |= {"setup": json.dumps(dict(graph.setup))} if graph.setup else {}
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    yield from (_key("graph", key, value) for key, value in settings.items())
    for key, cells in columns.items():
        yield _key("node", key, next((cell for cell in cells if cell is not None), ""))
    for column in range(0 if graph.features is None else graph.features.shape[1]):
        yield _key("node", f"x{column}", 0.0, "<default>0</default>")
    if listing.weights is not None:
        yield _key("edge", "weight", 0.0)
    yield _key("edge", "added", False)
    yield f'<graph edgedefault="{"directed" if listing.is_directed else "undirected"}">\n'
    yield from (_data(key, value) + "\n" for key, value in settings.items())


def _nodes(graph: Graph, ids: list[str], columns: Columns) -> Iterator[str]:
    for node, quoted in enumerate(ids):
        cells = [_data(key, column[node]) for key, column in columns.items()]
        if graph.features is not None:
            row = graph.features[node]
            held = zip(np.flatnonzero(row).tolist(), row[row != 0].tolist(), strict=True)
            cells += [f'<data key="x{column}">{value:.9g}</data>' for column, value in held]
        yield f"<node id={quoted}>{''.join(cells)}</node>\n"


def _edges(listing: Listing, ids: list[str], added: np.ndarray) -> Iterator[str]:
    marks = [_data("added", False), _data("added", True)]
    weights = None if listing.weights is None else listing.weights.tolist()
    for row, (u, v, mark) in enumerate(zip(*listing.arcs.tolist(), added.tolist(), strict=True)):
        weight = "" if weights is None else f'<data key="weight">{weights[row]:.9g}</data>'
        yield f"<edge source={ids[u]} target={ids[v]}>{weight}{marks[mark]}</edge>\n"


def _key(owner: str, key: str, sample: Any, default: str = "") -> str:
    kind = _TYPES[type(sample)]
    return f'<key id="{key}" for="{owner}" attr.name="{key}" attr.type="{kind}">{default}</key>\n'


def _data(key: str, value: Any) -> str:
    if value is None:
        return ""
    text = escape(value, {"\r": "&#13;"}) if isinstance(value, str) else json.dumps(value)
    return f'<data key="{key}">{text}</data>'
