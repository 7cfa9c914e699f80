"""`osm receptive-field`: what a node can see, what the task needs and what a model uses."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from oversmooth_cli.diagnosis.advice import Adviser
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.graph import UNLABELLED, Graph, Split
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.graphs.source import as_options
from oversmooth_cli.graphs.splits import choose_splits
from oversmooth_cli.receptive.field import Field
from oversmooth_cli.receptive.reporting import report_of
from oversmooth_cli.receptive.rings import MOST_HOPS
from oversmooth_cli.receptive.structure import measure_structure, node_structure
from oversmooth_cli.receptive.task import FEWEST_LABELS, Task, measure_task
from oversmooth_cli.registry import Bounds, PositiveCount, canonical, convert
from oversmooth_cli.report import Report, Row

if TYPE_CHECKING:
    from oversmooth_cli.engine.sources import Opened

DEFAULT_HOPS = 6
DEFAULT_WIDTH = 32


def receptive_field(
    graph: Any = None,
    *,
    features: Any = None,
    labels: Any = None,
    data_dir: str | Path | None = None,
    depth: int | None = None,
    width: int | None = None,
    samples: int | str | None = None,
    node: Any = None,
    split: str | Path | None = None,
    checkpoint: Any = None,
    model: Any = None,
    model_args: Mapping[str, Any] | Iterable[str] | None = None,
    layers: Any = None,
    adjacency: str | None = None,
    normalize_features: bool | None = None,
    seed: int = 0,
    device: str = "cpu",
    figures: bool = False,
) -> Report:
    """Measure the structure, the task and, given a `checkpoint`, a model, for `depth` hops.

    `checkpoint` is a file or a `torch.nn.Module`. The labels in the test set of `split` are left
    out of the probes; `split="none"` uses them all. `node` is the name of one node to inspect.
    """
    hops = _optional("--depth", depth, Annotated[int, Bounds(1, MOST_HOPS)])
    width = _optional("--width", width, PositiveCount)
    is_all = canonical(str(samples)) == "all"
    count = None if is_all else _optional("--samples", samples, Annotated[int, Bounds(2)])
    sources = {"features": features, "labels": labels, "data_dir": data_dir, "seed": seed}
    settings: Row = as_options(sources | {"split": split})
    own = {"model": model, "model_args": model_args, "layers": layers, "adjacency": adjacency}
    own |= {"normalize_features": normalize_features}

    opened = run = None
    if checkpoint is not None:
        from oversmooth_cli.engine.influence.traced import TracedRun
        from oversmooth_cli.engine.sources import open_subject

        opened = open_subject(checkpoint, graph=graph, device=device, **sources, **own)
        loaded, run, seed = opened.original_graph, TracedRun(opened.subject), opened.seed
    elif any(own.values()):
        raise InputError("The model's options need its weights. Add --checkpoint FILE.")
    elif graph is None:
        raise InputError("Name a graph, such as --graph cora, or a model with --checkpoint FILE.")
    else:
        loaded = load_graph(graph, **sources)

    hops = hops or max(DEFAULT_HOPS, loaded.setup.get("depth", 0))
    count = loaded.num_nodes if is_all else count
    centre = None if node is None else _node_named(loaded, node)
    held = _split_of(loaded, split, opened, seed)
    if centre is None:
        structure = measure_structure(loaded, hops, samples=count, seed=seed)
        ball_size = structure.columns["size"].value[-1]
        test = None if held is None else held.test
        task = measure_task(loaded, hops, held_out=test, ball_size=ball_size, seed=seed)
    else:
        structure = node_structure(loaded, centre, hops, seed)
        task = Task("one-node", "Leave out --node to measure the task and get a depth.")

    width = width or (run.width if run else 0) or DEFAULT_WIDTH
    field = Field(loaded, hops, width, centre, held, structure, task, seed)
    if run is not None:
        sensitivity = run.sensitivity(field.influenced_nodes(run.steps, count))
        field = replace(field, model=sensitivity, predictions=run.predictions())

    settings = {"graph": loaded.name} | settings | (opened.settings if opened else {})
    settings |= {"depth": hops, "width": width, "samples": samples, "node": node, "seed": seed}
    report = report_of(field, _commands(settings, graph), figures)
    report.settings = settings
    report.notes[:0] = dict.fromkeys([*loaded.notes, *(opened.notes if opened else ())])
    return report


def _optional(option: str, value: Any, kind: Any) -> int | None:
    return None if value is None else convert(option, str(value), kind)


def _commands(settings: Mapping[str, Any], graph: Any) -> Callable[[str], str]:
    """An object has no name that a command could use, and a generator needs the same seed."""
    sources = dict(settings)
    if not isinstance(graph, str | Path | None):
        sources["graph"] = "GRAPH"
    if _uses_every_label(sources["split"]):
        del sources["split"]
    seed = f" --seed {settings['seed']}" if settings["seed"] else ""
    return lambda options: Adviser(sources, trainable=True).command(options + seed)


def _uses_every_label(split: str | Path | None) -> bool:
    return isinstance(split, str) and canonical(split) == "none"


def _node_named(graph: Graph, name: Any) -> int:
    names = np.arange(graph.num_nodes) if graph.node_names is None else graph.node_names
    found = np.flatnonzero(names.astype(str) == str(name))
    if not len(found):
        examples = ", ".join(repr(str(each)) for each in names[:3])
        raise InputError(
            f"{graph.name} has no node {str(name)!r}. Its nodes have names such as {examples}."
        )
    return int(found[0])


def _split_of(
    graph: Graph, split: str | Path | None, opened: "Opened | None", seed: int
) -> Split | None:
    """The split that `osm train` would use first, or that the model was trained on."""
    if graph.labels is None or _uses_every_label(split):
        return None
    if split is None and opened is not None and opened.split is not None:
        return opened.split
    if split is None and np.count_nonzero(graph.labels != UNLABELLED) < FEWEST_LABELS:
        return None
    return choose_splits(graph, split, seed)[0]
