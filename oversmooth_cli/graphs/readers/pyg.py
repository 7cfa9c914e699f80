"""PyG's objects, alive or saved: a `Data`, a `Batch`, a list of them, or a dataset."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.assemble import DirectionOptions
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.readers.fields import FLAGS, NODE_FLAGS, graph_from_fields
from oversmooth_cli.graphs.source import Source
from oversmooth_cli.graphs.torch_file import load_torch_file
from oversmooth_cli.graphs.values import to_numpy

_ARC_KEYS = ("edge_index", "alternate_edge_index")


def read(source: Source) -> Graph:
    directed = source.options(DirectionOptions).directed
    content = load_torch_file(source.path, data_as_dict=True)
    return graph_from_fields(
        fields_of(content, str(source.path)), str(source.path), source, directed
    )


def fields_of(content: Any, what: str) -> Mapping[str, Any]:
    if hasattr(content, "edge_types"):
        raise InputError(f"{what} is a heterogeneous graph. Give data.to_homogeneous() here.")
    if hasattr(content, "to_dict") or isinstance(content, Mapping):
        fields = dict(content if isinstance(content, Mapping) else content.to_dict())
        return _with_edge_index(fields)
    if hasattr(content, "shape"):
        return {"edge_index": content}
    if not hasattr(content, "__len__") or isinstance(content, str | bytes) or not len(content):
        raise InputError(f"{what} holds no graph. Save a PyG Data with torch.save(data, path).")
    # An InMemoryDataset's processed file: all graphs' fields joined, and where to cut them.
    if isinstance(content, tuple) and len(content) in (2, 3):
        if content[1] is None:
            return fields_of(content[0], what)
        if isinstance(content[1], dict) and np.ndim(content[1].get("edge_index", 0)) == 1:
            return _from_slices(fields_of(content[0], what), content[1])
    parts = [fields_of(part, what) for part in content]
    return parts[0] if len(parts) == 1 else _union(parts, what)


def _with_edge_index(fields: dict[str, Any]) -> dict[str, Any]:
    """ToSparseTensor leaves the transposed adjacency in place of `edge_index`."""
    if fields.get("edge_index") is None and hasattr(fields.get("adj_t"), "to_sparse_coo"):
        matrix = fields["adj_t"].to_sparse_coo().coalesce()
        fields |= {"edge_index": matrix.indices().flip(0), "num_nodes": matrix.shape[0]}
        if matrix.values().ndim == 1 and (matrix.values() != 1).any():
            fields["edge_weight"] = matrix.values()
    return fields


def _joined(
    fields: Mapping[str, Any], sizes: np.ndarray, arc_counts: Mapping[str, Any]
) -> dict[str, Any]:
    """Number the nodes of graphs that each start from 0 in one run."""
    starts = np.cumsum(sizes) - sizes
    arcs = {key: to_numpy(fields[key]) + np.repeat(starts, arc_counts[key]) for key in arc_counts}
    graph_index = np.repeat(np.arange(len(sizes)), sizes)
    return {**fields, **arcs, "graph_index": graph_index, "num_nodes": sizes.sum()}


def _from_slices(fields: Mapping[str, Any], slices: Mapping[str, Any]) -> dict[str, Any]:
    sizes = np.diff(to_numpy(slices["x"])) if "x" in slices else np.array(fields["_num_nodes"])
    counts = {key: np.diff(to_numpy(slices[key])) for key in _ARC_KEYS if key in slices}
    return _joined(fields, sizes, counts)


def _union(parts: Sequence[Mapping[str, Any]], what: str) -> dict[str, Any]:
    if any("edge_index" not in part for part in parts):
        raise InputError(f"{what} lists things that have no edge_index. Give a list of PyG Data.")
    pieces = {
        key: [np.atleast_1d(to_numpy(part[key])) for part in parts]
        for key in (*_ARC_KEYS, "x", "y", "edge_weight", "edge_attr", *NODE_FLAGS, *FLAGS)
        if all(part.get(key) is not None for part in parts)
    }
    sizes = [
        len(part["x"]) if "x" in pieces else part.get("num_nodes") or arcs.max(initial=-1) + 1
        for part, arcs in zip(parts, pieces["edge_index"], strict=True)
    ]
    fields = {key: np.concatenate(pieces[key], axis=int(key in _ARC_KEYS)) for key in pieces}
    counts = {key: [arcs.shape[1] for arcs in pieces[key]] for key in _ARC_KEYS if key in pieces}
    return _joined(fields, np.array(sizes), counts)
