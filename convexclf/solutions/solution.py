"""What passes the gate: objective − gap ≤ optimum ≤ objective + gap."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from convexclf.errors import counted, listed
from convexclf.markup import Cells
from convexclf.problems.candidate import Candidate
from convexclf.problems.problem import Problem
from convexclf.results import MOST_SHOWN, short
from convexclf.rows import Array
from convexclf.solutions.classifier import Classifier
from convexclf.solutions.face import multiplier_ranges
from convexclf.solutions.inference import coefficient_frame, log_binomial_coefficients

FEW = 8  # Features, and classes, in a summary.


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Classifier):
    """A certified optimum, as `solve` returns it. A field that does not apply to the problem is None.

    Attributes:
        w: The weights, of shape (d,), or with more classes (classes, d).
        b: The intercept, or one for each class.
        classes: The labels in order. Of two, the last is the positive class.
        problem: What was solved.
        objective: The objective at w and b.
        gap: The duality gap. The true optimum is at most this far below `objective`, and above it only by rounding.
        w_error: A bound on the distance from w to the true optimum's weights. It is infinite where those need not be
            unique.
        b_interval: The least and the greatest optimal intercept, of which `b` is the middle. It is None for a
            multi-class SVM's free b.
        alpha: Each row's Lagrange multiplier. Under the hinge it lies in [0, Csᵢ], unless the row has no slack. A
            multi-class SVM has one for each row and rival class. For a likelihood it is Csᵢ times the target of the
            row's class minus its fitted probability.
        margins: Each row's yᵢ(w·xᵢ + b). With more classes, it is the true class's score minus the best other.
        method: How the answer was found.
        standard_errors: For an MLE, those of w and then b. Under constraints they are those of the fit on the active
            face, where the constraints that bind are taken as known equalities. One is zero where those fix its
            coefficient, and NaN where collinear columns leave it open.
        collinear: The unpenalised columns whose coefficients are not unique.
        degrees_of_freedom: For an MLE, how many independent coefficients it fits, on the active face.
        multipliers: One for each row of the problem's constraints. `shadow_prices` groups them as they were given.
    """

    problem: Problem
    objective: float
    gap: float
    w_error: float
    b_interval: tuple[Any, Any] | None
    alpha: Array
    margins: Array
    method: str
    standard_errors: Array | None
    collinear: tuple[str, ...]
    flat_directions: Array | None
    """With those, orthonormal columns that span the changes in one class's w which some b makes up for."""
    degrees_of_freedom: int | None
    multipliers: Array | None
    normals: Mapping[int, Array] = field(default_factory=dict)
    attack: Array | None = None
    """These two are the rest of the dual point, as a `Candidate` has them."""

    _omitted = (
        "names",
        "is_likelihood",
        "encoding",
        "has_offset",
        "flat_directions",
        "multipliers",
        "normals",
        "attack",
    )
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
    def candidate(self) -> Candidate:
        return Candidate(self.w, self.b, self.alpha, self.multipliers, normals=self.normals, attack=self.attack)

    @property
    def features(self) -> tuple[str, ...]:
        """The features' names, in the order of w."""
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
        """For logistic regression and softmax, the weighted log-likelihood at the optimum.

        For whole binomial counts it includes the binomial coefficients, as in R and statsmodels.
        """
        if not self.is_likelihood:
            return None
        problem = self.problem
        problem.data.check_unchanged()
        losses = problem.sample_weight @ problem.loss_function.value(problem.margins(self.w, self.b))
        return log_binomial_coefficients(problem.data) - float(losses)

    @property
    def aic(self) -> float | None:
        """Akaike's criterion for an MLE: twice its degrees of freedom minus twice its log-likelihood."""
        if self.degrees_of_freedom is None:
            return None
        return 2 * (self.degrees_of_freedom + self.objective - log_binomial_coefficients(self.problem.data))

    def to_frame(self) -> Any:
        """A pandas frame with a row per coefficient, by name, the intercept last; with more classes, per class too.

        It has the column `coef`. For an MLE it also has `std_err`, `z`, `p_value`, the 95% Wald interval
        `ci_low` to `ci_high`, and `odds_ratio`. A softmax MLE's first class is fixed at zero, and is left out.
        """
        return coefficient_frame(self.problem, self.problem.join(self.w, self.b), self.standard_errors)

    @property
    def shadow_prices(self) -> tuple[Array, ...] | None:
        """Per constraint given and per row of it, a multiplier: a subgradient of the optimum in the active bound.

        It is the derivative unless the optimum has a kink there, which `shadow_price_range` shows. It is in the units
        of `objective`, so under a `Convention`, multiply it by the problem's `scale`.
        """
        given = self.problem.constraints
        return None if given is None or self.multipliers is None else given.prices(self.multipliers)

    @cached_property
    def multiplier_range(self) -> Array | None:
        """The least and the greatest of each of `multipliers` over all dual optima."""
        given = self.problem.constraints
        if given is None or self.multipliers is None:
            return None
        self.problem.data.check_unchanged()
        ranges = multiplier_ranges(self.problem, self.candidate)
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
        ranges = self.multiplier_range
        is_open = ranges[:, 0] != ranges[:, 1]
        is_shared = np.bincount(given.origins, is_open)[given.origins] > 1  # Those rows may only trade with each other.
        least, greatest = (given.prices(np.where(is_shared, np.nan, ends)) for ends in ranges.T)
        return tuple(map(np.column_stack, zip(least, greatest, strict=True)))

    @property
    def about_face(self) -> list[str]:
        """A summary's line, if there are standard errors under constraints."""
        if self.standard_errors is None or (given := self.problem.constraints) is None:
            return []
        if not (active := np.count_nonzero(given.is_active(self.w, self.b))):
            return ["standard errors and AIC: no constraint binds, so they are those of the unconstrained fit"]
        binding = counted(int(active), "constraint")
        return [
            f"standard errors and AIC are those of the fit on the active face, with {binding} held as known to bind"
        ]

    def _blocks(self) -> list[str | Cells]:
        blocks = super()._blocks()
        if self.standard_errors is not None:
            frame = self.to_frame()
            names = [name if isinstance(name, str) else ": ".join(map(str, name)) for name in frame.index]
            lines = [
                [name, *(f"{value:.5g}" for value in row)] for name, row in zip(names, frame.to_numpy(), strict=True)
            ]
            blocks = [self.summary(), Cells([["feature", *frame.columns], *lines])]
        if self.multipliers is not None:
            prices = self.multipliers[:MOST_SHOWN]
            lines = [[self.problem.describe_constraint(row), f"{price:.7g}"] for row, price in enumerate(prices)]
            blocks.append(Cells([["constraint", "shadow price"], *lines], total=len(self.multipliers)))
        return blocks

    def _named_weights(self) -> list[str]:
        def named(w: Array) -> str:
            pairs = ", ".join(f"{name}: {short(value)}" for name, value in zip(self.features[:FEW], w, strict=False))
            return f"({pairs}{f', and {len(w) - FEW:,} more in to_frame()' * (len(w) > FEW)})"

        if self.w.ndim == 1:
            return [f"w = {named(self.w)}"]
        lines = [
            f"w[{name}] = {named(w)}" for name, w in zip(self.problem.data.class_names[:FEW], self.w, strict=False)
        ]
        return lines + [f"and {len(self.w) - FEW:,} more classes"] * (len(self.w) > FEW)

    def summary(self) -> str:
        low, high = self.b_interval or (0, 0)
        lines = [
            self.problem.summary(),
            f"objective {self.objective:.15g}, certified gap {self.gap:.1e}",
            *self.problem.in_your_units(self.objective),
            *self._named_weights(),
            f"b = {short(self.b)}" + (f" (any b in [{short(low)}, {short(high)}])" if np.any(low != high) else ""),
            *([f"collinear, so not unique: {listed(self.collinear)}"] if self.collinear else []),
            *self.about_face,
            f"method: {self.method}",
        ]
        return "\n".join(lines)
