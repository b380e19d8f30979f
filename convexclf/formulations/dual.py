"""The duals, in one multiplier α per row.

‖Σαᵢyᵢxᵢ‖² stays in factored form: the n × n Gram matrix is slower, and rounding makes cvxpy reject it as indefinite.
"""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np

from convexclf.formulations import multiclass
from convexclf.formulations.formulation import Formulation, shown
from convexclf.formulations.latex import Words
from convexclf.formulations.losses import statement_of
from convexclf.formulations.norms import dual_norm_of
from convexclf.formulations.parts import Parts
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.problems.problem import NORM_TEXTS, Problem
from convexclf.rows import Array, matrices


def has_dual(problem: Problem) -> bool:
    return not problem.is_binary or statement_of(problem).dual is not None


def lagrange_dual(parts: Parts, parameter: float | None = None) -> Formulation:
    """For the hinge, maximise Σαᵢ − ½‖Σαᵢyᵢxᵢ‖² subject to 0 ≤ αᵢ ≤ Csᵢ and Σαᵢyᵢ = 0.

    Every term adds its gain and its pull. Another loss puts its own gain for Σαᵢ and the box, and a constraint
    gₖ·w + hₖb ≥ tₖ acts as one more row, with a multiplier μₖ and the target tₖ. The penalty then takes up the pull.
    """
    dual = _Dual(parts)
    dual.add_constraints()
    dual.add_adversary()
    dual.add_penalty()
    dual.add_intercept()
    back: dict[str, Any] = {"weights": dual.weights, "alpha": dual.alpha, "prices": dual.prices}
    return Formulation.of(parts, cp.Maximize(dual.gain), dual.named, mathematics=(dual.gain_text, *dual.lines), **back)


