"""From what a user names (a checkpoint, weights, embeddings or a live model) to a Subject."""

import inspect
import os
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from oversmooth_cli.engine.checkpoint import Checkpoint, is_own_checkpoint, read_checkpoint
from oversmooth_cli.engine.device import resolve_device
from oversmooth_cli.engine.foreign import weights
from oversmooth_cli.engine.foreign.embeddings import SavedStates, saved_matrices
from oversmooth_cli.engine.foreign.isolation import kept_random_state
from oversmooth_cli.engine.foreign.node_types import graphs_by_type, main_graph
from oversmooth_cli.engine.foreign.subject import ForeignSubject
from oversmooth_cli.engine.foreign.user_data import graph_in_arguments, is_argument_list, open_data
from oversmooth_cli.engine.foreign.user_model import (
    ModelArgs,
    build_user_model,
    find_constructor,
    parse_model_args,
)
from oversmooth_cli.engine.subject import Subject
from oversmooth_cli.engine.training import as_trained
from oversmooth_cli.errors import InputError
from oversmooth_cli.files import reading
from oversmooth_cli.graphs.graph import Graph, Split
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.graphs.torch_file import load_torch_file
from oversmooth_cli.report import Row

_ACTIVATION = re.compile(r"act|activ\w*|\w+_act|act_(fn|func|name|type)|non_?linearity")


@dataclass(frozen=True)
class Opened:
    subject: Subject
    # The graph before any rewiring that the checkpoint was trained with.
    original_graph: Graph
    seed: int
    split: Split | None = None
    settings: Row = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of `osm measure`, and `args` for the arguments of a live model's `forward`."""

    graph: Any = None
    features: Any = None
    labels: Any = None
    data_dir: str | Path | None = None
    model: str | None = None
    model_args: ModelArgs = None
    layers: str | Iterable[str] | None = None
    adjacency: str | None = None
    args: Any = None
    device: str = "cpu"
    seed: int = 0

    @property
    def graph_options(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("features", "labels", "data_dir", "seed")}

    def refuse(self, reason: str, *options: str) -> None:
        for option in options:
            if getattr(self, option):
                flag = option.replace("model_args", "model-arg")
                raise InputError(f"--{flag} has no effect: {reason}. Leave it out.")


def open_subject(source: Any, **options: Any) -> Opened:
    """`source` is a file, a module or saved states; `options` are the fields of `Request`."""
    request = Request(**options)
    if isinstance(source, nn.Module):
        request.refuse("the model is already built", "model", "model_args")
        if is_argument_list(request.graph):
            graph = graph_in_arguments(request.graph, request.labels)
            request = replace(request, graph=graph, labels=None, args=request.graph)
        opened = _foreign(source, _data(request, "The model"), request)
        return _with_settings(opened, request, model=type(source).__name__)
    if not isinstance(source, str | os.PathLike):
        if (matrices := saved_matrices(source)) is None:
            raise InputError(
                f"An object of type {type(source).__name__} cannot be measured. The first argument "
                "is a torch.nn.Module, a file's path, or a list with a matrix for each layer."
            )
        return _with_settings(_embeddings(matrices, "the states", request), request)
    path = Path(source).expanduser()
    contents = _read(path)
    if is_own_checkpoint(contents):
        opened = _own(read_checkpoint(contents, path), request)
    elif request.model is not None:
        opened = _weights(contents, path, request)
    elif (matrices := saved_matrices(contents)) is not None:
        opened = _embeddings(matrices, str(path), request)
    else:
        raise InputError(_what_it_holds(contents, path, request))
    return _with_settings(opened, request, checkpoint=os.fspath(source))


def _read(path: Path) -> Any:
    if path.suffix.lower() in (".npz", ".npy"):
        from oversmooth_cli.graphs.readers.npz import read_arrays

        return read_arrays(path)
    if path.suffix.lower() == ".safetensors":
        from safetensors.torch import load_file

        with reading(path, "a safetensors file"):
            return load_file(path)
    return load_torch_file(path)


