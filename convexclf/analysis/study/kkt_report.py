"""`kkt_report`: the optimality conditions of a solution, one by one."""

from dataclasses import dataclass
from typing import overload

import cvxpy as cp
import numpy as np

from convexclf.analysis.study.program_kkt import ProgramKKT, program_kkt
from convexclf.errors import check_kind, listed
from convexclf.markup import Cells
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.problems.penalties.penalty import soft_threshold
from convexclf.problems.problem import Problem, check_problem
from convexclf.results import Record, as_text, places
from convexclf.rows import Array
from convexclf.rows.matrices import per_row
from convexclf.solutions.kernel import KernelSolution
from convexclf.solutions.solution import Solution

ACTIVE = 1e-9  # A solution is polished to rounding, so an active constraint is met this closely.


@dataclass(frozen=True, eq=False, repr=False)
class KKTReport(Record):
    """The largest residual of each condition, in the problem's own units. All are zero at an exact optimum."""

    stationarity: float
    """Of the Lagrangian in w, b and ξ: for the SVM, w = Σαᵢyᵢxᵢ and Σαᵢyᵢ = 0."""
    primal_feasibility: float
    dual_feasibility: float
    complementary_slackness: float
    active_margin: Array
    """The rows at which mᵢ ≥ 1 − ξᵢ holds with equality. With more classes, (row, rival) pairs."""
    active_slack: Array
    """The rows at which ξᵢ ≥ 0 does."""
    active_constraints: dict[str, float]
    """The active constraints on w, with their shadow prices."""

    def summary(self) -> str:
        return as_text(self._blocks())

    def _blocks(self) -> list[str | Cells]:
        names = ("stationarity", "primal_feasibility", "dual_feasibility", "complementary_slackness")
        residuals = [[name.replace("_", " "), f"{abs(getattr(self, name)):.1e}"] for name in names]
        lines: list[str | Cells] = [Cells([["condition", "residual"], *residuals])]
        if len(self.active_margin):
            lines.append(f"active: {len(self.active_margin):,} margin constraints, {len(self.active_slack):,} of ξ ≥ 0")
        if self.active_constraints:
            prices = (f"{text} (price {price:.4g})" for text, price in self.active_constraints.items())
            lines.append(f"active on w: {listed(prices)}")
        return lines


