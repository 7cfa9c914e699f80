"""Which values of a forward pass are the layers' states, and what else the pass shows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from oversmooth_cli.engine.foreign.flow import Flow, Kind, Rows, Use, Value, reachable
from oversmooth_cli.engine.foreign.operations import GATHERS
from oversmooth_cli.engine.foreign.propagation import Operators
from oversmooth_cli.engine.foreign.steps import Step, StepFinder, aggregations
from oversmooth_cli.graphs.graph import Graph


class NoStepError(Exception):
    """Its text says why no message-passing step could be found."""


@dataclass(frozen=True)
class Reading:
    """One row of the table: the number of the value to read, and what it is."""

    number: int
    layer: int
    source: str
    node_axis: int = 0
    node_type: str | None = None
    is_output: bool = False
    # The numbers of W and then of any biases, if the step is σ(P X W + b).
    weights: tuple[int, ...] = ()


@dataclass(frozen=True)
class Plan:
    readings: list[Reading]
    # The name and shape of every value, by which a later pass is checked.
    expected: list[tuple[str, tuple[int, ...]]]
    operator: str | None
    # The parameters that stand where the features would, in a model that takes none.
    tables: list[str]
    # Whether some step takes a node's own state around its aggregation.
    carries_own_state: bool
    notes: list[str]


def make_plan(flow: Flow, graphs: Mapping[str | None, Graph], num_inputs: int) -> Plan:
    """The first `num_inputs` values are the features, one for each node type that has them."""
    is_typed = None not in graphs
    mixes = aggregations(flow, is_typed)
    _check_followed(flow, mixes)
    finder = StepFinder(flow, mixes)
    found = finder.steps()
    readings, operators, tables = [], set(), []
    for node_type, graph in graphs.items():
        if not (steps := found.get(node_type)):
            continue
        own = Operators(graph)
        start, learned = _input(flow.values[:num_inputs], steps[0], graph, node_type, finder)
        tables += learned
        if start is not None:
            source = "input" if start.number < num_inputs else _input_name(start)
            readings.append(Reading(start.number, 0, source, start.node_axis, node_type))
        for step in steps:
            before = step.previous or start
            weights = own.weights_of(step, before) if before and not is_typed else []
            readings.append(
                Reading(
                    step.state.number,
                    step.state.depth,
                    step.source,
                    step.state.node_axis,
                    node_type,
                    is_output=step is steps[-1] and _is_logits(step.state, before, graph),
                    weights=tuple(weight.number for weight in weights),
                )
            )
            operators.add(own.of(step))
    if not readings:
        raise NoStepError("its aggregations lead to nodes whose type cannot be told")
    return Plan(
        readings,
        expected=[(value.name, value.shape) for value in flow.values],
        operator=operators.pop() if len(operators) == 1 else None,
        tables=tables,
        carries_own_state=any(_is_bypassed(step) for steps in found.values() for step in steps),
        notes=list(_notes(flow, found, is_typed)),
    )


def _check_followed(flow: Flow, mixes: list[Value]) -> None:
    dead = [v for v in flow.values if v.kind is Kind.MIX and v.use is Use.DEAD and v not in mixes]
    reappears = bool(dead) and any(
        value.use is Use.LIVE
        and value.kind is Kind.LINEAR
        and value.node_axes
        and not value.signals
        for value in flow.values[dead[0].number :]
    )
    if reappears or (dead and not mixes):
        raise NoStepError(
            "what it aggregates does not reach its output through torch operations "
            "(NumPy, TorchScript and compiled extensions cannot be followed)"
        )
    if not mixes:
        raise NoStepError("no torch operation in it gives a node what its neighbours hold")


def _input(
    features: list[Value], first: Step, graph: Graph, node_type: str | None, finder: StepFinder
) -> tuple[Value | None, list[str]]:
    """Layer 0, and the names of the parameters that it is made of where there are no features."""
    behind = reachable(first.state, lambda value: value.carried, lambda value: True)
    given = next((value for value in features if value.node_type == node_type), None)
    is_used = given is not None and bool(given.consumers)
    if given is not None and is_used and given.is_float:
        return given, []
    vectors = [
        value
        for value in behind
        if value.is_float
        and value.depth == 0
        and (value.is_state or (value.kind is Kind.SOURCE and not is_used and _is_table(value)))
        and value.shape[value.node_axis] == graph.num_nodes
        and value.node_type in (node_type, None)
    ]
    if not vectors:
        return None, []
    start = finder.encoded(vectors[0]) if vectors[0].is_state else vectors[0]
    made_of = reachable(start, lambda value: value.carried, lambda value: True)
    tables = [value.parameter for value in made_of if value.parameter and len(value.shape) == 2]
    return start, [] if is_used else tables


def _is_table(value: Value) -> bool:
    """A parameter whose rows are the nodes', and not a weight that happens to have as many."""
    return len(value.shape) == 2 and any(
        user.kind is not Kind.LINEAR or not user.signals for user in value.consumers
    )


def _input_name(value: Value) -> str:
    modules = [site.module for site in value.stack if site.module]
    return value.parameter or (modules[0] if modules else "input")


def _is_bypassed(step: Step) -> bool:
    after_mixing = reachable(
        step.state, lambda v: () if v.kind is Kind.MIX else v.signals, lambda v: v.is_state
    )
    return any(value.depth < step.state.depth for value in after_mixing)


def _is_logits(state: Value, previous: Value | None, graph: Graph) -> bool:
    """Nothing learned follows it, and it has a column for each class."""
    after = reachable(state, lambda value: value.consumers, lambda v: v.use is Use.LIVE)[1:]
    if state.use is not Use.LIVE or any(v.kind in (Kind.LINEAR, Kind.JOIN) for v in after):
        return False
    if any(value.kind is Kind.SOFTMAX for value in after):
        return True
    if any(value.kind is Kind.MERGE and value.rows is Rows.EDGES for value in after):
        return False  # a link decoder compares embeddings
    if graph.num_classes:
        return state.width in (1, graph.num_classes)
    return previous is not None and state.width < previous.width


def _notes(flow: Flow, found: Mapping[str | None, list[Step]], is_typed: bool) -> Iterator[str]:
    branching = [step for steps in found.values() for step in steps if step.has_branches]
    if branching:
        yield (
            f"The model has parallel branches, first at layer {branching[0].state.depth}. "
            "One is measured, as the source column shows; read another with --layers."
        )
    if is_typed and None in found:
        yield "Some steps were left out: two node types of one size could not be told apart."
    if not is_typed and any(map(_is_coarse_step, flow.values)):
        yield "Steps on a coarsened graph, after pooling dropped or merged nodes, are not measured."
    if flow.drops_out:
        yield (
            "The model applies dropout in evaluation mode, so its states are random. "
            "Pass training=self.training to F.dropout."
        )


def _is_coarse_step(value: Value) -> bool:
    """A scatter among a subset of the nodes, of messages that were gathered from that subset."""
    if not (value.kind is Kind.SCATTER and value.rows is Rows.EDGES and value.use is Use.LIVE):
        return False
    behind = reachable(value, lambda each: each.carried, lambda each: each.rows is Rows.EDGES)
    return any(
        each.name in GATHERS and each.kind is not Kind.GATHER and each.size > each.carried[0].size
        for each in behind
    )
