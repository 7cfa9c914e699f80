"""A graph to a file that `load_graph` reads back. The suffix chooses the format.

Each format's module has `write(graph, is_added, stream, suffix) -> list[str]`. `is_added` marks any
arcs, and the result names what the format could not keep.
"""

import gzip
from contextlib import nullcontext
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.files import atomic_write
from oversmooth_cli.graphs.edge_sets import contains, edge_keys
from oversmooth_cli.graphs.graph import Graph

_TEXT = dict.fromkeys((".csv", ".tsv", ".txt", ".edgelist", ".edges"), "edge_list")
_TEXT |= {".graphml": "graphml"}
_MODULES = _TEXT | {f"{suffix}.gz": name for suffix, name in _TEXT.items()}
_MODULES |= {".npz": "npz", ".pt": "pyg", ".pth": "pyg"}


def output_suffix(path: str | PathLike[str]) -> str:
    for suffix in _MODULES:
        if Path(path).name.lower().endswith(suffix):
            return suffix
    raise InputError(
        f"{path} does not say which format to write. End it in .npz or .pt, which keep "
        "everything, or in .graphml, .csv or .tsv."
    )


def write_graph(
    graph: Graph, path: str | PathLike[str], added: np.ndarray | None = None
) -> list[str]:
    """Write `graph`, marking the edges `added` [2, K]. Return notes on what was not kept."""
    suffix = output_suffix(path)
    write = import_module(f"{__name__}.{_MODULES[suffix]}").write
    keys = np.sort(edge_keys(added)) if added is not None else np.empty(0, np.int64)
    with atomic_write(Path(path)) as file:
        packed: Any = gzip.GzipFile("", "wb", 6, file, 0) if ".gz" in suffix else nullcontext(file)
        with packed as stream:
            lost = write(graph, lambda arcs: contains(keys, edge_keys(arcs)), stream, suffix)
    if not lost:
        return [f"Wrote {path}."]
    return [f"Wrote {path}. Its format cannot keep {'; '.join(lost)}. An .npz or .pt keeps all."]
