"""Which row of an edge list is its header, and which columns hold the two ends."""

import re
from dataclasses import replace
from itertools import combinations

import pyarrow.compute as pc

from oversmooth_cli.graphs.readers.layout import SAMPLE_ROWS, column_key, is_number, words
from oversmooth_cli.graphs.readers.table import Table

WEIGHT_NAMES = ("weight", "weights", "edgeweight", "w", "value")

_PAIRS = (
    "source/target src/dst src/dest src/tgt src/trg source/destination source/dest source/sink "
    "from/to origin/destination origin/dest sender/receiver sender/recipient head/tail "
    "subject/object parent/child citing/cited row/col row/column u/v i/j start/end "
    "quelle/ziel von/nach"
)
_ENDS = [tuple(pair.split("/")) for pair in _PAIRS.split()]
_FILLERS = {"node", "vertex", "id", "idx", "index", "name"}
_ROW_NAMES = ("", "id", "edgeid", "index", "unnamed0")
_DETAILS = ("time", "timestamp", "date", "year", "type", "label", "relation", "score", "rating")
_NOT_ENDS = (*WEIGHT_NAMES, *_ROW_NAMES, *_DETAILS, "count", "added", "directed")
_MOST_UNNAMED_COLUMNS = 5


def named_ends(row: list[str]) -> tuple[int, int] | None:
    """The columns that a header calls source and target, in any of the usual spellings."""
    if len(row) > 1000:
        return None
    keys = [column_key(cell) for cell in row]
    stems = ["".join(word for word in words(cell) if word not in _FILLERS) for cell in row]
    for names in (keys, stems):
        for first, second in _ENDS:
            if first in names and second in names:
                return names.index(first), names.index(second)
    return None


def _twin_ends(header: list[str]) -> tuple[int, int] | None:
    """The first two names that differ only as `protein1` and `protein2`, or `id_a` and `id_b`."""
    for (left, first), (right, second) in combinations(enumerate(map(words, header[:50])), 2):
        differing = [pair for pair in zip(first, second, strict=False) if pair[0] != pair[1]]
        is_twin = len(differing) == 1 and differing[0] in (("1", "2"), ("a", "b"), *_ENDS)
        if is_twin and len(first) == len(second):
            return left, right
    return None


def settle_header(table: Table, header: bool | None) -> Table:
    if header is None:
        header = _starts_with_header(table)
    if header:
        return table.with_header()
    # SNAP and `numpy.savetxt` put the header in a comment.
    for comment in table.comments:
        names = comment.lstrip("#%/ ").split(table.delimiter.strip() or None)
        if len(names) == len(table.columns) and named_ends(names):
            return replace(table, header=[name.strip() for name in names])
    return table


def _starts_with_header(table: Table) -> bool:
    first = table.row(0)
    if not first[0]:  # The corner above a data frame's index.
        return True
    ends = named_ends(first)
    if ends and len(first[ends[0]]) > 1:
        return True
    is_node = any(
        pc.index(column[1:], cell).as_py() >= 0
        for cell in first[:3]
        if not is_number(cell)
        for column in table.columns[:3]
    )
    if table.first_row_names_numbers() and not is_number(first[0]) and not is_number(first[1]):
        return True
    if any(map(is_number, first)) or (is_node and not ends):
        return False
    if not is_node and (ends or _is_usual_header(first)):
        return True
    if not ends and (len(table) == 1 or _is_shaped_like(first, table.row(1))):
        return False
    raise table.source.ambiguous(
        f"its first row, {', '.join(first)[:60]!r}, may be a header or an edge",
        "header=true",
        "header=false",
    )


def _is_usual_header(row: list[str]) -> bool:
    return _twin_ends(row) is not None and not any(len(cell) < 3 for cell in row)


def _is_shaped_like(row: list[str], other: list[str]) -> bool:
    """Whether two rows hold codes of one pattern, such as `n1,n2` and `n3,n4`."""
    shapes = [[re.sub(r"\d+", "0", cell) for cell in cells[:2]] for cells in (row, other)]
    return shapes[0] == shapes[1] and all("0" in shape for shape in shapes[0])


def find_ends(table: Table, source: str | None, target: str | None) -> tuple[int, int]:
    if source is not None and target is not None and table.find(source) != table.find(target):
        return table.find(source), table.find(target)
    if source is not None or target is not None:
        raise table.source.ambiguous("the ends need a column each", "source=COLUMN,target=COLUMN")
    count = len(table.columns)
    if table.header is None:
        if count > 2 and (doubt := _doubt_about_first_two(table)):
            raise table.source.ambiguous(
                f"{doubt}. If it has a row for each edge, name the columns of the ends",
                "source=1,target=2",
            )
        return 0, 1
    if ends := named_ends(table.header) or _twin_ends(table.header):
        return ends
    others = table.named(_NOT_ENDS if count > 2 else ("weight",))
    left = [
        column for column in range(count) if column not in others or table.title(column) in "01"
    ]
    left = [column for column in left if table.header[column] or count == 2]
    if len(left) > 2:
        left = [column for column in left if _share_names(table, column, left)]
    if len(left) != 2:
        titles = ", ".join(map(table.title, range(min(count, 12))))
        raise table.source.ambiguous(
            f"it is not clear which of its columns ({titles}) hold an edge's ends",
            "source=COLUMN,target=COLUMN",
        )
    return left[0], left[1]


def _share_names(table: Table, column: int, among: list[int]) -> bool:
    """Whether a column's values come again in another, as the two ends' do."""
    cells = table.columns[column][:1000]
    return len(among) > 50 or any(
        pc.any(pc.is_in(cells, table.columns[other][:100_000].combine_chunks())).as_py()
        for other in among
        if other != column
    )


def _doubt_about_first_two(table: Table) -> str | None:
    count = len(table.columns)
    third = [cell for cell in table.columns[2][:SAMPLE_ROWS].to_pylist() if cell]
    is_matrix = len(table) == count and set(table.row(0) + table.row(1)) <= {"0", "1"}
    if count > _MOST_UNNAMED_COLUMNS or is_matrix:
        return f"with {count} columns and no header it looks like a matrix, not an edge list"
    if table.has_short_rows and all(cell.isdecimal() for cell in third):
        return "its rows differ in length, as those of an adjacency list do"
    if not all(map(is_number, third)) and _share_names(table, 2, [0, 1]):
        return "node names stand in its third column too"
    return None
