"""Running a cvxpy program with one named solver, within a budget and without touching the process's own state."""

from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np

from convexclf.budget import Budget
from convexclf.errors import InputError, Stuck, check_choice

DEFAULT = "CLARABEL"
SOLVER_SHARE = 0.5  # Of a budget; the rest is for the polish.
WORK_PER_ENTRY = 10  # Of a program's matrix, in one iteration of a first-order or active-set solver.
WORK_PER_ITERATION = 5e3
CONE_TOLERANCE = 1e-9  # On curved cones Clarabel stalls short of the accuracy that it reaches on a QP.


@dataclass(frozen=True)
class Settings:
    """One solver's names for its options, and the values that we give them."""

    time_option: str
    iteration_options: tuple[str, ...]
    iterations: int
    tight_iterations: int
    tight: dict[str, float]
    always: dict[str, Any] = field(default_factory=dict)
    is_qp_only: bool = False
    rough: dict[str, Any] = field(default_factory=dict)
    """For a well-scaled QP, of which pivots need only the split of the rows."""


SOLVERS = {
    "CLARABEL": Settings(
        "time_limit",
        ("max_iter",),
        iterations=200,
        tight_iterations=200,
        tight={"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12, "tol_feas": 1e-12},
        always={"max_threads": 1},  # Its pool of threads does not survive a fork, and the child would wait for it.
        rough={"tol_gap_abs": 1e-6, "tol_gap_rel": 1e-6, "tol_feas": 1e-6, "iterative_refinement_enable": False},
    ),
    "OSQP": Settings(
        "time_limit",
        ("max_iter",),
        iterations=10_000,
        tight_iterations=200_000,
        tight={"eps_abs": 1e-9, "eps_rel": 1e-9, "eps_prim_inf": 1e-12, "eps_dual_inf": 1e-12},
        is_qp_only=True,
    ),
    "HIGHS": Settings(
        "time_limit",
        ("qp_iteration_limit", "simplex_iteration_limit"),
        iterations=1_000_000,
        tight_iterations=1_000_000,
        tight={
            "primal_feasibility_tolerance": 1e-10,
            "dual_feasibility_tolerance": 1e-10,
            "qp_regularization_value": 1e-12,
        },
        always={"parallel": "off"},
        is_qp_only=True,
    ),
    "SCS": Settings(
        "time_limit_secs",
        ("max_iters",),
        iterations=100_000,
        tight_iterations=200_000,
        tight={"eps_abs": 1e-9, "eps_rel": 1e-9, "eps_infeas": 1e-12},
    ),
}


def solver_name(solver: str) -> str:
    """The solver as cvxpy spells it."""
    name = solver.upper() if isinstance(solver, str) else solver
    check_choice("solver", name, SOLVERS)
    return name


def run(program: Any, solver: str, budget: Budget, *, tight: bool = False, rough: bool = False) -> int | None:
    """Solve the program, and return the solver's count of iterations.

    Any answer counts, even an inaccurate one, because the certificate has the last word. `Problem.solve` would warn
    about it, and silencing a warning changes the whole process, so its steps are taken one by one.
    """
    if not program.is_dcp():
        raise InputError("cvxpy cannot show that the program is convex", advice="state it by the rules of DCP")
    if SOLVERS[solver].is_qp_only and not program.is_qp():
        raise InputError(f"{solver} solves only QPs", advice="this program has other cones, so use CLARABEL or SCS")
    budget.spend(0)
    try:
        with np.errstate(invalid="ignore"):  # cvxpy multiplies zeros by its variables' infinite bounds.
            data, chain, inverse = program.get_problem_data(solver, ignore_dpp=True, solver_opts={})
        options = _options(program, data, solver, budget, tight) | (SOLVERS[solver].rough if rough else {})
        answer = chain.invert(chain.solve_via_data(program, data, solver_opts=options), inverse)
        program.unpack(answer)
    except (cp.SolverError, ValueError) as error:
        raise Stuck(f"{solver} failed") from error
    if any(variable.value is None for variable in program.variables()):
        raise Stuck(f"{solver} says {program.status}")
    iterations: int | None = answer.attr.get(cp.settings.NUM_ITERS)
    return iterations


def _options(program: Any, data: dict[str, Any], solver: str, budget: Budget, tight: bool) -> dict[str, Any]:
    settings = SOLVERS[solver]
    entries = sum(getattr(matrix, "nnz", 0) for matrix in data.values())
    affordable = int(SOLVER_SHARE * budget.left / (WORK_PER_ENTRY * entries + WORK_PER_ITERATION))
    iterations = min(1 + affordable, settings.tight_iterations if tight else settings.iterations)
    options = settings.always | dict.fromkeys(settings.iteration_options, iterations)
    if tight:
        is_curved = solver == DEFAULT and not program.is_qp()
        options |= dict.fromkeys(settings.tight, CONE_TOLERANCE) if is_curved else settings.tight
    if (seconds := budget.seconds_left) is not None:
        options[settings.time_option] = seconds
    return options
