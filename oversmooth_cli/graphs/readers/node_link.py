"""Node-link JSON, as NetworkX and D3 write it."""

import json
from typing import Any

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.readers.content import as_utf8
from oversmooth_cli.graphs.readers.records import RecordOptions, Records, graph_from_records
from oversmooth_cli.graphs.source import Source


def read(source: Source, content: bytes) -> Graph:
    document = json.loads(as_utf8(content, source.path, source.options(RecordOptions).encoding))
    links = document.get("links", document.get("edges")) if isinstance(document, dict) else None
    if not isinstance(links, list) or "nodes" not in document:
        raise InputError(
            f"{source.path} is JSON, but not a node-link graph. "
            'Give an object with the lists "nodes" and "links" or "edges".'
        )
    nodes = [node if isinstance(node, dict) else {"id": node} for node in document["nodes"]]
    edges = [_edge(link) for link in links]
    key = next((key for key in ("id", "name") if all(key in node for node in nodes)), None)
    ids = [_text(node[key]) if key else str(place) for place, node in enumerate(nodes)]
    # Older D3 files refer to nodes by their place in the list.
    if {end for edge in edges for end in edge[:2]}.isdisjoint(ids):
        ids = list(map(str, range(len(nodes))))
    directed = document.get("directed")
    is_directed = None if directed is None else str(directed).lower() in ("true", "1")
    records = Records(list(zip(ids, nodes, strict=True)), edges, is_directed, key)
    return graph_from_records(records, str(source.path), source)


def _text(node: Any) -> str:
    return str(node["id"] if isinstance(node, dict) else node)


def _edge(link: Any) -> tuple[str, str, Any]:
    if isinstance(link, list):
        return _text(link[0]), _text(link[1]), None
    for first, second in (("source", "target"), ("from", "to")):
        if first in link and second in link:
            return _text(link[first]), _text(link[second]), link.get("weight")
    raise ValueError(f'the link {link} has no "source" and "target"')
