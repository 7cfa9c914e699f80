"""A graph's bottlenecks and connectivity, and what a rewiring changed."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from oversmooth_cli.curvature.compute import EdgeValues, parse_measure
from oversmooth_cli.curvature.connectivity import (
    Connectivity,
    connectivity,
    connectivity_of_cliques,
)
from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.graphs.edge_sets import difference
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.registry import canonical
from oversmooth_cli.rewiring.edits import regions

Measures = dict[str, Callable[[Adjacency, int], EdgeValues]]


@dataclass(frozen=True, eq=False)
class Survey:
    """`adjacency` has the edges of all steps. `values` follows it; the first decides the order."""

    graph: Graph
    adjacency: Adjacency
    connectivity: Connectivity
    values: dict[str, EdgeValues]

    @property
    def ranking(self) -> EdgeValues:
        return next(iter(self.values.values()))

    def tightest(self, count: int | None) -> np.ndarray:
        """Edge numbers, worst first. In a tie, an edge with more behind both its ends is worse."""
        ease = self.ranking.ease.round(10)
        edges = np.arange(len(ease))
        if count is not None and count < len(ease):
            edges = np.flatnonzero(ease <= np.partition(ease, count)[count])
        behind = self.adjacency.degree[self.adjacency.edges[:, edges]].min(axis=0)
        return edges[np.lexsort((-behind, ease[edges]))][:count]


@dataclass(frozen=True, eq=False)
class Change:
    """Edges are by the node numbers of `after`, in which node v of the input is `position[v]`."""

    after: Survey
    position: np.ndarray
    added: np.ndarray
    removed: np.ndarray
    # A fully adjacent step has too many edges to list, so `added` and `after.values` are empty.
    num_added: int


def parse_measures(specs: Iterable[str]) -> Measures:
    """By column name. A measure that is asked for twice has its options in its second name."""
    measures: Measures = {}
    for spec in dict.fromkeys(map(canonical, specs)):
        name, measure = parse_measure(spec)
        measures[re.sub(r"\W+", "_", spec) if name in measures else name] = measure
    return measures


def survey(graph: Graph, measures: Measures, seed: int) -> Survey:
    adjacency = graph.adjacency
    if graph.alternate_edge_index is not None:
        arcs = np.hstack([graph.edge_index, graph.alternate_edge_index])
        adjacency = Adjacency.from_arcs(arcs, graph.num_nodes)
    values = {name: measure(adjacency, seed) for name, measure in measures.items()}
    return Survey(graph, adjacency, connectivity(adjacency, seed), values)


def compare(before: Survey, rewired: Graph, measures: Measures, seed: int) -> Change:
    position = _positions(before.graph, rewired)
    if rewired.fully_adjacent_last and not before.graph.fully_adjacent_last:
        sizes = np.bincount(regions(rewired, rewired.fully_adjacent_by_component))
        after = Survey(rewired, before.adjacency, connectivity_of_cliques(sizes), {})
        none = np.empty((2, 0), np.int64)
        pairs = after.connectivity.edges - before.connectivity.edges
        return Change(after, position, none, none, pairs)
    after = before if rewired is before.graph else survey(rewired, measures, seed)
    old, new = position[before.adjacency.edges], after.adjacency.edges
    added = difference(new, old)
    return Change(after, position, added, difference(old, new), added.shape[1])


def _positions(graph: Graph, rewired: Graph) -> np.ndarray:
    """A method may add nodes anywhere, but keeps the names and the order of the others."""
    nodes = np.arange(graph.num_nodes)
    if rewired.num_nodes == graph.num_nodes:
        return nodes
    given = set(graph.names_of(nodes))
    return np.flatnonzero(
        [name in given for name in rewired.names_of(np.arange(rewired.num_nodes))]
    )
