"""The one Graph type, for node tasks and for datasets of many graphs."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.adjacency import Adjacency

UNLABELLED = -1


@dataclass(frozen=True, eq=False)
class Split:
    """Indices of nodes, or of graphs in a graph task."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes 0..N-1 and their arcs. A dataset of many graphs is their disjoint union.

    It holds NumPy arrays only, so that it needs no torch. Change one with `dataclasses.replace`.
    """

    num_nodes: int
    # int64 [2, A], source to target: what a model runs on. An undirected edge is two arcs.
    edge_index: np.ndarray
    name: str = "graph"
    features: np.ndarray | None = None  # float32 [N, F]
    labels: np.ndarray | None = None  # int64 classes from 0, [N] or one a graph
    task: Literal["node", "graph"] = "node"
    score: Literal["accuracy", "roc_auc"] = "accuracy"
    splits: tuple[Split, ...] = ()
    graph_index: np.ndarray | None = None  # int64 [N], ascending: the graph that each node is in
    node_names: np.ndarray | None = None  # [N], the user's names where they are not 0..N-1
    class_names: tuple[str, ...] | None = None
    edge_weight: np.ndarray | None = None  # float32 [A]
    edge_attr: np.ndarray | None = None  # [A, K]
    # What was read and what was changed, as sentences for the report.
    notes: tuple[str, ...] = ()

    # A dataset's published training set-up, by the names of the training settings.
    setup: Mapping[str, Any] = field(default_factory=dict)
    # bool [N]: where a graph's label is read at one of its nodes, and not from all of them.
    is_root: np.ndarray | None = None

    # Rewiring that an edge list alone cannot express.
    is_virtual: np.ndarray | None = None  # bool [N]: nodes that rewiring added
    alternate_edge_index: np.ndarray | None = None  # the arcs of every second step
    fully_adjacent_last: bool = False  # the last step joins all the nodes of each graph
    fully_adjacent_by_component: bool = False  # or rather those of each component
    propagates_weights: bool = False  # built-in models use `edge_weight`

    def __post_init__(self) -> None:
        """Compiled loops trust these arrays, so a hand-made graph has to be checked here."""
        for name in ("edge_index", "alternate_edge_index"):
            if (arcs := getattr(self, name)) is not None:
                object.__setattr__(self, name, _checked_arcs(name, arcs, self.num_nodes))
        for name in ("features", "graph_index", "is_root", "is_virtual"):
            if (rows := getattr(self, name)) is not None and len(rows) != self.num_nodes:
                raise InputError(
                    f"{name} has {len(rows):,} rows for {self.num_nodes:,} nodes. Give one a node."
                )

    @cached_property
    def adjacency(self) -> Adjacency:
        return Adjacency.from_arcs(self.edge_index, self.num_nodes)

    @cached_property
    def graph_starts(self) -> np.ndarray:
        """Graph g holds the nodes `graph_starts[g]` up to `graph_starts[g + 1]`."""
        if self.graph_index is None:
            return np.array([0, self.num_nodes])
        return np.concatenate([[0], np.cumsum(np.bincount(self.graph_index))])

    @cached_property
    def graph_of_node(self) -> np.ndarray:
        return np.zeros(self.num_nodes, np.int64) if self.graph_index is None else self.graph_index

    @property
    def num_graphs(self) -> int:
        return len(self.graph_starts) - 1

    @property
    def num_classes(self) -> int:
        return 0 if self.labels is None else int(self.labels.max(initial=UNLABELLED)) + 1

    def names_of(self, nodes: np.ndarray) -> list[Any]:
        return list((nodes if self.node_names is None else self.node_names[nodes]).tolist())

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that training depends on. Stored results hold it: never change it."""
        parts = {
            "edge_index": self.edge_index,
            "features": self.features,
            "labels": self.labels,
            "graph_index": self.graph_index,
            "edge_weight": self.edge_weight,
            "edge_attr": self.edge_attr,
            "is_root": self.is_root,
            "is_virtual": self.is_virtual,
            "alternate_edge_index": self.alternate_edge_index,
        }
        for number, split in enumerate(self.splits):
            parts |= {f"{part} {number}": items for part, items in vars(split).items()}
        flags = (self.task, self.score, self.fully_adjacent_last, self.propagates_weights)
        scope = ("by component",) if self.fully_adjacent_by_component else ()
        digest = hashlib.sha256(repr((int(self.num_nodes), *flags, *scope)).encode())
        for name, array in parts.items():
            if array is not None:
                digest.update(f"{name}{array.shape}".encode())
                kind = "<f4" if array.dtype.kind == "f" else "<i8"
                digest.update(np.ascontiguousarray(array, kind).data)
        return digest.hexdigest()


def _checked_arcs(name: str, given: Any, num_nodes: int) -> np.ndarray:
    arcs = np.asarray(given)
    if arcs.ndim != 2 or len(arcs) != 2 or (arcs.size and arcs.dtype.kind not in "iu"):
        raise InputError(f"{name} is {arcs.dtype} {list(arcs.shape)}. Give whole numbers, [2, A].")
    arcs = arcs.astype(np.int64, copy=False)
    # Seen as unsigned, a negative id is larger than any node's.
    if arcs.size and arcs.view(np.uint64).max() >= num_nodes:
        raise InputError(f"{name} names a node outside 0 to {num_nodes - 1}. Raise num_nodes.")
    return arcs
