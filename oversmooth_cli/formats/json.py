"""Strict JSON, for programs."""

import json
from typing import Any

from oversmooth_cli.report import Report

_encode = json.JSONEncoder(allow_nan=False).encode


def render(report: Report, table: str | None = None) -> str:
    """The whole report, with a line for each row: it diffs well, and `indent` is far slower."""
    return _lay_out(report.to_dict(), "") + "\n"


def _lay_out(value: Any, indent: str) -> str:
    inner = indent + "  "
    if value and isinstance(value, dict):
        lines = (f"{_encode(str(key))}: {_lay_out(item, inner)}" for key, item in value.items())
        return "{\n" + inner + f",\n{inner}".join(lines) + f"\n{indent}}}"
    if value and isinstance(value, list):
        return "[\n" + inner + f",\n{inner}".join(map(_encode, value)) + f"\n{indent}]"
    return _encode(value)
