"""A program is right if its optimum is the problem's. Its solver's status is no evidence, so its answer is judged.

It is wrong if that answer fails, and either its cost is another one or it rates the problem's optimum worse.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from convexclf.analysis.verify.kernel import kernel_optimum_of
from convexclf.analysis.verify.program.copied import Copied
from convexclf.analysis.verify.program.lookalikes import Lookalike, dual_lookalike, primal_lookalike
from convexclf.analysis.verify.program.multipliers import of_dual, of_kernel
from convexclf.analysis.verify.program.readings import Reading, readings
from convexclf.analysis.verify.verdict import Verdict
from convexclf.analysis.verify.weights import judged, optimum_of
from convexclf.budget import Budget
from convexclf.certify.judgement import NOT_OPTIMAL, UNDECIDED
from convexclf.errors import ConvexClfError
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solutions.kernel import KernelSolution
from convexclf.solvers.solve import solve

LOOSEST = 1e-6  # A solver gets far nearer than this, and a lookalike often gets nearer than a loop's tolerance.
EXACT = 1e-9  # An answer this near needs no second look.
NEAR = 1e-3  # Of its length, a point of the program that stands for the optimum.
AT_ITS_C = 1e-4  # The tolerance at a C that has only been fitted.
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
    order = sorted(range(len(ways)), key=lambda k: _rank(verdicts[k]))
    if is_solved and verdicts[order[0]].ok and verdicts[order[0]].suboptimality <= EXACT:
        return replace(verdicts[order[0]], finding="the program's optimum is the problem's")

    size = abs(least) if is_solved and least else optimum.objective or 1.0
    for k in order if verdicts[order[0]].outcome == NOT_OPTIMAL else order[:1]:
        other = (dual_lookalike if ways[k].is_dual else primal_lookalike)(optimum, program, ways[k], size)
        if other is not None and (not is_solved or _holds_at_its_C(problem, other, ways[k], answers[k])):
            verdict = _judged(optimum, ways[k], other.unit * answers[k], tol)
            return _as_lookalike(verdict if is_solved else replace(verdict, outcome=NOT_OPTIMAL), other, status)
    verdict = verdicts[order[0]]
    if not is_solved:
        finding = f"the solver says that the program is {status}, and no lookalike fits its cost"
        return replace(verdict, outcome=UNDECIDED, finding=finding)
    if verdict.ok:
        return replace(verdict, finding="the program's optimum is the problem's")
    if verdict.outcome == UNDECIDED:
        finding = "the solver's answer is too rough to certify the optimum, and nothing shows that it is wrong"
        return replace(verdict, finding=finding)
    is_below_its_accuracy = max(abs(least), optimum.objective) < LOOSEST * problem.cost.mean() < np.inf
    if not is_below_its_accuracy and all(_prefers_its_own(optimum, program, way, least) for way in ways):
        finding = "the program has another optimum than the problem, and no lookalike fits its cost"
        advice = "" if w is not None else ". If its variables mean something else, give w= and b="
        return replace(verdict, finding=finding + advice)
    finding = "the solver's answer misses the optimum, but the program rates the optimum no worse than that answer"
    return replace(verdict, outcome=UNDECIDED, finding=finding)


def _rank(verdict: Verdict) -> tuple[bool, bool, float]:
    """The reading that does best comes first."""
    return not verdict.ok, verdict.outcome == NOT_OPTIMAL, np.nan_to_num(verdict.suboptimality, nan=np.inf)


def _holds_at_its_C(problem: Problem | KernelSVM, other: Lookalike, way: Reading, answer: Array) -> bool:
    """A program that differs only in C must solve the problem at that C."""
    if other.differences or other.is_at(problem.C):
        return True
    try:
        return _judged(solve(problem.replace(C=other.C)), way, other.unit * answer, AT_ITS_C).ok
    except ConvexClfError:
        return False


def _as_lookalike(verdict: Verdict, other: Lookalike, status: str) -> Verdict:
    C = verdict.problem.C
    at_C = "" if other.is_at(C) else f"C = {other.C:.4g} in place of {C:g}"
    if not other.differences and not at_C:
        if verdict.ok:
            return replace(verdict, finding="the program's optimum is the problem's")
        if verdict.broken_constraints or (verdict.violated is not None and len(verdict.violated)):
            return replace(verdict, finding="the program has the problem's objective, but lacks a constraint")
        if status == cp.OPTIMAL and verdict.outcome == NOT_OPTIMAL and verdict.suboptimality > 100 * verdict.tol:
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
    if np.linalg.norm((nearest := way.point.value) - ours) > NEAR * np.linalg.norm(ours):
        return True
    is_solved = program.solve(fixed=(way.point == nearest,)) == cp.OPTIMAL
    return is_solved and float(program.cost.value) > least + WORSE * abs(least)


def _judged(optimum: Any, way: Reading, answer: Array, tol: float) -> Verdict:
    problem = optimum.problem
    if isinstance(optimum, KernelSolution):
        return replace(of_kernel(optimum, answer, tol), layout=way.words)
    if way.is_dual:
        return of_dual(optimum, answer, tol, way.words)
    verdict = judged(problem, answer, tol, optimum, way.words)
    if (
        problem.is_hard
        and not verdict.ok
        and (least := problem.least_margin(problem.margins(*problem.split(answer)))) > 0
    ):
        rescaled = judged(problem, answer / least, tol, optimum, f"{way.words}, over the least margin, {least:.6g}")
        return rescaled if rescaled.ok else verdict
    return verdict if problem.has_intercept or not answer[..., -1].any() else replace(verdict, outcome=NOT_OPTIMAL)
