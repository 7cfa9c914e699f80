"""From `--model FILE.py:NAME` and `--model-arg key=value` to the user's own module."""

import ast
import hashlib
import importlib
import importlib.util
import inspect
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from torch import nn

from oversmooth_cli.engine.foreign.user_code import user_code
from oversmooth_cli.engine.settings import names_user_model
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.features import with_default_features
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.registry import choose

ModelArgs = Mapping[str, Any] | Iterable[str] | None

# The usual names of a constructor's parameters, once lower-cased and rid of underscores.
_SIZE = "(channels?|dim(ension)?|feat(ure)?s?|size|width|units)"
_USUAL_NAMES = {
    "inputs": rf"in(put)?{_SIZE}|(d|dim|n|num)in(puts?)?|(n|num)(in|node)?feat(ure)?s?"
    r"|feat(ure)?dim",
    "classes": rf"out(put)?{_SIZE}|(d|dim|n|num)out(puts?)?|(n|num)?(class|classes|labels)",
    "nodes": r"(n|num)nodes",
    "metadata": r"metadata",
    "depth": r"(n|num)?(gnn|conv)?layers?(num)?|depth",
    "width": rf"(h|hid|hidden|emb){_SIZE}|(d|dim|n|num)?(hid|hidden)|width|dim",
}
_WORDS = {"true": True, "false": False, "none": None, "null": None}


def build_user_model(
    spec: str,
    model_args: ModelArgs,
    graph: Graph,
    *,
    depth: int | None = None,
    width: int | None = None,
    override_defaults: bool = True,
    data: Any = None,
) -> nn.Module:
    """Construct the model. Parameters with the usual names for the graph's sizes are filled in.

    `data` is the PyG object behind `graph`, for a model that needs its `metadata`.
    """
    constructor = find_constructor(spec)
    if isinstance(constructor, nn.Module):
        return constructor
    parameters = inspect.signature(constructor).parameters
    given = parse_model_args(model_args)
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        given = {choose("--model-arg", key, parameters): value for key, value in given.items()}
    known: dict[str | None, Any] = _graph_sizes(graph)
    if hasattr(data, "metadata"):
        known |= {"metadata": data.metadata(), "inputs": -1}  # PyG's mark for "as each type has"
    filled = {
        name: known[role]
        for name, parameter in parameters.items()
        if (role := _role(name)) in known
        and (override_defaults or parameter.default is parameter.empty)
    }
    filled |= _architecture(spec, parameters, given, depth=depth, width=width)
    arguments = filled | given
    _check_complete(spec, parameters, arguments)
    shown = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
    doing = f"{spec.rpartition(':')[2]}({shown})"
    with user_code(doing, "Set its arguments with --model-arg key=value."), _like_a_script():
        model = constructor(**arguments)
    if not isinstance(model, nn.Module):
        raise InputError(
            f"{spec} gave a {type(model).__name__}. Name a torch.nn.Module class, "
            "or a function that returns a module."
        )
    return model


def parse_model_args(model_args: ModelArgs) -> dict[str, Any]:
    """Values are Python literals (64, 0.5, [64, 32], true); anything else is text."""
    if model_args is None or isinstance(model_args, Mapping):
        return dict(model_args or {})
    parsed = {}
    for pair in [model_args] if isinstance(model_args, str) else model_args:
        key, _, text = (part.strip() for part in pair.partition("="))
        if not key or not text:
            raise InputError(f"--model-arg {pair!r} is not of the form key=value.")
        try:
            parsed[key.replace("-", "_")] = ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            parsed[key.replace("-", "_")] = _WORDS.get(text.lower(), text)
    return parsed


