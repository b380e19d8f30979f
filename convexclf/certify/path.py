"""The soft margin's duality gap at many values of C at once, in two products of matrices.

It is the sum that `gap` takes, for the hinge under ½‖w‖² alone. A free b leaves the imbalance Σαᵢyᵢ, which costs at
most |b*| times itself. Some optimum has |b*| ≤ 1 + max‖xᵢ‖·‖w*‖, and ½‖w*‖² is at most the objective.
"""

import numpy as np

from convexclf.problems.design import Design
from convexclf.rows import Array, matrices
from convexclf.rows.rounding import SUM_ERROR, gamma


def relative_gaps(design: Design, A: Array, weights: Array, C: Array, theta: Array, alpha: Array) -> Array:
    """A is the design's matrix. θ and α have a line for each C."""
    n, width = A.shape
    alpha = np.maximum(np.minimum(alpha, C[:, None] * weights), 0)
    lengths = np.sqrt(matrices.column_squares(A))
    slacks = np.maximum(1 - theta @ A.T, 0)
    primal = theta**2 @ design.ridge / 2 + C * np.sum(slacks * weights, axis=1)
    of_margins = gamma(width) * C * (np.linalg.norm(weights) * (np.abs(theta) @ lengths))

    total = alpha.sum(axis=1)
    is_ridged = design.ridge > 0
    pulls = np.abs(alpha @ A) + gamma(n) * np.outer(np.sqrt(matrices.row_squares(alpha)), lengths)
    dual = total - pulls[:, is_ridged] ** 2 @ (1 / design.ridge[is_ridged]) / 2
    if not is_ridged.all():
        imbalance = np.abs(np.sum(alpha * design.signs, axis=1)) + SUM_ERROR * total
        longest = np.sqrt(np.max(np.square(A[:, :-1]) @ design.scale**2))
        dual -= imbalance * (1 + 1.01 * longest * np.sqrt(2 * (primal + of_margins)))
    return np.asarray((primal - dual + of_margins + (gamma(width) + 2 * SUM_ERROR) * (primal + total)) / primal)
