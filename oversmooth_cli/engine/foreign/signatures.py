"""What each parameter of a user's `forward` stands for."""

import inspect
import re
from collections.abc import Callable, Collection
from typing import Any

from torch import nn

from oversmooth_cli.errors import InputError

_USUAL_NAMES = {
    "x": r"x|h|x_?0|inputs?|(node_?|in_?)?(feat(ure)?s?|attrs?)|nodes",
    "edge_index": r"edge_?(index|idx|list)|edges|ei",
    "adj": r"a|(sparse_|dense_|norm_)?adj(acency)?(_\w+)?|a_(hat|norm)",
    "data": r"(batched_|batch_|graph_|pyg_|hetero_)?data|g|graphs?",
    "batch": r"batch(_?(index|idx|vec(tor)?|ids?))?",
    "edge_weight": r"(edge_?)?weights?|ew",
    "edge_attr": r"edge_?(attrs?|feat(ure)?s?)|e|ea",
    "edge_label_index": r"edge_label_index|(pos|neg)_edge(_index|s)?|(node_)?pairs|links",
    "source": r"src|row",
    "target": r"dst|col",
    "node_ids": r"n_id|node_(ids?|idx|index)",
}
_GRAPH_ROLES = {"edge_index", "adj", "data", "source"}


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """A wrapper that takes only *args and **kwargs is asked what its submodules take."""
    is_module = isinstance(function, nn.Module)
    signature = inspect.signature(getattr(function, "forward", function))
    named = [
        p for p in signature.parameters.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]
    if named or not signature.parameters or not is_module:
        return named
    assert isinstance(function, nn.Module)
    return next(filter(None, map(parameters_of, function.children())), [])


def choose_roles(
    model: str, parameters: list[inspect.Parameter], offered: Collection[str]
) -> dict[str, str]:
    """The role of each parameter that is to be passed. `offered` is what the graph holds."""
    required = [p.name for p in parameters if p.default is p.empty]
    roles = {p.name: _by_name(p.name, offered) for p in parameters}
    roles |= _by_place(required, roles, {*_USUAL_NAMES, *offered})
    chosen: dict[str, str] = {}
    for name in required:
        role = roles[name]
        twin = next((other for other in chosen if chosen[other] == role), None)
        if twin and role != "edge_label_index":
            raise _unclear(f"{model} takes both `{twin}` and `{name}`, which look alike", name)
        if role not in _USUAL_NAMES and role not in offered:
            raise _unclear(f"{model} takes `{name}`, which the graph does not have", name)
        chosen[name] = role
    for name, role in roles.items():
        if name not in chosen and _is_worth_passing(role, offered, chosen.values()):
            chosen[name] = role
    return {name: chosen[name] for name in roles if name in chosen}


def _by_name(parameter: str, offered: Collection[str]) -> str:
    name = parameter.removesuffix("_dict")
    usual = (role for role, names in _USUAL_NAMES.items() if re.fullmatch(names, name.lower()))
    return name if name in offered else next(usual, name)


def _by_place(required: list[str], roles: dict[str, str], known: set[str]) -> dict[str, str]:
    """A lone parameter is the data; of several, the first is the features and the next the arcs."""
    sees_graph = not _GRAPH_ROLES.isdisjoint(roles.values())
    if len(required) == 1:
        only = required[0]
        is_vague = roles[only] not in known or roles[only] in ("batch", "x")
        if is_vague and not sees_graph and only.lower() not in ("x", "features"):
            return {only: "data"}
    placed = {}
    if len(required) > 1:
        first, second = required[:2]
        if roles[first] not in known and "x" not in roles.values():
            placed[first] = "x"
        if roles[second] == "data" or (roles[second] not in known and not sees_graph):
            placed[second] = "edge_index"
    return placed


def _is_worth_passing(role: str, offered: Collection[str], passed: Collection[str]) -> bool:
    """Labels and masks are not passed unasked: they switch a model to a loss or a subset."""
    if role in ("edge_index", "adj", "data"):
        return _GRAPH_ROLES.isdisjoint(passed)
    return role in offered and role not in (*passed, "y") and not role.endswith("mask")


def _unclear(problem: str, name: str) -> InputError:
    return InputError(
        f"{problem}. Give `{name}` a default, or use a PyG Data object with an attribute of that "
        "name. In Python, measure(model, data, args=(...)) passes the arguments of your choice."
    )
