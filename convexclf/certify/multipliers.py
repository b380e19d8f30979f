"""Any two dual optima of an SVM differ by a δ on the tied rows with Σδᵢaᵢ = 0, so for any vector g, Σδᵢ(aᵢ·g) = 0.

Row i's multiplier cannot fall to zero if αᵢ(aᵢ·g) is more than all the other rows can make up within their bounds.
"""

import numpy as np

from convexclf.certify.exact.ratios import RationalRows, Ratios
from convexclf.rows import EPS, Array, Matrix
from convexclf.rows.rounding import gamma


def always_positive(A: Matrix, alpha: Array, room: Array, entry_errors: Array, g: Array) -> Array:
    """Which rows g shows to be needed. `room` is how far each α can rise at most, and `entry_errors` is per column."""
    errors = gamma(len(g)) * (abs(A) @ np.abs(g)) + entry_errors @ np.abs(g)
    gains = A @ g
    if np.isinf(room).any():
        return np.zeros(len(alpha), bool)
    most = np.maximum((gains + errors) * room, (errors - gains) * alpha)
    others = most.sum() * (1 + gamma(len(most))) - most
    return np.asarray((gains - errors) * alpha * (1 - 8 * EPS) > others)


def is_dual_optimum(A: RationalRows, combination: Ratios, alpha: Array, caps: Array) -> bool:
    """Whether these fractions on the tied rows are within their bounds and have a known optimum's Σαᵢaᵢ."""
    remainder = A.combine(Ratios.of(alpha)) + -combination
    return bool(((alpha >= 0) & (alpha <= caps)).all()) and not remainder.numerators.any()
