import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from oversmooth_cli.graphs.components import number_components


@pytest.mark.parametrize("seed", range(30))
def test_components_are_numbered_as_by_scipy(seed):
    random = np.random.default_rng(seed)
    nodes = int(random.integers(1, 300))
    ends = random.integers(nodes, size=(2, random.integers(nodes + 1)))
    arcs = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(nodes, nodes))
    matrix = (arcs + arcs.T).tocsr().sorted_indices()
    found = number_components(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32))
    assert found.tolist() == connected_components(matrix)[1].tolist()
