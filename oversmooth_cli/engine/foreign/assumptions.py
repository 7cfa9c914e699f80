"""Weights record neither the matrix nor the scaling that they were trained with.

What was assumed in their place is held against the model's data flow and against the labels.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from oversmooth_cli.engine.examine_track import Track
from oversmooth_cli.engine.foreign.adjacency import MATRICES, MatrixUse
from oversmooth_cli.engine.foreign.subject import ForeignSubject
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.graph import UNLABELLED, Graph
from oversmooth_cli.metrics.probe import usable_labels
from oversmooth_cli.metrics.scores import chance_error, chance_score

# A score is clearly above another by this much, and by so many standard errors.
LEAST_GAIN = 0.05
STANDARD_ERRORS = 3
# A model fits its training labels when its log loss on them is below this share of a blind guess's.
# On Cora, divided rows give under 0.12 in models trained on them, and over 0.2 in the others.
FITTED_LOSS = 0.15
# A network that normalises its own states has about the same loss at any scale.
LEAST_LOSS_RATIO = 1.25

_NAME_THE_MATRIX = (
    f"Name the one that it was trained with: --adjacency {'|'.join(MATRICES)} "
    f"({'; '.join(f'{name} is {formula}' for name, formula in MATRICES.items())}). "
    "Or put your own matrix in data.adj."
)


def check_adjacency(subject: ForeignSubject) -> Iterator[str]:
    """Refuse a matrix that is in doubt, and give a note for one that nothing contradicts."""
    if (form := subject.adjacency) is None:
        return
    if doubt := _doubt(form.use, subject.carries_own_state):
        raise InputError(f"The model {doubt}, so its `adj` cannot be told. {_NAME_THE_MATRIX}")
    graph = subject.graph
    if usable_labels(graph) is not None and not math.isnan(own := _score(_run(subject), graph)):
        rivals = (name for name in MATRICES if name != form.values)
        scores = {name: _score(subject.run_with(name), graph) for name in rivals}
        best = max(scores, key=lambda name: np.nan_to_num(scores[name]))
        if _is_clearly_better(scores[best], own, graph):
            raise InputError(
                f"The model scores {scores[best]:.2f} with the matrix {best}, and {own:.2f} with "
                f"{form.values}, which its code suggests. {_NAME_THE_MATRIX}"
            )
    yield (
        f"Its adjacency matrix was taken to be {MATRICES[form.values]}. If it was trained "
        "with another, these numbers are not its own: say which with --adjacency."
    )


def check_features(subject: ForeignSubject) -> Iterator[str]:
    """Most training scripts divide a bag of words by its row sums, which a dataset's name hides."""
    features = subject.features
    if not isinstance(features, Tensor) or not ((features == 0) | (features == 1)).all():
        return
    sums = features.sum(1, keepdim=True).clamp(min=1)
    if sums.min() == sums.max() == 1:
        return
    graph, own, scaled = subject.graph, _run(subject), _run(subject, features / sums)
    scores = _score(own, graph), _score(scaled, graph)
    if _is_clearly_better(*scores, graph):
        return
    if _is_clearly_better(*scores[::-1], graph) or _fits_only(scaled, own, graph):
        raise InputError(
            "The model fits the labels better when each row of features is divided by its sum, as "
            "NormalizeFeatures does. Say how it was trained, with --normalize-features or "
            "--no-normalize-features, or save its own data with torch.save(data, 'data.pt') and "
            "give --graph data.pt."
        )
    yield (
        "The features were given as they are stored. If training divided each row by its sum, "
        "as NormalizeFeatures does, these numbers are not its own: add --normalize-features."
    )


def _doubt(use: MatrixUse, carries_own_state: bool | None) -> str | None:
    """A node should get its own state exactly once: through a self-loop, or around the matrix."""
    if use is MatrixUse.MULTIPLIES and carries_own_state:
        return "keeps each node's own state beside the product, as GIN, GraphSAGE and a residual do"
    if use is MatrixUse.MASKS:
        return "reads only which entries of the matrix are set, with or without self-loops"
    if use is MatrixUse.RESCALES and carries_own_state is False:
        return "rescales the matrix itself, but adds no self-loops"
    return None


def _run(subject: ForeignSubject, features: Tensor | None = None) -> Any:
    with torch.no_grad():
        return subject.run(features)


def _score(output: Any, graph: Graph) -> float:
    """On all the labels; NaN if there are none, or the output is not a prediction of them."""
    found = Track(graph, None, "dad", {}, None, 0).score_output(output).get(graph.score)
    return math.nan if found is None else float(found)


def _fits_only(logits: Tensor, other: Tensor, graph: Graph) -> bool:
    """Scale hardly moves a ReLU network's accuracy, but makes it far too sure, or unsure."""
    labels = usable_labels(graph)
    if labels is None or not graph.splits or logits.shape != (len(labels), graph.num_classes):
        return False
    known = torch.tensor(labels, dtype=torch.long)

    def loss(output: Tensor, items: Any = slice(None)) -> float:
        return cross_entropy(
            output.cpu().float()[items], known[items], ignore_index=UNLABELLED
        ).item()

    fits = loss(logits, graph.splits[0].train.tolist()) < FITTED_LOSS * math.log(graph.num_classes)
    return fits and loss(other) > LEAST_LOSS_RATIO * loss(logits)


def _is_clearly_better(score: float, other: float, graph: Graph) -> bool:
    """Than the other, and than chance: an untrained model's scores differ for no reason."""
    if (labels := usable_labels(graph)) is None:
        return False
    labels = labels[labels != UNLABELLED]
    margin = max(LEAST_GAIN, STANDARD_ERRORS * chance_error(graph.score, labels))
    return score - margin > max(other, chance_score(graph.score, labels))
