"""Which row of a table of nodes is its header, and which column names the nodes."""

import re
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal

import numpy as np
import pyarrow.compute as pc

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.readers.content import read_bytes
from oversmooth_cli.graphs.readers.layout import SAMPLE_ROWS, column_key, is_number
from oversmooth_cli.graphs.readers.names import match_names, read_names
from oversmooth_cli.graphs.readers.table import MISSING, Table, TableOptions, read_table
from oversmooth_cli.graphs.source import Source

SURE_IDS = ("node", "nodeid", "nodename", "id", "vertex", "vertexid", "graphid")
ROW_NUMBERS = ("", "index", "idx", "unnamed0")
LABEL_NAMES = ("label", "labels", "class", "classlabel", "nodelabel", "y", "target", "category")

_ID_NAMES = (*SURE_IDS, "name", "graph", *ROW_NUMBERS[1:])
_MOST_RIVAL_COLUMNS = 20


@dataclass(frozen=True, kw_only=True)
class NodeOptions(TableOptions):
    id: str | None = None
    column: str | None = None
    drop: str | None = None
    missing: str | None = None
    rows: Literal["from-0", "from-1", "in-order"] | None = None


def read_named_table(
    source: Source, options: NodeOptions, nodes: np.ndarray
) -> tuple[Table, np.ndarray | None, list[int]]:
    """The table, the node that each row is for if it says, and the other columns."""
    is_marked = nodes.dtype == object and any(
        name.startswith(("#", "%", "//")) or " # " in name for name in nodes
    )
    if is_marked and options.comments is None:
        options = replace(options, comments=False)
    table = read_table(source, read_bytes(source.path), options, _is_usual_header)
    if _has_header(table, nodes) if options.header is None else options.header:
        table = table.with_header()
    if not len(table):
        raise InputError(f"{source.path} has a header and no rows. Give a row for each node.")
    if options.id is not None:
        id_column = None if options.id.lower() == "none" else table.find(options.id)
    elif (id_column := _id_column(table, nodes)) is not None:
        id_column = _past_row_numbers(table, id_column, nodes)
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


def holds_text(table: Table, column: int) -> bool:
    """Words or dates, and not numbers that are only spelled in some unusual way."""
    cells = {cell.lower() for cell in table.columns[column][:SAMPLE_ROWS].to_pylist()} - {*MISSING}

    def is_numeric(cell: str) -> bool:
        is_date = re.match(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}\b", cell)
        starts_as_number = is_number(cell) or is_number(cell.lstrip("−$€£")[:2])
        return cell in ("true", "false", "inf", "-inf") or (starts_as_number and not is_date)

    return bool(cells) and not any(map(is_numeric, cells))


def _is_usual_header(row: list[str]) -> bool:
    return len(row) > 1 and any(column_key(cell) in _ID_NAMES for cell in row[:1000])


def _has_header(table: Table, nodes: np.ndarray) -> bool:
    first = table.row(0)
    has_spare_row = len(table) > len(nodes)
    # A data frame without column names is saved under the header 0,1,2,...
    counted = [str(number) for number in range(len(first))]
    if len(first) > 1 and first == ["", *counted[:-1]]:
        return True
    if first == counted and len(first) > 3:
        return True
    # word2vec and node2vec start with the numbers of rows and of values.
    if table.has_short_rows and " ".join(first).split() == [str(len(table) - 1), counted[-1]]:
        return True
    if (
        first == counted
        and has_spare_row
        and (len(first) == 1 or not _holds_names(table, 0, nodes))
    ):
        cause = f"its first row, {','.join(first)}, may be a header or data"
        raise table.source.ambiguous(cause, "header=true", "header=false")
    is_wordy = not any(map(is_number, first))
    is_new = all(pc.index(cells[1:], cells[0]).as_py() < 0 for cells in table.columns[:3])
    if len(first) == 1:
        is_usual = column_key(first[0]) in LABEL_NAMES
        return (
            is_usual or table.first_row_names_numbers() or (is_wordy and is_new and has_spare_row)
        )
    is_last = nodes.dtype == object and not _count_matches(table, nodes, 0)
    if match_names(np.array([first[-1] if is_last else first[0]], dtype=object), nodes)[0] >= 0:
        return is_wordy and _is_usual_header(first) and table.first_row_names_numbers()
    return _is_usual_header(first) or table.first_row_names_numbers() or (is_wordy and is_new)


def _holds_names(table: Table, column: int, nodes: np.ndarray) -> bool:
    """Whether a column is distinct names, or else mostly the graph's."""
    is_distinct = 10 * len(table.columns[column].unique()) > 9 * len(table)
    is_name = holds_text(table, column) or _names(table, column).dtype.kind == "i"
    return is_name and (is_distinct or 2 * _count_matches(table, nodes, column) > len(nodes))


def _count_matches(table: Table, nodes: np.ndarray, column: int) -> int:
    return int(np.count_nonzero(match_names(nodes, _names(table, column)) >= 0))


def _names(table: Table, column: int) -> np.ndarray:
    return read_names(table.columns[column], floats=not table.quotes_floats)


def _is_titled_as_id(table: Table, column: int) -> bool:
    key = column_key(table.header[column]) if table.header else ""
    return key in _ID_NAMES or key.endswith(("id", "idx", "name"))


def _id_column(table: Table, nodes: np.ndarray) -> int | None:
    count, matches = len(table.columns), cache(partial(_count_matches, table, nodes))
    if count == 1:
        return None
    candidates = table.named(_ID_NAMES) or [
        column
        for column in range(min(count, 1000))
        if _is_titled_as_id(table, column) and 2 * matches(column) > len(table)
    ]
    if candidates:
        return max(candidates, key=matches)
    first, complete = int(0 in table.named(LABEL_NAMES)), min(len(table), len(nodes))
    if matches(first) == complete:
        return first
    for column in (count - 1, 1):
        if matches(column) == complete and nodes.dtype == object:
            return column
        if matches(column) == complete and table.header:
            cause = f"its column {table.title(column)} may hold the nodes' numbers"
            raise table.source.ambiguous(cause, f"id={column + 1}", "id=none")
    return first if _holds_names(table, first, nodes) else None


def _past_row_numbers(table: Table, chosen: int, nodes: np.ndarray) -> int:
    """A column that numbers the rows matches numbered nodes, whichever node each row is for."""
    names, count = _names(table, chosen), len(table.columns)
    if count < 3 or not table.header or names.dtype == object:
        return chosen
    is_index = chosen in table.named(ROW_NUMBERS)
    if not is_index and (np.diff(names) != 1).any():
        return chosen
    matched = max(1, _count_matches(table, nodes, chosen))
    for rival in dict.fromkeys([*range(min(count, _MOST_RIVAL_COLUMNS)), count - 1]):
        is_id = _is_titled_as_id(table, rival)
        if rival == chosen or not (is_id or is_index):
            continue
        is_distinct = len(table.columns[rival].unique()) == len(table)
        if not is_distinct or _count_matches(table, nodes, rival) < matched:
            continue
        is_same = np.array_equal(_names(table, rival), names)
        if is_index and (is_id or is_same or nodes.dtype == object):
            return rival
        if not is_same:
            cause = f"its column {table.title(chosen)} or {table.title(rival)} may name the nodes"
            raise table.source.ambiguous(cause, f"id={chosen + 1}", f"id={rival + 1}")
    return chosen
