"""`osm synthetic`: what depth alone does to the states of an untrained network."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from oversmooth_cli.diagnosis.advice import Adviser
from oversmooth_cli.diagnosis.diagnose import diagnose
from oversmooth_cli.diagnosis.pictures import Album, metric_figure
from oversmooth_cli.engine.device import resolve_device
from oversmooth_cli.engine.untrained import Untrained
from oversmooth_cli.engine.untrained_runs import Course, Gauge, look_closer
from oversmooth_cli.errors import InputError
from oversmooth_cli.figures import Figure
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.limits import check_limit
from oversmooth_cli.metrics.evaluate import MetricNames, choose_metrics
from oversmooth_cli.metrics.metric import Metric
from oversmooth_cli.metrics.probe import LabelProbe
from oversmooth_cli.models.architecture import Architecture
from oversmooth_cli.models.topology import Topology
from oversmooth_cli.progress import Advance, progress
from oversmooth_cli.registry import PositiveCount, convert
from oversmooth_cli.report import Finding, Report, Row, Table
from oversmooth_cli.workflows import synthetic_grid
from oversmooth_cli.workflows.synthetic_case import Case, decay_rows, layer_rows, spread_series

DEFAULT_GRAPH = "ba:n=10,m=2"
# Every measured value is kept until the median is taken.
MAX_STATES = 5_000_000
# Past this power of ten, the square of the norm is no longer a float.
LARGEST_LOG_NORM = 150


def synthetic(
    *,
    graph: Any = None,
    weights: str | float | None = None,
    act: str | None = None,
    operator: str | None = None,
    model: str | None = None,
    norm: str = "none",
    residual: bool = False,
    depth: int = 200,
    width: int = 32,
    seeds: int = 10,
    metrics: MetricNames = None,
    grid: bool = False,
    features: str | Path | None = None,
    labels: str | Path | None = None,
    data_dir: str | Path | None = None,
    seed: int = 0,
    device: str = "cpu",
    figures: bool = False,
) -> Report:
    """Run an untrained network on `graph`, once for each of `seeds`, and judge each metric's decay.

    The defaults are identity weights, leaky-relu and `dad`. The input is N(0, 1), unless
    `features` names a file. `grid` runs the twelve cases of Zhang et al. 2025.
    """
    if grid and (weights, act, operator, model) != (None,) * 4:
        raise InputError("--grid sets --weights, --act and --operator itself. Leave them out.")
    cases = synthetic_grid.grid_cases() if grid else [Case.of(weights, act, operator, model)]
    design = Architecture(cases[0].model, depth, width, bias=False, norm=norm, residual=residual)  # type: ignore[arg-type]
    seeds = convert("--seeds", str(seeds), PositiveCount)
    _check_size(seeds, design.depth, len(cases))
    if grid and metrics is None:
        metrics = synthetic_grid.GRID_METRICS
    chosen = choose_metrics(metrics)

    source = DEFAULT_GRAPH if graph is None else graph
    loaded = load_graph(source, features=features, labels=labels, data_dir=data_dir, seed=seed)
    if features is None or loaded.features is None:
        loaded = replace(loaded, features=None)
    else:
        design = replace(design, width=loaded.features.shape[1])
    check_limit("feature values", loaded.num_nodes * design.width)
    probe = LabelProbe.of(loaded, None, seed)
    chosen = chosen if metrics else choose_metrics(None, labelled=probe is not None)

    settings = {
        "graph": str(source) if isinstance(source, str | Path) else None,
        "features": features,
        "labels": labels,
        **({"grid": True} if grid else cases[0].key),
        "norm": None if design.norm == "none" else design.norm,
        "residual": design.residual,
        "depth": design.depth,
        "width": design.width,
        "seeds": seeds,
        "seed": seed,
    }
    study = _Study(
        Gauge(loaded, chosen, probe),
        Topology(loaded),
        design,
        chosen,
        range(seed, seed + seeds),
        resolve_device(device),
    )
    with progress("Running layers", len(cases) * seeds * (design.depth + 1)) as advance:
        courses = {case: study.follow(case, advance) for case in cases}
    report = Report("synthetic", settings, {}, {}, notes=list(loaded.notes))
    if figures:
        report.figures += _metric_figures(courses, chosen)
    if grid:
        _add_grid(report, study, courses)
    else:
        adviser = Adviser(settings | {"data_dir": data_dir})
        _add_case(report, study, cases[0], courses[cases[0]], adviser, figures)
    return report


@dataclass(frozen=True)
class _Study:
    gauge: Gauge
    topology: Topology
    design: Architecture
    metrics: Mapping[str, Metric]
    seeds: range
    device: torch.device

    def draw(self, case: Case, seed: int) -> Untrained:
        design = replace(self.design, model=case.model, act=case.act)
        return Untrained.draw(design, self.topology, case.weight_std, seed, self.device)

    def follow(self, case: Case, advance: Advance) -> list[Course]:
        return [self.gauge.follow(self.draw(case, seed), advance) for seed in self.seeds]


def _check_size(seeds: int, depth: int, cases: int) -> None:
    check_limit("seeds", seeds)
    if seeds * depth * cases > MAX_STATES:
        raise InputError(
            f"That is {seeds * depth * cases:,} layer states, past the limit of {MAX_STATES:,}. "
            "Lower --depth or --seeds."
        )


def _metric_figures(
    courses: Mapping[Case, list[Course]], metrics: Mapping[str, Metric]
) -> Iterator[Figure]:
    """One for each kind of weights, whose scales are too far apart to share axes."""
    for weights in dict.fromkeys(case.weights for case in courses):
        alike = {
            f"{c.operator} {c.act}": each for c, each in courses.items() if c.weights == weights
        }
        series = {
            name: [spread_series(label, name, alike[label]) for label in alike] for name in metrics
        }
        figure = metric_figure(metrics, series)
        yield replace(
            figure,
            title=f"{figure.title}, {weights} weights",
            caption=f"The median over seeds, in a band that spans them all. {figure.caption}",
        )


def _add_case(
    report: Report,
    study: _Study,
    case: Case,
    courses: list[Course],
    adviser: Adviser,
    figures: bool,
) -> None:
    width, first_seed = study.design.width, study.seeds[0]
    evidence = study.gauge.evidence(courses, width)
    album = Album(study.topology.graph) if figures else None
    report.notes += look_closer(study.draw(case, first_seed), evidence, album, first_seed)
    diagnosis = diagnose(evidence, adviser)
    by_seed = [diagnose(study.gauge.evidence([course], width)).findings for course in courses]
    report.findings = [_with_agreement(finding, by_seed) for finding in diagnosis.findings]
    report.notes += diagnosis.notes
    report.conclusion = diagnosis.conclusion
    report.figures += album.figures(f" (seed {first_seed})") if album else []

    rows, decay = layer_rows(courses, study.metrics), decay_rows(case, courses, study.metrics)
    shown = ["layer", *study.metrics]
    if any(abs(row["log10_norm"] or 0) > LARGEST_LOG_NORM for row in rows):
        scale_free = [name for name, metric in study.metrics.items() if metric.degree == 0]
        shown = ["layer", "log10_norm", *scale_free]
        report.notes.append(
            "The norm or its square leaves the range of a float, so the table shows its logarithm "
            "and the scale-free metrics, which stay exact."
        )
    title = f"Layers (median of {len(courses)} seeds)" if len(courses) > 1 else "Layers"
    report.tables["layers"] = Table(rows, title, trend=True, shown=shown)
    report.tables["decay"] = Table(
        decay, "Decay to zero (to 1 for a rank)", shown=("metric", "decays", "agreement")
    )
    report.summary = {name: rows[-1][name] for name in (*study.metrics, "log10_norm")}


def _with_agreement(finding: Finding, by_seed: list[list[Finding]]) -> Finding:
    """The costlier checks run on the first seed only, so their findings have no count."""
    count = sum(any(each.code == finding.code for each in findings) for findings in by_seed)
    if count == 0 or len(by_seed) == 1:
        return finding
    return replace(
        finding,
        message=f"{finding.message} Seen in {count} of {len(by_seed)} seeds.",
        evidence=finding.evidence | {"agreement": count / len(by_seed)},
    )


def _add_grid(report: Report, study: _Study, courses: Mapping[Case, list[Course]]) -> None:
    decay: list[Row] = []
    layers: list[Row] = []
    for case, each in courses.items():
        decay += decay_rows(case, each, study.metrics)
        layers += [case.key | row for row in layer_rows(each, study.metrics)]
    decay = [row | {"published": synthetic_grid.published(row)} for row in decay]
    report.tables = {
        "decay": Table(decay, shown=()),
        "grid": synthetic_grid.grid_table(decay),
        "layers": Table(layers, shown=()),
    }
    report.summary, report.conclusion = synthetic_grid.comparison(decay)
    report.notes += synthetic_grid.split_votes(decay, len(study.seeds))
    paper = synthetic_grid.PUBLISHED_SETTINGS | {"norm": None, "residual": False, "features": None}
    if differing := [name for name, value in paper.items() if report.settings[name] != value]:
        report.notes.append(f"The paper's table is for another {' and '.join(differing)}.")
