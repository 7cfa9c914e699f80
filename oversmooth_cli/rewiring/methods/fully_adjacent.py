"""A fully adjacent last layer (Alon & Yahav 2021): the last step joins all of a graph's nodes.

No edge is built. The models aggregate over each graph instead.
"""

from dataclasses import replace

from oversmooth_cli.graphs.graph import Graph


def rewire(graph: Graph, seed: int) -> Graph:
    return replace(graph, fully_adjacent_last=True)
