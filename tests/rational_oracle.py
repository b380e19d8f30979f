"""The true answers for tiny problems, from a textbook simplex method in fractions. It shares no code with convexclf."""

from fractions import Fraction

import numpy as np


def exact(values):
    """Floats at their binary values."""
    return np.frompyfunc(Fraction, 1, 1)(np.asarray(values, object))


def _pivot(table, basis, row, column):
    table[row] = table[row] / table[row, column]
    for other in np.flatnonzero(table[:, column]):
        if other != row:
            table[other] = table[other] - table[other, column] * table[row]
    basis[row] = column


def _descend(table, basis, cost):
    """Bland's rule. Returns the least cost, or None if there is no least."""
    while True:
        reduced = cost - cost[basis] @ table[:, :-1]
        if not len(entering := np.flatnonzero(reduced < 0)):
            return cost[basis] @ table[:, -1]
        column = entering[0]
        if not len(blocking := np.flatnonzero(table[:, column] > 0)):
            return None
        _pivot(table, basis, min(blocking, key=lambda row: (table[row, -1] / table[row, column], basis[row])), column)


def _feasible_basis(A, b):
    m, n = A.shape
    signs = np.where(b < 0, -1, 1).astype(object)[:, None]
    table = exact(np.hstack([signs * A, np.eye(m, dtype=int), signs * b[:, None]]))
    basis = list(range(n, n + m))
    if _descend(table, basis, exact([0] * n + [1] * m)) > 0:
        return None
    for row in range(m):
        if basis[row] >= n and len(columns := np.flatnonzero(table[row, :n])):
            _pivot(table, basis, row, columns[0])
    kept = [row for row in range(m) if basis[row] < n]
    return table[kept][:, [*range(n), -1]], [basis[row] for row in kept]


def in_cone(rows, target):
    """Whether the target is a non-negative combination of the rows."""
    return _feasible_basis(rows.T, exact(target)) is not None


def signed_rows(X, y, intercept=True):
    """yᵢ(xᵢ, 1) for labels 0 and 1."""
    rows = np.column_stack([X, np.ones(len(y), int).astype(object)]) if intercept else X
    return rows * (2 * np.asarray(y) - 1).astype(object)[:, None]


def is_infeasible(rows, targets):
    """Whether no θ has rows·θ ≥ targets."""
    return in_cone(np.column_stack([rows, targets]), [0] * rows.shape[1] + [1])


def separable_rows(rows):
    """Those that some direction makes positive while it makes none negative."""
    return [i for i, row in enumerate(rows) if not in_cone(rows, -row)]


def possible_signs(rows):
    """Per coefficient, whether such a direction can have it positive, and whether negative."""
    units = np.eye(rows.shape[1], dtype=int)
    return tuple(np.array([not in_cone(rows, -sign * unit) for unit in units]) for sign in (1, -1))


def roles(rows, alpha, caps):
    """For the rows on the margin, from one dual optimum. A cap of None is no cap."""
    n, width = rows.shape
    capped = [i for i, cap in enumerate(caps) if cap is not None]
    box = np.hstack([np.eye(n, dtype=int)[capped], np.eye(len(capped), dtype=int)])
    A = exact(np.vstack([np.hstack([rows.T, np.zeros((width, len(capped)), int)]), box]))
    table, basis = _feasible_basis(A, exact([*(alpha @ rows), *(caps[i] for i in capped)]))
    found = []
    for unit in exact(np.eye(n, A.shape[1], dtype=int)):
        least = _descend(table, basis, unit)
        found.append("always" if least > 0 else "never" if _descend(table, basis, -unit) == 0 else "sometimes")
    return found
