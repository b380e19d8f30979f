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
        )

    def C_interval(self) -> tuple[float, float]:
        parts = self.parts
        theta, shares = self.unit()
        margins = parts.problem.margins(theta[:-1], theta[-1])[parts.rows]
        # A free intercept gives each class half of the weight and a level of its own; ρ is their mean.
        groups = [parts.y > 0, parts.y < 0] if parts.problem.has_free_intercept else [parts.y != 0]
        mass = shares.sum() / len(groups)
        levels = [weighted_quantile(margins[group], parts.s[group], mass, ACCURACY * mass) for group in groups]
        low, high = np.mean(levels, axis=0)
        return float(1 / high) if high > 0 else np.inf, float(1 / low) if low > 0 else np.inf

    def fault(self) -> InputError | None:
        """Where w = 0, dividing a solver's noise by a level that is noise too gives weights that fit no C.

        Their duality gap is then at least ½‖w‖², which is otherwise far more than a solver leaves.
        """
        problem = self.parts.problem
        C = self.chosen_C()
        if 0 < C < np.inf:
            alpha = C * self.unit()[1]
            dual = alpha.sum() - np.sum((self.parts.Z.T @ alpha) ** 2) / 2
            w, b = self.weights()
            gap = problem.replace(C=C).objective(w, b) - dual
            if gap <= min(NEAR_OPTIMAL * dual, problem.penalty_value(w, b) / 2):
                return None
        advice = "its w is 0, or lost in the solver's error. Loosen the parameter"
        return InputError("the solved program stands for no C", advice=advice)

    def chosen_C(self) -> float:
        """The problem's C if the program stands for it, and otherwise the nearest that it does."""
        C = self.parts.problem.C or 1.0
        low, high = self.C_interval()
        return C if low * (1 - SAME_C) <= C <= high * (1 + SAME_C) else min(max(C, low), high)

    def weights(self) -> tuple[Array, float]:
        problem = self.parts.problem
        w, b = problem.split(self.chosen_C() * self.unit()[0])
        return w, float(np.mean(best_intercepts(problem, w))) if problem.has_free_intercept else b
