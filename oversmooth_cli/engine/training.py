"""A training run, with early stopping. The test set is unseen until the weights are chosen."""

import math
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import nn

from oversmooth_cli.engine.device import resolve_device
from oversmooth_cli.engine.epochs import DivergedError, Standing, new_epochs
from oversmooth_cli.engine.learners import Learner, new_learner
from oversmooth_cli.engine.settings import TrainSettings
from oversmooth_cli.engine.subject import Subject
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.features import with_default_features
from oversmooth_cli.graphs.graph import UNLABELLED, Graph, Split
from oversmooth_cli.metrics.scores import score
from oversmooth_cli.progress import progress


@dataclass(frozen=True)
class History:
    epochs: int
    kept_epoch: int  # 0 if the first step already diverged
    epoch_ms: float  # the median: one pass over the training set and one validation
    diverged: bool


@dataclass(frozen=True)
class TrainedRun:
    settings: TrainSettings
    seed: int
    split: Split
    model: nn.Module
    subject: Subject
    history: History
    # `train_accuracy`, `validation_accuracy` and `test_accuracy`, and the same with `roc_auc`
    # where that is the graph's score. NaN for an empty set.
    scores: dict[str, float]


def train(
    graph: Graph,
    split: Split,
    settings: TrainSettings,
    seed: int = 0,
    device: str | torch.device | None = None,
) -> TrainedRun:
    """It uses torch's global random state, and puts it back: run one at a time in a process."""
    graph, device = as_trained(graph, settings), resolve_device(device)
    split = _labelled(graph, split, settings)
    with _reproducible(seed, device):
        learner = new_learner(graph, settings, device)
        history = _fit(learner, split, seed)
    subject = learner.subject()
    return TrainedRun(
        settings, seed, split, learner.model, subject, history, scores(subject, split)
    )


def as_trained(graph: Graph, settings: TrainSettings) -> Graph:
    """The graph with the features that a network with these settings takes."""
    graph = with_default_features(graph)
    if not settings.normalize_features:
        return graph
    assert graph.features is not None
    sums = np.abs(graph.features).sum(axis=1, keepdims=True)
    return replace(graph, features=graph.features / np.where(sums > 0, sums, 1))


def scores(subject: Subject, split: Split) -> dict[str, float]:
    graph = subject.graph
    assert graph.labels is not None
    with torch.no_grad():
        logits = subject.run().cpu().numpy()
    return {
        f"{part}_{kind}": score(kind, logits[items], graph.labels[items])
        if len(items)
        else math.nan
        for kind in dict.fromkeys(["accuracy", graph.score])
        for part, items in vars(split).items()
    }


def _labelled(graph: Graph, split: Split, settings: TrainSettings) -> Split:
    labels = graph.labels
    if labels is None or graph.num_classes < 2:
        raise InputError(
            f"{graph.name} needs labels of at least two classes to train on. Give --labels FILE."
        )
    split = Split(*(items[labels[items] != UNLABELLED] for items in vars(split).values()))
    if not len(split.train) or not (len(split.validation) or settings.select == "train"):
        raise InputError(
            "The split leaves nothing labelled to train or validate on. "
            "Give more labels, or another --split."
        )
    return split


@contextmanager
def _reproducible(seed: int, device: torch.device) -> Iterator[None]:
    on_gpu = device.type == "cuda"
    was_deterministic = torch.are_deterministic_algorithms_enabled()
    with torch.random.fork_rng(devices=[device] if on_gpu else []), torch.enable_grad():
        torch.manual_seed(seed)
        if on_gpu and not was_deterministic:
            # A GPU's scattered sums otherwise add in any order.
            torch.use_deterministic_algorithms(True, warn_only=True)
        # Weight decay drives a dying network's values below 1e-38, where many CPUs crawl.
        torch.set_flush_denormal(True)
        try:
            yield
        finally:
            torch.set_flush_denormal(False)
            if on_gpu and not was_deterministic:
                torch.use_deterministic_algorithms(False)


def _merit(standing: Standing, epoch: int, select: str) -> tuple[float, ...]:
    if select == "last":
        return (epoch,)
    loss = standing.loss if math.isfinite(standing.loss) else math.inf
    value = standing.score if math.isfinite(standing.score) else -math.inf
    return (-loss,) if select == "loss" else (value, -loss)


def _fit(learner: Learner, split: Split, seed: int) -> History:
    settings, epochs, state = learner.settings, new_epochs(learner, split, seed), learner.state()
    kept = [tensor.detach().clone() for tensor in state]
    best: tuple[float, ...] = ()
    kept_epoch, seconds, diverged = 0, [], False
    with progress("Training", settings.epochs) as advance:
        for epoch in range(1, settings.epochs + 1):
            started = time.perf_counter()
            try:
                standing = epochs.run()
            except DivergedError:
                diverged = True
                break
            if (merit := _merit(standing, epoch, settings.select)) > best:
                best, kept_epoch = merit, epoch
                with learner.working():
                    _copy(state, kept)
            seconds.append(time.perf_counter() - started)
            advance(status=f"{learner.graph.score} {standing.score:.3f}")
            waited = epoch - kept_epoch
            if 0 < settings.patience <= waited or (
                settings.select == "train" and standing.score == 1
            ):
                break
            if settings.lr_patience and waited and waited % settings.lr_patience == 0:
                epochs.optimiser.lr /= 2
    _copy(kept, state)
    epoch_ms = 1000 * statistics.median(seconds) if seconds else math.nan
    return History(len(seconds), kept_epoch, epoch_ms, diverged)


def _copy(sources: list[torch.Tensor], targets: list[torch.Tensor]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target.detach().copy_(source.detach())
