"""GitHub's Markdown, for a job summary or a pull request: the verdict first."""

import re
from collections.abc import Iterator, Sequence

from oversmooth_cli.formats import view
from oversmooth_cli.formats.text import printable, split_code
from oversmooth_cli.report import Report

_SYNTAX = re.compile(
    r"[\\`*\[\]<>|&~$#@]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # inside a word an underscore is only an underscore
    r"|:(?=//|[\w+-]+:)|(?<=www)\."  # links that need no brackets, and emoji
    r"|^[-+=](?![\d.])|^[-+](?=\. )",
    re.IGNORECASE,
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")


def render(report: Report, table: str | None = None) -> str:
    return "\n\n".join(filter(None, _blocks(report, table))) + "\n"


def escape(text: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _SYNTAX.sub(r"\\\g<0>", printable(text).strip()))


def _prose(text: str) -> str:
    """Commands in backticks stay code, in which nothing is markup."""
    return "".join(
        f"`{piece}`" if is_code else " " * piece.startswith(" ") + _escape_keeping_end(piece)
        for piece, is_code in split_code(text.strip())
    )


def _escape_keeping_end(piece: str) -> str:
    return escape(piece) + " " * (piece.endswith(" ") and not piece.isspace())


def _blocks(report: Report, only: str | None) -> Iterator[str]:
    yield f"## {escape(view.title(report))}"
    yield _prose(report.conclusion)
    if report.gates:
        yield "### Gates"
        rows = [
            ("✅ passed" if gate.passed else "❌ FAILED", gate.rule, view.gate_outcome(gate))
            for gate in report.gates
        ]
        yield _table(("result", "gate", "value"), (False, False, False), rows)
    if report.findings:
        yield "### Findings"
    for finding in report.findings:
        title = escape(view.finding_title(finding))
        yield f"- **{title}.** {_prose(finding.message)}\n\n  {_prose(finding.advice)}"
    if pairs := view.summary_pairs(report):
        yield "### Summary"
        yield _table(("name", "value"), (False, True), pairs)
    for table in view.table_views(report, only):
        yield f"### {escape(table.title)}"
        yield _report_table(table)
        yield escape(table.caption)
    if report.notes:
        yield "### Notes"
        yield "\n".join(f"- {_prose(note)}" for note in report.notes)
    if pairs := view.setting_pairs(report):
        yield "Settings: " + escape(", ".join(f"{key}={value}" for key, value in pairs))


def _report_table(table: view.TableView) -> str:
    rows = table.rows
    if table.has_trend:
        rows.append(("trend", *(f"{c.spark} {c.change}" for c in table.columns[1:])))
    return _table([c.name for c in table.columns], [c.is_numeric for c in table.columns], rows)


def _table(names: Sequence[str], numeric: Sequence[bool], rows: Sequence[Sequence[str]]) -> str:
    heading, *body = ("| " + " | ".join(map(escape, cells)) + " |" for cells in (names, *rows))
    rule = "|" + "|".join("--:" if is_numeric else "---" for is_numeric in numeric) + "|"
    return "\n".join([heading, rule, *body])
