"""`verify`: how far some weights are from the certified optimum."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.data.records import Record
from convexclf.data.rows import Array
from convexclf.errors import InputError, listed
from convexclf.exact.solution import Solution
from convexclf.exact.solve import solve
from convexclf.problems.classifier import decide
from convexclf.problems.losses import per_row
from convexclf.problems.problem import Problem, check_problem, positive

ON_MARGIN = 1e-9  # The optimum is polished to rounding, so its margin rows are this near 1.
CLEARLY = 0.01  # A candidate is approximate: only a row this far across its margin counts as missed or added.


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Record):
    ok: bool
    suboptimality: float
    """(objective − optimum) / optimum, rounded up by the certificate's gap."""
    distance: float
    """‖w − w*‖ / ‖w*‖, or ‖w‖ where w* = 0."""
    angle: float
    """Between w and w*, in degrees; NaN if either is zero."""
    changed_predictions: int
    """Training rows whose predicted class differs from the optimum's."""
    objective: float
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

    def __bool__(self) -> bool:
        return self.ok

    def summary(self) -> str:
        lines = [
            f"{'optimal' if self.ok else 'NOT optimal'} to tol={self.tol:g} for {self.problem.statement}",
            f"suboptimality {self.suboptimality:.2e}, distance {self.distance:.2e}, angle {self.angle:.3g}°, "
            f"{self.changed_predictions:,} predictions changed",
        ]
        if self.missed_support is not None and self.added_support is not None:
            lines.append(f"support vectors: {len(self.missed_support):,} missed, {len(self.added_support):,} added")
        if self.violated is not None and len(self.violated):
            lines.append(f"the margin constraint is violated at rows {listed(self.violated)}")
        return "\n".join(lines + [f"breaks {listed(self.broken_constraints)}"] * bool(self.broken_constraints))


def verify(problem: Problem, w: Any, b: Any = 0.0, *, tol: float = 1e-3, solution: Solution | None = None) -> Verdict:
    """Judge weights by their objective, so that any optimal b passes. Pass `solution` to reuse one optimum."""
    check_problem(problem)
    tol, (w, b) = positive("tol", tol), problem.normalise(*problem.read_weights(w, b))
    solution = optimum_of(problem, solution)
    with np.errstate(over="ignore", invalid="ignore"):
        margins = problem.margins(w, b)
        objective = problem.objective_at(w, b, margins)
    used, violated, broken = problem.sample_weight > 0, None, broken_constraints(problem, w, tol)
    if problem.is_hard:  # Too short a w is charged for by its violations, and too long a one by its length.
        objective = max(objective, problem.penalty_value(w, b))
        violated = np.flatnonzero(used & (margins < 1 - tol))
    gap = float(np.nan_to_num(suboptimality(solution, objective), nan=np.inf, posinf=np.inf))
    is_support = solution.margins <= 1 + ON_MARGIN
    is_svm = not problem.row_loss.is_likelihood
    changed = decide(per_row(problem.signs, margins) * margins) != decide(problem.X @ solution.w.T + solution.b)
    return Verdict(
        ok=gap <= tol and not broken and (violated is None or not len(violated)),
        suboptimality=gap,
        distance=distance(solution, w),
        angle=angle(solution, w),
        changed_predictions=int(np.count_nonzero(changed & used)),
        objective=objective,
        optimum=solution.objective,
        tol=tol,
        missed_support=np.flatnonzero(used & is_support & (margins > 1 + CLEARLY)) if is_svm else None,
        added_support=np.flatnonzero(used & ~is_support & (margins < 1 - CLEARLY)) if is_svm else None,
        violated=violated,
        broken_constraints=tuple(broken),
        problem=problem,
        solution=solution,
    )


def broken_constraints(problem: Problem, w: Array, tol: float) -> list[str]:
    """Those that w misses by more than `tol` of their terms, or of weights that would move a score by 1."""
    if (given := problem.constraints) is None:
        return []
    sizes = abs(given.matrix) @ np.maximum(np.abs(w), 1 / np.maximum(problem.data.column_sizes, 1)) + np.abs(
        given.targets
    )
    return [given.describe(row, problem.data.features) for row in np.flatnonzero(given.violations(w) > tol * sizes)]


def optimum_of(problem: Problem, solution: Solution | None) -> Solution:
    """The given solution if it is this problem's, or a fresh one."""
    if solution is None:
        return solve(problem)
    if not isinstance(solution, Solution) or not problem.same_as(solution.problem):
        raise InputError(
            "solution is not a Solution, or belongs to another problem: pass solve(problem), or leave it out"
        )
    return solution


def suboptimality(solution: Solution, objective: Any) -> Any:
    """Measured from the certified lower bound, so it is never too small."""
    floor = solution.objective - solution.gap
    return np.maximum(objective - floor, 0) / floor


def distance(solution: Solution, w: Array) -> float:
    with np.errstate(over="ignore"):
        return float(np.linalg.norm(w - solution.w) / (np.linalg.norm(solution.w) or 1.0))


def angle(solution: Solution, w: Array) -> float:
    """By Kahan's formula, which unlike the arc cosine keeps small angles."""
    if not (w.any() and solution.w.any()):
        return np.nan
    u, v = (x / np.abs(x).max() for x in (w, solution.w))
    u, v = u / np.linalg.norm(u), v / np.linalg.norm(v)
    return float(np.degrees(2 * np.arctan2(np.linalg.norm(u - v), np.linalg.norm(u + v))))
