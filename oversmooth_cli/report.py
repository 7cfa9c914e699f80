"""The report that every command builds and every format renders."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

from oversmooth_cli.figures import Figure

SCHEMA = 1

LAYER_FINDINGS = (
    "oversmoothing",
    "rank-collapse",
    "dead-network",
    "vanishing-gradients",
    "vanishing-norm",
    "exploding-norm",
    "non-finite",
)
REACH_FINDINGS = ("under-reaching", "over-squashing", "excess-depth")
FINDING_CODES = LAYER_FINDINGS + REACH_FINDINGS
FINDINGS_BY_COMMAND = {
    "measure": LAYER_FINDINGS,
    "train": LAYER_FINDINGS,
    "synthetic": LAYER_FINDINGS,
    "receptive-field": (*REACH_FINDINGS, "dead-network", "non-finite"),
    "rewire": (),
}

# A table that starts with one of these columns is a course along it.
AXES = ("layer", "hop")

Row = dict[str, Any]


class Noise(float):
    """A value too small to tell from the rounding error of the numbers that it came from."""

    def __repr__(self) -> str:
        return f"Noise({float(self)!r})"


@dataclass(frozen=True)
class Finding:
    code: str
    layer: int | None
    message: str
    advice: str
    evidence: Row = field(default_factory=dict)


@dataclass(frozen=True)
class GateResult:
    rule: str
    value: Any
    passed: bool
    detail: str = ""


@dataclass
class Table:
    """Rows of plain values, and how people are best shown them. JSON and CSV give every row.

    `trend`: the first column is an axis (layer, hop), so each other column has a trend, and a
    long table can be thinned evenly. `shown`: the columns for people, by default all; an empty
    tuple keeps the table for programs only.
    """

    rows: list[Row]
    title: str = ""
    trend: bool = False
    shown: Sequence[str] | None = None

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(self.rows)))


@dataclass(repr=False)
class Report:
    """`notes` say what was read, changed or assumed; `conclusion` says what happened."""

    command: str
    settings: Row
    summary: Row
    tables: dict[str, Table]
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    conclusion: str = ""
    gates: list[GateResult] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """The JSON report."""
        return {
            "schema": SCHEMA,
            "command": self.command,
            "settings": plain(self.settings),
            "summary": plain(self.summary),
            "tables": {name: plain(table.rows) for name, table in self.tables.items()},
            "findings": [plain(asdict(finding)) for finding in self.findings],
            "gates": [
                {key: plain(item) for key, item in vars(gate).items() if item != ""}
                for gate in self.gates
            ],
            "notes": list(self.notes),
            "conclusion": self.conclusion,
        }

    @property
    def passed(self) -> bool:
        """No gate failed."""
        return all(gate.passed for gate in self.gates)

    def render(self, format: str = "table", table: str | None = None) -> str:
        """The text that `--format` and `--table` print."""
        from oversmooth_cli.formats import render

        return render(self, format, table)

    def plot(self, path: str | PathLike[str], figure: int | None = None) -> None:
        """Draw the figures, or only the one with that number from 1, to a PNG, SVG or PDF file."""
        from oversmooth_cli.formats.plot import save_plot

        save_plot(self.figures, Path(path), figure)

    def __repr__(self) -> str:
        return self.render().rstrip()

    def _repr_html_(self) -> str:
        from oversmooth_cli.formats.html import fragment

        return fragment(self)


def plain(value: Any) -> Any:
    """Strict JSON values: what is not finite is None, and a row lists its `noise` columns."""
    if type(value) is dict and _is_plain(value):
        return dict(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        noise = [key for key, item in value.items() if isinstance(item, Noise)]
        return {key: plain(item) for key, item in value.items()} | (
            {"noise": noise} if noise else {}
        )
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return plain(value.tolist()) if hasattr(value, "tolist") else str(value)


def _is_plain(row: Row) -> bool:
    """Most rows are, and a table may have a million."""
    for item in row.values():
        kind = type(item)
        if not (kind is int or kind is str or (kind is float and math.isfinite(item))):
            return False
    return True


def restore_row(stored: Mapping[str, Any]) -> Row:
    """The row that `plain` was given, with its noise marks back in place."""
    row = {key: item for key, item in stored.items() if key != "noise"}
    # Noise past the range of a float was stored as null.
    marked = {key: math.nan if row[key] is None else row[key] for key in stored.get("noise", ())}
    return row | {key: Noise(item) for key, item in marked.items()}


def flatten(row: Mapping[str, Any], prefix: str = "") -> Row:
    """`{"best": {"gcn": 2}}` as `{"best.gcn": 2}`."""
    flat: Row = {}
    for key, item in row.items():
        nested = isinstance(item, Mapping)
        flat |= flatten(item, f"{prefix}{key}.") if nested else {f"{prefix}{key}": item}
    return flat


def native(value: Any) -> Any:
    """Python's own number or list for NumPy's. `Noise` stays what it is."""
    return value.tolist() if hasattr(value, "tolist") else value
