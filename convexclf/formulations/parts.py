"""The cvxpy expressions from which every formulation is built."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from convexclf import memory
from convexclf.errors import InputError
from convexclf.formulations.norms import harm, norm_of
from convexclf.problems.problem import Problem, check_problem
from convexclf.rows import Array, Matrix, matrices

MOST_ENTRIES = 30_000_000
BYTES_PER_ENTRY = 500  # What cvxpy and its solver need.


def _entries(problem: Problem) -> int:
    return (problem.rows.stored + 4 * problem.rows.n) * problem.scores_per_row


def bytes_for(problem: Problem) -> float:
    """The program, and a solver's factor, which may fill in on the shorter side of X."""
    filled = min(min(problem.rows.shape) * problem.scores_per_row, math.sqrt(100 * _entries(problem)))
    return BYTES_PER_ENTRY * _entries(problem) + 16 * filled**2


@dataclass(frozen=True, eq=False)
class Parts:
    """A problem's data, variables and penalty in cvxpy, from which a formulation is built.

    Rows of zero weight are left out.

    Args:
        problem: Any linear problem.
        scale: If it is given, the variable is w·scale. That change of units leaves the program's value as it is.

    Raises:
        InputError: If the program would be too large.

    Example:
        >>> import convexclf as cc
        >>> cc.Parts(cc.HardMarginSVM([[0, 1], [2, 3]], [0, 1])).w.shape
        (2,)
    """

    problem: Problem
    scale: Array | None = None

    def __post_init__(self) -> None:
        check_problem(problem := self.problem)
        if (entries := _entries(problem)) > MOST_ENTRIES:
            raise InputError(
                f"the whole cvxpy program would have {entries:,} entries and the limit is {MOST_ENTRIES:,}",
                advice="use a sample of the rows, or solve with no formulation or solver named",
            )
        problem.rows.check_local()
        memory.check(bytes_for(problem), "the whole cvxpy program")

    @cached_property
    def rows(self) -> Array:
        """The user's row number for each row of the program."""
        return np.flatnonzero(self.problem.sample_weight)

    @cached_property
    def X(self) -> Matrix:
        return self.problem.rows.take(self.rows)

    @cached_property
    def y(self) -> Array:
        return np.asarray(self.problem.signs[self.rows])

    @cached_property
    def s(self) -> Array:
        return np.asarray(self.problem.sample_weight[self.rows])

    @cached_property
    def Z(self) -> Matrix:
        """The rows yᵢxᵢ. A penalised intercept is the weight of one more feature, equal to 1."""
        return matrices.rescale(matrices.with_ones(self.X) if self.problem.has_penalised_intercept else self.X, self.y)

    @cached_property
    def variables(self) -> dict[str, Any]:
        *classes, width = self.problem.shape
        named = {"w": cp.Variable((*classes, width - 1), name="w"), "b": cp.Variable(tuple(classes), name="b")}
        return named if self.problem.has_intercept else {"w": named["w"]}

    @cached_property
    def w(self) -> Any:
        w = self.variables["w"]
        return w if self.scale is None else cp.multiply(w, np.broadcast_to(1 / self.scale, w.shape))

    @cached_property
    def b(self) -> Any:
        return self.variables.get("b", cp.Constant(np.zeros(self.problem.shape[:-1])))

    @cached_property
    def margins(self) -> Any:
        """yᵢ(w·xᵢ + b + oᵢ), less what an adversary takes off it; with more classes, the scores wₖ·xᵢ + bₖ."""
        X = matrices.rescale(self.X, self.y, None if self.scale is None else 1 / self.scale)
        if self.problem.is_binary:
            margins = X @ self.variables["w"] + self.y * self.b
            margins = margins if self.problem.adversary is None else margins - harm(self.problem, self.w)
            return margins if self.offset is None else margins + self.offset
        return X @ self.variables["w"].T + self.y[:, None] @ cp.reshape(self.b, (1, -1), order="C")

    @cached_property
    def offset(self) -> Array | None:
        """What the problem's offset adds to each margin."""
        offset = self.problem.data.offset
        return None if offset is None else self.y * offset[self.rows]

    @cached_property
    def is_own(self) -> Array:
        """Per row and class, whether that is the row's class."""
        return np.asarray(self.problem.data.codes[self.rows, None] == np.arange(len(self.problem.classes)))

    @cached_property
    def pairs(self) -> sparse.csr_array:
        """The matrix from the scores, row by row, to each row's own score minus each of its K − 1 rivals'."""
        unit = sparse.eye_array(self.is_own.size, format="csr")
        return (
            unit[np.repeat(np.flatnonzero(self.is_own), self.is_own.shape[1] - 1)] - unit[np.flatnonzero(~self.is_own)]
        )

    @cached_property
    def pair_margins(self) -> Any:
        """mᵢₖ, with a column for each rival in the classes' order."""
        return cp.reshape(self.pairs @ cp.vec(self.margins, order="C"), (len(self.y), -1), order="C")

    def by_class(self, by_rival: Array) -> Array:
        """Values with a column for each rival, as a column for each class with zeros for the row's own."""
        values = np.zeros(self.is_own.shape)
        values[~self.is_own] = np.ravel(by_rival)
        return values

    @cached_property
    def penalty(self) -> Any:
        """½‖w‖², ‖w‖₁ or whatever else the problem puts on w, plus ½b² if the intercept is penalised."""
        penalty = self.problem.penalty_function
        ridge = penalty.ridge[:-1]
        terms = []
        if ridge.any() and self.scale is not None and self.problem.is_binary:
            # The same number, without the extra variables that cvxpy adds to square an expression.
            weights = sparse.diags_array(ridge * self.scale**-2 / 2)
            terms.append(cp.quad_form(self.variables["w"], weights, assume_PSD=True))
        elif ridge.any():
            terms.append(cp.sum_squares(self._weighted(np.sqrt(ridge))) / 2)
        if penalty.has_l1:
            terms.append(cp.sum(cp.abs(self._weighted(penalty.l1[:-1]))))
        if penalty.norm is not None:
            terms.append(norm_of(penalty.norm, self.w))
        if self.problem.has_penalised_intercept:
            terms.append(cp.sum_squares(self.b) / 2)
        return reduce(operator.add, terms) if terms else cp.Constant(0.0)

    @property
    def penalty_text(self) -> str:
        return self.problem.penalty_function.text

    def _weighted(self, factors: Array) -> Any:
        return self.w if (factors == 1).all() else cp.multiply(np.broadcast_to(factors, self.w.shape), self.w)

    @property
    def norm(self) -> Any:
        """‖w‖, with b among the weights if it is penalised. Under a penalty with no ridge, it is that penalty."""
        ridge = self.problem.penalty_function.ridge
        if not ridge.any():
            return self.penalty
        w = self._weighted(np.sqrt(ridge[:-1]))
        return cp.norm(cp.hstack([w, self.b]) if self.problem.has_penalised_intercept else w)

    @cached_property
    def constraints(self) -> dict[str, Any]:
        """The user's constraints on w and b, and the hard rows'."""
        return self.constraints_at(1.0)

    def constraints_at(self, level: Any) -> dict[str, Any]:
        """The same on (w, b)/level, for a program whose margin lies at that level."""
        problem = self.problem
        named = {}
        if problem.hard_rows is not None:
            named["hard_rows"] = self.margins[problem.is_hard_row[self.rows]] >= level
        if (given := problem.constraints) is None:
            return named
        for ball in given.balls:
            named[ball.text] = norm_of(ball.norm, self.w) <= ball.radius * level
        excess = given.linear.on_w @ cp.vec(self.w, order="C") - given.targets * level
        if given.names_b:
            excess += given.on_b * self.b
        relations = {"lower": operator.ge, "upper": operator.le, "equal": operator.eq}
        return named | {kind: relations[kind](excess[which], 0) for kind, which in given.kinds.items()}

    def one_representative(self) -> tuple[dict[str, Any], tuple[str, ...]]:
        """Constraints, and their text, that fix what all classes share where no penalty does."""
        problem = self.problem
        if problem.has_reference_class:
            return {f"first_class_{name}": variable[0] == 0 for name, variable in self.variables.items()}, (
                "w₁ = 0, b₁ = 0",
            )
        constraints = {}
        lines = []
        if not problem.is_binary and problem.has_free_intercept:
            constraints["centred_b"] = cp.sum(self.b) == 0
            lines.append("Σₖ bₖ = 0")
        if not problem.is_binary and len(free := np.flatnonzero(problem.penalty_function.is_free[:-1])):
            constraints["centred_w"] = cp.sum(self.w[:, free], axis=0) == 0
            lines.append("Σₖ wₖⱼ = 0 if fⱼ = 0")
        return constraints, tuple(lines)

    def prices(self) -> Array | None:
        """The solved multipliers of `constraints`, each as the optimum's derivative in its target."""
        if (given := self.problem.constraints) is None:
            return None
        prices = np.zeros(len(given.targets))
        for kind, which in given.kinds.items():
            prices[which] = self.constraints[kind].dual_value * (1 if kind == "lower" else -1)
        for ball in given.balls:
            prices[ball.row] = -np.sum(self.constraints[ball.text].dual_value)
        return np.asarray(np.clip(prices, given.low, given.high))

    def values(self) -> tuple[Array, Any]:
        """The solved w and b."""
        return self.problem.split(self.problem.join(self.w.value, self.b.value))
