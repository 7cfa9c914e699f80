"""Which reader a file needs: its content decides, and its suffix where the content cannot."""

import re
from importlib import import_module
from pathlib import Path

from oversmooth_cli.errors import InputError
from oversmooth_cli.files import reading
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.readers.content import COMPRESSED_SUFFIXES, read_bytes
from oversmooth_cli.graphs.source import Source
from oversmooth_cli.memory import collector_paused

EDGE_LIST, NUMPY, TORCH = "an edge list", "a NumPy file", "a torch file"

# Each format's reader, suffixes, and first bytes.
_TEXT_FORMATS = {
    "GraphML": ("markup.read_graphml", (".graphml",), rb"<(?s:.*)<graphml|<graphml"),
    "GEXF": ("markup.read_gexf", (".gexf",), rb"<(?s:.*)<gexf|<gexf"),
    "Matrix Market": ("matrix.read", (".mtx",), rb"(?i)%+ ?MatrixMarket"),
    "node-link JSON": ("node_link.read", (".json",), rb'\{\s*"'),
    "GML": ("markup.read_gml", (".gml",), rb"(?:(?:Creator|Version|#).*\s+)*+graph\s*\["),
    "Pajek": ("pajek.read", (".paj",), rb"(?i)(?:%.*\s+)*+\*(network|vertices)\b"),
}
_FOREIGN = {
    rb"\x80[\x02-\x05]": "a pickle, which could run code",
    rb"PAR1": "a Parquet file",
    rb"\x89HDF|MATLAB \d": "an HDF5 or MATLAB file",
    rb"(?i)<(\?xml|!doctype|html)": "a web page or some other XML",
    rb"version https://git-lfs": "a Git LFS pointer, whose file `git lfs pull` fetches",
    rb"(strict )?(di)?graph\b[^,;\r\n]*\{": "a Graphviz file",
}


def binary_kind(path: Path) -> str | None:
    if not path.is_file():  # A pipe can be read only once.
        return None
    with path.open("rb") as stream:
        start = stream.read(256)
    if start.startswith(b"\x93NUMPY") or re.match(rb"(?s)PK.{28}[^/]*?\.npy", start):
        return NUMPY
    if re.match(rb"(?s)PK.{28}.*?/data\.pkl", start):
        return TORCH
    suffixes = {".npy": NUMPY, ".npz": NUMPY, ".pt": TORCH, ".pth": TORCH, ".ckpt": TORCH}
    return suffixes.get(path.suffix.lower())


def read_graph(source: Source) -> tuple[Graph, str]:
    """The graph, and what it was read as."""
    path = source.path
    with reading(path, "a graph"):
        kind = "a dataset folder" if path.is_dir() else binary_kind(path)
        # A list, so that the reader holds the only reference and can free a large file early.
        content = [] if kind else [read_bytes(path)]
    kind = kind or _text_kind(path, content[0])
    readers = {"a dataset folder": "folder.read", NUMPY: "npz.read", TORCH: "pyg.read"}
    readers |= {name: reader for name, (reader, _, _) in _TEXT_FORMATS.items()}
    module, _, function = readers.get(kind, "edge_list.read").partition(".")
    read = getattr(import_module(f"{__package__}.{module}"), function)
    with reading(path, kind), collector_paused():
        return read(source, content.pop()) if content else read(source), kind


def _text_kind(path: Path, content: bytes) -> str:
    # Without a byte-order mark and its zero bytes, UTF-16 starts as ASCII does.
    start = content[:4096].lstrip(b"\xef\xbb\xbf\xff\xfe").replace(b"\0", b"")
    start = start.replace(b"\r", b"\n").lstrip()
    suffix = (Path(path.stem) if path.suffix in COMPRESSED_SUFFIXES else path).suffix.lower()
    for kind, (_, _, pattern) in _TEXT_FORMATS.items():
        if re.match(pattern, start):
            return kind
    for kind, (_, suffixes, _) in _TEXT_FORMATS.items():
        if suffix in suffixes:
            return kind
    for pattern, what in _FOREIGN.items():
        if re.match(pattern, start):
            raise InputError(f"{path} is {what}. Give the graph as an edge list, GraphML or .npz.")
    return EDGE_LIST
