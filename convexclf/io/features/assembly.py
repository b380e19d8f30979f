"""The design matrix: numbers and indicators side by side."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from convexclf.io.features.columns import Column
from convexclf.io.tables.grid import Grid, check_size
from convexclf.rows import Array, Matrix

STACKED_ROWS = 2**12  # Columns are copied in runs this long, so that the rows being written stay in the cache.


def assemble(columns: Sequence[Column], n: int) -> Array:
    """n rows of the columns' numbers, with an indicator for every level but the first."""
    check_size(n, sum(column.width for column in columns))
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


def of_grid(grid: Grid, names: Sequence[str], columns: Mapping[str, Column], rows: Array) -> Matrix:
    """The named columns on these rows. Those that are not among `columns` come from the grid's sparse matrix."""
    dense = assemble([columns[name] for name in names if name in columns], len(rows))
    if grid.matrix is None:
        return dense
    X = grid.matrix[rows]
    if list(names) == [name for name in grid.names if name not in grid.cells]:  # Spares a million look-ups.
        return X
    following = itertools.count(X.shape[1])
    order: list[int] = []
    for name in names:
        order += itertools.islice(following, columns[name].width) if name in columns else [grid.in_matrix[name]]
    return sparse.hstack([X, sparse.csr_array(dense)], format="csr")[:, order]
