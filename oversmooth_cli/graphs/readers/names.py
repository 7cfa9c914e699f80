"""Node names: whole numbers where all of them are plainly so, and otherwise exact text."""

import re
from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oversmooth_cli.graphs.arcs import distinct
from oversmooth_cli.limits import check_limit

# Whole numbers as pandas, R, `numpy.savetxt` and spreadsheets write floating-point columns.
_WHOLE_FLOAT = r"^-?((0|[1-9]\d{0,14})(\.0+)?|\d\.\d{15,}e\+\d\d|\d(\.\d+)?[eE]\+0\d)$"


def as_integers(cells: Any, floats: bool) -> np.ndarray | None:
    """None unless every cell spells its number the plain way: `007` and `7` are two names."""
    if len(cells) and not re.fullmatch(r"[-+.eE\d]+", cells[0].as_py()):
        return None
    try:
        values = np.asarray(cells.cast(pa.int64()))
    except pa.ArrowInvalid:
        if not floats or not pc.all(pc.match_substring_regex(cells, _WHOLE_FLOAT)).as_py():
            return None
        values = np.asarray(cells.cast(pa.float64()))
        is_whole = (values % 1 == 0) & (np.abs(values) < 2**53)
        return values.astype(np.int64) if is_whole.all() else None
    characters = pc.sum(pc.binary_length(cells), min_count=0).as_py()
    return values if characters == _characters_in(values) else None


def _characters_in(values: np.ndarray) -> int:
    signs = np.count_nonzero(values < 0)
    sizes = np.abs(values) if signs else values
    digits = range(1, len(str(sizes.max(initial=0))))
    return int(len(values) + signs + sum(np.count_nonzero(sizes >= 10**digit) for digit in digits))


def number_nodes(columns: Sequence[Any], floats: bool) -> tuple[list[np.ndarray], np.ndarray]:
    """Each column's node numbers, and the names in sorted order, which no order of rows changes."""
    integers = []
    for column in columns:
        if (values := as_integers(column, floats)) is None:
            break
        integers.append(values)
    else:
        return number_integers(integers)
    chunks = [chunk for column in columns for chunk in column.chunks]
    encoded = pa.chunked_array(chunks, pa.string()).dictionary_encode().combine_chunks()
    check_limit("nodes", len(encoded.dictionary))
    order = np.asarray(pc.sort_indices(encoded.dictionary))
    codes = np.argsort(order)[np.asarray(encoded.indices)]
    names = encoded.dictionary.take(order).to_numpy(zero_copy_only=False)
    return np.split(codes, np.cumsum([len(column) for column in columns])[:-1]), names


def number_integers(columns: list[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    low = min(column.min(initial=0) for column in columns)
    high = max(column.max(initial=0) for column in columns)
    if low < 0 or high > 8 * sum(map(len, columns)):
        names = distinct(np.concatenate(columns))
        check_limit("nodes", len(names))
        return [positions(column, names) for column in columns], names
    is_used = np.zeros(high + 1, dtype=bool)
    for column in columns:
        is_used[column] = True
    names = np.flatnonzero(is_used)
    check_limit("nodes", len(names))
    if len(names) == len(is_used):
        return columns, names
    number = np.cumsum(is_used, dtype=np.int32) - 1
    return [number[column] for column in columns], names


def merge_look_alikes(names: np.ndarray) -> np.ndarray:
    """For each name the first that differs from it only in Unicode form, as é and e + ´ do."""
    return positions(*[_folded(names)] * 2)


def _folded(names: np.ndarray) -> np.ndarray:
    texts = pa.array(names).cast(pa.string())
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        # Compatibility forms would also merge x² with x2, so only blanks and widths are folded.
        wide = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0xA0: 0x20}
        return np.array([normalize("NFC", str(name)).translate(wide) for name in names], object)
    return names


def match_names(wanted: np.ndarray, names: np.ndarray) -> np.ndarray:
    """As `positions`, but a name that is not there may be in another Unicode form."""
    found = positions(wanted, names)
    if (is_missing := found < 0).any() and object in (wanted.dtype, names.dtype):
        found[is_missing] = positions(_folded(wanted[is_missing]), _folded(names))
    return found


def read_names(cells: Any, floats: bool) -> np.ndarray:
    integers = as_integers(cells, floats)
    return cells.to_numpy(zero_copy_only=False) if integers is None else integers


def positions(wanted: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Where each of `wanted` is in `names`, or -1. The number 7 is the text `7`."""
    left, right = pa.array(wanted), pa.array(names)
    if left.type != right.type:
        left, right = left.cast(pa.string()), right.cast(pa.string())
    return np.asarray(pc.index_in(left, right).fill_null(-1)).astype(np.int64)
