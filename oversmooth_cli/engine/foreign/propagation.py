"""Which operator a step applies, found by applying its own edge weights to test vectors."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from oversmooth_cli.engine.foreign.flow import Constant, Kind, Rows, Value, between, reachable
from oversmooth_cli.engine.foreign.steps import Step
from oversmooth_cli.graphs.graph import Graph

# Loose enough for weights in half precision, and far below what another normalisation gives.
TOLERANCE = 1e-2
_PASSIVE = (Kind.VIEW, Kind.LINEAR, Kind.SCALE)
_AVERAGING = ("mean", "max", "min", "amax", "amin", "softmax")
_CONTRACTIVE = ("relu", "leaky_relu")


@dataclass(frozen=True)
class Recipe:
    """An aggregation as the constants that it applies, in order."""

    before: tuple[Constant, ...]
    senders: Constant | None  # None: `receivers` is the whole matrix
    weights: tuple[Constant, ...]
    receivers: Constant
    after: tuple[Constant, ...]
    sizes: tuple[int, int]  # how many nodes send, and how many receive

    def apply(self, vector: Tensor) -> Tensor | None:
        constants = (*self.before, *self.weights, *self.after, self.senders, self.receivers)
        if any(constant is not None and constant.tensor is None for constant in constants):
            return None
        try:
            sent, receivers = _scaled(vector, self.before), _tensor(self.receivers)
            if self.senders is None:
                received = (receivers.float() @ sent[:, None]).reshape(self.sizes[1])
            else:
                messages = _scaled(sent[_tensor(self.senders)], self.weights)
                received = torch.zeros(self.sizes[1]).index_add_(0, receivers, messages)
            return _scaled(received, self.after)
        except (RuntimeError, IndexError):  # its constants are not one a node and one an edge
            return None


class Operators:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._kinds: dict[Recipe, str | None] = {}
        self._exact: dict[Recipe, bool] = {}

    def of(self, step: Step) -> str | None:
        """`dad` or `da`, by the vector that all of the step's aggregations leave as it is."""
        if _normalises_attention(step):
            return "da"
        kinds = {self._of_mix(mix, step) for mix in step.mixes}
        return kinds.pop() if len(kinds) == 1 else None

    def weights_of(self, step: Step, start: Value) -> list[Value]:
        """W and any biases, if the step is σ(P X W + b) with P exactly `dad` or `da`."""
        path = between(start, step.state)
        products = [value for value in path if value.kind is Kind.LINEAR]
        recipe = _recipe(step.mixes[0], step) if len(step.mixes) == 1 else None
        if len(products) != 1 or recipe is None or not all(map(_is_plain, path)):
            return []
        factors = sum(value.kind is Kind.SCALE for value in path)
        if factors != len(recipe.before + recipe.weights + recipe.after):
            return []
        if recipe not in self._exact:
            self._exact[recipe] = self._is_exact(recipe, self._of_mix(step.mixes[0], step))
        weights = [w for v in (*products, *path) for w in v.carried if w.rows is Rows.WEIGHTS]
        is_matrix = bool(weights) and len(weights[0].shape) == 2
        return list(dict.fromkeys(weights)) if self._exact[recipe] and is_matrix else []

    @cached_property
    def _degree(self) -> Tensor:
        return torch.from_numpy(self._graph.adjacency.degree + 1).float()

    def _of_mix(self, mix: Value, step: Step) -> str | None:
        if mix.reduction in _AVERAGING:
            return "da"
        recipe = _recipe(mix, step)
        if recipe is not None and recipe not in self._kinds:
            fixed = {"dad": self._degree.sqrt(), "da": torch.ones(recipe.sizes[0])}
            if recipe.sizes[0] != recipe.sizes[1]:  # from one node type to another
                del fixed["dad"]
            kinds = (name for name, vector in fixed.items() if _keeps(recipe, vector))
            self._kinds[recipe] = next(kinds, None)
        return None if recipe is None else self._kinds[recipe]

    def _is_exact(self, recipe: Recipe, operator: str | None) -> bool:
        vector = torch.rand(len(self._degree), generator=torch.Generator().manual_seed(0))
        applied = recipe.apply(vector)
        if applied is None or operator is None:
            return False
        sent = vector / self._degree.sqrt() if operator == "dad" else vector
        received = sent + torch.from_numpy(self._graph.adjacency.to_scipy() @ sent.numpy()).float()
        expected = received / (self._degree.sqrt() if operator == "dad" else self._degree)
        return torch.allclose(applied, expected, rtol=TOLERANCE)


