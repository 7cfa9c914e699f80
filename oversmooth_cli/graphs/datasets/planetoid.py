"""Cora, CiteSeer and PubMed as Yang et al. 2016 published them, numbered as PyG numbers them."""

import pickle
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from oversmooth_cli.files import reading
from oversmooth_cli.graphs.arcs import arc_keys, arcs_of, distinct
from oversmooth_cli.graphs.graph import Graph, Split
from oversmooth_cli.limits import check_limit

PARTS = ("allx", "tx", "y", "ally", "ty", "graph", "test.index")
VALIDATION_NODES = 500


def file_names(name: str) -> list[str]:
    return [f"ind.{name.lower()}.{part}" for part in PARTS]


def read_planetoid(folder: Path, name: str) -> Graph:
    *pickles, index_file = (folder / file for file in file_names(name))
    allx, tx, y, ally, ty, neighbours = map(_unpickle, pickles)
    with reading(index_file, "a list of nodes"):
        test = np.array(index_file.read_bytes().split()).astype(np.int64)
    with reading(folder, "a Planetoid dataset"):
        # CiteSeer's test nodes have gaps, which stay all-zero rows of class 0.
        num_nodes, width = int(test.max()) + 1, allx.state["_shape"][1]
        check_limit("feature values", num_nodes * width)
        known = np.arange(allx.state["_shape"][0])
        features = np.zeros((num_nodes, width), dtype=np.float32)
        labels = np.zeros(num_nodes, dtype=np.int64)
        for nodes, matrix, classes in ((known, allx, ally), (test, tx, ty)):
            indptr, indices, data = (matrix.state[k].array() for k in ("indptr", "indices", "data"))
            features[np.repeat(nodes, np.diff(indptr)), indices] = data
            labels[nodes] = classes.array().argmax(axis=1)
        source = np.repeat(list(neighbours), [len(targets) for targets in neighbours.values()])
        target = np.fromiter(chain.from_iterable(neighbours.values()), dtype=np.int64)
        arcs = arcs_of(distinct(arc_keys(target, source)[source != target]))[::-1].copy()
        if arcs.min() < 0 or arcs.max() >= num_nodes:
            raise ValueError("an edge names a node that has no features")
        train = np.arange(len(y.array()))
    split = Split(train, len(train) + np.arange(VALIDATION_NODES), np.sort(test))
    return Graph(num_nodes, arcs, features=features, labels=labels, splits=(split,))


class _Record:
    """Stands in for a pickled array, dtype or matrix, so that no library sees the file's state."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def array(self) -> np.ndarray:
        _, shape, dtype, is_fortran, content = self.state
        content = content.encode("latin1") if isinstance(content, str) else content
        values = np.frombuffer(content, np.dtype(dtype.state[1] + dtype.arguments[0]))
        return values.reshape(shape, order="F" if is_fortran else "C")


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0]
        if package in ("numpy", "scipy") and name in (
            "ndarray",
            "dtype",
            "_reconstruct",
            "csr_matrix",
        ):
            return type(name, (_Record,), {})
        if (module, name) == ("collections", "defaultdict"):
            return lambda factory: {}
        if module in ("__builtin__", "builtins") and name == "list":
            return None
        if (module, name) == ("_codecs", "encode"):
            return lambda text, encoding: text
        raise pickle.UnpicklingError(
            f"it asks to run {module}.{name}, which no Planetoid file needs"
        )


def _unpickle(path: Path) -> Any:
    with reading(path, "a Planetoid file"), path.open("rb") as stream:
        return _Unpickler(stream, encoding="latin1").load()
