"""How the receptive field grows with the hops, from the graph alone."""

from dataclasses import dataclass

import numpy as np

from oversmooth_cli.graphs.graph import UNLABELLED, Graph
from oversmooth_cli.jit import kernel
from oversmooth_cli.receptive.estimate import Estimate, mean_of
from oversmooth_cli.receptive.overlap import overlap_by_hop
from oversmooth_cli.receptive.rings import LANES, Rings, read_rings, sample_of

# The default measures every node while that visits no more arcs than this, a lane at a time.
ARC_BUDGET = 2e10
FEWEST_SAMPLES = 256
MOST_SAMPLES = 50_000


@dataclass(frozen=True)
class Structure:
    """`columns` are means over `measured` of the graph's `population` centres, by hop."""

    columns: dict[str, Estimate]
    measured: int
    population: int

    def first_hop_above(self, column: str, bound: float) -> int | None:
        above = np.flatnonzero(self.columns[column].value > bound)
        return int(above[0]) if len(above) else None


def centres_of(graph: Graph) -> np.ndarray:
    """The nodes whose state a task reads."""
    return np.arange(graph.num_nodes) if graph.is_root is None else np.flatnonzero(graph.is_root)


def measure_structure(
    graph: Graph, hops: int, *, samples: int | None = None, seed: int = 0
) -> Structure:
    centres = centres_of(graph)
    sources = sample_of(centres, samples or _affordable(graph, hops), seed)
    columns = {
        name: mean_of(values, len(centres))
        for name, values in node_figures(graph, sources, hops).items()
    }
    columns["overlap"] = overlap_by_hop(graph, hops, seed)
    return Structure(columns, len(sources), len(centres))


def node_structure(graph: Graph, node: int, hops: int, seed: int = 0) -> Structure:
    figures = node_figures(graph, np.array([node]), hops)
    columns = {name: mean_of(values, 1) for name, values in figures.items()}
    return Structure(columns | {"overlap": overlap_by_hop(graph, hops, seed, node)}, 1, 1)


def node_figures(graph: Graph, sources: np.ndarray, hops: int) -> dict[str, np.ndarray]:
    """Each figure as [sources, hops + 1]. It is NaN where it is undefined."""
    has_labels = graph.labels is not None and graph.task == "node"
    labels = np.asarray(graph.labels if has_labels else np.full(graph.num_nodes, UNLABELLED))
    labels = labels.astype(np.int32)

    def tally(rings: Rings) -> np.ndarray:
        own = np.resize(labels[rings.sources], LANES)
        sums = _tally(rings.distance, rings.mass, labels[rings.members], own, hops)
        return np.stack(sums).transpose(0, 2, 1)[:, : len(rings.sources)]

    blocks = read_rings("Structure", graph.adjacency, sources, hops, tally, steps=hops)
    ring, unlabelled, same, mass = np.concatenate(blocks, axis=1)
    size = ring.cumsum(axis=1)
    same_label = same.cumsum(axis=1) / np.maximum(size - unlabelled.cumsum(axis=1), 1)
    same_label[labels[sources] == UNLABELLED] = np.nan
    own_graph = graph.graph_of_node[sources]
    coverage = size / np.diff(graph.graph_starts)[own_graph, None]
    return {
        "size": size,
        "ring": ring,
        "coverage": coverage,
        "same_label": same_label,
        "walk_mass": mass,
    }


def _affordable(graph: Graph, hops: int) -> int:
    """How many sources fit the budget. It is counted in arcs, so that it repeats anywhere."""
    arcs = graph.adjacency.num_nodes + 2 * graph.adjacency.num_edges
    arcs_a_source = hops * arcs / graph.num_graphs
    return int(np.clip(ARC_BUDGET / arcs_a_source, FEWEST_SAMPLES, MOST_SAMPLES))


@kernel()
def _tally(
    distance: np.ndarray, mass: np.ndarray, labels: np.ndarray, own: np.ndarray, hops: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """By hop and lane: the ring's nodes, the unlabelled, those of the same label, its mass."""
    ring = np.zeros((hops + 1, LANES), np.int32)
    unlabelled = np.zeros((hops + 1, LANES), np.int32)
    same = np.zeros((hops + 1, LANES), np.int32)
    total = np.zeros((hops + 1, LANES), np.float64)
    for row in range(len(distance)):
        label, nearest = labels[row], np.uint8(255)
        for lane in range(LANES):
            nearest = min(nearest, distance[row, lane])
        for hop in range(nearest, hops + 1):
            at = np.uint8(hop)
            for lane in range(LANES):
                inside = distance[row, lane] == at
                ring[hop, lane] += np.int32(inside)
                same[hop, lane] += np.int32(inside & (own[lane] == label))
            for lane in range(LANES):
                total[hop, lane] += mass[row, lane] * np.float32(distance[row, lane] == at)
            if label == UNLABELLED:
                for lane in range(LANES):
                    unlabelled[hop, lane] += np.int32(distance[row, lane] == at)
    return ring, unlabelled, same, total
