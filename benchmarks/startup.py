"""What a command costs before and after its work: help, and printing a long report."""

import io
import json
import random

from benchmarks.harness import Case, osm, python
from oversmooth_cli.report import Report, Table


def cases():
    for arguments in (["--help"], ["train", "--help"]):
        yield Case(
            f"osm {' '.join(arguments)}",
            "no input",
            "small",
            "import torch",
            lambda arguments=arguments: (osm(*arguments), python("-c", "import torch")),
            target=4,
        )
    for edges, size in ((20, "small"), (5_000, "medium")):
        yield Case(
            "Report as a table",
            f"{edges:,} rows",
            size,
            "rich.table.Table",
            lambda edges=edges: table_sides(edges_report(edges)),
        )
    yield Case(
        "Report as JSON",
        "100,000 rows",
        "large",
        "json.dumps, indented",
        lambda: json_sides(edges_report(100_000)),
        agree=lambda ours, theirs: json.loads(ours)["tables"] == json.loads(theirs),
    )


def edges_report(edges):
    draw = random.Random(0).random
    rows = [{"u": n, "v": n + 1, "ollivier": -draw(), "resistance": draw()} for n in range(edges)]
    return Report("rewire", {}, {}, {"edges": Table(rows)})


def table_sides(report):
    from rich.console import Console
    from rich.table import Table as RichTable

    def peer():
        table = RichTable(*report.tables["edges"].columns)
        for row in report.tables["edges"].rows:
            table.add_row(*(f"{value:.4g}" for value in row.values()))
        Console(file=io.StringIO(), width=80).print(table)

    return report.render, peer


def json_sides(report):
    tables = {"edges": report.tables["edges"].rows}
    return (lambda: report.render("json")), (lambda: json.dumps(tables, indent=2))
