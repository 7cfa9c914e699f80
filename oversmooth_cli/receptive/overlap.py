"""The Jaccard index of the balls of two nodes of one graph."""

import numpy as np

from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.jit import kernel
from oversmooth_cli.receptive.estimate import Estimate, mean_of
from oversmooth_cli.receptive.rings import LANES, Rings, read_rings, sample_of

# Pairs of balls are compared 64 nodes to a word, in at most this many words and bytes.
WORD_BUDGET = 2e9
BYTE_BUDGET = 2**28
MOST_NODES = 50_000
SAMPLED_NODES = 512


def overlap_by_hop(graph: Graph, hops: int, seed: int, node: int | None = None) -> Estimate:
    """The mean over nodes, or `node` alone, of the mean index with the others of its graph."""
    starts = graph.graph_starts
    words = -(-int(np.diff(starts).max()) // 64)
    nodes, is_exact = _compared_nodes(graph, words * (hops + 1), seed, node)
    owner = graph.graph_of_node[nodes]

    def balls_of(rings: Rings) -> np.ndarray:
        first = starts[graph.graph_of_node[rings.members]]
        return _pack(rings.distance, rings.members - first, hops, words)[: len(rings.sources)]

    balls = np.concatenate(read_rings("Overlap", graph.adjacency, nodes, hops, balls_of))
    partners = np.bincount(owner)[owner, None] - 1.0
    partners[partners == 0] = np.nan
    if node is not None:
        pairs = np.stack([balls, np.broadcast_to(balls[nodes == node], balls.shape)], axis=1)
        sums = _jaccard_sums(np.concatenate(pairs), np.repeat(np.arange(len(nodes)), 2))
        return mean_of(sums[::2][nodes != node], len(nodes) - 1 if is_exact else np.inf)
    by_node = _jaccard_sums(balls, owner) / partners
    if is_exact:
        return mean_of(by_node, len(nodes))
    # A mean over all pairs of a sample varies twice as much as the means of its nodes suggest.
    estimate = mean_of(by_node)
    return Estimate(estimate.value, 2 * estimate.margin)


def _compared_nodes(
    graph: Graph, words_a_node: int, seed: int, node: int | None
) -> tuple[np.ndarray, bool]:
    """All nodes where that is cheap; else some nodes, of few enough graphs that they pair up."""
    starts, sizes = graph.graph_starts, np.diff(graph.graph_starts)
    graphs = np.arange(graph.num_graphs)
    if node is not None:
        graphs = graph.graph_of_node[[node]]
    most = max(min(BYTE_BUDGET // (8 * words_a_node), MOST_NODES), LANES)
    pairs = np.square(sizes[graphs].astype(float)).sum() / 2
    is_exact = sizes[graphs].sum() <= most and pairs * words_a_node <= WORD_BUDGET
    if not is_exact:
        paired = int(np.sqrt(2 * WORD_BUDGET / words_a_node))
        most = max(min(most, paired, SAMPLED_NODES), LANES)
        graphs = sample_of(graphs, most // 4, seed)
    nodes = np.concatenate([np.arange(starts[g], starts[g + 1]) for g in graphs])
    nodes = sample_of(nodes, most, seed)
    return nodes if node is None else np.union1d(nodes, [node]), bool(is_exact)


@kernel()
def _pack(distance: np.ndarray, place: np.ndarray, hops: int, words: int) -> np.ndarray:
    """Balls as bit sets [LANES, hops + 1, words], a member being the bit at its `place`."""
    balls = np.zeros((LANES, hops + 1, words), np.uint64)
    for row in range(len(distance)):
        word, bit = place[row] >> 6, np.uint64(1) << np.uint64(place[row] & 63)
        for lane in range(LANES):
            if distance[row, lane] <= hops:
                balls[lane, distance[row, lane], word] |= bit
    for lane in range(LANES):
        for hop in range(hops):
            for word in range(words):
                balls[lane, hop + 1, word] |= balls[lane, hop, word]
    return balls


@kernel(inline="always")
def _bit_count(bits: np.uint64) -> np.uint64:
    """LLVM knows this form, and emits the processor's own instruction."""
    bits -= (bits >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    bits = (bits & pairs) + ((bits >> np.uint64(2)) & pairs)
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (bits * np.uint64(0x0101010101010101)) >> np.uint64(56)


@kernel()
def _jaccard_sums(balls: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """For each ball and hop, the sum of its indices with the other balls of its (sorted) owner."""
    count, levels, words = balls.shape
    sums = np.zeros((count, levels))
    for one in range(count):
        for other in range(one + 1, count):
            if owner[other] != owner[one]:
                break
            for hop in range(1, levels):
                both, either = np.uint64(0), np.uint64(0)
                for word in range(words):
                    both += _bit_count(balls[one, hop, word] & balls[other, hop, word])
                    either += _bit_count(balls[one, hop, word] | balls[other, hop, word])
                sums[one, hop] += both / either
                sums[other, hop] += both / either
    return sums
