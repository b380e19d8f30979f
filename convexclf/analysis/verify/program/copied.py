"""The user's program, copied so that theirs keeps its values and its status, and solved in several ways."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cloudpickle
import cvxpy as cp
import numpy as np

from convexclf.budget import Budget
from convexclf.errors import InputError, Stuck, listed
from convexclf.rows import Array
from convexclf.solvers import backends

LONGEST_TEXT = 60


@dataclass(frozen=True)
class Copied:
    cost: Any
    """What it minimises."""
    constraints: list[Any]
    variables: list[Any]
    w: Any
    b: Any
    """What the user said that those are, or None."""
    budget: Budget

    @classmethod
    def of(cls, program: cp.Problem, w: Any, b: Any, budget: Budget) -> Copied:
        _check_convex(program)
        stated = (program.objective, program.constraints, _among(program, "w", w), _among(program, "b", b))
        # A deep copy gets new ids, but in cvxpy 1.7 it keeps what a solve has cached under the old ones, and aborts.
        objective, constraints, w, b = cloudpickle.loads(cloudpickle.dumps(stated))
        cost = objective.expr if isinstance(objective, cp.Minimize) else -objective.expr
        return cls(cost, constraints, cp.Problem(objective, constraints).variables(), w, b, budget)

    def solve(self, extra: Any = 0.0, weight: float = 1.0, fixed: tuple[Any, ...] = ()) -> str:
        """Leave the variables at the minimum of weight·cost + extra, if there is one. Returns the solver's status."""
        program = cp.Problem(cp.Minimize(weight * self.cost + extra), [*self.constraints, *fixed])
        for is_tight in (True, False):
            try:
                backends.run(program, backends.DEFAULT, self.budget.renewed(), tight=is_tight)
                return str(program.status)
            except Stuck:
                if program.status in (cp.UNBOUNDED, cp.INFEASIBLE):
                    break
        return str(program.status or "not solved")

    def near(self, point: Any, target: Array, size: float) -> float | None:
        """Leave `point` drawn toward the target, and return the cost there. A cost of this `size` resists it little."""
        pull = cp.sum_squares(point - target) / float(np.sum(target**2))
        is_solved = self.solve(pull, 1 / size if size < np.inf else 0.0) in cp.settings.SOLUTION_PRESENT
        return float(self.cost.value) if is_solved else None


def named(k: int, constraint: Any) -> str:
    """A constraint by its place, and by its text if that does not spell out the data."""
    text = " ".join(str(constraint).split())
    if len(text) > LONGEST_TEXT:
        text = f"on {listed(variable.name() for variable in constraint.variables())}"
    return f"[{k}] {text}"


def _check_convex(program: cp.Problem) -> None:
    advice = "state it by the rules of DCP. Rounding can leave a Gram matrix indefinite, which cp.psd_wrap excuses"
    if unset := [each.name() for each in program.parameters() if each.value is None]:
        raise InputError(f"the program's parameter {listed(unset)} has no value: set one")
    if whole := [
        each.name() for each in program.variables() if each.attributes["boolean"] or each.attributes["integer"]
    ]:
        raise InputError(f"the program is not convex, since {listed(whole)} must be whole numbers")
    if not program.objective.is_dcp():
        raise InputError("cvxpy cannot show that the program's objective is convex", advice=advice)
    for k, constraint in enumerate(program.constraints):
        if not constraint.is_dcp():
            raise InputError(f"cvxpy cannot show that the constraint {named(k, constraint)} is convex", advice=advice)


def _among(program: cp.Problem, role: str, given: Any) -> Any:
    """A variable's name, a variable, or an expression of the program's variables."""
    if given is None:
        return None
    variables = program.variables()
    if isinstance(given, str) and len(matches := [each for each in variables if each.name() == given]) == 1:
        return matches[0]
    if isinstance(given, cp.Expression) and {each.id for each in given.variables()} <= {each.id for each in variables}:
        return given
    raise InputError(
        f"{role} is not one of the program's variables, which are {listed(each.name() for each in variables)}"
    )
