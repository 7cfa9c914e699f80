"""A user's text table as columns of text. Arrow parses it; cells keep their exact spelling."""

import csv
import io
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.readers import layout, numbers
from oversmooth_cli.graphs.readers.content import as_utf8
from oversmooth_cli.graphs.readers.layout import column_key, is_number
from oversmooth_cli.graphs.source import Source
from oversmooth_cli.graphs.values import NO_LABEL
from oversmooth_cli.limits import check_limit
from oversmooth_cli.registry import choose

Column = Any  # an Arrow array of strings
MISSING = (*NO_LABEL, "none")


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    header: bool | None = None
    delimiter: Literal["comma", "semicolon", "tab", "space", "bar"] | None = None
    decimal: Literal["point", "comma"] | None = None
    comments: bool | None = None
    encoding: str | None = None
    exact: bool = False  # names that look alike are different names


@dataclass(frozen=True)
class Table:
    source: Source
    columns: list[Column]
    delimiter: str
    decimal: str | None  # None where nothing in the first rows tells
    comments: list[str]
    quotes_floats: bool  # `"1.0"` is text, where `1.0` is the number 1
    has_short_rows: bool
    notes: tuple[str, ...]
    header: list[str] | None = None

    def __len__(self) -> int:
        return len(self.columns[0])

    def row(self, number: int) -> list[str]:
        return [column[number].as_py() for column in self.columns]

    def title(self, column: int) -> str:
        return self.header[column] if self.header and self.header[column] else str(column + 1)

    def keep(self, is_kept: Any) -> "Table":
        if pc.all(is_kept).as_py():
            return self
        return replace(self, columns=[column.filter(is_kept) for column in self.columns])

    def with_header(self) -> "Table":
        """The first row as the header. Joined files repeat it, and those rows go too."""
        header = self.row(0)
        body = replace(self, header=header, columns=[column[1:] for column in self.columns])
        return body if any(map(is_number, header)) else body.without_rows(header)

    def without_rows(self, cells: list[str]) -> "Table":
        is_same = True
        for column, cell in zip(self.columns, cells, strict=True):
            is_same = pc.and_(is_same, pc.equal(column, cell))
            if not pc.any(is_same).as_py():
                return self
        return self.keep(pc.invert(is_same))

    def first_row_names_numbers(self) -> bool:
        """Whether some column has a word on top and numbers below."""
        for column in self.columns:
            top, *below = column[: layout.SAMPLE_ROWS].to_pylist()
            below = [cell for cell in below if cell.lower() not in MISSING]
            is_word = not is_number(top) and top.lower() not in (*MISSING, "inf", "-inf")
            if is_word and below and all(map(is_number, below)):
                return True
        return False

    def find(self, wanted: str) -> int:
        """The column that an option means, by its name or its position from 1."""
        titles = [self.title(column) for column in range(len(self.columns))]
        if wanted not in titles and wanted.isdecimal() and 1 <= int(wanted) <= len(titles):
            return int(wanted) - 1
        return titles.index(choose(f"column of {self.source.path}:", wanted, titles))

    def named(self, keys: tuple[str, ...]) -> list[int]:
        """The columns whose names are among `keys`, in the order of `keys`."""
        names = [column_key(name) for name in self.header or ()]
        return [column for key in keys for column, name in enumerate(names) if name == key]

    def numbers(self, column: int, dtype: Any = np.float32, way_out: str = "") -> np.ndarray:
        """A column's values, with NaN for the missing ones."""
        cells, kind = self.columns[column], pa.from_numpy_dtype(dtype)
        may_group = (
            self.decimal is None and self.delimiter == ";" and numbers.points_may_group(cells)
        )
        if self.decimal != "comma" and not may_group:
            with suppress(pa.ArrowInvalid):
                return np.asarray(cells.cast(kind))
        if may_group or (self.decimal is None and numbers.commas_may_group(cells)):
            marks = "points" if may_group else "commas"
            cause = f"the {marks} in column {self.title(column)} may mark decimals or thousands"
            raise self.source.ambiguous(cause, "decimal=comma", "decimal=point")
        cells = numbers.plain_spelling(cells, self.decimal)
        is_valid = pc.match_substring_regex(cells, rf"^({layout.NUMBER}|[-+]?inf(inity)?)$")
        is_valid = pc.and_not(is_valid, pc.match_substring(cells, ","))
        is_bad = pc.invert(pc.or_(is_valid, pc.is_in(cells, pa.array(MISSING))))
        if (row := pc.index(is_bad, True).as_py()) >= 0:
            remedy = "Correct that cell"
            remedy += f", or leave the column out with :{way_out}" if way_out else "."
            raise InputError(
                f"{self.source.path}: {self.columns[column][row].as_py()[:40]!r} in column "
                f"{self.title(column)}, data row {row + 1}, is not a number. {remedy}"
            )
        return np.asarray(pc.if_else(is_valid, cells, "nan").cast(kind))


