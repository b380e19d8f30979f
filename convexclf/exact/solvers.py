"""Running a cvxpy program with one named solver, quietly and within a time."""

import contextlib
import io
import warnings
from typing import Any

import cvxpy as cp

from convexclf.errors import InputError, check_choice
from convexclf.exact.attempt import Stuck

DEFAULT = "CLARABEL"
TIME_OPTION = {"CLARABEL": "time_limit", "OSQP": "time_limit", "HIGHS": "time_limit", "SCS": "time_limit_secs"}
TIGHT: dict[str, dict[str, Any]] = {
    "CLARABEL": {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12, "tol_feas": 1e-12},
    "OSQP": {"eps_abs": 1e-9, "eps_rel": 1e-9, "eps_prim_inf": 1e-12, "eps_dual_inf": 1e-12, "max_iter": 200_000},
    "HIGHS": {
        "primal_feasibility_tolerance": 1e-10,
        "dual_feasibility_tolerance": 1e-10,
        "qp_regularization_value": 1e-12,
    },
    "SCS": {"eps_abs": 1e-9, "eps_rel": 1e-9, "eps_infeas": 1e-12, "max_iters": 200_000},
}
QP_ONLY = ("OSQP", "HIGHS")


def solver_name(solver: str) -> str:
    """The solver as cvxpy spells it."""
    name = solver.upper() if isinstance(solver, str) else solver
    check_choice("solver", name, TIME_OPTION)
    return name


def run(program: Any, solver: str, seconds: float, *, tight: bool = False) -> None:
    """Solve the program. Any answer counts, even an inaccurate one, because the certificate has the last word."""
    if solver in QP_ONLY and not program.is_qp():
        raise InputError(f"{solver} solves only QPs: this program has other cones, so use CLARABEL or SCS")
    options = {TIME_OPTION[solver]: seconds, **(TIGHT[solver] if tight else {})}
    if tight and solver == DEFAULT and not program.is_qp():  # On curved cones it stalls short of a QP's accuracy.
        options |= dict.fromkeys(TIGHT[solver], 1e-9)
    # SCS prints its warnings whatever `verbose` says.
    with (
        warnings.catch_warnings(),
        contextlib.redirect_stdout(io.StringIO()) if solver == "SCS" else contextlib.nullcontext(),
    ):
        warnings.simplefilter("ignore")
        try:
            program.solve(solver=solver, **options)
        except (cp.SolverError, ValueError) as error:
            raise Stuck(f"{solver} failed") from error
    if any(variable.value is None for variable in program.variables()):
        raise Stuck(f"{solver} says {program.status}")
