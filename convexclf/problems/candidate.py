"""What a certificate is given, and what it gives back: objective − gap ≤ optimum ≤ objective + gap."""

from dataclasses import dataclass
from typing import Any

from convexclf.rows import Array


@dataclass(frozen=True)
class Candidate:
    """A guess in the user's units. Nothing about it is trusted."""

    w: Array
    b: Any
    alpha: Array | None = None
    """An SVM's multipliers: per row, or with more classes per row and rival. A likelihood may give its dual weights."""
    prices: Array | None = None
    """One multiplier per row of the problem's constraints."""
    alpha_tail: Array | None = None
    """For the hinge, what α's floats leave out."""


@dataclass(frozen=True)
class Certificate:
    objective: float
    gap: float
    w_error: float
    """A bound on ‖w − w*‖."""
    margins: Array
    alpha: Array
