"""Layer states that the user saved, as a Subject that can only hand them out."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oversmooth_cli.engine.subject import LayerState, Observer
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.graph import Graph


def saved_matrices(contents: Any) -> dict[str, Any] | None:
    """The matrices in natural name order, or None if this is something else, such as weights.

    A list, or one array of three dimensions, holds them in their own order.
    """
    if isinstance(contents, Mapping) and len(contents) == 1:
        only = next(iter(contents.values()))
        if getattr(only, "ndim", None) != 2:
            return saved_matrices(only)
    if isinstance(contents, list | tuple) or getattr(contents, "ndim", None) == 3:
        contents = dict(enumerate(contents))
    elif getattr(contents, "ndim", None) == 2:
        contents = {0: contents}
    if not isinstance(contents, Mapping) or not contents:
        return None
    for key, value in contents.items():
        is_matrix = isinstance(value, Tensor | np.ndarray) and value.ndim == 2
        if not is_matrix or str(key).endswith("weight"):
            return None
    return {str(key): contents[key] for key in sorted(contents, key=_natural)}


def _natural(key: Any) -> list[Any]:
    parts = re.split("([0-9]+)", str(key).lower())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]


class SavedStates:
    replays = True
    operator = None

    def __init__(self, matrices: Mapping[str, Any], graph: Graph, what: str) -> None:
        self.graph = graph
        self._states = {name: _checked(name, m, graph, what) for name, m in matrices.items()}
        self.features = next(iter(self._states.values()))

    def parameters(self) -> Iterable[Tensor]:
        return ()

    def run(self, features: Tensor | None = None, observe: Observer | None = None) -> Tensor:
        if features is not None:
            raise InputError("Saved embeddings cannot be run again. Give the weights and --model.")
        states = list(self._states.values())
        # A last matrix that narrows to a column for each class is the logits.
        widths = [state.shape[1] for state in states]
        ends_in_logits = len(states) > 1 and widths[-1] == self.graph.num_classes < widths[-2]
        for layer, (name, state) in enumerate(self._states.items()):
            if observe is not None:
                is_output = ends_in_logits and layer == len(states) - 1
                observe(LayerState(layer, name, state, is_output=is_output))
        return states[-1]


def _checked(name: str, matrix: Any, graph: Graph, what: str) -> Tensor:
    if len(matrix) != graph.num_nodes or not matrix.shape[1]:
        raise InputError(
            f"{name} in {what} has shape {list(matrix.shape)}, but {graph.name} has "
            f"{graph.num_nodes:,} nodes. Save one matrix a layer, with a row for each node. "
            "If these are weights, add --model FILE.py:NAME."
        )
    if isinstance(matrix, Tensor):
        return matrix.detach()
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} in {what} holds {matrix.dtype} values. Save real numbers.")
    return torch.from_numpy(np.require(matrix, matrix.dtype.newbyteorder("="), ["C", "W"]))
