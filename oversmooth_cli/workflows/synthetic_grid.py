"""The twelve cases of Zhang et al. 2025, and how our verdicts compare with their Table 2."""

from collections.abc import Sequence
from itertools import groupby, product

from oversmooth_cli.report import Row, Table
from oversmooth_cli.workflows.synthetic_case import WEIGHTS, Case

GRID_METRICS = ("dirichlet", "dirichlet_norm", "mu", "mu_norm", "erank", "norm")
PUBLISHED_SETTINGS = {"graph": "ba:n=10,m=2", "depth": 200, "width": 32}

# The metrics that the paper marks as decaying. They serve the comparison only.
_PUBLISHED = {
    ("identity", "dad"): {"dirichlet", "dirichlet_norm", "mu_norm", "erank"},
    ("identity", "da"): {"mu", "mu_norm", "erank"},
    ("small", "dad"): set(GRID_METRICS),
    ("small", "da"): set(GRID_METRICS) - {"dirichlet_norm"},
    ("large", "dad"): {"dirichlet_norm", "mu_norm", "erank"},
    ("large", "da"): {"mu_norm", "erank"},
}


def grid_cases() -> list[Case]:
    return [
        Case.of(weights, act, operator, None)
        for weights, operator, act in product(WEIGHTS, ("dad", "da"), ("leaky-relu", "tanh"))
    ]


def published(row: Row) -> bool | None:
    if row["metric"] not in GRID_METRICS:
        return None
    nothing_decays = (row["weights"], row["act"]) == ("large", "tanh")
    return not nothing_decays and row["metric"] in _PUBLISHED[row["weights"], row["operator"]]


def grid_table(decay: Sequence[Row]) -> Table:
    rows = [
        {"case": case, **{row["metric"]: row["decays"] for row in cells}}
        for case, cells in groupby(decay, _case_name)
    ]
    return Table(rows, "Does the metric decay? (weights, operator, activation)")


def split_votes(decay: Sequence[Row], seeds: int) -> list[str]:
    """A note for each case in which some seeds disagree."""
    notes = []
    for case, cells in groupby((row for row in decay if row["agreement"] < 1), _case_name):
        counts = [f"{row['metric']} {round(row['agreement'] * seeds)}" for row in cells]
        notes.append(f"{case}: of {seeds} seeds, these many agree: {', '.join(counts)}.")
    return notes


def comparison(decay: Sequence[Row]) -> tuple[Row, str]:
    """Summary values, and a sentence that names each cell that differs."""
    cells = [row for row in decay if row["published"] is not None]
    misses = [row for row in cells if row["decays"] != row["published"]]
    agreeing = len(cells) - len(misses)
    sentence = f"{agreeing} of {len(cells)} cells agree with Table 2 of Zhang et al. 2025."
    for case, rows in groupby(misses, _case_name):
        names = [f"{row['metric']} {'decays' if row['decays'] else 'does not'}" for row in rows]
        sentence += f" Unlike there, for {case}: {', '.join(names)}."
    return {"published_cells": len(cells), "agreeing_cells": agreeing}, sentence


def _case_name(row: Row) -> str:
    return f"{row['weights']} {row['operator']} {row['act']}"
