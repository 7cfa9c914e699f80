"""Running a user's model so that it comes back exactly as it was."""

import copy
import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from oversmooth_cli.engine.foreign.constants import fingerprint

# PyG's layers keep what `cached=True` computed under such names, whichever graph it came from.
_CACHE_PREFIX = "_cached"
GRAPH_CACHE = "_cached_edge_index"
_CONTAINERS = (dict, list, set, tuple)


@contextmanager
def isolated(model: nn.Module, seed: int = 0) -> Iterator[None]:
    """Inside, the model is in evaluation mode, with empty caches and copies of all its tensors.

    Whatever `forward` or a backward pass writes lands in the copies, which are then dropped.
    """
    owners = _owners(model)
    saved = [dict(vars(owner)) for owner in owners]
    with ExitStack() as stack:
        stack.enter_context(kept_random_state(seed))
        if "torch._dynamo" in sys.modules:
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        try:
            copies: dict[int, Any] = {}
            for owner, attributes in zip(owners, saved, strict=True):
                vars(owner).update(
                    (name, None if _is_cache(name, value) else _copy(value, copies))
                    for name, value in attributes.items()
                    if isinstance(value, (Tensor, *_CONTAINERS))
                )
            _share_graph_caches(owners, saved)
            model.eval()
            yield
        finally:
            for owner, attributes in zip(owners, saved, strict=True):
                vars(owner).clear()
                vars(owner).update(attributes)


@contextmanager
def kept_random_state(seed: int) -> Iterator[None]:
    """Seed Python's, NumPy's and torch's generators, and put their states back afterwards."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    with torch.random.fork_rng(devices=devices, device_type="cuda"):
        try:
            random.seed(seed)
            np.random.seed(seed)
            torch.default_generator.manual_seed(seed)
            if devices:
                torch.cuda.manual_seed_all(seed)
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def _owners(model: nn.Module) -> list[Any]:
    """The modules, and the plain objects of the user's own making that they keep state in."""
    owners = {id(module): module for module in model.modules()}
    for module in list(owners.values()):
        if not (home := type(module).__module__).startswith("torch"):
            owners |= {
                id(value): value
                for value in vars(module).values()
                if hasattr(value, "__dict__")
                and (type(value).__module__ == home or isinstance(value, SimpleNamespace))
            }
    return list(owners.values())


def _share_graph_caches(owners: list[Any], saved: list[dict[str, Any]]) -> None:
    """Layers that had cached the same normalised graph need only one of them to make it again."""
    groups: dict[Any, list[nn.Module]] = defaultdict(list)
    for owner, attributes in zip(owners, saved, strict=True):
        if isinstance(cache := attributes.get(GRAPH_CACHE), tuple):
            key = tuple(fingerprint(part) for part in cache if isinstance(part, Tensor))
            groups[type(owner), key].append(owner)

    def share(layers: list[nn.Module], filled: nn.Module, *_: Any) -> None:
        for layer in layers:
            vars(layer)[GRAPH_CACHE] = vars(filled)[GRAPH_CACHE]

    for layers in groups.values():
        layers[0].register_forward_hook(partial(share, layers))


def _is_cache(name: str, value: Any) -> bool:
    return name.startswith(_CACHE_PREFIX) and isinstance(value, Tensor | tuple)


def _copy(value: Any, copies: dict[int, Any]) -> Any:
    """`copies` keeps tied weights tied."""
    if id(value) in copies:
        return copies[id(value)]
    copied: Any
    if isinstance(value, Tensor):
        copies[id(value)] = _copy_tensor(value)
    elif type(value) is tuple:
        return tuple(_copy(item, copies) for item in value)
    elif isinstance(value, dict):
        copied = copies[id(value)] = value.copy()
        for key, item in value.items():
            copied[key] = _copy(item, copies)
    elif isinstance(value, list | set):
        copied = copies[id(value)] = copy.copy(value)
        if isinstance(copied, list):
            copied[:] = [_copy(item, copies) for item in value]
    else:
        return value
    return copies[id(value)]


def _copy_tensor(tensor: Tensor) -> Tensor:
    if nn.parameter.is_lazy(tensor):
        return copy.deepcopy(tensor)
    clone = tensor.detach().clone()
    return nn.Parameter(clone, tensor.requires_grad) if isinstance(tensor, nn.Parameter) else clone
