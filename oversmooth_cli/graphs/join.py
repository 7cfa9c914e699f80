"""Features and labels matched to nodes by name, and by position only where that is sure."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.assemble import all_names, noted, unless_positions
from oversmooth_cli.graphs.graph import UNLABELLED, Graph
from oversmooth_cli.graphs.readers.names import match_names, positions
from oversmooth_cli.graphs.readers.node_table import Rows, read_features, read_labels
from oversmooth_cli.limits import check_limit


def join(graph: Graph, features: Any, labels: Any, may_grow: bool) -> Graph:
    """`may_grow` is for a bare list of edges, whose isolated nodes only these files can name."""
    label_rows = None if labels is None else read_labels(labels, all_names(graph))
    if features is not None:
        rows = read_features(features, all_names(graph), label_rows)
        graph = _with_features(graph, _named(rows, all_names(graph), may_grow), may_grow)
        may_grow = False
    if label_rows is not None:
        graph = _with_labels(graph, label_rows, may_grow)
    return graph


def _named(rows: Rows, nodes: np.ndarray, may_grow: bool) -> Rows:
    """Give each row the name of one node."""
    if rows.names is not None:
        return _without_repeats(rows, rows.names)
    count, numbering = len(rows.values), rows.numbering
    is_numbered = nodes.dtype.kind == "i" and nodes.min() >= 0
    if numbering == "in-order" and count == len(nodes):
        return replace(rows, names=nodes)
    if count < len(nodes) or numbering == "in-order" or (count > len(nodes) and not may_grow):
        raise InputError(
            f"{rows.what} has {count:,} rows, and the graph has {len(nodes):,} nodes. "
            "Check that they belong together, or add a column of node names."
        )
    if numbering is None and is_numbered:
        if count > 2 * len(nodes) and nodes.max() < count - 1:
            cause = f"it has {count:,} rows for {len(nodes):,} nodes with edges, so may not belong"
            raise _ask(rows, cause, "from-0", "from-1")
        if nodes.min() == 0 and nodes.max() < count:
            numbering = "from-0"
        elif nodes.min() > 0 and nodes.max() == count:
            numbering = "from-1"
        elif nodes.max() < count:
            raise _ask(rows, "its first row may be for node 0 or for node 1", "from-0", "from-1")
    if numbering is None:
        cause = (
            f"it has no node names, and those of the graph, such as {nodes.tolist()[-1]!r}, are "
            "not row numbers. Add a column of names, unless the rows follow the graph's node order"
        )
        raise _ask(rows, cause, "in-order")
    first = int(numbering[-1])
    note = f"{rows.what} has no names: its rows are for the nodes {first} to {first + count - 1}."
    return replace(rows, names=np.arange(count) + first, notes=(*rows.notes, note))


def _ask(rows: Rows, cause: str, *numberings: str) -> InputError:
    if rows.source is None:
        return InputError(
            f"{rows.what}: {cause.partition('. ')[0]}. Give a dict from names to rows."
        )
    return rows.source.ambiguous(cause, *(f"rows={numbering}" for numbering in numberings))


def _without_repeats(rows: Rows, names: np.ndarray) -> Rows:
    first = positions(names, names)
    is_first = first == np.arange(len(names))
    if is_first.all():
        return rows
    differs = (rows.values != rows.values[first]).reshape(len(names), -1).any(axis=1)
    if differs.any():
        name = names[differs].tolist()[0]
        raise InputError(
            f"{rows.what} has different rows for the node {name!r}. Keep one, or add :id=none if "
            "no column names the nodes."
        )
    return replace(rows, names=names[is_first], values=rows.values[is_first])


def _match(graph: Graph, rows: Rows, may_grow: bool) -> tuple[Graph, np.ndarray]:
    """The graph with any new nodes, and each node's row or -1."""
    assert rows.names is not None
    nodes = all_names(graph)
    row_of = match_names(nodes, rows.names)
    is_new = np.ones(len(rows.names), dtype=bool)
    is_new[row_of[row_of >= 0]] = False
    new, missing = rows.names[is_new], nodes[row_of < 0]
    graph = noted(graph, *rows.notes)
    if not len(new):
        return graph, row_of
    is_numbered = nodes.dtype.kind == new.dtype.kind == "i"
    # Rows from 0 for nodes from 1, or the reverse, have one name too many and lack the far end.
    is_shifted = is_numbered and len(new) == 1 and bool((abs(missing - new) == len(nodes)).any())
    if len(missing) and (is_shifted or 2 * len(new) > len(rows.names) or _look_alike(new, missing)):
        raise InputError(
            f"{rows.what} names nodes that the graph lacks, such as {new.tolist()[0]!r}, and lacks "
            f"some that it has, such as {missing.tolist()[0]!r}. Use the same names in both"
            + (", or add :id=none if its rows are in node order." if is_numbered else ".")
        )
    counted = f"{len(new):,}, such as {new.tolist()[0]!r}"
    if not may_grow:
        return noted(graph, f"Rows of {rows.what} for no node were skipped: {counted}."), row_of
    check_limit("nodes", len(nodes) + len(new))
    listed = (
        [nodes, new]
        if is_numbered
        else [np.array(list(map(str, one)), object) for one in (nodes, new)]
    )
    names = np.sort(np.concatenate(listed))
    graph = replace(
        graph,
        num_nodes=len(names),
        node_names=unless_positions(names),
        edge_index=positions(nodes, names)[graph.edge_index],
    )
    note = f"Isolated nodes added from {rows.what}: {counted}."
    return noted(graph, note), match_names(names, rows.names)


