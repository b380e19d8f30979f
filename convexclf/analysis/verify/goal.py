"""What a run should approach: the optimum, or on separated rows the direction of the maximum margin.

There a likelihood has no minimiser. Gradient descent lengthens the weights forever, and turns them toward the hard
margin's, with b counted as a weight since descent treats it as one. The angle falls only about as 1/log t.
"""

from dataclasses import dataclass, replace

import numpy as np

from convexclf.analysis.verify.curves import Run
from convexclf.analysis.verify.weights import optimum_of
from convexclf.errors import SeparationError
from convexclf.problems.kinds import HardMarginSVM, MulticlassSVM
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solutions.solution import Solution
from convexclf.solvers.solve import solve


@dataclass(frozen=True)
class Goal:
    problem: Problem
    solution: Solution
    """The problem's optimum, or that of its hard margin."""

    @classmethod
    def of(cls, problem: Problem, solution: Solution | None, time_limit: float | None = None) -> "Goal":
        """Raises `SeparationError` if there is no optimum and the separation is not complete."""
        if (
            isinstance(solution, Solution)
            and _may_be_separated(problem)
            and solution.problem.same_as(_hard_margin(problem))
        ):
            return cls(problem, solution)
        try:
            return cls(
                problem, solve(problem, time_limit=time_limit) if solution is None else optimum_of(problem, solution)
            )
        except SeparationError as error:
            if error.kind != "complete" or not _may_be_separated(problem):
                raise
        return cls(problem, solve(_hard_margin(problem), time_limit=time_limit))

    @property
    def is_direction(self) -> bool:
        return self.solution.problem.is_hard and not self.problem.is_hard

    def measure(self, iterates: Array, objective: Array | None = None) -> Run:
        """`objective` is ours at each iterate, if it is known already."""
        problem = self.problem
        if objective is None:
            objective = np.array([problem.objective(*problem.split(theta)) for theta in iterates])
        if self.is_direction:
            return Run.in_direction(problem, self.solution, iterates, objective)
        return Run.of(self.solution, iterates, objective)


def _may_be_separated(problem: Problem) -> bool:
    return not problem.is_penalised and problem.is_plain and problem.data.targets is None


def _hard_margin(problem: Problem) -> Problem:
    """An offset stays bounded while the weights grow, so it has no part in the limit."""
    data = replace(problem.data, offset=None)
    intercept = "penalized" if problem.has_intercept else "none"
    return (
        HardMarginSVM(data, intercept=intercept)
        if problem.is_binary
        else MulticlassSVM(data, C=None, intercept=intercept)
    )


def pace(angles: Array) -> str:
    """How slowly an angle falls, in words."""
    last = len(angles) - 1
    return (
        f"the angle fell from {angles[last // 2]:.3g}° to {angles[last]:.3g}° over the second half. "
        f"At a constant step it falls about as 1/log t, so halving it may take {float(last) ** 2:.0e} iterates"
    )
