"""A dual program's answer. It is optimal if it certifies the optimum, and not if some θ shows its value to be less.

The weights that it stands for are only reported.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from convexclf.analysis.verify.kernel import verify_kernel
from convexclf.analysis.verify.verdict import Verdict
from convexclf.analysis.verify.weights import judged
from convexclf.budget import Budget
from convexclf.certify.gate import Gate
from convexclf.certify.judgement import NOT_OPTIMAL, OPTIMAL, UNDECIDED, baseline
from convexclf.errors import Stuck
from convexclf.formulations.norms import harm
from convexclf.formulations.parts import Parts
from convexclf.problems.penalties.penalty import soft_threshold
from convexclf.rows import Array
from convexclf.solutions.intercept import hinge_intercepts
from convexclf.solutions.kernel import KernelSolution
from convexclf.solutions.solution import Solution
from convexclf.solvers import backends

SAME_ALPHA = 1e-3  # Of the largest, for a likelihood.


def of_dual(optimum: Solution, alpha: Array, tol: float, words: str) -> Verdict:
    problem = optimum.problem
    penalty = problem.penalty_function
    if problem.is_hard and problem.is_plain and alpha.sum() > 0:
        alpha = alpha * (optimum.alpha.sum() / alpha.sum())  # The hulls' nearest points are its dual at another scale.
    if problem.loss_function.has_slack:
        ours, theirs = (problem.duals(optimum.margins, each) for each in (optimum.alpha, alpha))
        outcome, miss = _of_svm(optimum, alpha, tol)
    else:  # A likelihood's multipliers are unique.
        ours = problem.dual_weights(problem.margins(optimum.w, optimum.b))
        theirs = alpha
        miss = tol * (np.abs(alpha - ours).max() / np.abs(ours).max() / SAME_ALPHA) ** 2
        outcome = OPTIMAL if miss <= tol else NOT_OPTIMAL
    theta = problem.join(optimum.w, optimum.b)
    if penalty.strong_convexity and outcome != OPTIMAL:
        pull = penalty.gradient(theta) + problem.combine(theirs - ours)
        theta[..., :-1] = soft_threshold(pull, penalty.l1)[..., :-1] / penalty.ridge[:-1]
    return replace(judged(problem, theta, tol, optimum, words), outcome=outcome, suboptimality=float(miss))


def _of_svm(optimum: Solution, given: Array, tol: float) -> tuple[str, float]:
    """The outcome, and the share by which the dual objective misses the optimum or α misses its bounds."""
    problem = optimum.problem
    alpha = problem.loss_function.allowed(given, problem.caps)
    outside = float(np.abs(given - alpha).sum() / (np.abs(given).sum() + baseline(optimum) or 1.0))
    value, prices = _least_lagrangian(optimum, alpha)
    if (at_least := outside + (optimum.objective - value) / (optimum.objective + baseline(optimum))) > tol:
        return NOT_OPTIMAL, at_least
    candidates = [replace(optimum.candidate, alpha=alpha)]
    if prices is not None:
        candidates.append(replace(candidates[-1], prices=prices))
    if optimum.attack is not None or optimum.normals:
        candidates.append(replace(candidates[-1], attack=None, normals={}))
    gate = Gate(problem)
    at_most = outside + min(gate.certify(each, True).relative_gap for each in candidates)
    return (OPTIMAL, at_most) if at_most <= tol else (UNDECIDED, max(at_least, 0.0))


def _least_lagrangian(optimum: Solution, alpha: Array) -> tuple[float, Array | None]:
    """Its value near the optimum, which is at least the dual objective at α, and the prices that go with α."""
    problem = optimum.problem
    loss = problem.loss_function
    parts = Parts(problem.replace(hard_rows=None) if problem.hard_rows is not None else problem)
    pull_on_w, pull_on_b = problem.split(problem.combine(problem.duals(optimum.margins, alpha)))
    lagrangian: Any = parts.penalty + alpha.sum()
    lagrangian -= cp.sum(cp.multiply(pull_on_w, parts.w)) + cp.sum(cp.multiply(pull_on_b, parts.b))
    if problem.adversary is not None:
        lagrangian += alpha.sum() * harm(problem, parts.w)
    if not loss.is_piecewise_linear:
        soft = (problem.cost > 0) & ~problem.is_hard_row
        slopes = alpha[soft] / problem.cost[soft]
        lagrangian -= problem.cost[soft] @ (loss.conjugate(slopes) + slopes)
    near = [
        cp.abs(parts.w - optimum.w) <= np.abs(optimum.w) + 1 / problem.design.scale,
        cp.abs(parts.b - optimum.b) <= np.abs(optimum.b) + 1,
    ]
    program = cp.Problem(cp.Minimize(lagrangian), [*parts.constraints.values(), *near])
    try:
        backends.run(program, backends.DEFAULT, Budget.of(problem), tight=True)
    except Stuck:
        return optimum.objective, optimum.multipliers
    return float(lagrangian.value), parts.prices()


def of_kernel(optimum: KernelSolution, alpha: Array, tol: float) -> Verdict:
    """By the dual objective, where α meets the dual's constraints."""
    problem = optimum.problem
    beta = alpha * problem.signs
    scores = problem.gram().times(np.arange(len(beta)), beta)
    b = np.mean(hinge_intercepts(problem.signs - scores, problem.signs, problem.sample_weight))
    outside = np.abs(alpha - np.clip(alpha, 0, problem.caps)).sum() + abs(beta.sum())
    miss = abs(1 - (alpha.sum() - beta @ scores / 2) / optimum.objective) + outside / (np.abs(alpha).sum() or 1.0)
    verdict = verify_kernel(problem, np.abs(alpha), optimum.b if problem.is_hard else b, tol, optimum)
    return replace(verdict, outcome=OPTIMAL if miss <= tol else NOT_OPTIMAL, suboptimality=float(miss))
