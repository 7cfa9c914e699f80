"""Rewiring as a PyG transform."""

from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.edge_sets import contains, edge_keys
from oversmooth_cli.graphs.graph import UNLABELLED, Graph
from oversmooth_cli.graphs.values import to_numpy
from oversmooth_cli.rewiring.apply import parse_method


class Rewire(BaseTransform):
    """`Rewire("sdrf:steps=100")(data)`, or a dataset's `pre_transform`.

    It sets `edge_index` and `edge_added`, and carries other attributes along with zeros for what
    is new. `digl` sets `edge_weight`, `egp` sets `alternate_edge_index`, `virtual-node` sets
    `is_virtual`, and `fully-adjacent` sets `fully_adjacent_last`.
    """

    def __init__(self, method: str, seed: int = 0) -> None:
        self.method, self.seed = method, seed
        self._rewire = parse_method(method)

    def __repr__(self) -> str:
        return f"Rewire({self.method!r}, seed={self.seed})"

    def forward(self, data: Any) -> Data:
        if not isinstance(data, Data) or data.edge_index is None:
            raise InputError("Rewire takes a Data with an edge_index. See data.to_homogeneous().")
        graph = _structure_of(data)
        rewired = self._rewire(graph, self.seed)
        node_keys = [key for key in data.node_attrs() if _is_own(data, key)]
        for key in [key for key in data.edge_attrs() if _is_own(data, key)]:
            # Arcs that a method replaced have no origin, and the attribute goes with them.
            origin = None if rewired.edge_attr is None else rewired.edge_attr[:, 0] - 1
            data[key] = None if origin is None else _gathered(data, key, origin, 0)
        if rewired.is_virtual is not None:
            origin = np.where(rewired.is_virtual, -1, np.cumsum(~rewired.is_virtual) - 1)
            for key in node_keys:
                data[key] = _gathered(data, key, origin, UNLABELLED if key == "y" else 0)
            data.num_nodes = rewired.num_nodes
        _set_structure(data, graph, rewired)
        return data


def _is_own(data: Data, key: str) -> bool:
    """PyG goes by length alone, but `edge_label` and its like belong to an index of their own."""
    return "index" not in key and f"{key}_index" not in data


def _structure_of(data: Data) -> Graph:
    """Each arc carries its number from 1 as its attribute, which shows where it ends up."""
    arcs, weight, batch = to_numpy(data.edge_index), data.edge_weight, data.batch
    return Graph(
        data.num_nodes,
        arcs.astype(np.int64),
        graph_index=None if batch is None else to_numpy(batch),
        edge_weight=None if weight is None else to_numpy(weight),
        edge_attr=np.arange(1, arcs.shape[1] + 1)[:, None],
    )


def _gathered(data: Data, key: str, origin: np.ndarray, blank: int) -> Any:
    """Item `origin[i]` of an attribute at place i, and a blank where that is -1."""
    value = data[key]
    if isinstance(value, list | tuple):
        return [value[item] if item >= 0 else None for item in origin]
    axis = data.__cat_dim__(key, value)
    if isinstance(value, np.ndarray):
        widths = [(0, int(dim == axis % value.ndim)) for dim in range(value.ndim)]
        return np.pad(value, widths).take(origin, axis)
    value = value.movedim(axis, 0)
    filler = value.new_full((1, *value.shape[1:]), blank if value.dtype != torch.bool else 0)
    return torch.cat([value, filler])[torch.from_numpy(origin)].movedim(0, axis)


def _set_structure(data: Data, graph: Graph, rewired: Graph) -> None:
    old = graph.adjacency.edges
    if rewired.is_virtual is not None:
        old = np.flatnonzero(~rewired.is_virtual)[old]
    source, target = rewired.edge_index
    arrays = {
        "edge_index": rewired.edge_index,
        "edge_added": ~contains(edge_keys(old), edge_keys(rewired.edge_index)) & (source != target),
        "edge_weight": rewired.edge_weight,
        "alternate_edge_index": rewired.alternate_edge_index,
        "is_virtual": rewired.is_virtual,
        "batch": rewired.graph_index,
        "ptr": rewired.graph_starts if "ptr" in data else None,
    }
    device = data.edge_index.device
    for key, array in arrays.items():
        if array is not None:
            value = torch.tensor(array, device=device)
            is_marked = key in ("edge_added", "is_virtual") and key in data
            data[key] = value | data[key] if is_marked else value
    if rewired.fully_adjacent_last:
        data.fully_adjacent_last = True
        data.fully_adjacent_by_component = rewired.fully_adjacent_by_component
    if rewired.propagates_weights:
        data.propagates_weights = True
