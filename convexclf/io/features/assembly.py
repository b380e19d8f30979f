"""The design matrix: numbers and indicators side by side, standardised on request."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from convexclf.io.features.columns import Column
from convexclf.io.moments import stays_sparse
from convexclf.io.tables.grid import check_size
from convexclf.rows import Array, Matrix, matrices

STACKED_ROWS = 2**12  # Columns are copied in runs this long, so that the rows being written stay in the cache.


def assemble(columns: Sequence[Column], n: int) -> Array:
    """n rows of the columns' numbers, with an indicator for every level but the first."""
    check_size(n, sum(1 if column.levels is None else len(column.levels) - 1 for column in columns))
    parts: list[Array] = []
    for column in columns:
        parts += (
            [column.values] if column.levels is None else [column.values == k for k in range(1, len(column.levels))]
        )
    X = np.empty((n, len(parts)))
    for start in range(0, n if parts else 0, STACKED_ROWS):
        run = slice(start, start + STACKED_ROWS)
        X[run] = np.array([part[run] for part in parts]).T
    return X


def standardize(X: Matrix, means: Array, scales: Array) -> Matrix:
    """(X − means) / scales."""
    if not stays_sparse(X):
        return (matrices.dense(X) - means) / scales
    check_size(X.shape[0], int(np.count_nonzero(means)))
    X = sparse.csr_array(matrices.shift(X, means))
    return sparse.csr_array((X.data / scales[X.indices], X.indices, X.indptr), shape=X.shape)
