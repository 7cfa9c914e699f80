"""What the Python call stack says about where a step begins and ends."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from oversmooth_cli.engine.foreign.flow import Kind, Site, Value
from oversmooth_cli.engine.foreign.user_code import is_library_file


class Calls:
    """Which steps aggregate inside each call of a module, method or function."""

    def __init__(self, mixes: Iterable[Value]) -> None:
        self._steps: dict[int, set[int]] = defaultdict(set)
        for mix in mixes:
            for site in mix.stack:
                self._steps[site.call].add(mix.depth)
        self._is_single_step = len(set().union(*self._steps.values())) == 1

    def owner(self, value: Value, learned: Iterable[Value] = ()) -> int | None:
        """The outermost call that runs this value's step and no other.

        In a model of one step every call does. There it is the innermost one that also holds
        one of the `learned` products, since the ones around it may hold the head.
        """
        sites = [site for site in value.stack[1:] if self._steps[site.call] == {value.depth}]
        if self._is_single_step:
            with_weights = {site.call for each in learned for site in each.stack}
            sites = [site for site in sites[::-1] if site.call in with_weights and site.module]
        return sites[0].call if sites else None

    def unit(self, value: Value) -> int | None:
        """The outermost call around the value that passes no messages: an MLP, a norm."""
        return next((site.call for site in value.stack if not self._steps[site.call]), None)

    def describe(self, mix: Value, state: Value) -> str:
        """Where a state was read: `convs.2 > relu` is the ReLU after the module `convs.2`."""
        site = self._layer_site(mix)
        if (
            site is not None
            and is_inside(state, site.call)
            and self._steps[site.call] == {mix.depth}
        ):
            return str(site.module)
        # to_hetero makes a copy of each layer for each relation, as `conv.a__to__b`.
        where = re.sub(r"\.\w+__\w+__\w+$", "", str(site.module)) if site else _user_line(mix)
        modules = (s.module for s in state.stack if s.module and not self._steps[s.call])
        after = next(modules, None if state is mix or state.kind is Kind.SHIFT else state.name)
        return f"{where} > {after}" if after else where

    def _layer_site(self, mix: Value) -> Site | None:
        """The outermost module of this step alone, or else the innermost that sent its messages."""
        senders = [source for source in mix.signals if source.gathered] or [mix]
        sites = [site for site in mix.stack if site.module and is_inside(senders[0], site.call)]
        own = [site for site in sites if self._steps[site.call] == {mix.depth}]
        for_all = self._is_single_step or not own or not _is_entry(own[0], mix)
        return (sites[-1] if sites else None) if for_all else own[0]


def _is_entry(site: Site, value: Value) -> bool:
    """Whether it is the module's outermost call, and not a method that a longer call uses."""
    return next(s for s in value.stack if s.module == site.module).call == site.call


def is_inside(value: Value, call: int | None) -> bool:
    return any(site.call == call for site in value.stack)


def loop_restart(values: list[Value]) -> int | None:
    """The position of the first value made after the code around them all last jumped back."""
    shared = [
        level
        for level, sites in enumerate(zip(*(value.stack for value in values), strict=False))
        if len({site.call for site in sites}) == 1
    ]
    if not shared:
        return None
    places = [value.stack[shared[-1]].instruction for value in values]
    jumps = (at for at in range(len(places) - 1, 0, -1) if places[at] < places[at - 1])
    return next(jumps, None)


def on_one_line(first: Value, second: Value) -> bool:
    shared = [(a, b) for a, b in zip(first.stack, second.stack, strict=False) if a.call == b.call]
    return bool(shared) and shared[-1][0].line == shared[-1][1].line


def _user_line(value: Value) -> str:
    sites = [site for site in value.stack if not is_library_file(site.file)]
    return f"{Path(sites[-1].file).name}:{sites[-1].line}" if sites else value.name
