"""What a graph can offer to a `forward` method, under the names that people give its parameters."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oversmooth_cli.graphs.features import with_default_features
from oversmooth_cli.graphs.graph import Graph


def is_pyg_data(value: Any) -> bool:
    """Told without importing PyG."""
    return hasattr(type(value), "node_stores") and hasattr(type(value), "apply")


def is_heterogeneous(value: Any) -> bool:
    return is_pyg_data(value) and hasattr(type(value), "node_types")


def map_tensors(value: Any, change: Callable[[Tensor], Tensor]) -> Any:
    """A copy of the containers in `value`, PyG's included, with `change` applied to each tensor."""
    if isinstance(value, Tensor):
        return change(value)
    if is_pyg_data(value):
        return copy.copy(value).apply(change)
    if type(value) in (list, tuple):
        return type(value)(map_tensors(item, change) for item in value)
    if isinstance(value, dict):
        mapped = copy.copy(value)
        mapped.update({key: map_tensors(item, change) for key, item in value.items()})
        return mapped
    return value


def tensors_in(value: Any) -> list[Tensor]:
    if isinstance(value, Tensor):
        return [value]
    if is_pyg_data(value):
        value = [list(store.values()) for store in value.stores]
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return []


def offered_by(source: Any) -> dict[str, Any]:
    """The values that a Graph or a PyG object holds. A heterogeneous one holds dictionaries."""
    if is_heterogeneous(source):
        return {key: source.collect(key, allow_empty=True) for key in source.keys()}  # noqa: SIM118
    if is_pyg_data(source):
        return {"num_nodes": source.num_nodes} | dict(source.items())
    graph: Graph = with_default_features(source)
    arrays = {
        "x": graph.features,
        "edge_index": graph.edge_index,
        "edge_weight": graph.edge_weight,
        "edge_attr": graph.edge_attr,
        "y": graph.labels,
        "batch": graph.graph_index,
        "ptr": None if graph.graph_index is None else graph.graph_starts,
        "root_mask": graph.is_root,
    }
    if graph.splits and graph.task != "graph":
        nodes = np.arange(graph.num_nodes)
        arrays |= {
            f"{part}_mask": np.isin(nodes, ids) for part, ids in vars(graph.splits[0]).items()
        }
    tensors = {
        # A cached dataset is mapped read-only, which torch cannot honour.
        name: torch.from_numpy(array if array.flags.writeable else array.copy())
        for name, array in arrays.items()
        if array is not None
    }
    return {"num_nodes": graph.num_nodes, **tensors}


def stand_in(role: str, offered: Mapping[str, Any]) -> Any:
    """The neutral value of something that `forward` requires and the graph lacks, or None."""
    edge_index = offered.get("edge_index")
    if not isinstance(edge_index, Tensor):
        return None
    if role == "batch":
        return edge_index.new_zeros(offered["num_nodes"])
    if role == "edge_weight":
        attributes = offered.get("edge_attr")
        if attributes is not None and attributes.numel() == edge_index.shape[1]:
            return attributes.flatten()
        return torch.ones(edge_index.shape[1], device=edge_index.device)
    if role == "node_ids":
        return torch.arange(offered["num_nodes"], device=edge_index.device)
    return {"edge_label_index": edge_index, "source": edge_index[0], "target": edge_index[1]}.get(
        role
    )


def as_data(offered: Mapping[str, Any]) -> Any:
    from torch_geometric.data import Data

    data = Data(**offered)
    data.batch = offered.get("batch", stand_in("batch", offered))
    data.num_graphs = len(offered["ptr"]) - 1 if "ptr" in offered else 1
    return data
