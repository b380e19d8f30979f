"""HiGHS, run so that it can be interrupted, alone or under cvxpy."""

from collections.abc import Callable, Mapping
from typing import Any

import highspy
import numpy as np
from cvxpy.reductions.solvers.qp_solvers.highs_qpif import HIGHS
from scipy import sparse

from convexclf.rows import Array

Range = tuple[Array, Array]


def minimised(
    costs: Array,
    A: Any,
    rows: Range,
    box: Range,
    options: Mapping[str, Any],
    is_abandoned: Callable[[], bool],
    P: Any = None,
) -> highspy.Highs:
    """The solver, after its run on costs·x + ½xᵀPx with A·x in the range `rows` and x in the `box`."""
    solver = highspy.Highs()
    for name, value in {"output_flag": False, "parallel": "off", **options}.items():
        solver.setOptionValue(name, value)
    A = sparse.csr_array(A)
    solver.addVars(len(costs), *box)
    solver.changeColsCost(len(costs), np.arange(len(costs), dtype=np.int32), costs)
    solver.addRows(A.shape[0], *rows, A.nnz, A.indptr[:-1], A.indices, A.data)
    if P is not None and P.count_nonzero():
        lower = sparse.tril(P, format="csc")
        solver.passHessian(
            len(costs), lower.nnz, int(highspy.HessianFormat.kTriangular), lower.indptr, lower.indices, lower.data
        )
    for callback in (solver.cbSimplexInterrupt, solver.cbIpmInterrupt):
        callback.subscribe(lambda event: event.interrupt(is_abandoned()))
    solver.run()
    return solver


class WithoutInferredBounds(HIGHS):  # type: ignore[misc]
    """cvxpy works out bounds on its auxiliary variables for a solver that takes them, and some are wrong.

    For pos(1 − y∘(Xw + b)) it multiplies zeros by infinite bounds, and HiGHS then calls another program's solution
    optimal. For this solver it works out none, and states a variable's own bounds as constraints.
    """

    BOUNDED_VARIABLES = False

    def name(self) -> str:
        return "HiGHS without inferred bounds"


def solve_program(_: Any, data: Mapping[str, Any], options: Mapping[str, Any], is_abandoned: Callable[[], bool]) -> Any:
    """From cvxpy's statement for that solver, with Ax = b and Fx ≤ G, to what its `invert` takes."""
    rows = (np.append(data["b"], np.full(len(data["G"]), -np.inf)), np.append(data["b"], data["G"]))
    free = np.full(len(data["q"]), np.inf)
    A = sparse.vstack([data["A"], data["F"]])
    solver = minimised(data["q"], A, rows, (-free, free), options, is_abandoned, data["P"])
    return {
        "solution": solver.getSolution(),
        "info": solver.getInfo(),
        "model_status": solver.getModelStatus().name,
        "run_time": solver.getRunTime(),
    }
