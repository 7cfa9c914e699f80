"""`osm measure`: the per-layer table and the diagnosis of a model that is already trained."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from oversmooth_cli.engine.examine import examine
from oversmooth_cli.engine.sources import Opened, open_subject
from oversmooth_cli.graphs.splits import choose_splits
from oversmooth_cli.metrics.evaluate import MetricNames, choose_metrics
from oversmooth_cli.report import Report


def measure(
    model: Any,
    data: Any = None,
    *,
    metrics: MetricNames = None,
    layers: str | Iterable[str] | None = None,
    args: Any = None,
    adjacency: str | None = None,
    normalize_features: bool | None = None,
    model_class: str | None = None,
    model_args: Mapping[str, Any] | Iterable[str] | None = None,
    features: Any = None,
    labels: Any = None,
    data_dir: str | Path | None = None,
    split: str | Path | None = None,
    seed: int = 0,
    device: str = "cpu",
    figures: bool = False,
) -> Report:
    """Measure each message-passing layer of `model` on `data`, and diagnose what is seen.

    `model` is a `torch.nn.Module`, which comes back exactly as it was; a list of matrices, one for
    each layer; or a file: a checkpoint of `train`, saved embeddings, or weights for `model_class`
    (`"net.py:Net"`), which is built with `model_args` and runs on `device`.

    `data` is a PyG `Data`, `Batch`, `HeteroData` or dataset, anything that `load_graph` takes, or
    the tuple `(x, edge_index)` or `(x, adj)`. `args`, a tuple or a dictionary, gives `forward`
    its arguments where they cannot be told from their names. `layers` names the modules to read
    in place of the states that are found. `split` is the one that the model was trained on, if
    that is not the data's own.
    """
    choose_metrics(metrics, labelled=True)  # a wrong name is told before a large file is read
    opened = open_subject(
        model,
        graph=data,
        features=features,
        labels=labels,
        data_dir=data_dir,
        model=model_class,
        model_args=model_args,
        layers=layers,
        adjacency=adjacency,
        normalize_features=normalize_features,
        args=args,
        device=device,
        seed=seed,
    )
    return report_on(_with_split(opened, split), metrics, figures)


def _with_split(opened: Opened, split: str | Path | None) -> Opened:
    graph = opened.subject.graph
    if split is None and opened.split is not None:
        return opened
    splits = graph.splits if split is None else choose_splits(graph, split, opened.seed)
    notes = list(opened.notes)
    if len(splits) > 1:
        notes.append(
            f"Scores are on the first of {len(splits)} splits. If the model was trained on "
            "another, they are too high: give that one with --split FILE."
        )
    settings = opened.settings | ({} if split is None else {"split": str(split)})
    return replace(opened, split=next(iter(splits), None), notes=notes, settings=settings)


def report_on(opened: Opened, metrics: MetricNames, figures: bool) -> Report:
    seen = examine(
        opened.subject,
        metrics=metrics,
        split=opened.split,
        seed=opened.seed,
        figures=figures,
        settings=opened.settings,
    )
    return Report(
        command="measure",
        settings=dict(opened.settings),
        summary=seen.summary,
        tables={"layers": seen.layers},
        findings=seen.findings,
        notes=list(dict.fromkeys([*opened.notes, *seen.notes])),
        conclusion=seen.conclusion,
        figures=seen.figures,
    )
