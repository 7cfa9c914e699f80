"""From the data flow to the true state after each message-passing step.

A step's state is on the chain of values that follows its aggregation. The chain ends where a skip
connection branches off, so what is left to decide is how much of its end is the next step's
preparation (X W, a virtual node) or, after the last step, the head.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import takewhile

from oversmooth_cli.engine.foreign.calls import Calls, is_inside, loop_restart, on_one_line
from oversmooth_cli.engine.foreign.chains import Chain, Link, chain_from
from oversmooth_cli.engine.foreign.flow import Flow, Kind, Rows, Use, Value, between, reachable

_FINISHING = (Kind.ACTIVATION, Kind.NORM)
_AFFINE = (Kind.VIEW, Kind.SCALE, Kind.SHIFT)
_PREPARING = (Kind.LINEAR, Kind.SCALE, Kind.SHIFT, Kind.GATHER)


@dataclass(frozen=True)
class Step:
    state: Value
    source: str
    # The aggregations behind the state, and whether the step has others that run beside it.
    mixes: list[Value]
    has_branches: bool
    previous: Value | None
    # What was done between the layer's own module and the state.
    roles: list[Kind]


def aggregations(flow: Flow, is_typed: bool) -> list[Value]:
    """A node type's last states count even when the output reads only another type."""
    uses = (Use.LIVE, Use.DEAD) if is_typed else (Use.LIVE,)
    return [v for v in flow.values if v.kind is Kind.MIX and v.use in uses and len(v.shape) > 1]


