"""One file a format. They know only the report."""

import importlib
import sys
from dataclasses import replace
from pathlib import Path

from oversmooth_cli.errors import InputError
from oversmooth_cli.registry import choose
from oversmooth_cli.report import Report, Table, flatten

FORMATS = ("table", "json", "csv", "markdown", "html")
PLOT_FORMATS = ("png", "svg", "pdf")


def render(report: Report, format: str, table: str | None = None) -> str:
    """Each format's module has `render(report, table)`, where `table` is one to show in full."""
    module = importlib.import_module(f"{__name__}.{choose('format', format, FORMATS)}")
    text: str = module.render(*_focus(report, table, format))
    return text


def print_report(report: Report, format: str, table: str | None = None) -> None:
    if format == "table":
        from oversmooth_cli.formats.table import render_for_stream

        data = render_for_stream(sys.stdout, *_focus(report, table, format))
    else:
        # These are file formats, so they are UTF-8 whatever the terminal is.
        data = render(report, format, table).encode()
    try:
        sys.stdout.flush()
        # An unbuffered stream may take only a part, and says so by its count alone.
        rest = memoryview(data)
        while rest:
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write the report: {error.strerror}. Free some space or send it elsewhere."
        ) from error


def table_name(report: Report, name: str) -> str:
    return choose("table", name, [*report.tables, "summary", "findings"])


def plot_format(path: Path) -> str:
    kind = path.suffix.lower().removeprefix(".")
    if kind not in PLOT_FORMATS:
        raise InputError(f"Cannot tell a plot's format from {path}. End it in .png, .svg or .pdf.")
    return kind


def _focus(report: Report, table: str | None, format: str) -> tuple[Report, str | None]:
    """The summary and the findings can be asked for as tables too."""
    name = table_name(report, table) if table else None
    if name is None or name in report.tables or format == "json":
        return report, name
    if name == "summary":
        rows = [flatten(report.summary)]
    else:
        columns = ("code", "layer", "message", "advice")
        rows = [{key: getattr(finding, key) for key in columns} for finding in report.findings]
    return replace(report, tables={name: Table(rows)}), name
