"""What passes the gate: objective − gap ≤ optimum ≤ objective + gap."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from convexclf.certify.face import multiplier_ranges
from convexclf.certify.inference import coefficient_frame
from convexclf.errors import listed
from convexclf.markup import Cells
from convexclf.problems.classifier import Classifier
from convexclf.problems.problem import Problem
from convexclf.results import short
from convexclf.rows import Array


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Classifier):
    """The optimum of `problem` is within `gap` of `objective`, and above it only by rounding.

    Fields that do not apply to the problem are None.
    """

    problem: Problem
    objective: float
    gap: float
    w_error: float
    """A bound on ‖w − w*‖. It is infinite where some weight has no ridge, so that w* need not be unique."""
    b_interval: tuple[Any, Any] | None
    """All optimal intercepts; `b` is their middle. None for a multi-class SVM's free b, which is one optimal choice."""
    alpha: Array
    """Each row's multiplier, in [0, Csᵢ], and for a multi-class SVM one per row and rival class. For a likelihood,
    Csᵢ times the target of the row's class minus its fitted probability."""
    margins: Array
    """yᵢ(w·xᵢ + b); with more classes, the true class's score minus the best other."""
    method: str
    standard_errors: Array | None
    """For an unconstrained MLE: of w, then b. NaN where collinearity leaves a coefficient open."""
    collinear: tuple[str, ...]
    """The unpenalised columns whose coefficients are not unique."""
    flat_directions: Array | None
    """With those, orthonormal columns that span the changes in one class's w which some b makes up for."""
    degrees_of_freedom: int | None
    """For an unconstrained MLE, how many independent coefficients it fits."""
    multipliers: Array | None
    """One per row of ``problem.constraints``; `shadow_prices` groups them as they were given."""

    _omitted = ("names", "is_likelihood", "encoding", "has_offset", "flat_directions", "multipliers")
    _derived = (
        "features",
        "rows",
        "your_objective",
        "your_loss",
        "slack",
        "margin_width",
        "log_likelihood",
        "aic",
        "shadow_prices",
        "shadow_price_range",
    )

    @property
    def features(self) -> tuple[str, ...]:
        return self.problem.data.features

    @property
    def rows(self) -> int:
        return len(self.margins)

    @property
    def your_objective(self) -> float:
        """The optimum in the units of the problem's `Convention`, or `objective` if it has none."""
        return self.problem.scale * self.objective

    @property
    def your_loss(self) -> float:
        """The part of that which is not the penalty. It is what a loop prints if its optimiser adds the penalty."""
        return self.problem.scale * (self.objective - self.problem.penalty_value(self.w, self.b))

    @property
    def slack(self) -> Array:
        """ξᵢ = max(0, 1 − mᵢ). Divide by ‖w‖ for a distance."""
        return np.asarray(np.maximum(1 - self.margins, 0))

    @property
    def margin_width(self) -> float:
        """2/‖w‖."""
        norm = float(np.linalg.norm(self.w))
        return 2 / norm if norm else np.inf

    @property
    def log_likelihood(self) -> float | None:
        if not self.is_likelihood:
            return None
        problem = self.problem
        return -float(problem.sample_weight @ problem.loss_function.value(problem.margins(self.w, self.b)))

    @property
    def aic(self) -> float | None:
        """Akaike's criterion for an unconstrained MLE: twice its degrees of freedom minus its log-likelihood.

        For binomial counts that is the likelihood of the single trials, which has no binomial coefficients.
        """
        if self.degrees_of_freedom is None:
            return None
        return 2 * (self.degrees_of_freedom + self.objective)

    def to_frame(self) -> Any:
        """A pandas frame with a row per coefficient, by name, the intercept last; with more classes, per class too.

        It has the column `coef`. For an unconstrained MLE it also has `std_err`, `z`, `p_value`, the 95% Wald interval
        `ci_low` to `ci_high`, and `odds_ratio`. A softmax MLE's first class is fixed at zero, and is left out.
        """
        return coefficient_frame(self.problem, self.problem.join(self.w, self.b), self.standard_errors)

    @property
    def shadow_prices(self) -> tuple[Array, ...] | None:
        """Per constraint given and per row of it, a multiplier: a subgradient of the optimum in the active bound.

        It is the derivative unless the optimum has a kink there, which `shadow_price_range` shows.
        """
        given = self.problem.constraints
        return None if given is None or self.multipliers is None else given.prices(self.multipliers)

    @cached_property
    def multiplier_range(self) -> Array | None:
        """The least and the greatest of each of `multipliers` over all dual optima."""
        given = self.problem.constraints
        if given is None or self.multipliers is None:
            return None
        ranges = multiplier_ranges(self.problem, self.w, self.b, self.alpha, self.multipliers)
        ranges.flags.writeable = False
        return ranges

    @property
    def shadow_price_range(self) -> tuple[Array, ...] | None:
        """Per constraint given, an array with two columns: each row's least and greatest shadow price.

        These are the optimum's derivatives as the active bound falls and as it rises. One is infinite where moving the
        bound that way leaves no feasible w, and NaN where it could not be settled.
        """
        given = self.problem.constraints
        if given is None or self.multiplier_range is None:
            return None
        least, greatest = (given.prices(ends) for ends in self.multiplier_range.T)
        return tuple(map(np.column_stack, zip(least, greatest, strict=True)))

    def _blocks(self) -> list[str | Cells]:
        if self.standard_errors is None:
            return super()._blocks()
        frame = self.to_frame()
        names = [name if isinstance(name, str) else ": ".join(map(str, name)) for name in frame.index]
        lines = [[name, *(f"{value:.5g}" for value in row)] for name, row in zip(names, frame.to_numpy(), strict=True)]
        return [self.summary(), Cells([["feature", *frame.columns], *lines])]

    def summary(self) -> str:
        low, high = self.b_interval or (0, 0)
        lines = [
            self.problem.summary(),
            f"objective {self.objective:.15g}, certified gap {self.gap:.1e}",
            *self.problem.in_your_units(self.objective),
            f"w = {short(self.w)}",
            f"b = {short(self.b)}" + (f" (any b in [{short(low)}, {short(high)}])" if np.any(low != high) else ""),
            *([f"collinear, so not unique: {listed(self.collinear)}"] if self.collinear else []),
            f"method: {self.method}",
        ]
        return "\n".join(lines)
