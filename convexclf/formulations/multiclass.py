"""The multi-class SVM, with a constraint and a multiplier for each pair of a row i and a rival class k."""

import cvxpy as cp
import numpy as np

from convexclf.formulations.formulation import Formulation
from convexclf.formulations.parts import Parts
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.rows import Array, matrices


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


def dual(parts: Parts, loss: PairLoss) -> Formulation:
    """Maximise Σαᵢₖ − ½ Σₖ‖Σᵢ uᵢₖxᵢ‖², where uᵢₖ is −αᵢₖ for a rival and the sum of row i's α for its own class.

    Then wₖ = Σᵢ uᵢₖxᵢ. Free intercepts need Σᵢ uᵢₖ = 0 in each class, and are the multipliers of those equalities.
    """
    problem = parts.problem
    n, classes = parts.is_own.shape
    alpha = cp.Variable((n, classes - 1), name="alpha")
    u = cp.reshape(parts.pairs.T @ cp.vec(alpha, order="C"), (n, classes), order="C")
    X = matrices.with_ones(parts.X) if problem.has_penalised_intercept else parts.X
    combination = X.T @ u

    constraints = {"nonnegative": alpha >= 0}
    lines = ["αᵢₖ ≥ 0", "uᵢₖ = Σₗ αᵢₗ if k = yᵢ or −αᵢₖ if k ≠ yᵢ"]
    if not problem.is_hard:
        caps = problem.caps[parts.rows]
        constraints["box"] = (
            cp.sum(alpha, axis=1) <= caps if loss.shares_slack else alpha <= np.outer(caps, np.ones(classes - 1))
        )
        lines.append("Σₖ αᵢₖ ≤ Csᵢ" if loss.shares_slack else "αᵢₖ ≤ Csᵢ")
    if problem.has_free_intercept:  # The sums over all classes cancel, so the first class's equality is implied.
        constraints["balance"] = cp.sum(u, axis=0)[1:] == 0
        lines.append("Σᵢ uᵢₖ = 0")

    def weights() -> tuple[Array, Array]:
        theta = combination.value.T
        if problem.has_penalised_intercept:
            return theta[:, :-1], theta[:, -1]
        return theta, np.append(0.0, constraints["balance"].dual_value) if problem.has_free_intercept else np.zeros(
            classes
        )

    gain_text = "Σαᵢₖ − ½ Σₖ‖Σᵢ uᵢₖxᵢ‖²" + " − ½ Σₖ(Σᵢ uᵢₖ)²" * problem.has_penalised_intercept
    return Formulation.of(
        parts,
        cp.Maximize(cp.sum(alpha) - cp.sum_squares(combination) / 2),
        constraints,
        mathematics=(gain_text, *lines),
        weights=weights,
        alpha=lambda: parts.by_class(alpha.value),
    )
