"""A program is right if its optimum is the problem's. Its solver's status is no evidence, so its answer is judged.

It is wrong if that answer fails, and either its cost is another one or it rates the problem's optimum worse.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from convexclf.analysis.verify.kernel import kernel_optimum_of, verify_kernel
from convexclf.analysis.verify.program.copied import Copied
from convexclf.analysis.verify.program.lookalikes import Lookalike, dual_lookalike, primal_lookalike
from convexclf.analysis.verify.program.readings import Reading, readings
from convexclf.analysis.verify.verdict import Verdict
from convexclf.analysis.verify.weights import judged, optimum_of
from convexclf.budget import Budget
from convexclf.certify.gate import Gate
from convexclf.certify.judgement import NOT_OPTIMAL, OPTIMAL, UNDECIDED
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.problems.penalties.penalty import soft_threshold
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solutions.intercept import hinge_intercepts
from convexclf.solutions.kernel import KernelSolution

LOOSEST = 1e-6  # A solver gets far nearer than this, and a lookalike often gets nearer than a loop's tolerance.
EXACT = 1e-9  # An answer this near needs no second look.
SAME_ALPHA = 1e-3  # Of the largest, for a likelihood.
WORSE = 1e-7  # The share of its cost by which the program must prefer its own answer.


def verify_program(
    problem: Problem | KernelSVM, stated: cp.Problem, w: Any, b: Any, tol: float, solution: Any
) -> Verdict:
    program = Copied.of(stated, w, b, Budget.of(problem))
    ways = readings(problem, program)
    optimum: Any = (
        kernel_optimum_of(problem, solution) if isinstance(problem, KernelSVM) else optimum_of(problem, solution)
    )
    tol = min(tol, LOOSEST)
    status = program.solve()
    is_solved = status in cp.settings.SOLUTION_PRESENT
    least = float(program.cost.value) if is_solved else np.nan
    answers = [np.array(way.point.value) if is_solved else np.zeros(way.point.shape) for way in ways]
    verdicts = [_judged(optimum, way, answer, tol) for way, answer in zip(ways, answers, strict=True)]
    order = sorted(
        range(len(ways)), key=lambda k: (not verdicts[k].ok, np.nan_to_num(verdicts[k].suboptimality, nan=np.inf))
    )
    if is_solved and verdicts[order[0]].ok and verdicts[order[0]].suboptimality <= EXACT:
        return replace(verdicts[order[0]], finding="the program's optimum is the problem's")

    size = abs(least) if is_solved and least else optimum.objective or 1.0
    for k in order[:1] if verdicts[order[0]].ok else order:
        if (
            other := (dual_lookalike if ways[k].is_dual else primal_lookalike)(optimum, program, ways[k], size)
        ) is not None:
            verdict = _judged(optimum, ways[k], other.unit * answers[k], tol)
            return _as_lookalike(verdict if is_solved else replace(verdict, outcome=NOT_OPTIMAL), other, status)
    verdict = verdicts[order[0]]
    if not is_solved:
        finding = f"the solver says that the program is {status}, and no lookalike fits its cost"
        return replace(verdict, outcome=UNDECIDED, finding=finding)
    if verdict.ok:
        return replace(verdict, finding="the program's optimum is the problem's")
    if all(_prefers_its_own(optimum, program, way, least) for way in ways):
        return replace(
            verdict, finding="the program has another optimum than the problem, and no lookalike fits its cost"
        )
    finding = "the solver's answer misses the optimum, but the program rates the optimum no worse than that answer"
    return replace(verdict, outcome=UNDECIDED, finding=finding)


def _as_lookalike(verdict: Verdict, other: Lookalike, status: str) -> Verdict:
    C = verdict.problem.C
    at_C = "" if other.is_at(C) else f"C = {other.C:.6g} in place of {C:g}"
    if not other.differences and not at_C:
        if verdict.ok:
            return replace(verdict, finding="the program's optimum is the problem's")
        if verdict.broken_constraints or (verdict.violated is not None and len(verdict.violated)):
            return replace(verdict, finding="the program has the problem's objective, but lacks a constraint")
        if status == cp.OPTIMAL and verdict.suboptimality > 100 * verdict.tol:
            return replace(verdict, finding="the program has the problem's objective, but other constraints")
        return replace(
            verdict,
            outcome=UNDECIDED,
            finding=f"the program has the problem's objective, but is {status} off its optimum",
        )
    finding = f"the program is the same problem at another C: it has {at_C}"
    if other.differences:
        finding = f"the program is another problem: it has {'; and '.join(filter(None, [*other.differences, at_C]))}"
    if status not in cp.settings.SOLUTION_PRESENT:
        finding += f". The solver says that it is {status}"
    elif verdict.ok and verdict.suboptimality <= EXACT * 10:
        finding += ". On these rows it has the same optimum"
    else:
        verdict = replace(verdict, outcome=NOT_OPTIMAL)
    return replace(verdict, finding=finding, agrees_at_C=None if other.differences else other.C)


def _prefers_its_own(optimum: Any, program: Copied, way: Reading, least: float) -> bool:
    ours = optimum.alpha if way.is_dual else optimum.problem.join(optimum.w, optimum.b)
    if (
        np.shape(ours) != way.point.shape
        or program.near(way.point, ours if ours.any() else ours + EXACT, np.inf) is None
    ):
        return True
    if np.linalg.norm((nearest := way.point.value) - ours) > SAME_ALPHA * np.linalg.norm(ours):
        return True
    is_solved = program.solve(fixed=(way.point == nearest,)) == cp.OPTIMAL
    return is_solved and float(program.cost.value) > least + WORSE * abs(least)


def _judged(optimum: Any, way: Reading, answer: Array, tol: float) -> Verdict:
    problem = optimum.problem
    if isinstance(optimum, KernelSolution):
        return replace(_of_kernel(optimum, answer, tol), layout=way.words)
    if way.is_dual:
        return _of_dual(optimum, answer, tol, way.words)
    verdict = judged(problem, answer, tol, optimum, way.words)
    if (
        problem.is_hard
        and not verdict.ok
        and (least := problem.least_margin(problem.margins(*problem.split(answer)))) > 0
    ):
        rescaled = judged(problem, answer / least, tol, optimum, f"{way.words}, over the least margin, {least:.6g}")
        return rescaled if rescaled.ok else verdict
    return verdict if problem.has_intercept or not answer[..., -1].any() else replace(verdict, outcome=NOT_OPTIMAL)


def _of_dual(optimum: Any, alpha: Array, tol: float, words: str) -> Verdict:
    """Multipliers are optimal if they certify the optimum. The weights that they stand for are only reported."""
    problem = optimum.problem
    loss = problem.loss_function
    penalty = problem.penalty_function
    theta = problem.join(optimum.w, optimum.b)
    if not loss.has_slack:
        ours = problem.dual_weights(problem.margins(optimum.w, optimum.b))
        duals = alpha
        miss = tol * (np.abs(alpha - ours).max() / np.abs(ours).max() / SAME_ALPHA) ** 2
    else:
        ours = problem.duals(optimum.margins, optimum.alpha)
        duals = problem.duals(optimum.margins, alpha)
        outside = np.abs(alpha - loss.allowed(alpha, problem.caps)).sum() / (np.abs(alpha).sum() or 1.0)
        miss = outside + Gate(problem).certify(replace(optimum.candidate, alpha=alpha), True).relative_gap
    if penalty.strong_convexity:
        pull = penalty.gradient(theta) + problem.combine(duals - ours)
        theta[..., :-1] = soft_threshold(pull, penalty.l1)[..., :-1] / penalty.ridge[:-1]
    verdict = judged(problem, theta, tol, optimum, words)
    return replace(verdict, outcome=OPTIMAL if miss <= tol else NOT_OPTIMAL, suboptimality=float(miss))


def _of_kernel(optimum: KernelSolution, alpha: Array, tol: float) -> Verdict:
    """By the dual objective, where α meets the dual's constraints."""
    problem = optimum.problem
    beta = alpha * problem.signs
    scores = problem.gram().times(np.arange(len(beta)), beta)
    b = np.mean(hinge_intercepts(problem.signs - scores, problem.signs, problem.sample_weight))
    outside = np.abs(alpha - np.clip(alpha, 0, problem.caps)).sum() + abs(beta.sum())
    miss = abs(1 - (alpha.sum() - beta @ scores / 2) / optimum.objective) + outside / (np.abs(alpha).sum() or 1.0)
    verdict = verify_kernel(problem, np.abs(alpha), optimum.b if problem.is_hard else b, tol, optimum)
    return replace(verdict, outcome=OPTIMAL if miss <= tol else NOT_OPTIMAL, suboptimality=float(miss))
