"""Ollivier–Ricci curvature (Ollivier 2009), exactly, with a transport plan on request.

Mass that both ends put on a node stays. The rest moves from around the smaller end to around
the owner, and has a default cost: 1 from the owner, 2 from its neighbours, 3 from the *private*
sources beyond. A maximum flow over the pairs that save 2 hops gives a vertex cover; continuing
it over the pairs that save just 1 more than the cover pays for makes the plan optimal.
"""

from fractions import Fraction
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from oversmooth_cli.curvature import flow
from oversmooth_cli.curvature.flow import Hubs, Network, drain, forget_sinks, index_sinks
from oversmooth_cli.curvature.rows import (
    Rows,
    bare_kernel,
    inner_kernel,
    larger_end_first,
    map_edges,
    neighbours,
    rows_of,
    spread_bits,
)
from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.graphs.edge_sets import contains, edge_keys

HUB_DEGREE = 256
MOST_HUBS = 63
WORK_PER_UNIT = 60_000


class Plan(NamedTuple):
    """`mass` moves `distance` hops from `source` to `target`. What stays in place is left out."""

    source: np.ndarray
    target: np.ndarray
    mass: np.ndarray
    distance: np.ndarray


class Transport:
    """The transport problems of one graph's edges, with mass `alpha` on the node itself."""

    def __init__(self, adjacency: Adjacency, alpha: float) -> None:
        self.adjacency = adjacency
        self._rows = rows = rows_of(adjacency)
        # Whole-number masses keep the arithmetic exact for any alpha with a few decimals.
        self._scale = float(min(Fraction(str(alpha)).denominator, 10**6))
        self._idle = round(alpha * self._scale, 9)
        self._fill = partial(_fill_ollivier, rows, _hubs_of(adjacency), self._idle, self._scale)
        self._new_network = partial(flow.new_network, rows, adjacency.degree.max(initial=0))

    def curvature(self, edges: np.ndarray) -> np.ndarray:
        title = "Ollivier–Ricci curvature"
        return map_edges(title, self.adjacency, edges, self._new_network, self._fill, WORK_PER_UNIT)

    @cached_property
    def _network(self) -> Network:
        return self._new_network()

    def plan(self, edge: np.ndarray, random: np.random.Generator) -> Plan:
        """An optimal plan. Mass with no short route is paired in an order drawn from `random`."""
        net, degree = self._network, self.adjacency.degree
        owners, others = larger_end_first(self._rows, edge[:, None])
        first_shared, end, shipments = self._fill(net, owners, others, np.empty(1))
        num_sinks = degree[owners[0]] + 1
        source, sink = net.shipment[:shipments, :2].T
        amount = net.amount[:shipments]

        room = self._demand(owners[0], others[0]) - np.bincount(sink, amount, num_sinks)
        spare_sources = num_sinks + random.permutation(end - num_sinks)
        spare_sinks = random.permutation(num_sinks)
        giver, taker, rest = _pair_in_order(net.mass[spare_sources], room[spare_sinks])
        default = np.where(spare_sources[giver] < first_shared, 3, 2)

        source = net.node[np.concatenate([source, spare_sources[giver]])].astype(np.int64)
        target = net.node[np.concatenate([sink, spare_sinks[taker]])].astype(np.int64)
        distance = np.concatenate([np.full(shipments, 2), default])
        distance[contains(self._edge_keys, edge_keys(np.stack([source, target])))] = 1
        total = self._scale * degree[owners[0]] * degree[others[0]]
        return Plan(source, target, np.concatenate([amount, rest]) / total, distance)

    def _demand(self, owner: int, other: int) -> np.ndarray:
        indptr, indices = self.adjacency.indptr, self.adjacency.indices
        around, across = (indices[indptr[end] : indptr[end + 1]] for end in (owner, other))
        large, small, moving = len(around), len(across), self._scale - self._idle
        demand = np.full(large + 1, moving * small)
        demand[:-1][contains(across, around)] = 0
        demand[np.searchsorted(around, other)] -= self._idle * large * small
        demand[-1] = self._idle * large * small - moving * large
        return np.maximum(demand, 0)

    @cached_property
    def _edge_keys(self) -> np.ndarray:
        return edge_keys(self.adjacency.edges)


def _pair_in_order(supply: np.ndarray, demand: np.ndarray) -> tuple[np.ndarray, ...]:
    """The north-west corner rule: who gives, who takes and how much."""
    given, taken = supply.cumsum(), np.maximum(demand, 0).cumsum()
    cuts = np.sort(np.concatenate([[0.0], given, taken]))
    starts, amount = cuts[:-1], cuts[1:] - cuts[:-1]
    used = (amount > 0) & (starts < min(given[-1], taken[-1]))
    starts = starts[used]
    return given.searchsorted(starts, "right"), taken.searchsorted(starts, "right"), amount[used]


