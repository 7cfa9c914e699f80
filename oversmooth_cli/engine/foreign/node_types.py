"""A heterogeneous graph as one Graph for each node type."""

import copy
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from oversmooth_cli.engine.foreign.arguments import is_heterogeneous
from oversmooth_cli.engine.foreign.constants import fingerprint
from oversmooth_cli.engine.foreign.user_data import arcs_of, graph_of
from oversmooth_cli.graphs.building import chain
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.load import load_graph

_KEPT = ("y", "train_mask", "val_mask", "test_mask")


def graphs_by_type(data: Any) -> dict[str | None, Graph]:
    """A graph of one type is under the key None."""
    if not is_heterogeneous(data):
        return {None: graph_of(data)}
    matrices = data.collect("adj_t", allow_empty=True)
    indices = {relation: arcs_of(matrix) for relation, matrix in matrices.items()}
    indices |= data.collect("edge_index", allow_empty=True)
    arcs = {relation: index.cpu().numpy() for relation, index in indices.items()}
    return {node_type: _graph_of(data, node_type, arcs) for node_type in data.node_types}


def main_graph(graphs: Mapping[str | None, Graph]) -> Graph:
    """The labelled type is the one that the model is for."""
    return max(graphs.values(), key=lambda graph: (graph.labels is not None, graph.num_nodes))


def target_types(data: Any) -> dict[Hashable, str | None]:
    """The node type that each row of each edge index refers to, by that row's fingerprint."""
    found: dict[Hashable, str | None] = {}
    for (source, _, target), index in data.collect("edge_index", allow_empty=True).items():
        for row, node_type in zip(index, (source, target), strict=True):
            key = fingerprint(row)
            found[key] = node_type if found.get(key, node_type) == node_type else None
    return found


def tied_relations(data: Any) -> list[tuple[str, str, str]]:
    """Those from node i of one type to node i of another, in which a trace would see no hop."""
    indices = data.collect("edge_index", allow_empty=True) if is_heterogeneous(data) else {}
    return [
        relation
        for relation, index in indices.items()
        if relation[0] != relation[2] and index.numel() and index[0].equal(index[1])
    ]


def untied(data: Any) -> Any:
    """A copy to trace on, with the same shapes, in which each end of those has its own order."""
    data = copy.copy(data)
    for number, relation in enumerate(tied_relations(data)):
        ends = data[relation].edge_index[0]
        data[relation].edge_index = torch.stack([ends.roll(2 * number + end) for end in (1, 2)])
    return data


def _graph_of(data: Any, node_type: str, arcs: dict[tuple[str, str, str], np.ndarray]) -> Graph:
    own = [index for (source, _, target), index in arcs.items() if source == target == node_type]
    if own:
        how = "the edges among them"
    else:
        how = "links between those that share a neighbour, since no edge joins two of them"
        own = [
            _sharing_a_neighbour(index if source == node_type else index[::-1])
            for (source, _, target), index in arcs.items()
            if node_type in (source, target)
        ]
    store = data[node_type]
    edge_index = np.concatenate([np.empty((2, 0), np.int64), *own], axis=1)
    plain = {key: store[key] for key in _KEPT if key in store}
    plain |= {"edge_index": edge_index, "num_nodes": store.num_nodes}
    if not (edge_index[0] != edge_index[1]).any():
        return Graph(store.num_nodes, edge_index, name=node_type)
    note = f"The {store.num_nodes:,} {node_type} nodes are measured on {how}."
    return replace(load_graph(plain), name=node_type, notes=(note,))


def _sharing_a_neighbour(arcs: np.ndarray) -> np.ndarray:
    """A path through each neighbour's nodes: connected as all their pairs are, in linear space."""
    nodes, neighbours = arcs[:, np.lexsort(arcs)]
    return chain(nodes)[:, neighbours[:-1] == neighbours[1:]]
