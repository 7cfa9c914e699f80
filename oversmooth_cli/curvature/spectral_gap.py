"""The second smallest eigenvalue of I − D^-½ A D^-½, on the largest component."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigh_tridiagonal

from oversmooth_cli.curvature.laplacian import Estimate, laplacian_of
from oversmooth_cli.graphs.adjacency import Adjacency

MOST_STEPS = 600
# A lone eigenvalue, faint in the start vector, needs some steps to show in a rough residual.
FEWEST_ROUGH_STEPS = 8
# Relative bounds on the residual. The eigenvalue's own error is nearer to their square.
EXACT, ROUGH = 1e-10, 1e-3


def spectral_gap(adjacency: Adjacency) -> Estimate:
    """Its `error` is a bound, and is 0 where that is below 1e-10 of the gap."""
    laplacian = laplacian_of(adjacency)
    largest = np.lexsort((-laplacian.volumes, -laplacian.sizes))[0]
    root = np.sqrt(adjacency.degree) * (laplacian.component == largest)
    if not laplacian.solves_quickly:
        matrix, scale = adjacency.to_scipy(), 1 / np.maximum(root, 1)
        value, error = _top_eigenvalue(
            lambda vector: scale * (matrix @ (scale * vector)) - vector, root, ROUGH
        )
        if error <= ROUGH * -value:
            return Estimate(-value, error)
    # A small gap is crowded by its neighbours, but stands clear as an eigenvalue of the inverse.
    value, error = _top_eigenvalue(
        lambda vector: root * laplacian.potentials((root * vector)[:, None], 1e-7)[:, 0],
        root,
        EXACT if laplacian.solves_quickly else ROUGH,
    )
    is_exact = laplacian.solves_quickly and error <= EXACT * value
    return Estimate(1 / value, 0.0 if is_exact else error / value**2)


def _top_eigenvalue(
    operator: Callable[[np.ndarray], np.ndarray], trivial: np.ndarray, tolerance: float
) -> tuple[float, float]:
    """Lanczos's method on the support of `trivial` and orthogonal to it, with the residual.

    It keeps three vectors. Their loss of orthogonality only repeats eigenvalues already found.
    """
    trivial = trivial / np.linalg.norm(trivial)
    vector = np.random.default_rng(0).standard_normal(len(trivial)) * (trivial > 0)
    vector -= (vector @ trivial) * trivial
    vector /= np.linalg.norm(vector)
    previous, diagonal, norms = np.zeros_like(vector), [], [0.0]
    for step in range(MOST_STEPS):
        image = operator(vector) - norms[-1] * previous
        diagonal.append(image @ vector)
        image -= diagonal[-1] * vector
        image -= (image @ trivial) * trivial
        values, vectors = eigh_tridiagonal(
            np.array(diagonal), np.array(norms[1:]), select="i", select_range=(step, step)
        )
        norms.append(float(np.linalg.norm(image)))
        error = norms[-1] * abs(vectors[-1, 0])
        if error <= (tolerance if step >= FEWEST_ROUGH_STEPS else EXACT) * abs(values[0]):
            break
        previous, vector = vector, image / norms[-1]
    return float(values[0]), float(error)
