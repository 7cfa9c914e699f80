"""Zachary's karate club (1977), unweighted, labelled by the club that each member joined."""

from dataclasses import replace

import numpy as np

from oversmooth_cli.graphs.building import simple_graph
from oversmooth_cli.graphs.graph import Graph


def generate(seed: int) -> Graph:
    import networkx as nx

    club = nx.karate_club_graph()
    names, labels = np.unique([name for _, name in club.nodes("club")], return_inverse=True)
    graph = simple_graph(len(club), np.array(club.edges).T)
    return replace(graph, labels=labels, class_names=tuple(names.tolist()))
