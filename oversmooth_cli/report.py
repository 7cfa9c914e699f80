"""The report that every command builds and every format renders."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from oversmooth_cli.figures import Figure

SCHEMA = 1

FINDING_CODES = (
    "oversmoothing",
    "rank-collapse",
    "dead-network",
    "vanishing-gradients",
    "vanishing-norm",
    "exploding-norm",
    "non-finite",
    "under-reaching",
    "over-squashing",
    "excess-depth",
)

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


@dataclass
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
            "gates": [plain(asdict(gate)) for gate in self.gates],
            "notes": list(self.notes),
            "conclusion": self.conclusion,
        }


def plain(value: Any) -> Any:
    """Strict JSON values: what is not finite is None, and a row lists its `noise` columns."""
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


def restore_row(stored: Mapping[str, Any]) -> Row:
    """The row that `plain` was given, with its noise marks back in place."""
    noise = stored.get("noise", ())
    return {
        key: Noise(item) if key in noise else item for key, item in stored.items() if key != "noise"
    }
