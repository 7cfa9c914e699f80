"""A sweep's report: the papers' table, the best depths, and a sentence on what depth did."""

from collections.abc import Sequence
from dataclasses import replace

from oversmooth_cli.figures import Figure, Lines, Series
from oversmooth_cli.report import Finding, Report, Row, Table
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

SCORE_NAMES = {"accuracy": "accuracy", "roc_auc": "ROC AUC"}
# A fall in score that is smaller than this, or than the deviations, is not put down to depth.
LEAST_FALL = 0.03
STRONG_CORRELATION = 0.5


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


def sweep_report(
    runs: Sequence[Run],
    outcomes: Sequence[Outcome],
    rows: list[Row],
    score: str,
    metrics: list[str],
) -> Report:
    cells = [cell_row(cell, score, metrics) for cell in grouped(rows, CELL).values()]
    by_model = grouped(rows, ["model", "rewire"]).values()
    best = [row for group in by_model if (row := best_row(group, score))]
    tracking = tracking_rows(rows, score, metrics)
    overall = best_row(rows, score) or {}
    statuses = [row["status"] for row in rows]
    summary = {"runs": len(rows)}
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
    conclusion = _conclusion(cells, best, overall, tracking, score) if overall else ""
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


def _name(row: Row) -> str:
    return str(row["model"] + ("" if row["rewire"] == "none" else f" with {row['rewire']}"))


def _conclusion(
    cells: list[Row], best: list[Row], overall: Row, tracking: list[Row], score: str
) -> str:
    test, deviation = overall[f"test_{score}"], overall[f"test_{score}_std"]
    result = f"test {SCORE_NAMES[score]} " + ("undefined" if test is None else f"{test:.3f}")
    result += "" if deviation is None else f" ± {deviation:.3f}"
    winner = f"{_name(overall)} at depth {overall['depth']}"
    if len(cells) == 1:
        return f"Over {cells[0]['runs']} runs, {winner} has {result}."
    if overall["agreement"] == 1:
        sentences = [f"Validation picks {winner}, with {result}."]
    else:
        share = f"{overall['agreement']:.0%} of the folds"
        sentences = [f"Validation picks {winner} in {share}; the folds' picks have {result}."]
    sentences += _effect_of_depth(cells, best, score)
    leader = tracking[0]
    if abs(leader["correlation"] or 0) >= STRONG_CORRELATION:
        sentences.append(
            f"{leader['metric']} tracks {SCORE_NAMES[score]} best "
            f"(rank correlation {leader['correlation']:.2f} over {leader['runs']} runs)."
        )
    return " ".join(sentences)


def _effect_of_depth(cells: list[Row], best: list[Row], score: str) -> list[str]:
    """From each model's chosen depth to its deepest: the largest fall, and who has none."""
    test = f"test_{score}"
    groups = grouped(defined(cells, test), ["model", "rewire"])
    falls, steady = [], []
    for pick in best:
        by_depth = {cell["depth"]: cell for cell in groups.get((pick["model"], pick["rewire"]), [])}
        if len(by_depth) < 2 or pick["depth"] not in by_depth:
            continue
        top, deepest = by_depth[pick["depth"]], by_depth[max(by_depth)]
        noise = sum(cell[f"{test}_std"] or 0 for cell in (top, deepest))
        if top[test] - deepest[test] > max(LEAST_FALL, noise):
            falls.append((top, deepest))
        else:
            steady.append(deepest)
    sentences = []
    if falls:
        top, deepest = max(falls, key=lambda pair: pair[0][test] - pair[1][test])
        cause = f" ({', '.join(deepest['findings'])})" if deepest["findings"] else ""
        sentences.append(
            f"Depth hurts {_name(top)}{' most' if len(falls) > 1 else ''}: from {top[test]:.3f} "
            f"at depth {top['depth']} to {deepest[test]:.3f} at depth {deepest['depth']}{cause}."
        )
    if steady:
        names, reach = ", ".join(map(_name, steady)), min(cell["depth"] for cell in steady)
        sentences.append(f"Up to depth {reach} there is no clear loss for {names}.")
    return sentences


def depth_figure(cells: list[Row], score: str, metrics: list[str]) -> Figure:
    groups = grouped(defined(cells, "depth"), ["model", "rewire"]).values()
    depths = [cell["depth"] for cell in defined(cells, "depth")]

    def curve(group: list[Row], column: str) -> Series:
        values = [cell[column] for cell in group]
        spreads = [cell.get(f"{column}_std") for cell in group]
        band = [
            [None if s is None else v + sign * s for v, s in zip(values, spreads, strict=True)]
            for sign in ((-1, 1) if any(spreads) else ())
        ]
        return Series(_name(group[0]), [cell["depth"] for cell in group], values, *band)

    def panel(title: str, column: str) -> Lines:
        curves = [curve(group, column) for group in groups]
        return Lines(title, "depth", column, curves, log_x=max(depths) >= 8 * min(depths))

    metric = "erank" if "erank" in metrics else metrics[0]
    title = "Effective rank" if metric == "erank" else metric
    return Figure(
        "What depth does",
        [
            panel(f"Test {SCORE_NAMES[score]}", f"test_{score}"),
            panel(f"{title} of the last hidden layer", metric),
        ],
    )
