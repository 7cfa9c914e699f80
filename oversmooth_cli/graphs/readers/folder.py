"""Dataset folders in the layouts of TUDataset (Morris et al. 2020) and OGB (Hu et al. 2020)."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.files import reading
from oversmooth_cli.graphs import values
from oversmooth_cli.graphs.assemble import Direction, DirectionOptions, assemble, noted
from oversmooth_cli.graphs.building import check_size
from oversmooth_cli.graphs.features import one_hot
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.readers.content import read_bytes
from oversmooth_cli.graphs.readers.fields import count_items, with_graph_index, with_labels
from oversmooth_cli.graphs.readers.table import read_matrix
from oversmooth_cli.graphs.source import Source


@dataclass(frozen=True, kw_only=True)
class TUOptions(DirectionOptions):
    attributes: bool = True


@dataclass(frozen=True, kw_only=True)
class OGBOptions(DirectionOptions):
    split: str | None = None


def read(source: Source) -> Graph:
    for folder in (source.path, source.path / "raw"):
        found = sorted(folder.glob("[!.]*_A.txt"))
        if len(found) == 1:
            options = source.options(TUOptions)
            name = found[0].name.removesuffix("_A.txt")
            return read_tu(folder, name, options.attributes, Direction(source, options.directed))
        if _find(folder / "edge.csv") and _find(folder / "num-node-list.csv"):
            return _read_ogb(folder, source)
        if found := sorted(folder.glob("ind.*.graph")):
            from oversmooth_cli.graphs.datasets.planetoid import read_planetoid

            return read_planetoid(folder, found[0].name.removeprefix("ind.").removesuffix(".graph"))
    raise InputError(
        f"{source.path} is a folder with neither one TU dataset (NAME_A.txt) nor an OGB one "
        "(edge.csv.gz and num-node-list.csv.gz). Name such a folder, or a graph file."
    )


def _find(path: Path) -> Path | None:
    return next((one for one in (path, Path(f"{path}.gz")) if one.exists()), None)


def _matrix(path: Path, dtype: Any, rows: int | None = None) -> np.ndarray:
    path = _find(path) or path
    with reading(path, "a table of numbers"):
        matrix = read_matrix(Source(path), read_bytes(path), dtype)
    if rows is not None and len(matrix) != rows:
        raise InputError(
            f"{path} has {len(matrix):,} rows, and the other files call for {rows:,}. "
            "Copy the whole dataset again."
        )
    return matrix


def read_tu(folder: Path, name: str, attributes: bool, direction: Direction) -> Graph:
    """Features are the node attributes, if wanted or alone, and then the one-hot node labels."""

    def path(part: str) -> Path:
        return folder / f"{name}_{part}.txt"

    def values_of(kind: str, rows: int, wants_attributes: bool) -> np.ndarray | None:
        blocks = []
        if path(f"{kind}_labels").exists():
            codes = _matrix(path(f"{kind}_labels"), np.int64, rows)
            blocks = [one_hot(column - column.min()) for column in codes.T]
        if path(f"{kind}_attributes").exists() and (wants_attributes or not blocks):
            blocks.insert(0, _matrix(path(f"{kind}_attributes"), np.float32, rows))
        return np.hstack(blocks) if blocks else None

    graph_index = _matrix(path("graph_indicator"), np.int64)[:, 0] - 1
    count = len(graph_index)
    arcs = values.as_arcs(_matrix(path("A"), np.int64) - 1, str(path("A")), rows_are_edges=True)
    values.check_indices(arcs, count, f"{path('A')}, less 1,")
    graph = assemble(count, arcs, direction, None, values_of("edge", arcs.shape[1], False))
    graph = with_graph_index(graph, graph_index, str(folder))
    if (features := values_of("node", count, attributes)) is not None:
        graph = replace(graph, features=values.as_features(features, str(path("node_attributes"))))
    if not attributes and path("node_attributes").exists() and path("node_labels").exists():
        graph = noted(
            graph, "Features are the one-hot node labels; :attributes=true adds the rest."
        )
    if path("graph_labels").exists():
        labels = _matrix(path("graph_labels"), np.int64, graph.num_graphs)[:, 0]
        found = values.encode_classes(labels, np.ones(len(labels), dtype=bool))
        graph = with_labels(graph, found, str(folder))
    return graph


def _read_ogb(folder: Path, source: Source) -> Graph:
    """Its files do not say whether a dataset is directed, and list an undirected edge once."""
    options = source.options(OGBOptions)

    def optional(name: str, dtype: Any, rows: int) -> np.ndarray | None:
        return _matrix(folder / name, dtype, rows) if _find(folder / name) else None

    sizes = _matrix(folder / "num-node-list.csv", np.int64)[:, 0]
    arc_counts = _matrix(folder / "num-edge-list.csv", np.int64, len(sizes))[:, 0]
    count, arc_count = int(sizes.sum()), int(arc_counts.sum())
    check_size(count, arc_count)
    arcs = _matrix(folder / "edge.csv", np.int64, arc_count).T
    arcs = arcs + np.repeat(np.cumsum(sizes) - sizes, arc_counts)
    values.check_indices(arcs, count, str(folder / "edge.csv.gz"))
    attributes = optional("edge-feat.csv", np.float32, arc_count)
    graph = assemble(count, arcs, Direction(source, options.directed), None, attributes)
    graph = with_graph_index(graph, np.repeat(np.arange(len(sizes)), sizes), str(folder))
    if (features := optional("node-feat.csv", np.float32, count)) is not None:
        graph = replace(
            graph, features=values.as_features(features, str(folder / "node-feat.csv.gz"))
        )
    for name, rows in (("node-label.csv", count), ("graph-label.csv", len(sizes))):
        if (labels := optional(name, np.float64, rows)) is not None:
            graph = with_labels(graph, values.as_labels(labels), str(folder))
    return _with_ogb_split(graph, folder.absolute().parent / "split", source, options.split)


def _with_ogb_split(graph: Graph, root: Path, source: Source, chosen: str | None) -> Graph:
    names = sorted({file.parent.name for file in root.glob("*/train.csv*")})
    if chosen is None and len(names) > 1:
        raise source.ambiguous("it has several splits", *(f"split={name}" for name in names))
    if chosen is None and not names:
        return graph
    folder = root / (chosen or names[0])
    train, valid, test = (
        _matrix(folder / f"{part}.csv", np.int64) for part in ("train", "valid", "test")
    )
    splits = values.as_splits(train, valid, test, count_items(graph), str(folder))
    return replace(graph, splits=splits)
