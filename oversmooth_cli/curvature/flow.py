"""Maximum flow between the two neighbourhoods of an edge, searched on the graph itself.

*Sinks* are the owner's neighbours, numbered by their place in its row, and then the owner.
*Sources* are nodes around the edge's other end. Pairs two hops apart are never listed, since
around hubs they are quadratically many: a search passes through their middle node, a *relay*.
"""

from typing import Any, NamedTuple

import numpy as np

from oversmooth_cli.curvature.rows import Rows, inner_kernel, neighbours

# Bits of `state`. SEEN stays set where a search found no room, which is where the cut lies.
SEEN, COVERED, ABSENT = 1, 2, 4
NONE = -1


class Hubs(NamedTuple):
    """A bit for each of the largest hubs, so that their distance to a node is one look-up."""

    own: np.ndarray
    within_one: np.ndarray
    within_two: np.ndarray


class Network(NamedTuple):
    """One thread's scratch space. `state` and `trail` number sinks, then sources, then relays."""

    span: np.ndarray  # [N, 2]: the sinks adjacent to a node are sinks[span[node, 0]:span[node, 1]]
    sinks: np.ndarray
    indexed: np.ndarray  # the nodes whose span is not empty
    hub_sinks: np.ndarray  # sinks that are left out of the spans
    picked: np.ndarray
    place: np.ndarray  # [N]: a node's number as a sink plus 1, or 0
    state: np.ndarray
    trail: np.ndarray  # what is SEEN, in order; also the queue of the search
    came_by: np.ndarray  # the source that led to a sink; the shipment that led to a source
    node: np.ndarray  # of a sink or source
    mass: np.ndarray  # that a sink has received, or that a source still holds
    latest: np.ndarray  # a sink's latest shipment
    shipment: np.ndarray  # [K, 3]: source, sink and the sink's previous shipment
    amount: np.ndarray  # [K]
    tally: np.ndarray  # counts, at the positions below


NUM_INDEXED, NUM_HUB_SINKS, NUM_SINKS, NUM_TRAIL, NUM_SHIPMENTS = range(5)


def new_network(rows: Rows, largest_degree: int) -> Network:
    nodes, ends = len(rows.start), 2 * (largest_degree + 1)
    shipments = 32 * ends
    return Network(
        span=np.zeros((nodes, 2), np.uint32),
        sinks=np.empty(len(rows.indices), np.uint32),
        indexed=np.empty(nodes + 1, np.uint32),
        hub_sinks=np.empty(64, np.uint32),
        picked=np.empty(ends, np.uint32),
        place=np.zeros(nodes, np.uint32),
        state=np.zeros(ends + nodes, np.uint8),
        trail=np.empty(2 * ends + nodes, np.uint32),
        came_by=np.empty(ends, np.uint32),
        node=np.empty(ends, np.uint32),
        mass=np.zeros(ends),
        latest=np.full(ends, NONE),
        shipment=np.empty((shipments, 3), np.int64),
        amount=np.empty(shipments),
        tally=np.zeros(5, np.int64),
    )


@inner_kernel
def index_sinks(rows: Rows, hubs: Hubs, owner: int, net: Network) -> None:
    """List, for each node within two hops of `owner`, the sinks that it is adjacent to."""
    around = neighbours(rows, owner)
    num_indexed = num_hubs = 0
    for sink in range(len(around) + 1):
        node = around[sink] if sink < len(around) else owner
        net.node[sink], net.place[node], net.mass[sink] = node, sink + 1, 0.0
        if hubs.own[node] and node != owner:
            net.hub_sinks[num_hubs] = sink
            num_hubs += 1
            continue
        for relay in neighbours(rows, node):
            net.indexed[np.uint64(num_indexed)] = relay
            num_indexed += net.span[relay, 1] == 0
            net.span[relay, 1] += 1
    offset = 0
    for relay in net.indexed[:num_indexed]:
        size = net.span[relay, 1]
        net.span[relay, 0] = net.span[relay, 1] = offset
        offset += size
    for sink in range(len(around) + 1):
        if not hubs.own[net.node[sink]] or sink == len(around):
            for relay in neighbours(rows, net.node[sink]):
                net.sinks[net.span[relay, 1]] = sink
                net.span[relay, 1] += 1
    net.tally[NUM_INDEXED], net.tally[NUM_HUB_SINKS] = num_indexed, num_hubs
    net.tally[NUM_SINKS] = len(around) + 1


@inner_kernel
def forget_sinks(net: Network) -> None:
    for relay in net.indexed[: net.tally[NUM_INDEXED]]:
        net.span[relay, 0] = net.span[relay, 1] = 0
    for node in net.node[: net.tally[NUM_SINKS]]:
        net.place[node] = 0


@inner_kernel
def _see(item: int, net: Network) -> None:
    net.state[item] |= SEEN
    net.trail[np.uint64(net.tally[NUM_TRAIL])] = item
    net.tally[NUM_TRAIL] += 1


