"""From what a user names (a checkpoint, weights, embeddings or a live model) to a Subject."""

import os
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from torch import nn

from oversmooth_cli.engine.checkpoint import Checkpoint, is_own_checkpoint, read_checkpoint
from oversmooth_cli.engine.device import resolve_device
from oversmooth_cli.engine.foreign import weights
from oversmooth_cli.engine.foreign.assumptions import check_adjacency, check_features
from oversmooth_cli.engine.foreign.embeddings import SavedStates, saved_matrices
from oversmooth_cli.engine.foreign.rebuilding import argument_notes, rebuild, stored_arguments
from oversmooth_cli.engine.foreign.subject import ForeignSubject
from oversmooth_cli.engine.foreign.user_data import graph_in_arguments, is_argument_list, open_data
from oversmooth_cli.engine.foreign.user_model import (
    ModelArgs,
    parse_model_args,
)
from oversmooth_cli.engine.settings import TrainSettings
from oversmooth_cli.engine.subject import Subject
from oversmooth_cli.engine.training import as_trained
from oversmooth_cli.errors import InputError
from oversmooth_cli.files import reading
from oversmooth_cli.graphs.graph import Graph, Split
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.graphs.source import as_options
from oversmooth_cli.graphs.torch_file import load_torch_file
from oversmooth_cli.report import Row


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
    normalize_features: bool | None = None
    args: Any = None
    device: str = "cpu"
    seed: int = 0

    @property
    def graph_options(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("features", "labels", "data_dir", "seed")}

    def refuse(self, reason: str, *options: str) -> None:
        for option in options:
            if getattr(self, option):
                flag = option.replace("model_args", "model-arg").replace("_", "-")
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
    given = {key: text for key, text in as_options(vars(request)).items() if text is not None}
    scaling = {"normalize_features": True} if request.normalize_features else {}
    if "checkpoint" not in named:
        del given["device"]  # a live model runs where it is
    settings = named | {"graph": None} | given | scaling | opened.settings | {"seed": opened.seed}
    return replace(opened, settings=settings)


def _data(request: Request, what: str) -> Any:
    if request.graph is None:
        raise InputError(f"{what} needs the graph to run on. Add --graph, such as --graph cora.")
    data = open_data(request.graph, **request.graph_options)
    if isinstance(data, Graph) and request.args is None:
        scaled = TrainSettings(normalize_features=True)
        return as_trained(data, scaled) if request.normalize_features else data
    request.refuse("your own tensors reach the model as they are", "normalize_features")
    return data


def _foreign(model: nn.Module, data: Any, request: Request) -> Opened:
    """A model that was trained elsewhere, on a matrix and features that its weights do not name."""
    options = {key: getattr(request, key) for key in ("layers", "adjacency", "args", "seed")}
    subject = ForeignSubject(model, data, **options)
    notes = subject.notes
    if request.adjacency is None:
        notes += check_adjacency(subject)
    elif subject.adjacency is None:
        request.refuse("no matrix is built for this model", "adjacency")
    is_stored = isinstance(data, Graph) and request.features is request.args is None
    if is_stored and request.normalize_features is None:
        notes += check_features(subject)
    return Opened(subject, subject.graph, request.seed, notes=notes)


def _embeddings(matrices: Mapping[str, Any], what: str, request: Request) -> Opened:
    request.refuse(
        "these are saved states", "model_args", "layers", "adjacency", "normalize_features"
    )
    if request.graph is None:
        raise InputError(
            f"Found {len(matrices)} matrices in {what}, which look like saved embeddings. "
            "Add the --graph that they were computed on."
        )
    graph = load_graph(request.graph, **request.graph_options)
    return Opened(SavedStates(matrices, graph, what), graph, request.seed, notes=list(graph.notes))


def _weights(contents: Any, path: Path, request: Request) -> Opened:
    assert request.model is not None
    tensors = weights.named_tensors(contents)
    if not tensors:
        raise InputError(
            f"{path} holds no named tensors to load into --model. Save the weights with "
            "torch.save(model.state_dict(), path), or leave --model out for saved embeddings."
        )
    data = _data(request, str(path))
    given = parse_model_args(request.model_args)
    stored = stored_arguments(request.model, contents, given)
    model, notes = rebuild(request.model, stored | given, tensors, path, data, request.seed)
    notes += argument_notes(request.model, stored, given)
    opened = _foreign(model.to(resolve_device(request.device)), data, request)
    shown = {key: v if weights.is_plain(v) else repr(v) for key, v in (stored | given).items()}
    return replace(opened, settings={"model_args": shown}, notes=notes + opened.notes)


def _what_it_holds(contents: Any, path: Path, request: Request) -> str:
    tensors = weights.named_tensors(contents)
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

    request.refuse(f"{checkpoint.path} records its input", "adjacency", "normalize_features")
    subject: Subject
    if trained.is_user_model:
        subject = _own_with_user_model(checkpoint, as_trained(graph, trained), request)
        notes += subject.notes
    else:
        request.refuse(
            f"{checkpoint.path} describes its own model", "model", "model_args", "layers"
        )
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


def _own_with_user_model(checkpoint: Checkpoint, graph: Graph, request: Request) -> ForeignSubject:
    trained = checkpoint.settings
    if request.model is None:
        raise InputError(
            f"{checkpoint.path} was trained with your own model, and code that a checkpoint names "
            f"is never run unasked. If you trust it, add --model {shlex.quote(trained.model)}"
        )
    arguments = parse_model_args(trained.model_args) | parse_model_args(request.model_args)
    sizes = {name: getattr(trained, name) for name in trained.model_sizes}
    tensors = weights.named_tensors(checkpoint.state_dict)
    model, _ = rebuild(
        request.model, arguments, tensors, checkpoint.path, graph, request.seed, **sizes
    )
    model.to(resolve_device(request.device))
    return ForeignSubject(model, graph, layers=request.layers, seed=request.seed)