def _hubs_of(adjacency: Adjacency) -> Hubs:
    own = np.zeros(adjacency.num_nodes, np.int64)
    hubs = np.flatnonzero(adjacency.degree >= HUB_DEGREE)
    if not len(hubs):
        return Hubs(own, own, own)
    hubs = hubs[np.argsort(-adjacency.degree[hubs], kind="stable")[:MOST_HUBS]]
    own[hubs] = 1 << np.arange(len(hubs))
    within_one = spread_bits(adjacency, own)
    return Hubs(own, within_one, spread_bits(adjacency, within_one))


@inner_kernel
def _lay_out(
    row: np.ndarray, owner: int, other: int, idle: float, scale: float, net: Network
) -> tuple[int, int, float]:
    """Set the masses. Return where the private sources end, where all end, and the default cost."""
    first = net.tally[flow.NUM_SINKS]
    large, small = first - 1, len(row)
    capacity, spread, own = (scale - idle) * small, (scale - idle) * large, idle * large * small
    private, end = first, first + small + 1
    shared = end - 2
    for node in row:
        if not net.place[node]:
            net.node[private], net.mass[private] = node, spread
            private += 1
        elif node != owner:
            shared -= 1
            net.node[shared], net.mass[shared] = node, spread - capacity
            net.state[net.place[node] - 1] = flow.ABSENT
    for source, node, surplus in ((end - 2, other, own - capacity), (end - 1, owner, spread - own)):
        net.node[source], net.mass[source] = node, max(surplus, 0.0)
        sink = net.place[node] - 1
        net.mass[sink] = capacity + surplus
        net.state[sink] = flow.ABSENT if surplus >= 0 else 0
    cost = 3 * spread * (private - first) + 2 * (spread - capacity) * (end - 2 - private)
    return private, end, cost + 2 * net.mass[end - 2] + net.mass[end - 1]


@inner_kernel
def _saving(rows: Rows, hubs: Hubs, private: int, end: int, capacity: float, net: Network) -> float:
    """The most hops that a plan can save on the default cost: the two flows, added."""
    saving, cover = 0.0, 0
    for hops_saved, last in ((2, private), (1, end - 1)):
        # Sources with the fewest choices lie last, and go first.
        for source in range(last - 1, net.tally[flow.NUM_SINKS] - 1, -1):
            saving += hops_saved * drain(rows, hubs, source, capacity, net)
        if hops_saved == 2:
            cover = net.tally[flow.NUM_TRAIL]
            for item in net.trail[:cover]:
                net.state[item] = flow.COVERED
    return saving


@inner_kernel
def _clear(private: int, end: int, net: Network) -> None:
    for item in net.trail[: net.tally[flow.NUM_TRAIL]]:
        net.state[item] = 0
    for entry in range(net.tally[flow.NUM_SHIPMENTS]):
        sink = net.shipment[entry, 1]
        net.mass[sink], net.latest[sink] = 0.0, flow.NONE
    for node in net.node[private:end]:
        net.mass[net.place[node] - 1], net.state[net.place[node] - 1] = 0.0, 0
    net.tally[flow.NUM_TRAIL] = net.tally[flow.NUM_SHIPMENTS] = 0


@bare_kernel
def _fill_ollivier(
    rows: Rows,
    hubs: Hubs,
    idle: float,
    scale: float,
    net: Network,
    owners: np.ndarray,
    others: np.ndarray,
    values: np.ndarray,
) -> tuple[int, int, int]:
    """Fill `values`. The last edge's sources and shipments stay in `net`; return their bounds."""
    private = end = shipments = 0
    for edge in range(len(owners)):
        owner, other = owners[edge], others[edge]
        if edge == 0 or owner != owners[edge - 1]:
            forget_sinks(net)
            index_sinks(rows, hubs, owner, net)
        row = neighbours(rows, other)
        private, end, cost = _lay_out(row, owner, other, idle, scale, net)
        cost -= _saving(rows, hubs, private, end, (scale - idle) * len(row), net)
        total = scale * len(row) * (net.tally[flow.NUM_SINKS] - 1)
        values[edge] = (total - cost) / total
        shipments = net.tally[flow.NUM_SHIPMENTS]
        _clear(private, end, net)
    return private, end, shipments
