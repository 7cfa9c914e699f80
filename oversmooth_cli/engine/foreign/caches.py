"""Hand-written caches, which would bring another graph, or old features, into a pass."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import torch
from torch import nn

from oversmooth_cli.engine.foreign.arguments import tensors_in
from oversmooth_cli.engine.foreign.isolation import isolated
from oversmooth_cli.errors import InputError

_MODULE_INTERNALS = frozenset(vars(nn.Module()))


class Attribute(NamedTuple):
    """An attribute of that name in each of these modules, which are of one class."""

    owners: tuple[nn.Module, ...]
    name: str

    def held(self) -> list[Any]:
        return [getattr(owner, self.name, None) for owner in self.owners]


Emptier = Callable[[nn.Module, str], None]


class Caches:
    """A cache is an attribute that `forward` fills when it is empty, and otherwise leaves alone."""

    def __init__(self) -> None:
        self._emptiers: dict[Attribute, Emptier | None] = {}

    def find(self, model: nn.Module, run: Callable[[], Any]) -> None:
        """Costs a pass or two for each tensor attribute, the first time that it is seen."""
        for attribute in _tensor_attributes(model):
            if attribute not in self._emptiers:
                self._emptiers[attribute] = self._try(model, attribute, run)

    def empty(self) -> None:
        """Only for a model that is `isolated`, which puts them back."""
        for attribute, emptier in self._emptiers.items():
            if emptier is not None:
                _empty(attribute, emptier)

    def _try(
        self, model: nn.Module, attribute: Attribute, run: Callable[[], Any]
    ) -> Emptier | None:
        for emptier in (_set_to_none, _clear, delattr):
            # A buffer takes no container, and raises TypeError.
            with isolated(model), torch.no_grad(), suppress(TypeError):
                self.empty()
                _empty(attribute, emptier)
                # Another cache that is still stale may stop the pass after this one is filled.
                with suppress(InputError):
                    run()
                if not (filled := tensors_in(attribute.held())):
                    continue
                with suppress(InputError):
                    run()
                return emptier if _same(filled, tensors_in(attribute.held())) else None
        return None


def _tensor_attributes(model: nn.Module) -> Iterator[Attribute]:
    """Of the user's own classes, and not what a state_dict holds."""
    owners: dict[tuple[type, str], list[nn.Module]] = {}
    for module in model.modules():
        if type(module).__module__.partition(".")[0] in ("torch", "torch_geometric"):
            continue
        for name in [*vars(module), *module._non_persistent_buffers_set]:
            if name not in _MODULE_INTERNALS and tensors_in(getattr(module, name, None)):
                owners.setdefault((type(module), name), []).append(module)
    return (Attribute(tuple(modules), name) for (_, name), modules in owners.items())


def _empty(attribute: Attribute, emptier: Emptier) -> None:
    for owner in attribute.owners:
        if hasattr(owner, attribute.name):
            emptier(owner, attribute.name)


def _set_to_none(owner: nn.Module, name: str) -> None:
    setattr(owner, name, None)


def _clear(owner: nn.Module, name: str) -> None:
    setattr(owner, name, [] if isinstance(getattr(owner, name), list) else {})


def _same(first: Sequence[Any], second: Sequence[Any]) -> bool:
    return list(map(id, first)) == list(map(id, second))
