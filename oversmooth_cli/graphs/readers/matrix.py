"""Adjacency matrices: SciPy's, and Matrix Market files. Entry (i, j) is an arc from i to j."""

import io
import re
from typing import Any

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.assemble import Direction, DirectionOptions, assemble
from oversmooth_cli.graphs.building import check_size
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.readers.content import as_utf8
from oversmooth_cli.graphs.source import Source


def graph_from_matrix(matrix: Any, what: str, direction: Direction) -> Graph:
    from scipy.sparse import coo_array

    _check_square(matrix.shape, what)
    check_size(matrix.shape[0], 0)
    entries = coo_array(matrix)
    is_edge = entries.data != 0
    weights = np.abs(entries.data) if entries.dtype.kind == "c" else entries.data
    weights = weights[is_edge].astype(np.float32)
    arcs = (entries.row[is_edge], entries.col[is_edge])
    return assemble(
        int(matrix.shape[0]), arcs, direction, None if (weights == 1).all() else weights
    )


def _check_square(shape: tuple[int, ...], what: str) -> None:
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InputError(f"{what} has the shape {list(shape)}. An adjacency matrix is square.")


def read(source: Source, content: bytes) -> Graph:
    from scipy.io import mminfo, mmread

    directed = source.options(DirectionOptions).directed
    content = as_utf8(content, source.path)
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # Network Repository writes the banner with one percent sign.
    content = re.sub(rb"\A\s*%+ ?(?i:MatrixMarket)", b"%%MatrixMarket", content, count=1)
    content = content.rstrip() + b"\n"
    rows, columns, entries, _, _, symmetry = mminfo(io.BytesIO(content))
    _check_square((rows, columns), str(source.path))
    check_size(rows, entries)
    if entries > 2 * len(content):
        raise ValueError(f"it declares {entries:,} entries and is too short to hold them")
    direction = Direction(source, directed, None if symmetry == "general" else False)
    return graph_from_matrix(mmread(io.BytesIO(content)), str(source.path), direction)
