"""Operations on bare arrays of arcs, [2, A]."""

import numpy as np


def arc_keys(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """One int64 an arc, which sorts by source and then target."""
    keys = np.left_shift(source, 32, dtype=np.int64)
    keys |= target
    return np.asarray(keys)


def arcs_of(keys: np.ndarray) -> np.ndarray:
    arcs = np.empty((2, len(keys)), dtype=np.int64)
    np.right_shift(keys, 32, out=arcs[0])
    np.bitwise_and(keys, 2**32 - 1, out=arcs[1])
    return arcs


def starts_run(ordered: np.ndarray) -> np.ndarray:
    """Marks the first of each run of equal values."""
    is_first = np.ones(len(ordered), dtype=bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return is_first


def distinct(values: np.ndarray) -> np.ndarray:
    """As `np.unique`, whose hash table is many times slower than a sort on millions of keys."""
    return distinct_of_sorted(np.sort(values))


def distinct_of_sorted(ordered: np.ndarray) -> np.ndarray:
    is_first = starts_run(ordered)
    return ordered if is_first.all() else ordered[is_first]


def joined_ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`arange(start, start + size)` of each, end to end: the places of some rows' entries."""
    places = (starts - sizes.cumsum() + sizes).repeat(sizes)
    return np.asarray(places + np.arange(len(places)))
