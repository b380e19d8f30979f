"""The duals, in one multiplier α per row.

‖Σαᵢyᵢxᵢ‖² stays in factored form: the n × n Gram matrix is slower, and rounding makes cvxpy reject it as indefinite.
"""

import cvxpy as cp

from convexclf.formulations import multiclass
from convexclf.formulations.formulation import Formulation
from convexclf.formulations.losses import statement_of
from convexclf.formulations.parts import Parts
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.problems.problem import Problem
from convexclf.rows import Array


def has_dual(problem: Problem) -> bool:
    return problem.is_plain and (isinstance(problem.loss_function, PairLoss) or statement_of(problem).dual is not None)


def lagrange_dual(parts: Parts, parameter: float | None = None) -> Formulation:
    """For the hinge, maximise Σαᵢ − ½‖Σαᵢyᵢxᵢ‖² subject to 0 ≤ αᵢ ≤ Csᵢ and Σαᵢyᵢ = 0.

    Another loss puts its own term for Σαᵢ and the box. Each unpenalised weight turns into an equality, and is that
    equality's multiplier.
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
    if problem.is_penalised:
        gain = gain - cp.sum_squares(combination) / 2
        gain_text += " − ½‖Σαᵢyᵢxᵢ‖² − ½(Σαᵢyᵢ)²" if problem.has_penalised_intercept else " − ½‖Σαᵢyᵢxᵢ‖²"
    else:
        named["moments"] = combination == 0
        lines.append("Σαᵢyᵢxᵢ = 0")
    if problem.has_free_intercept:
        named["balance"] = parts.y @ alpha == 0
        lines.append("Σαᵢyᵢ = 0")

    def weights() -> tuple[Array, float]:
        w = named["moments"].dual_value if "moments" in named else combination.value
        return parts.unfold(w, named["balance"].dual_value if "balance" in named else 0.0)

    return Formulation.of(
        parts, cp.Maximize(gain), named, mathematics=(gain_text, *lines), weights=weights, alpha=lambda: alpha.value
    )
