"""The SVM on many rows: narrow down which rows are near the margin, then state the QP for those alone.

Newton's method minimises the hinge rounded over a band, first on samples, then on all rows with an ever narrower
band. Each stage iterates only on rows within reach of the band; those deep inside the margin are folded into one
linear term, and those outside are dropped. A stage ends by checking that choice on every row.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from convexclf.data import rows
from convexclf.data.rows import Array
from convexclf.exact import solvers
from convexclf.exact.attempt import Deadline
from convexclf.exact.design import Design
from convexclf.exact.newton import Smooth, sample_sizes
from convexclf.exact.polish import Split, settle
from convexclf.formulations.working_set import slack_qp
from convexclf.problems.losses import SmoothedHinge
from convexclf.problems.problem import Problem

WIDEST = 0.5
NARROWING = 5.0
NARROWEST = 1e-11  # Rows still in a band this narrow are tied.
C_GROWTH = 10.0
ALL_BUT_HARD = 0.05  # With no row's pull above this, a greater C changes nothing.
STAGE_TOLERANCE = 1e-3  # Times the band's width squared: a stage need only be good to a part of its band.
QP_WORK = 3e7  # Multiplications per iteration up to which an interior-point solver is quick.


@dataclass
class Stages:
    """The minimiser of one smoothed objective after another, over one set of rows."""

    design: Design
    cost: Array
    theta: Array
    deadline: Deadline
    move: float = np.inf
    """How far the margins moved in the last stage."""
    shortfall: Array = field(init=False)
    _inside: Array = field(init=False)
    _fold: Array = field(init=False)

    def __post_init__(self) -> None:
        self.shortfall = 1 - self.design.margins(self.theta)
        self._inside, self._fold = np.zeros(self.design.n, bool), np.zeros(self.design.width)

    def fold(self, inside: Array) -> Array:
        """Σ costᵢ·aᵢ over the given rows, updated from the last call's."""
        changed = np.flatnonzero(inside != self._inside)
        if 8 * len(changed) > self.design.n:
            self._fold = self.design.combine(self.cost * inside)
        elif len(changed):
            self._fold = self._fold + self.design.on(changed).combine(
                np.where(inside[changed], 1, -1) * self.cost[changed]
            )
        self._inside = inside
        return self._fold

    def minimise(self, width: float, factor: float) -> None:
        """Minimise with the hinge smoothed over `width` and every cost multiplied by `factor`."""
        design, loss, start = self.design, SmoothedHinge(width), self.shortfall
        near, tolerance = np.abs(start) < width + self.move, STAGE_TOLERANCE * width**2
        while True:
            chosen = np.flatnonzero(near)
            if not design.width < len(chosen) < design.n / 3:
                theta = Smooth(design, loss, factor * self.cost).minimise(
                    self.theta, self.deadline, tolerance=tolerance
                )
                shortfall = 1 - design.margins(theta)
                break
            inside = (start > 0) & ~near
            reduced = Smooth(design.on(chosen), loss, factor * self.cost[chosen], factor * self.fold(inside))
            theta = reduced.minimise(self.theta, self.deadline, tolerance=tolerance, steps=50)
            shortfall = 1 - design.margins(theta)
            wrong = np.flatnonzero(~near & np.where(inside, shortfall < width, shortfall > -width))
            if not len(wrong):
                break
            if len(wrong) > len(chosen):  # The reduced problem ran away: widen the reach and start again.
                near = np.abs(start) <= np.partition(np.abs(start), 2 * len(chosen))[2 * len(chosen)]
                near[chosen] = True
            else:
                near[wrong], self.theta = True, theta
        probe = slice(None, None, 1 + design.n // 4096)
        self.move = float(np.quantile(np.abs(shortfall[probe] - start[probe]), 0.9))
        self.theta, self.shortfall = theta, shortfall

    def raise_cost(self, width: float, factor: float, final: float) -> float:
        """Reach the problem's C by steps, since a large one makes the first Newton steps short. Returns the factor."""
        if (
            not self.theta.any()
        ):  # At zero no row is in the band. A band that holds them all gives a least-squares start.
            self.theta = Smooth(self.design, SmoothedHinge(2.0), factor * self.cost).minimise(
                self.theta, self.deadline, steps=1
            )
            self.theta /= 2
        self.minimise(width, factor)
        while factor < final and self.shortfall.max(where=self.cost > 0, initial=-1) > width * (2 * ALL_BUT_HARD - 1):
            factor = min(final, factor * C_GROWTH)
            self.minimise(width, factor)
        return factor


def narrow_down(
    problem: Problem, design: Design, deadline: Deadline, enough: int | None
) -> tuple[Stages, float, float]:
    """Run stages until `enough` rows are left in the band or seem tied; with None, to the narrowest band.

    Returns the last band's width and cost factor too.
    """
    cost = (problem.cost > 0) * 1.0 if problem.is_hard else problem.cost
    final = 1e30 if problem.is_hard else 1.0
    factor = min(final, 100 * design.ridge[: len(design.scale)].min() * design.width / cost.sum())
    theta, width, move = np.zeros(design.width), WIDEST, np.inf
    for size in sample_sizes(design.n, design.width):
        sample = Smooth(design, SmoothedHinge(width), cost).on_sample(problem.data.codes, size)
        stages = Stages(sample.design, sample.cost, theta, deadline, move)
        factor = stages.raise_cost(width, factor, final)
        # The next sample's optimum differs from this one's by about this sample's standard error.
        theta, move = stages.theta, 8 * np.sqrt(design.width / size) * max(1.0, np.abs(stages.shortfall).mean() / 2)
        width = min(width, max(width / 2, move / 4))
    stages = Stages(design, cost, theta, deadline, move)
    count = design.n
    while True:
        factor = stages.raise_cost(width, factor, final)
        count, before = int(np.count_nonzero(np.abs(stages.shortfall) < width)), count
        seem_tied = width < 2e-3 and count > 0.8 * before
        if width <= NARROWEST or count <= (enough or design.width) or (enough is not None and seem_tied):
            return stages, width, factor
        width /= NARROWING
        stages.move = max(stages.move / 2, 3 * NARROWING * width)


def working_set_guess(
    problem: Problem, design: Design, solver: str | None, deadline: Deadline, *, thorough: bool
) -> tuple[Split, Array | None, str]:
    """A guess, the rows near its margin, and what ran. A solver that was named always gets the final QP."""
    affordable = solver is not None or design.width**3 / 3 < QP_WORK / 10 or sparse.issparse(design.X)
    stages, width, factor = narrow_down(problem, design, deadline, None if thorough else 2 * design.width * affordable)
    cost, shortfall = factor * stages.cost, stages.shortfall
    guess = Split(stages.theta, cost * SmoothedHinge(width).pull(1 - shortfall))
    near = np.flatnonzero((np.abs(shortfall) < 2 * width) & (cost > 0))
    work = rows.stored(design.X) ** 2 / design.n**2 * len(near) + design.width**3 / 3 + 2000 * len(near)
    if not len(near) or (solver is None and (thorough or work > QP_WORK)):
        return guess, None, "Newton on a smoothed hinge"
    inside = shortfall >= 2 * width
    A, unit = design.on(near).matrix(), float(guess.alpha[near].max()) or 1.0
    slope = (design.ridge * stages.theta - factor * stages.fold(inside)) / unit
    # The step is measured in band widths and the costs in multipliers, so that the solver sees numbers near 1.
    capped = np.minimum(problem.cost[near] if factor < 1 or problem.is_hard else cost[near], 1e3 * unit) / unit
    program, step, margin = slack_qp(A, shortfall[near] / width, capped, design.ridge * width / unit, slope)
    solvers.run(program, solver or solvers.DEFAULT, deadline.seconds_left / 2)
    left = shortfall[near] / width - A @ step.value
    guess.alpha[near] = np.minimum(unit * settle(margin.dual_value, left, capped), problem.cost[near])
    guess.alpha[near[guess.alpha[near] == unit * (problem.cost[near] / unit)]] = np.inf
    guess = replace(guess, theta=stages.theta + width * step.value, alpha=np.minimum(guess.alpha, problem.cost))
    return (
        guess,
        near,
        f"Newton on a smoothed hinge, slack QP on {len(near):,} rows in cvxpy ({solver or solvers.DEFAULT})",
    )
