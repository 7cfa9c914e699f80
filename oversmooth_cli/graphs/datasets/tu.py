"""The folder layout of the TUDataset collection (Morris et al. 2020)."""

from pathlib import Path

import numpy as np

from oversmooth_cli.graphs.arcs import arc_keys
from oversmooth_cli.graphs.features import one_hot
from oversmooth_cli.graphs.graph import Graph

URL = "https://www.chrsmrrs.com/graphkerneldatasets"


def file_names(name: str) -> list[str]:
    return [f"{name}_A.txt", f"{name}_graph_indicator.txt"]


def read_tu(folder: Path, name: str, attributes: bool | None) -> Graph:
    def part(suffix, dtype=np.int64):
        path = folder / f"{name}_{suffix}.txt"
        return np.loadtxt(path, delimiter=",", dtype=dtype, ndmin=2) if path.exists() else None

    graph_index = part("graph_indicator")[:, 0] - 1
    arcs = part("A").T - 1
    arcs = arcs[:, np.unique(arc_keys(*arcs), return_index=True)[1]]
    arcs = np.ascontiguousarray(arcs[:, arcs[0] != arcs[1]])
    kinds = part("node_labels")
    blocks = [] if kinds is None else [one_hot(column - column.min()) for column in kinds.T]
    if (attributes or not blocks) and (values := part("node_attributes", np.float32)) is not None:
        blocks.insert(0, values)
    labels = np.unique(part("graph_labels")[:, 0], return_inverse=True)[1]
    features = np.hstack(blocks) if blocks else None
    return Graph(
        len(graph_index),
        arcs,
        features=features,
        labels=labels,
        task="graph",
        graph_index=graph_index,
    )