def _with_settings(opened: Opened, request: Request, **named: str) -> Opened:
    given = {
        key: os.fspath(value)
        for key, value in vars(request).items()
        if isinstance(value, str | os.PathLike)
    }
    if given.get("data_dir") == os.environ.get("OSM_DATA_DIR"):
        given.pop("data_dir", None)
    if "checkpoint" not in named:
        del given["device"]  # a live model runs where it is
    settings = named | {"graph": None} | given | opened.settings | {"seed": opened.seed}
    return replace(opened, settings=settings)


def _data(request: Request, what: str) -> Any:
    if request.graph is None:
        raise InputError(f"{what} needs the graph to run on. Add --graph, such as --graph cora.")
    return open_data(request.graph, **request.graph_options)


def _foreign(model: nn.Module, data: Any, request: Request) -> Opened:
    options = {key: getattr(request, key) for key in ("layers", "adjacency", "args", "seed")}
    subject = ForeignSubject(model, data, **options)
    return Opened(subject, subject.graph, request.seed, notes=subject.notes)


def _embeddings(matrices: Mapping[str, Any], what: str, request: Request) -> Opened:
    request.refuse("these are saved states", "model_args", "layers", "adjacency")
    if request.graph is None:
        raise InputError(
            f"Found {len(matrices)} matrices in {what}, which look like saved embeddings. "
            "Add the --graph that they were computed on."
        )
    graph = load_graph(request.graph, **request.graph_options)
    return Opened(SavedStates(matrices, graph, what), graph, request.seed, notes=list(graph.notes))


def _weights(contents: Any, path: Path, request: Request) -> Opened:
    assert request.model is not None
    tensors = weights.flat_tensors(contents)
    if not tensors:
        raise InputError(
            f"{path} holds no named tensors to load into --model. Save the weights with "
            "torch.save(model.state_dict(), path), or leave --model out for saved embeddings."
        )
    data = _data(request, str(path))
    parameters = inspect.signature(find_constructor(request.model)).parameters
    given = parse_model_args(request.model_args)
    stored = {
        name: value
        for name, value in weights.stored_settings(contents).items()
        if name in parameters and name not in given
    }
    model, notes = _restore(stored | given, tensors, path, data, request)
    if stored:
        listing = ", ".join(f"{name}={value!r}" for name, value in stored.items())
        notes.append(f"The model was built with the checkpoint's own settings: {listing}.")
    notes += [
        f"Weights do not record an activation, and {name} was left at the constructor's default. "
        f"If training used another, these numbers are wrong: add `--model-arg {name}=NAME`."
        for name in parameters
        if _ACTIVATION.fullmatch(name) and name not in stored | given
    ]
    opened = _foreign(model, data, request)
    return replace(opened, settings={"model_args": stored | given}, notes=notes + opened.notes)


def _restore(
    arguments: Mapping[str, Any],
    tensors: Mapping[str, Tensor],
    path: Path,
    data: Any,
    request: Request,
    **sizes: int,
) -> tuple[nn.Module, list[str]]:
    """The graph's sizes replace the constructor's defaults, unless only the defaults fit."""
    assert request.model is not None
    graph, device = main_graph(graphs_by_type(data)), resolve_device(request.device)
    errors = []
    for override in (True, False):
        try:
            with kept_random_state(request.seed):
                model = build_user_model(
                    request.model, arguments, graph, override_defaults=override, data=data, **sizes
                )
                return model.to(device), weights.load_weights(model, tensors, path)
        except InputError as error:
            errors.append(error)
    if isinstance(errors[0], weights.MisfitError):
        parameters = inspect.signature(find_constructor(request.model)).parameters.values()
        defaults = [
            f"{p.name}={p.default!r}"
            for p in parameters
            if p.name not in arguments and isinstance(p.default, int | str)
        ]
        left = f" Left at their defaults: {', '.join(defaults)}." if defaults else ""
        raise InputError(
            f"{errors[0]}\nBuild it as it was trained, with --model-arg key=value, on the same "
            f"features.{left}"
        )
    raise errors[0]


