"""A fully adjacent last layer (Alon & Yahav 2021): the last step joins every pair of nodes.

No edge is built. The models aggregate over each component, or each graph, instead.
"""

from dataclasses import replace

from oversmooth_cli.graphs.graph import Graph


def rewire(graph: Graph, seed: int, *, keep_components: bool = True) -> Graph:
    by_component = keep_components and graph.adjacency.component.max() + 1 > graph.num_graphs
    return replace(graph, fully_adjacent_last=True, fully_adjacent_by_component=bool(by_component))
