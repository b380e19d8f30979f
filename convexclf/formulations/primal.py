"""The problems as the textbook states them, in w and b."""

import cvxpy as cp

from convexclf.formulations import multiclass
from convexclf.formulations.formulation import Formulation
from convexclf.formulations.losses import statement_of
from convexclf.formulations.parts import Parts
from convexclf.problems.losses.multiclass_hinge import PairLoss


def textbook(parts: Parts, parameter: float | None = None) -> Formulation:
    """With slack variables where the problem has them."""
    if isinstance(loss := parts.problem.loss_function, PairLoss):
        return multiclass.primal(parts, loss)
    if parts.problem.is_hard:
        return hard_margin(parts)
    return soft_margin(parts) if loss.has_slack else regularised_loss(parts)


def hard_margin(parts: Parts) -> Formulation:
    """Minimise ½‖w‖² subject to yᵢ(w·xᵢ + b) ≥ 1.

    The multipliers of the constraints are α ≥ 0, with w = Σαᵢyᵢxᵢ.
    """
    margin = parts.margins >= 1
    return Formulation.of(
        parts,
        cp.Minimize(parts.penalty),
        {"margin": margin},
        mathematics=(parts.penalty_text, "mᵢ ≥ 1"),
        alpha=lambda: margin.dual_value,
    )


def soft_margin(parts: Parts) -> Formulation:
    """Minimise ½‖w‖² + C Σ sᵢξᵢ subject to yᵢ(w·xᵢ + b) ≥ 1 − ξᵢ and ξᵢ ≥ 0, or another loss of ξᵢ.

    The multipliers of "margin" are α ∈ [0, Csᵢ], with w = Σαᵢyᵢxᵢ, and those of "slack" are Csᵢ − α.
    """
    problem = parts.problem
    xi = cp.Variable(len(parts.y), name="xi")
    margin = parts.margins >= 1 - xi
    losses = statement_of(problem).primal(parts, xi)
    return Formulation.of(
        parts,
        cp.Minimize(parts.penalty + (problem.C * parts.s) @ losses),
        {"margin": margin, "slack": xi >= 0},
        mathematics=(f"{parts.penalty_text} + C Σ sᵢ{problem.loss_function.slack_text}", "mᵢ ≥ 1 − ξᵢ", "ξᵢ ≥ 0"),
        alpha=lambda: margin.dual_value,
    )


def regularised_loss(parts: Parts, parameter: float | None = None) -> Formulation:
    """Minimise penalty + C Σ sᵢ loss(mᵢ). A slack is at its least value, max(0, 1 − mᵢ), which leaves no constraint."""
    problem = parts.problem
    loss = problem.loss_function
    margins = parts.pair_margins if isinstance(loss, PairLoss) else parts.margins
    losses = statement_of(problem).primal(parts, cp.pos(1 - margins) if loss.has_slack else margins)
    objective = cp.Minimize(parts.penalty + problem.cost[parts.rows] @ losses)
    lead = f"{parts.penalty_text} + C " if problem.is_penalised else ""
    fixed, fixed_text = parts.one_representative()
    return Formulation.of(parts, objective, fixed, mathematics=(f"{lead}Σ sᵢ {loss.text}", *fixed_text))
