"""The report in a terminal."""

import io
import math
import shutil
from collections.abc import Iterator
from dataclasses import replace
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from oversmooth_cli.formats import view
from oversmooth_cli.formats.grid import FINDING_MARK, GAP, Line, grid_lines, wrap
from oversmooth_cli.formats.text import printable, printable_lines
from oversmooth_cli.formats.trend import BARS
from oversmooth_cli.report import Report

NARROWEST = 40
WIDE = 110
WIDEST_PROSE = 110

_TO_ASCII = str.maketrans(
    dict(zip(BARS + "─▶·•×↑↓−–—’", "__..--^^" + "->?-x+----'", strict=True))
    | {"→": "->", "±": "+-", "≤": "<=", "≥": ">=", "≈": "~", "…": "..."}
)


def render(report: Report, table: str | None = None) -> str:
    """Plain text, as wide as the terminal, or 80 columns where there is none."""
    return "".join(f"{text}\n" for text, _ in _Page("utf-8").lines(report, table))


def render_for_stream(stream: TextIO, report: Report, table: str | None = None) -> bytes:
    """The text in the stream's encoding, and in colour if the stream shows colour."""
    target = Console(file=stream)
    text = io.StringIO()
    console = Console(file=text, force_terminal=target.is_terminal, force_jupyter=False)
    segments = (
        segment
        for line, style in _Page(target.encoding).lines(report, table)
        for segment in (Segment(line, Style.parse(style) if style else None), Segment.line())
    )
    console.print(Segments(segments), crop=False, end="")
    return text.getvalue().encode(target.encoding)


class _Page:
    def __init__(self, encoding: str) -> None:
        self.encoding = encoding
        self.width = max(NARROWEST, shutil.get_terminal_size().columns)

    def lines(self, report: Report, only: str | None) -> Iterator[Line]:
        sections = [
            self._heading(report),
            *(
                self._table(table)
                for table in view.table_views(report, only, wide=self.width >= WIDE)
            ),
            self._summary(report),
            *(self._finding(report, number) for number in range(len(report.findings))),
            self._gates(report),
            self._prose(report.conclusion, "bold"),
        ]
        for number, section in enumerate(filter(None, map(list, sections))):
            if number:
                yield "", ""
            yield from ((self._encodable(text), style) for text, style in section)

    def _encodable(self, text: str) -> str:
        """Applied before text is measured too, because an escape is wider than its character."""
        if self.encoding.startswith("utf"):
            return text
        encoded = text.translate(_TO_ASCII).encode(self.encoding, "backslashreplace")
        return encoded.decode(self.encoding)

    def _prose(self, text: str, style: str = "", first: str = "") -> Iterator[Line]:
        """Wrapped text, with a hanging indent as wide as `first`."""
        first = self._encodable(first)
        for paragraph in self._encodable(printable_lines(text)).splitlines():
            for line in wrap(paragraph, min(self.width, WIDEST_PROSE) - len(first)):
                yield (first + line).rstrip(), style
                first = " " * len(first)

    def _heading(self, report: Report) -> Iterator[Line]:
        yield f"osm {printable(report.command)}", "bold"
        settings = " ".join(f"{key}={value}" for key, value in view.setting_pairs(report))
        yield from self._prose(settings, "dim", GAP)
        for note in report.notes:
            yield from self._prose(note, "", "• ")

    def _table(self, table: view.TableView) -> Iterator[Line]:
        columns = [
            replace(
                column,
                name=self._encodable(column.name),
                cells=list(map(self._encodable, column.cells)),
                change=self._encodable(column.change),
            )
            for column in table.columns
        ]
        yield from self._prose(table.title, "bold cyan")
        yield from grid_lines(replace(table, columns=columns), self.width)
        remarks = [table.caption, f"{FINDING_MARK} a finding starts here" * bool(table.marked)]
        yield from self._prose("; ".join(filter(None, remarks)), "dim", GAP)

    def _summary(self, report: Report) -> Iterator[Line]:
        pairs = [(self._encodable(k), self._encodable(v)) for k, v in view.summary_pairs(report)]
        if not pairs:
            return
        yield "Summary", "bold cyan"
        for count in range(min(len(pairs), self.width // 30, 3), 0, -1):
            lines = _in_columns(pairs, count)
            if max(map(cell_len, lines)) <= self.width:
                yield from ((line, "") for line in lines)
                return
        for key, value in pairs:
            yield from self._prose(f"{key}: {value}", "", GAP)

    def _finding(self, report: Report, number: int) -> Iterator[Line]:
        finding = report.findings[number]
        if number == 0:
            yield "Findings", "bold cyan"
        yield from self._prose(view.finding_title(finding), "bold yellow", f"{FINDING_MARK} ")
        yield from self._prose(finding.message, "", GAP)
        yield from self._prose(finding.advice, "", f"{GAP}→ ")

    def _gates(self, report: Report) -> Iterator[Line]:
        if report.gates:
            yield "Gates", "bold cyan"
        for gate in report.gates:
            word, style = ("passed", "green") if gate.passed else ("FAILED", "bold red")
            yield from self._prose(view.gate_line(gate), style, f"{GAP}{word}{GAP}")


def _in_columns(pairs: list[tuple[str, str]], count: int) -> list[str]:
    height = math.ceil(len(pairs) / count)
    lines = [""] * height
    for start in range(0, len(pairs), height):
        column = pairs[start : start + height]
        width = max(cell_len(key) for key, _ in column) + max(cell_len(text) for _, text in column)
        for row, (key, text) in enumerate(column):
            space = " " * (width - cell_len(key) - cell_len(text))
            lines[row] += f"{GAP * (3 if start else 1)}{key}{GAP}{space}{text}"
    return lines
