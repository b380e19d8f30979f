"""Why a hard margin or a set of constraints cannot be met.

Inequalities aᵢ·θ ≥ tᵢ conflict exactly when weights u ≥ 0 give Σuᵢaᵢ = 0 and Σuᵢtᵢ = 1, for their sum then reads 0 ≥ 1
(Farkas). Floats suggest such weights here, and `certify.exact.farkas` checks them.
"""

import contextlib

import numpy as np
from scipy import optimize, sparse

from convexclf.budget import Budget
from convexclf.certify import linear_program
from convexclf.certify.exact.farkas import Combination, conflict_target
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.errors import Stuck
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.problems.terms.base import FEASIBLE
from convexclf.rows import Array, Matrix, matrices
from convexclf.solvers.active_set import kkt
from convexclf.solvers.existence import cone
from convexclf.solvers.existence.alternative import decide
from convexclf.solvers.existence.fewest import fewest_in_conflict
from convexclf.solvers.existence.rays import limit_rows, margin_rows
from convexclf.solvers.existence.robust import check_robust_margin
from convexclf.solvers.existence.tangents import linearised
from convexclf.solvers.existence.witnesses import not_separable, unmet

TOO_CLOSE = 1e-9  # Hulls that floats find no further apart than this may meet after all.
HAIR = 1e-6


def check_rows_without_slack(problem: Problem, budget: Budget, *, is_last: bool = False) -> None:
    """Raise the error that says why the rows without slack cannot all have their margin, if there are any."""
    if problem.hard_rows is not None:
        check_rows(problem, problem.hard_rows, budget.renewed())
    elif problem.is_hard:
        check_separable(problem, budget.renewed())
    if problem.is_hard_row.any():
        linear = linearised(problem, np.flatnonzero(problem.is_hard_row), budget.renewed())
        check_constrained_margin(linear, budget.renewed(), strictly=is_last)
        if problem.adversary is not None:
            check_robust_margin(linear, problem.adversary, budget.renewed())


def check_ray(problem: Problem, ray: Array, budget: Budget) -> None:
    """A hard margin's dual is unbounded along the rows' weights `ray`, or seems so. Those rows are tried first."""
    if problem.is_hard:
        _decide_hulls(problem, np.flatnonzero(ray > 0), cone.heaviest_first(ray), budget)
        check_separable(problem, budget)


def check_separable(problem: Problem, budget: Budget) -> None:
    """Raise `NotSeparableError` if the classes' convex hulls meet."""
    system = Inequalities.of(problem)
    design = margin_rows(system, _design(problem))
    among = system.used[system.used < len(system.owners)]
    if min(design.width, len(among)) > kkt.LARGEST / 2:
        A = matrices.with_ones(sparse.csr_array(design.on(among).matrix()))
        among = among[_suggested_rows(A, budget)]
    _check_margins(problem, design, among, budget)


def check_rows(problem: Problem, among: Array, budget: Budget) -> None:
    """Raise `NotSeparableError` if these rows of a binary problem cannot be separated even alone."""
    _check_margins(problem, _design(problem), among[problem.sample_weight[among] > 0], budget)


def _check_margins(problem: Problem, design: Design, among: Array, budget: Budget) -> None:
    if len(among):
        projection = cone.project(design, _last_unit(design.width + 1), among, budget)
        if projection.residual is None or np.linalg.norm(projection.residual) < TOO_CLOSE:
            _decide_hulls(problem, among, projection.rows, budget)


def check_constraints(problem: Problem, budget: Budget, *, strictly: bool = False) -> None:
    """Raise `InputError` if no w meets the constraints.

    Unless `strictly`, a conflict within the rounding of the targets is let pass, as the certificate lets it pass.
    """
    if _is_plainly_feasible(problem):
        return
    problem = linearised(problem, np.zeros(0, int), budget)
    given = problem.constraints
    assert given is not None
    system = Inequalities.of(problem).with_targets()
    first = len(system.owners)
    likely = first + _suggested_rows(system.limits, budget)
    if len(likely) or strictly:
        conflict = _conflict(system, np.arange(first, system.n), likely, budget)
        if conflict is None:
            return
        conflict = _smallest(problem, system, system.limits, np.arange(first, system.n), conflict, budget)
        share = 1 / (conflict.weights @ np.abs(given.inequalities()[1][conflict.rows - first]))  # Of the targets.
        if strictly or share > FEASIBLE:
            narrowly = "miss each other by a hair and " if share < HAIR else ""
            words = f"the constraints {narrowly}cannot be met together: {{}}. Relax or remove one"
            if problem.has_reference_class:
                words += ", since a softmax MLE fixes the first class's weights at zero"
            raise unmet(problem, system, conflict, words)


