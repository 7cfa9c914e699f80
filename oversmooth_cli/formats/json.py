"""Strict JSON, for programs."""

import json
from typing import Any

from oversmooth_cli.report import Report

# JSON escapes a newline in a string, so each one in this encoder's output follows a comma.
_encode = json.JSONEncoder(allow_nan=False, check_circular=False, separators=(",\n", ": ")).encode


def render(report: Report, table: str | None = None) -> str:
    """The whole report, with a line for each row: it diffs well, and `indent` is far slower."""
    return _lay_out(report.to_dict(), "") + "\n"


def _lay_out(value: Any, indent: str) -> str:
    inner = indent + "  "
    if value and isinstance(value, dict):
        lines = (f"{_encode(str(key))}: {_lay_out(item, inner)}" for key, item in value.items())
        return "{\n" + inner + f",\n{inner}".join(lines) + f"\n{indent}}}"
    if value and isinstance(value, list) and isinstance(value[0], dict):
        rows = (row.replace("\n", " ") for row in _encode(value)[1:-1].split("},\n{"))
        return "[\n" + inner + f"}},\n{inner}{{".join(rows) + f"\n{indent}]"
    return _encode(value).replace("\n", " ")
