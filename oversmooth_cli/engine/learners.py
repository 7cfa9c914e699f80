"""The kinds of network that the one training loop can train."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor, nn

from oversmooth_cli.engine.settings import TrainSettings
from oversmooth_cli.engine.subject import Subject
from oversmooth_cli.engine.trained import NetworkSubject, features_of
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.subset import GraphPicker
from oversmooth_cli.models.network import Network
from oversmooth_cli.models.topology import Topology

# Gives the logits of a batch's nodes or graphs, in training mode or not.
Predict = Callable[[bool], Tensor]


class Learner:
    """A model, and how to run it on some of a graph's nodes or a dataset's graphs."""

    model: nn.Module
    # True if training mode gives the same logits as evaluation mode.
    is_steady = False

    def __init__(self, graph: Graph, settings: TrainSettings, device: torch.device) -> None:
        self.graph, self.settings, self.device = graph, settings, device
        self._training: bool | None = None

    def batch(self, items: np.ndarray) -> Predict:
        if self.graph.task == "graph":
            return self._bind(self._picker.take(items))
        predict, rows = self._bind(self.graph), torch.from_numpy(items).to(self.device)
        return lambda training: predict(training).index_select(0, rows)

    def groups(self) -> list[tuple[list[Tensor], float]]:
        """What the optimiser moves, with its weight decay."""
        trainable: list[Tensor] = [p for p in self.model.parameters() if p.requires_grad]
        return [(trainable, self.settings.weight_decay)]

    def state(self) -> list[Tensor]:
        """All that must be copied to keep an epoch."""
        return [*(p for group, _ in self.groups() for p in group), *self.model.buffers()]

    def subject(self) -> Subject:
        raise NotImplementedError

    def _bind(self, graph: Graph) -> Predict:
        raise NotImplementedError

    def _set_mode(self, training: bool) -> None:
        if training != self._training and not self.is_steady:
            self.model.train(training)
            self._training = training

    @cached_property
    def _picker(self) -> GraphPicker:
        return GraphPicker(self.graph)


class NetworkLearner(Learner):
    """A built-in network under torch's autograd."""

    model: Network

    def __init__(
        self, network: Network, graph: Graph, settings: TrainSettings, device: torch.device
    ) -> None:
        super().__init__(graph, settings, device)
        self.model = network.to(device)
        self.is_steady = not (
            settings.dropout or settings.drop_edge or settings.norm == "batchnorm"
        )
        self.random = np.random.default_rng(torch.initial_seed())

    def groups(self) -> list[tuple[list[Tensor], float]]:
        settings, named = self.settings, list(self.model.named_parameters())
        if settings.step_weight_decay is None:
            return [([p for _, p in named], settings.weight_decay)]
        return [
            ([p for name, p in named if name.startswith("steps.")], settings.step_weight_decay),
            ([p for name, p in named if not name.startswith("steps.")], settings.weight_decay),
        ]

    def subject(self) -> Subject:
        return NetworkSubject(self.model, self.graph)

    def _bind(self, graph: Graph) -> Predict:
        run, topology, rate = self._runner(graph), Topology(graph), self.settings.drop_edge

        def predict(training: bool) -> Tensor:
            self._set_mode(training)
            return run(topology.thinned(rate, self.random) if rate and training else topology)

        return predict

    def _runner(self, graph: Graph) -> Callable[[Topology], Tensor]:
        features = features_of(graph).to(self.device)
        return lambda topology: self.model.forward(features, topology)


class TunedLearner(NetworkLearner):
    """A built-in network on the CPU's tuned kernels."""

    def __init__(
        self, network: Network, graph: Graph, settings: TrainSettings, device: torch.device
    ) -> None:
        from oversmooth_cli.models.tuned.network import TunedNetwork

        super().__init__(network, graph, settings, device)
        groups, self._decays = zip(*(g for g in super().groups() if g[0]), strict=True)
        self._tuned = TunedNetwork(network, list(groups), self.random)

    def groups(self) -> list[tuple[list[Tensor], float]]:
        return [([flat], decay) for flat, decay in zip(self._tuned.flats, self._decays, strict=True)]

    def subject(self) -> Subject:
        return NetworkSubject(self._tuned.release(), self.graph)

    def _runner(self, graph: Graph) -> Callable[[Topology], Tensor]:
        assert graph.features is not None
        return partial(self._tuned, self._tuned.prepare(graph.features))


class HeadLearner(NetworkLearner):
    """A network with nothing to learn before its head, such as SGC: the steps run only once."""

    def batch(self, items: np.ndarray) -> Predict:
        rows = self._embedding[torch.from_numpy(items)]

        def predict(training: bool) -> Tensor:
            self._set_mode(training)
            logits: Tensor = self.model.classify(rows)
            return logits

        return predict

    @cached_property
    def _embedding(self) -> Tensor:
        features = features_of(self.graph).to(self.device)
        with torch.no_grad():
            embedding: Tensor = self.model.embed(features, Topology(self.graph))
        return embedding


def new_learner(graph: Graph, settings: TrainSettings, device: torch.device) -> Learner:
    if settings.is_user_model:
        from oversmooth_cli.engine.user_learner import UserLearner

        return UserLearner(graph, settings, device)
    assert graph.features is not None
    network = Network(settings, graph.features.shape[1], graph.num_classes)
    only_head = all(name.startswith("head.") for name, _ in network.named_parameters())
    if only_head and not settings.drop_edge:
        return HeadLearner(network, graph, settings, device)
    kind = TunedLearner if device.type == "cpu" and network.uses_only_ops else NetworkLearner
    return kind(network, graph, settings, device)
