"""A binary SVM's primal, Lagrangian and dual in symbols, with the terms that this problem has."""

from __future__ import annotations

from dataclasses import dataclass

from convexclf.analysis.study.explanation import Line
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.problems.problem import NORM_TEXTS, Problem


@dataclass(frozen=True)
class Notation:
    problem: Problem
    """For a kernel SVM, the linear problem in its features φ(x)."""
    x: str

    @classmethod
    def of(cls, problem: Problem | KernelSVM) -> Notation:
        return cls(problem.in_features(), "φ(xᵢ)") if isinstance(problem, KernelSVM) else cls(problem, "xᵢ")

    @property
    def cost(self) -> str:
        return "C" if (self.problem.sample_weight == 1).all() else "Csᵢ"

    @property
    def objective(self) -> str:
        problem = self.problem
        return problem.penalty_function.text + (
            f" + Σ {self.cost}{problem.loss_function.slack_text}" * (not problem.is_hard)
        )

    @property
    def margin(self) -> str:
        return f"yᵢ(w·{self.x}{' + b' * self.problem.has_intercept}){self.problem.harm_text}"

    @property
    def on_w(self) -> str:
        problem = self.problem
        return f"Σαᵢyᵢ{self.x}" + " + Σμₖgₖ" * (problem.constraints is not None) + " − q" * bool(problem.robust)

    @property
    def on_b(self) -> str:
        return "Σαᵢyᵢ" + " + Σμₖhₖ" * self._names_b

    @property
    def gain(self) -> str:
        """The dual's terms that are not the penalty's."""
        problem = self.problem
        of_losses = "Σαᵢ" if problem.loss_function.is_piecewise_linear else f"Σαᵢ − Σαᵢ²/(4{self.cost})"
        return of_losses + " + Σμₖtₖ" * (problem.constraints is not None)

    def lagrangian(self) -> list[Line]:
        problem = self.problem
        lines = [Line("with αᵢ ≥ 0", f"L = {self.objective} − Σαᵢ({self.margin} − 1{' + ξᵢ' * (not problem.is_hard)})")]
        if not problem.is_hard:
            lines.append(Line("and βᵢ ≥ 0", "− Σβᵢξᵢ"))
        if problem.constraints is not None:
            lines.append(Line("and μₖ of the sign of ≥ or ≤", f"− Σμₖ(gₖ·w{' + hₖb' * self._names_b} − tₖ)"))
        return lines

    def stationarity(self) -> list[Line]:
        problem = self.problem
        penalty = problem.penalty_function
        on_w = f"w = {self.on_w}" if penalty.is_squared_norm else f"{self.on_w} ∈ ∂({penalty.text})"
        lines = [Line("in w", on_w)]
        if problem.robust is not None:
            lines.append(Line("with the attack", f"q ∈ Σαᵢ·∂({problem.harm_text.removeprefix(' − ')})"))
        if problem.balls:
            lines.append(Line("A norm's gₖ is a subgradient of it at w."))
        if problem.has_intercept:
            lines.append(Line("in b", f"{self.on_b} = {'b' if problem.has_penalised_intercept else 0}"))
        if not problem.is_hard:
            slope = "" if problem.loss_function.is_piecewise_linear else f"·∂({problem.loss_function.slack_text})"
            lines.append(Line("in ξᵢ", f"αᵢ + βᵢ = {self.cost}{slope}"))
        return lines

    def dual(self) -> list[Line]:
        problem = self.problem
        penalty = problem.penalty_function
        limits = [self._box, *[f"{self.on_b} = 0"] * problem.has_free_intercept]
        if self.x != "xᵢ":
            conjugate = " − ½ΣᵢΣⱼ αᵢαⱼyᵢyⱼK(xᵢ, xⱼ)"
        elif penalty.is_squared_norm:
            conjugate = f" − ½‖{self.on_w}‖²"
        else:
            conjugate = " − Σⱼ max(0, |vⱼ| − lⱼ)²/(2rⱼ)" * bool(penalty.ridge[:-1].any())
            is_boxed = (penalty.ridge == 0) & ~penalty.is_in_norm
            limits += [f"v = {self.on_w}", *["|vⱼ| ≤ lⱼ" + " if rⱼ = 0" * bool(conjugate)] * bool(is_boxed[:-1].any())]
            limits += ["‖v‖∗ ≤ 1"] * (penalty.norm is not None)
        if problem.robust is not None:
            limits.append(f"{NORM_TEXTS[float(problem.robust_norm or 2)].replace('w', 'q')} ≤ {problem.robust:g}·Σαᵢ")
        conjugate += f" − ½({self.on_b})²" * problem.has_penalised_intercept
        lines = [Line("maximise", self.gain + conjugate)]
        lines += [Line("" if k else "subject to", limit) for k, limit in enumerate(limits)]
        if problem.hard_rows is not None:
            lines.append(Line("A hard row has no ξ, so its α has no upper bound and no cost."))
        if penalty.norm is not None:
            lines.append(Line("The norm of v is the dual of the penalty's."))
        elif not penalty.is_squared_norm:
            lines.append(Line("Here l and r are each weight's factors of |w| and of ½w² in the penalty."))
        return lines

    @property
    def _box(self) -> str:
        slope = self.problem.loss_function.max_slope
        if self.problem.is_hard or slope == float("inf"):
            return "αᵢ ≥ 0"
        return f"0 ≤ αᵢ ≤ {'' if slope == 1 else f'{slope:g}'}{self.cost}"

    @property
    def _names_b(self) -> bool:
        return self.problem.constraints is not None and self.problem.constraints.names_b
