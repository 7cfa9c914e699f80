"""One table as CSV, with every row and every digit."""

import csv
import io
import re
from typing import Any

from oversmooth_cli.formats.text import printable
from oversmooth_cli.report import Report, Table, plain

# What a spreadsheet would run. A signed number is only a number.
_FORMULA = re.compile(r"\s*(?![-+][0-9.]+$)[-+=@＝＋－＠]")


def render(report: Report, table: str | None = None) -> str:
    if not report.tables:
        return ""
    rows = plain(report.tables[table or next(iter(report.tables))].rows)
    columns = sorted(Table(rows).columns, key=lambda column: column == "noise")
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if columns:
        writer.writerow(map(_field, columns))
    writer.writerows([_field(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _field(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if value is None or isinstance(value, int | float):
        return value
    text = printable(" ".join(map(str, value)) if isinstance(value, list) else str(value))
    return f"'{text}" if _FORMULA.match(text) else text
