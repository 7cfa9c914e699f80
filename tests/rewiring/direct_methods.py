"""FoSR and GTR as their papers state them, on dense matrices."""

import numpy as np

from tests.curvature.direct import pseudo_inverse, squared_distances


def dense_fosr(adjacency, edges, seed, power_steps=50):
    matrix = adjacency.to_scipy().toarray()
    x, added = np.random.default_rng(seed).uniform(-1, 1, len(matrix)), []
    degree = matrix.sum(axis=0)
    for step in range(power_steps + edges):
        if step >= power_steps:
            y = x / np.sqrt(1 + degree)
            products = np.outer(y, y)
            products[matrix > 0] = np.inf
            np.fill_diagonal(products, np.inf)
            u, v = np.unravel_index(products.argmin(), products.shape)
            matrix[u, v] = matrix[v, u] = 1
            degree[[u, v]] += 1
            added.append(sorted([u, v]))
        root = np.sqrt(degree)
        x -= x @ root * root / degree.sum()
        x += matrix @ (x / root) / root
        x /= np.linalg.norm(x)
    return np.array(added).T


def gtr_gains(inverse, square, is_open):
    return squared_distances(square) / (1 + squared_distances(inverse)) * is_open


def open_pairs(adjacency):
    return (adjacency.component[:, None] == adjacency.component) & (
        adjacency.to_scipy().toarray() == 0
    )


def dense_gtr(adjacency, edges):
    inverse, is_open, added = pseudo_inverse(adjacency), open_pairs(adjacency), []
    square = inverse @ inverse
    for _ in range(edges):
        u, v = np.unravel_index(gtr_gains(inverse, square, is_open).argmax(), is_open.shape)
        is_open[u, v] = is_open[v, u] = False
        added.append(sorted([u, v]))
        x, y = inverse[u] - inverse[v], square[u] - square[v]
        weight = 1 / (1 + x[u] - x[v])
        inverse -= np.outer(weight * x, x)
        half = weight * (y - weight * (x @ x) / 2 * x)
        square -= np.stack([half, x], axis=1) @ np.stack([x, half])
    return np.array(added).T
