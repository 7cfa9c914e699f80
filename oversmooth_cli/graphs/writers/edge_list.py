"""`u,v[,weight],added[,directed]`. A row with no `v` is a node without edges."""

from typing import BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import csv

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.graphs.assemble import all_names
from oversmooth_cli.graphs.edge_sets import difference
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.writers.listing import Marker, listing_of


def write(graph: Graph, is_added: Marker, stream: BinaryIO, suffix: str) -> list[str]:
    names = all_names(graph)
    if names.dtype.kind != "i" and (names == "").any():
        raise InputError("A node's name is empty, which an edge list cannot hold. Write an .npz.")
    arcs, weights, is_directed = listing_of(graph)
    if graph.alternate_edge_index is not None:
        others = Adjacency.from_arcs(graph.alternate_edge_index, graph.num_nodes).edges
        others = difference(others, graph.adjacency.edges)
        arcs = np.hstack([arcs, others, others[::-1]] if is_directed else [arcs, others])
    lone = np.flatnonzero(np.bincount(arcs.ravel(), minlength=graph.num_nodes) == 0)
    count, padding = arcs.shape[1], (0, len(lone))
    is_lone = np.arange(count + len(lone)) >= count

    text = pa.array(names)
    columns = {
        "u": text.take(np.concatenate([arcs[0], lone])),
        "v": text.take(pa.array(np.pad(arcs[1], padding), mask=is_lone)),
    }
    if weights is not None:
        filled = np.pad(weights, (0, len(is_lone) - len(weights)), constant_values=1)
        columns["weight"] = pa.array(filled, mask=is_lone)
    columns["added"] = np.pad(is_added(arcs), padding).astype(np.int8)
    if is_directed:
        columns["directed"] = np.ones(len(is_lone), bool)
    delimiter = "," if ".csv" in suffix else "\t"
    stream.write(f"{delimiter.join(columns)}\n".encode())
    options = csv.WriteOptions(include_header=False, delimiter=delimiter)
    csv.write_csv(pa.table(columns), stream, options)
    return _lost(graph)


def _lost(graph: Graph) -> list[str]:
    held = {
        "features": graph.features is not None,
        "labels": graph.labels is not None,
        "splits": bool(graph.splits),
        "edge attributes": graph.edge_attr is not None,
        "which graph a node is in": graph.graph_index is not None,
        "which nodes are roots": graph.is_root is not None,
        "which nodes are virtual": graph.is_virtual is not None,
        "which edges belong to every second step (all are listed together)": (
            graph.alternate_edge_index is not None
        ),
        "the fully adjacent last step (the other steps' edges are listed)": (
            graph.fully_adjacent_last
        ),
        "that built-in models should use the weights": graph.propagates_weights,
    }
    return [what for what, is_held in held.items() if is_held]