def find_constructor(spec: str) -> Callable[..., Any]:
    location, _, name = spec.rpartition(":")
    if not names_user_model(spec):
        raise InputError(
            f"--model {spec!r} does not name a class. Write FILE.py:NAME or package.module:NAME."
        )
    found: Any = _import(location)
    for part in name.split("."):
        if not hasattr(found, part):
            part = choose(f"name in {location}", part, _model_classes(found))
        found = getattr(found, part)
    if not callable(found):
        raise InputError(f"{spec} is a {type(found).__name__}. Name a class or a function.")
    constructor: Callable[..., Any] = found
    return constructor


def _model_classes(module: Any) -> list[str]:
    return [
        name
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, nn.Module)
    ]


def _import(location: str) -> ModuleType:
    remedy = 'Code that trains belongs under `if __name__ == "__main__":`.'
    path = Path(location).expanduser()
    if path.suffix != ".py":
        with user_code(f"Importing {location}"), _like_a_script():
            return importlib.import_module(location)
    if not path.is_file():
        raise InputError(f"The model file {location} does not exist. Check the path in --model.")
    path = path.resolve()
    # The name keeps the file from shadowing a module, and an edited file from being reused.
    name = f"{path.stem}_{hashlib.sha256(bytes(path) + path.read_bytes()).hexdigest()[:12]}"
    package, root = _enclosing_package(path)
    name = f"{package}.{name}" if package else name
    if name not in sys.modules:
        module_spec = importlib.util.spec_from_file_location(name, path)
        assert module_spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(module_spec)
        try:
            with user_code(f"Importing {location}", remedy), _like_a_script(path.parent, root):
                exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
        except InputError:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _enclosing_package(path: Path) -> tuple[str, Path]:
    """The package that the file's relative imports start from, and the folder that holds it."""
    names, root = [], path.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        names.append(root.name)
        root = root.parent
    return ".".join(reversed(names)), root


@contextmanager
def _like_a_script(*folders: Path) -> Iterator[None]:
    """The file finds its neighbours, sees no options of ours, and prints beside the report."""
    homes = [str(folder) for folder in [*folders, Path.cwd()]]
    arguments, sys.argv = sys.argv, sys.argv[:1]
    path, sys.path = sys.path, [*homes, *sys.path]
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        # They stay, for imports inside `forward`, but no longer come before our own libraries.
        path += [entry for entry in dict.fromkeys(sys.path) if entry not in path]
        sys.argv, sys.path = arguments, path


def _role(parameter: str) -> str | None:
    squeezed = parameter.lower().replace("_", "")
    return next((r for r, names in _USUAL_NAMES.items() if re.fullmatch(names, squeezed)), None)


def _graph_sizes(graph: Graph) -> dict[str | None, int]:
    features = with_default_features(graph).features
    assert features is not None
    sizes = {"inputs": features.shape[1], "classes": graph.num_classes, "nodes": graph.num_nodes}
    return {role: size for role, size in sizes.items() if size}


def _architecture(
    spec: str, parameters: Mapping[str, Any], given: Mapping[str, Any], **sizes: int | None
) -> dict[str, int]:
    arguments = {}
    for role, size in sizes.items():
        if size is None:
            continue
        name = next((name for name in parameters if _role(name) == role), None)
        if name is None:
            usual = "num_layers" if role == "depth" else "hidden_channels"
            raise InputError(
                f"--{role} has no effect on {spec}, whose constructor has no parameter such as "
                f"`{usual}`. Leave --{role} out, and use --model-arg."
            )
        if given.get(name, size) != size:
            raise InputError(f"--{role} and --model-arg {name} disagree. Give one of them.")
        arguments[name] = size
    return arguments


def _check_complete(
    spec: str, parameters: Mapping[str, inspect.Parameter], arguments: Mapping[str, Any]
) -> None:
    missing = [
        name
        for name, p in parameters.items()
        if p.default is p.empty
        and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        and name not in arguments
    ]
    if missing:
        options = " ".join(f"--model-arg {name}=VALUE" for name in missing)
        raise InputError(
            f"{spec} needs {', '.join(missing)}. Add {options}, or point --model at a function "
            "of yours that builds the model."
        )
