"""Narrow down which rows are near the margin, state the slack QP for those alone in cvxpy, and polish its answer."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.formulations.working_set import slack_qp
from convexclf.problems.design import Design
from convexclf.rows import Array
from convexclf.solvers import backends
from convexclf.solvers.active_set import kkt
from convexclf.solvers.active_set.polish import polish_hinge, snap_to_bounds
from convexclf.solvers.active_set.weight_pieces import WeightPieces
from convexclf.solvers.route import Found, Request, Route
from convexclf.solvers.small_c import at_visible_C, scaled_down
from convexclf.solvers.smoothed_hinge.shrinking import Shrinking

# The width of the band at which each can take over. In the narrowest, rows are tied.
FOR_QP = 5e-3
FOR_PIVOTS = 1e-6
NARROWEST = 1e-11
QP_ROWS = 3  # Rows per column in a band that the QP is given.
PIVOTED_ROWS = 20  # Per column. Among more, the polish chooses its own.
ROWS_PER_PIVOT = 100
QP_WORK = 3e7  # Multiplications per iteration up to which an interior-point solver is quick.


@dataclass(frozen=True)
class SmoothedHingeNewton(Route):
    thorough: bool = False
    """Rows that only seem tied take a pivot each. The quick form then gives up, and the thorough one sorts them."""

    stage = "Newton on a smoothed hinge"
    takes_solver = True

    def applies(self, request: Request) -> bool:
        problem = request.problem
        rows = problem.rows
        # Its stages are paced by the penalty.
        is_hinge = problem.is_binary_hinge and not problem.penalty_function.is_free[:-1].any()
        has_work_for_a_solver = request.solver is None or (rows.n > rows.d and problem.is_plain)
        return is_hinge and max(rows.d, WeightPieces.count(problem)) <= kkt.LARGEST and has_work_for_a_solver

    def memory(self, request: Request) -> float:
        size = request.design.width + WeightPieces.count(request.problem)
        return super().memory(request) + 100 * size**2 + request.design.rows.stored * request.design.rows.is_local

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        problem = request.problem
        design = request.design
        stated = at_visible_C(problem)
        run = Shrinking.from_samples(stated, budget)
        wants_qp = self._narrow(run, design)
        theta = run.continuation.theta
        alpha = run.factor * run.continuation.multipliers()
        method = "Newton on a smoothed hinge"

        near = _near_the_band(run)
        if (wants_qp or request.solver is not None) and len(near):
            solver = request.solver or backends.DEFAULT
            theta, alpha[near] = _solve_qp(run, near, alpha[near].max() or 1.0, solver)
            method += f", slack QP on {len(near):,} rows in cvxpy ({solver})"

        chosen = run.kept[near].astype(int) if 0 < len(near) <= PIVOTED_ROWS * design.width else None
        guess = scaled_down(run.on_all_rows(theta, alpha), stated, problem)
        # Where most rows tie, a further stage costs as much as a pivot for every few hundred of them.
        max_pivots = None if self.thorough else max(pivot_budget(design.width), run.count // ROWS_PER_PIVOT)
        del run, alpha
        yield polish_hinge(problem, guess, budget, chosen, max_pivots), f"{method}, polished"

    def _narrow(self, run: Shrinking, design: Design) -> bool:
        """Narrow the band until the QP or the pivots can take over. Returns whether the QP is worth its cost."""
        row_entries = design.rows.stored / design.n
        stayed = 0.0
        while True:
            width = run.continuation.width
            qp_work = (row_entries**2 + 2000) * 1.5 * run.count + design.width**3 / 3
            is_cheap = qp_work <= QP_WORK and not self.thorough and not run.continuation.kinks
            last_width = NARROWEST if self.thorough else FOR_QP if is_cheap else FOR_PIVOTS
            is_few = run.count <= QP_ROWS * design.width or stayed > 0.8
            # A tenth of all rows that stay in the band are tied, as they are when w = 0. More stages would not help.
            is_tied = not self.thorough and stayed > 0.99 and run.count > design.n / 10
            if (width <= last_width and is_few) or is_tied or width <= NARROWEST:
                if is_tied and run.continuation.kinks and run.count < design.n / 2:
                    raise Stuck("many rows seem to lie exactly on the margin")
                return is_cheap and not is_tied
            stayed = run.narrow(may_drop=not self.thorough)


def pivot_budget(width: int) -> int:
    """A good guess needs a few pivots. Where each is cheap, some more are worth trying before another route is."""
    return 25 + min(100, 10**8 // width**3)


def _near_the_band(run: Shrinking) -> Array:
    """The band and some rows beyond, since a rare feature's rows can still move far."""
    last = run.continuation
    distance = np.where(last.cost > 0, np.abs(last.shortfall), np.inf)
    most = min(run.count + 2 * last.design.width, len(distance) - 1)
    reach = min(last.furthest / 2, np.partition(distance, most)[most])
    return np.flatnonzero(distance < max(2 * last.width, reach))


def _solve_qp(run: Shrinking, near: Array, unit: float, solver: str) -> tuple[Array, Array]:
    """The step is measured in band widths and the costs in multipliers, so that the solver sees numbers near 1."""
    last = run.continuation
    design = last.design
    cost = run.problem.cost[run.kept[near]]
    A = design.on(near).matrix()
    shortfall = last.shortfall[near] / last.width
    caps = np.minimum(cost / unit, 1e3)
    inside = last.shortfall > 0
    inside[near] = False
    slope = design.ridge * last.theta - run.factor * last.linear_term(inside)

    program, step, margin = slack_qp(A, shortfall, caps, design.ridge * last.width / unit, slope / unit)
    backends.run(program, solver, last.budget, rough=True)
    shares = snap_to_bounds(margin.dual_value, shortfall - A @ step.value, caps)
    return last.theta + last.width * step.value, np.where(shares == cost / unit, cost, unit * shares)
