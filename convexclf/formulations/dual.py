"""The duals, in one multiplier α per row.

‖Σαᵢyᵢxᵢ‖² stays in factored form: the n × n Gram matrix is slower, and rounding makes cvxpy reject it as indefinite.
"""

import cvxpy as cp

from convexclf.formulations.formulation import Formulation
from convexclf.formulations.parts import Parts
from convexclf.rows.matrices import Array


def svm_dual(parts: Parts, parameter: float | None = None) -> Formulation:
    """Maximise Σαᵢ − ½‖Σαᵢyᵢxᵢ‖² subject to 0 ≤ αᵢ ≤ Csᵢ and Σαᵢyᵢ = 0.

    The hard margin has no upper bound, and the squared hinge trades it for the term −Σαᵢ²/(4Csᵢ).
    """
    problem = parts.problem
    alpha = cp.Variable(len(parts.y), name="alpha")
    cost = problem.cost[parts.rows]
    constraints = {"nonnegative": alpha >= 0}
    gain = cp.sum(alpha)
    text = ("Σαᵢ", "αᵢ ≥ 0")
    if problem.loss == "squared_hinge":
        gain = gain - (0.25 / cost) @ cp.square(alpha)
        text = ("Σαᵢ − Σαᵢ²/(4Csᵢ)", "αᵢ ≥ 0")
    elif not problem.is_hard:
        constraints["box"] = alpha <= cost
        text = ("Σαᵢ", "0 ≤ αᵢ ≤ Csᵢ")
    return _dual(parts, alpha, gain, constraints, text)


def entropy_dual(parts: Parts, parameter: float | None = None) -> Formulation:
    """Maximise C Σ sᵢH(αᵢ/Csᵢ) − ½‖Σαᵢyᵢxᵢ‖², where H is the entropy of a coin.

    αᵢ/Csᵢ is the probability that the fit gives to row i's wrong class.
    """
    alpha = cp.Variable(len(parts.y), name="alpha")
    cost = parts.problem.cost[parts.rows]
    wrong = cp.multiply(alpha, 1 / cost)
    gain = cost @ (cp.entr(wrong) + cp.entr(1 - wrong))
    C = "C" if parts.problem.C else ""
    return _dual(parts, alpha, gain, {}, (f"−{C}Σ sᵢ(pᵢ log pᵢ + (1 − pᵢ) log(1 − pᵢ))", f"αᵢ = {C}sᵢpᵢ"))


def _dual(
    parts: Parts, alpha: cp.Variable, gain: cp.Expression, named: dict[str, cp.Constraint], text: tuple[str, str]
) -> Formulation:
    """Each unpenalised weight turns into an equality, and is that equality's multiplier."""
    problem = parts.problem
    combination = parts.Z.T @ alpha
    if problem.penalty is None:
        named["moments"] = combination == 0
        lines = [*text, "Σαᵢyᵢxᵢ = 0"]
    else:
        gain = gain - cp.sum_squares(combination) / 2
        lines = [f"{text[0]} − ½‖Σαᵢyᵢxᵢ‖²" + " − ½(Σαᵢyᵢ)²" * (problem.intercept == "penalized"), text[1]]
    if problem.intercept == "free":
        named["balance"] = parts.y @ alpha == 0
        lines = [*lines, "Σαᵢyᵢ = 0"]

    def weights() -> tuple[Array, float]:
        w = named["moments"].dual_value if "moments" in named else combination.value
        return parts.unfold(w, named["balance"].dual_value if "balance" in named else 0.0)

    return Formulation.of(
        parts, cp.Maximize(gain), named, mathematics=tuple(lines), weights=weights, alpha=lambda: alpha.value
    )
