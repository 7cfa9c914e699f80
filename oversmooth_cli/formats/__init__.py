"""One file a format. They know only the report."""

import importlib

from oversmooth_cli.report import Report

FORMATS = ("table", "json", "csv", "markdown", "html")


def render(report: Report, format: str) -> str:
    text: str = importlib.import_module(f"{__name__}.json").render(report)
    return text
