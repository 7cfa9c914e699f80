"""`osm train`: train one network and measure it, or sweep models, depths and rewirings."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from oversmooth_cli.engine.checkpoint import GraphOrigin
from oversmooth_cli.engine.device import resolve_device
from oversmooth_cli.errors import InputError
from oversmooth_cli.files import atomic_write
from oversmooth_cli.graphs.features import with_default_features
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.graphs.splits import choose_splits
from oversmooth_cli.metrics.evaluate import MetricNames, choose_metrics
from oversmooth_cli.registry import PositiveCount, canonical, convert
from oversmooth_cli.report import Report, Row, Table
from oversmooth_cli.rewiring.apply import parse_method
from oversmooth_cli.sweep import grid
from oversmooth_cli.sweep.execution import Execution, most_jobs
from oversmooth_cli.sweep.outcome import Outcome
from oversmooth_cli.sweep.run import Run
from oversmooth_cli.sweep.statistics import CELL, select
from oversmooth_cli.sweep.summary import depth_figure, run_row, sweep_report

Names = str | Sequence[str] | None
MOST_RUNS = 100_000


def train(
    graph: Any,
    *,
    features: Any = None,
    labels: Any = None,
    data_dir: str | Path | None = None,
    model: Names = None,
    model_args: Mapping[str, Any] | Iterable[str] | None = None,
    depth: int | str | Iterable[int] | None = None,
    rewire: Names = None,
    split: str | Path | None = None,
    seed: int = 0,
    seeds: int = 1,
    folds: int | str | None = None,
    metrics: MetricNames = None,
    out: str | Path | None = None,
    jobs: int | None = None,
    run_threads: int | None = None,
    scheduler: str | None = None,
    run_dir: str | Path | None = None,
    device: str = "cpu",
    figures: bool = False,
    **settings: Any,
) -> Report:
    """Train every `model` at every `depth` under every `rewire`, for each seed and fold.

    `settings` are the fields of `TrainSettings`, such as `width=64` or `norm="pairnorm"`. One run
    is reported as `measure` would report it, and several as a table by model and depth.
    """
    given, depths = grid.check_settings(settings), grid.parse_depths(depth)
    methods = {_rewire_label(spec): parse_method(spec) for spec in grid.listed(rewire) or ["none"]}
    metrics = (
        metrics if metrics is None else (metrics,) if isinstance(metrics, str) else (*metrics,)
    )
    columns = list(choose_metrics(metrics, labelled=True))
    device = canonical(str(device)) if scheduler else str(resolve_device(device))
    folder = None if run_dir is None else Path(run_dir).expanduser()
    execution = Execution(_count("--jobs", jobs), scheduler, folder)

    loaded = load_graph(graph, features=features, labels=labels, data_dir=data_dir, seed=seed)
    # Splits and stand-in features come first, so that every rewiring is judged on the same task.
    task = replace(with_default_features(loaded), splits=choose_splits(loaded, split, seed))
    models = grid.listed(model) or [task.setup.get("model", "gcn")]
    designs = grid.designs(models, depths, given, _as_pairs(model_args), task)
    repeats = grid.repeats(seed, seeds, folds, len(task.splits))
    count = len(designs) * len(methods) * len(repeats)
    if count > MOST_RUNS:
        raise InputError(f"{count:,} runs are past the limit of {MOST_RUNS:,}. Use a smaller grid.")
    threads = _count("--run-threads", run_threads) or (torch.get_num_threads() if count == 1 else 1)

    sources = {"graph": graph, "features": features, "labels": labels, "split": split}
    context = {key: _text(value) for key, value in (sources | {"data_dir": data_dir}).items()}
    if context["data_dir"] == os.environ.get("OSM_DATA_DIR"):
        context["data_dir"] = None
    rewired = {label: method(task, seed) for label, method in methods.items()}
    graphs = {each.fingerprint: each for each in rewired.values()}
    runs = [
        Run(
            *(design.label, label, design.depth, design.settings, run_seed, fold),
            graph_key=rewired[label].fingerprint,
            metrics=metrics,
            source=design.source,
            device=device,
            threads=threads,
            is_alone=count == 1,
            context=context,
        )
        for name in dict.fromkeys(design.label for design in designs)
        for label in methods
        for design in designs
        if design.label == name
        for run_seed, fold in repeats
    ]

    def for_checkpoint(run: Run) -> Run:
        files = [_absolute(source) for source in (features, labels, data_dir)]
        origin = GraphOrigin(_absolute(graph) or loaded.name, *files, seed, run.rewire)
        return replace(run, checkpoint_of=(origin, loaded) if out else None)

    if count == 1:
        runs = [replace(for_checkpoint(runs[0]), figures=figures)]
    results = execution.carry_out(runs, graphs)
    outcomes = results.outcomes
    rows = [run_row(*pair, task.score, columns) for pair in zip(runs, outcomes, strict=True)]
    _require_a_result(outcomes)
    if count == 1:
        report, saved = _single_report(rows[0], outcomes[0]), outcomes[0]
    else:
        report = sweep_report(runs, outcomes, rows, task.score, columns)
        if figures:
            report.figures = [depth_figure(report.tables["depths"].rows, task.score, columns)]
        if out:
            best = _best_run(runs, rows, task.score)
            [saved] = execution.carry_out([for_checkpoint(best)], graphs).outcomes
            _require_a_result([saved])
            report.notes.append(f"{out} holds the best run by validation: {best}.")
    if out:
        assert saved.checkpoint is not None
        with atomic_write(Path(out).expanduser()) as stream:
            stream.write(saved.checkpoint)

    report.settings = context | {"graph": loaded.name} | _settings_of(runs, given)
    report.settings |= {"seed": seed, "seeds": seeds, "folds": folds, "device": device}
    report.notes[:0] = [
        *dict.fromkeys(note for each in rewired.values() for note in each.notes),
        _split_note(task, repeats),
        *_execution_notes(execution, runs, results.reused),
    ]
    return report


def _count(option: str, value: int | None) -> int | None:
    return None if value is None else convert(option, str(value), PositiveCount)


def _text(value: Any) -> str | None:
    return str(value) if isinstance(value, str | Path) else None


def _absolute(source: Any) -> str | None:
    """A file as a path that `measure` can follow from any folder; a dataset's name as it is."""
    text = _text(source)
    is_file = text is not None and os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111
    return str(Path(source).expanduser().resolve()) if is_file else text


