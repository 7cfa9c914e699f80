"""NumPy arrays, with no pickle."""

from typing import Any, BinaryIO

import numpy as np

from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.readers.fields import arrays_of
from oversmooth_cli.graphs.writers.listing import Marker


def write(graph: Graph, is_added: Marker, stream: BinaryIO, suffix: str) -> list[str]:
    arrays: dict[str, Any] = arrays_of(graph)
    np.savez(stream, **arrays, edge_added=is_added(graph.edge_index))
    return []
