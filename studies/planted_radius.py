"""Does `osm receptive-field` recover a planted radius, and only what was planted?

    python -m studies.planted_radius --seeds 100 110

Labels are built from NetworkX's distances, and the task is measured as the command measures it.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

import networkx as nx
import numpy as np

from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.splits import choose_splits
from oversmooth_cli.progress import silence_progress
from oversmooth_cli.receptive.task import Task, measure_task

NODES, GRAPHS, WIDTH, HOPS = 2000, 1000, 8, 6

FAMILIES: dict[str, Callable[[int], nx.Graph]] = {
    "cycle": lambda seed: nx.cycle_graph(NODES),
    "grid": lambda seed: nx.convert_node_labels_to_integers(nx.grid_2d_graph(40, NODES // 40)),
    "random tree": lambda seed: nx.random_labeled_tree(NODES, seed=seed),
    "Erdős–Rényi": lambda seed: nx.gnm_random_graph(NODES, 2 * NODES, seed=seed),
    "Barabási–Albert": lambda seed: nx.barabasi_albert_graph(NODES, 2, seed=seed),
    "small world": lambda seed: nx.watts_strogatz_graph(NODES, 4, 0.1, seed=seed),
    "blocks": lambda seed: nx.planted_partition_graph(4, NODES // 4, 0.007, 0.0004, seed=seed),
}

Check = Callable[[Task], bool]
Trial = tuple[str, Graph, Check]


def ring_means(network: nx.Graph, features: np.ndarray) -> np.ndarray:
    """[hop, node, channel], 0 for an empty ring."""
    means = np.zeros((HOPS, *features.shape))
    for node in network:
        for hop, ring in zip(range(HOPS), nx.bfs_layers(network, node), strict=False):
            means[hop, node] = features[ring].mean(axis=0)
    return means


def as_graph(network: nx.Graph, features: np.ndarray) -> Graph:
    arcs = Adjacency.from_arcs(np.array(network.edges).T, len(network)).arcs
    return Graph(len(network), arcs, features=features.astype(np.float32))


def classes_of(values: np.ndarray, count: int = 2) -> np.ndarray:
    return np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)


def has_radius(hops: int, interact: bool | None = None) -> Check:
    return lambda task: (
        task.radius is not None
        and task.radius.hops == hops
        and interact in (None, task.radius.rings_interact)
    )


def is_additive(task: Task) -> bool:
    return task.radius is not None and not task.radius.rings_interact


def node_trials(network: nx.Graph, seed: int) -> Iterator[Trial]:
    random = np.random.default_rng(seed)
    features = random.standard_normal((len(network), WIDTH))
    graph, means = as_graph(network, features), ring_means(network, features)
    # Each ring's mean along a random direction, at unit variance.
    signal = np.einsum("knc,kc->kn", means, random.standard_normal((HOPS, WIDTH)))
    signal /= signal.std(axis=1, keepdims=True)

    def labelled(labels: np.ndarray) -> Graph:
        return replace(graph, labels=labels.astype(np.int64))

    for radius in range(6):
        labels = classes_of(signal[radius])
        noisy = labels ^ (random.random(len(labels)) < 0.2)
        summed = classes_of(signal[: radius + 1].sum(axis=0), 3)
        yield "radius: one ring", labelled(labels), has_radius(radius)
        yield "radius: 20% flipped", labelled(noisy), has_radius(radius)
        yield "radius: all rings, 3 classes", labelled(summed), has_radius(radius)
    near, far = np.sort(random.choice(5, 2, replace=False))
    one, other = means[near, :, 0], means[far, :, 1]
    yield "XOR found", labelled((one > 0) ^ (other > 0)), has_radius(far, interact=True)
    yield "sum: no interaction", labelled(classes_of(signal[near] + signal[far])), is_additive
    curved = np.abs(one) / np.abs(one).std() + signal[far]
    yield "curved sum: no interaction", labelled(classes_of(curved)), is_additive
    shuffled = random.permutation(classes_of(signal[far]))
    yield "shuffled: no radius", labelled(shuffled), lambda task: task.radius is None


def graph_trials(seed: int) -> Iterator[Trial]:
    """A graph's label is the sign of a covariance between its nodes and their ring."""
    random = np.random.default_rng(seed)
    sizes = random.integers(20, 40, GRAPHS)
    trees = [nx.random_labeled_tree(int(n), seed=int(random.integers(2**31))) for n in sizes]
    network, owner = nx.disjoint_union_all(trees), np.repeat(np.arange(GRAPHS), sizes)
    features = random.standard_normal((len(network), 4))
    graph = replace(as_graph(network, features), task="graph", graph_index=owner)
    means = ring_means(network, features)
    for radius in range(6):
        values = features[:, 0] * (means[radius, :, 1] if radius else 1)
        labels = classes_of(np.bincount(owner, values) / sizes)
        yield "radius: one ring", replace(graph, labels=labels), has_radius(radius)
    shuffled = replace(graph, labels=random.permutation(labels))
    yield "shuffled: no radius", shuffled, lambda task: task.radius is None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs=2, type=int, default=(100, 110), metavar=("FROM", "TO"))
    passed: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for seed in range(*parser.parse_args().seeds):
        trials = {name: node_trials(make(seed), seed) for name, make in FAMILIES.items()}
        for family, cases in (trials | {"graph labels": graph_trials(seed)}).items():
            for kind, graph, check in cases:
                held_out = choose_splits(graph, None, seed)[0].test
                task = measure_task(graph, HOPS, held_out=held_out, seed=seed)
                passed[kind][family].append(check(task))
                if not passed[kind][family][-1]:
                    print(f"missed: seed {seed}, {family}, {kind}: {task.radius or task.verdict}")
    families = [*FAMILIES, "graph labels"]
    print("| Task |", " | ".join(families), "| All |\n|---|" + "--:|" * (len(families) + 1))
    for kind, by_family in passed.items():
        cells = [by_family.get(family, []) for family in families]
        cells.append([outcome for cell in cells for outcome in cell])
        print(f"| {kind} |", " | ".join(f"{sum(c)}/{len(c)}" if c else "" for c in cells), "|")


if __name__ == "__main__":
    with silence_progress():
        main()
