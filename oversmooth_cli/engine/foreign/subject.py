"""A user's model as a Subject."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from oversmooth_cli.engine.foreign.adjacency import AdjacencyForm
from oversmooth_cli.engine.foreign.arguments import is_heterogeneous, is_pyg_data
from oversmooth_cli.engine.foreign.calling import explicit_call, prepare_call, unwrap
from oversmooth_cli.engine.foreign.following import PathChangedError, Replay
from oversmooth_cli.engine.foreign.isolation import kept_random_state
from oversmooth_cli.engine.foreign.named_layers import Census, attach, choose_layers
from oversmooth_cli.engine.foreign.node_types import (
    graphs_by_type,
    main_graph,
    target_types,
    tied_relations,
    untied,
)
from oversmooth_cli.engine.foreign.passes import Pass, by_node_type, open_pass, trace
from oversmooth_cli.engine.foreign.plan import NoStepError, Plan, Reading, make_plan
from oversmooth_cli.engine.foreign.rules import NodeSets
from oversmooth_cli.engine.subject import LayerState, Observer
from oversmooth_cli.engine.trained import largest_singular_value
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.features import with_default_features
from oversmooth_cli.graphs.graph import Graph

# Past this many nodes and arcs, the pass that finds the layers skips the arithmetic.
LARGE_GRAPH = 100_000


class ForeignSubject:
    """`data` is a Graph or a PyG object. `args` are `forward`'s arguments, if not to be inferred.

    The model is never changed, and each run uses the weights that it has then.
    """

    def __init__(
        self,
        model: nn.Module,
        data: Any,
        *,
        layers: str | Iterable[str] | None = None,
        adjacency: str | None = None,
        args: Any = None,
        seed: int = 0,
    ) -> None:
        self._seed, self._is_inferred = seed, args is None
        self._graphs = graphs_by_type(data)
        self.graph = main_graph(self._graphs)
        self._nodes = _node_sets(data, self._graphs)
        self._is_lazy = is_lazy(model := checked_model(model))
        model = copy.deepcopy(model) if self._is_lazy else model
        self._source = data if is_pyg_data(data) else self.graph
        with torch.inference_mode(False), kept_random_state(seed):
            if args is None:
                call = prepare_call(model, self._source, adjacency)
            else:
                call = explicit_call(model, args, self.graph.num_nodes)
            if self._is_lazy:
                model.eval()
                call.invoke(Tensor.clone)
        self._call = replace(call, num_classes=self.graph.num_classes)
        if self._call.features is not None and args is None and not is_pyg_data(data):
            self.graph = self._graphs[None] = with_default_features(self.graph)
        self._layers = None if layers is None else choose_layers(model, layers)

    @property
    def features(self) -> Any:
        """A model that takes no features has its tables of node embeddings in their place."""
        tables = {name: self._call.model.get_parameter(name).detach() for name in self._tables}
        if not tables:
            return {} if self._call.features is None else self._call.features
        if None not in self._graphs:
            return by_node_type(self._call.features) | tables
        return tables if len(tables) > 1 else next(iter(tables.values()))

    @property
    def operator(self) -> str | None:
        return self._plan.operator if isinstance(self._plan, Plan) else None

    @property
    def adjacency(self) -> AdjacencyForm | None:
        """The matrix that was built for the model, if it takes one."""
        return self._call.adjacency

    @property
    def carries_own_state(self) -> bool | None:
        return self._plan.carries_own_state if isinstance(self._plan, Plan) else None

    @property
    def notes(self) -> list[str]:
        return list(self._notes())

    def parameters(self) -> Iterable[Tensor]:
        return self._call.model.parameters()

    def graph_of(self, node_type: str | None) -> Graph:
        return self._graphs[node_type]

    def run(self, features: Any = None, observe: Observer | None = None) -> Any:
        """The prediction; for a heterogeneous model that returns one, a dictionary by node type."""
        wants_gradients = torch.is_grad_enabled()
        with torch.inference_mode(False), torch.set_grad_enabled(wants_gradients):
            if observe is None:
                with self._open(features) as opened:
                    returned = opened.run()
            elif self._layers is not None:
                returned = self._run_named(features, observe)
            else:
                returned = self._run_planned(features, observe)
        if None not in self._graphs and isinstance(returned, Mapping):
            return returned
        return self._call.prediction(returned)

    def run_with(self, matrix: str) -> Tensor:
        """The prediction when `adj` is that one of the adjacency matrices."""
        assert self.adjacency is not None
        with torch.inference_mode(False), torch.no_grad():
            call = self._call.on(self._source, replace(self.adjacency, values=matrix))
            with open_pass(call, self._nodes, self._seed) as opened:
                return call.prediction(opened.run())

    @cached_property
    def _plan(self) -> Plan | NoStepError:
        size = sum(g.num_nodes + g.edge_index.shape[1] for g in self._graphs.values())
        call, nodes, source = self._call, self._nodes, self._source
        with torch.inference_mode(False):
            if tied_relations(source) and self._is_inferred:
                source = untied(source)
                call, nodes = call.on(source), _node_sets(source, self._graphs)
            if tied := tied_relations(source):
                return NoStepError(f"the two ends of {tied[0]} cannot be told apart")
            flow = trace(call, nodes, self._seed, size > LARGE_GRAPH)
        try:
            return make_plan(flow, self._graphs, len(by_node_type(self._call.features)))
        except NoStepError as reason:
            return reason

    @property
    def _tables(self) -> list[str]:
        return self._plan.tables if isinstance(self._plan, Plan) else []

    def _open(self, features: Any) -> AbstractContextManager[Pass]:
        tables: Any = None
        if features is not None and self._tables:
            given = features if isinstance(features, Mapping) else {self._tables[0]: features}
            tables = {name: given[name] for name in self._tables}
            features = {key: value for key, value in given.items() if key not in tables}
        return open_pass(self._call, self._nodes, self._seed, features, tables)

    def _run_planned(self, features: Any, observe: Observer) -> Any:
        plan = self._plan
        if not isinstance(plan, Plan):
            raise InputError(self._no_step_message(plan))
        weights: dict[int, Tensor] = {}
        wanted: dict[int, Callable[[Tensor], None]] = {
            number: partial(weights.__setitem__, number)
            for reading in plan.readings
            for number in reading.weights
        }
        wanted |= {r.number: partial(_hand_over, r, weights, observe) for r in plan.readings}
        try:
            with self._open(features) as opened:
                with Replay((s.tensor for s in opened.sources), plan.expected, wanted) as replay:
                    returned = opened.run()
                replay.finish()
        except PathChangedError:
            del self._plan
            raise PathChangedError(
                f"{self._call.text} took another path than on the call before, so its layers "
                "cannot be told by their place. Name the modules to read with --layers."
            ) from None
        return returned

    def _run_named(self, features: Any, observe: Observer) -> Any:
        assert self._layers is not None
        rows, counts = self._named_rows, Counter[str | None]()

        def receive(name: str, node_type: str | None, state: Tensor) -> None:
            counts[node_type] += 1
            is_logits = state.shape[1] in (1, self._graphs[node_type].num_classes)
            is_output = counts[node_type] == rows[node_type] and is_logits
            observe(LayerState(counts[node_type], name, state, None, is_output, node_type))

        with self._open(features) as opened:
            for tensor, axis, node_type, _ in opened.sources[
                : len(by_node_type(self._call.features))
            ]:
                if tensor.is_floating_point() and node_type in rows:
                    observe(
                        LayerState(0, "input", _as_rows(tensor, axis or 0), node_type=node_type)
                    )
            attach(self._call.model, self._layers, self._nodes.sizes, receive)
            return opened.run()

    @cached_property
    def _named_rows(self) -> Counter[str | None]:
        assert self._layers is not None
        census = self._census(self._layers)
        if silent := [name for name in self._layers if name not in census.calls]:
            raise InputError(
                f"--layers {silent[0]} is never called, or gives no row for each node. "
                + self._candidates()
            )
        return census.rows

    def _census(self, names: Iterable[str]) -> Census:
        census = Census()
        with torch.no_grad(), self._open(None) as opened:
            attach(self._call.model, names, self._nodes.sizes, census)
            opened.run()
        return census

    def _candidates(self) -> str:
        listing = self._census(n for n, _ in self._call.model.named_modules() if n).listing()
        if not listing:
            return "None of its modules gives a row for each node: save the states as embeddings."
        return f"These modules give a row for each node: {listing}."

    def _no_step_message(self, reason: NoStepError) -> str:
        return (
            f"Found no message-passing step in {self._call.text}: {reason}. "
            f"Name the modules to read with --layers. {self._candidates()}"
        )

    def _notes(self) -> Iterator[str]:
        for graph in self._graphs.values():
            yield from graph.notes
        yield f"The model was called as {self._call.text}, in evaluation mode."
        if self._is_lazy:
            yield "The model has lazy layers that have not run yet; a copy was initialised."
        if self._layers is None and isinstance(self._plan, Plan):
            yield from self._plan.notes


def _hand_over(
    reading: Reading, weights: Mapping[int, Tensor], observe: Observer, state: Tensor
) -> None:
    learned = [weights[number] for number in reading.weights]
    is_plain = learned and not any(bias.any() for bias in learned[1:])
    observe(
        LayerState(
            reading.layer,
            reading.source,
            _as_rows(state, reading.node_axis),
            partial(largest_singular_value, learned[0]) if is_plain else None,
            reading.is_output,
            reading.node_type,
        )
    )


def _as_rows(state: Tensor, node_axis: int) -> Tensor:
    if state.dim() == 2 and node_axis == 0:
        return state
    return state.movedim(node_axis, 0).reshape(state.shape[node_axis], -1)


def _node_sets(data: Any, graphs: Mapping[str | None, Graph]) -> NodeSets:
    sizes = {node_type: graph.num_nodes for node_type, graph in graphs.items()}
    if is_heterogeneous(data):
        return NodeSets(sizes, [store.num_edges for store in data.edge_stores], target_types(data))
    return NodeSets(sizes, [graphs[None].edge_index.shape[1]])


def is_lazy(model: nn.Module) -> bool:
    return any(map(nn.parameter.is_lazy, model.parameters()))


def checked_model(model: nn.Module) -> nn.Module:
    if not isinstance(model, nn.Module):
        raise InputError(f"The model is a {type(model).__name__}. Give a torch.nn.Module.")
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise InputError(
            "The model is compiled with TorchScript, whose operations cannot be followed. "
            "Measure the module that it was scripted from."
        )
    return unwrap(model)
