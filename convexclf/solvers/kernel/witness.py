"""Why no hard margin exists: a point of the kernel's space that is a weighted mean of each class."""

import numpy as np

from convexclf.certify.kernel.exact import hull_weights
from convexclf.errors import NotSeparableError, listed
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.rows import Array, matrices

MOST_ROWS = 400


def check_duplicates(problem: KernelSVM) -> None:
    """Raise `NotSeparableError` if one row with no cap has both labels. Under the RBF kernel nothing else overlaps."""
    if not len(used := np.flatnonzero(problem.caps == np.inf)):
        return
    probes = (problem.X @ np.random.default_rng(0).standard_normal(problem.rows.d))[used]
    order = np.argsort(probes)
    # A matrix product may round equal rows differently.
    is_close = np.diff(probes[order]) <= 1e-12 * np.abs(probes).max()
    for place in np.flatnonzero(is_close & (np.diff(problem.signs[used[order]]) != 0)):
        pair = used[order[place : place + 2]]
        if matrices.equal(problem.rows.take(pair[:1]), problem.rows.take(pair[1:])):
            raise _error(problem, np.bincount(pair, minlength=problem.rows.n) * 1.0)


def check_ray(problem: KernelSVM, ray: Array) -> None:
    """Raise `NotSeparableError` if the rows of a direction in which the dual seemed unbounded truly overlap."""
    rows = np.flatnonzero(ray)
    have_no_cap = (problem.caps[rows] == np.inf).all()
    if have_no_cap and len(rows) <= MOST_ROWS and (weights := hull_weights(problem, rows)) is not None:
        raise _error(problem, np.bincount(rows, weights, problem.rows.n))


def _error(problem: KernelSVM, weights: Array) -> NotSeparableError:
    rows = np.flatnonzero(weights)
    negative, positive = problem.data.class_names
    is_positive = problem.signs[rows] > 0
    return NotSeparableError(
        f"no hyperplane in the kernel's space separates the classes: there, a weighted mean of the rows "
        f"[{listed(rows[is_positive])}] (class {positive}) is also one of [{listed(rows[~is_positive])}] "
        f"(class {negative}), counting rows from 0. Give a C for the soft margin, or check those rows' labels",
        weights=weights,
        rows=rows,
        point=None,
    )
