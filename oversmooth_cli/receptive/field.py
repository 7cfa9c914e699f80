"""All that was measured of one receptive field, and what follows from the parts together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oversmooth_cli.curvature.compute import edge_values
from oversmooth_cli.curvature.label_mixing import LabelMixing, label_mixing
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.graph import UNLABELLED, Graph, Split
from oversmooth_cli.receptive.estimate import Estimate
from oversmooth_cli.receptive.localisation import Localisation, Sensitivity, localise
from oversmooth_cli.receptive.rings import sample_of
from oversmooth_cli.receptive.scoring import credits
from oversmooth_cli.receptive.structure import Structure, centres_of
from oversmooth_cli.receptive.task import Task

# Influence is taken for as many nodes as visit this many ball members over all steps.
INFLUENCE_BUDGET = 2e6
FEWEST_INFLUENCED, MOST_INFLUENCED = 32, 500
MOST_INFLUENCE_VALUES = 3e8
MOST_CURVED_EDGES = 2_000_000


@dataclass(frozen=True)
class Field:
    graph: Graph
    hops: int
    width: int
    node: int | None
    split: Split | None
    structure: Structure
    task: Task
    seed: int
    model: Sensitivity | None = None
    predictions: np.ndarray | None = None

    def influenced_nodes(self, steps: int, count: int | None) -> np.ndarray:
        if self.node is not None:
            return np.array([self.node])
        ball = self.structure.columns["size"].value[min(steps, self.hops)]
        affordable = INFLUENCE_BUDGET / (ball * max(steps, 1))
        count = count or int(np.clip(affordable, FEWEST_INFLUENCED, MOST_INFLUENCED))
        centres = sample_of(centres_of(self.graph), count, self.seed)
        if len(centres) > FEWEST_INFLUENCED and len(centres) * ball > MOST_INFLUENCE_VALUES:
            most = max(int(MOST_INFLUENCE_VALUES / ball), FEWEST_INFLUENCED)
            raise InputError(
                f"The influence on {len(centres):,} nodes that each hear from {ball:,.0f} would "
                f"not fit in memory. Give --samples {most} or fewer."
            )
        return centres

    @property
    def is_undirected(self) -> bool:
        source, target = self.graph.edge_index
        forward, backward = (
            np.count_nonzero(a < b) for a, b in ((source, target), (target, source))
        )
        return bool(min(forward, backward) >= self.graph.adjacency.num_edges)

    @cached_property
    def localisation(self) -> Localisation | None:
        if self.model is None:
            return None
        return localise(self.graph.adjacency, self.model, self.hops, self.structure.population)

    @cached_property
    def columns(self) -> dict[str, Estimate]:
        columns = dict(self.structure.columns)
        if probing := self.task.probing:
            columns |= {"probe_score": probing.joint, "additive_score": probing.additive}
            columns["smoothed_score"] = probing.smoothed
        if self.localisation:
            columns["influence"] = self.localisation.share
        return columns

    @cached_property
    def curvature(self) -> np.ndarray | None:
        adjacency = self.graph.adjacency
        is_affordable = adjacency.num_edges <= MOST_CURVED_EDGES
        return edge_values(adjacency, "balanced-forman") if is_affordable else None

    @cached_property
    def mixing(self) -> LabelMixing | None:
        if self.graph.task == "graph" or self.graph.labels is None or self.node is not None:
            return None
        if self.curvature is None:
            return None
        labels = self.graph.labels.copy()
        if self.split is not None:
            labels[self.split.test] = UNLABELLED
        return label_mixing(self.graph.adjacency, self.curvature, labels, self.seed)

    @cached_property
    def model_score(self) -> float | None:
        """On the validation set, in the probe's metric."""
        labels, logits, probing = self.graph.labels, self.predictions, self.task.probing
        if labels is None or logits is None or probing is None:
            return None
        items = np.arange(len(labels)) if self.split is None else self.split.validation
        items = items[labels[items] != UNLABELLED]
        if logits.shape[1] == 1:
            logits = np.hstack([0 * logits, logits])
        if logits.shape[1] != self.graph.num_classes or not len(items):
            return None
        is_ranked = probing.metric == "roc_auc"
        if is_ranked and logits.shape[1] != 2:
            return None
        answers = logits[:, 1] - logits[:, 0] if is_ranked else logits.argmax(axis=1)
        return float(credits(probing.metric, answers[items], labels[items]).mean())
