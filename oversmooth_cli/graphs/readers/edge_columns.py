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
    stands_out = table.first_row_names_numbers()
    if stands_out and not any(map(is_number, first[:2])):
        return True
    if any(map(is_number, first)):
        if (is_node or not stands_out) and not _gives_sizes(table):
            return False
    elif ends or _is_usual_header(first):
        if not is_node or not ends:
            return not is_node
    elif is_node or len(table) == 1 or _is_shaped_like(first, table.row(1)):
        return False
    raise table.source.ambiguous(
        f"its first row, {', '.join(first)[:60]!r}, may be a header or an edge",
        "header=true",
        "header=false",
    )


def _gives_sizes(table: Table) -> bool:
    """Whether the first row could be the numbers of nodes and of edges."""
    nodes, edges = table.row(0)[:2]
    if len(table) < 4 or edges != str(len(table) - 1):
        return False
    names = {name for column in table.columns[:2] for name in column[1:].unique().to_pylist()}
    return nodes == str(len(names))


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
            cause, *choices = doubt
            cause += ". If it has a row for each edge, name the columns of the ends"
            raise table.source.ambiguous(cause, "source=1,target=2", *choices)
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


def _doubt_about_first_two(table: Table) -> tuple[str, ...]:
    """Why the ends of a list without a header may be elsewhere, and where."""
    count = len(table.columns)
    first, second, third = (cells[:SAMPLE_ROWS].to_pylist() for cells in table.columns[:3])
    is_matrix = len(table) == count and set(table.row(0) + table.row(1)) <= {"0", "1"}
    if count > _MOST_UNNAMED_COLUMNS or is_matrix:
        return (f"with {count} columns and no header it looks like a matrix, not an edge list",)
    are_ids = all(cell.isdecimal() for cell in third if cell)
    if table.has_short_rows and are_ids:
        return ("its rows differ in length, as those of an adjacency list do",)
    is_text = not all(is_number(cell) for cell in third if cell)
    is_relation = not any(map(is_number, second)) and not _share_names(table, 1, [0])
    is_relation = is_relation and 2 * len(set(second)) <= len(second)
    if (is_text and is_relation) or ((is_text or is_relation) and _share_names(table, 2, [0])):
        return "its second column may be a relation between the other two", "source=1,target=3"
    # A path lists its nodes in a row too, but then the second column does the same.
    is_index = len(first) > 3 and _counts_up(first) and not _counts_up(second)
    if (
        (is_index or is_text)
        and len(set(third)) > 1
        and (are_ids or is_text)
        and _share_names(table, 2, [1])
    ):
        return "its first column may number the rows", "source=2,target=3"
    return ()


def _counts_up(cells: list[str]) -> bool:
    """All but the last, which closes a cycle."""
    start = int(cells[0]) if cells[0] in ("0", "1", "2") else 0
    return cells[:-1] == [str(start + step) for step in range(len(cells) - 1)]
