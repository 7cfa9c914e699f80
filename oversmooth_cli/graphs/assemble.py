"""From the arcs that a source lists to a Graph, with notes on what was changed."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.arcs import arc_keys, arcs_of, starts_run
from oversmooth_cli.graphs.building import check_size
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.source import Source


@dataclass(frozen=True, kw_only=True)
class DirectionOptions:
    directed: bool | None = None


@dataclass(frozen=True)
class Direction:
    """Arcs stay as they are only where the user or the source says that they are directed."""

    source: Source | None
    chosen: bool | None = None
    declared: bool | None = None

    @property
    def is_directed(self) -> bool:
        return bool(self.declared if self.chosen is None else self.chosen)

    def hint(self, option: str, effect: str) -> str:
        if self.source is None or self.chosen is not None:
            return ""
        return f" The option :{option} after the path {effect}."


def noted(graph: Graph, *notes: str) -> Graph:
    return replace(graph, notes=(*graph.notes, *notes)) if notes else graph


def all_names(graph: Graph) -> np.ndarray:
    return np.arange(graph.num_nodes) if graph.node_names is None else graph.node_names


def name_array(names: Iterable[Any]) -> np.ndarray:
    """Integers if every name is plainly one, and otherwise text."""
    texts = [str(name) for name in names]
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in texts):
        return np.array(list(map(int, texts)), dtype=np.int64)
    return np.array(texts, dtype=object)


def check_distinct(names: Sequence[Any], what: str) -> None:
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise InputError(f"{what} has several nodes called {repeated!r}. Rename them.")


def unless_positions(names: np.ndarray) -> np.ndarray | None:
    """Names as a Graph holds them."""
    is_plain = names.dtype.kind == "i" and np.array_equal(names, np.arange(len(names)))
    return None if is_plain else names


def assemble(
    nodes: np.ndarray | int,
    arcs: Sequence[np.ndarray] | np.ndarray,
    direction: Direction,
    weights: np.ndarray | None = None,
    attributes: np.ndarray | None = None,
) -> Graph:
    """`nodes` are names or a count. An undirected graph loses its loops and repeats."""
    names, count = (
        (None, nodes) if isinstance(nodes, int) else (unless_positions(nodes), len(nodes))
    )
    source, target = arcs
    check_size(count, len(source))
    if direction.is_directed:
        edge_index = np.ascontiguousarray(arcs, dtype=np.int64)
        notes = _describe_arcs(source, target, direction)
    else:
        has_values = weights is not None or attributes is not None
        edge_index, rows, notes = _symmetrise(source, target, direction, has_values)
        weights, attributes = (None if one is None else one[rows] for one in (weights, attributes))
    if weights is not None:
        if missing := np.count_nonzero(~np.isfinite(weights)):
            weights = np.where(np.isfinite(weights), weights, 1)
            notes.append(f"Arcs without a finite weight were given 1: {missing:,}.")
        weights = weights.astype(np.float32, copy=False)
    return Graph(
        count,
        edge_index,
        node_names=names,
        edge_weight=weights,
        edge_attr=attributes,
        notes=tuple(notes),
    )


def _marked_keys(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The edge of each arc that is no loop, and in the last bit which way the arc points."""
    source, target = source.astype(np.int32, copy=False), target.astype(np.int32, copy=False)
    keys = arc_keys(np.minimum(source, target), np.maximum(source, target))
    keys <<= 1
    keys |= source > target
    return keys[source != target]


def _count(marked: np.ndarray) -> tuple[np.ndarray, int, int]:
    """The sorted edges, the repeated arcs, and the one-way edges. It overwrites `marked`."""
    marked.sort()
    arcs = int(np.count_nonzero(starts_run(marked)))
    marked >>= 1
    edges = marked[starts_run(marked)]
    return edges, len(marked) - arcs, 2 * len(edges) - arcs


def _describe_arcs(source: np.ndarray, target: np.ndarray, direction: Direction) -> list[str]:
    edges, repeats, one_way = _count(_marked_keys(source, target))
    loops = np.count_nonzero(source == target)
    counts = {"one-way edges": one_way, "repeats": repeats, "self-loops": loops}
    found = ", ".join(f"{name}: {count:,}" for name, count in counts.items() if count)
    if not found:
        return []
    note = (
        f"Models run on the arcs as given ({found}). "
        "Metrics and curvature read the graph as simple and undirected."
    )
    if one_way == len(edges) > 0:
        note += " No arc has its reverse, so messages pass one way only."
    return [note + (direction.hint("directed=false", "adds the reverses") if one_way else "")]


def _symmetrise(
    source: np.ndarray, target: np.ndarray, direction: Direction, wants_rows: bool
) -> tuple[np.ndarray, np.ndarray | None, list[str]]:
    """Both arcs of each edge, sorted, and for each the first row that listed the edge."""
    marked = _marked_keys(source, target)
    order = np.argsort(marked) if wants_rows else None
    edges, repeats, one_way = _count(marked)
    rows = None
    if order is not None:
        first = np.minimum.reduceat(order, np.flatnonzero(starts_run(marked)))
        rows = np.flatnonzero(source != target)[first]
    del marked, order
    keys = np.concatenate([edges, edges])
    keys[len(edges) :] <<= 32
    edges >>= 32
    keys[len(edges) :] |= edges
    if rows is not None:
        rows = rows.take(np.argsort(keys), mode="wrap")
    keys.sort()
    notes = []
    if loops := np.count_nonzero(source == target):
        notes.append(f"Self-loops dropped: {loops:,}.")
    if repeats:
        kept = ", each keeping its first row's values" if wants_rows else ""
        notes.append(f"Repeated edges merged{kept}: {repeats:,}.")
    if one_way and direction.declared is not False:
        notes.append(
            f"Direction ignored: {one_way:,} of {len(edges):,} edges are listed one way, and now "
            f"run both ways.{direction.hint('directed=true', 'keeps the arcs as listed')}"
        )
    return arcs_of(keys), rows, notes
