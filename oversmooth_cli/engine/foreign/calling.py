"""Calling a user's `forward` as it is written."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor, nn

from oversmooth_cli.engine.foreign.adjacency import (
    MATRICES,
    AdjacencyForm,
    MatrixUse,
    MatrixWatcher,
    adjacency_matrix,
)
from oversmooth_cli.engine.foreign.arguments import (
    as_data,
    is_pyg_data,
    map_tensors,
    offered_by,
    stand_in,
    tensors_in,
)
from oversmooth_cli.engine.foreign.caches import Caches
from oversmooth_cli.engine.foreign.isolation import GRAPH_CACHE, isolated
from oversmooth_cli.engine.foreign.signatures import choose_roles, parameters_of
from oversmooth_cli.engine.foreign.user_code import user_code
from oversmooth_cli.errors import InputError
from oversmooth_cli.registry import choose

_CALL_REMEDY = (
    "Check that the graph is the one that the model was written for. In Python, "
    "measure(model, data, args=(...)) passes the arguments of your choice."
)


@dataclass(frozen=True)
class Call:
    """A model with the arguments that its `forward` takes on one graph."""

    model: nn.Module
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    # The node features among the arguments: a tensor, one for each node type, or None.
    features: Any
    text: str
    adjacency: AdjacencyForm | None = None
    num_classes: int = 0
    caches: Caches = field(default_factory=Caches, compare=False)
    # What PyG's `cached=True` layers made of this very graph, which later passes need not redo.
    normalised: dict[nn.Module, Any] = field(default_factory=dict, compare=False)

    def __call__(self) -> Tensor:
        """The model's prediction, in whatever mode the model is in."""
        return self.prediction(self.invoke(lambda tensor: tensor))

    def invoke(self, change: Callable[[Tensor], Tensor]) -> Any:
        """All that the model returns, when `change` is applied to each tensor that it is given."""
        args, kwargs = map_tensors((self.args, self.kwargs), change)
        with user_code(f"Calling {self.text}", _CALL_REMEDY):
            return self.function(*args, **kwargs)

    @contextmanager
    def isolated(self, seed: int = 0) -> Iterator[None]:
        """The model as `isolation.isolated` gives it, with its hand-written caches empty too."""
        self.caches.find(self.model, lambda: self.invoke(Tensor.clone))
        with isolated(self.model, seed):
            self.caches.empty()
            for layer in self.normalised.keys() & set(self.model.modules()):
                setattr(layer, GRAPH_CACHE, self.normalised[layer])
            yield

    def prediction(self, returned: Any) -> Tensor:
        """Of several tensors, the one that is as wide as there are classes, or else the first."""
        if is_pyg_data(returned) and "x" in returned:
            returned = offered_by(returned)["x"]
        tensors = [tensor for tensor in tensors_in(returned) if tensor.is_floating_point()]
        if not tensors:
            raise InputError(
                f"{self.text} returned no floating-point tensor, but a {type(returned).__name__}. "
                "Have it return its scores or embeddings."
            )
        chosen = min(tensors, key=self._unlike_logits)
        return chosen[0] if chosen.dim() == 3 and len(chosen) == 1 else chosen

    def _unlike_logits(self, tensor: Tensor) -> tuple[bool, ...]:
        is_one_logit = self.num_classes == 2 and tensor.shape[1:] in ((), (1,))
        return tensor.dim() == 0, tensor.shape[-1:] != (self.num_classes,), not is_one_logit

    def on(self, source: Any, form: AdjacencyForm | None = None) -> "Call":
        """The same call on another graph, such as a mini-batch, or with another matrix."""
        call = _bind(self.model, source, form or self.adjacency)
        return replace(call, num_classes=self.num_classes, caches=self.caches)


def prepare_call(model: nn.Module, source: Any, adjacency: str | None = None) -> Call:
    """Bind `forward` to a Graph or a PyG object, on the model's device and in its precision.

    `adjacency` names the matrix for a `forward(x, adj)`: one of MATRICES.
    """
    values = adjacency and choose("adjacency", adjacency, MATRICES)
    call = _bind(model, source, AdjacencyForm(values or "raw"))
    if call.adjacency is not None:
        call = _with_working_adjacency(call, source, is_settled=bool(values))
    return replace(call, num_classes=getattr(source, "num_classes", 0))


def explicit_call(model: nn.Module, args: Any, num_nodes: int) -> Call:
    """A call with the user's own arguments: a tuple, or a dictionary of keywords."""
    args = (args,) if isinstance(args, Tensor) or is_pyg_data(args) else args
    positional, keywords = ((), dict(args)) if isinstance(args, Mapping) else (tuple(args), {})
    given = [*positional, *keywords.values()]
    candidates = [item.get("x") if is_pyg_data(item) else item for item in given]
    features = next((item for item in candidates if _could_be_features(item, num_nodes)), None)
    return Call(
        model, _entry(model), positional, keywords, features, f"{type(model).__name__}(...)"
    )


