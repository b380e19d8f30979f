"""`prove`: the SVM optimum in rational arithmetic, with a duality gap of exactly zero."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from convexclf.budget import Budget
from convexclf.certify.exact.features import ExactFeatures
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.certify.exact.ratios import ZERO, Ratios
from convexclf.certify.proof.document import Proof, check_proof, exact_moments, times_root
from convexclf.certify.solution import Solution
from convexclf.errors import InputError, Stuck, UncertifiedError
from convexclf.io.given import as_fraction, as_fractions
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import Array, matrices
from convexclf.solvers.active_set import kkt
from convexclf.solvers.active_set.rational import Multipliers, RationalDual

MOST_ENTRIES = 3_000_000  # Non-zeros in the rows on or inside the margin, each of which is read as a decimal.
MOST_BASIS = 500  # Independent rows on the margin: the exact solve grows as its cube times the digits.
PROOF_WORK = 1.2e11
NEAR = 1e-7  # Rows this near the margin take part in the repair from the start.
FEW_FREE = 12
AT_BOUND = 1e-12  # A multiplier this near a bound starts at it.


def check_provable(solution: Solution, call: str) -> None:
    """Refuse what is not the plain SVM, by name."""
    if not isinstance(solution, Solution):
        raise InputError(f"{call} need the result of solve(problem), not a {type(solution).__name__}")
    problem = solution.problem
    if not problem.is_plain_svm:
        lacking = problem.variant or f"the {problem.loss} loss"
        raise InputError(
            f"{call} cover the binary hard- and soft-margin SVM and not {lacking}: use the KKT report (solve --kkt)"
        )


def size_fault(solution: Solution) -> str | None:
    """Why the proof is past its size limit, if it is."""
    rows = solution.problem.rows
    cost = solution.problem.cost
    support = (solution.margins < 1 + NEAR) & (cost > 0)
    entries = int(rows.row_entries()[support].sum())
    basis = min(int(np.count_nonzero((solution.alpha > 0) & (solution.alpha < cost))), rows.d + 1)
    if entries > MOST_ENTRIES:
        return f"its support vectors hold {entries:,} numbers and the limit is {MOST_ENTRIES:,}"
    return f"it has {basis:,} free multipliers and the limit is {MOST_BASIS}" if basis > MOST_BASIS else None


def prove(solution: Solution, *, time_limit: float | None = None) -> Proof:
    """The exact optimum, after the independent checker has passed it.

    Fractions among the data, the weights and C are taken as they are, and a float as the decimal that prints it.
    Standardised data is proved from the numbers that were typed. Raises `UncertifiedError` if no proof is found within
    a budget of work, or within `time_limit` seconds if that is given.

    >>> print(prove(solve(HardMarginSVM([[0.0], [0.3]], [0, 1]))).w[0])
    20/3
    """
    check_provable(solution, "proofs")
    if fault := size_fault(solution):
        raise InputError(
            f"this problem is too large to prove: {fault}. Its support vectors can still be found, by error bounds"
        )
    try:
        return checked_proof(solution, Budget.of(solution.problem, time_limit))[0]
    except Stuck as stuck:
        raise UncertifiedError(f"no proof was found: {stuck}", candidate=solution, gap=solution.gap) from None


def checked_proof(solution: Solution, budget: Budget) -> tuple[Proof, RationalDual]:
    """The proof, and the program that it solves."""
    problem = solution.problem
    budget = budget.renewed(PROOF_WORK)
    means, variances = exact_moments(problem.data)
    program = _dual(problem, means, variances)
    theta, found = program.solve(*_start(solution, program.caps), budget)
    alpha = np.full(problem.X.shape[0], Fraction(0))
    alpha[found.capped] = program.caps[found.capped]
    alpha[found.rows] = found.values

    d = problem.X.shape[1]
    b = theta[d:].total()
    interval = (b, b)
    if problem.has_free_intercept and not ((found.values > 0) & (found.values < program.caps[found.rows])).any():
        interval = _intercepts(program, problem.signs, theta[:d], alpha > 0, budget)
        b = (interval[0] + interval[1]) / 2
        theta = theta[:d].joined(Ratios.of([b]))
    squares = theta[:d] * theta[:d] * Ratios.of([1] * d if variances is None else variances)
    penalty = (squares.total() + (b * b if problem.has_penalised_intercept else 0)) / 2
    used = program.among
    excess = program.system.excess(theta, 1, used, budget)
    violators = used[excess < 0]
    w = theta[:d].fractions()
    proof = Proof(
        w=tuple(w if variances is None else map(times_root, w, variances)),
        b=b,
        b_interval=interval,
        alpha=tuple(alpha),
        objective=Ratios.of(alpha[np.append(found.rows, found.capped)]).total() - penalty,
        on_margin=used[excess == 0],
        violators=violators,
        misclassified=violators[program.system.excess(theta, 0, violators, budget) < 0],
        C=None if problem.C is None else as_fraction(problem.C),
        intercept=problem.intercept,
        classes=tuple(problem.classes.tolist()),
        means=means,
        variances=variances,
    )
    if not check_proof(proof, problem.data):
        raise Stuck("the independent checker refused it, which is a fault in convexclf")
    return proof, program


def _dual(problem: Problem, means: tuple[Fraction, ...] | None, variances: tuple[Fraction, ...] | None) -> RationalDual:
    """On typed columns, the standardised problem's penalty is ½ Σ varianceⱼ·wⱼ²."""
    features = ExactFeatures.as_printed(problem.data, None if means is None else Ratios.of(means))
    system = Inequalities.of(problem, features)
    on_w = [1] * problem.X.shape[1] if variances is None else [1 / variance for variance in variances]
    on_b = [int(problem.has_penalised_intercept)] if problem.has_intercept else []
    caps = problem.cost.astype(object) if problem.C is None else problem.data.exact_weights(as_fraction(problem.C))
    return RationalDual(system, system.used, 1, Ratios.zeros(system.width), caps, Ratios.of([*on_w, *on_b]))