def read_table(
    source: Source,
    content: bytes,
    options: TableOptions,
    is_header: Callable[[list[str]], bool] = lambda row: False,
) -> Table:
    """The rows from the header or the first data on. The caller decides which of the two that is.

    `is_header` recognises a header, so that whatever stands above it is known to be a title.
    """
    notes: list[str] = []
    content = as_utf8(content, source.path, options.encoding, notes)
    content, delimiter, comments = _without_comments(source, content, options)
    rows = layout.sample_rows(content, delimiter)
    if not rows:
        if comments:
            raise source.ambiguous("it holds only comments. If they are data", "comments=false")
        raise InputError(f"{source.path} holds no rows. Save or copy it again.")
    content = layout.strip_padding(content, delimiter)
    if layout.lacks_corner(content, rows, is_header(rows[0])):
        content, rows[0] = b'""' + delimiter.encode() + content, ["", *rows[0]]
    titles = layout.count_titles(rows, is_header)
    if titles:
        content = content[layout.offset_of_row(content, delimiter, titles) :]
        title = delimiter.join(rows[0]).strip(delimiter)[:60]
        notes.append(f"Skipped {title!r}, as a title above the table in {source.path.name}.")
        rows = rows[titles:]
    width = len(rows[0]) if is_header(rows[0]) else layout.usual_width(rows)
    check_limit("columns", width)
    columns, has_short_rows = _parse(content, delimiter, width, source)
    has_quotes = b'"' in content
    if not has_quotes and delimiter != " " and layout.has_blanks(content, delimiter):
        columns = [pc.utf8_trim_whitespace(column) for column in columns]
    while len(columns) > 2 and not any(row[0] for row in rows) and _is_empty(columns[0]):
        columns = columns[1:]  # A sheet that starts in column B.
    decimal = options.decimal or numbers.guess_decimal(rows, delimiter)
    quotes_floats = has_quotes and re.search(rb'"-?\d+[.eE]', content) is not None
    table = Table(
        source, columns, delimiter, decimal, comments, quotes_floats, has_short_rows, tuple(notes)
    )
    # In a single column an empty cell is a missing value, and holds a node's place.
    return table.without_rows([""] * len(columns)) if width > 1 else table


def _without_comments(
    source: Source, content: bytes, options: TableOptions
) -> tuple[bytes, str, list[str]]:
    """The rest of the text, its delimiter, and the comments."""
    delimiter = layout.DELIMITERS.get(options.delimiter or "")
    if hint := re.match(rb'"?sep=([,;|\t])"?[\r\n]+', content):  # Excel's own first line
        content, delimiter = content[hint.end() :], hint[1].decode()
    doubt = layout.text_before_comment(content) if options.comments is None else None
    content, comments = (
        (content, []) if options.comments is False else layout.take_comments(content)
    )
    delimiter = delimiter or layout.guess_delimiter(content)
    if doubt and delimiter != " ":
        cause = f"the end of the line {doubt[:60]!r} may be a comment or part of a cell"
        raise source.ambiguous(cause, "comments=true", "comments=false")
    return content, delimiter, comments


def _is_empty(cells: Column) -> bool:
    return not pc.any(pc.not_equal(cells, "")).as_py()


def _parse(content: bytes, delimiter: str, width: int, source: Source) -> tuple[list[Column], bool]:
    names = [str(column) for column in range(width)]

    def parse(content: bytes) -> list[Column]:
        return list(
            pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(
                    column_names=names, block_size=2**23, use_threads=len(content) > 2**24
                ),
                pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=b'"' in content),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            ).columns
        )

    # Arrow would take all that follows an unclosed quote as one cell.
    if b'"' not in content or content.count(b'"') % 2 == 0:
        try:
            return parse(content if content[-1] in b"\r\n" else content + b"\n"), False
        except pa.ArrowInvalid:
            pass
    content, has_short_rows = _square_up(content.decode(), delimiter, width, source)
    return parse(content), has_short_rows


def _square_up(text: str, delimiter: str, width: int, source: Source) -> tuple[bytes, bool]:
    """Give every row `width` cells, where that loses nothing: Arrow takes no other."""
    squared = io.StringIO()
    writer = csv.writer(squared, delimiter=delimiter)
    has_short_rows = is_short = False
    for row in layout.split_rows(text, delimiter, strict=True):
        if not any(cell.strip() for cell in row):
            continue
        if any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"{source.path}: the row {delimiter.join(row)[:60]!r} has {len(row)} cells, and "
                f"the others have {width}. Correct it, and quote names that hold {delimiter!r}."
            )
        is_short = len(row) < width
        has_short_rows |= is_short
        writer.writerow((row + [""] * width)[:width])
    if is_short and text[-1] not in "\r\n":
        raise InputError(f"{source.path} ends in the middle of a row. Copy the whole file again.")
    return squared.getvalue().encode(), has_short_rows


def read_matrix(source: Source, content: bytes, dtype: Any) -> np.ndarray:
    """A table of numbers alone, as dataset folders hold them."""
    table = read_table(source, content, TableOptions(delimiter="comma", decimal="point"))
    if table.has_short_rows or table.notes:
        raise InputError(f"{source.path} has rows of different lengths. Copy the whole file again.")
    return np.stack([table.numbers(column, dtype) for column in range(len(table.columns))], axis=1)
