"""A user's model as it was trained: their constructor, its arguments, and the saved weights."""

import inspect
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from oversmooth_cli.engine.foreign import weights
from oversmooth_cli.engine.foreign.isolation import kept_random_state
from oversmooth_cli.engine.foreign.node_types import graphs_by_type, main_graph
from oversmooth_cli.engine.foreign.user_model import build_user_model, find_constructor
from oversmooth_cli.errors import InputError

_ACTIVATION = re.compile(r"act|activ\w*|\w+_act|act_(fn|func|name|type)|non_?linearity")


def stored_arguments(spec: str, contents: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """What the checkpoint holds for the constructor, and the user did not give."""
    wanted = _parameters(spec).keys() - given.keys()
    return {name: v for name, v in weights.stored_settings(contents).items() if name in wanted}


def argument_notes(spec: str, stored: Mapping[str, Any], given: Mapping[str, Any]) -> Iterator[str]:
    if stored:
        listing = ", ".join(f"{name}={value!r}" for name, value in stored.items())
        yield f"The model was built with the checkpoint's own settings: {listing}."
    for name in _parameters(spec):
        if _ACTIVATION.fullmatch(name) and name not in (*stored, *given):
            yield (
                f"Weights do not record an activation, and {name} was left at the constructor's "
                "default. If training used another, these numbers are wrong: "
                f"add `--model-arg {name}=NAME`."
            )


def rebuild(
    spec: str,
    arguments: Mapping[str, Any],
    tensors: Mapping[str, Tensor],
    path: Path,
    data: Any,
    seed: int,
    **sizes: int,
) -> tuple[nn.Module, list[str]]:
    """The graph's sizes replace the constructor's defaults, unless only the defaults fit."""
    graph, errors = main_graph(graphs_by_type(data)), []
    for override in (True, False):
        try:
            with kept_random_state(seed):
                model = build_user_model(
                    spec, arguments, graph, override_defaults=override, data=data, **sizes
                )
                return model, weights.load_weights(model, tensors, path)
        except InputError as error:
            errors.append(error)
    if not isinstance(errors[0], weights.MisfitError):
        raise errors[0]
    defaults = [
        f"{name}={parameter.default!r}"
        for name, parameter in _parameters(spec).items()
        if name not in arguments and isinstance(parameter.default, int | str)
    ]
    left = f" Left at their defaults: {', '.join(defaults)}." if defaults else ""
    raise InputError(
        f"{errors[0]}\nBuild it as it was trained, with --model-arg key=value, on the same "
        f"features.{left}"
    )


def _parameters(spec: str) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(find_constructor(spec)).parameters.values()
    return {p.name: p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
