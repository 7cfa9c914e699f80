"""Edge lists: CSV, TSV or blank-separated, as people, SNAP, KONECT and NetworkX write them."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.assemble import Direction, assemble, noted
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.readers import edge_columns
from oversmooth_cli.graphs.readers.layout import (
    SAMPLE_ROWS,
    SPREADSHEET_ERROR,
    is_number,
    split_rows,
    words,
)
from oversmooth_cli.graphs.readers.names import as_integers, merge_look_alikes, number_nodes
from oversmooth_cli.graphs.readers.table import MISSING, Table, TableOptions, read_table
from oversmooth_cli.graphs.source import Source

_TWO_KINDS = (
    {"user", "customer", "author", "actor", "student"},
    {"item", "movie", "product", "book", "song", "paper", "course"},
)


@dataclass(frozen=True, kw_only=True)
class EdgeListOptions(TableOptions):
    source: str | None = None
    target: str | None = None
    weight: str | None = None
    directed: bool | None = None
    bipartite: bool | None = None


def read(source: Source, content: bytes) -> Graph:
    options = source.options(EdgeListOptions)
    content = _without_dictionaries(content)
    if re.match(rb"[(\[]\d+, ?\d+[)\]],?[\r\n]", content):  # Edges as Python prints them.
        content = content.translate(None, b"()[]")
    table = read_table(source, content, options, lambda row: bool(edge_columns.named_ends(row)))
    del content
    if len(table.columns) < 2:
        raise InputError(
            f"{source.path} is not an edge list, nor another graph format that osm reads: its "
            f"rows, such as {table.row(0)[0][:40]!r}, have one cell. Give two nodes a row."
        )
    header = options.header
    if header is None and not (options.source or "1").isdecimal():
        header = options.source in table.row(0) or None
    table = edge_columns.settle_header(table, header)
    if not len(table):
        raise InputError(f"{source.path} has a header and no edges. Give two nodes a row.")
    ends = edge_columns.find_ends(table, options.source, options.target)
    _check_declared_size(table)
    table, lone, notes = _take_lone_nodes(table, ends)
    columns = [table.columns[end] for end in ends]
    if _is_bipartite(table, ends, options.bipartite):
        columns = [
            pc.binary_join_element_wise(side, column, " ")
            for side, column in zip(("left", "right"), columns, strict=True)
        ]
        notes.append("The two columns name different nodes, here called 'left …' and 'right …'.")
    (first, second, _), names = number_nodes([*columns, lone], floats=not table.quotes_floats)
    if names.dtype == object:
        _check_text_names(table, ends, names, options)
        if not options.exact and not _is_ours(table):
            first, second, names = _reviewed(first, second, names, source, notes)
    weights = _weights(table, ends, options.weight, notes)
    direction = Direction(source, options.directed, _declares_directed(table))
    notes = [*table.notes, *notes]
    del table, columns, lone
    pa.default_memory_pool().release_unused()
    return noted(assemble(names, (first, second), direction, weights), *notes)


def _is_ours(table: Table) -> bool:
    """Whether `osm rewire` wrote the list, so that every name and row is meant as it stands."""
    return (table.header or [])[:2] == ["u", "v"] and bool(table.named(("added",)))


def _without_dictionaries(content: bytes) -> bytes:
    """NetworkX ends each row with a dictionary. Its weight stays, where every row has one."""
    if b"{" not in content or not re.search(rb"[ ,;\t]\{('.*)?\}\r?$", content[:4096], re.M):
        return content
    dictionary = rb"[ ,;\t]\{(?:'[^\r\n]*)?\}(?![^\r\n])"
    weighted = rb"\{[^{\r\n]*?'weight': (?:np\.\w+\()?([-+.e\d]+)[^{\r\n]*\}"
    weights_only = re.sub(weighted, rb"\1", content)
    return re.sub(dictionary, b"", content) if re.search(dictionary, weights_only) else weights_only


def _check_declared_size(table: Table) -> None:
    for comment in table.comments[:20]:
        size = re.fullmatch(r"# Nodes: \d+,?\s+Edges: (\d+)|% (\d+) \d+ \d+", comment)
        # Some SNAP files count each edge twice and list it once.
        if size and (count := int(size[1] or size[2])) > len(table) and count != 2 * len(table):
            raise InputError(
                f"{table.source.path} declares {count:,} edges and holds {len(table):,}. "
                f"Copy the whole file again, or remove the line {comment!r} from a sample."
            )


def _take_lone_nodes(
    table: Table, ends: tuple[int, int]
) -> tuple[Table, pa.ChunkedArray, list[str]]:
    """A row with one end only declares a node, which is how a list holds isolated ones."""
    first, second = (table.columns[end] for end in ends)
    is_edge = pc.and_(pc.not_equal(first, ""), pc.not_equal(second, ""))
    if pc.all(is_edge).as_py():
        return table, first[:0], []
    rest, table = table.keep(pc.invert(is_edge)), table.keep(is_edge)
    lone = pc.binary_join_element_wise(*(rest.columns[end] for end in ends), "")
    is_numbered = as_integers(table.columns[ends[0]], not table.quotes_floats) is not None
    own = [*ends, *table.named(("", "id", "directed", "type"))]
    is_stray = pc.match_substring_regex(lone, r"^$|[^-.\d]" if is_numbered else "^$")
    if table.has_short_rows:  # A footer has no delimiter after it.
        is_stray = pc.or_(is_stray, pc.match_substring(lone, " "))
    for column in set(range(len(rest.columns))) - set(own):
        is_stray = pc.or_(is_stray, pc.not_equal(rest.columns[column], ""))
    if len(table) and not _is_ours(table) and (row := pc.index(is_stray, True).as_py()) >= 0:
        stray = table.delimiter.join(rest.row(row))[:60]
        raise InputError(f"{table.source.path}: the row {stray!r} is not an edge. Remove it.")
    note = f"Rows with one node and no edge: {len(lone):,}, such as {lone[0].as_py()[:40]!r}."
    return table, lone, [note]


def _is_bipartite(table: Table, ends: tuple[int, int], chosen: bool | None) -> bool:
    if chosen is not None:
        return chosen
    titles = [table.title(end) for end in ends]
    if all(kind & set(words(title)) for kind, title in zip(_TWO_KINDS, titles, strict=True)):
        first, second = (table.columns[end] for end in ends)
        if pc.any(pc.is_in(first, second.unique())).as_py():
            raise table.source.ambiguous(
                f"the same ids stand under {titles[0]} and {titles[1]}, and may be different nodes",
                "bipartite=true",
                "bipartite=false",
            )
    return any(re.match(r"% *bip\b", comment) for comment in table.comments[:1])


def _check_text_names(
    table: Table, ends: tuple[int, int], names: np.ndarray, options: EdgeListOptions
) -> None:
    """Text passes for a name whatever it is, so refuse what is more likely something else."""
    if options.comments is None:
        known = set(names) if table.comments else set()
        for comment in table.comments:
            cells = next(split_rows(comment, table.delimiter))
            is_row = len(cells) == len(table.columns) and not edge_columns.named_ends(cells)
            # An edge that was commented out has a known node behind its mark.
            is_edge = is_row and cells[1].strip() in known and cells[0].lstrip("#%/ ") not in known
            if is_edge or (is_row and re.match(r"(#|%|//)\w", comment)):
                raise table.source.ambiguous(
                    f"the line {comment[:60]!r} may be a comment or an edge",
                    "comments=true",
                    "comments=false",
                )
    if options.source is None and table.header is None:
        cells = [cell for end in ends for cell in table.columns[end][:SAMPLE_ROWS].to_pylist()]
        if all(map(is_number, cells)) and sum("." in cell for cell in cells) > len(cells) / 2:
            raise table.source.ambiguous(
                f"it holds measurements such as {cells[0]}, not node names. If they are names",
                "source=1,target=2",
            )


def _reviewed(
    first: np.ndarray, second: np.ndarray, names: np.ndarray, source: Source, notes: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Undo, refuse or point out what spreadsheets and copying do to names."""
    texts = pa.array(names)
    damage = rf"^({SPREADSHEET_ERROR}|\d\.\d{{1,5}}E\+[1-9]\d)$"
    if damaged := texts.filter(pc.match_substring_regex(texts, damage)).to_pylist():
        cause = f"a spreadsheet seems to have replaced an id by {damaged[0]}. If that is a name"
        raise source.ambiguous(cause, "exact=true")
    odd = texts.filter(pc.invert(pc.ascii_is_decimal(texts)))
    if 0 < 4 * len(odd) < len(names):
        notes.append(f"Among the numbered nodes are named ones: {odd[:5].to_pylist()}.")
    kept, number = np.unique(merge_look_alikes(names), return_inverse=True)
    if len(kept) < len(names):
        notes.append(f"Names merged that differ only in Unicode form: {len(names) - len(kept):,}.")
        return number[first], number[second], names[kept]
    return first, second, names