class StepFinder:
    def __init__(self, flow: Flow, mixes: list[Value]) -> None:
        self._outputs = set(flow.outputs)
        self._mixes = mixes
        self._calls = Calls(mixes)
        self._last_depth = max(mix.depth for mix in mixes)
        self._learned = [value for value in flow.values if value.kind is Kind.LINEAR]
        self._lead_in = self._find_lead_in()

    def steps(self) -> dict[str | None, list[Step]]:
        groups: dict[tuple[int, str | None], list[Value]] = defaultdict(list)
        for mix in self._mixes:
            groups[mix.depth, mix.node_type].append(mix)
        found: dict[str | None, list[Step]] = defaultdict(list)
        for (_, node_type), mixes in sorted(groups.items(), key=lambda group: group[0][0]):
            found[node_type].append(self._step(mixes, found[node_type]))
        return dict(found)

    def encoded(self, start: Value) -> Value:
        """The first vectors that the nodes have, where the input is ids or learned tables."""
        chain = self._chain(start)
        links = chain.links[: self._before_next_owner(chain)]
        joined = takewhile(lambda link: link.role in (Kind.MERGE, Kind.JOIN, Kind.VIEW), links)
        return chain.value_after(len(list(joined)))

    def _chain(self, start: Value) -> Chain:
        return chain_from(start, self._outputs, self._last_depth)

    def _step(self, mixes: list[Value], earlier: list[Step]) -> Step:
        previous = earlier[-1].state if earlier else None
        follows_branch = bool(earlier) and earlier[-1].has_branches
        chains = [self._chain(mix) for mix in mixes]
        chain = max(
            chains,
            key=lambda each: (
                follows_branch and bool(between(previous, each.start)),
                each.start.use,
                each.successor is not None and each.successor.depth == each.start.depth + 1,
                bool(each.links),
                each.start.width,
            ),
        )
        floor = self._own_links(chain, follows_branch)
        if chain.successor is None:
            count = self._before_head(chain, floor, earlier)
        else:
            count = self._before_next_step(chain, floor)
        count = self._to_end_of_norm(chain.links, count)
        while count > floor and chain.links[count - 1].role is Kind.VIEW:
            count -= 1
        state = chain.value_after(count)
        behind = set(reachable(state, lambda v: v.signals, lambda v: v.depth == state.depth))
        # A softmax's maximum and sum come back as messages, and so do not arrive themselves.
        arrived = set(reachable(state, lambda v: v.signals, lambda v: v in behind and v.is_state))
        return Step(
            state=state,
            source=self._calls.describe(chain.start, state),
            mixes=[mix for mix in mixes if mix in arrived] or [chain.start],
            has_branches=any(mix.use is Use.LIVE and mix not in behind for mix in mixes),
            previous=previous,
            roles=_roles(chain.links[floor:count]),
        )

    def _own_links(self, chain: Chain, follows_branch: bool) -> int:
        """How many links are surely the step's: in its module, or joining its aggregations."""
        owner = self._calls.owner(chain.start, self._learned)

        def is_own(link: Link) -> bool:
            siblings = (v for v in link.joining if v.depth == chain.start.depth and v.node_axes)
            return is_inside(link.end, owner) or (not follows_branch and any(siblings))

        return max((at + 1 for at, link in enumerate(chain.links) if is_own(link)), default=0)

    def _before_next_owner(self, chain: Chain) -> int:
        successor = chain.successor
        owner = None if successor is None else self._calls.owner(successor, self._learned)
        return len(list(takewhile(lambda link: not is_inside(link.end, owner), chain.links)))

    def _find_lead_in(self) -> list[Kind]:
        """What is done to the input just before the first aggregation, outside its module."""
        starts = [value for value in between(None, self._mixes[0]) if value.is_state]
        if not starts or starts[0].depth:
            return []
        chain = self._chain(starts[0])
        first = [starts[0].kind] if starts[0].kind is Kind.LINEAR else []
        return first + _roles(chain.links[: self._before_next_owner(chain)])

    def _before_next_step(self, chain: Chain, floor: int) -> int:
        assert chain.successor is not None
        links = chain.links[floor : self._before_next_owner(chain)]
        values = [chain.value_after(floor), *(link.end for link in links), chain.successor]
        restart = loop_restart(values)
        if restart is None:
            return floor + self._without_preparation(links)
        # A loop's body is one layer, though some apply the last layer's activation at its top.
        kept, rest = links[: restart - 1], links[restart - 1 :]
        if any(link.role is Kind.ACTIVATION for link in kept):
            return floor + len(kept)
        return floor + len(kept) + self._finishing(rest)

    def _without_preparation(self, links: list[Link]) -> int:
        """Drop from the end what was also done to the input, and a weight after the activation."""
        lead_in, count = list(self._lead_in), len(links)
        while count:
            first = self._start_of_unit(links, count - 1)
            roles = _roles(links[first:count])
            activated = [link.end for link in links[:first] if link.role is Kind.ACTIVATION]
            is_own_network = Kind.ACTIVATION in roles and not activated
            is_repeated = (
                roles and roles[-1] in _PREPARING and _alike(lead_in[-len(roles) :], roles)
            )
            is_late_weight = roles == [Kind.LINEAR] and activated
            if is_repeated and not is_own_network:
                del lead_in[-len(roles) :]
            elif roles and (not is_late_weight or on_one_line(activated[-1], links[first].end)):
                break
            count = first
        return count

    def _start_of_unit(self, links: list[Link], position: int) -> int:
        unit = self._calls.unit(links[position].end)
        while unit is not None and position and is_inside(links[position - 1].end, unit):
            position -= 1
        return position

    def _to_end_of_norm(self, links: list[Link], count: int) -> int:
        """A normalisation that is written out in a module of its own is never cut in two."""
        while 0 < count < len(links) and links[count].role in (Kind.NORM, *_AFFINE):
            if self._start_of_unit(links, count) == count:
                break
            if links[count].end.stack[-1].call != links[count - 1].end.stack[-1].call:
                break
            count += 1
        return count

    def _finishing(self, links: list[Link]) -> int:
        """How many of the links are activation and normalisation, up to the end of the last."""
        count = 0
        for at, link in enumerate(links):
            if link.role not in (*_FINISHING, *_AFFINE):
                break
            if link.role in _FINISHING or (count == at > 0 and self._start_of_unit(links, at) < at):
                count = at + 1
        return count

    def _before_head(self, chain: Chain, floor: int, earlier: list[Step]) -> int:
        """The last step repeats an earlier one as far as it can, and then takes what it lacks."""
        links = chain.links[floor:]
        previous = earlier[-1].state if earlier else None
        matches = [_matching(links, step.roles) for step in earlier[::-1]]
        count, is_whole = max(matches, key=lambda match: match[0], default=(0, False))
        if not earlier and floor == 0:
            count = self._lone_layer(links)
        while True:
            done = between(previous, chain.value_after(floor + count))
            if not (is_whole and any(v.kind is Kind.ACTIVATION and v.node_axes for v in done)):
                count += self._finishing(links[count:])
            views = len(list(takewhile(lambda link: link.role is Kind.VIEW, links[count:])))
            has_skip = any(link.role is Kind.MERGE for link in links[:count])
            following = links[count + views : count + views + 1]
            if has_skip or not following or not _is_skip(following[0], previous):
                return floor + count
            count += views + 1

    def _lone_layer(self, links: list[Link]) -> int:
        """A model's only step, written inline, has one weight: before its aggregation or after."""
        may_learn = Kind.LINEAR not in self._lead_in[-2:]
        for count, link in enumerate(links):
            if link.role is Kind.LINEAR and may_learn:
                may_learn = False
            elif link.role not in (*_AFFINE, Kind.MERGE):
                return count
        return len(links)


def _roles(links: list[Link]) -> list[Kind]:
    return [link.role for link in links if link.role is not Kind.VIEW]


def _alike(first: list[Kind], second: list[Kind]) -> bool:
    """A virtual node is only a learned shift until it has heard from the nodes."""
    return first == second or (first, second) == ([Kind.SHIFT], [Kind.GATHER])


def _matching(links: list[Link], roles: list[Kind]) -> tuple[int, bool]:
    """How many links do what `roles` says, and whether that is all of `roles`."""
    remaining, count = list(roles), 0
    for at, link in enumerate(links):
        if link.role is Kind.VIEW:
            continue
        if not remaining or link.role is not remaining[0]:
            break
        del remaining[0]
        count = at + 1
    return count, not remaining


def _is_skip(link: Link, previous: Value | None) -> bool:
    """A sum with the step's own input or with the encoded features, and not with all the layers."""
    if link.role is not Kind.MERGE or link.end.name not in ("add", "lerp"):
        return False
    return all(
        value.depth == 0 or _projects(value, previous)
        for value in link.joining
        if value.rows is Rows.NODES
    )


def _projects(value: Value, state: Value | None) -> bool:
    while value is not state and value.kind in (Kind.VIEW, Kind.LINEAR) and len(value.signals) == 1:
        value = value.signals[0]
    return value is state
