"""What the formats for people show of a report, as printable text. Each only lays it out."""

from dataclasses import dataclass
from typing import Any

from oversmooth_cli.formats import trend
from oversmooth_cli.formats.cells import (
    LEGEND,
    is_measured,
    show_column,
    show_deviations,
    show_setting,
    show_value,
)
from oversmooth_cli.formats.text import printable
from oversmooth_cli.report import Finding, GateResult, Report, Table, flatten, native

READABLE_STEPS = 33
# Columns that say which row this is. A table split in parts repeats them in each.
KEY_COLUMNS = frozenset(
    ("layer", "hop", "node_type", "u", "v", "node", "model", "depth", "rewire", "seed")
) | {"weights", "operator", "act", "metric"}


@dataclass(frozen=True)
class Column:
    name: str
    cells: list[str]
    is_numeric: bool
    is_key: bool
    spark: str = ""
    change: str = ""


@dataclass(frozen=True)
class TableView:
    title: str
    columns: list[Column]
    marked: frozenset[int]  # the rows at which a finding starts
    caption: str

    @property
    def has_trend(self) -> bool:
        return any(column.spark for column in self.columns)

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


def table_views(
    report: Report, only: str | None, steps: int = READABLE_STEPS, wide: bool = False
) -> list[TableView]:
    """The tables meant for people, thinned to about `steps` layers; or all of the table `only`.

    In a `wide` view, a table of layers also shows the course of every metric of the summary.
    """
    starts = {finding.layer for finding in report.findings}
    views = []
    for name, table in report.tables.items():
        names = table.columns
        if only is None and wide and name == "layers" and table.shown:
            names = [key for key in names if key in table.shown or key in report.summary]
        elif only is None and table.shown is not None:
            names = [column for column in table.shown if column in names]
        if names and only in (None, name):
            views.append(_view(name, table, names, len(table.rows) if only else steps, starts))
    return views


def title(report: Report) -> str:
    graph = report.settings.get("graph")
    return printable(f"osm {report.command}" + (f" on {graph}" if graph else ""))


def setting_pairs(report: Report) -> list[tuple[str, str]]:
    given = {key: native(value) for key, value in flatten(report.settings).items()}
    return [
        (printable(key), show_setting(value))
        for key, value in given.items()
        if value is not None and value is not False and value not in ("", [], ())
    ]


def summary_pairs(report: Report) -> list[tuple[str, str]]:
    """A value `x_after` joins the value `x`, as `before → after`."""
    shown = _show_columns({key: [native(item)] for key, item in flatten(report.summary).items()})
    for key in [key for key in shown if f"{key}_after" in shown]:
        shown[key] += shown.pop(f"{key}_after")
    return [(printable(name), " → ".join(cells)) for name, cells in shown.items()]


def finding_title(finding: Finding) -> str:
    start = "" if finding.layer is None else f" at layer {finding.layer}"
    return printable(finding.code + start)


def gate_line(gate: GateResult) -> str:
    return f"{printable(gate.rule)}: {gate_outcome(gate)}"


def gate_outcome(gate: GateResult) -> str:
    """With more digits than a table has, so that 1.996 is seen to be below 2."""
    value = show_value(gate.value)
    if is_measured(gate.value) and isinstance(gate.value, float):
        value = f"{gate.value:.6g}"
        if gate.rule.endswith(value) and float(value) != gate.value:
            value = str(gate.value)
    return value + (f" ({printable(gate.detail)})" if gate.detail else "")


def _view(name: str, table: Table, names: list[str], steps: int, starts: set[Any]) -> TableView:
    with_deviations = names + [f"{n}_std" for n in names if f"{n}_std" in table.rows[0]]
    values = {key: [native(row.get(key)) for row in table.rows] for key in with_deviations}
    axis = values[names[0]]
    starts = starts - {None} if table.trend and names[0] == "layer" else set()
    kept = trend.thin(axis, steps, starts) if table.trend else range(len(axis))
    has_trend = table.trend and 2 < len(axis) == len(set(axis))

    columns = []
    shown = _show_columns({key: [column[row] for row in kept] for key, column in values.items()})
    for key, cells in shown.items():
        is_key = key == names[0] or key in KEY_COLUMNS
        is_numeric = all(map(_is_number_or_gap, values[key]))
        course = values[key] if has_trend and is_numeric and not is_key else []
        are_logs = key.startswith("log10_")
        glance = trend.spark(course, are_logs), trend.change(course, are_logs)
        columns.append(Column(printable(key), cells, is_numeric, is_key, *glance))
    marked = frozenset(at for at, row in enumerate(kept) if starts and axis[row] in starts)
    remarks = _legend(columns)
    if len(kept) < len(axis):
        remarks.insert(0, f"{len(kept)} of {len(axis)} rows; --table {printable(name)} shows all")
    heading = table.title or name.replace("_", " ").capitalize()
    return TableView(printable(heading), columns, marked, "; ".join(remarks))


def _show_columns(values: dict[str, list[Any]]) -> dict[str, list[str]]:
    """A column `x_std` joins the column `x` as its deviation."""
    shown = {}
    for name, column in values.items():
        if name.endswith("_std") and name.removesuffix("_std") in values:
            continue
        shown[name] = show_column(column)
        if f"{name}_std" in values:
            shown[name] = show_deviations(shown[name], values[f"{name}_std"])
    return shown


def _is_number_or_gap(value: Any) -> bool:
    return value is None or (isinstance(value, int | float) and not isinstance(value, bool))


def _legend(columns: list[Column]) -> list[str]:
    return [
        f"{mark}: {meaning}"
        for mark, meaning in LEGEND.items()
        if any(column.is_numeric and mark in column.cells for column in columns)
    ]
