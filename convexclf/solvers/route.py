"""What a way to the optimum says about itself. The driver knows routes only by this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from convexclf.budget import Budget
from convexclf.problems.candidate import Candidate
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.problems.terms.constraints import LinearConstraints
from convexclf.rows import Array
from convexclf.solvers.referee import Referee

ARRAYS_PER_ROW = 10

Found = tuple[Candidate, str]
"""A candidate, and a description of what ran."""


@dataclass
class Kept:
    """What a solve leaves for the next of a series, whose problems have the same design. It is only a hint."""

    hessian: Array | None = None
    """Of the losses at the last optimum, over C."""
    columns: Any = None
    """The proximal method's."""


@dataclass(frozen=True)
class Request:
    """A problem with its referee, and what the user named."""

    referee: Referee
    solver: str | None = None
    formulation: str | None = None
    parameter: float | None = None
    """The formulation's own constant in place of C."""
    start: Candidate | None = None
    """The optimum of a nearby problem."""
    kept: Kept = field(default_factory=Kept)

    @property
    def problem(self) -> Problem:
        return self.referee.problem

    @property
    def design(self) -> Design:
        return self.referee.problem.design


class Route(ABC):
    stage: ClassVar[str] = "searching"
    """What the line of progress calls it."""
    takes_solver: ClassVar[bool] = False
    """Whether it can run a solver that the user named. A named solver is never swapped for another method."""
    takes_formulation: ClassVar[bool] = False
    takes_terms: ClassVar[tuple[type, ...]] = (LinearConstraints,)
    """The kinds of term that it knows beside the losses, a ridge and an L1 penalty. `Penalty` stands for its norm."""

    @abstractmethod
    def applies(self, request: Request) -> bool:
        """Whether the problem has what this route needs."""

    def chases_a_hard_margin(self, request: Request) -> bool:
        """Whether it would take long to fail where there is none."""
        return True

    def gains_from_start(self, request: Request) -> bool:
        """Whether the request's start puts it ahead of the routes that begin afresh."""
        return False

    def memory(self, request: Request) -> float:
        """About the bytes that it takes beside X. A route that does not fit is not started."""
        problem = request.problem
        return 8 * ARRAYS_PER_ROW * (problem.rows.n + problem.rows.d) * problem.scores_per_row

    @abstractmethod
    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        """Guesses, the best first. Raises `Stuck` to give up."""


Table = Sequence[tuple[Route, Callable[[Problem], bool]]]
"""Routes in the order in which they are tried, each with the problems on which it comes that early."""


def in_order(table: Table, request: Request) -> list[Route]:
    """The routes that can serve the request. One whose lines all fail is a last resort, for when no other can."""
    problem = request.problem
    usable = [route for route in dict.fromkeys(route for route, _ in table) if _can_serve(route, request)]
    early = [route for route, is_early in table if route in usable and is_early(problem)]
    ordered = list(dict.fromkeys(early)) or usable
    return sorted(ordered, key=lambda route: not route.gains_from_start(request)) if request.start else ordered


def _can_serve(route: Route, request: Request) -> bool:
    return (
        (route.takes_solver or request.solver is None)
        and (route.takes_formulation or request.formulation is None)
        and all(isinstance(term, route.takes_terms) for term in _terms(request.problem))
        and route.applies(request)
    )


def _terms(problem: Problem) -> list[object]:
    penalty = problem.penalty_function
    return [*problem.terms.others, *filter(None, [problem.adversary, penalty.norm and penalty])]
