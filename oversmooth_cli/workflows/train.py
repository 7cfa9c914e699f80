"""`osm train`: train one network and measure it, or sweep models, depths and rewirings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from oversmooth_cli.engine.checkpoint import GraphOrigin
from oversmooth_cli.engine.device import resolve_device
from oversmooth_cli.graphs.features import with_default_features
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.load import is_name, load_graph
from oversmooth_cli.graphs.source import Source, as_options
from oversmooth_cli.graphs.splits import choose_splits, with_validation
from oversmooth_cli.metrics.evaluate import MetricNames, choose_metrics
from oversmooth_cli.outputs import check_outputs
from oversmooth_cli.registry import canonical
from oversmooth_cli.report import Report, Row
from oversmooth_cli.rewiring.apply import parse_method
from oversmooth_cli.sweep import grid
from oversmooth_cli.sweep.execution import Execution
from oversmooth_cli.sweep.run import Run
from oversmooth_cli.sweep.statistics import CELL
from oversmooth_cli.sweep.study import Saving, Study

Names = str | Sequence[str] | None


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
    data = {"graph": graph, "features": features, "labels": labels}
    data |= {"split": split, "data_dir": data_dir}
    check_outputs(data | {"model": model, "out": out})
    given, depths = grid.check_settings(settings), grid.parse_depths(depth)
    methods = {_rewire_label(spec): parse_method(spec) for spec in grid.listed(rewire) or ["none"]}
    metrics = metrics if metrics is None or isinstance(metrics, str) else ",".join(metrics)
    columns = list(choose_metrics(metrics, labelled=True))
    device = canonical(str(device)) if scheduler else str(resolve_device(device))
    execution = Execution.checked(jobs, run_threads, scheduler, run_dir)

    loaded = load_graph(graph, features=features, labels=labels, data_dir=data_dir, seed=seed)
    # Splits and stand-in features come first, so that every rewiring is judged on the same task.
    splits = tuple(map(with_validation, choose_splits(loaded, split, seed)))
    task = replace(with_default_features(loaded), splits=splits)
    models = grid.listed(model) or [task.setup.get("model", "gcn")]
    designs = grid.designs(models, depths, given, _as_pairs(model_args), task)
    repeats = grid.repeats(seed, seeds, folds, len(task.splits))
    count = grid.checked_size(designs, methods, repeats)
    rewired = {label: method(task, seed) for label, method in methods.items()}

    context = as_options(data)
    shared = {"metrics": metrics, "device": device, "threads": execution.threads_for(count)}
    runs = grid.runs(designs, rewired, repeats, context=context, is_alone=count == 1, **shared)
    study = Study(execution, rewired, task.score, columns, figures)
    if out:
        origin = _origin(loaded, seed, graph, features, labels, data_dir)
        study = replace(study, saving=Saving(Path(out).expanduser(), origin, loaded))
    report = study.single(runs[0]) if count == 1 else study.sweep(runs)

    report.settings = context | {"graph": loaded.name} | _settings_of(runs, given, task)
    report.settings |= {"seed": seed, "seeds": seeds, "folds": folds, "device": device}
    graph_notes = dict.fromkeys(note for each in rewired.values() for note in each.notes)
    report.notes[:0] = [*graph_notes, _split_note(task, repeats)]
    return report


def _origin(loaded: Graph, seed: int, graph: Any, *files: Any) -> GraphOrigin:
    """With paths that `measure` can follow from any folder. `files`: features, labels, data_dir."""
    is_named = isinstance(graph, str) and is_name(graph)
    source = graph if is_named else _absolute(graph) or loaded.name
    features, labels, data_dir = map(_absolute, files)
    return GraphOrigin(source, features, labels, data_dir, seed)


def _absolute(given: Any) -> str | None:
    if not isinstance(given, str | Path):
        return None
    source = Source.parse(given)
    source = replace(source, path=source.path.resolve())
    return source.spelled("")


def _rewire_label(spec: str) -> str:
    name, colon, options = spec.partition(":")
    return canonical(name) + colon + options


def _as_pairs(model_args: Mapping[str, Any] | Iterable[str] | None) -> tuple[str, ...]:
    if isinstance(model_args, Mapping):
        return tuple(f"{key}={value!r}" for key, value in model_args.items())
    return (model_args,) if isinstance(model_args, str) else tuple(model_args or ())


def _settings_of(runs: Sequence[Run], given: Mapping[str, Any], task: Graph) -> Row:
    """The grid, and each setting that all runs share or that an option gave."""
    axes = {key: list(dict.fromkeys(getattr(run, key) for run in runs)) for key in CELL}
    axes["depth"] = [depth for depth in axes["depth"] if depth] or [None]
    settings = {key: values[0] if len(values) == 1 else values for key, values in axes.items()}
    distinct = [asdict(each) for each in dict.fromkeys(run.settings for run in runs)]
    unused = ["width", *grid.BUILT_IN_ONLY] if all(run.source for run in runs) else []
    unused += ["readout", "batch_size"] if task.task == "node" else []
    for name in ("model_args", *grid.SETTINGS):
        is_shared = len({each[name] for each in distinct}) == 1
        if is_shared and name not in unused:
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
