"""`solve`: try routes until one candidate passes the certificate, or show why none can."""

import contextlib

import numpy as np

from convexclf.errors import InputError, UncertifiedError
from convexclf.exact import hessian, overlap, solvers
from convexclf.exact.attempt import Deadline, Stuck
from convexclf.exact.design import Design
from convexclf.exact.pivoting import Infeasible
from convexclf.exact.referee import TOLERANCE, Referee, Ruling
from convexclf.exact.routes import NARROW, Routes
from convexclf.exact.separation import check_separation
from convexclf.exact.solution import Solution
from convexclf.formulations import registry
from convexclf.problems.problem import Problem, check_problem, positive

FAR_FROM_ZERO = 1e4  # Spreads. Beyond this, rounding b to a float moves the margins by a part of the tolerance.


def solve(
    problem: Problem, formulation: str | None = None, *, solver: str | None = None, tol: float = TOLERANCE
) -> Solution:
    """The certified optimum, with ``gap <= tol * objective``, polished to rounding whatever `tol` is.

    With a `formulation`, cvxpy solves that whole program. A named `solver` (CLARABEL, OSQP, HIGHS or SCS) is never
    swapped for another. Raises `NotSeparableError` or `SeparationError` if there is no optimum, and
    `UncertifiedError` if no guess passes.

    >>> solve(HardMarginSVM([[0.0], [2.0]], [0, 1])).w
    array([1.])
    """
    check_problem(problem)
    referee = Referee(problem, positive("tol", tol))
    solver = None if solver is None else solvers.solver_name(solver)
    parameter = None if formulation is None else matching_parameter(problem, formulation)
    overlap.check_constraints(problem, Deadline.for_route(problem))

    def solve_part(part: Problem) -> Solution:
        try:
            return _first_certified(Routes(Referee(part), None, solver))
        except UncertifiedError as error:
            raise Stuck("a part of the problem could not be certified") from error

    with np.errstate(all="ignore"):  # A guess that overflows fails the certificate, which says all there is to say.
        return _first_certified(Routes(referee, solve_part, solver, formulation, parameter))


def _first_certified(routes: Routes) -> Solution:
    referee, problem = routes.referee, routes.problem
    best: Ruling | None = None
    reasons: list[str] = []
    is_infeasible = False
    # Narrow data settles separability in a few passes, and spares the routes a chase after an infinite C.
    examined = problem.is_hard and not routes.is_small and problem.X.shape[1] <= NARROW
    if examined:
        _check_existence(referee, None)
    for route in routes.in_order():
        try:
            for candidate, method in route(Deadline.for_route(problem)):
                ruling = referee.judge(candidate)
                if (solution := referee.solution(ruling, method)) is not None:
                    return solution
                best = ruling if best is None or ruling.relative_gap < best.relative_gap else best
        except Stuck as stuck:
            reasons.append(str(stuck))
            if isinstance(stuck, Infeasible) and problem.is_hard:
                with contextlib.suppress(Stuck):
                    overlap.check_separable(problem, Deadline.for_route(problem), stuck.weights)
            is_infeasible |= isinstance(stuck, Infeasible) and problem.constraints is not None
        if not examined:
            examined = True
            _check_existence(referee, best)
    if is_infeasible and best is None:
        raise InputError("the constraints miss each other by a hair and cannot be met together: relax one")
    raise _uncertified(referee, best, reasons)


def matching_parameter(problem: Problem, name: str, solution: Solution | None = None) -> float | None:
    """The formulation's own parameter that stands for the problem's C, found by solving. None if it has none."""
    if (own := registry.parameter_of(problem, name)) is None:
        return None
    optimum = solution or solve(problem)
    return registry.matching_parameter(problem, name, own, optimum.w, optimum.b, optimum.alpha)


def _check_existence(referee: Referee, best: Ruling | None) -> None:
    """Raise the error that says why the problem has no optimum, if that can be shown."""
    problem, deadline = referee.problem, Deadline.for_route(referee.problem)
    with contextlib.suppress(Stuck):
        if problem.is_hard:
            overlap.check_separable(problem, deadline)
            overlap.check_constraints(problem, deadline, with_margins=True)
        elif problem.penalty is None:
            hint = None if best is None else referee.design.from_user(best.candidate.w, best.candidate.b)
            check_separation(problem, referee.design, hint, deadline)
    if problem.penalty is None and np.prod(problem.shape) > hessian.LARGEST:
        raise InputError(f"an MLE is certified for at most {hessian.LARGEST:,} coefficients: give a C, or use fewer")


def _uncertified(referee: Referee, best: Ruling | None, reasons: list[str]) -> UncertifiedError:
    problem = referee.problem
    design = Design.of(problem.replace(intercept="free"))
    offsets = np.abs(design.centre) / design.scale
    if offsets.max() > FAR_FROM_ZERO:
        column = problem.data.features[int(np.argmax(offsets))]
        mend = f"column {column} lies {offsets.max():.0e} spreads from zero, so centring it (--standardize) should help"
    elif referee.tol < TOLERANCE:
        mend = f"tol={referee.tol:g} may be below what float64 can show, so try {TOLERANCE:g}"
    else:
        mend = "centring and scaling the features (--standardize), a less extreme C or another solver may help"
    found = f"the best relative gap was {best.relative_gap:.1e}" if best else "; ".join(dict.fromkeys(reasons))
    return UncertifiedError(
        f"no answer could be certified ({found}): {mend}",
        candidate=best and best.candidate,
        gap=best.certificate.gap if best else np.inf,
    )
