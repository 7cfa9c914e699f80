"""The report of a run, or of a sweep: the papers' table, the best depths and the metrics' worth."""

from collections.abc import Sequence
from dataclasses import replace

from oversmooth_cli.figures import Figure, Lines, Series
from oversmooth_cli.report import Finding, Report, Row, Table
from oversmooth_cli.sweep.conclusion import SCORE_NAMES, Narrator, name_of
from oversmooth_cli.sweep.outcome import Outcome
from oversmooth_cli.sweep.run import Run
from oversmooth_cli.sweep.statistics import (
    CELL,
    PARTS,
    best_row,
    cell_row,
    defined,
    grouped,
    tracking_rows,
)


def run_row(run: Run, outcome: Outcome, score: str, metrics: Sequence[str]) -> Row:
    scores = [f"{part}_{kind}" for kind in dict.fromkeys(["accuracy", score]) for part in PARTS]
    values = outcome.summary
    return {
        "model": run.model,
        "depth": values.get("depth", run.depth),
        "rewire": run.rewire,
        "seed": run.seed,
        "fold": run.fold,
        "status": outcome.status,
        **{name: values.get(name) for name in (*scores, "epochs", "kept_epoch", "epoch_ms")},
        "findings": list(dict.fromkeys(finding.code for finding in outcome.findings)),
        **{name: values.get(name) for name in metrics},
        "error": outcome.error,
    }


def single_report(row: Row, outcome: Outcome) -> Report:
    assert outcome.layers is not None
    conclusion = outcome.conclusion
    if outcome.status == "diverged":
        conclusion = (
            f"Training diverged in epoch {row['epochs'] + 1}, so these are the weights after "
            f"{row['kept_epoch']} epochs; a lower --lr or a --norm may prevent it. {conclusion}"
        )
    summary = {key: value for key, value in outcome.summary.items() if key != "depth"}
    summary["diverged_runs"] = int(outcome.status == "diverged")
    tables = {"runs": Table([row], shown=()), "layers": outcome.layers}
    report = Report("train", {}, summary, tables, outcome.findings, [*outcome.notes], conclusion)
    return replace(report, figures=outcome.figures)


def sweep_report(
    runs: Sequence[Run],
    outcomes: Sequence[Outcome],
    rows: list[Row],
    score: str,
    metrics: list[str],
    test_size: int,
) -> Report:
    cells = [cell_row(cell, score, metrics) for cell in grouped(rows, CELL).values()]
    by_model = grouped(rows, ["model", "rewire"]).values()
    best = [row for group in by_model if (row := best_row(group, score))]
    tracking = tracking_rows(rows, score, metrics)
    overall = best_row(rows, score) or {}
    statuses = [row["status"] for row in rows]
    summary: Row = {"runs": len(rows)}
    summary |= {f"{status}_runs": statuses.count(status) for status in ("failed", "diverged")}
    summary |= {f"best_{key}": overall.get(key) for key in CELL}
    summary |= {key: value for key, value in overall.items() if score in key}

    keys = [key for key in CELL if key != "rewire" or any(row[key] != "none" for row in rows)]
    shown_metrics = metrics if runs[0].metrics else ["erank"]
    extras = [name for name in ("findings", "marks") if any(cell[name] for cell in cells)]
    scores = [f"{part}_{score}" for part in ("train", "test") if part == "test" or _by_train(runs)]
    chosen = [*keys, *(["agreement"] if _has_folds(rows) else []), f"validation_{score}"]
    is_grid = len(cells) > 1
    tables = {
        "runs": Table(rows, shown=()),
        "depths": Table(
            cells, "By depth", shown=[*keys, *scores, "epoch_ms", *shown_metrics, *extras]
        ),
        "paper": Table(_paper_rows(cells, keys, score), f"Test {SCORE_NAMES[score]}", shown=()),
        "best": Table(
            best, "Best depth, by validation", shown=[*chosen, f"test_{score}"] if is_grid else ()
        ),
        "tracking": Table(
            tracking,
            f"Rank correlation with test {SCORE_NAMES[score]}",
            shown=None if is_grid and defined(tracking, "correlation") else (),
        ),
    }
    folds = len(grouped(rows, ["fold"]))
    samples = folds if folds > 1 else cells[0]["runs"]
    narrator = Narrator(cells, best, tracking, score, samples, folds * test_size)
    conclusion = narrator.conclude(overall) if overall else ""
    return Report(
        "train",
        {},
        summary,
        tables,
        _first_findings(runs, outcomes),
        _troubles(runs, outcomes),
        conclusion or "No run gave a validation score, so no depth can be chosen.",
    )


