"""`kkt_report`: the optimality conditions of a solution, one by one."""

from dataclasses import dataclass

import numpy as np

from convexclf.certify.solution import Solution
from convexclf.errors import listed
from convexclf.problems.penalties.penalty import soft_threshold
from convexclf.results import Record, table
from convexclf.rows import Array
from convexclf.rows.matrices import per_row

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
    """The rows at which mᵢ ≥ 1 − ξᵢ holds with equality."""
    active_slack: Array
    """The rows at which ξᵢ ≥ 0 does."""
    active_constraints: dict[str, float]
    """The active constraints on w, with their shadow prices."""

    def summary(self) -> str:
        names = ("stationarity", "primal_feasibility", "dual_feasibility", "complementary_slackness")
        residuals = [[name.replace("_", " "), f"{getattr(self, name):.1e}"] for name in names]
        lines = [table([["condition", "residual"], *residuals])]
        if len(self.active_margin):
            lines.append(f"active: {len(self.active_margin):,} margin constraints, {len(self.active_slack):,} of ξ ≥ 0")
        if self.active_constraints:
            prices = (f"{text} (price {price:.4g})" for text, price in self.active_constraints.items())
            lines.append(f"active on w: {listed(prices)}")
        return "\n".join(lines)


def kkt_report(solution: Solution) -> KKTReport:
    """Recompute every condition from the solution's w, b and multipliers and the problem's data."""
    problem = solution.problem
    loss = problem.loss_function
    w = solution.w
    theta = problem.join(w, solution.b)
    margins = problem.margins(w, solution.b)
    alpha = solution.alpha if loss.has_slack else per_row(problem.cost, margins) * loss.dual_weight(margins)
    gradient = problem.penalty_function.gradient(theta) - problem.combine(alpha)
    stationarity = primal = dual = slackness = 0.0

    active: dict[str, float] = {}
    if (given := problem.constraints) is not None and (prices := solution.multipliers) is not None:
        gradient[:-1] -= prices @ given.matrix
        excess = given.matrix @ w - given.targets
        primal = given.violations(w).max()
        dual = np.abs(prices - np.clip(prices, given.low, given.high)).max()
        slackness = np.abs(prices * excess).max()
        is_active = np.abs(excess) <= ACTIVE * (abs(given.matrix) @ np.abs(w) + np.abs(given.targets))
        active = {given.describe(row, problem.data.features): float(prices[row]) for row in np.flatnonzero(is_active)}

    on_margin = on_slack = np.zeros(0, int)
    if loss.has_slack:
        used = problem.cost > 0
        slack = np.maximum(1 - margins, 0) * (not problem.is_hard)
        on_margin = np.flatnonzero(used & (margins <= 1 + ACTIVE))
        on_slack = np.flatnonzero(used & (slack <= ACTIVE) & (not problem.is_hard))
        primal = max(primal, np.max(1 - slack - margins, where=used, initial=0))
        dual = max(dual, -alpha.min(), (alpha - problem.caps).max())
        slackness = max(slackness, np.abs(alpha * (margins - 1 + slack)).max())
        if not loss.is_piecewise_linear:
            stationarity = np.abs(problem.cost * loss.dual_weight(margins) - alpha).max()
        elif not problem.is_hard:
            slackness = max(slackness, np.abs((problem.caps - alpha) * slack).max())

    # At a weight of zero, the L1 penalty's subgradient can take up any gradient within its weight.
    stationarity = max(stationarity, np.abs(soft_threshold(gradient, problem.penalty_function.l1 * (theta == 0))).max())
    return KKTReport(float(stationarity), float(primal), float(dual), float(slackness), on_margin, on_slack, active)
