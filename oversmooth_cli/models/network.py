"""The one depth loop: an optional encoder, `depth` steps, a readout and a linear head."""

from collections.abc import Callable
from itertools import zip_longest
from typing import Any

import torch
from torch import Tensor, nn

from oversmooth_cli.models import MODELS
from oversmooth_cli.models.activations import IDENTITY, Activation, activation_named
from oversmooth_cli.models.architecture import Architecture
from oversmooth_cli.models.norms import NORMS
from oversmooth_cli.models.ops import Ops, State, largest_by_group
from oversmooth_cli.models.step import Dense, Flow, Slot, Step
from oversmooth_cli.models.topology import Topology
from oversmooth_cli.registry import parse_spec, typed_options

# Called with each step's number and state. A state that it returns takes that state's place.
Hook = Callable[[int, Tensor], Tensor | None]

_TORCH = Ops()
_JUMPS = {
    "concat": lambda *states: torch.cat(states, dim=1),
    "max": lambda *states: torch.stack(states).amax(dim=0),
}


def step_named(spec: str) -> tuple[type[Step], dict[str, Any]]:
    name, options = parse_spec(spec)
    kind = MODELS.get(name)
    return kind, typed_options(name, options, kind)


class Network(nn.Module):
    def __init__(self, architecture: Architecture, in_width: int, out_width: int) -> None:
        super().__init__()
        self.architecture = architecture
        self.act = activation_named(architecture.act)
        kind, options = step_named(architecture.model)
        width = architecture.width
        self.biased = kind.biased if architecture.bias is None else architecture.bias

        self.encoder = None
        self.encoder_act = self.act if kind.encoder == "activated" else IDENTITY
        if kind.encoder != "none" or architecture.residual:
            self.encoder = Dense(in_width, width)
            in_width = width

        steps = []
        for layer in range(1, architecture.depth + 1):
            steps.append(kind(Slot(layer, in_width, width, self.biased, self.act), **options))
            in_width = steps[-1].out_width
        self.steps = nn.ModuleList(steps)
        self.first_step_has_weights = any(True for _ in steps[0].parameters())
        self.operator, self.jump = steps[0].operator, steps[0].jump
        self.uses_only_ops = kind.uses_only_ops

        norm = NORMS.get(architecture.norm)
        self.norms = nn.ModuleList(norm(step.out_width) for step in steps if norm)
        # Indexing a ModuleList takes longer than a step on a small batch does.
        self._stages: list[tuple[Any, Any]] = list(zip_longest(steps, self.norms))
        self.head = Dense(in_width * (len(steps) if self.jump == "concat" else 1), out_width)

    def forward(
        self, x: State, topology: Topology, hook: Hook | None = None, ops: Ops = _TORCH
    ) -> State:
        """The logits: a row for each node or, in a graph task, for each graph."""
        return self.classify(self.embed(x, topology, hook, ops), ops)

    def embed(
        self, x: State, topology: Topology, hook: Hook | None = None, ops: Ops = _TORCH
    ) -> State:
        """What the head reads."""
        if self.encoder is not None:
            x = self.encoder(self._drop(x, ops), ops, act=self.encoder_act)
        flow = Flow(ops, topology, initial=x)
        kept = []
        for layer in range(1, self.architecture.depth + 1):
            x = self.advance(layer, x, flow)
            if hook and (replacement := hook(layer, x)) is not None:
                x = replacement
            if self.jump:
                kept.append(x)
        is_graph_task = topology.graph.task == "graph"
        if self.jump == "concat" and is_graph_task:
            # A readout treats each column alone, so only the graphs' rows need to be joined.
            pooled = [self._read_out(state, topology, ops) for state in kept]
            return ops.apply(_JUMPS[self.jump], *pooled)
        if self.jump:
            x = ops.apply(_JUMPS[self.jump], *kept)
        return self._read_out(x, topology, ops) if is_graph_task else x

    def classify(self, embedding: State, ops: Ops = _TORCH) -> State:
        return self.head(self._drop(embedding, ops), ops)

    def sole_weight(self, layer: int) -> Tensor | None:
        """W, if the state after `layer` is σ(P X W) of the one before, with σ of two lines."""
        design = self.architecture
        if design.norm != "none" or design.residual or self.act.slope is None:
            return None
        weight: Tensor | None = self._stages[layer - 1][0].sole_weight()
        return weight

    def advance(self, layer: int, x: State, flow: Flow) -> State:
        """Step `layer`, with its dropout, normalisation, activation and skip connection."""
        design, ops, topology = self.architecture, flow.ops, flow.topology
        step, norm = self._stages[layer - 1]
        flow.wiring = topology.wiring(layer, design.depth)
        act: Activation = self.act if step.activated else IDENTITY
        given = self._drop(x, ops) if self.first_step_has_weights else x
        if norm is None or design.norm_last:
            state = step.forward(given, flow, act)
        else:
            state = norm.forward(step.forward(given, flow, IDENTITY), ops, topology, act)
        if design.residual:
            state = ops.affine(state, add=x)
        if norm is not None and design.norm_last:
            state = norm.forward(state, ops, topology, IDENTITY)
        return state

    def _drop(self, x: State, ops: Ops) -> State:
        rate = self.architecture.dropout
        return ops.dropout(x, rate) if rate and self.training else x

    def _read_out(self, x: State, topology: Topology, ops: Ops) -> State:
        readout = self.architecture.readout
        if readout != "max":
            return ops.propagate(topology.sum_pool if readout == "sum" else topology.mean_pool, x)
        pool = topology.sum_pool

        def largest(state: Tensor) -> Tensor:
            owners = torch.from_numpy(pool.rows).to(state.device)
            return largest_by_group(state[pool.columns], owners, pool.shape[0])

        return ops.apply(largest, x)
