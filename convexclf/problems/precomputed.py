"""A precomputed kernel must be square, and symmetric and positive semidefinite to the rounding of its entries."""

import numpy as np
from scipy import linalg

from convexclf.data.printing import evident_rounding
from convexclf.errors import InputError
from convexclf.results import short
from convexclf.rows import EPS, Array, Matrix, matrices

ROUNDINGS = 64  # Of a computed entry, beside √(KᵢᵢKⱼⱼ).
SINGLE = float(np.finfo(np.float32).eps) / 8
CANCELLATION = 1e3  # Entries in float64 may have lost this much more, as distances from squared norms do.
SAMPLED = 20_000


def checked_kernel(X: Matrix) -> tuple[Array, float]:
    """The symmetric matrix that is solved, and how far coarse entries have left its least eigenvalue below zero."""
    K = matrices.dense(X)
    n = len(K)
    sample = K.ravel()[:: 1 + K.size // SAMPLED]
    is_single = np.array_equal(sample.astype(np.float32), sample) and not np.array_equal(sample.round(2), sample)
    roots = np.sqrt(np.abs(K.diagonal()) * ROUNDINGS * (SINGLE if is_single else CANCELLATION * EPS))
    printed = evident_rounding(sample)

    if not np.array_equal(K, K.T):
        _check_symmetry(K, roots, printed)
        K = K + K.T
        K /= 2
    size = float(np.abs(K.diagonal()).max()) or 1.0
    if _is_definite(K, np.sqrt(n) * ROUNDINGS * EPS * size):
        return K, 0.0
    values, vectors = linalg.eigh(K, subset_by_index=[0, 0], check_finite=False)
    vector = vectors[:, 0] * np.sign(vectors[np.argmax(np.abs(vectors)), 0])
    if (value := float(vector @ K @ vector)) < -((roots @ np.abs(vector)) ** 2) - printed * np.abs(vector).sum() ** 2:
        raise InputError(
            f"the kernel is not positive semidefinite: the unit vector v = {short(vector)} has vᵀKv = {value:.3g}",
            advice="check how it was computed, or add that much to its diagonal",
            vector=vector,
        )
    return K, max(-float(values[0]), 0.0)


def _check_symmetry(K: Array, roots: Array, printed: float) -> None:
    for i in range(len(K)):
        excess = np.abs(K[i] - K[:, i]) - 2 * (roots[i] * roots + printed)
        if excess[j := int(np.argmax(excess))] > 0:
            raise InputError(
                f"the kernel is not symmetric: entry ({i}, {j}) is {K[i, j]:.10g} and ({j}, {i}) is {K[j, i]:.10g}",
                advice="give the kernel of the training rows with themselves, in the same order on both sides",
                vector=np.eye(1, len(K), j)[0],
            )


def _is_definite(K: Array, shift: float) -> bool:
    return bool(linalg.lapack.dpotrf(shifted(K, shift).T, overwrite_a=True, clean=False)[1] == 0)


def shifted(K: Array, shift: float) -> Array:
    copy = K.copy()
    copy[np.diag_indices(len(K))] += shift
    return copy
