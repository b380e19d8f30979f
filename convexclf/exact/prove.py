"""`prove`: the SVM optimum in rational arithmetic, with a duality gap of exactly zero."""

from fractions import Fraction

import numpy as np
from scipy import sparse

from convexclf.data import rows
from convexclf.data.rows import Array
from convexclf.errors import InputError, UncertifiedError
from convexclf.exact import kkt, rounding
from convexclf.exact.attempt import Deadline, Stuck
from convexclf.exact.decimals import DecimalRows, Ratios, as_fractions
from convexclf.exact.design import Design
from convexclf.exact.pivoting import disagrees, pivot
from convexclf.exact.proof import Proof
from convexclf.exact.rational import RationalKKT, shortfalls
from convexclf.exact.solution import Solution
from convexclf.problems.problem import Problem

MOST_ENTRIES = 3_000_000  # Non-zeros in the rows on or inside the margin, each of which is read as a decimal.
MOST_BASIS = 500  # Independent rows on the margin: the exact solve grows as its cube times the digits.
SECONDS = 120.0
NEAR = 1e-7  # Rows this near the margin take part in the repair from the start.
FEW_FREE = 12
AT_BOUND = 1e-12  # A multiplier this near a bound starts at it.


def check_provable(solution: Solution, call: str) -> None:
    """Refuse what is not the plain SVM, by name."""
    if not isinstance(solution, Solution):
        raise InputError(f"{call} need the result of solve(problem), not a {type(solution).__name__}")
    problem = solution.problem
    if not problem.is_plain_svm:
        lacking = (
            f"the {problem.loss} loss"
            if problem.loss != "hinge"
            else "constraints"
            if problem.constraints
            else "the L1 penalty"
        )
        raise InputError(
            f"{call} cover the hard- and soft-margin SVM and not {lacking}: use the KKT report (solve --kkt)"
        )


def size_fault(solution: Solution) -> str | None:
    """Why the proof is past its size limit, if it is."""
    X, cost = solution.problem.X, solution.problem.cost
    support = (solution.margins < 1 + NEAR) & (cost > 0)
    entries = int(np.diff(X.indptr)[support].sum() if sparse.issparse(X) else support.sum() * X.shape[1])
    basis = min(int(np.count_nonzero((solution.alpha > 0) & (solution.alpha < cost))), X.shape[1] + 1)
    if entries > MOST_ENTRIES:
        return f"its support vectors hold {entries:,} numbers and the limit is {MOST_ENTRIES:,}"
    return f"it has {basis:,} free multipliers and the limit is {MOST_BASIS}" if basis > MOST_BASIS else None


def prove(solution: Solution, *, seconds: float = SECONDS) -> Proof:
    """The exact optimum, reading each number of the data, the weights and C as the decimal that prints it.

    >>> print(prove(solve(HardMarginSVM([[0.0], [0.3]], [0, 1]))).w[0])
    20/3
    """
    check_provable(solution, "proofs")
    if fault := size_fault(solution):
        raise InputError(
            f"this problem is too large to prove: {fault}. Its support vectors can still be found, by error bounds"
        )
    problem = solution.problem
    cost = (
        problem.cost.astype(object)
        if problem.C is None
        else Fraction(repr(problem.C)) * as_fractions(problem.sample_weight)
    )
    try:
        theta, alpha = _optimum(solution, cost, Deadline.after(seconds))
    except Stuck as stuck:
        message = f"no proof was found ({stuck}): rounding the data to the digits that matter makes near ties exact"
        raise UncertifiedError(message, candidate=solution, gap=solution.gap) from None
    *w, b = theta.fractions()
    interval = (b, b)
    if problem.intercept == "free" and not ((alpha > 0) & (alpha < cost)).any():
        interval = _intercepts(problem, w, alpha > 0)
        b = sum(interval) / 2
        theta = Ratios.of([*w, b])
    shortfall, used = _exact_signs(problem, theta, 1), problem.sample_weight > 0
    penalised = theta.numerators[: len(w) + (problem.intercept == "penalized")]
    gain = Ratios.of(alpha[alpha != 0])
    return Proof(
        w=tuple(w),
        b=b,
        b_interval=interval,
        alpha=tuple(alpha),
        # The pivots end only when every KKT condition holds, and then the objective equals the dual's.
        objective=Fraction(gain.numerators.sum(), gain.denominator)
        - Fraction(sum(penalised * penalised), 2 * theta.denominator**2),
        on_margin=np.flatnonzero(used & (shortfall == 0)),
        violators=np.flatnonzero(used & (shortfall > 0)),
        misclassified=np.flatnonzero(used & (_exact_signs(problem, theta, 0) > 0)),
        C=None if problem.C is None else Fraction(repr(problem.C)),
        intercept=problem.intercept,
        classes=tuple(problem.classes.tolist()),
    )


