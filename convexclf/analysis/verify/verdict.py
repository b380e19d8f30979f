"""`Verdict`: how far a classifier is from the certified optimum."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.certify.judgement import ALARM, NOT_OPTIMAL, OPTIMAL, UNDECIDED
from convexclf.errors import listed
from convexclf.results import Judged, Record
from convexclf.rows import Array

ON_MARGIN = 1e-9  # The optimum is polished to rounding, so its margin rows are this near 1.
CLEARLY = 0.01  # A candidate is approximate: only a row this far across its margin counts as missed or added.

# The outcomes of a check of code, beside UNDECIDED.
RIGHT = "right"
WRONG = "wrong"

HEADLINES = {OPTIMAL: "optimal", NOT_OPTIMAL: "NOT optimal", UNDECIDED: "UNDECIDED", ALARM: "ALARM, no verdict"}


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Judged, Record):
    """The judgement of some weights, as `verify` returns it. It is true only if they are optimal.

    Attributes:
        outcome: "optimal" or "not optimal". It is "undecided" if `tol` is finer than rounding and the certificate's gap
            can tell, and "alarm" if the weights meet every constraint and still beat the certified bound.
        suboptimality: (objective − optimum)/optimum, rounded up by the certificate's gap. It is negative below the
            bound.
        distance: The distance from the optimum's weights over their length, or ‖w‖ if those are zero. Directions that
            collinear columns leave open do not count.
        angle: The angle to the optimum's weights in degrees, or NaN if either is zero.
        changed_predictions: How many training rows get another class than the optimum gives them.
        objective: The objective at these weights.
        penalty: The part of `objective` that is the penalty.
        optimum: The certified optimum.
        missed_support: For an SVM, the optimum's support vectors that lie clearly outside these weights' margin.
        added_support: For an SVM, the other rows that lie clearly inside it.
        violated: For the hard margin, the rows whose margin is below 1 − tol.
        broken_constraints: The constraints that the weights break, as text.
        solution: The `Solution` or `KernelSolution` that they were judged against.
        layout: How the numbers were read, if they pass only in another layout than a row per class of w and then b.
            For a cvxpy program, it says which variables were taken for what.
        finding: For a cvxpy program, what it is, in words. For weights, a remark if all that they lack is b.
        agrees_at_C: For a cvxpy program that is the same problem at another C, that C.
    """

    outcome: str
    suboptimality: float
    distance: float
    angle: float
    changed_predictions: int
    objective: float
    penalty: float
    optimum: float
    tol: float
    missed_support: Array | None
    added_support: Array | None
    violated: Array | None
    broken_constraints: tuple[str, ...]
    problem: Any
    solution: Any
    layout: str | None = None
    finding: str | None = None
    agrees_at_C: float | None = None

    _omitted = ("solution",)
    _derived = ("ok", "your_objective", "your_loss")

    @property
    def ok(self) -> bool:
        """Whether the weights are optimal."""
        return self.outcome == OPTIMAL

    def __bool__(self) -> bool:
        return self.ok

    @property
    def your_objective(self) -> float:
        """The objective at these weights in the units of the problem's `Convention`."""
        return float(self.problem.scale * self.objective)

    @property
    def your_loss(self) -> float:
        """The part of that which is not the penalty. It is what a loop prints if its optimiser adds the penalty."""
        return float(self.problem.scale * (self.objective - self.penalty))

    @property
    def explanation(self) -> str | None:
        """What an outcome that is neither a pass nor an ordinary failure means."""
        if self.outcome == ALARM:
            cause = "a fault in convexclf, or a solution that was altered"
            if self.solution.collinear:
                cause = f"weights that fit the rounding by which the collinear {listed(self.solution.collinear)} differ"
            return (
                f"the objective {self.objective:.12g} beats the certified optimum {self.optimum:.12g}: suspect {cause}"
            )
        if self.finding is not None:
            return None
        if self.outcome == UNDECIDED:
            return "rounding and the certificate's gap leave it open at this tolerance: give a larger tol"
        if self.suboptimality < 0:
            return "the objective is below the optimum only because a constraint is broken"
        return None

    def gist(self) -> str:
        figures = f"the objective is {self.your_objective:.6g} and the optimum {self.problem.scale * self.optimum:.6g}"
        broken = f", and the weights break {listed(self.broken_constraints, 2)}" if self.broken_constraints else ""
        excess = f"the suboptimality is {self.suboptimality:.2g} at tol={self.tol:g}"
        return f"{HEADLINES[self.outcome]}: {figures}, so {excess}{broken}"

    def summary(self) -> str:
        lines = [
            f"{HEADLINES[self.outcome]} to tol={self.tol:g} for {self.problem.statement}; {self.problem.orientation}",
            f"suboptimality {self.suboptimality:.2e}, distance {self.distance:.2e}, angle {self.angle:.3g}°, "
            f"{self.changed_predictions:,} predictions changed",
        ]
        lines += filter(None, [self.finding, about_layout(self.layout)])
        lines += self.problem.in_your_units(self.optimum, self.objective)
        if self.problem.convention is not None and self.problem.is_penalised:
            lines.append(f"without the penalty, those are {self.your_loss:.10g} and {self.solution.your_loss:.10g}")
        if self.explanation:
            lines.append(self.explanation)
        if self.missed_support is not None and self.added_support is not None:
            lines.append(f"support vectors: {len(self.missed_support):,} missed, {len(self.added_support):,} added")
        if self.violated is not None and len(self.violated):
            lines.append(f"the margin constraint is violated at rows {listed(self.violated)}")
        if self.broken_constraints:
            lines.append(f"breaks {listed(self.broken_constraints)}")
        return "\n".join(lines)


def about_layout(layout: str | None) -> str | None:
    return layout and f"read in the layout where {layout}"


def support_changes(optimal: Array, margins: Array, used: Array) -> tuple[Array, Array]:
    """The optimum's support vectors that these margins leave outside, and the other rows that they put inside."""
    is_support = optimal <= 1 + ON_MARGIN
    return (
        np.flatnonzero(used & is_support & (margins > 1 + CLEARLY)),
        np.flatnonzero(used & ~is_support & (margins < 1 - CLEARLY)),
    )
