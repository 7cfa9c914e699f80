"""What a graph can offer to a `forward` method, under the names that people give its parameters."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.features import with_default_features
from oversmooth_cli.graphs.graph import Graph

ADJACENCY_VALUES = ("raw", "dad", "da")
MOST_DENSE_NODES = 30_000


@dataclass(frozen=True)
class AdjacencyForm:
    """How `forward(x, adj)` wants its matrix. Row i holds the arcs that arrive at node i."""

    values: str = "raw"
    layout: torch.layout = torch.sparse_csr

    def __str__(self) -> str:
        names = {"raw": "A", "dad": "D^-1/2 (A + I) D^-1/2", "da": "D^-1 (A + I)"}
        return f"{names[self.values]}, {'dense' if self.layout is torch.strided else 'sparse'}"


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


def adjacency_matrix(offered: Mapping[str, Any], form: AdjacencyForm) -> Tensor:
    arcs, size = offered["edge_index"].flip(0), offered["num_nodes"]
    if form.layout is torch.strided and size > MOST_DENSE_NODES:
        raise InputError(
            f"The model needs a dense adjacency, which is built for up to {MOST_DENSE_NODES:,} "
            f"nodes; the graph has {size:,}. Measure it on a smaller graph."
        )
    weights = offered.get("edge_weight")
    if weights is None:
        weights = torch.ones(arcs.shape[1], device=arcs.device)
    if form.values != "raw":
        proper = arcs[0] != arcs[1]
        loops = torch.arange(size, device=arcs.device).expand(2, size)
        arcs = torch.cat([arcs[:, proper], loops], dim=1)
        weights = torch.cat([weights[proper], weights.new_ones(size)])
        degree = weights.new_zeros(size).index_add_(0, arcs[0], weights)
        scale = (degree[arcs[0]] * degree[arcs[1]]).sqrt() if form.values == "dad" else None
        weights = weights / (degree[arcs[0]] if scale is None else scale)
    matrix = torch.sparse_coo_tensor(arcs, weights, (size, size), check_invariants=False)
    if form.layout is torch.strided:
        return matrix.to_dense()
    return matrix.coalesce().to_sparse(layout=form.layout)
