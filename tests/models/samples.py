import numpy as np
import torch

from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.models.network import Network


def awkward_graph(nodes=71, features=9, density=1.0, seed=0):
    """Directed, with loops, repeated arcs and isolated nodes."""
    random = np.random.default_rng(seed)
    arcs = random.integers(nodes - 4, size=(2, 3 * nodes))
    arcs = np.hstack([arcs, arcs[:, :5], [[1, 2], [1, 2]]])
    values = random.standard_normal((nodes, features)) * (
        random.random((nodes, features)) < density
    )
    return Graph(nodes, arcs, features=values.astype(np.float32), labels=np.arange(nodes) % 3)


def graph_dataset(sizes=(5, 1, 12, 7, 2, 9), seed=0):
    random = np.random.default_rng(seed)
    starts = np.cumsum([0, *sizes])
    arcs = np.hstack(
        [
            start + random.integers(n, size=(2, 2 * n))
            for start, n in zip(starts, sizes, strict=False)
        ]
    )
    return Graph(
        int(starts[-1]),
        arcs,
        features=random.standard_normal((starts[-1], 6)).astype(np.float32),
        labels=np.arange(len(sizes)) % 3,
        task="graph",
        graph_index=np.repeat(np.arange(len(sizes)), sizes),
    )


def shaken(architecture, graph):
    """A network whose biases and gains are not the 0 and 1 that would hide a mistake."""
    torch.manual_seed(0)
    network = Network(architecture, graph.features.shape[1], 3)
    with torch.no_grad():
        for parameter in network.parameters():
            if parameter.dim() == 1:
                parameter.add_(0.2 * torch.randn_like(parameter))
    return network
