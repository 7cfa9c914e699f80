"""The one way that a torch file is read: no code from it runs."""

import argparse
import collections
import datetime
import pickle
import re
import warnings
import zipfile
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.files import reading
from oversmooth_cli.graphs.readers.content import check_archive

_DATA_CLASSES = ("data.Data", "data.DataEdgeAttr", "data.DataTensorAttr", "storage.GlobalStorage")
_HETERO_CLASSES = ("hetero_data.HeteroData", "storage.NodeStorage", "storage.EdgeStorage")
_PYG_CLASSES = (
    *_DATA_CLASSES,
    *_HETERO_CLASSES,
    "storage.BaseStorage",
    "feature_store.TensorAttr",
    "graph_store.EdgeAttr",
)
_SAVE_AGAIN = "save it again with torch.save(model.state_dict(), path)"


def load_torch_file(path: Path, *, data_as_dict: bool = False) -> Any:
    """Tensors on the CPU, with the harmless objects that checkpoints often hold.

    With `data_as_dict` a PyG `Data` comes back as an object that has only `to_dict`, which spares
    the import of PyG.
    """
    with reading(path, "a torch file"):
        _check_container(path)
        import torch

        try:
            with warnings.catch_warnings(), torch.sparse.check_sparse_tensor_invariants():
                warnings.simplefilter("ignore")
                allowed: list[Any] = _harmless() + _pyg_classes(path, data_as_dict)
                with torch.serialization.safe_globals(allowed):
                    return torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            raise _refusal(path, str(error)) from error


def _check_container(path: Path) -> None:
    with path.open("rb") as stream:
        start = stream.read(15)
    if start.startswith(b"PK"):
        if not zipfile.is_zipfile(path):
            raise InputError(f"{path} is cut short. Copy or save it again.")
        with zipfile.ZipFile(path) as archive:
            check_archive(archive)
            # torch ignores checksums, and can be told to write zeros for them.
            if any(member.CRC for member in archive.infolist()) and archive.testzip():
                raise InputError(f"{path} is damaged: a checksum fails. Copy or save it again.")
            names = {name.partition("/")[2] for name in archive.namelist()}
        if "constants.pkl" in names:
            raise InputError(
                f"{path} is a TorchScript program, which is code. Load it and {_SAVE_AGAIN}."
            )
        if "data.pkl" in names:
            return
    elif start.startswith(b"version https"):
        raise InputError(f"{path} is a Git LFS pointer. Fetch the file with: git lfs pull")
    elif b"\x8a\x0al\xfc\x9cF\xf9 j\xa8P" in start:  # The magic number of torch's older format.
        return
    raise InputError(f"{path} was not written by torch.save. Check that it is the file you mean.")


def _harmless() -> list[tuple[Any, str]]:
    """Each object with the name that files know it by.

    Pairs also keep torch from forgetting, afterwards, what the user had allowed before.
    """
    from torch.torch_version import TorchVersion

    plain: list[Any] = [argparse.Namespace, TorchVersion, np.dtype, collections.defaultdict]
    plain += [datetime.datetime, datetime.date, datetime.timedelta]
    plain += [dict, list, tuple, int, float, frozenset, range, slice]
    plain += {type(np.dtype(code)) for code in "?bBhHiIlLqQefdFDSU"}
    allowed = [(kind, f"{kind.__module__}.{kind.__qualname__}") for kind in plain]
    for module in ("pathlib", "pathlib._local"):
        for kind in (PurePosixPath, PureWindowsPath):
            names = (kind.__name__, kind.__name__.removeprefix("Pure"))
            allowed += [(kind, f"{module}.{name}") for name in names]
    scalar = np.float64().__reduce__()[0]
    for module in ("numpy.core.multiarray", "numpy._core.multiarray"):
        allowed += [(scalar, f"{module}.scalar"), (_empty_array, f"{module}._reconstruct")]
    # An array may be filled in but not constructed, since the constructor takes raw pointers:
    # no file can spell a name that holds a line break.
    return [*allowed, (_Inert, "numpy.ndarray"), (np.ndarray, "\nnumpy.ndarray")]


def _empty_array(*arguments: Any) -> np.ndarray:
    return np.empty(0)


class _Inert:
    """Holds what a file stored for an object, and has none of its behaviour."""

    def to_dict(self) -> dict[str, Any]:
        # PyG 1 kept the fields on the object itself.
        store = vars(vars(self).get("_store", self))
        return {**store, **store.get("_mapping", {})}


def _pyg_classes(path: Path, data_as_dict: bool) -> list[tuple[Any, str]]:
    import torch

    names = {f"torch_geometric.data.{name}" for name in _DATA_CLASSES}
    if zipfile.is_zipfile(path):
        found = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        found = [name for name in found if name.startswith("torch_geometric.")]
        # PyG allows its own tensor types when it is imported.
        is_data = re.compile(r"torch_geometric\.(data|edge_index|index)\.").match
        if any(map(is_data, found)) and not (data_as_dict and names.issuperset(found)):
            from operator import attrgetter

            import torch_geometric.data

            return [
                (attrgetter(name)(torch_geometric.data), f"torch_geometric.data.{name}")
                for name in _PYG_CLASSES
            ]
    return [(_Inert, name) for name in names]


def _refusal(path: Path, reason: str) -> InputError:
    found = re.search(r"GLOBAL (\S+)|but got <class '([^']+)'", reason)
    if not found:
        return InputError(
            f"{path} is damaged, or uses a pickle protocol that cannot be read safely. "
            "Save it again with torch.save and its default protocol."
        )
    name = found[1] or found[2]
    if name.startswith("torch_geometric.data."):
        remedy = "Save a Data or a list of them, such as list(dataset) or batch.to_data_list()."
    else:
        remedy = (
            f"If it is a whole pickled model that you trust, load it yourself and {_SAVE_AGAIN}. "
            "Otherwise save only tensors and plain values."
        )
    return InputError(
        f"{path} holds the Python object {name}, and loading that could run code. {remedy}"
    )
