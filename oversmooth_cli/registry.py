"""Things chosen by name, and the `name:key=value,key=value` form that gives them options."""

import difflib
import importlib
import importlib.util
import inspect
import math
import pkgutil
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

from oversmooth_cli.errors import InputError

Entry = TypeVar("Entry")


@dataclass(frozen=True)
class Bounds:
    """The inclusive range of a numeric option, given in its `Annotated` type."""

    low: float
    high: float = math.inf


Count = Annotated[int, Bounds(0)]
PositiveCount = Annotated[int, Bounds(1)]
Fraction = Annotated[float, Bounds(0, 1)]
NonNegative = Annotated[float, Bounds(0)]

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def canonical(name: str) -> str:
    """The form in which names are compared: letter case and `-` against `_` do not count."""
    return name.strip().lower().replace("_", "-")


def choose(kind: str, name: str, known: Iterable[str]) -> str:
    """Return the one of `known` that `name` means, or fail with the nearest matches."""
    spellings = {canonical(option): option for option in known}
    if canonical(name) in spellings:
        return spellings[canonical(name)]
    nearest = difflib.get_close_matches(canonical(name), spellings)
    if nearest:
        remedy = f"Did you mean {' or '.join(spellings[match] for match in nearest)}?"
    else:
        remedy = f"Choose from: {', '.join(spellings.values())}." if spellings else "It takes none."
    raise InputError(f"Unknown {kind} {name!r}. {remedy}")


def parse_spec(spec: str) -> tuple[str, dict[str, str]]:
    """Split `name:key=value,key=value` into the name and its options, still as text."""
    name, _, listing = spec.partition(":")
    options: dict[str, str] = {}
    for pair in filter(str.strip, listing.split(",")):
        key, _, value = pair.partition("=")
        if not key.strip() or not value.strip():
            raise InputError(f"In {spec!r}, {pair!r} is not an option. Write name:key=value,...")
        if canonical(key) in options:
            raise InputError(f"In {spec!r}, {key.strip()!r} is given twice. Give it once.")
        options[canonical(key)] = value.strip()
    return name.strip(), options


def write_spec(name: object, options: Mapping[str, str]) -> str:
    """The inverse of `parse_spec`."""
    listing = ",".join(f"{canonical(key)}={value}" for key, value in options.items())
    return f"{name}:{listing}" if listing else str(name)


def typed_options(name: str, given: Mapping[str, str], owner: Callable[..., Any]) -> dict[str, Any]:
    """Convert options by the types of `owner`'s keyword-only parameters, which declare them.

    A trailing underscore is dropped from a parameter's name, so `lambda_` is the option `lambda`.
    """
    declared = {
        parameter.name.rstrip("_"): parameter
        for parameter in inspect.signature(owner, eval_str=True).parameters.values()
        if parameter.kind is parameter.KEYWORD_ONLY
    }
    options = {}
    for key, text in given.items():
        parameter = declared[choose(f"{name} option", key, declared)]
        options[parameter.name] = convert(f"{name}:{key}", text, parameter.annotation)
    return options


def convert(label: str, text: str, kind: Any) -> Any:
    """Read `text` as a bool, int, float, str or Literal, which may be optional or bounded."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return convert(label, text, arguments[0])
    if origin is Literal:
        return choose(label, text, arguments)
    if origin is Annotated:
        value, bounds = convert(label, text, arguments[0]), arguments[1]
        if not bounds.low <= value <= bounds.high:
            top = "or more" if bounds.high == math.inf else f"to {bounds.high:g}"
            raise InputError(f"{label} is {text}. Give a value of {bounds.low:g} {top}.")
        return value
    if kind is bool:
        return _BOOLEANS[choose(label, text, _BOOLEANS)]
    try:
        value = kind(text)
    except ValueError:
        value = math.nan
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"{label} is {text!r}. Give a {'whole ' if kind is int else ''}number.")
    return value


@dataclass(frozen=True)
class Registry(Generic[Entry]):
    """The entries of one kind. Each is a module of `package`, imported only when it is chosen.

    The module's name is the entry's name, and `attribute` is what the module calls its entry.
    Other distributions add entries in the entry point group `group`.
    """

    kind: str
    package: str
    attribute: str
    group: str

    def builtin_names(self) -> list[str]:
        spec = importlib.util.find_spec(self.package)
        assert spec is not None
        return [module.name for module in pkgutil.iter_modules(spec.submodule_search_locations)]

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.builtin_names(), *self._plugins()]))

    def resolve(self, name: str) -> str:
        """The entry's own spelling of `name`."""
        builtin = self.builtin_names()
        is_builtin = canonical(name) in map(canonical, builtin)
        return choose(self.kind, name, builtin if is_builtin else self.names())

    def get(self, name: str) -> Entry:
        name = self.resolve(name)
        if name in self.builtin_names():
            entry: Entry = getattr(
                importlib.import_module(f"{self.package}.{name}"), self.attribute
            )
        else:
            entry = self._plugins()[name].load()
        return entry

    def _plugins(self) -> dict[str, Any]:
        from importlib.metadata import entry_points

        return {point.name: point for point in entry_points(group=self.group)}
