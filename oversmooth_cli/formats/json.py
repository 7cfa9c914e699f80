"""Strict JSON, for programs."""

import json

from oversmooth_cli.report import Report


def render(report: Report) -> str:
    return json.dumps(report.to_dict(), indent=2, allow_nan=False) + "\n"