def _rewire_label(spec: str) -> str:
    name, colon, options = spec.partition(":")
    return canonical(name) + colon + options


def _as_pairs(model_args: Mapping[str, Any] | Iterable[str] | None) -> tuple[str, ...]:
    if isinstance(model_args, Mapping):
        return tuple(f"{key}={value!r}" for key, value in model_args.items())
    return (model_args,) if isinstance(model_args, str) else tuple(model_args or ())


def _require_a_result(outcomes: Sequence[Outcome]) -> None:
    if all(outcome.status == "failed" for outcome in outcomes):
        lead = f"All {len(outcomes)} runs failed." if len(outcomes) > 1 else "The run failed."
        raise InputError(f"{lead} {outcomes[0].error}")


def _single_report(row: Row, outcome: Outcome) -> Report:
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
    notes, figures = list(outcome.notes), outcome.figures
    return Report(
        "train", {}, summary, tables, outcome.findings, notes, conclusion, figures=figures
    )


def _best_run(runs: Sequence[Run], rows: Sequence[Row], score: str) -> Run:
    """From the first fold alone: the other folds validate on its test items."""
    first_fold = [row for row in rows if row["fold"] == 0]
    best = max(select(first_fold, score) or rows[:1], key=lambda row: row[f"validation_{score}"])
    return runs[rows.index(best)]


def _settings_of(runs: Sequence[Run], given: Mapping[str, Any]) -> Row:
    """The grid, and each setting that all runs share or that an option gave."""
    axes = {key: list(dict.fromkeys(getattr(run, key) for run in runs)) for key in CELL}
    settings = {key: values[0] if len(values) == 1 else values for key, values in axes.items()}
    distinct = [asdict(each) for each in dict.fromkeys(run.settings for run in runs)]
    own_model = all(run.source for run in runs)
    for name in ("model_args", *grid.SETTINGS):
        is_shared = len({each[name] for each in distinct}) == 1
        if is_shared and not (own_model and name in ("width", *grid.BUILT_IN_ONLY)):
            settings[name] = distinct[0][name]
        elif name in given:
            settings[name] = given[name]
    return settings


def _split_note(task: Graph, repeats: Sequence[tuple[int, int]]) -> str:
    first, used, available = task.splits[0], len({fold for _, fold in repeats}), len(task.splits)
    sizes = f"{len(first.train):,} training, {len(first.validation):,} validation and "
    sizes += f"{len(first.test):,} test {task.task}s"
    if available == 1:
        return f"The split has {sizes}."
    note = f"Used {used} of {available} folds; the first has {sizes}."
    note += " Deviations are over the folds." if used > 1 else ""
    return note + (" `--folds all` uses every fold." if used < available else "")


def _execution_notes(execution: Execution, runs: Sequence[Run], reused: int) -> Iterable[str]:
    if reused:
        yield f"{reused} of {len(runs)} runs were read from {execution.run_dir}."
    most = most_jobs(runs[0].threads)
    if len(runs) > 1 and not execution.scheduler and (execution.jobs or 0) > most:
        yield f"--jobs was lowered to {most}, which fills this machine's cores."
