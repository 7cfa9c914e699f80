"""GraphML, GEXF and GML, which NetworkX parses."""

import io
import re
import warnings
from functools import partial
from typing import Any

import networkx as nx

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.readers.content import as_utf8
from oversmooth_cli.graphs.readers.records import RecordOptions, graph_from_records, records_of
from oversmooth_cli.graphs.source import Source


def read_graphml(source: Source, content: bytes) -> Graph:
    if re.search(rb"</graph>\s*<graph\b", content):  # NetworkX would read the first alone.
        raise InputError(
            f"{source.path} holds several graphs. Save one a file, or all as one graph whose "
            "nodes have a whole number under the attribute `graph`."
        )
    # As a multigraph it is built once, and not copied afterwards.
    network = _parse_xml(partial(nx.read_graphml, force_multigraph=True), source, content)
    # igraph numbers its nodes n0, n1, ... and keeps their names aside.
    is_igraph = all(re.fullmatch(r"n\d+", node) for node in network) and _names_all(network, "name")
    records = records_of(network, "name" if is_igraph else None)
    return graph_from_records(records, str(source.path), source)


def read_gexf(source: Source, content: bytes) -> Graph:
    network = _parse_xml(nx.read_gexf, source, content)
    for node, attributes in network.nodes(data=True):
        if attributes.get("label") in (node, None):
            attributes.pop("label", None)
    return graph_from_records(records_of(network), str(source.path), source)


def read_gml(source: Source, content: bytes) -> Graph:
    text = as_utf8(content, source.path, source.options(RecordOptions).encoding).decode()
    # NetworkX refuses a repeated edge unless the file calls itself a multigraph.
    if not re.search(r"\bmultigraph\s+1", text):
        text = re.sub(r"\bmultigraph\s+0", "", text, count=1)
        text = re.sub(r'\A(?:"[^"]*"|#[^\r\n]*|[^["#])*+\[', r"\g<0> multigraph 1 ", text)
    if re.search(r"\d[eE][-+]?\d", text) or "NaN" in text or "Inf" in text:
        text = re.sub(r'"[^"]*"|(\s[-+]?\d+)(?=[eE][-+]?\d)|(\s-?(?:NaN|Inf))\b', _respelled, text)
    network = nx.parse_gml(re.split(r"\r\n?|\n", text), label=None)
    name_key = next((key for key in ("label", "name") if _names_all(network, key)), None)
    return graph_from_records(records_of(network, name_key), str(source.path), source)


def _respelled(match: re.Match[str]) -> str:
    """NetworkX would take `1e-05` for a 1 and an attribute `e`, and knows only `NAN` and `INF`."""
    if match[1]:
        return f"{match[1]}.0"
    return match[0].upper() if match[2] else match[0]


def _names_all(network: Any, key: str) -> bool:
    names = {str(name) for _, name in network.nodes(data=key) if name is not None}
    return len(names) == len(network)


def _parse_xml(parse: Any, source: Source, content: bytes) -> Any:
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise InputError(
            f"{source.path} declares XML entities, which can expand without bound or read other "
            "files. Remove its DOCTYPE."
        )
    if encoding := source.options(RecordOptions).encoding:
        content = re.sub(rb"\A\s*<\?xml.*?\?>", b"", as_utf8(content, source.path, encoding))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # NetworkX warns of ports and of untyped keys.
        return parse(io.BytesIO(content.lstrip()))
