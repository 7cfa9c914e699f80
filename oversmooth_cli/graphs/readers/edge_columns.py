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
_FILLERS = {"node", "vertex", "id", "idx", "index"}
_ROW_NAMES = ("", "id", "edgeid", "index", "unnamed0")
_DETAILS = ("time", "timestamp", "date", "year", "type", "label", "relation", "score", "rating")
_NOT_ENDS = (*WEIGHT_NAMES, *_ROW_NAMES, *_DETAILS, "count", "added", "directed")
_MOST_UNNAMED_COLUMNS = 5
_MATRIX = "it looks like a matrix, which osm reads from .npy, .npz and .mtx files"
_NAME_THE_ENDS = ". If it has a row for each edge, name the columns of the ends"


def named_ends(row: list[str]) -> tuple[int, int] | None:
    """The columns that a header calls source and target, in any of the usual spellings."""
    if len(row) > 1000:
        return None
    # Ids come before names, which several nodes may share.
    for fillers in ((), _FILLERS, {*_FILLERS, "name"}):
        names = ["".join(word for word in words(cell) if word not in fillers) for cell in row]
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
        is_header = named_ends(names) or (_is_usual_header(names) and comment.count("#") == 1)
        if len(names) == len(table.columns) and is_header and not _resembles(names, table.row(0)):
            return replace(
                table,
                header=[name.strip() for name in names],
                comments=[other for other in table.comments if other != comment],
            )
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
        if is_node and not ends:
            return False
        if not is_node and (len(table) == 1 or not _resembles(first, table.row(1))):
            return True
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


def _resembles(row: list[str], other: list[str]) -> bool:
    """Whether the names in two rows differ only at their ends, as `Team A` and `Team C` do."""
    stems = [{"".join(words(cell)[:-1]) for cell in cells[:2]} for cells in (row, other)]
    return stems[0] == stems[1] and all(stems[0])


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
            raise table.source.ambiguous(cause + _NAME_THE_ENDS, "source=1,target=2", *choices)
        return 0, 1
    if table.header[1:] == table.columns[0][:count].to_pylist() and count > 2:
        raise table.source.ambiguous(f"{_MATRIX}{_NAME_THE_ENDS}", "source=1,target=2")
    if ends := named_ends(table.header) or _twin_ends(table.header):
        has_rivals = len(set(range(min(ends))) - set(table.named(_NOT_ENDS))) > 1
        if column_key(table.header[ends[0]]) == "start" and has_rivals:
            cause = "its columns start and end may hold nodes or times"
            raise table.source.ambiguous(cause, "source=1,target=2", "source=start,target=end")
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
    if count > _MOST_UNNAMED_COLUMNS or _is_small_matrix(table):
        return (f"with {count} columns and no header {_MATRIX}",)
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
    # Times, dates and weights are spelled unlike ids.
    shapes = [{re.sub(r"\d{1,8}", "0", cell) for cell in cells} for cells in (first, second)]
    if (
        (is_index or is_text or shapes[0].isdisjoint(shapes[1]))
        and len(set(third)) > 1
        and (are_ids or is_text)
        and _share_names(table, 2, [1])
    ):
        return "its first column may be a row number, a time or a weight", "source=2,target=3"
    return ()


def _is_small_matrix(table: Table) -> bool:
    """An adjacency matrix, or an `edge_index` of two long rows."""
    if len(table) != len(table.columns):
        return len(table) == 2 and len(table.columns) > 3 and all(map(str.isdecimal, table.row(0)))
    rows = [table.row(number) for number in range(len(table))]
    is_binary = all(re.fullmatch(r"[01](\.0*)?(e\+00)?", cell) for row in rows for cell in row)
    return is_binary or rows == [column.to_pylist() for column in table.columns]


def _counts_up(cells: list[str]) -> bool:
    """All but the last, which closes a cycle."""
    start = int(cells[0]) if cells[0] in ("0", "1", "2") else 0
    return cells[:-1] == [str(start + step) for step in range(len(cells) - 1)]
