"""What a way to the optimum says about itself. The driver knows routes only by this."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from convexclf.budget import Budget
from convexclf.problems.candidate import Candidate
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.solvers.referee import Referee

ARRAYS_PER_ROW = 10

Found = tuple[Candidate, str]
"""A candidate, and a description of what ran."""


@dataclass(frozen=True)
class Request:
    """A problem with its referee, and what the user named."""

    referee: Referee
    solver: str | None = None
    formulation: str | None = None
    parameter: float | None = None
    """The formulation's own constant in place of C."""

    @property
    def problem(self) -> Problem:
        return self.referee.problem

    @property
    def design(self) -> Design:
        return self.referee.problem.design

    @property
    def slowdown(self) -> float:
        """The factor by which a method that iterates in the user's own units is slowed by their scaling."""
        design = self.design
        is_uneven = design.centre.any() or design.scale.max() > 100 * np.median(design.scale)
        return 100.0 if is_uneven and not design.rows.is_sparse else 1.0


class Route(ABC):
    stage: ClassVar[str] = "searching"
    """What the line of progress calls it."""
    takes_solver: ClassVar[bool] = False
    """Whether it can run a solver that the user named. A named solver is never swapped for another method."""
    takes_formulation: ClassVar[bool] = False
    takes_hard_rows: ClassVar[bool] = False

    @abstractmethod
    def applies(self, request: Request) -> bool:
        """Whether the problem has what this route needs."""

    @abstractmethod
    def cost(self, request: Request) -> float:
        """A rough estimate of the work, in the budget's unit. Infinite for a route that is only a last resort."""

    def memory(self, request: Request) -> float:
        """About the bytes that it takes beside X. A route that does not fit is not started."""
        problem = request.problem
        return 8 * ARRAYS_PER_ROW * (problem.rows.n + problem.rows.d) * problem.scores_per_row

    @abstractmethod
    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        """Guesses, the best first. Raises `Stuck` to give up."""


def in_order(routes: Iterable[Route], request: Request) -> list[Route]:
    """The routes that can serve the request, the cheapest first."""
    usable = [
        route
        for route in routes
        if (route.takes_solver or request.solver is None)
        and (route.takes_formulation or request.formulation is None)
        and (route.takes_hard_rows or request.problem.hard_rows is None)
        and route.applies(request)
    ]
    costs = {route: route.cost(request) for route in usable}
    affordable = [route for route in usable if costs[route] < np.inf]
    return sorted(affordable or usable, key=costs.__getitem__)