def _tensor(constant: Constant) -> Tensor:
    assert constant.tensor is not None
    return constant.tensor.cpu()


def _scaled(vector: Tensor, factors: tuple[Constant, ...]) -> Tensor:
    for factor in factors:
        vector = vector * _tensor(factor).float()
    return vector


def _keeps(recipe: Recipe, vector: Tensor) -> bool:
    """Whether the vector is an eigenvector, leaving out nodes that receive nothing."""
    applied = recipe.apply(vector)
    if applied is None:
        return False
    ratios = (applied / vector if len(applied) == len(vector) else applied)[applied != 0]
    return len(ratios) > 0 and torch.allclose(ratios, ratios.median(), rtol=TOLERANCE, atol=0)


def _recipe(mix: Value, step: Step) -> Recipe | None:
    """None where the weights of the edges are learned, or the senders cannot be told."""
    if mix.constant is None or not mix.carried:
        return None
    sent, senders, weights = mix.carried[-1], None, []
    while sent.rows is Rows.EDGES and senders is None:
        sources = [source for source in sent.carried if set(source.gathered) - {mix.constant}]
        if sent.kind is Kind.GATHER:
            senders, sources = sent.constant, list(sent.carried)
        elif sent.coefficients or (sent.kind is Kind.SCALE and len(sent.carried) > 1):
            return None
        elif sent.constant is not None:
            weights.append(sent.constant)
        if len(sources) != 1:
            return None
        sent = sources[0]
    before, after = [], []
    while sent is not step.previous and sent.kind in _PASSIVE and len(sent.signals) == 1:
        before.append(sent.constant)
        sent = sent.signals[0]
    received = mix
    while received is not step.state and len(received.consumers) == 1:
        received = received.consumers[0]
        if received.kind not in _PASSIVE:
            break
        after.append(received.constant)
    return Recipe(
        tuple(filter(None, before)),
        senders,
        tuple(weights),
        mix.constant,
        tuple(filter(None, after)),
        (sent.shape[sent.node_axis], mix.shape[mix.node_axis]),
    )


def _normalises_attention(step: Step) -> bool:
    """Whether the weights of each node's messages are a softmax, in one call or written out."""
    first = step.previous.number if step.previous else -1
    inside = reachable(step.state, _inputs, lambda value: value.number > first)
    receivers = {mix.constant for mix in step.mixes}
    is_sum_of_exponentials = (
        value.kind in (Kind.SCATTER, Kind.MIX)
        and value.constant in receivers
        and _is_made_by(value, "exp")
        for value in inside
    )
    has_softmax = [any(_is_made_by(c, "softmax") for c in mix.coefficients) for mix in step.mixes]
    return all(has_softmax) or sum(is_sum_of_exponentials) >= len(step.mixes)


def _inputs(value: Value) -> tuple[Value, ...]:
    return (*value.carried, *value.coefficients)


def _is_made_by(value: Value, name: str) -> bool:
    """Whether the value is that operation's result, or one input is, views aside."""
    return name in value.name or any(
        name in source.name or (source.kind is Kind.VIEW and _is_made_by(source, name))
        for source in _inputs(value)
    )


def _is_plain(value: Value) -> bool:
    if len(value.signals) != 1 or value.coefficients:
        return False
    if value.kind is Kind.ACTIVATION:
        return value.name in _CONTRACTIVE
    if value.kind is Kind.SHIFT:  # by a bias, whose size is seen when the model runs
        return len(value.carried) == 2
    return value.kind in (*_PASSIVE, Kind.GATHER, Kind.MIX)
