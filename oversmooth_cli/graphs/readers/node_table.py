"""Features and labels from a file or an array, with the nodes' names where it has them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.files import reading
from oversmooth_cli.graphs import values
from oversmooth_cli.graphs.assemble import name_array
from oversmooth_cli.graphs.readers import detect, fields, npz
from oversmooth_cli.graphs.readers.layout import SAMPLE_ROWS, column_key
from oversmooth_cli.graphs.readers.names import merge_look_alikes
from oversmooth_cli.graphs.readers.node_columns import (
    LABEL_NAMES,
    ROW_NUMBERS,
    SURE_IDS,
    NodeOptions,
    holds_text,
    read_named_table,
)
from oversmooth_cli.graphs.readers.table import MISSING, Table
from oversmooth_cli.graphs.source import Source

_MAYBE_NO_LABEL = ("unknown", "unlabeled", "unlabelled", "none", "missing")


@dataclass(frozen=True)
class Rows:
    """Values for nodes, not yet matched to a graph's."""

    what: str
    values: np.ndarray
    names: np.ndarray | None = None
    source: Source | None = None
    numbering: str | None = None
    class_names: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()
    column: int | None = None  # where a table's labels stand, and under which title
    title: str = ""


def read_labels(given: Any, nodes: np.ndarray) -> Rows:
    rows, table, columns, options = _open(given, nodes, "labels", fields.LABEL_KEYS)
    if table is None:
        found = values.as_labels(rows.values)
    else:
        column = _label_column(table, columns, options.column)
        found = values.text_labels(_label_cells(table, column, options), options.exact)
        note = f"Labels are the column {table.title(column)} of {table.source.path.name}."
        notes = (*rows.notes, note) if columns[1:] else rows.notes
        title = table.header[column] if table.header else ""
        rows = replace(rows, column=column, title=title, notes=notes)
    if found is None:
        raise InputError(
            f"{rows.what} holds fractions or several labels a node, and osm trains classifiers. "
            "Give one class a node, as a whole number or text."
        )
    return replace(rows, values=found[0], class_names=found[1])


def read_features(given: Any, nodes: np.ndarray, labels: Rows | None) -> Rows:
    rows, table, columns, options = _open(given, nodes, "features", fields.FEATURE_KEYS)
    if table is not None:
        # A label among the features would make every score perfect.
        left_out = table.named(tuple(name for name in LABEL_NAMES if name != "y"))
        left_out += table.named(("y",)) if not table.named(("x",)) else []
        if labels and labels.source and labels.source.path.samefile(table.source.path):
            left_out.append(labels.column or 0)
        if labels and column_key(labels.title).strip("0123456789"):
            left_out += table.named((column_key(labels.title),))
        left_out += table.named((*SURE_IDS, *ROW_NUMBERS[1:], "split"))
        left_out += table.named(("trainmask", "valmask", "testmask"))
        left_out += [table.find(name) for name in (options.drop or "").split("+") if name]
        left_out = [one for one in columns if one in left_out or holds_text(table, one)]
        used = [
            table.numbers(column, way_out=f"drop={column + 1}")
            for column in sorted(set(columns) - set(left_out))
        ]
        rows = replace(rows, values=np.array(used).T if used else np.empty((len(table), 0)))
        if left_out:
            titles = ", ".join(map(table.title, left_out[:12]))
            note = f"Columns of {table.source.path.name} that are not features: {titles}."
            rows = replace(rows, notes=(*rows.notes, note))
    features = values.as_features(rows.values, rows.what, rows.names)
    if features is None:
        raise InputError(f"{rows.what} has no column of numbers. Give a row of numbers a node.")
    return replace(rows, values=features)


