"""low ≤ the stated objective ≤ high, at any weights.

Weights that cancel on the rows, as they do on nearly collinear or distant columns, leave a plain evaluation with few
digits or none. A verdict must not rest on that.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.problems.operator import joined
from convexclf.problems.terms.total import Terms
from convexclf.rows import EPS, Array
from convexclf.rows.rounding import SUM_ERROR

SHARP = 1e-11  # A relative error above this is worth a second evaluation, in doubled precision.


@dataclass(frozen=True)
class Evaluation:
    """The objective is between `low` and `high`. Both are infinite where it overflows."""

    objective: float
    low: float
    high: float
    margins: Array


def evaluate(terms: Terms, w: Array, b: Any) -> Evaluation:
    """For the hard margin, the penalty once w and b are lengthened as far as its rows need.

    The other constraints are not checked.
    """
    with np.errstate(all="ignore"):
        plain = _evaluate(terms, w, b, precise=False)
        if plain.high - plain.low <= SHARP * plain.low:
            return plain
        precise = _evaluate(terms, w, b, precise=True)
    return precise if precise.high <= plain.high else plain


def _evaluate(terms: Terms, w: Array, b: Any, *, precise: bool) -> Evaluation:
    losses = terms.losses.value(w, b, precise=precise)
    values = [losses, *(term.value(w, b, precise=precise) for term in terms.others)]
    total = sum(value.total for value in values)
    error = losses.error + sum(value.error for value in values[1:] if value.total)
    margins = terms.losses.margins(losses)

    def with_errors(side: int) -> float:
        """With every error taken downward, left out, or taken upward."""
        violation = terms.losses.violation(losses.excess, side) * (1 + side * EPS)
        if not violation < 1:
            return np.inf
        penalty, in_penalty = terms.penalty.bounded_value(joined(w, b), 1 / (1 - violation))
        objective = penalty + total
        if not objective < np.inf:
            return np.inf
        spread = np.nan_to_num(in_penalty + error, nan=np.inf, posinf=np.inf) + SUM_ERROR * objective
        return max(float(objective + side * spread), 0.0) if side else objective

    return Evaluation(with_errors(0), with_errors(-1), with_errors(1), margins)