def _optimum(solution: Solution, cost: Array, deadline: Deadline) -> tuple[Ratios, Array]:
    """Start from the floating-point split, pivot on the rows near the margin, and check all the others."""
    problem, floats = solution.problem, solution.alpha
    is_full = (floats >= problem.cost * (1 - AT_BOUND)) & (floats > 0)
    is_free = ~is_full & (floats > AT_BOUND * floats.max())
    alpha = np.full(len(cost), Fraction(0))
    alpha[is_full], alpha[is_free] = cost[is_full], as_fractions(floats[is_free])
    if np.count_nonzero(is_free) <= FEW_FREE:  # Where α is not unique, short numbers read better than floats.
        alpha[is_free] = [min(Fraction(f"{floats[row]:.2g}"), cost[row]) for row in np.flatnonzero(is_free)]
    distance = np.where(problem.cost > 0, np.abs(solution.margins - 1), np.inf)
    chosen = np.flatnonzero(is_free | (distance <= max(NEAR, distance.min())))
    inside = np.setdiff1d(np.flatnonzero(is_full), chosen)
    folded = _decimal_rows(problem, inside).combine(Ratios.of(alpha[inside]))
    free = np.flatnonzero(is_free[chosen])
    room = np.minimum(floats, problem.cost - floats)[chosen[free]]
    basis = free[kkt.independent_rows(rows.compact(Design.of(problem).on(chosen[free]).matrix()), room)].tolist()
    while True:
        system = RationalKKT(
            _decimal_rows(problem, chosen), problem.signs[chosen], cost[chosen], folded, problem.intercept == "free"
        )
        alpha[chosen], basis = pivot(system, alpha[chosen], basis, deadline)
        shortfall = _exact_signs(problem, system.theta, 1, known=chosen)
        wrong = np.flatnonzero(disagrees(shortfall, alpha, 0, cost))
        if not len(wrong):
            return system.theta, alpha
        wrong = wrong[np.argsort(distance[wrong])[: len(chosen)]]
        chosen, folded = (
            np.append(chosen, wrong),
            folded + _decimal_rows(problem, wrong).combine(Ratios.of(-alpha[wrong])),
        )


def _decimal_rows(problem: Problem, chosen: Array) -> DecimalRows:
    """The rows yᵢ(xᵢ, 1), or yᵢ(xᵢ, 0) with no intercept."""
    last = np.append(np.ones(problem.X.shape[1]), problem.intercept != "none")
    return DecimalRows.of(rows.rescale(rows.with_ones(rows.take(problem.X, chosen)), problem.signs[chosen], last))


def _estimate(problem: Problem, theta: Ratios, level: int) -> tuple[Array, Array]:
    """level − m in floats, and a bound on its error that covers the rounding of θ and of the decimals too."""
    point = theta.floats()
    margins = rounding.bounded_margins(problem, point[:-1], point[-1], precise=False, level=level)
    return -margins.values, 2 * margins.errors


def _exact_signs(problem: Problem, theta: Ratios, level: int, known: Array | None = None) -> Array:
    """level − m with the right sign on every row; zero on the `known` ones. Only close calls are made in rationals."""
    shortfall, error = _estimate(problem, theta, level)
    is_close = (np.abs(shortfall) <= error) & (problem.cost > 0)
    if known is not None:
        shortfall[known], is_close[known] = 0, False
    shortfall[is_close] = shortfalls(_decimal_rows(problem, np.flatnonzero(is_close)), theta, level).floats()
    return shortfall


def _intercepts(problem: Problem, w: list[Fraction], is_full: Array) -> tuple[Fraction, Fraction]:
    """With every multiplier at a bound, b may move until a row reaches the margin from its own side."""
    theta = Ratios.of([*w, Fraction(0)])
    shortfall, error = _estimate(problem, theta, 1)
    ends = []
    for side in (1, -1):  # Row i is on the margin at b = yᵢ·shortfallᵢ, which is either a floor or a ceiling for b.
        limits = np.where(
            ((problem.signs * side > 0) != is_full) & (problem.cost > 0), side * problem.signs * shortfall, -np.inf
        )
        close = np.flatnonzero(limits + error >= np.max(limits - error))
        exact = shortfalls(_decimal_rows(problem, close), theta)
        ends.append(
            side
            * Fraction(
                max(exact.numerators * (side * problem.signs[close]).astype(int).astype(object)), exact.denominator
            )
        )
    return ends[0], ends[1]
