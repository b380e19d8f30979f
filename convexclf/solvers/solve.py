"""`solve`: from what the user named to a request for the driver."""

import contextlib
from dataclasses import replace
from typing import overload

import numpy as np

from convexclf import progress
from convexclf.budget import Budget
from convexclf.certify.gate import TOLERANCE
from convexclf.data.numbers import positive
from convexclf.errors import Stuck
from convexclf.formulations.kernel import check_kernel_formulation
from convexclf.formulations.registry import entry_for, matching_parameter, parameter_of
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.problems.kernels import Linear
from convexclf.problems.problem import Problem, check_problem
from convexclf.solutions.kernel import KernelSolution
from convexclf.solutions.solution import Solution
from convexclf.solvers import backends
from convexclf.solvers.cvxpy_program.custom import custom_optimum
from convexclf.solvers.driver import first_certified
from convexclf.solvers.existence import overlap
from convexclf.solvers.kernel.solve import kernel_optimum
from convexclf.solvers.referee import Referee
from convexclf.solvers.registry import ROUTES
from convexclf.solvers.route import Request


@overload
def solve(
    problem: Problem, formulation: str | None = None, *, solver: str | None = None, tol: float = ...,
    time_limit: float | None = None,
) -> Solution: ...  # fmt: skip


@overload
def solve(
    problem: KernelSVM, formulation: str | None = None, *, solver: str | None = None, tol: float = ...,
    time_limit: float | None = None,
) -> KernelSolution: ...  # fmt: skip


def solve(
    problem: Problem | KernelSVM,
    formulation: str | None = None,
    *,
    solver: str | None = None,
    tol: float = TOLERANCE,
    time_limit: float | None = None,
) -> Solution | KernelSolution:
    """Find a problem's optimum, and certify it on every row.

    Args:
        problem: Any linear problem, or a `KernelSVM`.
        formulation: The name of a cvxpy program to solve whole, such as ``"dual"``. By default the quickest method is
            used.
        solver: ``"CLARABEL"``, ``"OSQP"``, ``"HIGHS"`` or ``"SCS"``. A solver that you name is never swapped for
            another.
        tol: The greatest gap that is accepted, as a share of the objective. The answer is refined to rounding whatever
            this is.
        time_limit: The seconds after which to give up.

    Returns:
        A `Solution`, or for a kernel a `KernelSolution`, with ``gap <= tol * objective``.

    Raises:
        NotSeparableError: If no hyperplane meets a hard margin.
        SeparationError: If a likelihood has no finite maximum.
        UncertifiedError: If no answer passes the certificate within a budget of work, or within `time_limit`.
        InputError: If the constraints conflict, the problem is too large, or a registered formulation has another
            optimum.

    Example:
        >>> import convexclf as cc
        >>> solution = cc.solve(cc.HardMarginSVM([[0.0], [2.0]], [0, 1]))
        >>> solution.w, solution.b
        (array([1.]), -1.0)
    """
    if isinstance(problem, KernelSVM):
        return _solve_kernel(problem, formulation, solver, positive("tol", tol), time_limit)
    check_problem(problem)
    referee = Referee(problem, positive("tol", tol))
    solver = None if solver is None else backends.solver_name(solver)
    budget = Budget.of(problem, time_limit)
    is_custom = formulation is not None and entry_for(problem, formulation).is_custom

    # A guess that overflows fails the certificate, which says all there is to say.
    with np.errstate(all="ignore"), progress.stage("solving"):
        with contextlib.suppress(Stuck):
            overlap.check_constraints(problem, budget.renewed())
        request = Request(referee, solver, formulation)
        if formulation is not None and (is_custom or parameter_of(problem, formulation)):
            optimum = first_certified(Request(referee if is_custom else Referee(problem)), ROUTES, budget)
            if is_custom:
                return custom_optimum(referee, optimum, formulation, solver or backends.DEFAULT, budget)
            request = replace(request, parameter=matching_parameter(optimum, formulation))
        return first_certified(request, ROUTES, budget)


def _solve_kernel(
    problem: KernelSVM, formulation: str | None, solver: str | None, tol: float, time_limit: float | None
) -> KernelSolution:
    problem.data.check_unchanged()
    if formulation is not None:
        check_kernel_formulation(formulation)
    if isinstance(problem.kernel, Linear):
        linear = solve(problem.in_features(), formulation, solver=solver, tol=tol, time_limit=time_limit)
        return KernelSolution.of_linear(problem, linear)
    if formulation is not None or solver is not None:
        solver = backends.solver_name(solver or backends.DEFAULT)
    with np.errstate(all="ignore"), progress.stage("solving"):
        return kernel_optimum(problem, solver, tol, Budget.of(problem, time_limit))
