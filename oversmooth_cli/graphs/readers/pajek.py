"""Pajek networks.

NetworkX's parser merges nodes that share a caption, needs a line for every node, and takes the
usual empty `*Arcs` section above `*Edges` to mean a directed graph, so this one stands alone.
"""

import re
from dataclasses import dataclass

import numpy as np

from oversmooth_cli.graphs.assemble import Direction, DirectionOptions, assemble, name_array
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.readers.content import as_utf8
from oversmooth_cli.graphs.source import Source
from oversmooth_cli.limits import check_limit

_CELL = re.compile(r'"([^"]*)"|(\S+)')

Sections = dict[str, list[list[str]]]


@dataclass(frozen=True, kw_only=True)
class PajekOptions(DirectionOptions):
    encoding: str | None = None


def read(source: Source, content: bytes) -> Graph:
    options = source.options(PajekOptions)
    count, sections = _sections(as_utf8(content, source.path, options.encoding).decode())
    check_limit("nodes", count)
    arcs, edges = _links(sections, "arcs"), _links(sections, "edges")
    is_directed = True if len(arcs) else None if "matrix" in sections else False
    reverses = edges[edges[:, 0] != edges[:, 1]][:, [1, 0, 2]] if is_directed else edges[:0]
    links = np.concatenate([arcs, edges, reverses, _matrix_links(sections)])
    ends, weights = links[:, :2].T.astype(np.int64) - 1, links[:, 2]
    if ends.size and not 0 <= ends.min() <= ends.max() < count:
        raise ValueError(f"an edge ends at a number that is not among its nodes, 1 to {count}")
    names = _names(sections["vertices"], count)
    if names.dtype.kind == "i":  # Numbered nodes go in numeric order, as in an edge list.
        names, number = np.unique(names, return_inverse=True)
        ends = number[ends]
    direction = Direction(source, options.directed, is_directed)
    return assemble(names, ends, direction, None if (weights == 1).all() else weights)


def _sections(text: str) -> tuple[int, Sections]:
    count = None
    sections: Sections = {}
    rows: list[list[str]] = []
    for line in text.replace("\r", "\n").split("\n"):
        cells = list(map("".join, _CELL.findall(line))) if '"' in line else line.split()
        if not cells or cells[0].startswith(("%", "#")):
            continue
        if not cells[0].startswith("*"):
            rows.append(cells)
            continue
        kind = cells[0][1:].lower()
        if kind == "vertices" and count is not None:
            break  # A project file goes on with partitions and further networks.
        if kind == "vertices":
            count = int(cells[1])
        rows = sections.setdefault(kind, [])
    if count is None:
        raise ValueError("it has no *Vertices line")
    return count, sections


def _names(rows: list[list[str]], count: int) -> np.ndarray:
    """The captions if each node has its own, and otherwise the numbers."""
    captions = {int(row[0]): row[1] for row in rows if len(row) > 1}
    if len(set(captions.values())) == count and sorted(captions) == list(range(1, count + 1)):
        return name_array(captions[node] for node in range(1, count + 1))
    return np.arange(1, count + 1)


def _links(sections: Sections, kind: str) -> np.ndarray:
    """A row of two ends and a weight for each. Drawing options may stand in the weight's place."""
    pairs = sections.get(kind, [])
    if any(len(row) < 2 for row in pairs):
        raise ValueError(f"a line under *{kind.title()} has one end only")
    rows = [row[:3] if row[2:] and not row[2].isalpha() else [*row[:2], "1"] for row in pairs]
    rows += [[row[0], end, "1"] for row in sections.get(f"{kind}list", []) for end in row[1:]]
    return np.array(rows, dtype=np.float64).reshape(-1, 3)


def _matrix_links(sections: Sections) -> np.ndarray:
    matrix = np.array(sections.get("matrix") or [[]], dtype=np.float64)
    return np.column_stack([np.argwhere(matrix) + 1, matrix[matrix != 0]])
