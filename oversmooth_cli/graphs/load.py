"""The one way from whatever a user names to a Graph."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.assemble import Direction, noted
from oversmooth_cli.graphs.datasets import catalogue
from oversmooth_cli.graphs.generators import GENERATORS
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.source import Source
from oversmooth_cli.registry import canonical, choose, parse_spec, typed_options


def load_graph(
    source: Any,
    *,
    features: Any = None,
    labels: Any = None,
    data_dir: str | Path | None = None,
    seed: int = 0,
) -> Graph:
    """`source` is `--graph` text, a path, a Graph, or a NetworkX, SciPy or PyG object.

    `features` and `labels` are files, arrays, or dictionaries by node name.
    """
    if isinstance(source, Graph):
        graph, is_bare = source, False
    elif isinstance(source, str) and is_name(source):
        graph, is_bare = _by_name(source, data_dir, seed), False
    elif isinstance(source, str | os.PathLike):
        graph, is_bare = _from_file(os.fspath(source))
    else:
        graph, is_bare = _from_object(source)
    if graph.num_nodes < 2 or not (graph.edge_index[0] != graph.edge_index[1]).any():
        lack = "only one node" if graph.num_nodes == 1 else "no edges between different nodes"
        raise InputError(f"{graph.name} has {lack}. Give a graph with at least one edge.")
    if graph.edge_weight is not None and not isinstance(source, Graph):
        models = "" if graph.propagates_weights else ", as do built-in models"
        graph = noted(graph, f"Metrics and curvature ignore the edge weights{models}.")
    if features is not None or labels is not None:
        from oversmooth_cli.graphs.join import join

        graph = join(graph, features, labels, may_grow=is_bare)
    if graph.score == "roc_auc" and graph.num_classes > 2:
        raise InputError(f"ROC AUC needs two classes, and {graph.name} has {graph.num_classes}.")
    return graph


def is_name(text: str) -> bool:
    """A dataset's or generator's name wins over a file's, which `./name` reaches."""
    name = canonical(text.partition(":")[0])
    if catalogue.is_dataset(text) or name in map(canonical, GENERATORS.builtin_names()):
        return True
    looks_like_path = any(character in name for character in "./\\")
    return not looks_like_path and not (text and os.path.exists(Source.parse(text).path))  # noqa: PTH110


def _by_name(spec: str, data_dir: str | Path | None, seed: int) -> Graph:
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give 0 or more.")
    if catalogue.is_dataset(spec):
        graph = catalogue.load_dataset(spec, data_dir)
    else:
        name, options = parse_spec(spec)
        if canonical(name) not in map(canonical, GENERATORS.builtin_names()):
            known = [*catalogue.NAMES, "tu:NAME", *map(canonical, GENERATORS.names())]
            choose("dataset, generator or file", name, known)
        generate = GENERATORS.get(name)
        graph = generate(seed, **typed_options(name, options, generate))
    if os.path.isfile(spec):  # noqa: PTH113
        graph = noted(graph, f"{spec} is the built-in graph. For the file here, write ./{spec}")
    return replace(graph, name=spec)


def _from_file(text: str) -> tuple[Graph, bool]:
    """The graph, and whether it knows only the nodes that have edges."""
    from oversmooth_cli.graphs.readers import detect

    source = Source.parse(text)
    given = dict(source.given)
    score = given.pop("score", None)
    graph, kind = detect.read_graph(replace(source, given=given))
    if score is not None:
        is_auc = choose("score", score, ("accuracy", "roc_auc")) == "roc_auc"
        graph = replace(graph, score="roc_auc" if is_auc else "accuracy")
    arcs = graph.edge_index.shape[1]
    size = f"{graph.num_nodes:,} nodes and {arcs:,} arcs"
    if graph.num_graphs > 1:
        size += f" in {graph.num_graphs:,} graphs"
    read = f"Read {source.path.name or source.path} as {kind}: {size}."
    is_bare = kind == detect.EDGE_LIST or (kind == detect.NUMPY and source.path.suffix == ".npy")
    return replace(graph, name=text, notes=(read, *graph.notes)), is_bare


def _from_object(source: Any) -> tuple[Graph, bool]:
    """Objects hold what their owner's model runs on, so their arcs stay as they are."""
    what = f"`{type(source).__name__}`"
    if hasattr(source, "adj") and hasattr(source, "is_multigraph"):
        from oversmooth_cli.graphs.readers.records import graph_from_records, records_of

        return graph_from_records(records_of(source), what), False
    from oversmooth_cli.graphs.readers import fields, matrix, pyg

    if hasattr(source, "tocoo"):
        return matrix.graph_from_matrix(source, what, Direction(None, declared=True)), False
    is_listed = isinstance(source, list | tuple) and all(
        isinstance(row, list | tuple | np.ndarray) for row in source
    )
    is_bare = is_listed or hasattr(source, "shape")
    content = {"edge_index": source} if is_bare else pyg.fields_of(source, what)
    return fields.graph_from_fields(content, what), is_bare
