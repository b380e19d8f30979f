"""`solve`: try routes until one candidate passes the certificate, or show why none can."""

import contextlib

import numpy as np

from convexclf.budget import Budget, factorisation_work
from convexclf.certify import rank
from convexclf.certify.candidate import Stuck
from convexclf.certify.referee import TOLERANCE, Referee, Ruling
from convexclf.certify.solution import Solution
from convexclf.errors import InputError, UncertifiedError, listed
from convexclf.formulations import registry
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem, check_problem, positive
from convexclf.solvers.active_set.pivoting import Infeasible
from convexclf.solvers.cvxpy_program import backends as solvers
from convexclf.solvers.cvxpy_program.custom import custom_optimum
from convexclf.solvers.existence import overlap
from convexclf.solvers.existence.separation import check_separation
from convexclf.solvers.newton import systems as hessian
from convexclf.solvers.registry import NARROW, Routes

FAR_FROM_ZERO = 1e4  # Spreads. Beyond this, rounding b to a float moves the margins by a part of the tolerance.
ADVICE_WORK = 2e9  # For finding the columns to blame.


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
    solver = None if solver is None else solvers.solver_name(solver)
    budget = Budget.of(problem, time_limit)
    parameter = None
    if formulation is not None:
        if registry.entry_for(problem, formulation).is_custom:
            optimum = solve(problem, tol=tol, time_limit=time_limit)
            with np.errstate(all="ignore"):
                return custom_optimum(referee, optimum, formulation, solver or solvers.DEFAULT, budget)
        parameter = matching_parameter(problem, formulation, time_limit=time_limit)
    with contextlib.suppress(Stuck):
        overlap.check_constraints(problem, budget.renewed())

    def solve_part(part: Problem) -> Solution:
        try:
            return _first_certified(Routes(Referee(part), None, solver), budget)
        except UncertifiedError as error:
            raise Stuck("a part of the problem could not be certified") from error

    with np.errstate(all="ignore"):  # A guess that overflows fails the certificate, which says all there is to say.
        return _first_certified(Routes(referee, solve_part, solver, formulation, parameter), budget)


def _first_certified(routes: Routes, budget: Budget) -> Solution:
    referee = routes.referee
    problem = routes.problem
    best: Ruling | None = None
    reasons: list[str] = []
    # Narrow data settles separability in a few passes, and spares the routes a chase after an infinite C.
    examined = problem.is_hard and not routes.is_small and problem.X.shape[1] <= NARROW
    if examined:
        _check_existence(referee, None, budget)
    for route in routes.in_order():
        try:
            for candidate, method in route(budget.renewed()):
                ruling = referee.judge(candidate)
                if (solution := referee.solution(ruling, method)) is not None:
                    return solution
                best = ruling if best is None or ruling.relative_gap < best.relative_gap else best
        except Stuck as stuck:
            reasons.append(str(stuck))
            if isinstance(stuck, Infeasible) and problem.is_hard:
                with contextlib.suppress(Stuck):
                    overlap.check_separable(problem, budget.renewed(), stuck.weights)
        except np.linalg.LinAlgError:
            reasons.append("a factorisation failed")
        if not examined:
            examined = True
            _check_existence(referee, best, budget)
        if best is not None and best.relative_gap <= referee.tol:  # It left out a direction, as every route will.
            raise _unresolved(referee, best)
        if budget.is_out_of_time:
            break
    with contextlib.suppress(Stuck):
        overlap.check_constraints(problem, budget.renewed(), strictly=True)
    raise _uncertified(referee, best, reasons, budget)


def matching_parameter(
    problem: Problem, name: str, solution: Solution | None = None, *, time_limit: float | None = None
) -> float | None:
    """The formulation's own parameter that stands for the problem's C, found by solving. None if it has none."""
    if (own := registry.parameter_of(problem, name)) is None:
        return None
    optimum = solution or solve(problem, time_limit=time_limit)
    return registry.matching_parameter(problem, name, own, optimum.w, optimum.b, optimum.alpha)


def _check_existence(referee: Referee, best: Ruling | None, budget: Budget) -> None:
    """Raise the error that says why the problem has no optimum, if that can be shown."""
    problem = referee.problem
    with contextlib.suppress(Stuck, np.linalg.LinAlgError):
        if problem.is_hard:
            overlap.check_separable(problem, budget.renewed())
            overlap.check_constrained_margin(problem, budget.renewed())
        elif problem.penalty is None:
            hint = None if best is None else referee.design.from_user(best.candidate.w, best.candidate.b)
            has_hint = hint is not None and np.isfinite(hint).all()
            check_separation(problem, referee.design, hint if has_hint else None, budget.renewed())
    if problem.penalty is None and np.prod(problem.shape) > hessian.LARGEST and not budget.is_out_of_time:
        raise InputError(f"an MLE is certified for at most {hessian.LARGEST:,} coefficients: give a C, or use fewer")


def _unresolved(referee: Referee, best: Ruling) -> UncertifiedError:
    names = [referee.problem.data.features[j] for j in referee.unresolved_columns(best)]
    return UncertifiedError(
        f"no answer could be certified: {_too_close(names)}, but what is left is more than rounding. "
        + _replacing(names),
        candidate=best.candidate,
        gap=np.inf,
    )


def _too_close(names: list[str]) -> str:
    if len(names) == 1:
        return f"column {names[0]} is constant to nearly all of float64's digits"
    return f"the columns {listed(names)} are collinear to nearly all of float64's digits"


def _replacing(names: list[str]) -> str:
    if len(names) == 1:
        return "Subtract a typical value from it, or drop it"
    return "Replace one by what the others leave of it, such as a difference, or drop it"


def _uncertified(referee: Referee, best: Ruling | None, reasons: list[str], budget: Budget) -> UncertifiedError:
    found = f"the best relative gap was {best.relative_gap:.1e}" if best else "; ".join(dict.fromkeys(reasons))
    advice = f"the time limit of {budget.time_limit:g} s was reached" if budget.is_out_of_time else _advice(referee)
    is_bounded = best is not None and not referee.identified.null_space.size
    return UncertifiedError(
        f"no answer could be certified ({found}): {advice}",
        candidate=best and best.candidate,
        gap=best.certificate.gap if best and is_bounded else np.inf,
    )


def _advice(referee: Referee) -> str:
    problem = referee.problem
    design = Design.of(problem.replace(intercept="free"))
    offsets = np.abs(design.centre) / design.scale
    if offsets.max() > FAR_FROM_ZERO:
        column = problem.data.features[int(np.argmax(offsets))]
        return f"column {column} lies {offsets.max():.0e} spreads from zero, so centring it (--standardize) should help"
    if referee.tol < TOLERANCE:
        return f"tol={referee.tol:g} may be below what float64 can show, so try {TOLERANCE:g}"
    used = np.flatnonzero(problem.sample_weight)
    is_quick = design.width < len(used) and factorisation_work(len(used), design.width) < ADVICE_WORK
    if is_quick and len(columns := rank.nearly_collinear(design, used)) > 1:
        names = [problem.data.features[j] for j in columns]
        return f"the columns {listed(names)} are nearly collinear, which may be the cause. {_replacing(names)}"
    return "centring and scaling the features (--standardize), a less extreme C or another solver may help"