@overload
def kkt_report(solution: Solution) -> KKTReport: ...
@overload
def kkt_report(solution: cp.Problem) -> ProgramKKT: ...
def kkt_report(solution: Solution | cp.Problem) -> KKTReport | ProgramKKT:
    """Recompute each optimality (KKT) condition from a solution's weights and multipliers, and the problem's data.

    Args:
        solution: The optimum of a linear problem, or any `cvxpy.Problem` that has been solved.

    Returns:
        A report with the largest residual of each condition, in `stationarity`, `primal_feasibility`,
        `dual_feasibility` and `complementary_slackness`. It lists the constraints that hold with equality in
        `active_margin`, `active_slack` and `active_constraints`. For a cvxpy program it has the solver's own
        `multipliers` and `active` entries for each constraint, and is not certified.

    Raises:
        InputError: If `solution` is not the `Solution` of a linear problem, or a solved program.

    Example:
        >>> import convexclf as cc
        >>> solution = cc.solve(cc.HardMarginSVM([[0], [1], [3], [4]], [0, 0, 1, 1]))
        >>> cc.kkt_report(solution).active_margin
        array([1, 2])
    """
    if isinstance(solution, cp.Problem):
        return program_kkt(solution)
    check_kind(solution, Solution | KernelSolution, "kkt_report", "solve(problem)")
    check_problem(problem := solution.problem)
    loss = problem.loss_function
    w = solution.w
    theta = problem.join(w, solution.b)
    margins = problem.margins(w, solution.b)
    gradient = problem.penalty_function.gradient(theta) - problem.combine(problem.duals(margins, solution.alpha))
    if solution.attack is not None:
        gradient[:-1] += solution.attack
    stationarity = primal = dual = slackness = 0.0

    active: dict[str, float] = {}
    if problem.constraints is not None and (prices := solution.multipliers) is not None:
        given = problem.constraints.at(w, solution.normals)
        added = prices @ given.matrix
        gradient -= problem.join(added[:-1].reshape(w.shape), added[-1])
        excess = given.matrix @ given.point(w, solution.b) - given.targets
        primal = problem.constraints.violations(w, solution.b).max()
        dual = np.abs(prices - np.clip(prices, given.low, given.high)).max()
        slackness = np.abs(prices * excess).max()
        is_active = given.is_active(w, solution.b)
        active = {problem.describe_constraint(row): float(prices[row]) for row in np.flatnonzero(is_active)}

    on_margin = on_slack = np.zeros(0, int)
    if loss.has_slack:
        found = _of_margins(problem, margins, solution.alpha)
        on_margin = found.active_margin
        on_slack = found.active_slack
        stationarity = found.stationarity
        primal = max(primal, found.primal_feasibility)
        dual = max(dual, found.dual_feasibility)
        slackness = max(slackness, found.complementary_slackness)
    if problem.has_reference_class and problem.constraints:  # Holding that class at zero has multipliers of its own.
        gradient[0] = 0

    if (
        norm := problem.penalty_function.norm
    ) is not None:  # Its prox returns z if the pull is one of its subgradients.
        z = norm.entries(theta)
        pull = ((norm.normal(theta) - gradient)[..., norm.columns] / norm.factors).ravel()
        gradient[..., norm.columns] = norm.pulled(z - norm.norm.prox(z + pull, 1.0).kept, theta)[..., norm.columns]
    if (adversary := problem.adversary) is not None and solution.attack is not None:
        weight = adversary.radius * solution.alpha.sum()
        dual = max(dual, adversary.norm.dual_bound(solution.attack) - weight)
        slackness = max(slackness, abs(weight * adversary.norm.value(w) - solution.attack @ w))
    # At a weight of zero, the L1 penalty's subgradient can take up any gradient within its weight.
    stationarity = max(stationarity, np.abs(soft_threshold(gradient, problem.penalty_function.l1 * (theta == 0))).max())
    return KKTReport(float(stationarity), float(primal), float(dual), float(slackness), on_margin, on_slack, active)


def _of_margins(problem: Problem, margins: Array, alpha: Array) -> KKTReport:
    """The conditions on an SVM's margins and slacks. With more classes, each row has a margin for every rival."""
    loss = problem.loss_function
    shortfalls = 1 - margins
    is_margin = problem.cost > 0
    caps = problem.caps
    if isinstance(loss, PairLoss):
        shortfalls = loss.shortfalls(margins)
        is_margin = is_margin[:, None] & ~loss.is_own(margins)
        caps = caps[:, None]
    is_soft = ~per_row(problem.is_hard_row, shortfalls)
    slack = np.maximum(shortfalls, 0) * is_soft
    used = alpha
    has_slack = is_margin
    if isinstance(loss, PairLoss) and loss.shares_slack:
        slack = slack.max(axis=1, keepdims=True)
        used = alpha.sum(axis=1, keepdims=True)
        has_slack = problem.cost > 0

    stationarity = 0.0
    slackness = np.abs(alpha * (slack - shortfalls)).max()
    if not loss.is_piecewise_linear:
        stationarity = np.abs(problem.cost * loss.dual_weight(margins) - alpha).max(where=is_soft, initial=0)
    elif not problem.is_hard:
        slackness = max(slackness, np.abs(np.where(is_soft, caps - used, 0) * slack).max())
    return KKTReport(
        stationarity=float(stationarity),
        primal_feasibility=float(np.max(shortfalls - slack, where=is_margin, initial=0)),
        dual_feasibility=float(max(0.0, -alpha.min(), (used - caps).max())),
        complementary_slackness=float(slackness),
        active_margin=places(is_margin & (shortfalls >= slack - ACTIVE)),
        active_slack=places(
            has_slack & (slack.reshape(has_slack.shape) <= ACTIVE) & ~per_row(problem.is_hard_row, has_slack)
        ),
        active_constraints={},
    )
