"""Each loss in cvxpy, and its term of the dual."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from convexclf.formulations.parts import Parts
from convexclf.problems.losses.base import Loss
from convexclf.problems.losses.cross_entropy import CrossEntropy
from convexclf.problems.losses.hinge import Hinge
from convexclf.problems.losses.logistic import LogLoss
from convexclf.problems.losses.modified_huber import ModifiedHuber
from convexclf.problems.losses.multiclass_hinge import CrammerSinger, WestonWatkins
from convexclf.problems.losses.soft_targets import SoftCrossEntropy, SoftLogLoss
from convexclf.problems.losses.squared_hinge import SquaredHinge
from convexclf.problems.problem import Problem
from convexclf.rows import Array


class DualTerm(NamedTuple):
    """−Σ cᵢ·ℓ*(−αᵢ/cᵢ), and the constraints under which that is finite."""

    gain: cp.Expression
    constraints: dict[str, cp.Constraint]
    gain_text: str
    constraints_text: str


class LossStatement(NamedTuple):
    primal: Callable[[Parts, cp.Expression], cp.Expression]
    """Each row's loss: of its slack ξ ≥ 0 if the loss has one, and otherwise of its margins."""
    dual: Callable[[Parts, cp.Variable], DualTerm] | None = None


def statement_of(problem: Problem) -> LossStatement:
    if (kind := type(problem.loss_function)) not in STATEMENTS:
        raise TypeError(f"the loss {kind.__name__} has no line in STATEMENTS, in formulations/losses.py")
    return STATEMENTS[kind]


def _boxed(parts: Parts, alpha: cp.Variable, gain: cp.Expression, text: str) -> DualTerm:
    """An SVM's multipliers are non-negative, and at most the cost times the loss's greatest slope."""
    caps = parts.problem.caps[parts.rows]
    if np.isinf(caps).all():
        return DualTerm(gain, {"nonnegative": alpha >= 0}, text, "αᵢ ≥ 0")
    slope = parts.problem.loss_function.max_slope
    limits = f"0 ≤ αᵢ ≤ {'' if slope == 1 else f'{slope:g}'}Csᵢ"
    if np.isfinite(caps).all():
        return DualTerm(gain, {"nonnegative": alpha >= 0, "box": alpha <= caps}, text, limits)
    soft = np.flatnonzero(np.isfinite(caps))
    named = {"nonnegative": alpha >= 0, "box": alpha[soft] <= caps[soft]}
    return DualTerm(gain, named, text, f"{limits}, or αᵢ ≥ 0 if i is a hard row")


def _hinge_dual(parts: Parts, alpha: cp.Variable) -> DualTerm:
    return _boxed(parts, alpha, cp.sum(alpha), "Σαᵢ")


def _squared_slack_dual(parts: Parts, alpha: cp.Variable) -> DualTerm:
    cost = np.where(parts.problem.is_hard_row, np.inf, parts.problem.cost)[parts.rows]
    gain = cp.sum(alpha) - (0.25 / cost) @ cp.square(alpha)
    return _boxed(parts, alpha, gain, "Σαᵢ − Σαᵢ²/(4Csᵢ)")


def _entropy_dual(parts: Parts, alpha: cp.Variable) -> DualTerm:
    """The entropy of a coin: αᵢ/Csᵢ is the probability that the fit gives to row i's wrong class."""
    cost = parts.problem.cost[parts.rows]
    # A solver may leave a probability just below 0, where the entropy is −∞. cvxpy clips a nonneg variable's value.
    wrong, right = (cp.Variable(len(cost), name=name, nonneg=True) for name in ("p", "q"))
    links = {"probability": wrong == cp.multiply(alpha, 1 / cost) + _minority(parts), "complement": right == 1 - wrong}
    gain = cost @ (cp.entr(wrong) + cp.entr(right))
    C = "C" if parts.problem.C else ""
    p = "pᵢ" if parts.problem.data.targets is None else "(pᵢ − min(tᵢ, 1 − tᵢ))"
    return DualTerm(gain, links, f"−{C}Σ sᵢ(pᵢ log pᵢ + (1 − pᵢ) log(1 − pᵢ))", f"αᵢ = {C}sᵢ{p}")


def _minority(parts: Parts) -> Array:
    """Each row's target for the class that its margin is not toward."""
    slopes = parts.problem.loss_function.linear_part
    return np.zeros(len(parts.rows)) if slopes is None else slopes[parts.rows]


def _cross_entropy(parts: Parts, scores: cp.Expression) -> cp.Expression:
    targets = parts.problem.data.targets
    targets = 1.0 * parts.is_own if targets is None else targets[parts.rows]
    return cp.log_sum_exp(scores, axis=1) - cp.sum(cp.multiply(targets, scores), axis=1)


STATEMENTS: dict[type[Loss], LossStatement] = {
    Hinge: LossStatement(lambda parts, xi: xi, _hinge_dual),
    SquaredHinge: LossStatement(lambda parts, xi: cp.square(xi), _squared_slack_dual),
    ModifiedHuber: LossStatement(lambda parts, xi: cp.huber(xi, 2), _squared_slack_dual),
    LogLoss: LossStatement(lambda parts, m: cp.logistic(-m), _entropy_dual),
    SoftLogLoss: LossStatement(lambda parts, m: cp.logistic(-m) + cp.multiply(_minority(parts), m), _entropy_dual),
    WestonWatkins: LossStatement(lambda parts, xi: cp.sum(xi, axis=1)),
    CrammerSinger: LossStatement(lambda parts, xi: cp.max(xi, axis=1)),
    SoftCrossEntropy: LossStatement(_cross_entropy),
    CrossEntropy: LossStatement(_cross_entropy),
}
