"""One epoch: a pass of Adam over the training set, then a look at the validation set."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim.adam import adam

from oversmooth_cli.engine.learners import Learner, Predict
from oversmooth_cli.graphs.graph import Split
from oversmooth_cli.metrics.scores import score

# Held-out graphs are scored in batches of about this many nodes.
NODES_AT_ONCE = 50_000


class DivergedError(Exception):
    """The training loss is no longer finite."""


@dataclass(frozen=True)
class Standing:
    """The score and loss on the set that selection looks at."""

    score: float
    loss: float


class Adam:
    """torch's fused Adam. Its Optimizer class would import the compiler, which takes a second."""

    def __init__(self, groups: list[tuple[list[Tensor], float]], lr: float) -> None:
        self.groups, self.lr = groups, lr
        self._moments: dict[Tensor, tuple[Tensor, Tensor, Tensor]] = {
            p: (torch.zeros_like(p), torch.zeros_like(p), torch.zeros((), device=p.device))
            for group, _ in groups
            for p in group
        }

    def descend(self, loss: Tensor) -> None:
        if not math.isfinite(loss.item()):
            raise DivergedError
        loss.backward()
        with torch.no_grad():
            for group, weight_decay in self.groups:
                if used := [p for p in group if p.grad is not None]:
                    self._update(used, weight_decay)

    def _update(self, parameters: list[Tensor], weight_decay: float) -> None:
        means, squares, steps = map(list, zip(*map(self._moments.get, parameters), strict=True))
        adam(
            parameters,
            [p.grad for p in parameters if p.grad is not None],
            means,
            squares,
            [],
            steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.lr,
            weight_decay=weight_decay,
            eps=1e-8,
            maximize=False,
        )
        for p in parameters:
            p.grad = None


class Epochs:
    def __init__(self, learner: Learner, split: Split, seed: int) -> None:
        graph, settings = learner.graph, learner.settings
        assert graph.labels is not None
        self.learner, self.train_items = learner, split.train
        self.optimiser = Adam(learner.groups(), settings.lr)
        self._labels = torch.from_numpy(graph.labels.copy()).to(learner.device)
        self._judged = split.train if settings.select == "train" else split.validation
        self._judged_labels = self._labels[torch.from_numpy(self._judged)]
        self._random = np.random.default_rng(seed)

    def run(self) -> Standing:
        with self.learner.working():
            return self._run()

    def _run(self) -> Standing:
        raise NotImplementedError

    def _standing(self, logits: Tensor, labels: Tensor) -> Standing:
        logits = logits.detach()
        value = score(self.learner.graph.score, logits.cpu().numpy(), labels.cpu().numpy())
        return Standing(value, F.cross_entropy(logits, labels).item())


class WholeGraphEpochs(Epochs):
    def __init__(self, learner: Learner, split: Split, seed: int) -> None:
        super().__init__(learner, split, seed)
        self._predict = learner.batch(np.concatenate([split.train, self._judged]))
        self._train_labels = self._labels[torch.from_numpy(split.train)]
        self._next_logits: Tensor | None = None

    def _run(self) -> Standing:
        count = len(self.train_items)
        logits = self._predict(True) if self._next_logits is None else self._next_logits
        self.optimiser.descend(F.cross_entropy(logits[:count], self._train_labels))
        if self.learner.is_steady:
            # One pass serves both this epoch's validation and the next epoch's step.
            logits = self._next_logits = self._predict(True)
        else:
            with torch.no_grad():
                logits = self._predict(False)
        return self._standing(logits[count:], self._judged_labels)


class MiniBatchEpochs(Epochs):
    def _run(self) -> Standing:
        order, size = self._random.permutation(self.train_items), self.learner.settings.batch_size
        labels, seen = self._labels[torch.from_numpy(order)], []
        for start in range(0, len(order), size):
            logits = self.learner.batch(order[start : start + size])(True)
            self.optimiser.descend(F.cross_entropy(logits, labels[start : start + size]))
            seen.append(logits.detach())
        if self.learner.settings.select == "train":
            # The score on the way is free, but the weights moved under it: check a perfect one.
            on_the_way = self._standing(torch.cat(seen), labels)
            if on_the_way.score < 1:
                return on_the_way
        with torch.no_grad():
            logits = torch.cat([predict(False) for predict in self._judged_batches])
        return self._standing(logits, self._judged_labels)

    @cached_property
    def _judged_batches(self) -> list[Predict]:
        nodes = np.diff(self.learner.graph.graph_starts)[self._judged].sum()
        pieces = min(math.ceil(nodes / NODES_AT_ONCE), len(self._judged))
        return [self.learner.batch(ids) for ids in np.array_split(self._judged, pieces)]


def new_epochs(learner: Learner, split: Split, seed: int) -> Epochs:
    kind = MiniBatchEpochs if learner.graph.task == "graph" else WholeGraphEpochs
    return kind(learner, split, seed)