def _by_train(runs: Sequence[Run]) -> bool:
    return any(run.settings.select == "train" for run in runs)


def _has_folds(rows: Sequence[Row]) -> bool:
    return any(row["fold"] for row in rows)


def _paper_rows(cells: list[Row], keys: list[str], score: str) -> list[Row]:
    """A row for each model and a column for each depth: the score in %, and an epoch's time."""

    def entry(cell: Row) -> str:
        mean, deviation = cell[f"test_{score}"], cell[f"test_{score}_std"]
        text = "" if mean is None else f"{100 * mean:.1f}"
        text += "" if deviation is None else f" ± {100 * deviation:.1f}"
        text += "" if cell["epoch_ms"] is None else f" ({cell['epoch_ms']:,.1f} ms)"
        return ", ".join(filter(None, [text, cell["marks"]]))

    return [
        dict(zip(keys[:-1], key, strict=True))
        | {f"depth_{cell['depth']}": entry(cell) for cell in group}
        for key, group in grouped(cells, keys[:-1]).items()
    ]


def _first_findings(runs: Sequence[Run], outcomes: Sequence[Outcome]) -> list[Finding]:
    """Each code once, from the shallowest run that has it. The rows of `runs` list them all."""
    first: dict[str, Finding] = {}
    for run, outcome in sorted(zip(runs, outcomes, strict=True), key=lambda p: p[0].depth or 0):
        for finding in outcome.findings:
            first.setdefault(finding.code, replace(finding, message=f"{run}: {finding.message}"))
    return list(first.values())


def _troubles(runs: Sequence[Run], outcomes: Sequence[Outcome]) -> list[str]:
    by_error: dict[str, list[Run]] = {}
    for run, outcome in zip(runs, outcomes, strict=True):
        if outcome.error:
            by_error.setdefault(outcome.error, []).append(run)
    notes = [
        f"Failed, and left out of the means: {first}"
        + (f" and {len(others)} more" if others else "")
        + f". {error}"
        for error, (first, *others) in by_error.items()
    ]
    if any(outcome.status == "diverged" for outcome in outcomes):
        notes.append(
            "A run that diverged counts with the best weights that it had until then. "
            "A lower --lr or a --norm may prevent it."
        )
    return notes


def depth_figure(cells: list[Row], runs: list[Row], score: str, metrics: list[str]) -> Figure:
    groups = grouped(defined(cells, "depth"), ["model", "rewire"]).values()
    depths = [cell["depth"] for cell in defined(cells, "depth")]
    runs_of = grouped(runs, CELL)

    def band(cell: Row, column: str) -> tuple[float | None, float | None]:
        if (deviation := cell.get(f"{column}_std")) is not None:
            return cell[column] - deviation, cell[column] + deviation
        values = [run[column] for run in defined(runs_of[tuple(map(cell.get, CELL))], column)]
        return min(values, default=None), max(values, default=None)

    def curve(group: list[Row], column: str) -> Series:
        x, y = ([cell[key] for cell in group] for key in ("depth", column))
        edges = zip(*(band(cell, column) for cell in group), strict=True) if repeated else ()
        return Series(name_of(group[0]), x, y, *edges)

    def panel(title: str, column: str) -> Lines:
        curves = [curve(group, column) for group in groups]
        return Lines(title, "depth", column, curves, log_x=max(depths) >= 8 * min(depths))

    repeated = len(runs) > len(cells)
    metric = "erank" if "erank" in metrics else metrics[0]
    title = "Effective rank" if metric == "erank" else metric
    panels = [
        panel(f"Test {SCORE_NAMES[score]}", f"test_{score}"),
        panel(f"{title} of the last hidden layer", metric),
    ]
    caption = f"Score: mean ± one standard deviation. {title}: median and range of the runs."
    return Figure("What depth does", panels, caption=caption if repeated else "")
