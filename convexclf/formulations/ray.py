"""From a program that fixes w/C and α/C back to the soft margin's C, w and b."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.errors import InputError
from convexclf.formulations.formulation import Formulation
from convexclf.formulations.parts import Parts
from convexclf.rows import Array
from convexclf.solutions.intercept import best_intercepts, weighted_quantile

ACCURACY = 1e-6  # Relative accuracy that a solver's unpolished answer is trusted to have.
NEAR_OPTIMAL = 0.02  # The relative duality gap within which recovered weights must be.
SAME_C = 1e-3  # The problem's own C is used when it is this close to the interval.


@dataclass(frozen=True)
class Ray:
    """The optimum at C is C times `unit()`, which gives (w, b)/C and α/C, for every C in an interval.

    The margin is then at the level ρ = 1/C of the unit scores, with weight Σα/C of the rows inside it. That level is
    a quantile, so it is an interval when no row is partly inside, as happens at small C.
    """

    parts: Parts
    unit: Callable[[], tuple[Array, Array]]
    level: Any = None
    """ρ, if it is a variable of the program."""
    mass: float = 0.0
    """νΣs, in that case."""

    def state(self, objective: Any, constraints: dict[str, Any], mathematics: tuple[str, ...]) -> Formulation:
        return Formulation.of(
            self.parts,
            objective,
            constraints,
            mathematics=mathematics,
            weights=self.weights,
            alpha=lambda: self.chosen_C() * self.unit()[1],
            C_interval=self.C_interval,
            fault=self.fault,
            level=self.level,
        )

    def C_interval(self) -> tuple[float, float]:
        parts = self.parts
        if self._is_anchored:
            C = float(1 / self.level.value) if self.level.value > 0 else np.inf
            return C, C
        theta, shares = self.unit()
        margins = parts.problem.margins(theta[:-1], theta[-1])[parts.rows]
        return interval_of_C(margins, parts.y, parts.s, shares, parts.problem.has_free_intercept)

    @property
    def _is_anchored(self) -> bool:
        """Whether a constraint would tell w from a multiple of it, or one b from another."""
        problem = self.parts.problem
        given = problem.constraints
        return problem.hard_rows is not None or (given is not None and (bool(given.targets.any()) or given.names_b))

    def fault(self) -> InputError | None:
        """Where w = 0, dividing a solver's noise by a level that is noise too gives weights that fit no C.

        Their duality gap is then at least ½‖w‖², which is otherwise far more than a solver leaves.
        """
        problem = self.parts.problem
        C = self.chosen_C()
        if 0 < C < np.inf:
            alpha = C * self.unit()[1]
            w, b = self.weights()
            dual = alpha.sum() - np.sum((self.parts.Z.T @ alpha) ** 2) / 2
            if not problem.is_plain:  # By stationarity in ρ, the other terms' gains are in ν.
                dual = C * self.mass - problem.penalty_value(w, b)
            gap = problem.replace(C=C).objective(w, b) - dual
            if gap <= min(NEAR_OPTIMAL * dual, problem.penalty_value(w, b) / 2):
                return None
        advice = "its w is 0, or lost in the solver's error. Raise ν, or lower the hulls' μ"
        return InputError("the solved program stands for no C", advice=advice)

    def chosen_C(self) -> float:
        """The problem's C if the program stands for it, and otherwise the nearest that it does."""
        return nearest_C(self.parts.problem.C or 1.0, *self.C_interval())

    def weights(self) -> tuple[Array, float]:
        problem = self.parts.problem
        w, b = problem.split(self.chosen_C() * self.unit()[0])
        return w, float(
            np.mean(best_intercepts(problem, w))
        ) if problem.has_free_intercept and not self._is_anchored else b


def interval_of_C(margins: Array, y: Array, s: Array, shares: Array, is_b_free: bool) -> tuple[float, float]:
    """From the unit margins and α/C. A free b gives each class half of the weight and a level of its own."""
    groups = [y > 0, y < 0] if is_b_free else [y != 0]
    mass = shares.sum() / len(groups)
    low, high = np.mean(
        [weighted_quantile(margins[group], s[group], mass, ACCURACY * mass) for group in groups], axis=0
    )
    return float(1 / high) if high > 0 else np.inf, float(1 / low) if low > 0 else np.inf


def nearest_C(C: float, low: float, high: float, slack: float = SAME_C) -> float:
    return C if low * (1 - slack) <= C <= high * (1 + slack) else min(max(C, low), high)
