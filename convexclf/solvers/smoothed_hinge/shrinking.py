"""The SVM on many rows: narrow down which rows are near the margin, then state the QP for those alone.

Newton's method minimises the hinge rounded over a band, first on samples, then on all rows with an ever narrower band.
"""

from dataclasses import dataclass

import numpy as np

from convexclf.budget import Budget
from convexclf.formulations.working_set import slack_qp
from convexclf.problems.design import Design
from convexclf.problems.losses import SmoothedHinge
from convexclf.problems.problem import Problem
from convexclf.rows import matrices as rows
from convexclf.rows.matrices import Array
from convexclf.solvers.active_set.linear import Split, settle
from convexclf.solvers.cvxpy_program import backends as solvers
from convexclf.solvers.newton.minimise import Smooth, sample_sizes
from convexclf.solvers.smoothed_hinge.continuation import Stages

WIDEST = 0.5
NARROWING = 4.0
# The band at which each can take over; in the last, rows are tied.
FOR_QP = 5e-3
FOR_PIVOTS = 1e-6
NARROWEST = 1e-11
QP_ROWS = 3  # Rows per column in a band that the QP is given.
QP_WORK = 3e7  # Multiplications per iteration up to which an interior-point solver is quick.


@dataclass
class Narrowing:
    """Stages on ever fewer rows: `kept`. Of the others, those in `inside` are folded and the rest dropped."""

    problem: Problem
    stages: Stages
    factor: float
    """Of the costs. It stops short of the problem's C where the classes are separated, since C then changes nothing."""
    kept: Array
    inside: Array
    count: int
    """Of the rows in the last band."""

    @classmethod
    def from_samples(cls, problem: Problem, design: Design, budget: Budget) -> "Narrowing":
        cost, final = ((problem.cost > 0) * 1.0, 1e30) if problem.is_hard else (problem.cost, 1.0)
        factor = min(final, 100 * design.ridge[: len(design.scale)].min() * design.width / cost.sum())
        theta = np.zeros(design.width)
        width = WIDEST
        move = np.inf
        for size in sample_sizes(design.n, design.width):
            sample = Smooth(design, SmoothedHinge(width), cost).on_sample(problem.data.codes, size)
            stages = Stages(sample.design, sample.cost, theta, budget, move)
            factor = stages.raise_cost(width, factor, final)
            # The next sample's optimum differs from this one's by about this sample's standard error.
            theta = stages.theta
            move = 7 * np.sqrt(design.width / size) * max(1.0, np.abs(stages.shortfall).mean() / 2)
            width = min(width, max(width / 4, move / 6))
            del sample, stages
        everyone = np.arange(design.n, dtype=np.int32)
        nobody = np.zeros(design.n, bool)
        narrowing = cls(problem, Stages(design, cost, theta, budget, move), factor, everyone, nobody, 0)
        narrowing._run(width)
        return narrowing

    def narrow(self, *, may_drop: bool) -> float:
        """One more stage. Returns the share of the band's rows that stayed in it."""
        stages = self.stages
        before = self.count
        # Later stages move less than this one did, so rows beyond that reach can wait for the polish's check.
        within = np.flatnonzero(np.abs(stages.shortfall) < stages.width + stages.furthest / 2)
        if may_drop and self.factor == 1 and 10 * stages.design.width < len(within) < len(self.kept) / 5:
            self.inside[self.kept] = stages.shortfall > 0
            self.stages = stages.on(within)
            self.kept = self.kept[within]
        self.stages.move = max(stages.move / 2, 1.5 * stages.width)
        self._run(stages.width / NARROWING)
        return self.count / max(before, 1)

    def _run(self, width: float) -> None:
        self.factor = self.stages.raise_cost(width, self.factor, 1e30 if self.problem.is_hard else 1.0)
        self.count = int(np.count_nonzero(np.abs(self.stages.shortfall) < width))


def working_set_guess(
    problem: Problem, design: Design, solver: str | None, budget: Budget, *, thorough: bool
) -> tuple[Split, Array | None, str]:
    """A guess, the rows near its margin, and what ran. A solver that was named always gets the final QP."""
    run = Narrowing.from_samples(problem, design, budget)
    stayed = 0.0
    per_row = rows.stored(design.X) / design.n
    while True:
        is_cheap = (per_row**2 + 2000) * 1.5 * run.count + design.width**3 / 3 <= QP_WORK and not thorough
        last = NARROWEST if thorough else FOR_QP if is_cheap else FOR_PIVOTS
        is_few = run.count <= QP_ROWS * design.width or stayed > 0.8
        # A tenth of all rows that stay in the band are tied, as they are when w = 0, and further stages are dear.
        is_flat = not thorough and stayed > 0.99 and run.count > design.n / 10
        if (run.stages.width <= last and is_few) or is_flat or run.stages.width <= NARROWEST:
            break
        stayed = run.narrow(may_drop=not thorough)
    stages = run.stages
    method = "Newton on a smoothed hinge"
    chosen = None
    theta = stages.theta
    alpha = run.factor * stages.cost * SmoothedHinge(stages.width).pull(1 - stages.shortfall)
    # The QP gets the band and some rows beyond, since a rare feature's rows can still move far.
    distance = np.where(stages.cost > 0, np.abs(stages.shortfall), np.inf)
    most = min(run.count + 2 * design.width, len(distance) - 1)
    near = np.flatnonzero(
        distance < max(2 * stages.width, min(stages.furthest / 2, np.partition(distance, most)[most]))
    )
    if len(near) and (solver is not None or (is_cheap and not is_flat)):
        solver = solver or solvers.DEFAULT
        chosen = run.kept[near].astype(int)
        theta, alpha[near] = _solve_qp(run, near, alpha[near].max() or 1.0, solver)
        method += f", slack QP on {len(near):,} rows in cvxpy ({solver})"
    everyone = np.where(run.inside, problem.cost, 0.0)
    everyone[run.kept] = np.minimum(alpha, problem.cost[run.kept])
    return Split(theta, everyone), chosen, method


def _solve_qp(run: Narrowing, near: Array, unit: float, solver: str) -> tuple[Array, Array]:
    """The step is measured in band widths and the costs in multipliers, so that the solver sees numbers near 1."""
    stages = run.stages
    cost = run.problem.cost[run.kept[near]]
    design = stages.design
    width = stages.width
    A = design.on(near).matrix()
    shortfall = stages.shortfall[near] / width
    capped = np.minimum(cost / unit, 1e3)
    inside = stages.shortfall > 0
    inside[near] = False
    slope = design.ridge * stages.theta - run.factor * stages.fold(inside)
    program, step, margin = slack_qp(A, shortfall, capped, design.ridge * width / unit, slope / unit)
    solvers.run(program, solver, stages.budget)
    shares = settle(margin.dual_value, shortfall - A @ step.value, capped)
    return stages.theta + width * step.value, np.where(shares == cost / unit, cost, unit * shares)
