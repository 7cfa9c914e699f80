"""What the probes see of each ring: summaries of its features. No label enters here."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse

from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.jit import kernel
from oversmooth_cli.receptive.rings import LANES, Rings, read_rings, sample_of

MOST_CHANNELS = 128
MOST_COLUMNS = 1200
POOLED_CHANNELS = 32
PAIRED_CHANNELS = 10
ROWS_FOR_COMPONENTS = 20_000
ROWS_AT_ONCE = 20_000
# Channels have unit scale, so a summary that varies less than this varies only by rounding.
CONSTANT = 1e-5


@dataclass(frozen=True)
class Summaries:
    """Arrays [items, hops + 1, columns], centred and scaled."""

    apart: np.ndarray  # of each ring alone
    joint: np.ndarray  # of each ring as it relates to the centre
    smoothed: np.ndarray  # of dad^k X
    note: str | None


def is_pooled(graph: Graph) -> bool:
    return graph.task == "graph" and graph.is_root is None


def summarise(graph: Graph, items: np.ndarray, hops: int, seed: int) -> Summaries:
    """`items` are sorted nodes, or graphs in a graph task."""
    assert graph.features is not None
    width = graph.features.shape[1]
    most = min(POOLED_CHANNELS if is_pooled(graph) else MOST_CHANNELS, MOST_COLUMNS // (hops + 1))
    is_rotated = width > (PAIRED_CHANNELS if is_pooled(graph) else most)
    channels, kept = _channels(graph.features, min(most, width) if is_rotated else None, seed)
    note = None
    if width > most:
        note = (
            f"The probes see the {most} leading principal components of the {width:,} features, "
            f"which hold {kept:.0%} of their variance."
        )
    if is_pooled(graph):
        parts = _of_graphs(graph, channels, items, hops)
    else:
        centres = items if graph.is_root is None else np.flatnonzero(graph.is_root)[items]
        parts = _of_nodes(graph.adjacency, channels, centres, hops)
    apart, joint, smoothed = (_scaled(part, by_column=is_pooled(graph)) for part in parts)
    if not is_pooled(graph):
        apart = np.concatenate([_scaled(parts[0][..., :1], True), _scaled(parts[0][..., 1:])], 2)
    return Summaries(apart, joint, smoothed, note)


def _channels(features: np.ndarray, components: int | None, seed: int) -> tuple[np.ndarray, float]:
    """Standardised features or their principal components, and the share of variance kept."""
    rows = features[sample_of(np.arange(len(features)), ROWS_FOR_COMPONENTS, seed)]
    mean = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
    spread = rows.std(axis=0, dtype=np.float64)
    if components is not None:
        # Plain standardising would give a rare word the weight of a common one.
        spread /= np.sqrt(np.maximum(np.count_nonzero(rows, axis=0), 1) / len(rows))
    scale = (1 / np.where(spread > 0, spread, 1)).astype(np.float32)
    if components is None:
        return (features - mean) * scale, 1.0
    axes, kept = _principal_axes((rows - mean) * scale, components, seed)
    axes = (axes * scale[:, None]).astype(np.float32)
    blocks = np.split(features, np.arange(ROWS_AT_ONCE, len(features), ROWS_AT_ONCE))
    return np.concatenate([(block - mean) @ axes for block in blocks]), kept


def _principal_axes(rows: np.ndarray, count: int, seed: int) -> tuple[np.ndarray, float]:
    """By subspace iteration (Halko et al. 2011), scaled for a mean variance of one."""
    basis = np.random.default_rng(seed).standard_normal((rows.shape[1], count + 16), np.float32)
    for _ in range(4):
        basis = linalg.qr(rows.T @ (rows @ basis), mode="economic", check_finite=False)[0]
    projected = rows @ basis
    energies, rotation = np.linalg.eigh((projected.T @ projected).astype(np.float64))
    energy = max(energies[-count:].sum(), 1e-30)
    axes = basis @ rotation[:, : -count - 1 : -1] * np.sqrt(len(rows) * count / energy)
    return axes, float(min(energy / max(np.linalg.norm(rows) ** 2, 1e-30), 1))


def _of_nodes(
    adjacency: Adjacency, channels: np.ndarray, centres: np.ndarray, hops: int
) -> tuple[np.ndarray, ...]:
    def read(rings: Rings) -> tuple[np.ndarray, np.ndarray]:
        return _ring_summaries(rings, channels, matching=True)

    apart, joint = zip(*read_rings("Rings", adjacency, centres, hops, read), strict=True)
    smoothed = np.stack([state[centres] for state in _smooth(adjacency, channels, hops)], axis=1)
    return np.concatenate(apart), np.concatenate(joint), smoothed


def _of_graphs(
    graph: Graph, channels: np.ndarray, graphs: np.ndarray, hops: int
) -> tuple[np.ndarray, ...]:
    """Means over a graph's nodes. A mean of means says little, so squares and products join it."""
    assert graph.graph_index is not None
    nodes = np.flatnonzero(np.isin(graph.graph_index, graphs))
    sizes = np.diff(graph.graph_starts)[graphs]
    pooling = sparse.csc_array(
        (
            np.repeat(1 / sizes, sizes),
            np.repeat(np.arange(len(graphs)), sizes),
            np.arange(len(nodes) + 1),
        )
    )

    def read(rings: Rings) -> tuple[np.ndarray, np.ndarray]:
        ring = _ring_summaries(rings, channels, matching=False)[0]
        lead = ring[..., 1 : PAIRED_CHANNELS + 1]
        products = (lead[:, :1, :, None] * lead[:, :, None, :]).reshape(len(ring), hops + 1, -1)
        products[:, 0] = 0
        values = np.concatenate([ring, ring**2, products], axis=2)
        start = np.searchsorted(nodes, rings.sources[0])
        owners = pooling.indices[start : start + len(ring)]
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        return owners[firsts], np.add.reduceat(values, firsts, dtype=np.float64)

    blocks = read_rings("Rings", graph.adjacency, nodes, hops, read)
    pooled = np.zeros((len(graphs), *blocks[0][1].shape[1:]))
    for owners, sums in blocks:
        pooled[owners] += sums / sizes[owners, None, None]
    # Ring 0 always has one node, so its place says how large the graph is.
    pooled[:, 0, 0] = np.log(sizes)
    states = (state[nodes] for state in _smooth(graph.adjacency, channels, hops))
    smoothed = np.stack([pooling @ np.hstack([state, state**2]) for state in states], axis=1)
    return *np.split(pooled, [2 * (channels.shape[1] + 1)], axis=2), smoothed


