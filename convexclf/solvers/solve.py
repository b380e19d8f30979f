"""`solve`: from what the user named to a request for the driver."""

import contextlib
from dataclasses import replace

import numpy as np

from convexclf.budget import Budget
from convexclf.certify.referee import TOLERANCE, Referee
from convexclf.certify.solution import Solution
from convexclf.errors import Stuck
from convexclf.formulations.registry import entry_for, matching_parameter, parameter_of
from convexclf.io.numbers import positive
from convexclf.problems.problem import Problem, check_problem
from convexclf.solvers import backends
from convexclf.solvers.cvxpy_program.custom import custom_optimum
from convexclf.solvers.driver import first_certified
from convexclf.solvers.existence import overlap
from convexclf.solvers.registry import ROUTES
from convexclf.solvers.route import Request


def solve(
    problem: Problem,
    formulation: str | None = None,
    *,
    solver: str | None = None,
    tol: float = TOLERANCE,
    time_limit: float | None = None,
) -> Solution:
    """The certified optimum, with ``gap <= tol * objective``, polished to rounding whatever `tol` is.

    With a `formulation`, cvxpy solves that whole program; a registered one with another optimum is an `InputError`.
    A named `solver` (CLARABEL, OSQP, HIGHS or SCS) is never swapped for another. Raises `NotSeparableError` or
    `SeparationError` if there is no optimum, and `UncertifiedError` if no guess passes within a budget of work, or
    within `time_limit` seconds if that is given.

    >>> solve(HardMarginSVM([[0.0], [2.0]], [0, 1])).w
    array([1.])
    """
    check_problem(problem)
    referee = Referee(problem, positive("tol", tol))
    solver = None if solver is None else backends.solver_name(solver)
    budget = Budget.of(problem, time_limit)
    is_custom = formulation is not None and entry_for(problem, formulation).is_custom

    with np.errstate(all="ignore"):  # A guess that overflows fails the certificate, which says all there is to say.
        with contextlib.suppress(Stuck):
            overlap.check_constraints(problem, budget.renewed())
        request = Request(referee, solver, formulation)
        if formulation is not None and (is_custom or parameter_of(problem, formulation)):
            optimum = first_certified(Request(referee if is_custom else Referee(problem)), ROUTES, budget)
            if is_custom:
                return custom_optimum(referee, optimum, formulation, solver or backends.DEFAULT, budget)
            request = replace(request, parameter=matching_parameter(optimum, formulation))
        return first_certified(request, ROUTES, budget)
