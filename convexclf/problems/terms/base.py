"""What a term f(Aθ) says about itself.

For multipliers u, its *Fenchel–Young gap* is f(Aθ) + f*(−u) + u·Aθ. That is never negative, and it is zero exactly when
−u is a slope of f at Aθ. If the terms' pulls Aᵀu add up to zero, the sum of their gaps is the duality gap.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from convexclf.problems.candidate import Candidate
from convexclf.problems.operator import Precision, Pull
from convexclf.rows import EPS, Array
from convexclf.rows.rounding import Bounded

FEASIBLE = 256 * EPS  # Floats rarely satisfy an equality, so a constraint may be off by this share of its terms.


class Value(NamedTuple):
    """A term at a point. A constraint's total is zero, and its error is infinite if it is broken."""

    total: float
    error: float
    """What the rounding of Aθ can do to the total, and to the gap."""
    excess: Bounded
    """Aθ, minus the level from which the term measures it."""
    slopes: Any = None
    """The multipliers that belong to this point, if the term has worked them out."""


class Charge(NamedTuple):
    """A term's part of the duality gap."""

    gap: float
    duals: tuple[Array, ...]
    """The multipliers, which the term allows, as a sum of parts. A second part holds digits that the first lacks."""
    shrink: float = 0.0
    """The share by which rounding may have left them too large."""
    unseen: float = 0.0
    """What the gap at the true Aθ may have beyond `gap`. The value's error covers it in the objective, but not in w."""
    alpha: Array | None = None
    """Its part of the multipliers that a solution reports for the rows."""


class Term(ABC):
    on_b: Any = 0.0
    """The coefficient of b in each entry of Aθ."""

    @property
    def reach(self) -> Any:
        """For each weight, a bound on its size wherever the term is finite."""
        return np.inf

    @abstractmethod
    def value(self, w: Array, b: Any, *, precise: bool) -> Value: ...

    @abstractmethod
    def charge(self, value: Value, candidate: Candidate) -> Charge:
        """An upper bound on the Fenchel–Young gap, at the candidate's multipliers or at others that the term allows."""

    @abstractmethod
    def pull(self, dual: Array, precise: Precision) -> Pull: ...
