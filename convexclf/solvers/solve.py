"""`solve`: from what the user named to a request for the driver."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import overload

import numpy as np

from convexclf import progress
from convexclf.budget import Budget
from convexclf.certify.gate import TOLERANCE
from convexclf.data.numbers import positive
from convexclf.errors import InputError, Stuck, UncertifiedError
from convexclf.formulations import registry
from convexclf.formulations.formulation import Formulation
from convexclf.formulations.parts import Parts
from convexclf.formulations.ray import nearest_C
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.problems.kernels import Linear
from convexclf.problems.problem import Problem, check_problem
from convexclf.rows import blas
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
from convexclf.solvers.warm_start import carried_over, multipliers_carried_over

SAME_C = 1e-9


@overload
def solve(
    problem: Problem, formulation: str | None = None, *, solver: str | None = None, tol: float = ...,
    time_limit: float | None = None, parameter: float | None = None, start: Solution | None = None,
) -> Solution: ...  # fmt: skip


@overload
def solve(
    problem: KernelSVM, formulation: str | None = None, *, solver: str | None = None, tol: float = ...,
    time_limit: float | None = None, parameter: float | None = None, start: KernelSolution | None = None,
) -> KernelSolution: ...  # fmt: skip


def solve(
    problem: Problem | KernelSVM,
    formulation: str | None = None,
    *,
    solver: str | None = None,
    tol: float = TOLERANCE,
    time_limit: float | None = None,
    parameter: float | None = None,
    start: Solution | KernelSolution | None = None,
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
        parameter: The formulation's own constant, such as the ν of ``"nu"``. It takes the place of the problem's C, and
            the solution's `problem` has the C that it stands for.
        start: The optimum of a nearby problem with the same features and classes, such as that at another C. It
            changes only how soon the answer is found.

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
    tol = positive("tol", tol)
    solver = None if solver is None else backends.solver_name(solver)
    if parameter is not None and formulation is None:
        raise InputError('parameter belongs to a formulation: name one, as in solve(problem, "nu", parameter=0.3)')
    if isinstance(problem, KernelSVM):
        problem.data.check_unchanged()
    else:
        check_problem(problem)
    budget = Budget.of(problem, time_limit)
    with solving():
        if isinstance(problem, KernelSVM):
            return _solve_kernel(problem, formulation, parameter, solver, tol, start, budget)
        return _solve_linear(problem, formulation, parameter, solver, tol, start, budget)


@contextlib.contextmanager
def solving() -> Iterator[None]:
    """A guess that overflows fails the certificate, which says all there is to say. So NumPy does not warn of it."""
    with np.errstate(all="ignore"), progress.stage("solving"), blas.one_pool():
        yield


def _solve_linear(
    problem: Problem, formulation: str | None, parameter: float | None, solver: str | None, tol: float,
    start: object, budget: Budget,
) -> Solution:  # fmt: skip
    is_custom = formulation is not None and registry.entry_for(problem, formulation).is_custom
    with contextlib.suppress(Stuck):
        overlap.check_constraints(problem, budget.renewed())
    if formulation is not None and parameter is not None and not is_custom:
        problem = problem.replace(C=_C_of(registry.state(Parts(problem), formulation, parameter), solver, budget))
    request = Request(Referee(problem, tol), start=None if start is None else carried_over(start, problem))
    if formulation is not None and is_custom:
        optimum = first_certified(request, ROUTES, budget)
        return custom_optimum(request.referee, optimum, formulation, parameter, solver or backends.DEFAULT, budget)
    if formulation is not None and parameter is None and registry.parameter_of(problem, formulation):
        optimum = first_certified(replace(request, referee=Referee(problem)), ROUTES, budget)
        parameter = registry.matching_parameter(optimum, formulation)
    return first_certified(
        replace(request, solver=solver, formulation=formulation, parameter=parameter), ROUTES, budget
    )


def _solve_kernel(
    problem: KernelSVM, formulation: str | None, parameter: float | None, solver: str | None, tol: float,
    start: object, budget: Budget,
) -> KernelSolution:  # fmt: skip
    takes_nu = registry.takes_nu(problem, formulation or "dual")
    if isinstance(problem.kernel, Linear):
        start = getattr(start, "linear", start)
        linear = _solve_linear(problem.in_features(), formulation, parameter, solver, tol, start, budget)
        return KernelSolution.of_linear(problem if parameter is None else problem.replace(C=linear.problem.C), linear)
    alpha = None if start is None else multipliers_carried_over(start, problem)
    if formulation is None and solver is None:
        return kernel_optimum(problem, None, None, alpha, tol, budget)
    if parameter is not None:
        problem = problem.replace(
            C=_C_of(registry.state_kernel(problem, formulation or "dual", parameter), solver, budget)
        )
    elif takes_nu:
        parameter = registry.matching_nu(kernel_optimum(problem, None, None, alpha, TOLERANCE, budget))
    stated = registry.state_kernel(problem, formulation or "dual", parameter)
    return kernel_optimum(problem, stated, solver or backends.DEFAULT, None, tol, budget)


def _C_of(stated: Formulation, solver: str | None, budget: Budget) -> float:
    """The C that a formulation's parameter stands for. It is the problem's own, if that is one of them."""
    try:
        backends.run(stated.program, solver or backends.DEFAULT, budget.renewed(), tight=True)
    except Stuck as stuck:
        advice = "give another parameter or solver"
        raise UncertifiedError(
            f"the {stated.name!r} program was not solved ({stuck})", advice=advice, candidate=None, gap=np.inf
        ) from None
    return nearest_C(stated.parts.problem.C, *stated.equivalent_C(), slack=SAME_C)
