"""Features and labels from a file or an array, with the nodes' names where it has them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow.compute as pc

from oversmooth_cli.errors import InputError
from oversmooth_cli.files import reading
from oversmooth_cli.graphs import values
from oversmooth_cli.graphs.assemble import name_array
from oversmooth_cli.graphs.readers import detect, fields, npz
from oversmooth_cli.graphs.readers.content import read_bytes
from oversmooth_cli.graphs.readers.layout import SAMPLE_ROWS, column_key, is_number
from oversmooth_cli.graphs.readers.names import match_names, merge_look_alikes, read_names
from oversmooth_cli.graphs.readers.table import MISSING, Table, TableOptions, read_table
from oversmooth_cli.graphs.source import Source

_SURE_IDS = ("node", "nodeid", "nodename", "id", "vertex", "vertexid", "graphid", "unnamed0")
ID_NAMES = (*_SURE_IDS[:-1], "name", "graph", "index", "idx", "unnamed0")
LABEL_NAMES = ("label", "labels", "class", "classlabel", "nodelabel", "y", "target", "category")


@dataclass(frozen=True, kw_only=True)
class NodeOptions(TableOptions):
    id: str | None = None
    column: str | None = None
    drop: str | None = None
    rows: Literal["from-0", "from-1", "in-order"] | None = None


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
    column: int | None = None


def read_labels(given: Any, nodes: np.ndarray) -> Rows:
    rows, table, columns, options = _open(given, nodes, "labels", fields.LABEL_KEYS)
    if table is None:
        found = values.as_labels(rows.values)
    else:
        column = _label_column(table, columns, options.column)
        found = values.text_labels(_label_cells(table, column, options.exact), options.exact)
        note = f"Labels are the column {table.title(column)} of {table.source.path.name}."
        rows = replace(
            rows, column=column, notes=(*rows.notes, note) if columns[1:] else rows.notes
        )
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
        left_out += table.named((*_SURE_IDS, "split", "trainmask", "valmask", "testmask"))
        left_out += [table.find(name) for name in (options.drop or "").split("+") if name]
        left_out = [one for one in columns if one in left_out or _is_text(table, one)]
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


def read_named_table(
    source: Source, options: NodeOptions, nodes: np.ndarray
) -> tuple[Table, np.ndarray | None, list[int]]:
    """The table, the node that each row is for if it says, and the other columns."""
    is_marked = nodes.dtype == object and any(name.startswith(("#", "%", "//")) for name in nodes)
    if is_marked and options.comments is None:
        options = replace(options, comments=False)
    table = read_table(source, read_bytes(source.path), options, _is_usual_header)
    if _has_header(table, nodes) if options.header is None else options.header:
        table = table.with_header()
    if not len(table):
        raise InputError(f"{source.path} has a header and no rows. Give a row for each node.")
    id_column = _id_column(table, options, nodes)
    others = [
        column
        for column, cells in enumerate(table.columns)
        if column != id_column
        and (column or table.header is None or table.header[0] or len(table.columns) == 1)
        and (cells[0].as_py() or pc.any(pc.not_equal(cells, "")).as_py())
    ]
    if not others:
        raise InputError(f"{source.path} has node names and no values. Add a column of them.")
    return table, None if id_column is None else _names(table, id_column), others


def _is_usual_header(row: list[str]) -> bool:
    return len(row) > 1 and any(column_key(cell) in ID_NAMES for cell in row[:1000])


def _has_header(table: Table, nodes: np.ndarray) -> bool:
    first = table.row(0)
    has_spare_row = len(table) > len(nodes)
    # A data frame without column names is saved under the header 0,1,2,...
    counted = [str(number) for number in range(len(first))]
    if len(first) > 1 and first == ["", *counted[:-1]]:
        return True
    if first == counted and len(first) > 3:
        return True
    if first == counted and has_spare_row and (len(first) == 1 or not _holds_names(table, nodes)):
        cause = f"its first row, {','.join(first)}, may be a header or data"
        raise table.source.ambiguous(cause, "header=true", "header=false")
    is_wordy = not any(map(is_number, first))
    is_new = all(pc.index(cells[1:], cells[0]).as_py() < 0 for cells in table.columns[:3])
    if len(first) == 1:
        is_usual = column_key(first[0]) in LABEL_NAMES
        return (
            is_usual or table.first_row_names_numbers() or (is_wordy and is_new and has_spare_row)
        )
    if match_names(np.array(first[:1], dtype=object), nodes)[0] >= 0:
        return is_wordy and _is_usual_header(first) and table.first_row_names_numbers()
    return _is_usual_header(first) or table.first_row_names_numbers() or (is_wordy and is_new)


def _holds_names(table: Table, nodes: np.ndarray) -> bool:
    """Whether the first column is distinct names, or else mostly the graph's."""
    is_distinct = 10 * len(table.columns[0].unique()) > 9 * len(table)
    is_name = _is_text(table, 0) or _names(table, 0).dtype.kind == "i"
    return is_name and (is_distinct or 2 * _count_matches(table, 0, nodes) > len(nodes))


