"""A graph's operators: for each step of a network, and for reading a graph's label."""

from functools import cached_property
from typing import Literal

import numpy as np

from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.models.operators import Factored, Senders, Sparse

# `dad` and `da` add a loop to every node. `sum` and `mean` take the arcs as they are.
# `walk` is D⁻¹A without loops, in which a node with no neighbour keeps its state.
Kind = Literal["dad", "da", "sum", "mean", "walk"]


class Wiring:
    """The arcs of one step. Loops and repeats count as they do in PyG's layers."""

    def __init__(self, num_nodes: int, arcs: np.ndarray, weights: np.ndarray | None = None) -> None:
        self.num_nodes = num_nodes
        self.source, self.target = arcs
        self.weights = np.ones(arcs.shape[1]) if weights is None else weights.astype(np.float64)
        self._operators: dict[Kind, Sparse | Factored] = {}

    def operator(self, kind: Kind) -> Sparse | Factored:
        if kind not in self._operators:
            self._operators[kind] = self._build(kind)
        return self._operators[kind]

    @cached_property
    def senders(self) -> Senders:
        return Senders.of(self._matrix(self.source, self.target, self.weights))

    @cached_property
    def senders_and_self(self) -> Senders:
        return Senders.of(self._matrix(*self._with_loops("da")))

    def thinned(self, rate: float, random: np.random.Generator) -> "Wiring":
        """DropEdge (Rong et al. 2020). The two arcs of an edge go together."""
        kept = (random.random(len(self.source)) >= rate)[self._edge_of_arc]
        arcs = np.stack([self.source[kept], self.target[kept]])
        return Wiring(self.num_nodes, arcs, self.weights[kept])

    @cached_property
    def _edge_of_arc(self) -> np.ndarray:
        low, high = np.minimum(self.source, self.target), np.maximum(self.source, self.target)
        return np.unique(low << 32 | high, return_inverse=True)[1]

    def _build(self, kind: Kind) -> Sparse | Factored:
        as_given = self.source, self.target, self.weights
        source, target, weights = as_given if kind in ("sum", "mean") else self._with_loops(kind)
        if kind != "sum":
            degree = np.bincount(target, weights, self.num_nodes).astype(np.float64, copy=False)
            degree[degree == 0] = np.inf
            if kind == "dad":
                root = 1 / np.sqrt(degree)
                weights = weights * root.take(source) * root.take(target)
            else:
                weights = weights / degree.take(target)
        return self._matrix(source, target, weights)

    def _with_loops(self, kind: Kind) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        proper = self.source != self.target
        has_loops = not proper.all()
        source, target, weights = (
            part[proper] if has_loops else part for part in (self.source, self.target, self.weights)
        )
        loop_weights = np.ones(self.num_nodes)
        if kind == "walk":
            looped = np.flatnonzero(np.bincount(target, minlength=self.num_nodes) == 0)
        else:
            looped = np.arange(self.num_nodes)
            if has_loops:
                loop_weights[self.source[~proper]] = self.weights[~proper]
        return (
            np.concatenate([source, looped]),
            np.concatenate([target, looped]),
            np.concatenate([weights, loop_weights[looped]]),
        )

    def _matrix(self, source: np.ndarray, target: np.ndarray, weights: np.ndarray) -> Sparse:
        return Sparse(target, source, weights, (self.num_nodes, self.num_nodes))


class CompleteWiring(Wiring):
    """Every node joined to every other of its group, without listing the pairs."""

    def __init__(self, group: np.ndarray) -> None:
        super().__init__(len(group), np.empty((2, 0), np.int64))
        self.group, self.sizes = group.astype(np.int64), np.bincount(group)
        self.others = self.sizes[group] - 1

    @cached_property
    def senders(self) -> Senders:
        stops = self.sizes.cumsum()[self.group]
        members = np.argsort(self.group, kind="stable").astype(np.uint32)
        return Senders(stops - self.others - 1, stops, members, 1 / np.maximum(self.others, 1))

    @cached_property
    def senders_and_self(self) -> Senders:
        return self.senders

    def _build(self, kind: Kind) -> Factored:
        nodes, ones = np.arange(self.num_nodes), np.ones(self.num_nodes)
        if kind in ("dad", "da"):
            share, own = 1 / (self.others + 1), 0 * ones
        else:
            share = ones if kind == "sum" else self.senders.share
            own = np.where((kind == "walk") & (self.others == 0), 0, -share)
        shape = (self.num_nodes, len(self.sizes))
        return Factored(
            spread=Sparse(nodes, self.group, share, shape),
            gather=Sparse(self.group, nodes, ones, shape[::-1]),
            own=self._matrix(nodes, nodes, own),
        )


class Topology:
    """What a network needs of a graph, each part built when first used."""

    def __init__(self, graph: Graph, wirings: list[Wiring] | None = None) -> None:
        self.graph = graph
        if wirings is None:
            weights = graph.edge_weight if graph.propagates_weights else None
            wirings = [Wiring(graph.num_nodes, graph.edge_index, weights)]
            if graph.alternate_edge_index is not None:
                wirings.append(Wiring(graph.num_nodes, graph.alternate_edge_index))
        self._wirings = wirings

    @property
    def given(self) -> Wiring:
        return self._wirings[0]

    def wiring(self, layer: int, depth: int) -> Wiring:
        """The arcs of step `layer`, counted from 1."""
        if layer == depth and self.graph.fully_adjacent_last:
            return self._complete
        return self._wirings[(layer - 1) % len(self._wirings)]

    def thinned(self, rate: float, random: np.random.Generator) -> "Topology":
        return Topology(self.graph, [wiring.thinned(rate, random) for wiring in self._wirings])

    @cached_property
    def _complete(self) -> Wiring:
        graph = self.graph
        if graph.fully_adjacent_by_component:
            return CompleteWiring(graph.adjacency.component)
        return CompleteWiring(graph.graph_of_node)

    @cached_property
    def sum_pool(self) -> Sparse:
        """Graphs by nodes: 1 where a graph's label is read from the node."""
        graph = self.graph
        nodes = np.arange(graph.num_nodes)
        if graph.is_root is not None:
            nodes = nodes[graph.is_root]
        elif graph.is_virtual is not None:
            nodes = nodes[~graph.is_virtual]
        owners = graph.graph_of_node[nodes]
        return Sparse(owners, nodes, np.ones(len(nodes)), (graph.num_graphs, graph.num_nodes))

    @cached_property
    def mean_pool(self) -> Sparse:
        pool = self.sum_pool
        return Sparse(pool.rows, pool.columns, 1 / np.bincount(pool.rows)[pool.rows], pool.shape)
