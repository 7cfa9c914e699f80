"""NumPy files: named arrays, a SciPy sparse matrix, or one array of edges."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.files import reading
from oversmooth_cli.graphs.assemble import Direction, DirectionOptions, assemble
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.readers.content import check_archive
from oversmooth_cli.graphs.readers.fields import graph_from_fields
from oversmooth_cli.graphs.readers.matrix import graph_from_matrix
from oversmooth_cli.graphs.source import Source
from oversmooth_cli.graphs.values import as_arcs
from oversmooth_cli.limits import check_limit

# Platonov et al. 2023 score their two-class datasets so.
SCORED_BY_ROC_AUC = ("minesweeper", "tolokers", "questions")


@contextmanager
def open_arrays(path: Path) -> Iterator[Any]:
    """An `.npz` as a mapping whose arrays load on demand, or an `.npy` as its array."""
    with reading(path, "a NumPy file"), path.open("rb") as stream:
        if not stream.peek(6).startswith((b"PK", b"\x93NUMPY")):
            raise ValueError("it does not start as .npy and .npz files do")
        try:
            content = np.load(stream, allow_pickle=False)
            if isinstance(content, Mapping):
                check_archive(content.zip)  # type: ignore[attr-defined]
            yield content
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
            raise InputError(
                f"{path} holds pickled Python objects, which could run code. "
                "Save numbers as a numeric array and text with astype(str)."
            ) from error
        except zipfile.BadZipFile as error:
            raise ValueError("the archive is cut short or damaged") from error


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Every array of an `.npz`, or the one of an `.npy`, within the size limit."""
    with open_arrays(path) as content:
        return dict(content) if isinstance(content, Mapping) else {path.stem: content}


def is_sparse_matrix(arrays: Any) -> bool:
    return isinstance(arrays, Mapping) and all(key in arrays for key in ("format", "shape", "data"))


def read_sparse_matrix(path: Path, arrays: Mapping[str, np.ndarray]) -> Any:
    from scipy.sparse import load_npz

    check_limit("nodes", int(arrays["shape"].max()))
    matrix = load_npz(path)
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)  # SciPy's compiled code trusts the indices.
    return matrix


def read(source: Source) -> Graph:
    path, directed = source.path, source.options(DirectionOptions).directed
    direction = Direction(source, directed)
    with open_arrays(path) as content:
        if is_sparse_matrix(content):
            return graph_from_matrix(read_sparse_matrix(path, content), str(path), direction)
        if isinstance(content, Mapping):
            graph = graph_from_fields(content, str(path), source, directed)
            is_auc = path.stem in SCORED_BY_ROC_AUC and "format_version" not in content
            return replace(graph, score="roc_auc") if is_auc else graph
        if content.ndim == 2 and content.shape[0] == content.shape[1] > 2:
            return graph_from_matrix(content, str(path), direction)
        from oversmooth_cli.graphs.readers.names import number_integers

        arcs, names = number_integers(list(as_arcs(content, str(path))))
        return assemble(names, arcs, direction)
