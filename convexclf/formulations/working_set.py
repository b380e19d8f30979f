"""The soft-margin QP on the few rows that are near the margin, in the step from a nearby point."""

from typing import Any

import cvxpy as cp
from scipy import sparse

from convexclf.rows import Array, Matrix


def slack_qp(A: Matrix, shortfall: Array, cost: Array, curvature: Array, slope: Array) -> tuple[Any, Any, Any]:
    """The program, its step and its margin constraint, whose multipliers are the rows' α.

    Row i of A is yᵢ(xᵢ, 1), and its margin is now `shortfall` below 1. Rows deep inside the margin stay there, so
    their losses are linear; `slope` holds their gradient and the penalty's. Rows well outside add nothing.
    """
    step = cp.Variable(A.shape[1], name="step")
    xi = cp.Variable(A.shape[0], name="xi")
    penalty = cp.quad_form(step, sparse.diags_array(curvature / 2), assume_PSD=True)
    margin = A @ step >= shortfall - xi
    return cp.Problem(cp.Minimize(penalty + slope @ step + cost @ xi), [margin, xi >= 0]), step, margin