def _count_matches(table: Table, column: int, nodes: np.ndarray) -> int:
    return int(np.count_nonzero(match_names(nodes, _names(table, column)) >= 0))


def _names(table: Table, column: int) -> np.ndarray:
    return read_names(table.columns[column], floats=True)


def _id_column(table: Table, options: NodeOptions, nodes: np.ndarray) -> int | None:
    if options.id is not None:
        return None if options.id.lower() == "none" else table.find(options.id)
    if len(table.columns) == 1:
        return None

    def matches(column: int) -> int:
        return _count_matches(table, column, nodes)

    candidates = table.named(ID_NAMES)
    if not candidates and table.header and not table.header[0] and len(table.columns) > 2:
        candidates = [1] if matches(1) == len(table) else []
    if not candidates and table.header:
        titles = enumerate(table.header[:1000])
        candidates = [column for column, title in titles if title.lower().endswith(("id", "name"))]
        candidates = [column for column in candidates if 2 * matches(column) > len(table)]
    if candidates:
        return max(candidates, key=matches)
    complete = min(len(table), len(nodes))
    if matches(0) == complete:
        return 0
    for column in (len(table.columns) - 1, 1) if table.header else ():
        if matches(column) == complete:
            if nodes.dtype == object:
                return column
            cause = f"its column {table.title(column)} may hold the nodes' numbers"
            raise table.source.ambiguous(cause, f"id={column + 1}", "id=none")
    return 0 if _holds_names(table, nodes) else None


def _is_text(table: Table, column: int) -> bool:
    cells = {cell.lower() for cell in table.columns[column][:SAMPLE_ROWS].to_pylist()} - {*MISSING}
    return (
        bool(cells)
        and not any(
            cell in ("true", "false", "inf", "-inf") or is_number(cell.lstrip("−$€£")[:2])
            for cell in cells
        )
        and not any(map(is_number, cells))
    )


def _label_cells(table: Table, column: int, exact: bool) -> list[str]:
    encoded = table.columns[column].dictionary_encode().combine_chunks()
    texts = encoded.dictionary.to_numpy(zero_copy_only=False)
    if not exact:
        texts = texts[merge_look_alikes(texts)]
        spelling: dict[str, str] = {}
        for text in texts:
            other = spelling.setdefault(text.casefold().rstrip("."), text)
            if other != text and len(text) > 1 and text.lower() not in MISSING:
                cause = (
                    f"the labels {other!r} and {text!r} may be one class. Unless you correct that"
                )
                raise table.source.ambiguous(cause, "exact=true")
    return list(texts[np.asarray(encoded.indices)])


def _label_column(table: Table, columns: list[int], chosen: str | None) -> int:
    if chosen is not None:
        return table.find(chosen)
    # Gephi keeps each node's caption under Label.
    named = [
        column
        for column in table.named(LABEL_NAMES)
        if column in columns and len(table.columns[column].unique()) < len(table)
    ]
    texts = [column for column in columns if _is_text(table, column)]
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
