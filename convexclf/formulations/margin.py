"""Statements of the SVM that replace C by a parameter of their own, or by geometry.

Each finds the soft margin's direction of w. Its scale and b come from `ray`, because at small C the programs leave
them open.
"""

import cvxpy as cp
import numpy as np

from convexclf.errors import InputError
from convexclf.formulations.formulation import Formulation
from convexclf.formulations.parts import Parts
from convexclf.formulations.ray import Ray
from convexclf.rows import Array


def unsquared_norm(parts: Parts, C_prime: float | None) -> Formulation:
    """Minimise ½‖w‖ + C′ Σ sᵢξᵢ under the usual constraints: a second-order cone program."""
    norm = "½‖(w, b)‖" if parts.problem.has_penalised_intercept else "½‖w‖"
    if C_prime is None:
        margin = {"margin": parts.margins >= 1}
        return Formulation.of(parts, cp.Minimize(parts.norm / 2), margin, mathematics=(norm, "mᵢ ≥ 1"))
    xi = cp.Variable(len(parts.y), name="xi")
    constraints = {"margin": parts.margins >= 1 - xi, "slack": xi >= 0}

    def unit() -> tuple[Array, Array]:
        """At the soft-margin optimum ‖w‖ = C/(2C′) and α is C/C′ times these multipliers."""
        length = 2 * C_prime * parts.norm.value
        return parts.problem.join(*parts.values()) / length, constraints["margin"].dual_value / C_prime

    objective = cp.Minimize(parts.norm / 2 + (C_prime * parts.s) @ xi)
    return Ray(parts, unit).state(objective, constraints, (f"{norm} + C′ Σ sᵢξᵢ", "mᵢ ≥ 1 − ξᵢ", "ξᵢ ≥ 0"))


def nu(parts: Parts, nu: float | None) -> Formulation:
    """The ν-SVM: the margin's level ρ is a variable, and ν bounds the share of rows that violate it.

    Dividing w and b by ρ gives the soft-margin optimum at C = 1/ρ.
    """
    xi = cp.Variable(len(parts.y), name="xi")
    rho = cp.Variable(name="rho")
    constraints = {"margin": parts.margins >= rho - xi, "slack": xi >= 0, "level": rho >= 0}
    objective = cp.Minimize(parts.penalty + parts.s @ xi - nu * parts.s.sum() * rho)
    text = (f"{parts.penalty_text} + Σ sᵢ(ξᵢ − νρ)", "mᵢ ≥ ρ − ξᵢ", "ξᵢ ≥ 0, ρ ≥ 0")
    mass = float((nu or 0.0) * parts.s.sum())
    ray = Ray(parts, lambda: (parts.problem.join(*parts.values()), constraints["margin"].dual_value), rho, mass)
    return ray.state(objective, constraints, text)


def hulls(parts: Parts, cap: float | None) -> Formulation:
    """The nearest points of the classes' convex hulls, which differ by v.

    For the soft margin the hulls are reduced: no row may have a share above cap·sᵢ.
    """
    u = cp.Variable(len(parts.y), name="u")
    positive = parts.y > 0
    v = parts.Z.T @ u
    constraints = {"nonnegative": u >= 0, "positive": positive @ u == 1, "negative": ~positive @ u == 1}
    # The factor keeps the optimum clear of solvers' absolute tolerances: overlapping hulls are very near each other.
    objective = cp.Minimize(len(parts.y) * cp.sum_squares(v))
    text = ("n‖v‖²", "v = Σuᵢyᵢxᵢ", "Σ₊uᵢ = 1, Σ₋uᵢ = 1")
    if cap is not None:
        constraints["cap"] = u <= cap * parts.s
        ray = Ray(parts, lambda: (np.append(v.value, 0.0) / cap, u.value / cap))
        return ray.state(objective, constraints, (*text, "0 ≤ uᵢ ≤ μsᵢ"))

    def bisector() -> tuple[Array, float]:
        w = 2 * v.value / (v.value @ v.value)
        return w, float(-u.value @ (parts.X @ w) / 2)

    return Formulation.of(
        parts,
        objective,
        constraints,
        mathematics=(*text, "uᵢ ≥ 0"),
        weights=bisector,
        fault=lambda: _overlap(parts, *bisector()),
        alpha=lambda: 2 * u.value / (v.value @ v.value),
    )


def geometric(parts: Parts, parameter: float | None = None) -> Formulation:
    """Maximise the least distance γ to the hyperplane. ‖w‖ ≤ 1 is what makes mᵢ a distance.

    Under a penalty that is another norm, the distance is in the dual of that norm.
    """
    gamma = cp.Variable(name="gamma")

    def weights() -> tuple[Array, float]:
        w, b = parts.values()
        return w / gamma.value, float(b / gamma.value)

    norm = "‖(w, b)‖ ≤ 1" if parts.problem.has_penalised_intercept else "‖w‖ ≤ 1"
    if not (penalty := parts.problem.penalty_function).is_squared_norm:
        norm = f"{penalty.text} ≤ {'½' if penalty.ridge.any() else 1}"
    constraints = {"margin": parts.margins >= gamma, "unit": parts.norm <= 1}
    return Formulation.of(
        parts,
        cp.Maximize(gamma),
        constraints,
        mathematics=("γ", "mᵢ ≥ γ", norm),
        weights=weights,
        fault=lambda: _overlap(parts, *weights()),
        level=gamma,
    )


def _overlap(parts: Parts, w: Array, b: float) -> InputError | None:
    """On overlapping classes these programs are "optimal" at zero, and rescaling that gives only noise."""
    if parts.problem.least_margin(parts.problem.margins(w, b)) > 0.5:
        return None
    advice = "call solve for a witness, or use the soft margin"
    return InputError("the program found no gap between the classes", advice=advice)
