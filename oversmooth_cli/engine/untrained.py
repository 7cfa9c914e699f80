"""An untrained network in float64, whose state may grow or shrink past the range of a float."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor

from oversmooth_cli.engine.subject import LayerState, Observer
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.models.architecture import Architecture
from oversmooth_cli.models.network import Network
from oversmooth_cli.models.topology import Topology

# The stored state's peak stays within 2 to this power, either way; the rest is carried aside.
# That far out every step commutes with scaling: tanh is linear, attention is uniform or picks one
# neighbour, and a step that does neither (a bias, a bounded activation) never gets there.
WINDOW = 200


@dataclass
class Untrained:
    """A Subject. The true state of layer l is the observed one times 2 to the `carried[l]`."""

    network: Network
    topology: Topology
    features: Tensor
    carried: list[int] = field(default_factory=list)

    @classmethod
    def draw(
        cls,
        architecture: Architecture,
        topology: Topology,
        weight_std: float | None,
        seed: int,
        device: torch.device,
    ) -> "Untrained":
        """Weights are N(0, `weight_std`²) or the identity; the input, the graph's or N(0, 1)."""
        graph, width = topology.graph, architecture.width
        random = np.random.default_rng(seed)
        features = graph.features
        if features is None:
            features = random.standard_normal((graph.num_nodes, width))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            network = Network(architecture, width, 1)
        network.encoder = None
        identity = torch.eye(width, dtype=torch.float64, device=device)
        for parameter in network.parameters():
            if parameter.ndim != 2:
                parameter.data = parameter.data.to(identity)
            elif weight_std is not None:
                drawn = random.normal(0, weight_std, parameter.shape)
                parameter.data = torch.from_numpy(drawn).to(device)
            elif parameter.shape == identity.shape:
                parameter.data = identity
            else:
                parameter.data = torch.eye(*parameter.shape).to(identity)
        # Only the states matter: no head, and no joining of all the layers for one.
        network.jump = None
        # BatchNorm has no running statistics before training, so it uses those of the nodes.
        network.norms.to(identity)
        return cls(network, topology, torch.tensor(features).to(identity))

    @property
    def graph(self) -> Graph:
        return self.topology.graph

    @property
    def operator(self) -> str:
        return self.network.operator

    def parameters(self) -> Iterable[Tensor]:
        return self.network.parameters()

    def run(self, features: Tensor | None = None, observe: Observer | None = None) -> Tensor:
        carried = self.carried = [0]

        def visit(layer: int, x: Tensor) -> Tensor:
            if layer > 0:
                x, exponent = _into_window(x, carried[-1])
                carried.append(exponent)
            if observe is not None:
                observe(LayerState(layer, "", x, partial(self._weight_norm, layer)))
            return x

        start = visit(0, self.features if features is None else features)
        output: Tensor = self.network.embed(start, self.topology, visit)
        return output

    def _weight_norm(self, layer: int) -> float:
        weight = self.network.sole_weight(layer) if layer > 0 else None
        return math.nan if weight is None else float(torch.linalg.matrix_norm(weight.detach(), 2))


def _into_window(x: Tensor, carried: int) -> tuple[Tensor, int]:
    peak = torch.linalg.vector_norm(x, math.inf).item()
    if not 0 < peak < math.inf:
        return x, carried
    true = math.frexp(peak)[1] + carried
    outside = true - min(max(true, -WINDOW), WINDOW)
    return x if outside == carried else x * 2.0 ** (carried - outside), outside
