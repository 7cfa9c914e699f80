"""From the rows of runs to means, chosen depths, and how well each metric tracks the score."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean, median, stdev
from typing import Any

import numpy as np

from oversmooth_cli.report import Noise, Row

CELL = ("model", "rewire", "depth")
PARTS = ("train", "validation", "test")
FEWEST_TO_CORRELATE = 4


def grouped(rows: Iterable[Row], keys: Sequence[str]) -> dict[tuple[Any, ...], list[Row]]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return groups


def defined(rows: Iterable[Row], column: str) -> list[Row]:
    return [row for row in rows if row[column] is not None]


def mean_and_deviation(rows: Sequence[Row], column: str) -> Row:
    """Over the folds' means where there are several folds (Errica et al.), else over the runs."""
    rows = defined(rows, column)
    folds = grouped(rows, ["fold"]).values()
    samples = folds if len(folds) > 1 else [[row] for row in rows]
    values = [fmean(row[column] for row in sample) for sample in samples]
    return {
        column: fmean(values) if values else None,
        f"{column}_std": stdev(values) if len(values) > 1 else None,
    }


def cell_row(runs: Sequence[Row], score: str, metrics: Sequence[str]) -> Row:
    """One model, rewiring and depth. Metrics span many decades, so they get the median."""
    row = {key: runs[0][key] for key in CELL} | {"runs": len(runs)}
    for part in PARTS:
        row |= mean_and_deviation(runs, f"{part}_{score}")
    if score != "accuracy":
        row |= mean_and_deviation(runs, "test_accuracy")
    row |= {column: _median(runs, column) for column in ("epochs", "epoch_ms", *metrics)}
    statuses = Counter(run["status"] for run in runs)
    marks = [
        f"{statuses[status]} {status}" for status in ("diverged", "failed") if statuses[status]
    ]
    return row | {
        "findings": list(dict.fromkeys(code for run in runs for code in run["findings"])),
        "marks": ", ".join(marks),
    }


def _median(runs: Sequence[Row], column: str) -> float | None:
    values = sorted(run[column] for run in defined(runs, column))
    if not values:
        return None
    return Noise(median(values)) if isinstance(values[len(values) // 2], Noise) else median(values)


def select(runs: Sequence[Row], score: str) -> list[Row]:
    """In each fold, the runs of the cell with the best mean validation score; ties go shallow.

    One fold's validation items are other folds' test items, so folds must not share a choice.
    """
    column = f"validation_{score}"

    def merit(cell: list[Row]) -> tuple[float, int]:
        return round(fmean(run[column] for run in cell), 12), -(cell[0]["depth"] or 0)

    folds = grouped(defined(runs, column), ["fold"]).values()
    return [run for fold in folds for run in max(grouped(fold, CELL).values(), key=merit)]


def best_row(runs: Sequence[Row], score: str) -> Row | None:
    """The cell that most folds choose, and the test score of every fold's own choice."""
    chosen = select(runs, score)
    if not chosen:
        return None
    votes = {key: len(grouped(cell, ["fold"])) for key, cell in grouped(chosen, CELL).items()}
    winner = max(votes, key=lambda key: (votes[key], -(key[-1] or 0)))
    return {
        **dict(zip(CELL, winner, strict=True)),
        "agreement": votes[winner] / sum(votes.values()),
        **mean_and_deviation(chosen, f"validation_{score}"),
        **mean_and_deviation(chosen, f"test_{score}"),
    }


def tracking_rows(runs: Sequence[Row], score: str, metrics: Sequence[str]) -> list[Row]:
    """Spearman's correlation of each metric with the test score over runs, strongest first."""
    rows: list[Row] = []
    for metric in metrics:
        usable = defined(defined(runs, metric), f"test_{score}")
        # The order among values that are only rounding error means nothing.
        values = [0.0 if isinstance(run[metric], Noise) else run[metric] for run in usable]
        correlation = _spearman(values, [run[f"test_{score}"] for run in usable])
        rows.append({"metric": metric, "correlation": correlation, "runs": len(usable)})
    return sorted(rows, key=lambda row: -abs(row["correlation"] or 0))


def _spearman(first: list[float], second: list[float]) -> float | None:
    if len(first) < FEWEST_TO_CORRELATE or 1 in (len(set(first)), len(set(second))):
        return None
    return float(np.corrcoef(_ranks(first), _ranks(second))[0, 1])


def _ranks(values: list[float]) -> np.ndarray:
    # scipy.stats would take longer to import than a small sweep takes to run.
    ordered = np.sort(values)
    return np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")
