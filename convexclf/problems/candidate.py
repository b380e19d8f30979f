"""A guess at a problem's optimum: a point, and the multipliers of its terms."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from convexclf.rows import Array


@dataclass(frozen=True)
class Candidate:
    """It is in the user's units, and nothing about it is trusted."""

    w: Array
    b: Any
    alpha: Array | None = None
    """An SVM's multipliers: per row, or with more classes per row and rival. A likelihood may give its dual weights."""
    prices: Array | None = None
    """One multiplier per row of the problem's constraints."""
    alpha_tail: Array | None = None
    """For the hinge, what α's floats leave out."""
    normals: Mapping[int, Array] = field(default_factory=dict)
    """By a ball's row of the constraints, the direction in which its price pulls. At a kink, w does not tell that."""
    attack: Array | None = None
    """Likewise for a robust margin, the part of the rows' pull that the adversary takes."""