@inner_kernel
def _ship(source: int, sink: int, amount: float, net: Network) -> None:
    entry = net.latest[sink]
    while entry != NONE and net.shipment[entry, 0] != source:
        entry = net.shipment[entry, 2]
    if entry == NONE:
        entry = net.tally[NUM_SHIPMENTS]
        if entry == len(net.amount):
            raise MemoryError("a transport plan outgrew its buffer")
        net.tally[NUM_SHIPMENTS] += 1
        net.shipment[entry, 0], net.shipment[entry, 1] = source, sink
        net.shipment[entry, 2], net.amount[entry] = net.latest[sink], 0.0
        net.latest[sink] = entry
    net.amount[entry] += amount


@inner_kernel
def _offer(
    source: int, supply: float, sinks: np.ndarray, wanted: int, capacity: float, net: Network
) -> float:
    """Fill those of `sinks` that are in the state `wanted`, and return what is left."""
    for sink in sinks:
        if net.state[sink] != wanted:
            continue
        room = capacity - net.mass[sink]
        if room > 0:
            _ship(source, sink, min(room, supply), net)
            if room >= supply:
                net.mass[sink] = capacity - (room - supply)
                return 0.0
            net.mass[sink] = capacity
            supply -= room
        net.came_by[sink] = source
        _see(sink, net)
    return supply


@inner_kernel
def _pick_hubs(nearby: int, hubs: Hubs, net: Network) -> int:
    count = 0
    for sink in net.hub_sinks[: net.tally[NUM_HUB_SINKS]]:
        net.picked[count] = sink
        count += (hubs.own[net.node[sink]] & nearby) != 0
    return count


@inner_kernel
def _pick_near_hub(bit: int, hubs: Hubs, net: Network) -> int:
    count = 0
    for sink in range(net.tally[NUM_SINKS]):
        net.picked[count] = sink
        count += (hubs.within_two[net.node[sink]] & bit) != 0
    return count


@inner_kernel
def _spread(
    rows: Rows, hubs: Hubs, source: int, supply: float, capacity: float, net: Network
) -> float:
    """Offer `supply` to each sink that `source` may serve, and return what is left.

    A source outside the cover (marked COVERED here means *reached* by the first flow's search)
    serves covered sinks at one hop and the others at two. The rest serve the others at one hop.
    """
    node = net.node[source]
    reaches_far = net.state[source] & COVERED
    row = neighbours(rows, node)
    is_hub = hubs.own[node] != 0 and len(row) > net.tally[NUM_SINKS]
    for step in range(-3, len(row) if reaches_far and not is_hub else 0):
        wanted = 0
        if step >= 0:
            relay = row[step]
            first, last = net.span[relay, 0], net.span[relay, 1]
            if first == last or net.state[len(net.node) + relay]:
                continue
            _see(len(net.node) + relay, net)
            sinks = net.sinks[first:last]
        elif step == -3:
            sinks, wanted = net.sinks[net.span[node, 0] : net.span[node, 1]], reaches_far
        elif step == -2:
            sinks, wanted = net.picked[: _pick_hubs(hubs.within_one[node], hubs, net)], reaches_far
        elif not reaches_far:
            break
        elif is_hub:
            sinks = net.picked[: _pick_near_hub(hubs.own[node], hubs, net)]
        else:
            sinks = net.picked[: _pick_hubs(hubs.within_two[node], hubs, net)]
        supply = _offer(source, supply, sinks, wanted, capacity, net)
        if supply == 0:
            break
    return supply


@inner_kernel
def _augment_from(
    rows: Rows, hubs: Hubs, root: int, source: int, capacity: float, net: Network
) -> bool:
    """Move what the path from `root` to `source` can carry. Return whether that used it up."""
    step: Any = source
    supply = net.mass[root]
    while step != root:
        supply = min(supply, net.amount[net.came_by[step]])
        step = np.int64(net.came_by[net.shipment[net.came_by[step], 1]])
    if supply == 0:
        return True
    left = _spread(rows, hubs, source, supply, capacity, net)
    sent, step = supply - left, source
    while sent > 0 and step != root:
        net.amount[net.came_by[step]] -= sent
        sink = net.shipment[net.came_by[step], 1]
        step = np.int64(net.came_by[sink])
        _ship(step, sink, sent, net)
    net.mass[root] -= sent
    return left == 0


@inner_kernel
def drain(rows: Rows, hubs: Hubs, root: int, capacity: float, net: Network) -> float:
    """Ship as much of `root`'s mass as can be, by breadth-first searches, and return how much."""
    held = net.mass[root]
    while net.mass[root] > 0 and not net.state[root] & SEEN:
        begin = head = net.tally[NUM_TRAIL]
        _see(root, net)
        is_cut_short = False
        while head < net.tally[NUM_TRAIL] and net.mass[root] > 0:
            item: Any = np.int64(net.trail[head])
            head += 1
            if item < net.tally[NUM_SINKS]:
                entry = net.latest[item]
                while entry != NONE:
                    source = net.shipment[entry, 0]
                    if net.amount[entry] > 0 and not net.state[source] & SEEN:
                        net.came_by[source] = entry
                        _see(source, net)
                    entry = net.shipment[entry, 2]
            elif item < len(net.node):
                is_cut_short |= _augment_from(rows, hubs, root, item, capacity, net)
        if is_cut_short:
            for seen in net.trail[begin : net.tally[NUM_TRAIL]]:
                net.state[seen] &= COVERED
            net.tally[NUM_TRAIL] = begin
    return held - net.mass[root]
