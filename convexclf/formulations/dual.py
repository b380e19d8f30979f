"""The duals, in one multiplier α per row.

‖Σαᵢyᵢxᵢ‖² stays in factored form: the n × n Gram matrix is slower, and rounding makes cvxpy reject it as indefinite.
"""

from typing import Any

import cvxpy as cp
import numpy as np

from convexclf.formulations import multiclass
from convexclf.formulations.formulation import Formulation
from convexclf.formulations.losses import statement_of
from convexclf.formulations.parts import Parts
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.problems.problem import Problem
from convexclf.rows import Array


def has_dual(problem: Problem) -> bool:
    if isinstance(problem.loss_function, PairLoss):
        return problem.is_plain
    has_plain_penalty = not problem.is_penalised or problem.penalty_function.is_squared_norm
    return has_plain_penalty and not problem.curved and statement_of(problem).dual is not None


def lagrange_dual(parts: Parts, parameter: float | None = None) -> Formulation:
    """For the hinge, maximise Σαᵢ − ½‖Σαᵢyᵢxᵢ‖² subject to 0 ≤ αᵢ ≤ Csᵢ and Σαᵢyᵢ = 0.

    Another loss puts its own term for Σαᵢ and the box. Each unpenalised weight turns into an equality, and is that
    equality's multiplier. A constraint gₖ·w + hₖb ≥ tₖ acts as one more row, with a multiplier μₖ and the target tₖ.
    """
    problem = parts.problem
    if isinstance(problem.loss_function, PairLoss):
        return multiclass.dual(parts, problem.loss_function)
    alpha = cp.Variable(len(parts.y), name="alpha")
    of_loss = statement_of(problem).dual
    assert of_loss is not None
    gain, named, gain_text, constraints_text = of_loss(parts, alpha)
    lines = [constraints_text]
    if parts.offset is not None:
        gain = gain - parts.offset @ alpha
        gain_text += " − Σαᵢyᵢoᵢ"

    combination = parts.Z.T @ alpha
    balance = parts.y @ alpha
    on_w = "Σαᵢyᵢxᵢ"
    on_b = "Σαᵢyᵢ"
    mu = None
    if (given := problem.constraints) is not None:
        mu = cp.Variable(len(given.targets), name="mu")
        combination += (given.matrix if problem.has_penalised_intercept else given.on_w).T @ mu
        balance += given.on_b @ mu
        gain += given.targets @ mu
        signs = {"lower": 1, "upper": -1}
        named |= {kind: signs[kind] * mu[rows] >= 0 for kind, rows in given.kinds.items() if kind in signs}
        gain_text += " + Σμₖtₖ"
        on_w += " + Σμₖgₖ"
        on_b += " + Σμₖhₖ" * given.names_b
        row = "gₖ·w" + " + hₖb" * given.names_b
        lines.append(f"μₖ ≥ 0 if {row} ≥ tₖ, μₖ ≤ 0 if {row} ≤ tₖ")

    if problem.is_penalised:
        gain = gain - cp.sum_squares(combination) / 2
        gain_text += f" − ½‖{on_w}‖²" + f" − ½({on_b})²" * problem.has_penalised_intercept
    else:
        named["moments"] = combination == 0
        lines.append(f"{on_w} = 0")
    if problem.has_free_intercept:
        named["balance"] = balance == 0
        lines.append(f"{on_b} = 0")

    def weights() -> tuple[Array, float]:
        w = named["moments"].dual_value if "moments" in named else combination.value
        return parts.unfold(w, named["balance"].dual_value if "balance" in named else 0.0)

    def prices() -> Array | None:
        return None if mu is None or given is None else np.clip(mu.value, given.low, given.high)

    back: dict[str, Any] = {"weights": weights, "alpha": lambda: alpha.value, "prices": prices}
    return Formulation.of(parts, cp.Maximize(gain), named, mathematics=(gain_text, *lines), **back)
