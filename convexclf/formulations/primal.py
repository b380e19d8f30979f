"""The problems as the textbook states them, in w and b."""

import cvxpy as cp
import numpy as np

from convexclf.formulations.formulation import Formulation, penalty_text
from convexclf.formulations.parts import Parts


def hard_margin(parts: Parts, parameter: float | None = None) -> Formulation:
    """Minimise ½‖w‖² subject to yᵢ(w·xᵢ + b) ≥ 1.

    The multipliers of the constraints are α ≥ 0, with w = Σαᵢyᵢxᵢ.
    """
    margin = parts.margins >= 1
    return Formulation.of(
        parts,
        cp.Minimize(parts.penalty),
        {"margin": margin},
        mathematics=(penalty_text(parts), "mᵢ ≥ 1"),
        alpha=lambda: margin.dual_value,
    )


def soft_margin(parts: Parts, parameter: float | None = None) -> Formulation:
    """Minimise ½‖w‖² + C Σ sᵢξᵢ subject to yᵢ(w·xᵢ + b) ≥ 1 − ξᵢ and ξᵢ ≥ 0.

    The multipliers of "margin" are α ∈ [0, Csᵢ], with w = Σαᵢyᵢxᵢ, and those of "slack" are Csᵢ − α.
    """
    C = parts.problem.C
    squared = parts.problem.loss == "squared_hinge"
    xi = cp.Variable(len(parts.y), name="xi")
    margin = parts.margins >= 1 - xi
    return Formulation.of(
        parts,
        cp.Minimize(parts.penalty + (C * parts.s) @ (cp.square(xi) if squared else xi)),
        {"margin": margin, "slack": xi >= 0},
        mathematics=(f"{penalty_text(parts)} + C Σ sᵢξᵢ{'²' * squared}", "mᵢ ≥ 1 − ξᵢ", "ξᵢ ≥ 0"),
        alpha=lambda: margin.dual_value,
    )


def hinge(parts: Parts, parameter: float | None = None) -> Formulation:
    """The soft margin with each slack at its least value, ξᵢ = max(0, 1 − mᵢ), which leaves no constraint."""
    C = parts.problem.C
    losses = cp.pos(1 - parts.margins)
    return Formulation.of(
        parts,
        cp.Minimize(parts.penalty + (C * parts.s) @ (losses if parts.problem.loss == "hinge" else cp.square(losses))),
        mathematics=(f"{penalty_text(parts)} + C Σ sᵢ {parts.problem.row_loss.text}",),
    )


def logistic(parts: Parts, parameter: float | None = None) -> Formulation:
    """Minimise the negative log-likelihood Σ sᵢ log(1 + exp(−mᵢ)), where P(yᵢ) = 1 / (1 + exp(−mᵢ))."""
    return _likelihood(parts, cp.logistic(-parts.margins), "log(1 + exp(−mᵢ))")


def softmax(parts: Parts, parameter: float | None = None) -> Formulation:
    """Minimise the cross-entropy, where class k's probability is proportional to exp(wₖ·x + bₖ).

    Adding one vector to every class changes no probability, so a constraint picks one representative.
    """
    problem = parts.problem
    scores = parts.margins
    is_true_class = np.eye(len(problem.classes))[problem.data.codes[parts.rows]]
    losses = cp.log_sum_exp(scores, axis=1) - cp.sum(cp.multiply(is_true_class, scores), axis=1)
    if problem.C is None:
        fixed = {f"first_class_{name}": variable[0] == 0 for name, variable in parts.variables.items()}
    else:
        fixed = {"centred_b": cp.sum(parts.b) == 0} if problem.intercept == "free" else {}
    text = ("w₁ = 0, b₁ = 0" if problem.C is None else "Σₖ bₖ = 0",) if fixed else ()
    return _likelihood(parts, losses, "(log Σₖ exp(wₖ·xᵢ + bₖ) − w(yᵢ)·xᵢ − b(yᵢ))", fixed, text)


def _likelihood(
    parts: Parts,
    losses: cp.Expression,
    loss_text: str,
    fixed: dict[str, object] | None = None,
    text: tuple[str, ...] = (),
) -> Formulation:
    C = parts.problem.C
    lead = "" if C is None else f"{penalty_text(parts)} + C "
    objective = cp.Minimize(parts.penalty + ((C or 1.0) * parts.s) @ losses)
    return Formulation.of(parts, objective, fixed, mathematics=(f"{lead}Σ sᵢ {loss_text}", *text))
