"""Where many weights are optimal, an interior-point method ends among them. At a vertex, fewer are in use."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from convexclf.rows import Array

MOST_DIRECTIONS = 200  # Beyond these, the weights stay optimal but are not the sparsest.
NOISE = 1e-7  # Beside a direction's own size.


def null_space(projected: Callable[[Array], Array], is_used: Array) -> Array:
    """Orthonormal rows, on the used entries, that span what an approximate projection leaves out."""
    random = np.random.default_rng(0)
    basis = np.zeros((0, len(is_used)))
    while len(basis) < MOST_DIRECTIONS:
        direction = random.standard_normal(len(is_used)) * is_used
        for _ in range(2):
            direction -= projected(direction)
            direction -= basis @ direction @ basis
        if not (size := np.linalg.norm(direction)) > 1e3 * NOISE:
            break
        basis = np.vstack([basis, direction / size])
    return basis


def at_a_vertex(y: Array, directions: Array, normals: sparse.csr_array, prices: Array) -> Array:
    """Move along each direction until one more price is zero, and keep it so. Prices fall by normals·(the move)."""
    largest = abs(normals).max(axis=1).toarray().ravel() if len(directions) else prices
    for k, direction in enumerate(directions):
        direction[np.abs(direction) < NOISE**2 * np.abs(direction).max()] = 0
        falls = normals @ direction
        if not len(moving := np.flatnonzero(np.abs(falls) > NOISE * largest * np.abs(direction).max())):
            continue
        first = moving[np.argmin(np.abs(prices[moving] / falls[moving]))]
        length = prices[first] / falls[first]
        y = y + length * direction
        prices = prices - length * falls
        directions[k + 1 :] -= np.outer(normals[[first]] @ directions[k + 1 :].T, direction / falls[first])
    return np.where(np.abs(y) > NOISE**2 * 100 * np.abs(y).max(initial=0), y, 0.0) if len(directions) else y
