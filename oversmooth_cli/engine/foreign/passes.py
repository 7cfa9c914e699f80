"""One forward pass of a user's model on copies of its inputs, and the tracing of one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from oversmooth_cli.engine.foreign.arguments import tensors_in
from oversmooth_cli.engine.foreign.calling import Call
from oversmooth_cli.engine.foreign.flow import Flow
from oversmooth_cli.engine.foreign.hollow import NeedsValuesError
from oversmooth_cli.engine.foreign.isolation import GRAPH_CACHE
from oversmooth_cli.engine.foreign.rules import NodeSets
from oversmooth_cli.engine.foreign.tracer import Source, Tracer
from oversmooth_cli.errors import InputError


@dataclass(frozen=True)
class Pass:
    call: Call
    copies: dict[int, Tensor]
    # The features come first, then other tensors with a row for each node, then the parameters.
    sources: list[Source]

    def run(self) -> Any:
        return self.call.invoke(lambda tensor: self.copies.get(id(tensor), tensor))


@contextmanager
def open_pass(
    call: Call,
    nodes: NodeSets,
    seed: int,
    features: Any = None,
    tables: Mapping[str, Tensor] | None = None,
) -> Iterator[Pass]:
    """`features` stands in for the input, and `tables` for the parameters of those names."""
    own = by_node_type(call.features)
    stand_ins = {id(own[key]): tensor for key, tensor in by_node_type(features).items()}
    given = {id(tensor): tensor for tensor in tensors_in((call.args, call.kwargs))}
    with call.isolated(seed):
        copies = {key: _copy(stand_ins.get(key), tensor) for key, tensor in given.items()}
        for name, table in (tables or {}).items():
            owner, _, attribute = name.rpartition(".")
            call.model.get_submodule(owner)._parameters[attribute] = table.clone()  # type: ignore[assignment]
        sources = [
            Source(copies[id(tensor)], _node_axis(tensor, nodes.sizes[key]), key)
            for key, tensor in own.items()
        ]
        others = (t for key, t in given.items() if all(key != id(x) for x in own.values()))
        sources += [Source(copies[id(t)], 0) for t in others if _is_node_data(t, nodes)]
        sources += [Source(p, name=name) for name, p in call.model.named_parameters()]
        yield Pass(call, copies, sources)


def by_node_type(features: Any) -> dict[str | None, Tensor]:
    if features is None:
        return {}
    return dict(features) if isinstance(features, Mapping) else {None: features}


def trace(call: Call, nodes: NodeSets, seed: int, is_large: bool) -> Flow:
    if is_large:
        # A real pass reports any error that is the model's own.
        with suppress(NeedsValuesError, InputError):
            return _trace(call, nodes, seed, is_hollow=True)
    return _trace(call, nodes, seed, is_hollow=False)


def _trace(call: Call, nodes: NodeSets, seed: int, is_hollow: bool) -> Flow:
    with torch.no_grad(), open_pass(call, nodes, seed) as opened:
        with Tracer(call.model, opened.sources, nodes, is_hollow) as tracer:
            returned = opened.run()
        outputs = list(filter(None, map(tracer.tag_of, tensors_in(returned))))
        for layer in call.model.modules():
            cache = getattr(layer, GRAPH_CACHE, None)
            if isinstance(cache, tuple) and not any(map(tracer.tag_of, tensors_in(cache))):
                call.normalised[layer] = cache
    return Flow(tracer.values, outputs, tracer.drops_out)


def _copy(stand_in: Tensor | None, tensor: Tensor) -> Tensor:
    """The model may write into what it is given."""
    if stand_in is not None:
        return stand_in.clone()
    # PyG's EdgeIndex caches inside itself, and takes other paths once it has.
    return getattr(tensor, "as_tensor", lambda: tensor)().detach().clone()


def _node_axis(features: Tensor, size: int) -> int:
    return features.shape.index(size) if size in features.shape else 0


def _is_node_data(tensor: Tensor, nodes: NodeSets) -> bool:
    """Positions or encodings, but not an adjacency matrix."""
    return (
        tensor.is_floating_point()
        and tensor.layout is torch.strided
        and tensor.dim() > 1
        and len(tensor) in nodes
        and tensor.shape[1] not in nodes
        and len(tensor) not in nodes.edge_counts
    )
