"""Running a cvxpy program with one named solver, within a budget and without touching the process's own state."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import clarabel
import cvxpy as cp
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones
from scipy import sparse

from convexclf.budget import Budget
from convexclf.errors import InputError, Stuck, check_choice
from convexclf.solvers import highs

DEFAULT = "CLARABEL"
SOLVER_SHARE = 0.5  # Of a budget; the rest is for the polish.
WORK_PER_ENTRY = 10  # Of a program's matrix, in one iteration of a first-order or active-set solver.
WORK_PER_ITERATION = 5e3
CONE_TOLERANCE = 1e-9  # On curved cones Clarabel stalls short of the accuracy that it reaches on a QP.


def _clarabel(interface: Any, data: dict[str, Any], options: dict[str, Any], is_abandoned: Callable[[], bool]) -> Any:
    """cvxpy's own call leaves no way to give the solver a callback."""
    P = sparse.triu(data.get("P", sparse.csc_array((len(data["c"]),) * 2)), format="csc")
    cones = dims_to_solver_cones(data["dims"])
    solver = clarabel.DefaultSolver(
        P, data["c"], data["A"], data["b"], cones, interface.parse_solver_opts(False, options)
    )
    solver.set_termination_callback(lambda _: is_abandoned())
    return solver.solve()


def _osqp(interface: Any, data: dict[str, Any], options: dict[str, Any], _: Callable[[], bool]) -> Any:
    """OSQP and SCS catch Ctrl-C themselves, and report it as a status."""
    answer = interface.solve_via_data(data, False, False, options)
    if answer.info.status == "interrupted":
        raise KeyboardInterrupt
    return answer


def _scs(interface: Any, data: dict[str, Any], options: dict[str, Any], _: Callable[[], bool]) -> Any:
    answer = interface.solve_via_data(data, False, False, options)
    if answer["info"]["status"].startswith("interrupted"):
        raise KeyboardInterrupt
    return answer


@dataclass(frozen=True)
class Settings:
    """How one solver is called, its names for its options, and the values that we give them."""

    solve: Callable[[Any, dict[str, Any], dict[str, Any], Callable[[], bool]], Any]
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
        _clarabel,
        "time_limit",
        ("max_iter",),
        iterations=200,
        tight_iterations=200,
        tight={"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12, "tol_feas": 1e-12},
        always={"max_threads": 1},  # Its pool of threads does not survive a fork, and the child would wait for it.
        rough={"tol_gap_abs": 1e-6, "tol_gap_rel": 1e-6, "tol_feas": 1e-6, "iterative_refinement_enable": False},
    ),
    "OSQP": Settings(
        _osqp,
        "time_limit",
        ("max_iter",),
        iterations=10_000,
        tight_iterations=200_000,
        tight={"eps_abs": 1e-9, "eps_rel": 1e-9, "eps_prim_inf": 1e-12, "eps_dual_inf": 1e-12},
        is_qp_only=True,
    ),
    "HIGHS": Settings(
        highs.solve_program,
        "time_limit",
        ("qp_iteration_limit", "simplex_iteration_limit"),
        iterations=1_000_000,
        tight_iterations=1_000_000,
        tight={
            "primal_feasibility_tolerance": 1e-10,
            "dual_feasibility_tolerance": 1e-10,
            "qp_regularization_value": 1e-12,
        },
        is_qp_only=True,
    ),
    "SCS": Settings(
        _scs,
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
        interface = highs.WithoutInferredBounds() if solver == "HIGHS" else solver
        data, chain, inverse = program.get_problem_data(interface, ignore_dpp=True, solver_opts={})
        options = _options(program, data, solver, budget, tight) | (SOLVERS[solver].rough if rough else {})
        answer = chain.invert(budget.waiting_for(partial(SOLVERS[solver].solve, chain.solver, data, options)), inverse)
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
