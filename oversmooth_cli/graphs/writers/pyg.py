"""One PyG `Data`. A dataset of many graphs is their union, with `batch`."""

import io
from typing import Any, BinaryIO

import numpy as np
import torch
from torch_geometric.data import Data

from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.readers.fields import arrays_of
from oversmooth_cli.graphs.writers.listing import Marker

_PYG_NAMES = {"node_features": "x", "node_labels": "y", "graph_index": "batch"}


def write(graph: Graph, is_added: Marker, stream: BinaryIO, suffix: str) -> list[str]:
    fields: dict[str, Any] = {}
    for key, array in (arrays_of(graph) | {"edge_added": is_added(graph.edge_index)}).items():
        if key.endswith("_masks"):
            key, array = key.removesuffix("s"), array[0] if len(array) == 1 else array.T
        is_plain = not array.ndim or key in ("node_names", "class_names")
        value = array.tolist() if is_plain else torch.from_numpy(np.array(array, order="C"))
        fields[_PYG_NAMES.get(key, key)] = value
    # Given the file itself, torch would turn a full disk into an error of its own.
    content = io.BytesIO()
    torch.save(Data(**fields), content)
    stream.write(content.getbuffer())
    return []
