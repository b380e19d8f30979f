"""Problems that differ in one number, solved in turn. Each starts where the optima before it were heading."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.problems.problem import Problem
from convexclf.solutions.solution import Solution
from convexclf.solvers.driver import first_certified
from convexclf.solvers.existence import overlap
from convexclf.solvers.referee import Referee
from convexclf.solvers.registry import ROUTES
from convexclf.solvers.route import Kept, Request
from convexclf.solvers.solve import solve, solving
from convexclf.solvers.warm_start import carried_over

SMOOTH = 1.5  # C may grow or shrink by this factor in a step that is extrapolated.


@dataclass
class Series:
    """Its caller checks that X has not been edited."""

    time_limit: float | None
    last: list[Any] = field(default_factory=list)
    """Up to two solutions, the latest first."""
    kept: Kept = field(default_factory=Kept)

    def solve(self, problem: Problem | KernelSVM) -> Any:
        if isinstance(problem, KernelSVM):
            solution: Any = solve(problem, start=next(iter(self.last), None), time_limit=self.time_limit)
        else:
            solution = self._linear(problem)
        self.last = [solution, *self.last[:1]]
        return solution

    def _linear(self, problem: Problem) -> Solution:
        budget = Budget.of(problem, self.time_limit)
        if not (self.last and problem.takes_design_of(self.last[0].problem)):
            self.kept = Kept()
        with solving():
            with contextlib.suppress(Stuck):
                overlap.check_constraints(problem, budget.renewed())
            request = Request(Referee(problem), start=self._start(problem), kept=self.kept)
            return first_certified(request, ROUTES, budget)

    def _start(self, problem: Problem) -> Candidate | None:
        """A smooth loss's optimum is nearly linear in log C over short steps, until a weight reaches zero."""
        if not self.last:
            return None
        start = carried_over(self.last[0], problem)
        if len(self.last) < 2 or not problem.has_smooth_loss or problem.constraints is not None or problem.has_norms:
            return start
        latest, before = self.last
        ahead, behind = -np.diff(np.log([each.C or 1.0 for each in (problem, latest.problem, before.problem)]))
        if not (behind and abs(ahead) <= min(np.log(SMOOTH), 2 * abs(behind))):
            return start
        w = latest.w + ahead / behind * (latest.w - before.w)
        b = latest.b + ahead / behind * (latest.b - before.b)
        return replace(start, w=np.where(w * latest.w > 0, w, 0.0) if problem.has_kinks_in_w else w, b=b)
