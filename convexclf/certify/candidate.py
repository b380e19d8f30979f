"""What a route to the optimum hands on, and how it gives up."""

from dataclasses import dataclass
from typing import Any

from convexclf.rows.matrices import Array


class Stuck(Exception):
    """A route gives up. `solve` tries the next one."""


@dataclass(frozen=True)
class Candidate:
    """A guess in the user's units. Nothing about it is trusted."""

    w: Array
    b: Any
    alpha: Array | None = None
    prices: Array | None = None
    """One multiplier per row of the problem's constraints."""
    alpha_tail: Array | None = None
    """For the hinge, what α's floats leave out."""
