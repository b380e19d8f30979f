"""`verify`: how far some weights are from the certified optimum."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from convexclf.certify.judgement import ALARM, NOT_OPTIMAL, OPTIMAL, UNDECIDED, Judgement, lower_bound
from convexclf.certify.objective import evaluate
from convexclf.certify.solution import Solution
from convexclf.errors import InputError, listed
from convexclf.io.numbers import positive
from convexclf.problems.classifier import decide
from convexclf.problems.problem import Problem, check_problem
from convexclf.results import Record
from convexclf.rows import Array
from convexclf.rows.matrices import per_row
from convexclf.solvers.solve import solve

ON_MARGIN = 1e-9  # The optimum is polished to rounding, so its margin rows are this near 1.
CLEARLY = 0.01  # A candidate is approximate: only a row this far across its margin counts as missed or added.

HEADLINES = {OPTIMAL: "optimal", NOT_OPTIMAL: "NOT optimal", UNDECIDED: "UNDECIDED", ALARM: "ALARM, no verdict"}


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Record):
    outcome: str
    """"optimal" or "not optimal"; "undecided" if `tol` is finer than rounding and the certificate's gap can tell; or
    "alarm" if the weights meet every constraint and still beat the certified bound."""
    suboptimality: float
    """(objective − optimum) / optimum, rounded up by the certificate's gap. It is negative below the bound."""
    distance: float
    """‖w − w*‖ / ‖w*‖, or ‖w‖ where w* = 0. Directions that collinear columns leave open do not count."""
    angle: float
    """Between w and w*, in degrees; NaN if either is zero."""
    changed_predictions: int
    """Training rows whose predicted class differs from the optimum's."""
    objective: float
    penalty: float
    """The part of `objective` that is the penalty."""
    optimum: float
    tol: float
    missed_support: Array | None
    """For an SVM: the optimum's support vectors that lie clearly outside the candidate's margin."""
    added_support: Array | None
    """For an SVM: other rows that lie clearly inside it."""
    violated: Array | None
    """For the hard margin: the rows with m < 1 − tol."""
    broken_constraints: tuple[str, ...]
    problem: Problem
    solution: Solution

    _omitted = ("solution",)
    _derived = ("ok", "your_objective", "your_loss")

    @property
    def ok(self) -> bool:
        return self.outcome == OPTIMAL

    def __bool__(self) -> bool:
        return self.ok

    @property
    def your_objective(self) -> float:
        """The objective at these weights in the units of the problem's `Convention`."""
        return self.problem.scale * self.objective

    @property
    def your_loss(self) -> float:
        """The part of that which is not the penalty. It is what a loop prints if its optimiser adds the penalty."""
        return self.problem.scale * (self.objective - self.penalty)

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
        if self.outcome == UNDECIDED:
            return "rounding and the certificate's gap leave it open at this tolerance: give a larger tol"
        if self.suboptimality < 0:
            return "the objective is below the optimum only because a constraint is broken"
        return None

    def summary(self) -> str:
        lines = [
            f"{HEADLINES[self.outcome]} to tol={self.tol:g} for {self.problem.statement}; {self.problem.orientation}",
            f"suboptimality {self.suboptimality:.2e}, distance {self.distance:.2e}, angle {self.angle:.3g}°, "
            f"{self.changed_predictions:,} predictions changed",
        ]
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


def verify(problem: Problem, w: Any, b: Any = 0.0, *, tol: float = 1e-3, solution: Solution | None = None) -> Verdict:
    """Judge the weights, as given, by their objective, so that any optimal b passes.

    `w` may also be a Series or frame whose entries are named after the features, a PyTorch module or `state_dict`, a
    fitted scikit-learn or statsmodels model, or the path of a file of weights. Pass `solution` to reuse one optimum.
    """
    check_problem(problem)
    tol = positive("tol", tol)
    w, b = problem.normalise(*problem.read_weights(w, b))
    solution = optimum_of(problem, solution)
    found = evaluate(problem, w, b)
    with np.errstate(all="ignore"):  # Weights that overflow get an infinite objective.
        judgement = Judgement.of(solution, w, b, found, tol)
        penalty = problem.penalty_value(w, b)
    margins = problem.loss_function.lead(found.margins)
    used = problem.sample_weight > 0
    given = problem.constraints
    broken = [problem.describe_constraint(row) for row in judgement.broken] if given else []
    is_support = solution.margins <= 1 + ON_MARGIN
    is_svm = problem.loss_function.has_slack
    changed = decide(per_row(problem.signs, found.margins) * found.margins) != decide(
        problem.scores(solution.w, solution.b)
    )
    return Verdict(
        outcome=judgement.outcome,
        suboptimality=float(suboptimality(solution, judgement.objective)),
        distance=distance(solution, w),
        angle=angle(solution, w),
        changed_predictions=int(np.count_nonzero(changed & used)),
        objective=found.objective,
        penalty=penalty,
        optimum=solution.objective,
        tol=tol,
        missed_support=np.flatnonzero(used & is_support & (margins > 1 + CLEARLY)) if is_svm else None,
        added_support=np.flatnonzero(used & ~is_support & (margins < 1 - CLEARLY)) if is_svm else None,
        violated=judgement.violated if problem.is_hard else None,
        broken_constraints=tuple(broken),
        problem=problem,
        solution=solution,
    )


def optimum_of(problem: Problem, solution: Solution | None) -> Solution:
    """The given solution if it is this problem's, or a fresh one."""
    if solution is None:
        return solve(problem)
    if not isinstance(solution, Solution) or not problem.same_as(solution.problem):
        raise InputError(
            "solution is not a Solution, or belongs to another problem: pass solve(problem), or leave it out"
        )
    return solution if problem.convention == solution.problem.convention else replace(solution, problem=problem)


def suboptimality(solution: Solution, objective: Any) -> Any:
    """Measured from the certified lower bound, so it is never too small. It is never clamped at zero either."""
    floor = lower_bound(solution)
    return (objective - floor) / floor


def distance(solution: Solution, w: Array) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        w, optimum = _identified_parts(solution, w)
        return float(np.linalg.norm(w - optimum) / (np.linalg.norm(optimum) or 1.0))


def angle(solution: Solution, w: Array) -> float:
    return angle_between(*_identified_parts(solution, w))


def _identified_parts(solution: Solution, w: Array) -> tuple[Array, Array]:
    """w and w* without what collinear columns leave open, such as the weight of a column of ones beside b."""
    if (flat := solution.flat_directions) is None:
        return w, solution.w
    return w - w @ flat @ flat.T, solution.w - solution.w @ flat @ flat.T


def angle_between(first: Array, second: Array) -> float:
    """In degrees, by Kahan's formula, which unlike the arc cosine keeps small angles. NaN if either is zero."""
    if not (first.any() and second.any()):
        return np.nan
    u, v = (x / np.abs(x).max() for x in (first, second))
    u = u / np.linalg.norm(u)
    v = v / np.linalg.norm(v)
    return float(np.degrees(2 * np.arctan2(np.linalg.norm(u - v), np.linalg.norm(u + v))))
