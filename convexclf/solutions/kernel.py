"""What passes the gate for a kernel SVM: objective − gap ≤ optimum ≤ objective + gap, with gap ≤ tol·objective."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.certify.kernel.terms import certified, kernel_terms
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.problems.kernels import Precomputed
from convexclf.problems.operator import joined
from convexclf.results import short
from convexclf.rows import Array
from convexclf.rows.rounding import Bounded
from convexclf.solutions.classifier import KernelClassifier
from convexclf.solutions.intercept import kernel_intercepts
from convexclf.solutions.solution import Solution


@dataclass(frozen=True, eq=False, repr=False)
class KernelSolution(KernelClassifier):
    """A kernel SVM's certified optimum, as `solve` returns it. The multipliers stand for w, which is Σαᵢyᵢφ(xᵢ).

    Attributes:
        problem: What was solved.
        alpha: Each row's Lagrange multiplier, in [0, Csᵢ].
        b: The intercept.
        b_interval: The least and the greatest optimal intercept, of which `b` is the middle.
        objective: The objective at `alpha` and `b`.
        gap: The duality gap, with the kernel's rounding. The true optimum is within this of `objective`.
        w_error: A bound on the distance from w to the true optimum's weights, in the kernel's space.
        margins: Each row's yᵢ times its score.
        method: How the answer was found.
        linear: Under the linear kernel, the same optimum as a `Solution` with its w.
    """

    problem: KernelSVM
    objective: float
    gap: float
    w_error: float
    b_interval: tuple[float, float]
    alpha: Array
    margins: Array
    margin_errors: Array
    """How far rounding may have moved each from that of this α and b."""
    norm: float
    """‖w‖."""
    method: str
    linear: Solution | None = None

    _omitted = ("vectors", "coefficients", "width", "names", "encoding", "margin_errors", "norm", "linear")
    _derived = ("features", "rows", "slack", "margin_width")

    @classmethod
    def of(cls, problem: KernelSVM, alpha: Array, scores: Bounded, method: str, lift: float = 0.0) -> KernelSolution:
        """With whatever gap these multipliers have. `scores` must be their `bounded_scores`.

        b is chosen to put the free rows at a margin of 1 + `lift`.
        """
        interval = kernel_intercepts(
            problem.signs, problem.sample_weight, problem.cost, alpha, scores.values - lift * problem.signs
        )
        b = (interval[0] + interval[1]) / 2
        if abs(b) <= scores.errors.min(where=alpha > 0, initial=1e-12):  # It is lost in their rounding.
            b = 0.0
            interval = interval if interval[0] < interval[1] else (b, b)
        certificate = certified(problem, alpha, b, scores)
        beta = alpha * problem.signs
        support = np.flatnonzero(alpha)
        vectors = support[:, None] if isinstance(problem.kernel, Precomputed) else problem.rows.take(support)
        terms = kernel_terms(problem, scores)
        margins = terms.losses.operator.bounded_times(beta, b, 0.0, precise=True)
        penalty, in_penalty = terms.penalty.bounded_value(joined(beta, b))
        return cls(
            **_classifier(problem, vectors, beta[support], b),
            problem=problem,
            objective=certificate.objective,
            gap=certificate.gap,
            w_error=float(np.sqrt(certificate.w_error**2 + problem.shift * alpha @ alpha)),
            b_interval=interval,
            alpha=alpha,
            margins=margins.values,
            margin_errors=margins.errors,
            norm=float(np.sqrt(2 * penalty)) if penalty > in_penalty else 0.0,
            method=method,
        )

    @classmethod
    def of_linear(cls, problem: KernelSVM, linear: Solution) -> KernelSolution:
        shared = {
            name: getattr(linear, name)
            for name in ("objective", "gap", "w_error", "b_interval", "alpha", "margins", "method")
        }
        classifier = _classifier(problem, linear.w[None, :], np.ones(1), linear.b)
        norm = float(np.linalg.norm(linear.w))
        return cls(**classifier, problem=problem, margin_errors=0 * linear.margins, norm=norm, linear=linear, **shared)

    @property
    def features(self) -> tuple[str, ...]:
        return self.problem.data.features

    @property
    def rows(self) -> int:
        return len(self.margins)

    @property
    def slack(self) -> Array:
        """ξᵢ = max(0, 1 − mᵢ)."""
        return np.asarray(np.maximum(1 - self.margins, 0))

    @property
    def margin_width(self) -> float:
        """2/‖w‖, in the kernel's space."""
        return 2 / self.norm if self.norm else np.inf

    def summary(self) -> str:
        low, high = self.b_interval
        lines = [
            self.problem.summary(),
            f"objective {self.objective:.15g}, certified gap {self.gap:.1e}",
            f"α > 0 on {np.count_nonzero(self.alpha):,} of {self.rows:,} rows; margin width {self.margin_width:.6g}",
            f"b = {short(self.b)}" + (f" (any b in [{short(low)}, {short(high)}])" if low != high else ""),
            f"method: {self.method}",
        ]
        return "\n".join(lines)


def _classifier(problem: KernelSVM, vectors: Any, coefficients: Array, b: float) -> dict[str, Any]:
    """A precomputed kernel's columns are training rows, which a frame need not name."""
    data = problem.data
    expansion = {"kernel": problem.kernel, "vectors": vectors, "coefficients": coefficients, "b": b}
    names = None if isinstance(problem.kernel, Precomputed) else data.names
    return expansion | {"width": data.rows.d, "classes": data.classes, "names": names, "encoding": data.encoding}
