"""A table as lines of a given width. It is split into parts, and no number is ever cut.

rich's own Table shrinks columns until digits are lost, and takes seconds for a few thousand rows.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from rich.cells import cell_len, chop_cells

from oversmooth_cli.formats.view import Column, TableView

GAP = "  "
FINDING_MARK = "▶"
TREND_LABELS = ("trend", "change")
NARROWEST_TEXT = 12

# A line's text and its style.
Line = tuple[str, str]


@dataclass(frozen=True)
class _Placed:
    column: Column
    heading: Sequence[str]
    width: int

    def pad(self, text: str) -> str:
        space = " " * (self.width - cell_len(text))
        return space + text if self.column.is_numeric else text + space

    def fold(self, text: str) -> Sequence[str]:
        return (text,) if cell_len(text) <= self.width else wrap(text, self.width)


def grid_lines(view: TableView, width: int) -> Iterator[Line]:
    room = width - len(GAP)
    cell_widths = [max(map(cell_len, column.cells)) for column in view.columns]
    # Headings, and then texts, are folded only if that saves a part.
    layouts = [
        _split(_place(view, cell_widths, room, fold_headings, fold_texts), room)
        for fold_texts in (False, True)
        for fold_headings in (False, True)
    ]
    best = min(layouts, key=lambda parts: (max(map(_width, parts)) > room, len(parts)))
    for number, part in enumerate(best):
        if number:
            yield "", ""
        yield from _part_lines(view, part, is_continued=number > 0)


def wrap(text: str, width: int) -> list[str]:
    """Break at spaces. A word or a `command` is broken only if it is wider than a line."""
    lines: list[str] = []
    for phrase in re.findall(r" ((?:`[^`]*`|[^ ])*)", f" {text}"):
        if cell_len(phrase) <= width:
            _append_words(lines, [phrase], width)
        elif phrase.startswith("`osm "):
            lines += _continued(phrase, width)
        else:
            _append_words(lines, phrase.split(" "), width)
    return lines


def _append_words(lines: list[str], words: list[str], width: int) -> None:
    for word in words:
        if lines and cell_len(lines[-1]) + 1 + cell_len(word) <= width:
            lines[-1] += " " + word
        else:
            lines += chop_cells(word, width) or [""]


def _continued(command: str, width: int) -> list[str]:
    """Lines that a shell takes as one command. An option wider than a line runs over."""
    first, *options = re.split(r" (?=--)", command)
    lines = [first]
    for option in options:
        if cell_len(f"{lines[-1]} {option} \\") <= width:
            lines[-1] += f" {option}"
        else:
            lines[-1:] = [f"{lines[-1]} \\", f"  {option}"]
    return lines


def _place(
    view: TableView, cell_widths: list[int], room: int, fold_headings: bool, fold_texts: bool
) -> list[_Placed]:
    placed = []
    for number, column in enumerate(view.columns):
        labels = TREND_LABELS if view.has_trend and number == 0 else (column.spark, column.change)
        width = max(cell_widths[number], *map(cell_len, labels))
        if fold_texts and not column.is_numeric:
            width = min(width, max(NARROWEST_TEXT, room // (3 if column.is_key else 2)))
        heading: Sequence[str] = [column.name]
        if fold_headings and cell_len(column.name) > width:
            heading = _fold_heading(column.name)
        heading = [piece for line in heading for piece in wrap(line, max(width, room // 2))]
        placed.append(_Placed(column, heading, max(width, *map(cell_len, heading))))
    return placed


def _fold_heading(name: str) -> Sequence[str]:
    breaks = [(name[: at + 1], name[at + 1 :]) for at, mark in enumerate(name) if mark in "_ "]
    return min(breaks, key=lambda lines: max(map(len, lines)), default=(name,))


def _split(columns: list[_Placed], room: int) -> list[list[_Placed]]:
    """The fewest parts that fit, as alike in width as they can be."""
    if _width(columns) <= room:
        return [columns]
    count = next((n for n, placed in enumerate(columns) if not placed.column.is_key), 1)
    widest = max(placed.width for placed in columns[count:] or columns)
    while count > 1 and _width(columns[:count]) + len(GAP) + widest > room:
        count -= 1
    keys, others = columns[:count], columns[count:]
    best = _fill(keys, others, room)
    for narrower in range(room, 0, -1):
        parts = _fill(keys, others, narrower)
        if len(parts) > len(best):
            break
        best = parts
    return best


def _fill(keys: list[_Placed], others: list[_Placed], room: int) -> list[list[_Placed]]:
    parts = [list(keys)]
    for placed in others:
        if len(parts[-1]) > len(keys) and _width([*parts[-1], placed]) > room:
            parts.append(list(keys))
        parts[-1].append(placed)
    return parts


def _width(columns: list[_Placed]) -> int:
    return sum(placed.width for placed in columns) + len(GAP) * (len(columns) - 1)


def _part_lines(view: TableView, part: list[_Placed], is_continued: bool) -> Iterator[Line]:
    """A part that continues a table leaves out the rows in which it has nothing to add."""

    def line(texts: Sequence[str], margin: str = GAP) -> str:
        return (margin + GAP.join(map(_Placed.pad, part, texts))).rstrip()

    rule = (GAP + "─" * _width(part), "dim")
    bottom_up = zip_longest(*(reversed(placed.heading) for placed in part), fillvalue="")
    yield from ((line(texts), "bold") for texts in reversed(list(bottom_up)))
    yield rule
    for number, cells in enumerate(zip(*(placed.column.cells for placed in part), strict=True)):
        own = [cell for placed, cell in zip(part, cells, strict=True) if not placed.column.is_key]
        if is_continued and own and not any(own):
            continue
        margin, style = (f"{FINDING_MARK} ", "yellow") if number in view.marked else (GAP, "")
        for texts in zip_longest(*map(_Placed.fold, part, cells), fillvalue=""):
            yield line(texts, margin), style
            margin = GAP
    if any(placed.column.spark for placed in part):
        yield rule
        yield line([TREND_LABELS[0], *(placed.column.spark for placed in part[1:])]), "cyan"
        yield line([TREND_LABELS[1], *(placed.column.change for placed in part[1:])]), "cyan"
