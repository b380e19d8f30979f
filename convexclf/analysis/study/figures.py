"""An optimum's numbers for a worked answer: a proof's fractions if those are short, and otherwise its floats."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from convexclf.analysis.support.vectors import prove
from convexclf.certify.kernel.exact import exact_block
from convexclf.data.given import as_fraction, as_fractions
from convexclf.errors import ConvexClfError
from convexclf.problems.constraints import Constraints
from convexclf.rows import Array, matrices
from convexclf.solutions.kernel import KernelSolution
from convexclf.solutions.proofs.document import Proof
from convexclf.solutions.solution import Solution

MOST_PROVED = 20_000  # Entries of X.
SHORT = 10**5  # A fraction with a longer denominator reads no better than a decimal.
ON_MARGIN = 1e-9


@dataclass(frozen=True, eq=False)
class Figures:
    solution: Solution | KernelSolution
    is_exact: bool
    alpha: Array
    margins: Array
    b: Any
    w: Array
    """Empty under a kernel."""
    prices: Array
    objective: Any
    b_interval: tuple[Any, Any]

    @classmethod
    def of(cls, solution: Solution | KernelSolution) -> Figures:
        problem = solution.problem
        if problem.rows.n * problem.rows.d <= MOST_PROVED and problem.data.as_given.means is None:
            with contextlib.suppress(ConvexClfError):
                exact = cls._proved(solution)
                numbers = (*exact.alpha, *exact.w, *exact.prices, exact.b, exact.objective)
                if all(each.denominator < SHORT for each in numbers):
                    return exact
        margins = np.where(np.abs(solution.margins - 1) <= ON_MARGIN, 1.0, solution.margins)
        w = prices = np.zeros(0)
        if isinstance(solution, Solution):
            w = solution.w
            prices = prices if solution.multipliers is None else solution.multipliers
        return cls(
            solution,
            False,
            solution.alpha,
            margins,
            solution.b,
            w,
            prices,
            solution.objective,
            solution.b_interval or (0, 0),
        )

    @classmethod
    def _proved(cls, solution: Any) -> Figures:
        proof = prove(solution)
        problem = solution.problem
        alpha = np.array(proof.alpha, object)
        y = problem.signs.astype(int)
        everyone = np.arange(len(y))
        w = prices = np.zeros(0, object)
        if isinstance(proof, Proof):
            w = np.array(proof.w, object)
            prices = np.array(proof.multipliers, object)
            scores = _exact_rows(solution, everyone) @ w
        else:
            support = np.flatnonzero(alpha)
            K, unit = exact_block(problem, everyone, support) or (None, 1)
            scores = K @ (alpha * y)[support] / unit
        return cls(solution, True, alpha, y * (scores + proof.b), proof.b, w, prices, proof.objective, proof.b_interval)

    @cached_property
    def constraints(self) -> Constraints | None:
        """With each ball as its tangent at the optimum."""
        if not isinstance(solution := self.solution, Solution) or (given := solution.problem.constraints) is None:
            return None
        return given.at(solution.w, solution.normals)

    def numbers(self, values: Any) -> Any:
        """The problem's own numbers, in the same arithmetic."""
        return as_fractions(np.asarray(values, object)) if self.is_exact else np.asarray(values, float)

    def rows(self, chosen: Array) -> Array:
        if self.is_exact:
            return _exact_rows(self.solution, chosen)
        return matrices.dense(self.solution.problem.rows.take(chosen))

    @property
    def costs(self) -> Array:
        """C·sᵢ, or sᵢ for a hard margin."""
        problem = self.solution.problem
        if self.is_exact:
            return problem.data.exact_weights(as_fraction(problem.C or 1))
        return (problem.C or 1.0) * problem.sample_weight


def _exact_rows(solution: Solution | KernelSolution, chosen: Array) -> Array:
    given = solution.problem.data.as_given
    return as_fractions(matrices.dense(given.rows.take(chosen))) if given.fractions is None else given.fractions[chosen]


def written(value: Any) -> str:
    is_fraction = isinstance(value, Fraction) and value.denominator < 10 * SHORT
    return (str(value) if is_fraction else f"{float(value) + 0.0:.6g}").replace("-", "−", int(value < 0))
