"""How far some weights are from the certified optimum."""

from dataclasses import replace
from typing import Any

import numpy as np

from convexclf.analysis.verify.verdict import Verdict, support_changes
from convexclf.certify.judgement import Judgement, baseline, lower_bound
from convexclf.certify.objective import evaluate
from convexclf.errors import InputError
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.rows.matrices import per_row
from convexclf.solutions.classifier import decide
from convexclf.solutions.solution import Solution
from convexclf.solvers.solve import solve


def judged(problem: Problem, theta: Array, tol: float, solution: Solution, layout: str | None = None) -> Verdict:
    """The verdict on w and b as they stand in θ."""
    w, b = problem.normalise(*problem.split(theta))
    found = evaluate(problem.terms, w, b)
    with np.errstate(all="ignore"):  # Weights that overflow get an infinite objective.
        judgement = Judgement.of(solution, w, b, found, tol)
        penalty = problem.penalty_value(w, b)
    margins = problem.loss_function.lead(found.margins)
    used = problem.sample_weight > 0
    given = problem.constraints
    broken = [problem.describe_constraint(row) for row in judgement.broken] if given else []
    is_svm = problem.loss_function.has_slack
    unattacked = found.margins if problem.adversary is None else found.margins + problem.adversary.harm(w)
    changed = decide(per_row(problem.signs, unattacked) * unattacked) != decide(problem.scores(solution.w, solution.b))
    missed, added = support_changes(solution.margins, margins, used) if is_svm else (None, None)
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
        missed_support=missed,
        added_support=added,
        violated=judgement.violated if problem.is_hard_row.any() else None,
        broken_constraints=tuple(broken),
        problem=problem,
        solution=solution,
        layout=layout,
    )


def optimum_of(problem: Problem, solution: Solution | None) -> Solution:
    """The given solution if it is this problem's, or a fresh one."""
    if solution is None:
        return solve(problem)
    if not isinstance(solution, Solution) or not problem.same_as(solution.problem):
        raise InputError(
            "solution is not a Solution, or belongs to another problem: pass solve(problem), or leave it out"
        )
    if solution.problem.data.watch is not problem.data.watch:
        solution.problem.data.check_unchanged()
    return solution if problem.convention == solution.problem.convention else replace(solution, problem=problem)


def suboptimality(solution: Solution, objective: Any) -> Any:
    """Measured from the certified lower bound, so it is never too small. It is never clamped at zero either."""
    floor = lower_bound(solution)
    return (objective - floor) / (floor + baseline(solution))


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
