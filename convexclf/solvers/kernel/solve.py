"""From a kernel problem to its certified optimum."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import cvxpy as cp
import numpy as np

from convexclf.budget import BASE_WORK, Budget
from convexclf.certify.gap import relative
from convexclf.certify.kernel.scores import bounded_scores, sharpened
from convexclf.errors import Stuck, UncertifiedError
from convexclf.formulations import kernel as formulation
from convexclf.formulations.formulation import Formulation
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.rows import Array
from convexclf.solutions.kernel import KernelSolution
from convexclf.solvers import backends
from convexclf.solvers.active_set.polish import snap_to_bounds
from convexclf.solvers.kernel import witness
from convexclf.solvers.kernel.dual import Dual, Point, quick_gram
from convexclf.solvers.kernel.polish import MOST_FREE, polished
from convexclf.solvers.search import Failed, Search

SMALL = 100  # Rows up to which the dual is solved as the textbook states it.
PASSES = 60  # Over the whole kernel, in the budget of one attempt.
GUESSED = 1e-3  # The accuracy in the margins from which pivots finish.
UNPOLISHED = 1e-12
FIRST_CAP = 1e3  # A hard margin is first solved at this C, over the kernel's mean diagonal.
LIFT = 1.25
CORRECTIONS = 10
PLAIN_CORRECTIONS = 2
CORRECTIONS_OF_A_SHIFT = 40  # The pivots then work on a raised diagonal, so each correction gains only a few digits.
MOST_FROM_SHIFT = 1e-4  # The share of the objective that a precomputed kernel's negative eigenvalues may be worth.


def kernel_optimum(
    problem: KernelSVM, stated: Formulation | None, solver: str | None, start: Array | None, tol: float, budget: Budget
) -> KernelSolution:
    """With a `solver`, the first guess is that solver's, on the `stated` program. `start` is a balanced α."""
    witness.check_duplicates(problem)
    dual = Dual(quick_gram(problem), problem.signs, problem.cost)
    budget = budget.renewed(BASE_WORK + PASSES * max(dual.gram.work, 10) * problem.rows.n**2)
    search = Search[KernelSolution](budget, is_named=solver is not None)
    guessers = {"decomposition by SMO": partial(_by_decomposition, problem, dual, start)}
    if solver or (problem.rows.n <= SMALL and start is None):
        stated = stated or formulation.kernel_dual(problem)
        by_program = partial(_by_program, problem, dual, stated, solver or backends.DEFAULT)
        guessers = {f"{stated.name} program in cvxpy ({solver or backends.DEFAULT})": by_program} | (
            {} if solver else guessers
        )
    for method, guess in guessers.items():
        if (solution := search.attempt(_judged(problem, dual, guess, method, tol, budget.renewed()))) is not None:
            return solution
        if search.ray is not None:
            witness.check_ray(problem, search.ray)
    raise search.refusal(
        "the kernel may be too nearly singular for this C: standardise X, or use a smaller C or a larger tol"
    )


def _check_shift(solution: KernelSolution, tol: float) -> None:
    """An indefinite kernel has no optimum. Its rounding must be too slight to be worth much to any classifier.

    Σα is between the objective and twice that.
    """
    from_shift = solution.problem.shift * (solution.alpha @ solution.alpha) / (solution.alpha.sum() or 1.0) / 2
    if from_shift > max(tol, MOST_FROM_SHIFT):
        raise UncertifiedError(
            f"the kernel's entries are too coarse for this problem: "
            f"their rounding is worth {from_shift:.1e} of the objective",
            advice="give the kernel in float64, or use a smaller C",
            candidate=solution,
            gap=np.inf,
        )


def _judged(
    problem: KernelSVM, dual: Dual, guess: Callable[[Budget], Point], method: str, tol: float, budget: Budget
) -> Iterator[KernelSolution | Failed]:
    """The polished guess, and then its corrections from the margins that the certificate computed.

    A margin that may be below 1 costs C times that much, and a hard margin allows none. So each correction aims the
    free rows at 1 + `lift`, which is clear of their errors. The later ones are evaluated in extended precision.
    """
    point = guess(budget)
    is_polished = np.count_nonzero(dual.is_free(point)) <= MOST_FREE
    if is_polished:
        point = polished(dual, point, budget)
    method += ", polished" if is_polished else ", not polished"

    lift = 0.0
    for correction in range(CORRECTIONS_OF_A_SHIFT if problem.shift else CORRECTIONS):
        beta = point.alpha * problem.signs
        scores = bounded_scores(problem, beta)
        if (correction >= PLAIN_CORRECTIONS and not problem.shift) or not is_polished:
            budget.spend(np.count_nonzero(beta) ** 2 * 20 * dual.gram.work)
            scores = sharpened(problem, beta, scores, dual.usual_intercept(point))
        candidate = KernelSolution.of(problem, point.alpha, scores, method, lift)
        _check_shift(candidate, tol)
        may_be_broken = (candidate.margins - candidate.margin_errors < 1) & (problem.cost == np.inf)
        gap = np.inf if may_be_broken.any() else candidate.gap
        relative_gap = relative(gap, candidate.objective)
        yield candidate if relative_gap <= tol else Failed(candidate, gap, relative_gap)
        is_free = dual.is_free(point)
        misses = np.abs(candidate.margins - 1 - lift) * (not problem.shift) + candidate.margin_errors
        lift = LIFT * float(misses.max(where=is_free, initial=0))
        point = polished(dual, Point(point.alpha, scores.values - lift * problem.signs), budget)


def _by_decomposition(problem: KernelSVM, dual: Dual, start: Array | None, budget: Budget) -> Point:
    from convexclf.solvers.kernel.decomposition import decompose  # Importing numba takes longer than a small solve.

    capped = replace(dual, caps=np.nan_to_num(dual.caps, posinf=FIRST_CAP / (dual.gram.diagonal.mean() or 1.0)))
    point = Point(*np.zeros((2, problem.rows.n)))
    if start is not None and (start <= capped.caps).all():
        point = dual.moved(point, np.flatnonzero(start), start[start != 0])
    point = decompose(capped, point, GUESSED, budget)
    if np.count_nonzero(dual.is_free(point)) > MOST_FREE:
        point = decompose(dual, point, UNPOLISHED, budget)
    return point


def _by_program(problem: KernelSVM, dual: Dual, stated: Formulation, solver: str, budget: Budget) -> Point:
    """An unbounded program leaves the pivots to start from zero, and to find its ray."""
    start = Point(*np.zeros((2, problem.rows.n)))
    try:
        backends.run(stated.program, solver, budget)
    except Stuck:
        if stated.program.status not in cp.settings.INF_OR_UNB:
            raise
        return start
    alpha, b = stated.weights()
    if not np.isfinite(np.append(alpha, b)).all():
        raise Stuck(f"{solver} gave no finite answer")
    everyone = np.arange(problem.rows.n)
    shortfalls = 1 - problem.signs * (dual.moved(start, everyone, alpha).scores + b)
    return dual.moved(start, everyone, snap_to_bounds(alpha, shortfalls, dual.caps))