def _smooth(adjacency: Adjacency, state: np.ndarray, hops: int) -> Any:
    """Yield dad^k X for k from 0 to `hops`."""
    matrix = adjacency.to_scipy().astype(np.float32)
    scale = ((adjacency.degree + 1.0) ** -0.5).astype(np.float32)[:, None]
    yield state
    for _ in range(hops):
        state = state * scale
        state += matrix @ state
        state *= scale
        yield state


def _ring_summaries(
    rings: Rings, channels: np.ndarray, matching: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The log size and mean of each ring, and its mean weighted by likeness to the centre."""
    own = channels[np.resize(rings.sources, LANES)] / np.float32(np.sqrt(channels.shape[1]))
    sums = _ring_sums(rings.distance, rings.members, channels, own, rings.hops, matching)
    size, plain, matched = (part[: len(rings.sources)] for part in sums)
    divisor = np.maximum(size, 1)
    matched[:, 0] = 0
    return np.concatenate([np.log1p(size), plain / divisor], axis=2), matched / divisor


def _scaled(values: np.ndarray, by_column: bool = False) -> np.ndarray:
    """Give every ring the same weight, however large it is and however little its mean varies."""
    values = values - values.mean(axis=0, dtype=np.float64).astype(values.dtype)
    variance = np.square(values).mean(axis=0)
    spread = np.sqrt(variance if by_column else variance.mean(axis=1, keepdims=True))
    return np.asarray(values / np.where(spread > CONSTANT, spread, np.inf), dtype=np.float32)


@kernel(fastmath={"reassoc", "contract"})
def _ring_sums(
    distance: np.ndarray,
    members: np.ndarray,
    channels: np.ndarray,
    own: np.ndarray,
    hops: int,
    matching: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    width = channels.shape[1]
    size = np.zeros((LANES, hops + 1, 1), np.float32)
    plain = np.zeros((LANES, hops + 1, width), np.float32)
    matched = np.zeros((LANES, hops + 1, width), np.float32)
    for row in range(len(members)):
        member = np.uint32(members[row])
        for lane in range(LANES):
            hop = distance[row, lane]
            if hop > hops:
                continue
            size[lane, hop, 0] += 1
            likeness = np.float32(0)
            for channel in range(width):
                plain[lane, hop, channel] += channels[member, channel]
                likeness += own[lane, channel] * channels[member, channel]
            if matching:
                for channel in range(width):
                    matched[lane, hop, channel] += likeness * channels[member, channel]
    return size, plain, matched