def _look_alike(new: np.ndarray, missing: np.ndarray) -> bool:
    """Whether names differ only as a spreadsheet or a typist changes them: `007` and `7`."""
    first, second = (
        {str(name).casefold().strip().lstrip("0") for name in names[:100_000]}
        for names in (new, missing)
    )
    return not first.isdisjoint(second)


def _with_features(graph: Graph, rows: Rows, may_grow: bool) -> Graph:
    graph, row_of = _match(graph, rows, may_grow)
    if (row_of < 0).any():
        missing = graph.names_of(np.flatnonzero(row_of < 0))
        raise InputError(
            f"{rows.what} has no row for {len(missing):,} of the graph's nodes, such as "
            f"{missing[0]!r}. Add their rows, or remove their edges."
        )
    is_in_order = np.array_equal(row_of, np.arange(len(rows.values)))
    graph = replace(graph, features=rows.values if is_in_order else rows.values[row_of])
    return noted(graph, f"Read features of width {rows.values.shape[1]:,} from {rows.what}.")


def _with_labels(graph: Graph, rows: Rows, may_grow: bool) -> Graph:
    is_by_graph = graph.graph_index is not None and len(rows.values) == graph.num_graphs
    if is_by_graph:
        graphs = Graph(graph.num_graphs, np.empty((2, 0), dtype=np.int64))
        rows = _named(rows, all_names(graphs), False)
        row_of = _match(graphs, rows, False)[1]
    else:
        rows = _named(rows, all_names(graph), may_grow)
        graph, row_of = _match(graph, rows, may_grow)
    labels = np.where(row_of >= 0, rows.values[row_of], UNLABELLED)
    known = labels[labels != UNLABELLED]
    if not len(known):
        raise InputError(f"{rows.what} gives no node a label. Fill in its column of labels.")
    task: Literal["graph", "node"] = "graph" if is_by_graph else "node"
    graph = replace(
        graph,
        labels=labels,
        class_names=rows.class_names,
        task=task,
        # A score that the user chose stands, and one for the replaced labels does not.
        score=graph.score if graph.labels is None else "accuracy",
        splits=graph.splits if task == graph.task else (),
    )
    counts = f"{len(np.unique(known)):,} classes for {len(known):,} of {len(labels):,} {task}s"
    return noted(graph, f"Read {counts} from {rows.what}.")
