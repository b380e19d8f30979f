"""Newton's method on the device that holds X, for a likelihood under a ridge. The certificate stays on the host."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from convexclf.budget import Budget
from convexclf.data.foreign import on_host
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows.matrices import namespace
from convexclf.solvers.equations import conjugate_gradients
from convexclf.solvers.newton import rough
from convexclf.solvers.newton.minimise import Model, Step, minimise
from convexclf.solvers.newton.objective import Objective, Point
from convexclf.solvers.newton.preconditioners import kronecker_from
from convexclf.solvers.route import Found, Request, Route

BLOCK = 2**26  # Entries of X that are widened to float64 at once.
WIDEST = 8000  # Features, whose Gram matrix is decomposed in each step.
MOST_STEPS = 100
MOST_ITERATIONS = 250


class OnDevice(Route):
    stage = "Newton's method on the device"

    def applies(self, request: Request) -> bool:
        problem = request.problem
        data = problem.data
        is_ridged = bool(problem.penalty_function.strong_convexity) and not problem.has_kinks_in_w
        has_labels = problem.loss_function.is_likelihood and data.targets is None and data.offset is None
        return data.resident is not None and is_ridged and has_labels and problem.rows.d <= WIDEST

    def gains_from_start(self, request: Request) -> bool:
        return True

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        problem = request.problem
        design = problem.design
        start = np.zeros(design.size) if request.start is None else design.from_user(request.start.w, request.start.b)
        try:
            theta = _optimum(problem, design.without_shared_part(start), budget)
        except (RuntimeError, TypeError) as error:  # PyTorch's, where memory runs out or a device has no float64.
            raise Stuck(f"the device could not do it ({error})") from None
        yield Candidate(*problem.to_user(theta)), self.stage


def _optimum(problem: Problem, start: Any, budget: Budget) -> Any:
    assert problem.data.resident is not None
    rows = ResidentRows(problem.data.resident.X, problem.design)
    loss = problem.loss_function.of(rows.there(problem.data.codes))
    objective = Objective(rows, loss, rows.there(problem.cost))  # type: ignore[arg-type]
    return on_host(minimise(objective, rows.there(start), ByProducts(rows), budget, steps=MOST_STEPS).theta)


@dataclass(frozen=True, eq=False)
class ResidentRows:
    """The design's products, from an X that stays where it is."""

    X: Any
    design: Design

    def there(self, values: Any) -> Any:
        return namespace(self.X).asarray(np.array(values), device=self.X.device)

    @cached_property
    def ridge(self) -> Any:
        return self.there(self.design.ridge)

    @cached_property
    def signs(self) -> Any:
        return self.there(self.design.signs)

    @cached_property
    def in_float32(self) -> Any:
        xp = namespace(self.X)
        return xp.concat([xp.astype(block, xp.float32) for _, block in self._blocks()])

    def times(self, theta: Any) -> Any:
        xp = namespace(theta)
        scores = xp.concat([block @ xp.reshape(theta, self.design.shape) for _, block in self._blocks()])
        return scores * self.signs if scores.ndim == 1 else scores

    margins = times

    def adjoint(self, u: Any) -> Any:
        signed = u * self.signs if u.ndim == 1 else u
        return namespace(u).reshape(sum(block.T @ signed[where, ...] for where, block in self._blocks()), (-1,))

    def gram(self, weights: Any) -> Any:
        return sum(block.T @ (weights[where, None] * block) for where, block in self._blocks())

    def _blocks(self) -> Iterator[tuple[slice, Any]]:
        """The design's rows in float64, without their signs."""
        xp = namespace(self.X)
        design = self.design
        centre, scale = map(self.there, (design.centre, design.scale))
        size = max(1, BLOCK // design.width)
        for start in range(0, design.n, size):
            where = slice(start, min(start + size, design.n))
            block = (xp.astype(self.X[where, :], xp.float64) - centre) / scale
            yield where, xp.concat([block, xp.ones_like(block[:, :1])], axis=1) if design.has_intercept else block


@dataclass
class ByProducts(Model):
    rows: ResidentRows

    def step(self, here: Point, share: float, floor: float, budget: Budget) -> Step:
        rows = self.rows
        cost = here.objective.cost
        by_row = here.objective.loss.hessians(here.margins)
        H = rough.RoughHessian.of(rows.in_float32, by_row, cost, rows.ridge)
        inverse = kronecker_from(rows.gram, by_row, cost, rows.ridge)
        del by_row

        def times(vector: Any) -> Any:
            budget.spend(rows.design.entries)
            return H.times(vector)

        accuracy = min(0.1, max(share**0.5, rough.ACCURACY))
        step, _ = conjugate_gradients(
            times, -here.gradient, inverse, accuracy=accuracy, floor=floor, most=MOST_ITERATIONS
        )
        return Step(step)
