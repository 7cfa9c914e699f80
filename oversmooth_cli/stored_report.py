"""Reading back a report that `--format json` printed."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

from oversmooth_cli.errors import InputError
from oversmooth_cli.files import reading
from oversmooth_cli.report import AXES, SCHEMA, Finding, GateResult, Report, Table, restore_row


def load_report(path: str | PathLike[str]) -> Report:
    """The report in a JSON file. It has no figures, since JSON holds none."""
    with reading(Path(path), "a JSON report"):
        stored = json.loads(Path(path).read_bytes())
        if not isinstance(stored, dict) or not {"schema", "command"} <= stored.keys():
            raise InputError(f"{path} is not a report of osm. Make one with --format json.")
        if stored["schema"] > SCHEMA:
            raise InputError(f"{path} was written by a newer osm. Upgrade oversmooth-cli.")
        return _restore(stored)


def _restore(stored: dict[str, Any]) -> Report:
    return Report(
        command=str(stored["command"]),
        settings=restore_row(stored["settings"]),
        summary=restore_row(stored["summary"]),
        tables={name: _restore_table(rows) for name, rows in stored["tables"].items()},
        findings=[
            Finding(
                str(item["code"]),
                item["layer"],
                item["message"],
                item["advice"],
                restore_row(item.get("evidence", {})),
            )
            for item in stored["findings"]
        ],
        notes=list(stored.get("notes", ())),
        conclusion=stored.get("conclusion", ""),
        gates=[
            GateResult(item["rule"], item["value"], item["passed"], item.get("detail", ""))
            for item in stored["gates"]
        ],
    )


def _restore_table(rows: list[dict[str, Any]]) -> Table:
    table = Table([restore_row(row) for row in rows])
    table.trend = any(column in AXES for column in table.columns[:1])
    return table
