"""`--layers`: reading the modules that the user names, with no tracing."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from torch import Tensor, nn

from oversmooth_cli.engine.foreign.arguments import is_pyg_data, tensors_in
from oversmooth_cli.engine.foreign.user_code import own_code
from oversmooth_cli.errors import InputError
from oversmooth_cli.registry import choose

INPUT_SUFFIX = ":input"
MOST_LISTED = 40

Sizes = Mapping[str | None, int]
# Takes the name that was read, the node type and the state.
Receiver = Callable[[str, str | None, Tensor], None]


def choose_layers(model: nn.Module, names: str | Iterable[str]) -> list[str]:
    """Module names, where `*` stands for one part of a name and `:input` may follow."""
    known = [name for name, _ in model.named_modules() if name]
    chosen = []
    for written in filter(
        None, map(str.strip, names.split(",") if isinstance(names, str) else names)
    ):
        pattern = written.removesuffix(INPUT_SUFFIX)
        matches = [
            n for n in known if fnmatchcase(n, pattern) and n.count(".") == pattern.count(".")
        ]
        suffix = written[len(pattern) :]
        chosen += [name + suffix for name in matches or [choose("module", pattern, known)]]
    if not chosen:
        raise InputError("--layers names nothing. Give module names, such as convs.0,convs.1.")
    return list(dict.fromkeys(chosen))


def attach(model: nn.Module, names: Iterable[str], sizes: Sizes, receive: Receiver) -> None:
    """Only for a model that is `isolated`, which drops the hooks again."""

    def hand_over(name: str, given: Any) -> None:
        with own_code():
            for node_type, state in _node_states(given, sizes).items():
                receive(name, node_type, state)

    for name in names:
        module = model.get_submodule(name.removesuffix(INPUT_SUFFIX))
        read = partial(hand_over, name)
        if name.endswith(INPUT_SUFFIX):
            module.register_forward_pre_hook(
                lambda _, args, kwargs, read=read: read((*args, *kwargs.values())), with_kwargs=True
            )
        else:
            module.register_forward_hook(lambda _, args, output, read=read: read(output))


@dataclass
class Census:
    """How often each module gave one vector a node, and how wide the last ones were."""

    calls: Counter[str] = field(default_factory=Counter)
    rows: Counter[str | None] = field(default_factory=Counter)
    widths: dict[str, int] = field(default_factory=dict)

    def __call__(self, name: str, node_type: str | None, state: Tensor) -> None:
        self.calls[name] += 1
        self.rows[node_type] += 1
        self.widths[name] = state.shape[1]

    def listing(self) -> str:
        """The outermost modules first, since a layer's parts are rarely what is wanted."""
        names = set(sorted(self.widths, key=lambda name: name.count("."))[:MOST_LISTED])
        shown = [f"{name} (width {width})" for name, width in self.widths.items() if name in names]
        more = len(self.widths) - len(shown)
        return ", ".join(shown) + (f" and {more} more" if more else "")


def _node_states(given: Any, sizes: Sizes) -> dict[str | None, Tensor]:
    if isinstance(given, tuple | list):
        return next(filter(None, (_node_states(item, sizes) for item in given)), {})
    if is_pyg_data(given) and "x" in given:
        given = given.x if None in sizes else given.x_dict
    if isinstance(given, Mapping) and None not in sizes:
        return {
            node_type: state
            for node_type, item in given.items()
            if node_type in sizes
            for state in _node_states(item, {None: sizes[node_type]}).values()
        }
    for tensor in tensors_in(given):
        tensor = tensor[0] if tensor.dim() > 2 and len(tensor) == 1 else tensor
        types = [name for name, size in sizes.items() if tensor.shape[:1] == (size,)]
        if len(types) == 1 and tensor.is_floating_point():
            return {types[0]: tensor if tensor.dim() == 2 else tensor.reshape(len(tensor), -1)}
    return {}
