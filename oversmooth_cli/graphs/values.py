"""Arrays from users, checked and brought to the types that a Graph holds."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.arcs import distinct
from oversmooth_cli.graphs.graph import UNLABELLED, Split
from oversmooth_cli.limits import check_limit

# Class numbers past this are codes, and would only make a classifier of that many outputs.
LARGEST_CLASS_NUMBER = 65_535
NO_LABEL = ("", "na", "n/a", "#n/a", "nan", "null", "?", "-", "<na>")

Labels = tuple[np.ndarray, tuple[str, ...] | None]


def to_numpy(value: Any) -> np.ndarray:
    """A dense array from a tensor on any device, a SciPy matrix or a list."""
    if hasattr(value, "shape"):
        check_limit("feature values", int(np.prod(value.shape, dtype=object)))
    if hasattr(value, "detach"):
        value = value.detach().cpu().to_dense()
        is_narrow = value.is_floating_point() and value.element_size() < 4
        return np.asarray((value.float() if is_narrow else value).numpy())
    try:
        return np.asarray(value.toarray() if hasattr(value, "toarray") else value)
    except ValueError as error:
        raise InputError("The given rows differ in length. Make them equally long.") from error


def as_integers(value: Any, what: str) -> np.ndarray:
    array = to_numpy(value)
    is_whole = array.dtype.kind in "iu" or not array.size
    if not is_whole and not (array.dtype.kind == "f" and _is_whole(array).all()):
        raise InputError(f"{what} must hold whole numbers, and holds other {array.dtype} values.")
    return array.astype(np.int64, copy=False)


def _is_whole(array: np.ndarray) -> np.ndarray:
    return np.asarray((np.abs(array) < 2.0**53) & (array == np.round(array)))


def as_arcs(value: Any, what: str, rows_are_edges: bool = False) -> np.ndarray:
    """[2, A] from either that or [A, 2]. `rows_are_edges` decides for a 2 × 2."""
    rows_are_edges |= isinstance(value, list) and all(isinstance(row, tuple) for row in value)
    shape = tuple(value.shape if hasattr(value, "shape") else to_numpy(value).shape)
    if len(shape) != 2 or 2 not in shape:
        raise InputError(f"{what} has the shape {list(shape)}. Give it as [2, E] or [E, 2].")
    check_limit("edges", max(shape))
    arcs = as_integers(value, what)
    return arcs.T if shape[0] != 2 or (rows_are_edges and shape[1] == 2) else arcs


def check_indices(indices: np.ndarray, count: int, what: str) -> None:
    if indices.size and not 0 <= indices.min() <= indices.max() < count:
        wrong = indices.min() if indices.min() < 0 else indices.max()
        raise InputError(
            f"{what} holds the index {wrong}, but there are {count:,} to choose from. "
            f"Number them from 0 to {count - 1}, or check that the sizes belong together."
        )


def as_features(value: Any, what: str, names: np.ndarray | None = None) -> np.ndarray | None:
    """float32 [N, F], all finite. None for no columns."""
    array = to_numpy(value)
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2):
        raise InputError(
            f"The features in {what} are {array.dtype} of shape {list(array.shape)}. "
            "Give a matrix of numbers with a row for each node."
        )
    with np.errstate(over="ignore", invalid="ignore"):
        array = np.ascontiguousarray(array[:, None] if array.ndim == 1 else array, np.float32)
    # A NaN or infinity shows in the extremes, which need no second matrix.
    if array.size and not np.isfinite([array.min(), array.max()]).all():
        row, column = np.argwhere(~np.isfinite(array))[0]
        node = row if names is None else names[row]
        raise InputError(
            f"{what}: feature {column + 1} of node {node} is missing, NaN or infinite in float32. "
            "Fill in or remove such values."
        )
    return array if array.size else None


def as_labels(value: Any) -> Labels | None:
    """Class numbers and, unless they are the user's own numbers, their names.

    None where the values are no classes: regression targets, or several labels an item.
    """
    array = to_numpy(value)
    if array.ndim == 2 and array.shape[1] > 1 and array.dtype.kind in "biuf":
        if not np.isin(array, (0, 1)).all() or (array.sum(axis=1) > 1).any():
            return None
        return np.where(array.any(axis=1), array.argmax(axis=1), UNLABELLED), None
    if array.ndim > 2 or (array.ndim == 2 and array.shape[1] != 1):
        return None
    array = array.reshape(-1)
    if array.dtype.kind in "OSU":
        return text_labels((array.astype(str) if array.dtype.kind == "S" else array).tolist())
    if array.dtype.kind not in "biuf":
        return None
    is_known = ~np.isnan(array)
    if array.dtype.kind == "f" and not _is_whole(array[is_known]).all():
        return None
    numbers = np.where(is_known, array, 0).astype(np.int64)
    # One negative number marks the unlabelled. Several, or −1 beside 1 alone, are classes.
    present = distinct(numbers[is_known])
    if present.tolist() == [-1, 1] or np.count_nonzero(present < 0) > 1:
        return encode_classes(numbers, is_known)
    is_known &= numbers >= 0
    if numbers.max(initial=0) > LARGEST_CLASS_NUMBER:
        return encode_classes(numbers, is_known)
    return np.where(is_known, numbers, UNLABELLED), None


def encode_classes(values: np.ndarray, is_known: np.ndarray) -> Labels:
    classes, codes = np.unique(values[is_known], return_inverse=True)
    labels = np.full(len(values), UNLABELLED)
    labels[is_known] = codes
    return labels, tuple(map(str, classes.tolist()))


def text_labels(cells: Sequence[Any], exact: bool = False) -> Labels | None:
    """Labels as a text file or node attributes hold them. Numbers that skip 0 are names.

    With `exact` every spelling is a class, also `-1` and `NA`, and only an empty cell is none.
    """
    numbering: dict[str, int] = {}
    codes = [
        numbering.setdefault("" if cell is None else str(cell), len(numbering)) for cell in cells
    ]
    texts = np.array(list(numbering), dtype=object)
    no_label = {""} if exact else {*NO_LABEL} - ({"-"} if "+" in numbering else set())
    is_known = np.array([text.strip().lower() not in no_label for text in texts], dtype=bool)
    number = r"[-+]?[0-9]+([.,][0-9]*)?(e[-+]?[0-9]+)?"
    if exact or not all(re.fullmatch(number, text, re.I) for text in texts[is_known]):
        labels, names = encode_classes(texts, is_known)
        return labels[codes], names
    values = np.full(len(texts), np.nan)
    values[is_known] = [float(text.replace(",", ".")) for text in texts[is_known]]
    if (found := as_labels(values)) is None:
        return None
    labels, names = found
    if names is None and 0 not in labels:
        labels, names = encode_classes(labels, labels != UNLABELLED)
    return labels[codes], names


def as_splits(train: Any, validation: Any, test: Any, count: int, what: str) -> tuple[Split, ...]:
    """From masks ([N], [S, N] or [N, S]) or indices.

    A missing validation set is empty; a missing test set is all the rest.
    """
    parts = [
        None if part is None else _index_sets(part, count, what)
        for part in (train, validation, test)
    ]
    trains = parts[0] or []
    if any(part is not None and len(part) not in (1, len(trains)) for part in parts):
        raise InputError(f"{what} has different numbers of train, validation and test sets.")
    splits = []
    for number, items in enumerate(trains):
        held_out, tested = (part[number % len(part)] if part else None for part in parts[1:])
        held_out = items[:0] if held_out is None else held_out
        if tested is None:
            tested = np.setdiff1d(np.arange(count), np.concatenate([items, held_out]))
        splits.append(Split(items, held_out, tested))
    return tuple(splits)


def _index_sets(value: Any, count: int, what: str) -> list[np.ndarray]:
    array = to_numpy(value)
    is_mask = array.dtype == bool or (count in array.shape and np.isin(array, (0, 1)).all())
    if not is_mask:
        indices = as_integers(array, what).reshape(-1)
        check_indices(indices, count, what)
        return [distinct(indices)]
    if array.ndim > 2 or count not in array.shape:
        raise InputError(
            f"{what} has a mask of shape {list(array.shape)} for {count:,} items. "
            "Check that it belongs to this graph."
        )
    masks = np.atleast_2d(array if array.shape[-1] == count else array.T)
    return [np.flatnonzero(mask) for mask in masks]
