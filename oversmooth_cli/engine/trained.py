"""A built-in network as a Subject."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from oversmooth_cli.engine.subject import LayerState, Observer
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.models.network import Network
from oversmooth_cli.models.topology import Topology


class NetworkSubject:
    def __init__(self, network: Network, graph: Graph) -> None:
        self.network = network.eval()
        self.graph = graph
        self.operator: str | None = network.operator
        self.topology = Topology(graph)
        assert graph.features is not None
        self.features = as_tensor(graph.features).to(network.head.weight)

    def parameters(self) -> Iterable[Tensor]:
        return self.network.parameters()

    def run(self, features: Tensor | None = None, observe: Observer | None = None) -> Tensor:
        x = self.features if features is None else features
        if observe is None:
            return self.network.forward(x, self.topology)

        depth = self.network.architecture.depth

        def hook(layer: int, state: Tensor) -> None:
            # The bound that the weight goes into takes its mixing rate from the graph's own edges.
            on_own_edges = self.topology.wiring(layer, depth) is self.topology.given
            weight = self.network.sole_weight(layer) if on_own_edges else None
            norm = None if weight is None else partial(largest_singular_value, weight)
            observe(LayerState(layer, f"steps.{layer - 1}", state, norm))

        observe(LayerState(0, "input", x))
        return self.network.forward(x, self.topology, hook)


def as_tensor(array: np.ndarray) -> Tensor:
    """Shares the memory, unless it is read-only."""
    return torch.from_numpy(np.require(array, requirements=["C", "W"]))


def largest_singular_value(weight: Tensor) -> float:
    weight = weight.detach().double()
    return float(torch.linalg.matrix_norm(weight, 2)) if weight.isfinite().all() else np.nan
