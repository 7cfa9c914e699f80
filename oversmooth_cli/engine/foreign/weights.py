"""Finding a model's weights in a file as people save them, and loading them."""

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from oversmooth_cli.engine.foreign.user_code import user_code
from oversmooth_cli.errors import InputError

MOST_LISTED = 12

# What training scripts, Lightning and wrappers put before the keys, the likeliest first.
_USUAL_PREFIXES = ("state_dict", "model_state_dict", "model_state", "model", "module")
_SETTINGS_KEYS = (
    "hyper_parameters",
    "hparams",
    "model_args",
    "model_kwargs",
    "config",
    "cfg",
    "args",
)
_OLDER_PYG_NAMES = {
    "att_src": ("att_l", "att_j"),
    "att_dst": ("att_r", "att_i"),
    "lin.weight": ("lin_src.weight", "lin_dst.weight", "lin_l.weight", "lin_r.weight"),
}


class MisfitError(InputError):
    """It lists the keys; the remedy is for the caller to add, who knows how the model was built."""


def named_tensors(contents: Any, prefix: str = "", levels: int = 8) -> dict[str, Tensor]:
    """Every tensor in nested dictionaries, by its dotted path. The optimiser's are left out."""
    found = {}
    for key, value in contents.items() if isinstance(contents, Mapping) and levels else ():
        if isinstance(value, Tensor):
            found[f"{prefix}{key}".replace("_orig_mod.", "")] = value
        elif not (isinstance(value, Mapping) and "param_groups" in value):
            found |= named_tensors(value, f"{prefix}{key}.", levels - 1)
    return found


def stored_settings(contents: Any) -> dict[str, Any]:
    """The plain hyperparameters that a training checkpoint keeps beside the weights.

    Each set is also there whole, under its key, for a constructor such as `Net(args)`.
    """
    settings: dict[str, Any] = {}
    for key in _SETTINGS_KEYS[::-1] if isinstance(contents, Mapping) else ():
        whole = contents.get(key)
        held = vars(whole) if isinstance(whole, argparse.Namespace) else whole
        if isinstance(held, Mapping):
            settings |= {key: whole} | {name: v for name, v in held.items() if is_plain(v)}
    return settings


def load_weights(model: nn.Module, tensors: Mapping[str, Tensor], path: Path) -> list[str]:
    """Load all of the model's weights or fail. Returns notes for the report."""
    own = model.state_dict(keep_vars=True)
    wanted = {key.replace("_orig_mod.", ""): key for key in own if isinstance(own[key], Tensor)}
    if not wanted:
        raise InputError(f"The model has no weights for {path} to fill. Check --model.")
    prefix, found = _best_part(tensors, wanted, path)
    stored = {wanted.get(key, key): tensor for key, tensor in found.items()}
    _check_fit(own, stored, path)
    with user_code(f"Loading {path} into the model"):
        model.load_state_dict(stored, strict=False)
    is_usual = set(prefix.split(".")[:-1]).issubset(_USUAL_PREFIXES)
    return [] if is_usual else [f"The weights were read from {prefix}* in {path.name}."]


def describe(tensors: Mapping[str, Tensor]) -> str:
    return _one_a_line([f"{key} {list(tensor.shape)}" for key, tensor in tensors.items()])


def is_plain(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return all(item is None or isinstance(item, bool | int | float | str) for item in items)


def _best_part(
    tensors: Mapping[str, Tensor], wanted: Mapping[str, str], path: Path
) -> tuple[str, dict[str, Tensor]]:
    """The prefix that most of the model's keys are under, and its tensors by their names."""
    prefixes = dict.fromkeys(
        ".".join([*parts[:count], ""])
        for parts in (key.split(".") for key in tensors)
        for count in range(min(len(parts), 4))
    )
    parts = {prefix: _renamed(_under(tensors, prefix), wanted) for prefix in prefixes}

    def merit(prefix: str) -> tuple[int, int]:
        words = prefix.split(".")[:-1]
        is_usual = set(words).issubset(_USUAL_PREFIXES)
        fitting = len(wanted.keys() & parts[prefix].keys())
        return fitting if is_usual or fitting > 1 or len(wanted) == 1 else 0, is_usual

    best = max(prefixes, key=merit)
    rivals = [prefix for prefix in prefixes if merit(prefix) == merit(best) >= (len(wanted), False)]
    if any(not parts[best][k].equal(parts[rival][k]) for rival in rivals[1:] for k in wanted):
        raise InputError(
            f"{path} holds several sets of weights that fit: {'*, '.join(rivals)}*. "
            "Save the one to measure on its own."
        )
    return best, parts[best]


def _under(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {key[len(prefix) :]: value for key, value in tensors.items() if key.startswith(prefix)}


def _renamed(stored: dict[str, Tensor], wanted: Mapping[str, str]) -> dict[str, Tensor]:
    """Only a key that the model lacks is renamed: PyG's BatchNorm has a real `module.`."""
    by_bare_name = {_bare(key): key for key in wanted if key not in stored}
    renamed = {
        key if key in wanted else by_bare_name.get(_bare(key), key): tensor
        for key, tensor in stored.items()
    }
    for key in wanted.keys() - renamed.keys():
        for old, tensor in _older_forms(key, renamed):
            if old not in wanted and tensor.equal(renamed.setdefault(key, tensor)):
                del renamed[old]
    return renamed


def _bare(key: str) -> str:
    return ".".join(part for part in key.split(".") if part != "module")


def _older_forms(key: str, stored: Mapping[str, Tensor]) -> Iterator[tuple[str, Tensor]]:
    """Earlier PyG releases gave GAT's weights other names, and kept GCN's as [in, out]."""
    for name, older in _OLDER_PYG_NAMES.items():
        if key == name or key.endswith(f".{name}"):
            layer = key.removesuffix(name)
            yield from [
                (layer + old, stored[layer + old]) for old in older if layer + old in stored
            ]
            if name == "lin.weight" and (old := layer + "weight") in stored:
                yield old, stored[old].t()


def _check_fit(own: Mapping[str, Any], stored: Mapping[str, Tensor], path: Path) -> None:
    # Of tied weights, safetensors keeps one.
    filled = {id(own[key]) for key in stored if key in own}
    problems = {
        "Missing from the file": [
            key
            for key, value in own.items()
            if isinstance(value, Tensor)
            and id(value) not in filled
            and not key.endswith("num_batches_tracked")
        ],
        "Not in the model": [key for key in stored if key not in own],
        "Of another shape": [
            f"{key}: {list(tensor.shape)} in the file, {list(own[key].shape)} in the model"
            for key, tensor in stored.items()
            if key in own and not nn.parameter.is_lazy(own[key]) and own[key].shape != tensor.shape
        ],
    }
    lines = [f"{problem}:\n{_one_a_line(keys)}" for problem, keys in problems.items() if keys]
    if lines:
        raise MisfitError("\n".join([f"The weights in {path} do not fit the model.", *lines]))


def _one_a_line(items: list[str]) -> str:
    """Of a long list the two ends, which show a model's input, depth and output."""
    half = MOST_LISTED // 2
    if len(items) > MOST_LISTED + 1:
        items = [*items[:half], f"... {len(items) - MOST_LISTED} more ...", *items[-half:]]
    return "\n".join(f"  {item}" for item in items)
