"""The method of multipliers finds which kinks the optimum is on. Pivots finish the job, unless there are too many."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeGuard

import numpy as np

from convexclf.budget import Budget, factorisation_work
from convexclf.certify.exact.attack import separating_direction
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.problems.canonical import Canonical
from convexclf.problems.penalties.penalty import Penalty
from convexclf.problems.problem import Problem
from convexclf.problems.terms.adversary import Adversary
from convexclf.problems.terms.ball import Ball
from convexclf.problems.terms.constraints import HardRows, LinearConstraints
from convexclf.rows import EPS
from convexclf.solvers.active_set import kkt
from convexclf.solvers.active_set.polish import PrimalDual, polish_hinge
from convexclf.solvers.active_set.weight_pieces import WeightPieces
from convexclf.solvers.kernel.polish import polish_in_dual
from convexclf.solvers.lagrangian.method import NEARLY, SETTLED, MethodOfMultipliers
from convexclf.solvers.lagrangian.run import Run
from convexclf.solvers.lossless import lossless
from convexclf.solvers.newton.pivots import polish_smooth
from convexclf.solvers.newton.systems import FACTORED
from convexclf.solvers.route import Found, Request, Route

METHOD = "the augmented Lagrangian method"
MOST_STAGES = 80
FOR_PIVOTS = 1e-5  # A residual at which the split of the rows is nearly right.
FOR_THE_DUAL = 1e-4  # There a pivot only updates a factor, so more of them can be afforded.
STALLED = 1e-7  # From here, a norm's residual that has stopped falling may be rounding.
MOST_STALLS = 4
ROOMS = (1e-11, 3e-10)  # The shares of a robust margin's r that are left out for the multipliers.
PIVOT_WORK = 1e9  # For one attempt at the polish.


class AugmentedLagrangian(Route):
    stage = "the augmented Lagrangian method"
    takes_terms = (LinearConstraints, Ball, Penalty, Adversary, HardRows)

    def applies(self, request: Request) -> bool:
        problem = request.problem
        if problem.adversary is not None:  # It takes hard rows only in that case, which has no other route for them.
            return problem.rows.is_local
        return problem.hard_rows is None and (problem.loss_function.is_piecewise_linear or problem.has_kinks_in_w)

    def memory(self, request: Request) -> float:
        problem = request.problem
        size = request.design.width * problem.scores_per_row
        of_subsets = 4 * problem.rows.stored * problem.rows.is_local
        return 2 * super().memory(request) + 100 * size**2 * (size <= kkt.LARGEST) + of_subsets

    def gains_from_start(self, request: Request) -> bool:
        return request.problem.has_norms

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        for candidate, finish in candidates_from(request.problem, request.start, budget):
            yield candidate, f"{METHOD}, {finish}"


def candidates_from(problem: Canonical, start: Candidate | None, budget: Budget) -> Iterator[Found]:
    run = Run.from_samples(problem, start, budget)
    for primal, finish in _by_stages(run):
        yield primal, finish
    # With no ridge, the adversary must be able to take his pull even once rounding has added to it.
    for room in ROOMS if run.lifting and run.method.residual <= STALLED else ():
        run.leave_room(room)
        for dual, finish in _by_stages(run):
            yield replace(dual, w=primal.w, b=primal.b), finish


def _by_stages(run: Run) -> Iterator[Found]:
    """Polished candidates while the stages converge, and last the final stage's own."""
    problem = run.problem
    method = run.method
    may_separate = problem.penalty_function.is_free[:-1].any()
    next_polish = FOR_THE_DUAL if _has_pivots_in_dual(problem) else FOR_PIVOTS if _has_pivots_in_w(problem) else -1.0
    previous = least = np.inf
    best = None
    stalls = 0
    for _ in range(MOST_STAGES):
        method.advance_near_kinks()
        method.advance()
        if not np.isfinite(method.residual):
            raise Stuck("the multipliers overflowed")
        if method.residual <= next_polish and not method.is_held_by_a_norm:
            next_polish = method.residual / 100
            with contextlib.suppress(Stuck):
                yield _polished(problem, method), "polished"
        if may_separate and _separates(problem, run.candidate()):
            best = None
            break
        if not method.norms:
            if method.residual <= EPS or previous / 2 <= method.residual <= NEARLY:
                break
        elif method.residual <= SETTLED and least > SETTLED:
            least = method.residual
            yield run.candidate(), "not polished"
        elif method.residual < min(least / 2, STALLED):
            least = method.residual
            best = run.candidate()
        elif least <= STALLED and (method.is_stiff or least <= SETTLED) and (stalls := stalls + 1) == MOST_STALLS:
            break
        previous = method.residual
    yield best if best is not None and least < method.residual else run.candidate(), "not polished"


def _separates(problem: Canonical, guess: Candidate) -> bool:
    """Whether the unpenalised weights alone get every row right, so that more stages would only lengthen them."""
    if problem.loss_function.has_slack:
        return lossless(problem, guess) is not None
    has_labels = problem.is_binary and problem.data.targets is None
    return has_labels and separating_direction(problem, guess.w, guess.b) is not None


def _has_pivots_in_w(problem: Canonical) -> bool:
    return problem.design.size + WeightPieces.count(problem) <= kkt.LARGEST


def _has_pivots_in_dual(problem: Canonical) -> TypeGuard[Problem]:
    is_wide = problem.rows.is_local and problem.rows.d > FACTORED
    return is_wide and isinstance(problem, Problem) and problem.is_plain_svm and problem.has_free_intercept


def _polished(problem: Canonical, method: MethodOfMultipliers) -> Candidate:
    if _has_pivots_in_dual(problem):
        return polish_in_dual(problem, method.alpha, method.budget)
    size = problem.design.size
    max_pivots = 5 + int(min(200, PIVOT_WORK / factorisation_work(2 * size, 2 * size)))
    if method.is_hinge:
        return polish_hinge(problem, PrimalDual(method.theta, method.alpha), method.budget, max_pivots=max_pivots)
    return polish_smooth(problem, method.theta, method.budget, max_pivots)
