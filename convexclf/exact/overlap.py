"""Why a hard margin or a set of constraints cannot be met."""

import numpy as np
from scipy import optimize, sparse

from convexclf.data import rows
from convexclf.data.records import short
from convexclf.data.rows import Array, Matrix
from convexclf.errors import InputError, NotSeparableError, listed
from convexclf.exact import cone, kkt
from convexclf.exact.attempt import Deadline
from convexclf.exact.design import Design
from convexclf.exact.rounding import precise_combine
from convexclf.problems.losses import EPS
from convexclf.problems.problem import Problem

COINCIDE = 8 * EPS  # The two points must agree to the last bits of the rows that they are made of.


def check_separable(problem: Problem, deadline: Deadline, hint: Array | None = None) -> None:
    """Raise `NotSeparableError` if the classes' convex hulls meet. `hint` weighs the rows likeliest to show it."""
    design, among = _design(problem), np.flatnonzero(problem.sample_weight)
    if hint is not None:
        _raise_if_witness(problem, design, np.flatnonzero(hint > 0), hint[hint > 0])
    if min(design.width, len(among)) > kkt.LARGEST / 2:
        A = rows.with_ones(sparse.csr_array(design.on(among).matrix())).T
        found = _linear_program(A, deadline)
        among = among[found.x > 0] if found.status == 0 else among[:0]
    check_rows(problem, among, deadline, design)


def check_rows(problem: Problem, among: Array, deadline: Deadline, design: Design | None = None) -> None:
    """Raise `NotSeparableError` if these rows alone cannot be separated."""
    design, among = design or _design(problem), among[problem.sample_weight[among] > 0]
    if len(among):
        chosen, weights, residual = cone.project(design, _last_unit(design.width + 1), among, deadline)
        if residual is None:
            _raise_if_witness(problem, design, chosen, weights)


def _design(problem: Problem) -> Design:
    """A penalty on b does not change which hyperplanes exist, and without it the columns can be centred."""
    return Design.of(problem.replace(intercept="free") if problem.intercept == "penalized" else problem)


def _raise_if_witness(problem: Problem, design: Design, chosen: Array, weights: Array) -> None:
    """The verdict rests on this check in doubled precision, not on whatever found the rows."""
    is_real = weights > 1e-14 * weights.max(initial=0)
    order = np.argsort(chosen[is_real])
    chosen, weights = chosen[is_real][order], weights[is_real][order]
    if not len(chosen):
        return
    A = rows.compact(rows.with_ones(design.on(chosen).matrix()))
    weights = weights / weights.sum()
    for _ in range(2):
        residual = precise_combine(A, weights).plus(-_last_unit(A.shape[1])).rounded()[0]
        weights = np.maximum(weights - np.linalg.lstsq(A.T, residual)[0], 0)
    X, signs = rows.take(problem.X, chosen), problem.signs[chosen]
    X = rows.with_ones(X) if design.has_intercept else X
    mismatch = np.abs(precise_combine(X, weights * signs).rounded()[0])
    if not weights.sum() > 0.5 or (mismatch > COINCIDE * rows.dense(abs(X).max(axis=0)).ravel()).any():
        return
    weights = weights / np.where(design.has_intercept, np.bincount(signs > 0, weights)[(signs > 0) * 1], weights.sum())
    point = rows.take(problem.X, chosen).T @ (weights * (signs > 0)) * design.has_intercept
    chosen, weights, signs = chosen[weights > 0], weights[weights > 0], signs[weights > 0]
    if design.has_intercept:
        negative, positive = problem.classes.tolist()
        reason = (
            f"the point {short(point, 4)} is a weighted mean "
            f"of the rows [{listed(chosen[signs > 0])}] (class {positive!r}) "
            f"and also of [{listed(chosen[signs < 0])}] (class {negative!r})"
        )
    else:
        reason = f"with no intercept, a weighted mean of yᵢxᵢ over rows {listed(chosen)} is zero"
    raise NotSeparableError(
        f"no hyperplane separates the classes: {reason}, counting rows from 0. "
        "Use the soft margin (SoftMarginSVM, --model soft-margin), or check those rows' labels",
        weights=np.bincount(chosen, weights, design.n),
        rows=chosen,
        point=point,
    )


def check_constraints(problem: Problem, deadline: Deadline, *, with_margins: bool = False) -> None:
    """Raise `InputError` if no w meets the constraints, or none that also separates the classes."""
    if (given := problem.constraints) is None:
        return
    A, targets, origins = given.inequalities()
    if with_margins:
        used = np.flatnonzero(problem.sample_weight)
        X = sparse.csr_array(rows.take(problem.X, used))
        X = rows.rescale(X if problem.intercept == "none" else rows.with_ones(X), problem.signs[used])
        A = sparse.vstack(
            [sparse.hstack([A, sparse.csr_array((A.shape[0], X.shape[1] - A.shape[1]))]), X], format="csr"
        )
        targets = np.append(targets, np.ones(len(used)))
    # Farkas: the rows cannot all hold if a non-negative combination of them reads 0 ≥ 1.
    lengths = np.sqrt(rows.row_squares(A))
    lengths[lengths == 0] = 1
    targets = targets / lengths
    system = sparse.vstack(
        [rows.rescale(A, 1 / lengths).T, sparse.csr_array(targets[None, :] / (np.abs(targets).max() or 1))]
    )
    found = _linear_program(system, deadline)
    if found.status == 0:
        guilty = listed(
            given.describe(row, problem.data.features) for row in np.unique(origins[found.x[: len(origins)] > 0])
        )
        if with_margins:
            raise InputError(
                f"no hyperplane that meets {guilty} separates the classes: relax it, or use the soft margin"
            )
        raise InputError(f"the constraints cannot be met together: {guilty}. Relax or remove one")


def _last_unit(size: int) -> Array:
    return np.eye(1, size, size - 1).ravel()


def _linear_program(A: Matrix, deadline: Deadline) -> optimize.OptimizeResult:
    """A vertex of the u ≥ 0 for which A·u is zero but for a last entry of 1."""
    options = {"time_limit": deadline.seconds_left}
    return optimize.linprog(np.ones(A.shape[1]), A_eq=A, b_eq=_last_unit(A.shape[0]), options=options)
