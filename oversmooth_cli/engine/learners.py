"""The kinds of network that the one training loop can train."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from oversmooth_cli.engine.settings import TrainSettings
from oversmooth_cli.engine.subject import Subject
from oversmooth_cli.engine.trained import NetworkSubject, as_tensor
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.subset import GraphPicker
from oversmooth_cli.models.network import Network
from oversmooth_cli.models.topology import Topology
from oversmooth_cli.models.tuned.network import TunedNetwork

# Gives the logits of a batch's nodes or graphs, in training mode or not.
Predict = Callable[[bool], Tensor]

# Keeps what is dropped independent of the order of the batches, which has the same seed.
DROPOUT_STREAM = 1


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

    def working(self) -> AbstractContextManager[None]:
        """The context in which an epoch runs."""
        return nullcontext()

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


class TorchRunner:
    """Runs a network as it is defined. `TunedNetwork` stands in for it on a CPU."""

    def __init__(self, network: Network, groups: list[list[Tensor]]) -> None:
        self.network, self.groups = network, groups

    def prepare(self, features: np.ndarray) -> Tensor:
        return as_tensor(features).to(self.network.head.weight.device)

    def run(self, part: Callable[..., Tensor], *arguments: Any) -> Tensor:
        return part(*arguments)

    def working(self) -> AbstractContextManager[None]:
        return nullcontext()

    def release(self) -> Network:
        return self.network


class NetworkLearner(Learner):
    model: Network

    def __init__(
        self, network: Network, graph: Graph, settings: TrainSettings, device: torch.device
    ) -> None:
        super().__init__(graph, settings, device)
        self.model = network.to(device)
        self.is_steady = network.uses_only_ops and not (
            settings.dropout or settings.drop_edge or settings.norm == "batchnorm"
        )
        self._random = np.random.default_rng([torch.initial_seed(), DROPOUT_STREAM])
        self._by_decay: dict[float, list[Tensor]] = defaultdict(list)
        for name, parameter in network.named_parameters():
            own = settings.step_weight_decay if name.startswith("steps.") else None
            self._by_decay[settings.weight_decay if own is None else own].append(parameter)
        groups = list(self._by_decay.values())
        self._runner = (
            TunedNetwork(network, groups, self._random)
            if device.type == "cpu" and network.uses_only_ops
            else TorchRunner(network, groups)
        )

    def groups(self) -> list[tuple[list[Tensor], float]]:
        return list(zip(self._runner.groups, self._by_decay, strict=True))

    def working(self) -> AbstractContextManager[None]:
        return self._runner.working()

    def subject(self) -> Subject:
        return NetworkSubject(self._runner.release(), self.graph)

    def _bind(self, graph: Graph) -> Predict:
        assert graph.features is not None
        x, whole, rate = (
            self._runner.prepare(graph.features),
            Topology(graph),
            self.settings.drop_edge,
        )

        def predict(training: bool) -> Tensor:
            self._set_mode(training)
            topology = whole.thinned(rate, self._random) if rate and training else whole
            return self._runner.run(self.model.forward, x, topology)

        return predict


class HeadLearner(NetworkLearner):
    """A network with nothing to learn before its head, such as SGC: the steps run only once."""

    def batch(self, items: np.ndarray) -> Predict:
        rows = self._runner.prepare(self._embedding[items])

        def predict(training: bool) -> Tensor:
            self._set_mode(training)
            return self._runner.run(self.model.classify, rows)

        return predict

    @cached_property
    def _embedding(self) -> np.ndarray:
        subject = NetworkSubject(self.model, self.graph)
        with torch.no_grad():
            return np.asarray(self.model.embed(subject.features, subject.topology).cpu())


def new_learner(graph: Graph, settings: TrainSettings, device: torch.device) -> Learner:
    if settings.is_user_model:
        from oversmooth_cli.engine.user_learner import UserLearner

        return UserLearner(graph, settings, device)
    assert graph.features is not None
    network = Network(settings, graph.features.shape[1], graph.num_classes)
    only_head = all(name.startswith("head.") for name, _ in network.named_parameters())
    kind = HeadLearner if only_head and not settings.drop_edge else NetworkLearner
    return kind(network, graph, settings, device)
