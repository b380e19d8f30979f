"""More classes. An SVM then has a constraint and a multiplier for each pair of a row i and a rival class k."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np

from convexclf.formulations.formulation import Formulation
from convexclf.formulations.losses import DualTerm
from convexclf.formulations.parts import Parts
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.rows import Array


def primal(parts: Parts, loss: PairLoss) -> Formulation:
    """Minimise ½‖W‖² + C Σ sᵢ·(row i's slacks) subject to mᵢₖ ≥ 1 − slack.

    Weston and Watkins give each pair a slack, Crammer and Singer give each row one, and the hard margin has none.
    """
    problem = parts.problem
    margins = parts.pair_margins
    objective = parts.penalty
    if problem.is_hard:
        constraints = {"margin": margins >= 1}
        text: tuple[str, ...] = (parts.penalty_text, "mᵢₖ ≥ 1")
    else:
        xi = cp.Variable((len(parts.y), 1) if loss.shares_slack else margins.shape, name="xi")
        by_pair = xi @ np.ones((1, margins.shape[1])) if loss.shares_slack else xi
        constraints = {"margin": margins >= 1 - by_pair, "slack": xi >= 0}
        objective = objective + (problem.C * parts.s) @ cp.sum(xi, axis=1)
        slack = "ξᵢ" if loss.shares_slack else "ξᵢₖ"
        text = (f"{parts.penalty_text} + C Σ sᵢ{loss.slack_text}", f"mᵢₖ ≥ 1 − {slack}", f"{slack} ≥ 0")
    fixed, fixed_text = parts.one_representative()
    return Formulation.of(
        parts,
        cp.Minimize(objective),
        constraints | fixed,
        mathematics=(*text, *fixed_text),
        alpha=lambda: parts.by_class(constraints["margin"].dual_value),
    )


def dual_of_pairs(parts: Parts, loss: PairLoss) -> tuple[DualTerm, Any, Callable[[], Array]]:
    """The rows' term of the dual, their weights u on the scores, and their solved multipliers.

    uᵢₖ is −αᵢₖ for a rival, and the sum of row i's α for its own class.
    """
    problem = parts.problem
    n, classes = parts.is_own.shape
    alpha = cp.Variable((n, classes - 1), name="alpha")
    u = cp.reshape(parts.pairs.T @ cp.vec(alpha, order="C"), (n, classes), order="C")
    constraints = {"nonnegative": alpha >= 0}
    text = "αᵢₖ ≥ 0\nuᵢₖ = Σₗ αᵢₗ if k = yᵢ or −αᵢₖ if k ≠ yᵢ"
    if not problem.is_hard:
        caps = problem.caps[parts.rows]
        constraints["box"] = (
            cp.sum(alpha, axis=1) <= caps if loss.shares_slack else alpha <= np.outer(caps, np.ones(classes - 1))
        )
        text += "\nΣₖ αᵢₖ ≤ Csᵢ" if loss.shares_slack else "\nαᵢₖ ≤ Csᵢ"
    return DualTerm(cp.sum(alpha), constraints, "Σαᵢₖ", text), u, lambda: parts.by_class(alpha.value)


def dual_of_softmax(parts: Parts) -> tuple[DualTerm, Any, Callable[[], Array]]:
    """The same for softmax, whose term is the entropy of the fitted probabilities p."""
    problem = parts.problem
    targets = 1.0 * parts.is_own if problem.data.targets is None else problem.data.targets[parts.rows]
    cost = problem.cost[parts.rows]
    p = cp.Variable(targets.shape, name="p", nonneg=True)
    u = cp.multiply(np.broadcast_to(cost[:, None], targets.shape), targets - p)
    C = "C" if problem.C else ""
    gain = cost @ cp.sum(cp.entr(p), axis=1)
    text = f"Σₖ pᵢₖ = 1\nuᵢₖ = {C}sᵢ(tᵢₖ − pᵢₖ)"
    return DualTerm(gain, {"total": cp.sum(p, axis=1) == 1}, f"−{C}Σ sᵢ Σₖ pᵢₖ log pᵢₖ", text), u, lambda: u.value