class _Dual:
    """The dual so far, which starts as the rows' part. Each expression has its text beside it."""

    def __init__(self, parts: Parts) -> None:
        self.problem = problem = parts.problem
        self.mu: Any = None
        if problem.is_binary:
            of_loss = statement_of(problem).dual
            assert of_loss is not None
            self.u = alpha = cp.Variable(len(parts.y), name="alpha")
            term = of_loss(parts, alpha)
            self.alpha: Callable[[], Array] = lambda: alpha.value
        elif isinstance(problem.loss_function, PairLoss):
            term, self.u, self.alpha = multiclass.dual_of_pairs(parts, problem.loss_function)
        else:
            term, self.u, self.alpha = multiclass.dual_of_softmax(parts)
        self.gain, self.named, self.gain_text, limits = term
        self.lines = limits.splitlines()
        self.on_w = self.u.T @ matrices.rescale(parts.X, parts.y)
        self.on_b = parts.y @ self.u
        self.on_w_text = "Σαᵢyᵢxᵢ" if problem.is_binary else "Σᵢ uᵢₖxᵢ"
        self.on_b_text = "Σαᵢyᵢ" if problem.is_binary else "Σᵢ uᵢₖ"
        self.over_classes = "" if problem.is_binary else " Σₖ"
        if parts.offset is not None:
            self.gain -= parts.offset @ self.u
            self.gain_text += " − Σαᵢyᵢoᵢ"

    def add_constraints(self) -> None:
        """A ball pulls with any vector whose dual norm is at most its price."""
        if (given := self.problem.constraints) is None:
            return
        self.mu = mu = cp.Variable(len(given.targets), name="mu")
        self.gain += given.targets @ mu
        self.on_w += cp.reshape(given.linear.on_w.T @ mu, self.on_w.shape, order="C")
        self.on_b += given.on_b @ mu
        signs = {"lower": 1, "upper": -1}
        self.named |= {kind: signs[kind] * mu[rows] >= 0 for kind, rows in given.kinds.items() if kind in signs}
        for ball in given.balls:
            pull = cp.Variable(self.problem.rows.d, name=f"g{ball.row}")
            self.on_w += cp.multiply(np.isfinite(ball.reach), pull)
            self.named[ball.text] = dual_norm_of(ball.norm, pull) <= -mu[ball.row]
        k = "ₖ" if self.problem.is_binary else "ⱼ"
        self.gain_text += f" + Σμ{k}t{k}"
        self.on_w_text += f" + Σμ{k}g{k}"
        self.on_b_text += " + Σμₖhₖ" * given.names_b
        left = f"g{k}·w" + " + hₖb" * given.names_b
        self.lines.append(f"μ{k} ≥ 0 if {left} ≥ t{k}, μ{k} ≤ 0 if {left} ≤ t{k}")
        self.lines += [Words("for a norm, with any g whose dual norm is at most 1")] * bool(given.balls)
        self.lines += [Words("over the rows of these constraints:"), *shown(self.problem.constraint_texts)]

    def add_adversary(self) -> None:
        if (adversary := self.problem.adversary) is None:
            return
        taken = cp.Variable(self.problem.rows.d, name="attack")
        self.on_w -= taken
        self.named["attack"] = dual_norm_of(adversary.norm, taken) <= adversary.radius * cp.sum(self.u)
        self.on_w_text += " − q"
        self.lines.append(
            f"{NORM_TEXTS[float(self.problem.robust_norm or 2)].replace('w', 'q')} ≤ {adversary.radius:g}·Σαᵢ"
        )

    def add_penalty(self) -> None:
        """Under ½‖w‖² the pull is w itself. Otherwise w is the multiplier of the equality that names the pull v."""
        problem = self.problem
        penalty = problem.penalty_function
        if penalty.is_squared_norm:
            self.gain -= cp.sum_squares(self.on_w) / 2
            self.gain_text += f" − ½{self.over_classes}‖{self.on_w_text}‖²"
            return
        if penalty.is_free[:-1].all():
            self.named["moments"] = (self.on_w[1:] if problem.has_reference_class else self.on_w) == 0
            self.lines.append(f"{self.on_w_text} = 0")
            return
        v = cp.Variable(self.on_w.shape, name="v")
        self.named["moments"] = self.on_w - v == 0
        self.lines.append(f"v = {self.on_w_text}")
        ridge, l1 = (np.broadcast_to(weights[:-1], v.shape) for weights in (penalty.ridge, penalty.l1))
        if (has_ridge := ridge > 0).any():
            self.gain -= (0.5 / ridge[has_ridge]) @ cp.square(cp.pos(cp.abs(v[has_ridge]) - l1[has_ridge]))
            self.gain_text += " − Σ max(0, |vⱼ| − lⱼ)²/(2rⱼ)" if penalty.has_l1 else " − Σ vⱼ²/(2rⱼ)"
        if (is_boxed := ~has_ridge & ~penalty.is_in_norm[:-1]).any():
            self.named["penalty"] = cp.abs(v[is_boxed]) <= l1[is_boxed]
            self.lines.append(
                "|vⱼ| ≤ lⱼ if rⱼ = 0" if has_ridge.any() else "|vⱼ| ≤ lⱼ" if penalty.has_l1 else "vⱼ = 0 if fⱼ = 0"
            )
        if penalty.norm is not None:
            self.named["norm"] = dual_norm_of(penalty.norm, v) <= 1
            self.lines += ["‖v‖∗ ≤ 1", Words("in the dual of the penalty's norm")]
        else:
            self.lines.append(Words("with l and r each weight's L1 and ridge factors"))

    def add_intercept(self) -> None:
        """With more classes the pulls on b cancel over all of them, so the first class's equality is implied."""
        if self.problem.has_penalised_intercept:
            self.gain -= cp.sum_squares(self.on_b) / 2
            self.gain_text += f" − ½{self.over_classes}({self.on_b_text})²"
        if self.problem.has_free_intercept:
            self.named["balance"] = (self.on_b if self.problem.is_binary else self.on_b[1:]) == 0
            self.lines.append(f"{self.on_b_text} = 0")

    def weights(self) -> tuple[Array, Any]:
        problem = self.problem
        w = self.named["moments"].dual_value if "moments" in self.named else self.on_w.value
        w = np.insert(w, 0, 0.0, axis=0) if problem.has_reference_class else w
        b = self.on_b.value if problem.has_penalised_intercept else 0.0
        if problem.has_free_intercept:
            b = self.named["balance"].dual_value
            b = b if problem.is_binary else np.append(0.0, b)
        return problem.split(problem.join(w, b))

    def prices(self) -> Array | None:
        given = self.problem.constraints
        return None if given is None else np.clip(self.mu.value, given.low, given.high)
