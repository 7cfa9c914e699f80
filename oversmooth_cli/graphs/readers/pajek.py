"""Pajek networks.

NetworkX's parser merges nodes that share a caption, needs a line for every node, and takes the
usual empty `*Arcs` section above `*Edges` to mean a directed graph, so this one stands alone.
"""

import re
from typing import Any

from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.readers.content import as_utf8
from oversmooth_cli.graphs.readers.records import RecordOptions, Records, graph_from_records
from oversmooth_cli.graphs.source import Source
from oversmooth_cli.limits import check_limit

_CELL = re.compile(r'"([^"]*)"|(\S+)')

Link = tuple[int, int, Any]


def read(source: Source, content: bytes) -> Graph:
    text = as_utf8(content, source.path, source.options(RecordOptions).encoding).decode()
    count, sections = _sections(text)
    check_limit("nodes", count)
    captions = {int(row[0]): row[1] for row in sections.pop("vertices") if len(row) > 1}
    arcs, edges = (
        [(int(row[0]), int(row[1]), row[2] if row[2:] else None) for row in sections.get(kind, [])]
        + [
            (int(row[0]), int(end), None)
            for row in sections.get(f"{kind}list", [])
            for end in row[1:]
        ]
        for kind in ("arcs", "edges")
    )
    is_directed = True if arcs else None if "matrix" in sections else False
    arcs += _matrix_links(sections.get("matrix", []))
    if is_directed:
        edges += [(second, first, weight) for first, second, weight in edges if first != second]
    links = [(first, second, _weight(weight)) for first, second, weight in arcs + edges]
    nodes = [(node, {"name": captions.get(node, node)}) for node in range(1, count + 1)]
    is_named = len({str(attributes["name"]) for _, attributes in nodes}) == count
    records = Records(nodes, links, is_directed, "name" if is_named else None)
    return graph_from_records(records, str(source.path), source)


def _sections(text: str) -> tuple[int, dict[str, list[list[str]]]]:
    count = None
    sections: dict[str, list[list[str]]] = {}
    rows: list[list[str]] = []
    for line in re.split(r"[\r\n]+", text):
        cells = [quoted or bare for quoted, bare in _CELL.findall(line)]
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


def _matrix_links(rows: list[list[str]]) -> list[Link]:
    return [
        (first, second, cell)
        for first, row in enumerate(rows, 1)
        for second, cell in enumerate(row, 1)
        if float(cell)
    ]


def _weight(cell: str | None) -> float | None:
    """Drawing options may follow the ends directly."""
    return None if cell is None or cell.isalpha() else float(cell)