def _open(
    given: Any, nodes: np.ndarray, kind: str, keys: tuple[str, ...]
) -> tuple[Rows, Table | None, list[int], NodeOptions]:
    if isinstance(given, Mapping):
        listed = [values.to_numpy(cell).tolist() for cell in given.values()]
        rows = Rows(f"`{kind}`", values.to_numpy(listed), name_array(given))
        return rows, None, [], NodeOptions()
    if not isinstance(given, str | Path):
        return Rows(f"`{kind}`", values.to_numpy(given)), None, [], NodeOptions()
    source = Source.parse(given)
    path, options = source.path, source.options(NodeOptions)
    rows = Rows(str(path), np.empty(0), source=source, numbering=options.rows)
    with reading(path, f"node {kind}"):
        if file_kind := detect.binary_kind(path):
            array, names = _stored_array(path, file_kind, (options.column or "", *keys))
            return replace(rows, values=array, names=names), None, [], options
        table, names, columns = read_named_table(source, options, nodes)
    return replace(rows, names=names, notes=table.notes), table, columns, options


def _stored_array(path: Path, kind: str, keys: tuple[str, ...]) -> tuple[np.ndarray, Any]:
    if kind == detect.TORCH:
        from oversmooth_cli.graphs.torch_file import load_torch_file

        content = load_torch_file(path, data_as_dict=True)
        content = content.to_dict() if hasattr(content, "to_dict") else content
    else:
        content = npz.read_arrays(path)
        if npz.is_sparse_matrix(content):
            content = npz.read_sparse_matrix(path, content)
    if not isinstance(content, dict):
        return values.to_numpy(content), None
    array = next(iter(content.values())) if len(content) == 1 else fields.first_of(content, *keys)
    if array is None:
        held = ", ".join(list(content)[:8])
        raise InputError(f"{path} holds several arrays ({held}). Write {path}:column=NAME")
    names = content.get("node_names")
    return values.to_numpy(array), None if names is None else name_array(values.to_numpy(names))


def _label_cells(table: Table, column: int, options: NodeOptions) -> list[str]:
    encoded = table.columns[column].dictionary_encode().combine_chunks()
    texts = encoded.dictionary.to_numpy(zero_copy_only=False)
    if options.missing is not None:
        texts = np.where(texts == options.missing, "", texts)
    if not options.exact:
        texts = texts[merge_look_alikes(texts)]
        _check_spellings(texts.tolist(), table.source)
    return list(texts[np.asarray(encoded.indices)])


def _check_spellings(labels: list[str], source: Source) -> None:
    """Ask about labels that may be no class of their own."""
    spelling: dict[str, str] = {}
    for text in labels:
        other = spelling.setdefault(text.casefold().rstrip("."), text)
        if other != text and len(text) > 1 and text.lower() not in MISSING:
            cause = f"the labels {other!r} and {text!r} may be one class. Unless you correct that"
            raise source.ambiguous(cause, "exact=true")
    doubtful = [text for text in labels if text.lower() in _MAYBE_NO_LABEL]
    if {text.removesuffix(".0").lstrip("+") for text in labels if text} == {"-1", "0", "1"}:
        doubtful = [text for text in labels if text.startswith("-")]
    elif "NA" in labels and all(re.fullmatch("[A-Z]{2,5}|", text) for text in labels):
        doubtful = ["NA"] if any(len(text) == 2 and text != "NA" for text in labels) else doubtful
    if doubtful:
        cause = f"the label {doubtful[0]!r} may be a class, or mark a node that has none"
        raise source.ambiguous(cause, "exact=true", f"missing={doubtful[0]}")


def _label_column(table: Table, columns: list[int], chosen: str | None) -> int:
    if chosen is not None:
        return table.find(chosen)
    # Gephi keeps each node's caption under Label.
    named = [
        column
        for column in table.named(LABEL_NAMES)
        if column in columns and len(table.columns[column].unique()) < len(table)
    ]
    texts = [column for column in columns if holds_text(table, column)]
    discrete = [
        column
        for column in columns
        if values.text_labels(table.columns[column][:SAMPLE_ROWS].to_pylist()) is not None
    ]
    for found in (columns, named[:1], discrete, texts if table.header is None else []):
        if len(found) == 1:
            return found[0]
    titles = ", ".join(map(table.title, list(dict.fromkeys(texts + discrete + columns))[:8]))
    raise table.source.ambiguous(f"several columns ({titles}) may hold the labels", "column=NAME")