def _what_it_holds(contents: Any, path: Path, request: Request) -> str:
    tensors = weights.flat_tensors(contents)
    if not tensors or "edge_index" in tensors:
        keys = ", ".join(map(str, list(contents)[:8])) if isinstance(contents, Mapping) else ""
        return (
            f"{path} holds neither weights nor a matrix for each layer, but "
            f"{keys or 'a ' + type(contents).__name__}. Name a checkpoint or saved embeddings; "
            "a graph goes after --graph."
        )
    graph = request.graph if isinstance(request.graph, str) else "GRAPH"
    command = shlex.join(["osm", "measure", str(path), "--model", "net.py:Net", "--graph", graph])
    return (
        f"{path} holds {len(tensors)} tensors, but not the code that runs them:\n"
        f"{weights.describe(tensors)}\n"
        f"Name your model's class, with --model-arg key=value for each of its arguments:\n"
        f"  {command}"
    )


def _own(checkpoint: Checkpoint, request: Request) -> Opened:
    origin, trained = checkpoint.origin, checkpoint.settings
    loaded = _training_graph(checkpoint, request)
    notes, split = list(loaded.notes), None
    if checkpoint.was_trained_on(loaded):
        graph, split = checkpoint.rewired(loaded), checkpoint.split
    elif request.graph is request.features is request.labels is None:
        raise InputError(
            f"{origin.source} has changed since {checkpoint.path} was trained on it. Restore it, "
            f"or add --graph {shlex.quote(origin.source)} to measure on the data as it is now."
        )
    else:
        from oversmooth_cli.rewiring.apply import rewire_graph

        graph = rewire_graph(loaded, origin.rewire, origin.seed)
        notes.append(f"This is not the data that the model was trained on ({origin.source}).")
    if origin.rewire != "none":
        notes.append(f"The graph was rewired with {origin.rewire}, as in training.")

    subject: Subject
    if trained.is_user_model:
        opened = _own_with_user_model(checkpoint, as_trained(graph, trained), request)
        subject, notes = opened.subject, notes + opened.notes
    else:
        options = ("model", "model_args", "layers", "adjacency")
        request.refuse(f"{checkpoint.path} describes its own model", *options)
        subject = checkpoint.subject(graph, request.device)
    settings = {"graph": loaded.name, "rewire": origin.rewire}
    if request.graph is None:
        files = {
            key: getattr(request, key) or getattr(origin, key) for key in ("features", "labels")
        }
        settings |= {key: str(file) for key, file in files.items() if isinstance(file, str | Path)}
    if not trained.is_user_model:
        settings |= {"model": trained.model, "depth": trained.depth, "width": trained.width}  # type: ignore[dict-item]
    return Opened(subject, loaded, request.seed or checkpoint.seed, split, settings, notes)


def _training_graph(checkpoint: Checkpoint, request: Request) -> Graph:
    origin, options = checkpoint.origin, request.graph_options
    options["seed"] = request.seed or origin.seed
    if request.graph is not None:
        return load_graph(request.graph, **options)
    options["seed"] = origin.seed
    for key in ("features", "labels"):
        options[key] = getattr(origin, key) if options[key] is None else options[key]
    if options["data_dir"] is None and origin.data_dir and Path(origin.data_dir).is_dir():
        options["data_dir"] = origin.data_dir
    try:
        return load_graph(origin.source, **options)
    except InputError as error:
        raise InputError(
            f"Cannot load the graph that {checkpoint.path} was trained on. {error} "
            "If it has moved, name it with --graph."
        ) from error


def _own_with_user_model(checkpoint: Checkpoint, graph: Graph, request: Request) -> Opened:
    trained = checkpoint.settings
    if request.model is None:
        raise InputError(
            f"{checkpoint.path} was trained with your own model, and code that a checkpoint names "
            f"is never run unasked. If you trust it, add --model {shlex.quote(trained.model)}"
        )
    arguments = parse_model_args(trained.model_args) | parse_model_args(request.model_args)
    sizes = {name: getattr(trained, name) for name in trained.model_sizes}
    tensors = weights.flat_tensors(checkpoint.state_dict)
    model, _ = _restore(arguments, tensors, checkpoint.path, graph, request, **sizes)
    return _foreign(model, graph, request)
