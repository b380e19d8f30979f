"""The ways to a candidate, and the order in which a problem's shape suggests them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg, sparse

from convexclf.budget import Budget
from convexclf.certify.candidate import Candidate, Stuck
from convexclf.certify.referee import Referee
from convexclf.certify.solution import Solution
from convexclf.formulations.parts import MOST_ENTRIES
from convexclf.problems.problem import Problem
from convexclf.rows import matrices as rows
from convexclf.solvers.active_set import kkt
from convexclf.solvers.active_set.linear import polish_hinge
from convexclf.solvers.column_generation import few_features
from convexclf.solvers.cvxpy_program import backends as solvers
from convexclf.solvers.cvxpy_program.guess import whole_program
from convexclf.solvers.newton.minimise import Smooth, sample_sizes
from convexclf.solvers.polish import finish, rescaled, smooth_optimum, visible
from convexclf.solvers.smoothed_hinge import shrinking as tall

SMALL = 25_000  # Entries of the program up to which cvxpy solves the whole of it first.
SMALL_SOFTMAX = 8_000  # Its cones are far more work.
NARROW = 1000  # Features up to which a Newton step's dense factorisation is cheap.
MANY_FEATURES = 350  # From here a variant's pivots over every feature are too dear.
FACTORED = 5000  # With more rows and more features than this, each of a solver's iterations takes seconds.
ROTATED = 20_000_000  # Entries up to which a wide X may be rotated into the span of its rows.

Found = tuple[Candidate, str]
Route = Callable[[Budget], Iterator[Found]]
"""Yields candidates, the best first, each with a description of what ran."""


@dataclass(frozen=True)
class Routes:
    referee: Referee
    solve_part: Callable[[Problem], Solution] | None = None
    """Solves the problem on some of its features."""
    solver: str | None = None
    formulation: str | None = None
    parameter: float | None = None

    @property
    def problem(self) -> Problem:
        return self.referee.problem

    @property
    def entries(self) -> int:
        X = self.problem.X
        return int((max(rows.stored(X), 2 * X.shape[1]) + 8 * X.shape[0]) * np.prod(self.problem.shape[:-1]))

    @property
    def is_small(self) -> bool:
        return self.entries <= (SMALL if self.problem.is_binary else SMALL_SOFTMAX)

    def in_order(self) -> list[Route]:
        problem = self.problem
        n, d = self.problem.X.shape
        whole: list[Route] = [partial(self.whole, scaled=True), partial(self.whole, scaled=False)]
        own: list[Route] = []
        if problem.is_plain_svm:
            narrow: list[Route] = [self.working_set, partial(self.working_set, thorough=True)] * (d <= kkt.LARGEST)
            if self.solver is not None:
                own = narrow if n > d else []
            else:
                own = [*narrow, self.dual] if d <= NARROW and n > d else [self.dual, *narrow]
        elif problem.penalty == "l1" and problem.constraints is None and d > MANY_FEATURES and self.solve_part:
            own = [self.few_features]
        elif problem.loss != "hinge" and self.solver is None and (problem.is_plain or d <= MANY_FEATURES):
            own = [self.newton]
        if self.solver is None and problem.is_plain and problem.penalty and n < d and n * d <= ROTATED:
            own.insert(0 if self.is_small or self._is_badly_scaled() else 1, self.row_space)
        if self.formulation is not None or not own:
            return whole
        if self.is_small:
            return [whole[0], *own, whole[1]]
        is_affordable = self.entries <= MOST_ENTRIES / 4 and min(n, d) <= FACTORED
        return own + whole * is_affordable

    def whole(self, budget: Budget, *, scaled: bool) -> Iterator[Found]:
        name = self.formulation or "primal"
        solver = self.solver or solvers.DEFAULT
        problem = self.problem
        design = self.referee.design
        stated = visible(self.referee) if self.parameter is None and scaled else problem
        guess = whole_program(
            stated, design, name, self.parameter, solver, budget, scaled=scaled, tight=not scaled
        ).candidate
        method = f"{name} program in cvxpy ({solver})"
        try:
            yield finish(self.referee, guess, stated, budget), f"{method}, polished"
        except Stuck:
            if design.width <= kkt.LARGEST:
                raise
        if design.width > kkt.LARGEST:
            yield guess, f"{method}, not polished"

    def working_set(self, budget: Budget, *, thorough: bool = False) -> Iterator[Found]:
        """Rows that only seem tied take a pivot each. The quick form then gives up, and the thorough one sorts them."""
        problem = self.problem
        design = self.referee.design
        stated = visible(self.referee)
        guess, near, method = tall.working_set_guess(stated, design, self.solver, budget, thorough=thorough)
        guess = rescaled(guess, stated, problem)
        pivots = None if thorough else 25 + min(100, 10**8 // design.width**3)
        yield polish_hinge(problem, design, guess, budget, near, pivots), f"{method}, polished"

    def dual(self, budget: Budget) -> Iterator[Found]:
        from convexclf.solvers.dual_ascent import ascent as wide  # Importing numba takes longer than a small solve.

        patient = self.problem.X.shape[1] > kkt.LARGEST and np.prod(self.problem.X.shape) > ROTATED
        yield (
            wide.dual_optimum(self.problem, budget, patient=bool(patient)),
            "dual coordinate ascent, polished by conjugate gradients",
        )

    def newton(self, budget: Budget) -> Iterator[Found]:
        problem = self.problem
        design = self.referee.identified.design if problem.is_plain else self.referee.design
        theta = np.zeros((design.width, *problem.shape[:-1]))
        if problem.is_plain:
            whole = Smooth(design, problem.row_loss, problem.cost)
            for size in sample_sizes(design.n, theta.size):
                start = whole.on_sample(problem.data.codes, size).minimise(theta, budget, tolerance=1e-4, steps=12)
                # A sample that happens to be separated sends the fit far away, which may be no help.
                is_near = problem.penalty or np.abs(start).max() < 50
                theta = start if is_near or whole.value(start) < whole.value(theta) else theta
        yield smooth_optimum(self.referee, theta, budget), "Newton's method"

    def few_features(self, budget: Budget) -> Iterator[Found]:
        if self.solve_part is not None:
            yield few_features(self.problem, self.solve_part, budget)

    def row_space(self, budget: Budget) -> Iterator[Found]:
        """With more features than rows, w lies in the rows' span, where the problem has only n features."""
        problem = self.problem
        centre = self.referee.design.centre
        X = rows.shift(problem.X, centre)
        # Householder QR keeps small columns if they come last.
        order = np.argsort(-self.referee.design.scale, kind="stable")
        order = order[rows.column_squares(X)[order] > 0] if rows.stored(X) else order
        Q, R, pivots = linalg.qr(rows.dense(X[:, order]).T, mode="economic", pivoting=True)
        rotated = problem.replace(data=problem.data.with_features(np.ascontiguousarray(R.T[np.argsort(pivots)])))
        inner = Routes(Referee(rotated))
        route: Route = partial(inner.working_set, thorough=True) if problem.loss == "hinge" else inner.newton
        for found, method in route(budget):
            w = np.zeros((*found.w.shape[:-1], X.shape[1]))
            w[..., order] = found.w @ Q.T
            yield replace(found, w=w, b=found.b - w @ centre), f"in the rows' span, {method}"

    def _is_badly_scaled(self) -> bool:
        """Whether methods that work in the user's own units would crawl."""
        design = self.referee.design
        return not sparse.issparse(design.X) and bool(
            design.centre.any() or design.scale.max() > 100 * np.median(design.scale)
        )
