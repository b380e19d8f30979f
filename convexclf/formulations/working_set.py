"""The soft-margin QP on the few rows that are near the margin, in the step from a nearby point."""

from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from convexclf.rows import Array, Matrix

FEW = 60


def slack_qp(A: Matrix, shortfall: Array, cost: Array, curvature: Array, slope: Array) -> tuple[Any, Any, Any]:
    """The program, its step and its margin constraint, whose multipliers are the rows' α.

    Row i of A is yᵢ(xᵢ, 1), and its margin is now `shortfall` below 1. Rows deep inside the margin stay there, so
    their losses are linear; `slope` holds their gradient and the penalty's. Rows well outside add nothing.
    """
    step = cp.Variable(A.shape[1], name="step")
    xi = cp.Variable(A.shape[0], name="xi")
    # This is the form that cvxpy has the least to do with, which on a few rows takes longer than the solve.
    weights = np.diag(curvature / 2) if len(curvature) <= FEW else sparse.diags_array(curvature / 2)
    objective = cp.quad_form(step, weights, assume_PSD=True) + cost @ xi
    margin = cp.NonNeg(A @ step + xi + -shortfall)
    return (
        cp.Problem(cp.Minimize(objective + slope @ step if slope.any() else objective), [margin, cp.NonNeg(xi)]),
        step,
        margin,
    )