def _is_plainly_feasible(problem: Problem) -> bool:
    """Whether zero meets the constraints, once it is moved within the bounds on single weights."""
    if (given := problem.constraints) is None:
        return True
    w, b = given.clip(*problem.split(np.zeros(problem.shape)))
    return not given.violations(w, b).any() and not (problem.has_reference_class and w[0].any())


def check_constrained_margin(problem: Problem, budget: Budget, *, strictly: bool) -> None:
    """Raise `InputError` if no w that meets the constraints separates the classes. None of them is a ball.

    Unless `strictly`, a conflict that floats do not see is not sought in fractions.
    """
    if (given := problem.constraints) is None:
        return
    system = Inequalities.of(problem).with_targets()
    design = _design(problem)
    is_hard = problem.is_hard_row[system.owners]
    among = np.append(np.flatnonzero(is_hard), np.arange(len(is_hard), system.n))
    margins = matrices.with_ones(sparse.csr_array(margin_rows(system, design).on(np.flatnonzero(is_hard)).matrix()))
    limits = sparse.hstack([limit_rows(system, design), sparse.csr_array(given.inequalities()[1][:, None])])
    A = sparse.vstack([margins, limits], format="csr")
    likely = among[_suggested_rows(A, budget)]
    if (len(likely) or strictly) and (conflict := _conflict(system, among, likely, budget)):
        conflict = _smallest(problem, system, A, among, conflict, budget)
        if conflict.rows.max() < len(system.owners):
            raise not_separable(problem, system, conflict)
        words = "no hyperplane that meets {} separates the classes: relax it, or use the soft margin"
        if problem.hard_rows is not None:
            words = "no hyperplane that meets {} gives every hard row a margin of 1: relax it, or free some of them"
        raise unmet(problem, system, conflict, words)


def _smallest(
    problem: Problem, system: Inequalities, A: Matrix, among: Array, conflict: Combination, budget: Budget
) -> Combination:
    """A checked conflict among the fewest constraints. A holds the rows `among` in floats, with their targets."""
    assert problem.constraints is not None
    given = problem.constraints
    owners = np.append(np.full(len(system.owners), -1), given.origins[given.inequalities()[2]])
    with contextlib.suppress(Stuck):
        fewer = fewest_in_conflict(_equilibrated(A), owners[among], np.unique(owners[conflict.rows]), budget.renewed())
        kept = np.flatnonzero(np.isin(owners[among], [-1, *fewer]))
        return _conflict(system, among[kept], among[kept[_suggested_rows(A[kept], budget)]], budget) or conflict
    return conflict


def _design(problem: Problem) -> Design:
    """A penalty on b does not change which hyperplanes exist, and without it the columns can be centred."""
    return (problem.replace(intercept="free") if problem.has_penalised_intercept else problem).design


def _conflict(system: Inequalities, among: Array, likely: Array, budget: Budget) -> Combination | None:
    decision = decide(system, conflict_target(system), among, likely, budget)
    return decision if isinstance(decision, Combination) else None


def _decide_hulls(problem: Problem, among: Array, likely: Array, budget: Budget) -> None:
    system = Inequalities.of(problem).with_targets()
    if conflict := _conflict(system, among, likely, budget):
        raise not_separable(problem, system, conflict)


def _last_unit(size: int) -> Array:
    return np.eye(1, size, size - 1).ravel()


def _equilibrated(A: Matrix) -> Matrix:
    """Rows (a, t) with every a of unit length, and the largest t of size 1."""
    lengths = np.sqrt(matrices.row_squares(A[:, :-1]))
    A = matrices.rescale(A, 1 / np.where(lengths > 0, lengths, 1.0))
    largest_target = abs(A[:, [-1]]).max() or 1.0
    return matrices.rescale(A, None, np.append(np.ones(A.shape[1] - 1), 1 / largest_target))


def _suggested_rows(A: Matrix, budget: Budget) -> Array:
    """The rows (a, t) of a conflict that a linear program in floats finds; none if it finds none."""
    A = _equilibrated(A)
    options = linear_program.limits(A, budget)
    target = _last_unit(A.shape[1])
    answer = budget.waiting_for(lambda _: optimize.linprog(np.ones(A.shape[0]), A_eq=A.T, b_eq=target, options=options))
    return cone.heaviest_first(answer.x) if answer.status == 0 else np.zeros(0, int)