def _start(solution: Solution, caps: Array) -> tuple[Multipliers, Array]:
    """The floating-point split of the rows, and the free rows that are likely to be a basis."""
    problem = solution.problem
    floats = solution.alpha
    is_capped = (floats >= problem.cost * (1 - AT_BOUND)) & (floats > 0)
    is_free = ~is_capped & (floats > AT_BOUND * floats.max())
    distance = np.where(problem.cost > 0, np.abs(solution.margins - 1), np.inf)
    chosen = np.flatnonzero(is_free | (distance <= max(NEAR, distance.min())))
    start = Multipliers(
        chosen,
        np.where(is_capped[chosen], caps[chosen], ZERO),
        np.setdiff1d(np.flatnonzero(is_capped), chosen),
    )
    free = np.flatnonzero(is_free[chosen])
    guesses = floats[chosen[free]]
    if len(free) <= FEW_FREE:  # Where α is not unique, short numbers read better than floats.
        guesses = np.array([float(f"{value:.2g}") for value in guesses])
    start.values[free] = np.minimum(as_fractions(guesses), caps[chosen[free]])
    room = np.minimum(floats, problem.cost - floats)[chosen[free]]
    return start, free[kkt.independent_rows(matrices.compact(Design.of(problem).on(chosen[free]).matrix()), room)]


def _intercepts(
    program: RationalDual, y: Array, w: Ratios, is_capped: Array, budget: Budget
) -> tuple[Fraction, Fraction]:
    """With every multiplier at a bound, b may move until a row reaches the margin from its own side.

    Row i is on the margin at b = yᵢ − w·xᵢ, which is either a floor or a ceiling for b.
    """
    system = program.system
    used = program.among
    theta = w.joined(Ratios.zeros(1))
    margins, errors = system.estimate(theta, used)
    errors = errors + np.spacing(1 + np.abs(margins))
    ends = []
    for side in (1, -1):
        is_limit = (y[used] * side > 0) != is_capped[used]
        limits = np.where(is_limit, side * y[used] * (1 - margins), -np.inf)
        close = used[limits + errors >= np.max(limits - errors)]
        shortfalls = Ratios.of([1]) + -system.exact(close, budget).times(theta)
        exact = Ratios.of(side * y[close]) * shortfalls
        ends.append(side * replace(exact, numerators=exact.numerators.max(keepdims=True)).total())
    return ends[0], ends[1]
