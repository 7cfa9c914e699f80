"""SDRF's draw of a new edge (k, l) around an edge (x, y), with odds exp(τ · gain in curvature).

Two hubs have too many pairs to list. A pair's gain depends only on how many four-cycles its two
nodes already lie on, so a kind of pair is drawn first, and then a pair of that kind.
"""

import numpy as np

from oversmooth_cli.curvature.forman import forman_formula
from oversmooth_cli.curvature.live_forman import LiveForman
from oversmooth_cli.graphs.edge_sets import contains

# Kinds of node, by the four-cycles through (x, y) that it is on; or a neighbour of both ends.
ON_NONE, ON_SOME, ON_MOST, SHARED = range(4)
LEFT_KIND, RIGHT_KIND = np.divmod(np.arange(16), 4)
MAKES_SQUARE = (LEFT_KIND != SHARED) & (RIGHT_KIND != SHARED)
NEW_CORNERS = MAKES_SQUARE * (1 * (LEFT_KIND == ON_NONE) + (RIGHT_KIND == ON_NONE))
RAISES_GAMMA = MAKES_SQUARE & ((LEFT_KIND == ON_MOST) | (RIGHT_KIND == ON_MOST))


class Support:
    """The candidates around (x, y): 16 groups of pairs by kind, then one triangle for each node.

    `counts` says how many non-edges each stands for, and `curvature` what (x, y) would then have.
    """

    def __init__(self, graph: LiveForman, x: int, y: int) -> None:
        self._graph, self._x, self._y = graph, x, y
        left, right = graph.neighbours(x), graph.neighbours(y)
        left, right = left[left != y], right[right != x]
        self._nodes, self._num_left = np.concatenate([left, right]), len(left)
        is_shared = np.concatenate([contains(right, left), contains(left, right)])
        one, other, _ = graph.links(x, y)
        across = (one != y) & (other != x)
        one, other = left.searchsorted(one[across]), len(left) + right.searchsorted(other[across])

        on_square = ~(is_shared[one] | is_shared[other])
        tails = np.concatenate([one[on_square], other[on_square]])
        heads = np.concatenate([other[on_square], one[on_square]])
        squares = np.bincount(tails, minlength=len(self._nodes))
        gamma, corners = squares.max(initial=0), np.count_nonzero(squares)
        self._kind = np.where(is_shared, SHARED, (squares > 0) * (1 + (squares == gamma)))

        sizes = [np.bincount(side, minlength=4) for side in self._by_side(self._kind)]
        triangles = sizes[0][SHARED]
        pairs = sizes[0][LEFT_KIND] * sizes[1][RIGHT_KIND]
        pairs -= np.bincount(4 * self._kind[one] + self._kind[other], minlength=16)
        pairs[-1] -= triangles
        self.counts = np.concatenate([pairs, ~is_shared])

        dx, dy, is_left = len(left) + 1, len(right) + 1, np.arange(len(squares)) < len(left)
        by_square = forman_formula(dx, dy, triangles, corners + NEW_CORNERS, gamma + RAISES_GAMMA)
        lost, gamma_left = _without_each(squares, tails, heads, gamma)
        by_triangle = forman_formula(
            dx + ~is_left, dy + is_left, triangles + 1, corners - lost, gamma_left
        )
        self.curvature = np.concatenate([by_square, by_triangle])

    def draw(self, tau: float, random: np.random.Generator) -> tuple[int, int] | None:
        possible = np.flatnonzero(self.counts)
        if not len(possible):
            return None
        after = self.curvature[possible]
        odds = np.cumsum(self.counts[possible] * np.exp(tau * (after - after.max())))
        choice = possible[odds.searchsorted((1 - random.random()) * odds[-1])]
        if choice >= 16:
            end = self._y if choice - 16 < self._num_left else self._x
            return end, int(self._nodes[choice - 16])
        (left, right), kinds = self._by_side(self._nodes), self._by_side(self._kind)
        left, right = left[kinds[0] == LEFT_KIND[choice]], right[kinds[1] == RIGHT_KIND[choice]]
        while True:
            row, column = divmod(int(random.integers(len(left) * len(right))), len(right))
            pair = int(left[row]), int(right[column])
            if pair[0] != pair[1] and not self._graph.has_edge(*pair):
                return pair

    def _by_side(self, array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return array[: self._num_left], array[self._num_left :]


def _without_each(
    squares: np.ndarray, tails: np.ndarray, heads: np.ndarray, gamma: int
) -> tuple[np.ndarray, np.ndarray]:
    """If a node joins a triangle it leaves its four-cycles: the corners lost, and γ after that."""
    count, is_top = len(squares), squares == gamma
    lost = (squares > 0) + np.bincount(tails[squares[heads] == 1], minlength=count)
    tops = np.flatnonzero(is_top)
    lowered = is_top + np.bincount(tails[is_top[heads]], minlength=count)
    gamma_left = gamma - (lowered == len(tops))
    if len(tops) == 1:
        others = squares - np.bincount(heads[tails == tops[0]], minlength=count)
        gamma_left[tops[0]] = others[~is_top].max(initial=0)
    return lost, gamma_left
