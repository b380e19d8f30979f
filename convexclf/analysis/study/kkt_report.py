"""`kkt_report`: the optimality conditions of a solution, one by one."""

from dataclasses import dataclass

import numpy as np

from convexclf.certify.solution import Solution
from convexclf.errors import listed
from convexclf.problems.losses import per_row
from convexclf.results import Record, table
from convexclf.rows import matrices as rows
from convexclf.rows.matrices import Array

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
        lines = [
            table(
                [["condition", "residual"], *([name.replace("_", " "), f"{getattr(self, name):.1e}"] for name in names)]
            )
        ]
        if len(self.active_margin):
            lines.append(f"active: {len(self.active_margin):,} margin constraints, {len(self.active_slack):,} of ξ ≥ 0")
        if self.active_constraints:
            lines.append(
                "active on w: "
                + listed(f"{text} (price {price:.4g})" for text, price in self.active_constraints.items())
            )
        return "\n".join(lines)


def kkt_report(solution: Solution) -> KKTReport:
    """Recompute every condition from the solution's w, b and multipliers and the problem's data."""
    problem = solution.problem
    w = solution.w
    b = solution.b
    used = problem.cost > 0
    margins = problem.margins(w, b)
    loss = problem.row_loss
    alpha = per_row(problem.cost, margins) * loss.pull(margins) if loss.is_likelihood else solution.alpha
    signed = per_row(problem.signs, alpha) * alpha
    residual = problem.ridge * problem.join(w, b) - problem.join(rows.combine(problem.X, signed).T, signed.sum(axis=0))
    residual[..., -1] *= problem.intercept != "none"
    stationarity = [0.0]
    primal = [0.0]
    dual = [0.0]
    slackness = [0.0]
    active: dict[str, float] = {}
    if (given := problem.constraints) is not None and (prices := solution.multipliers) is not None:
        residual[:-1] -= prices @ given.matrix
        excess = given.matrix @ w - given.targets
        primal.append(given.violations(w).max())
        dual.append(np.abs(prices - np.clip(prices, given.low, given.high)).max())
        slackness.append(np.abs(prices * excess).max())
        is_active = np.abs(excess) <= ACTIVE * (abs(given.matrix) @ np.abs(w) + np.abs(given.targets))
        active = {given.describe(row, problem.data.features): float(prices[row]) for row in np.flatnonzero(is_active)}
    if problem.penalty == "l1":
        residual[:-1] = np.where(w == 0, np.maximum(np.abs(residual[:-1]) - 1, 0), residual[:-1] + np.sign(w))
    tight = flat = np.zeros(len(used), bool)
    if not loss.is_likelihood:
        slack = np.maximum(1 - margins, 0) * (not problem.is_hard)
        tight = used & (margins <= 1 + ACTIVE)
        flat = used & (slack <= ACTIVE) & (not problem.is_hard)
        primal.append(np.max(1 - slack - margins, where=used, initial=0))
        dual.append(-alpha.min())
        slackness.append(np.abs(alpha * (margins - 1 + slack)).max())
        if problem.loss == "squared_hinge":
            stationarity.append(np.abs(2 * problem.cost * slack - alpha).max())
        elif not problem.is_hard:
            dual.append((alpha - problem.cost).max())
            slackness.append(np.abs((problem.cost - alpha) * slack).max())
    worst = (float(max(values)) for values in ([*stationarity, np.abs(residual).max()], primal, dual, slackness))
    return KKTReport(*worst, np.flatnonzero(tight), np.flatnonzero(flat), active)  # type: ignore[call-arg,arg-type]
