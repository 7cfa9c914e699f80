import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from oversmooth_cli import Graph, InputError


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"edge_index": [[0], [3]]}, "outside 0 to 2"),
        ({"edge_index": [[0], [-1]]}, "outside 0 to 2"),
        ({"edge_index": [[0, 1], [1, 2], [0, 2]]}, "whole numbers"),
        ({"edge_index": [[0.5], [1.0]]}, "whole numbers"),
        ({"edge_index": [[0], [1]], "features": np.ones((2, 4))}, "2 rows for 3 nodes"),
    ],
)
def test_a_hand_made_graph_is_checked(parts, message):
    with pytest.raises(InputError, match=message):
        Graph(3, **parts)


def test_narrow_ids_become_int64():
    assert Graph(3, np.array([[0], [2]], np.int32)).edge_index.dtype == np.int64


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4))), st.booleans())
@example([(0, 1), (1, 2), (2, 0)], False)
def test_the_simple_view_holds_each_edge_once_each_way(pairs, mirrored):
    wanted = sorted({arc for u, v in pairs if u != v for arc in ((u, v), (v, u))})
    pairs = pairs + [(v, u) for u, v in pairs] * mirrored
    graph = Graph(5, np.array(pairs, np.int64).reshape(-1, 2).T)
    assert list(map(tuple, graph.adjacency.arcs.T.tolist())) == wanted
