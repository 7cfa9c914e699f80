"""The largest entries of each column of personalised PageRank, α(I − (1 − α) dad)⁻¹."""

from collections.abc import Iterator

import numpy as np

from oversmooth_cli.curvature.circuit import Circuit
from oversmooth_cli.curvature.rows import Rows, bare_kernel, neighbours, rows_of
from oversmooth_cli.graphs.adjacency import Adjacency

COLUMNS_AT_ONCE = 128

# For a run of consecutive targets, each one's sources and their weights, both [targets, k].
Block = tuple[np.ndarray, np.ndarray]


def exact_top(adjacency: Adjacency, alpha: float, k: int) -> Iterator[Block]:
    """With D̃ = D + I, the matrix is α D̃^½ ((1 − α) L + α D̃)⁻¹ D̃^½: a circuit that leaks."""
    size, root = adjacency.num_nodes, np.sqrt(adjacency.degree + 1.0)
    circuit = Circuit((1 - alpha) * adjacency.to_scipy(), alpha * root**2)
    for first in range(0, size, COLUMNS_AT_ONCE):
        scale = root[first : first + COLUMNS_AT_ONCE]
        columns = circuit.solve(np.eye(size, len(scale), -first) * scale)
        yield _largest(np.multiply(columns.T, alpha * root, order="C"), k)


def pushed_top(adjacency: Adjacency, alpha: float, k: int, epsilon: float) -> Iterator[Block]:
    """Andersen, Chung & Lang's push. Entry (u, v) is short by less than ε √(d̃_u d̃_v)."""
    size, degree = adjacency.num_nodes, adjacency.degree + 1.0
    rows, root = rows_of(adjacency), np.sqrt(degree)
    reached, queue = np.empty((2, size + 1), np.uint32)
    rank, slack = np.zeros(size), -epsilon * degree
    for first in range(0, size, COLUMNS_AT_ONCE):
        targets = range(first, min(first + COLUMNS_AT_ONCE, size))
        sources, weights = np.zeros((len(targets), k), np.int64), np.zeros((len(targets), k))
        for row, target in enumerate(targets):
            nodes = reached[: _push(rows, target, alpha, epsilon, rank, slack, reached, queue)]
            top, values = _largest(rank[None, nodes] * root[target] / root[nodes], k)
            sources[row, : top.size], weights[row, : top.size] = nodes[top[0]], values[0]
            rank[nodes] = 0
        yield sources, weights


def _largest(rows: np.ndarray, k: int) -> Block:
    top = np.argpartition(rows, -min(k, rows.shape[1]), axis=1)[:, -k:].copy()
    return top, np.take_along_axis(rows, top, axis=1)


@bare_kernel
def _push(
    rows: Rows,
    target: int,
    alpha: float,
    epsilon: float,
    rank: np.ndarray,
    slack: np.ndarray,
    reached: np.ndarray,
    queue: np.ndarray,
) -> int:
    """Fill `rank` on `reached`, and return their number. `slack` is a residual less ε d̃."""
    slack[target] += 1
    queue[0], head, tail, count = target, 0, 1, 0
    while head != tail:
        node, head = queue[head], (head + 1) % len(queue)
        row = neighbours(rows, node)
        threshold = epsilon * (len(row) + 1)
        # What the node's own loop would hand back to it is spread at once.
        mass = (slack[node] + threshold) / (1 - (1 - alpha) / (len(row) + 1))
        reached[count] = node
        count += rank[node] == 0
        rank[node] += alpha * mass
        slack[node], share = -threshold, (1 - alpha) * mass / (len(row) + 1)
        for neighbour in row:
            before = slack[neighbour]
            slack[neighbour] = before + share
            if before < 0 <= before + share:
                queue[tail], tail = neighbour, (tail + 1) % len(queue)
    for node in reached[:count]:
        for neighbour in neighbours(rows, node):
            slack[neighbour] = -epsilon * (len(neighbours(rows, neighbour)) + 1)
    return count