def unwrap(model: nn.Module) -> nn.Module:
    """The module inside `torch.compile` and the data-parallel wrappers."""
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrap(model.module)
    return unwrap(inner) if (inner := model._modules.get("_orig_mod")) is not None else model


def _could_be_features(item: Any, num_nodes: int) -> bool:
    if isinstance(item, dict):
        return all(isinstance(key, str) for key in item)
    return isinstance(item, Tensor) and item.dim() > 1 and num_nodes in (len(item), item.shape[-2])


def _entry(model: nn.Module) -> Callable[..., Any]:
    if type(model).forward is not nn.Module.forward or "forward" in vars(model):
        return model
    encode = getattr(model, "encode", None)
    if not callable(encode):
        raise InputError(
            f"{type(model).__name__} has no forward or encode method. "
            "Give it one, or pass the submodule that holds the network."
        )
    return encode


def _bind(model: nn.Module, source: Any, form: AdjacencyForm | None) -> Call:
    """Without `form`, an `adj` that the data does not hold is the `edge_index`."""
    function, convert = _entry(model), _conversion(model)
    source = map_tensors(source, convert)
    offered = map_tensors(offered_by(source), convert)
    parameters = parameters_of(function)
    # PyG's transforms and examples keep an edge's one weight in `edge_attr`.
    takes_attributes = any(parameter.name == "edge_attr" for parameter in parameters)
    held = offered.get("edge_attr")
    if getattr(held, "ndim", 0) == 1 and held.is_floating_point() and not takes_attributes:
        offered.setdefault("edge_weight", held)
    roles = choose_roles(type(model).__name__, parameters, offered)
    builds_adjacency = "adj" in roles.values() and not {"adj", "adj_t"} & offered.keys()

    def value_for(role: str) -> Any:
        if role == "data":
            return source if is_pyg_data(source) else as_data(offered)
        if role == "adj" and builds_adjacency:
            if form is None:
                return offered["edge_index"]
            with warnings.catch_warnings(action="ignore"):  # "CSR support is in beta"
                return convert(adjacency_matrix(offered, form))
        if role in offered:
            return offered[role]
        if role in ("adj", "edge_index"):
            return offered.get("adj_t", offered.get("adj"))
        return map_tensors(stand_in(role, offered), convert)

    given = {name: value_for(role) for name, role in roles.items()}
    in_order = takewhile(lambda p: p.name in given and p.kind is not p.KEYWORD_ONLY, parameters)
    positional = [parameter.name for parameter in in_order]
    return Call(
        model,
        function,
        args=tuple(given[name] for name in positional),
        kwargs={name: value for name, value in given.items() if name not in positional},
        features=offered.get("x") if {"x", "data"} & set(roles.values()) else None,
        text=f"{type(model).__name__}{'' if function is model else '.encode'}({', '.join(given)})",
        adjacency=form if builds_adjacency else None,
    )


def _conversion(model: nn.Module) -> Callable[[Tensor], Tensor]:
    like = next((p for p in model.parameters() if p.is_floating_point()), None)

    def convert(tensor: Tensor) -> Tensor:
        if like is None:
            return tensor
        return tensor.to(like.device, like.dtype if tensor.is_floating_point() else tensor.dtype)

    return convert


def _with_working_adjacency(call: Call, source: Any, is_settled: bool) -> Call:
    """Try the layouts, cheapest first, and see whether the model normalises the matrix itself."""
    assert call.adjacency is not None
    form = call.adjacency
    for layout in (torch.sparse_csr, torch.sparse_coo, torch.strided):
        call = _bind(call.model, source, replace(form, layout=layout))
        matrices = [t for t in tensors_in((call.args, call.kwargs)) if t is not call.features]
        matrix = next(t for t in matrices if t.dim() == 2 and len(t) == t.shape[1])
        watcher = MatrixWatcher(matrix)
        try:
            with call.isolated(), torch.no_grad(), watcher:
                call.invoke(lambda t, matrix=matrix: t if t is matrix else t.clone())  # type: ignore[misc]
        except InputError:
            if layout is not torch.strided:
                continue
            # Some call their edge_index `adj`.
            with suppress(InputError), (call := _bind(call.model, source, None)).isolated():
                call.invoke(Tensor.clone)
                return call
            raise
        if watcher.use is MatrixUse.NONE and layout is not torch.strided:
            continue  # it read a cache, which it could not fill again from this layout
        # Hand-written layers that only multiply by the matrix expect it normalised.
        values = "dad" if watcher.use is MatrixUse.MULTIPLIES and not is_settled else form.values
        return call.on(source, AdjacencyForm(values, layout, watcher.use))
    raise AssertionError
