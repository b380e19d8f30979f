"""A problem's terms together."""

from typing import NamedTuple, Protocol

import numpy as np

from convexclf.problems.operator import Pull
from convexclf.problems.penalties.penalty import PenaltyGap
from convexclf.problems.terms.adversary import Adversary
from convexclf.problems.terms.base import Term
from convexclf.problems.terms.losses import Losses
from convexclf.rows import Array


class Closing(Protocol):
    """The term that takes up the others' pull: a `Penalty`, or the squared norm in a kernel's space."""

    @property
    def strong_convexity(self) -> float: ...

    @property
    def is_free(self) -> Array: ...

    def bounded_value(self, theta: Array, stretch: float = 1.0) -> tuple[float, float]: ...

    def gap(self, theta: Array, pull: Pull, is_open: Array, reach: Array) -> PenaltyGap: ...

    def at_their_bound(self, pull: Pull, harmless: float = 0.0) -> Array: ...


class Terms(NamedTuple):
    losses: Losses
    others: tuple[Term, ...]
    penalty: Closing
    adversary: Adversary | None = None

    @property
    def with_multipliers(self) -> tuple[Term, ...]:
        return (self.losses, *self.others)

    def reach(self, features: int) -> Array:
        """A bound on the size of each weight and of b, which is infinite unless some term sets one."""
        on_w = np.min([np.broadcast_to(term.reach, features) for term in self.with_multipliers], axis=0)
        return np.append(on_w, np.inf)
