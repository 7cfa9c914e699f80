"""Splits from a file: Errica et al.'s JSON, lists of names, masks, or a table of nodes and sets."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.files import reading
from oversmooth_cli.graphs.graph import Graph, Split
from oversmooth_cli.graphs.readers import detect
from oversmooth_cli.graphs.readers.content import as_utf8, read_bytes
from oversmooth_cli.graphs.readers.fields import count_items, splits_from_fields
from oversmooth_cli.graphs.source import Source


def read_splits(given: str | Path, graph: Graph) -> tuple[Split, ...]:
    source = Source.parse(given)
    path, count = source.path, count_items(graph)
    names = graph.node_names if graph.task == "node" else None
    with reading(path, "a split"):
        kind = detect.binary_kind(path)
        if kind is not None:
            if names is not None and not np.array_equal(names, np.arange(count) + 1):
                raise InputError(
                    f"{path} has no node names, and the graph's are not row numbers. "
                    "Give a CSV with the columns node and split."
                )
            splits = splits_from_fields(_stored_fields(path, kind), count, str(path))
        elif ".json" in path.name.lower():
            splits = _from_json(path, count, names)
        else:
            splits = _from_table(source, np.arange(count) if names is None else names)
    if not splits:
        raise InputError(f"{path} holds no training set. Give it train, validation and test sets.")
    return splits


def _stored_fields(path: Path, kind: str) -> Any:
    from oversmooth_cli.graphs.readers import npz, pyg

    if kind == detect.NUMPY:
        return npz.read_arrays(path)
    return pyg.fields_of(pyg.load_torch_file(path, data_as_dict=True), str(path))


def _from_json(path: Path, count: int, names: np.ndarray | None) -> tuple[Split, ...]:
    document = json.loads(as_utf8(read_bytes(path), path))
    splits: tuple[Split, ...] = ()
    for fold in document if isinstance(document, list) else [document]:
        parts = fold | fold.get("model_selection", [{}])[0]
        fields = {
            key: items if names is None or "mask" in key else _numbers(items, names, path)
            for key, items in parts.items()
            if key != "model_selection" and isinstance(items, list)
        }
        splits += splits_from_fields(fields, count, str(path))
    return splits


def _numbers(items: Any, names: np.ndarray, path: Path) -> np.ndarray:
    from oversmooth_cli.graphs.readers.names import match_names

    texts = np.array([str(item) for item in items], dtype=object)
    numbers = match_names(texts, names)
    if (numbers < 0).any():
        raise InputError(
            f"{path} names {texts[numbers < 0][0]!r}, which is not in the graph. "
            "Check that they belong together."
        )
    return numbers


def _from_table(source: Source, names: np.ndarray) -> tuple[Split, ...]:
    from oversmooth_cli.graphs.readers.node_columns import NodeOptions, read_named_table
    from oversmooth_cli.graphs.readers.records import split_from_words

    options = source.options(NodeOptions)
    table, listed, columns = read_named_table(source, options, names)
    if listed is None:
        raise InputError(f"{source.path} has no node names. Give the columns node and split.")
    numbers = _numbers(listed, names, source.path)
    if len(np.unique(numbers)) < len(numbers):
        raise InputError(f"{source.path} lists some nodes twice. Put each node in one set.")
    named = [column for column in columns if table.title(column).lower().startswith("split")]
    splits = []
    for column in [table.find(options.column)] if options.column else named or columns:
        cells = np.full(len(names), "", dtype=object)
        cells[numbers] = table.columns[column].to_pylist()
        splits.append(split_from_words(cells.tolist(), str(source.path)))
    return tuple(splits)
