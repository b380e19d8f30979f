"""What a sweep can turn: C, the radius of a robust margin, or a constraint's bound."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from convexclf.errors import ConvexClfError, InputError, counted
from convexclf.problems.constraint_text import Given
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.problems.kinds import HardMarginSVM
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solvers.column_generation import balanced_duals
from convexclf.solvers.solve import solve

COUNT = 21  # Of the values that are chosen by default.


@dataclass(frozen=True)
class Knob(ABC):
    problem: Any

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def changes(self, value: float) -> dict[str, Any]:
        """For the problem's `replace`."""

    @abstractmethod
    def usual_values(self) -> Array: ...


def knob_for(problem: Problem | KernelSVM, over: Any) -> Knob:
    if isinstance(over, str) and over == "C":
        if isinstance(problem, HardMarginSVM):
            raise InputError("a hard margin has no C", advice="sweep SoftMarginSVM, which tends to it as C grows")
        return OfC(problem)
    if isinstance(problem, KernelSVM):
        raise InputError(f"a kernel SVM is swept over 'C', and not over {over!r}")
    if isinstance(over, str) and over == "robust":
        if not problem.is_binary:
            raise InputError(f"robust takes two classes, so the {problem.name} cannot be swept over it")
        return OfRobust(problem)
    count = 0 if problem.constraints is None else len(problem.constraints.given)
    if not isinstance(over, Integral) or isinstance(over, bool) or not 0 <= int(over) < count:
        raise InputError(
            f"over is {over!r} and the problem has {counted(count, 'constraint')}",
            advice="give 'C', 'robust', or the place of a constraint in its list, counting from 0",
        )
    return OfBound(problem, int(over))


class OfC(Knob):
    """In the units of the problem's convention, if it has one."""

    @property
    def name(self) -> str:
        return "C" if self.problem.convention is None else str(self.problem.convention.name)

    def changes(self, value: float) -> dict[str, Any]:
        convention = self.problem.convention
        return {"C": value if convention is None else replace(convention, value=value)}

    def usual_values(self) -> Array:
        """Under a penalty with kinks, from about where the first weight leaves zero. Otherwise around its own C."""
        unit = self.problem.replace(**self.changes(1.0))
        if isinstance(unit, Problem) and unit.penalty_function.has_kinks and (pull := _first_pull(unit)):
            factors = np.geomspace(1, 1000, COUNT) / pull
        else:
            factors = np.geomspace(1e-3, 100, COUNT) * (self.problem.C or unit.C) / unit.C
        return np.asarray(1 / factors if unit.convention and unit.convention.form.is_on_penalty else factors)


def _first_pull(problem: Problem) -> float:
    """The rows' pull at w = 0, as a multiple of the most that the penalty can take up there."""
    penalty = problem.penalty_function
    pull = problem.combine(problem.dual_weights(np.zeros((problem.rows.n, *problem.shape[:-1]))))
    if problem.has_free_intercept:
        pull = problem.combine(balanced_duals(problem)) * np.bincount(problem.data.codes, problem.cost).min()
    if penalty.norm is not None:
        return penalty.norm.dual_bound(pull)
    return float(np.max(np.abs(pull[..., penalty.l1 > 0]) / penalty.l1[penalty.l1 > 0]))


class OfRobust(Knob):
    name = "robust"

    def changes(self, value: float) -> dict[str, Any]:
        return {"robust": value}

    def usual_values(self) -> Array:
        """Up to where the classes' means can be moved onto each other."""
        problem = self.problem
        shares = problem.sample_weight / problem.data.class_weights[problem.data.codes]
        between = problem.combine(shares)[:-1]
        return np.linspace(0, np.linalg.norm(between, float(problem.robust_norm or 2)) / 2, COUNT)


@dataclass(frozen=True)
class OfBound(Knob):
    place: int

    @property
    def name(self) -> str:
        return "bound"

    def changes(self, value: float) -> dict[str, Any]:
        constraints = list(self.problem.constraints.given)
        constraints[self.place] = constraints[self.place].with_bound(value)
        return {"constraints": constraints}

    def usual_values(self) -> Array:
        """From its own bound to a little beyond what the optimum would be without it."""
        given = self.problem.constraints.given
        own: Given = given[self.place]
        try:
            free = solve(self.problem.replace(constraints=[each for each in given if each is not own]))
        except ConvexClfError:  # It is all that holds the weights.
            return own.bound + (abs(own.bound) or 1.0) * np.linspace(-0.5, 1.5, COUNT)
        if own.ball is not None:
            return np.linspace(0, 1.05 * (own.ball.norm.value(free.w) or own.bound), COUNT + 1)[1:]
        values = own.matrix @ self.problem.constraints.point(free.w, free.b)
        excess = _excess(values, own.lower, own.upper)
        return own.bound + (excess or abs(own.bound) or 1.0) * np.linspace(0, 1.25, COUNT)


def _excess(values: Array, lower: Array, upper: Array) -> float:
    """How far the bound must move for the row that is furthest out to meet it with equality."""
    above = float(np.max(values - upper))
    below = float(np.max(lower - values))
    return above if above >= below else -below