def _weights(
    table: Table, ends: tuple[int, int], chosen: str | None, notes: list[str]
) -> np.ndarray | None:
    others = [column for column in range(len(table.columns)) if column not in ends]
    if chosen is not None:
        found = [] if chosen.lower() == "none" else [table.find(chosen)]
    elif table.header is not None:
        found = [column for column in table.named(edge_columns.WEIGHT_NAMES) if column in others]
    else:
        is_unweighted = any("unweighted" in comment for comment in table.comments[:1])
        found = [2] if 2 in others and ends == (0, 1) and not is_unweighted else []
    if chosen is None and found:
        cells = table.columns[found[0]][:SAMPLE_ROWS].to_pylist()
        found = found if any(re.search(r"^\W?\d", cell) for cell in cells) else []
    used = found[:1] + table.named(("added", "directed", "type"))
    unused = [
        table.title(column)
        for column in others
        if column not in used and set(table.columns[column][:SAMPLE_ROWS].to_pylist()) - {*MISSING}
    ]
    if unused:
        notes.append(f"Columns not used: {', '.join(unused[:12])}.")
    return table.numbers(found[0], way_out="weight=none") if found else None


def _declares_directed(table: Table) -> bool | None:
    """SNAP's and KONECT's first comment, or Gephi's `Type` column."""
    for comment in table.comments[:3]:
        pattern = r"[#%] *(directed|asym|undirected|sym|bip)\b(\W+(?:false|no|0)$)?"
        if word := re.match(pattern, comment.lower()):
            return (word[1] in ("directed", "asym")) != bool(word[2])
    for column in table.named(("directed", "type")):
        values = {value.lower() for value in table.columns[column].unique().to_pylist()}
        is_flag = table.title(column).lower() == "directed"
        if values <= {"directed", *(("true", "1") if is_flag else ())}:
            return True
        if values <= {"undirected", *(("false", "0") if is_flag else ())}:
            return False
    return None
