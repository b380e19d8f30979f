"""What is known after some attempts at an optimum, of a linear problem or a kernel's."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from convexclf.budget import Budget
from convexclf.errors import Stuck, UncertifiedError
from convexclf.memory import TooLarge
from convexclf.rows import Array
from convexclf.solvers.active_set.pivoting import Infeasible

Passed = TypeVar("Passed")


class Failed(NamedTuple):
    """A candidate that the gate did not pass."""

    candidate: Any
    gap: float
    relative_gap: float


@dataclass
class Search(Generic[Passed]):
    budget: Budget
    is_named: bool
    """Whether the user named the method, so that its lack of memory is the answer."""
    best: Failed | None = None
    reasons: list[str] = field(default_factory=list)
    ray: Array | None = None
    """The rows' weights along which the last attempt found the dual unbounded."""

    def attempt(self, judged: Iterator[Passed | Failed]) -> Passed | None:
        """The first of one method's candidates that passed."""
        self.ray = None
        try:
            for each in judged:
                if not isinstance(each, Failed):
                    return each
                if self.best is None or each.relative_gap < self.best.relative_gap:
                    self.best = each
        except Stuck as stuck:
            self.reasons.append(str(stuck))
            self.ray = stuck.weights if isinstance(stuck, Infeasible) else None
        except np.linalg.LinAlgError:
            self.reasons.append("a factorisation failed")
        except (TooLarge, MemoryError) as error:
            if self.is_named:
                raise
            self.reasons.append(error.fault if isinstance(error, TooLarge) else "one of the methods ran out of memory")
        return None

    def refusal(self, advice: str) -> UncertifiedError:
        candidate, gap, relative_gap = self.best or Failed(None, np.inf, np.inf)
        outcome = "; ".join(dict.fromkeys(self.reasons)) or "no finite gap"
        if self.budget.is_out_of_time:
            advice = self.budget.about_time
            outcome = "no method finished"
        if relative_gap < np.inf:
            outcome = f"the best relative gap was {relative_gap:.1e}"
        return UncertifiedError(
            f"no answer could be certified ({outcome})", advice=advice, candidate=candidate, gap=gap
        )
