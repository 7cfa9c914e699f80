"""Connected components by union-find. SciPy's search first copies and transposes the matrix."""

import numpy as np

from oversmooth_cli.jit import kernel


def number_components(indptr: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Each node's component, int32, numbered in the order of their first nodes."""
    labels = np.arange(len(indptr) - 1, dtype=np.uint32)
    _join(indptr, indices.view(np.uint32), labels)
    return labels.view(np.int32)


@kernel(_nrt=False)
def _join(indptr: np.ndarray, indices: np.ndarray, parent: np.ndarray) -> None:
    """A parent is never a later node, so one pass in order then turns parents into numbers."""
    for node in range(len(parent)):
        own = parent[node]
        for arc in range(indptr[node], indptr[node + 1]):
            other = indices[np.uint64(arc)]
            if other > node:
                break
            while parent[other] != other:
                parent[other] = parent[parent[other]]
                other = parent[other]
            parent[max(own, other)] = min(own, other)
            own = min(own, other)
    count = 0
    for node in range(len(parent)):
        is_first = parent[node] == node
        parent[node] = count if is_first else parent[parent[node]]
        count += is_first
