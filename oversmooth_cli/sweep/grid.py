"""From the options to the cells of the grid, and to the seeds and folds that repeat each."""

import inspect
import math
from collections.abc import Iterable, Mapping, Sized
from dataclasses import dataclass, fields
from itertools import groupby
from typing import Any

from torch import nn

from oversmooth_cli.engine.settings import TrainSettings, names_user_model
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.limits import check_limit
from oversmooth_cli.models import MODELS
from oversmooth_cli.models.architecture import Architecture
from oversmooth_cli.models.network import step_named
from oversmooth_cli.registry import (
    PositiveCount,
    canonical,
    choose,
    convert,
    parse_spec,
    write_spec,
)
from oversmooth_cli.sweep.model_source import ModelSource
from oversmooth_cli.sweep.run import Run

MOST_RUNS = 100_000
_SET_BY_THE_GRID = ("model", "model_args", "model_sizes", "depth")
SETTINGS = [f.name for f in fields(TrainSettings) if f.name not in _SET_BY_THE_GRID]
# A user's model makes these choices in its own code.
BUILT_IN_ONLY = [
    *(f.name for f in fields(Architecture) if f.name in SETTINGS and f.name != "width"),
    "drop_edge",
    "step_weight_decay",
]


@dataclass(frozen=True)
class Design:
    """A model at one depth."""

    label: str
    depth: int | None
    settings: TrainSettings
    source: ModelSource | None = None


def listed(given: Any) -> list[str]:
    """From one value, a sequence, or a comma list. In `name:a=1,b=2` commas part the options."""
    items = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    texts = [str(item) for item in items if item is not None]
    parts = [part for text in texts for part in ([text] if ":" in text else text.split(","))]
    return list(dict.fromkeys(part.strip() for part in parts if part.strip()))


def parse_depths(given: Any) -> list[int]:
    depths = sorted({convert("--depth", text, PositiveCount) for text in listed(given)})
    if given is not None and not depths:
        raise InputError("--depth is empty. Give a number, or a list such as 2,4,8.")
    return depths


def check_settings(options: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that were given, checked before any data is read."""
    given = {choose("setting", k, SETTINGS): v for k, v in options.items() if v is not None}
    TrainSettings(**given)
    return given


def designs(
    models: list[str],
    depths: list[int],
    given: Mapping[str, Any],
    model_args: tuple[str, ...],
    graph: Graph,
) -> list[Design]:
    """A model's own setting (`gcn:norm=pairnorm`) beats the option, which beats the dataset's."""
    is_users = [names_user_model(spec) for spec in models]
    if model_args and not any(is_users):
        raise InputError(
            "--model-arg is for your own --model FILE.py:NAME. "
            "A built-in model takes options after its name, as in --model gat:heads=4."
        )
    if all(is_users) and (unused := [name for name in BUILT_IN_ONLY if name in given]):
        raise InputError(
            f"--{unused[0].replace('_', '-')} has no effect on a model of your own. "
            "Leave it out, and use --model-arg key=value."
        )
    wanted: list[int | None] = [*depths] or [None]
    found: dict[tuple[str, int | None], Design] = {}
    for spec, is_user in zip(models, is_users, strict=True):
        for depth in wanted:
            if is_user:
                design = _users_design(spec, depth, given, model_args, graph)
            else:
                design = _built_in_design(spec, depth, {**graph.setup, **given})
            found[design.label, depth] = design
    return list(found.values())


def _built_in_design(spec: str, depth: int | None, chosen: dict[str, Any]) -> Design:
    name, options = parse_spec(spec)
    name = MODELS.resolve(name)
    parameters = inspect.signature(MODELS.get(name)).parameters.values()
    own = [p.name.rstrip("_") for p in parameters if p.kind is p.KEYWORD_ONLY]
    options = {choose(f"{name} option", k, [*own, *SETTINGS]): v for k, v in options.items()}
    model = write_spec(name, {key: value for key, value in sorted(options.items()) if key in own})
    step_named(model)
    chosen |= {key: value for key, value in options.items() if key not in own} | {"model": model}
    settings = _at_depth(chosen, depth)
    return Design(write_spec(name, options), settings.depth, settings)


def _at_depth(chosen: dict[str, Any], depth: int | None) -> TrainSettings:
    chosen = {**chosen, "depth": depth} if depth else chosen
    return TrainSettings(**chosen)


def _users_design(
    spec: str, depth: int | None, given: Mapping[str, Any], args: tuple[str, ...], graph: Graph
) -> Design:
    from oversmooth_cli.engine.foreign.user_model import find_constructor

    if isinstance(find_constructor(spec), nn.Module):
        raise InputError(
            f"{spec} is a model that is already built, and each run must start a new one from its "
            "seed. Name its class, or a function that builds it."
        )
    sizes = tuple(k for k, value in (("depth", depth), ("width", given.get("width"))) if value)
    chosen = {k: v for k, v in {**graph.setup, **given}.items() if k not in BUILT_IN_ONLY}
    chosen |= {"model": spec, "model_args": args, "model_sizes": sizes}
    settings = _at_depth(chosen, depth)
    return Design(spec, depth, settings, ModelSource.read(spec))


def repeats(
    first_seed: int, seeds: int, folds: int | str | None, available: int
) -> list[tuple[int, int]]:
    """The (seed, fold) of each repeat of a cell. Without `folds`, each seed takes the next fold."""
    count = convert("--seeds", str(seeds), PositiveCount)
    check_limit("seeds", count)
    if folds is None:
        return [(first_seed + number, number % available) for number in range(count)]
    is_all = canonical(str(folds)) == "all"
    used = available if is_all else convert("--folds", str(folds), PositiveCount)
    if used > available:
        raise InputError(
            f"--folds is {used}, but the split has {available}. "
            "Lower it, or make ten with --split folds."
        )
    # No two repeats start from the same weights, and a larger --seeds keeps the earlier runs.
    numbers = [turn * available + fold for turn in range(count) for fold in range(used)]
    return [(first_seed + number, number % available) for number in numbers]


def checked_size(*axes: Sized) -> int:
    count = math.prod(map(len, axes))
    if count > MOST_RUNS:
        raise InputError(f"{count:,} runs are past the limit of {MOST_RUNS:,}. Use a smaller grid.")
    return count


def runs(
    designs: list[Design],
    rewired: Mapping[str, Graph],
    repeats: list[tuple[int, int]],
    **shared: Any,
) -> list[Run]:
    """In the report's order: by model, rewiring, depth and seed."""
    by_model = [list(group) for _, group in groupby(designs, lambda design: design.label)]
    return [
        Run(d.label, rewire, d.depth, d.settings, seed, fold, graph.fingerprint, d.source, **shared)
        for depths in by_model
        for rewire, graph in rewired.items()
        for d in depths
        for seed, fold in repeats
    ]
