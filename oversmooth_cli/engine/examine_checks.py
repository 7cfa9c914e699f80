"""The two costlier checks: a run on zeroed features, and a backward pass."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oversmooth_cli.diagnosis.evidence import Evidence
from oversmooth_cli.engine.foreign.arguments import tensors_in
from oversmooth_cli.engine.subject import LayerState, Subject
from oversmooth_cli.errors import InputError
from oversmooth_cli.metrics.state import to_matrix

STATE_ENTRIES = 2**11
OUTPUT_ENTRIES = 2**18
# A backward pass keeps about a message an arc for every layer. Past this it is left out.
MAX_BACKWARD_BYTES = 2 * 2**30

# A node type and a layer.
Place = tuple[str | None, int]


def run_checks(
    subject: Subject,
    evidences: list[Evidence],
    sketches: Mapping[Place, np.ndarray],
    output: Any,
    seed: int,
) -> list[str]:
    """Add what the checks find to the evidence of each node type, and return any notes."""
    effects: dict[Place, float] = {}
    output_effect, gradients, notes = math.nan, {}, []
    try:
        effects, output_effect = _feature_effects(subject, sketches, output)
    except (RuntimeError, InputError) as error:
        notes.append(f"The model could not be run on zeroed features: {_first_line(error)}")
    widths = sum(reading.width for reading in evidences[0].hidden)
    graph = subject.graph
    if 4 * widths * (graph.edge_index.shape[1] + 4 * graph.num_nodes) > MAX_BACKWARD_BYTES:
        notes.append("Gradients were not checked: a backward pass on this graph is too large.")
    else:
        try:
            gradients = _gradient_norms(subject, seed)
        except (RuntimeError, InputError) as error:
            # A model written only for inference may change in place what autograd needs.
            notes.append(f"Gradients were not checked: {_first_line(error)}")
    for evidence in evidences:
        evidence.output_effect = output_effect
        at_last = gradients.get((evidence.node_type, evidence.readings[-1].layer), math.nan)
        for reading in evidence.hidden:
            place = evidence.node_type, reading.layer
            reading.feature_effect = effects.get(place, math.nan)
            reading.gradient = gradients.get(place, math.nan) / (at_last or math.nan)
    return notes


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


def sketch(values: Any, entries: int = STATE_ENTRIES) -> np.ndarray:
    """Some entries, enough to compare two runs without keeping the states of either."""
    flat = to_matrix(values)[0].ravel()
    return flat.copy() if flat.size <= entries else flat[_places(flat.size, entries)]


@lru_cache(maxsize=8)
def _places(size: int, count: int) -> np.ndarray:
    """At random, since even steps could land in one column."""
    return np.random.default_rng(0).integers(size, size=count)


def _relative_change(first: np.ndarray, second: np.ndarray) -> float:
    if first.shape != second.shape or not np.isfinite([first, second]).all():
        return math.nan
    peak = max(np.abs(first).max(), np.abs(second).max())
    if peak == 0:
        return 0.0
    first, second = (np.divide(each, peak, dtype=np.float64) for each in (first, second))
    return float(np.linalg.norm(first - second) / max(map(np.linalg.norm, (first, second))))


def _feature_effects(
    subject: Subject, sketches: Mapping[Place, np.ndarray], output: Any
) -> tuple[dict[Place, float], float]:
    """How much each sketched state, and the output, change when the features are zero."""
    effects: dict[Place, float] = {}

    def compare(state: LayerState) -> None:
        place = state.node_type, state.layer
        if place in sketches:
            effects[place] = _relative_change(sketches[place], sketch(state.values))

    features: Any = subject.features
    given = features if isinstance(features, Mapping) else {None: features}
    if not any(values.to_dense().any() for values in given.values()):
        # Zeroing would change nothing, and that says nothing about the model.
        return effects, math.nan
    zeros: Any = {name: torch.zeros_like(values) for name, values in given.items()}
    zeros = zeros.get(None, zeros)
    with torch.no_grad():
        zeroed = subject.run(zeros, compare)
    if not _tensors(output) or not _tensors(zeroed):
        return effects, math.nan
    before, after = (
        np.concatenate([sketch(each, OUTPUT_ENTRIES) for each in _tensors(run)])
        for run in (output, zeroed)
    )
    return effects, _relative_change(before, after)


def _gradient_norms(subject: Subject, seed: int) -> dict[Place, float]:
    """The norm at each hidden state of the gradient of a random projection of the output."""
    states: dict[Place, Tensor] = {}

    def keep(state: LayerState) -> None:
        if state.layer > 0 and not state.is_output and state.values.requires_grad:
            states[state.node_type, state.layer] = state.values

    features = subject.features
    with torch.inference_mode(False), torch.enable_grad():
        # Frozen weights record nothing to differentiate unless the input asks for it.
        is_dense = isinstance(features, Tensor) and features.layout == torch.strided
        tracked = is_dense and features.is_floating_point()
        output = subject.run(features.detach().clone().requires_grad_() if tracked else None, keep)
        outputs = [each for each in _tensors(output) if each.requires_grad]
        if not states or not outputs:
            return {}
        random = torch.Generator().manual_seed(seed)
        projection = sum(
            (each * torch.randn(each.shape, generator=random).to(each)).sum() for each in outputs
        )
        gradients = torch.autograd.grad(projection, [*states.values()], allow_unused=True)  # type: ignore[arg-type]
    return {
        place: float(torch.linalg.vector_norm(gradient.cpu(), dtype=torch.float64))
        for place, gradient in zip(states, gradients, strict=True)
        if gradient is not None
    }


def _tensors(output: Any) -> list[Tensor]:
    found = tensors_in(output)
    return [torch.atleast_1d(each) for each in found if each.is_floating_point() and each.numel()]
