"""Try routes until the referee passes a candidate, or a witness shows that there is no optimum."""

import contextlib
from collections.abc import Iterator

import numpy as np

from convexclf import memory, progress
from convexclf.budget import Budget
from convexclf.certify import hessian
from convexclf.errors import InputError, Stuck, UncertifiedError
from convexclf.memory import TooLarge
from convexclf.problems.problem import Problem
from convexclf.solutions.solution import Solution
from convexclf.solvers import refusals
from convexclf.solvers.existence import overlap
from convexclf.solvers.existence.robust import check_robust_separation
from convexclf.solvers.existence.separation import check_separation, is_probably_separated
from convexclf.solvers.referee import Referee
from convexclf.solvers.route import Request, Route, Table, in_order
from convexclf.solvers.search import Failed, Search

EARLY_FEATURES = 1000  # Up to here separability is settled in a few passes.


def first_certified(request: Request, routes: Table, budget: Budget) -> Solution:
    referee = request.referee
    problem = request.problem
    if not (ordered := in_order(routes, request)):
        raise UncertifiedError("none of the solution methods applies to this problem", candidate=None, gap=np.inf)
    _check_size(request, ordered)
    search = Search[Solution](budget, is_named=request.formulation is not None or request.solver is not None)

    # Asking first spares the routes a chase after an infinite C, unless the first of them costs next to nothing.
    is_quick = problem.rows.d * problem.scores_per_row <= EARLY_FEATURES
    # A search for separation waits for a fit, which is its hint.
    is_examined = is_quick and ordered[0].chases_a_hard_margin(request) and not problem.loss_function.is_likelihood
    if is_examined:
        _check_existence(referee, None, budget)

    for route in ordered:
        if (solution := search.attempt(_judged(route, request, budget.renewed()))) is not None:
            return solution
        if search.ray is not None:
            with contextlib.suppress(Stuck):
                overlap.check_ray(problem, search.ray, budget.renewed())
        if not is_examined:
            is_examined = True
            _check_existence(referee, search.best, budget)
        if search.best and search.best.relative_gap <= referee.tol:  # It left out a direction, as every route will.
            raise refusals.unresolved(referee, search.best.candidate)
        if budget.is_out_of_time:
            break

    with contextlib.suppress(Stuck):
        overlap.check_constraints(problem, budget.renewed(), strictly=True)
    if referee.free_part is not None or problem.adversary or problem.constraints:
        _check_existence(referee, search.best, budget, is_last=True)
    raise search.refusal("" if budget.is_out_of_time else refusals.advice(referee))


def _judged(route: Route, request: Request, budget: Budget) -> Iterator[Solution | Failed]:
    memory.check(route.memory(request), "one of the methods")
    candidates = route.candidates(request, budget)
    while True:
        with progress.stage(route.stage):
            guess = next(candidates, None)
        if guess is None:
            return
        with progress.stage("certifying"):
            ruling = request.referee.judge(guess[0])
            solution = request.referee.solution(ruling, guess[1])
        yield solution or refusals.failed(request.referee, ruling)


def _check_size(request: Request, routes: list[Route]) -> None:
    """Refuse at once what no route can hold, and an MLE whose certificate would need too large a Hessian."""
    problem = request.problem
    if not is_probably_separated(problem):  # That is quick to show, and the better answer.
        _check_coefficients(problem)
    memory.check(min(route.memory(request) for route in routes), "solving this problem")


def _check_existence(referee: Referee, best: Failed | None, budget: Budget, *, is_last: bool = False) -> None:
    """Raise the error that says why the problem has no optimum, if that can be shown."""
    problem = referee.problem
    with (
        contextlib.suppress(Stuck, np.linalg.LinAlgError, TooLarge),
        progress.stage("testing whether an optimum exists"),
    ):
        overlap.check_rows_without_slack(problem, budget, is_last=is_last)
        if problem.loss_function.is_likelihood and (free := referee.free_part) is not None:
            check_separation(problem, free, None if best is None else best.candidate, budget.renewed(), is_last=is_last)
        if problem.loss_function.is_likelihood and best is not None:
            check_robust_separation(problem, best.candidate)
    if not budget.is_out_of_time:
        _check_coefficients(problem)


def _check_coefficients(problem: Problem) -> None:
    if not problem.is_penalised and np.prod(problem.shape) > hessian.LARGEST:
        raise InputError(f"an MLE is certified for at most {hessian.LARGEST:,} coefficients: give a C, or use fewer")
    if np.count_nonzero(problem.penalty_function.is_free) * problem.scores_per_row > hessian.LARGEST:
        raise InputError(f"at most {hessian.LARGEST:,} coefficients can have no penalty: give more of them a factor")
