"""Run a network once, measure each layer's state as it arises, and diagnose what is seen."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from oversmooth_cli.diagnosis.advice import Adviser
from oversmooth_cli.diagnosis.diagnose import diagnose, needs_explaining, shows_a_symptom
from oversmooth_cli.diagnosis.evidence import Evidence
from oversmooth_cli.diagnosis.pictures import Album, metric_figure
from oversmooth_cli.engine.examine_checks import run_checks
from oversmooth_cli.engine.examine_track import Track
from oversmooth_cli.engine.subject import LayerState, Subject
from oversmooth_cli.errors import InputError
from oversmooth_cli.figures import Figure, Series
from oversmooth_cli.graphs.graph import Split
from oversmooth_cli.metrics.evaluate import MetricNames, choose_metrics
from oversmooth_cli.metrics.metric import Metric
from oversmooth_cli.progress import progress
from oversmooth_cli.report import Finding, Row, Table
from oversmooth_cli.threads import blas_threads

SHOWN_DEFAULTS = ("norm", "dirichlet_norm", "mu_norm", "erank", "probe_score")


@dataclass(frozen=True)
class Examination:
    layers: Table
    # The last hidden layer's metrics, and the model's scores.
    summary: Row
    findings: list[Finding]
    notes: list[str]
    conclusion: str
    figures: list[Figure]
    # What the findings rest on, for each node type.
    evidence: list[Evidence]


def examine(
    subject: Subject,
    *,
    metrics: MetricNames = None,
    split: Split | None = None,
    seed: int = 0,
    figures: bool = False,
    settings: Mapping[str, Any] | None = None,
    brief: bool = False,
    thorough: bool = False,
) -> Examination:
    """The per-layer table of `subject`, and its diagnosis.

    `split` is the one it was trained on; by default the graph's first. `settings` are the report's,
    from which advice takes its `--graph`. `brief` is for sweeps: it gives the summary and the
    findings, and leaves the table's rows empty. `thorough` runs the costlier checks even when there
    is nothing to explain.

    A subject may have `replays = True` (it can only hand out stored states) and
    `graph_of(node_type)` (it is heterogeneous).
    """
    tracks: dict[str | None, Track] = {}
    chosen = choose_metrics(metrics, labelled=subject.graph.labels is not None)

    def open_track(node_type: str | None) -> Track:
        graph = subject.graph if node_type is None else subject.graph_of(node_type)  # type: ignore[attr-defined]
        own_split = split if node_type is None and split else next(iter(graph.splits), None)
        album = Album(graph) if figures else None
        operator = subject.operator or "dad"
        return Track(graph, node_type, operator, chosen, own_split, seed, album, brief)

    with progress("Measuring layers", None) as advance, torch.no_grad(), blas_threads(1):

        def observe(state: LayerState) -> None:
            if state.node_type not in tracks:
                tracks[state.node_type] = open_track(state.node_type)
            tracks[state.node_type].add(state)
            advance()

        output = subject.run(observe=observe)
    judged = [track for track in tracks.values() if track.evidence.readings]
    if not judged:
        raise InputError("The model gave no layer state to measure. Name some with --layers.")
    with blas_threads(1):
        for track in judged:
            track.finish()
            if thorough or shows_a_symptom(track.evidence):
                track.probe_smoothed_input()

    replays = getattr(subject, "replays", False)
    scores = {} if replays else _merged(track.score_output(output) for track in judged)
    notes = list(_assumptions(subject, judged, chosen))
    if not replays and (thorough or any(needs_explaining(track.evidence) for track in judged)):
        sketches = {place: rows for track in judged for place, rows in track.sketches.items()}
        with blas_threads(1):
            notes += run_checks(subject, [each.evidence for each in judged], sketches, output, seed)

    settings = settings or {}
    adviser = Adviser(settings, bool(settings.get("graph")) and judged[0].probe is not None)
    diagnoses = [diagnose(track.evidence, adviser) for track in judged]
    rows = [row for track in tracks.values() for row in track.rows]
    names = list(chosen) if metrics else [name for name in SHOWN_DEFAULTS if name in chosen]
    shown = [key for key in rows[0] if key not in chosen] + names
    # Of several node types, the labelled one is the one that the model is for.
    main = max(judged, key=lambda track: (track.probe is not None, track.graph.num_nodes))
    return Examination(
        layers=Table(rows, "Layers", trend=len(tracks) == 1, shown=shown),
        summary=main.last_hidden | scores,
        findings=[finding for each in diagnoses for finding in each.findings],
        notes=notes + [note for each in diagnoses for note in each.notes],
        conclusion=" ".join(each.conclusion for each in diagnoses),
        figures=_figures(judged, chosen) if figures else [],
        evidence=[track.evidence for track in judged],
    )


def _merged(rows: Iterator[Row]) -> Row:
    return {key: value for row in rows for key, value in row.items()}


def _assumptions(
    subject: Subject, tracks: list[Track], metrics: Mapping[str, Metric]
) -> Iterator[str]:
    first = tracks[0]
    if subject.operator is None and {"mu_norm", "subspace_distance"} & set(metrics):
        yield "The model's operator is unknown, so the dominant eigenvector is that of dad."
    if len(first.rows) > len(first.evidence.readings):
        yield (
            f"Layer {first.rows[-1]['layer']} is the model's output, whose rank is low by design. "
            f"The summary and the diagnosis end at layer {first.evidence.readings[-1].layer}."
        )
    if first.topology.num_graphs > 1:
        yield f"Metrics are taken on each of {first.topology.num_graphs:,} graphs and averaged."
    if "mad_gap" in metrics and any(track.topology.samples_pairs for track in tracks):
        yield "mad_gap is an estimate, from the pairs that start at a sample of the nodes."
    if any(track.probe is not None and track.split is None for track in tracks):
        yield (
            "There is no split, so the probe holds out a random third of the labels. "
            "Scores are too high if the model was trained on those."
        )
    elif any(t.probe and t.split and t.probe.held_out[0] in t.split.train for t in tracks):
        yield (
            "There are too few validation labels, so a third of the training labels stand in for "
            "them in the diagnosis. The model has seen those, so its score on them is too high."
        )


def _figures(tracks: list[Track], metrics: Mapping[str, Metric]) -> list[Figure]:
    series = {
        name: [
            Series(
                track.node_type or name,
                [row["layer"] for row in track.rows],
                [row[name] for row in track.rows],
            )
            for track in tracks
        ]
        for name in metrics
    }
    figures = [metric_figure(metrics, series)]
    for track in tracks:
        assert track.album is not None
        figures += track.album.figures(f" ({track.node_type})" if track.node_type else "")
    return figures
