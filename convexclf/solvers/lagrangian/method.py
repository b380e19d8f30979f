"""The proximal method of multipliers (Rockafellar 1976), with semismooth Newton steps.

Every kink is rounded about its present multiplier: those of a hinge, of an L1 penalty and of the constraints. A stage
minimises the smooth function that this leaves, and takes its slopes as the next multipliers. On piecewise-linear terms
the stages converge ever faster as the rounding narrows, and a multiplier that belongs at a bound is exactly at it.
"""

import numpy as np

from convexclf import progress
from convexclf.budget import Budget
from convexclf.problems.candidate import Candidate
from convexclf.problems.coordinates import Coordinates
from convexclf.rows import Array
from convexclf.rows.matrices import per_row
from convexclf.solvers.active_set.linear import PrimalDual
from convexclf.solvers.active_set.weight_pieces import WeightPieces
from convexclf.solvers.lagrangian.equations import Equations
from convexclf.solvers.lagrangian.row_terms import RowTerm
from convexclf.solvers.lagrangian.stage import MOST_STEPS, Stage
from convexclf.solvers.newton.route import first_point

GROWTH = 4.0  # Of σ from stage to stage.
NARROWEST = 1e-5  # The kinks stay rounded over this much of a margin, since α carries σ times the margins' rounding.
PROXIMAL = 1e-3  # The share of a multiplier's size that stands in for the curvature of a coefficient with no ridge.
SPARE_ROWS = 3  # Per coefficient, the fewest rows that a stage works on.


class MethodOfMultipliers:
    def __init__(self, coordinates: Coordinates, budget: Budget, start: PrimalDual | None = None) -> None:
        problem = coordinates.problem
        self.coordinates = coordinates
        self.budget = budget
        self.rows = RowTerm.of(coordinates)
        self.equations = Equations(coordinates)
        self.is_hinge = problem.loss_function.is_piecewise_linear
        self.weights = 1.0 * (problem.cost > 0) if problem.is_hard else problem.cost / problem.cost.max()

        self.theta = coordinates.gauged(first_point(problem, coordinates.design)) if start is None else start.theta
        self.alpha = np.zeros((problem.rows.n, *problem.shape[:-1])) if start is None else start.alpha
        self.margins = self.rows.margins(self.theta)
        self.on_w = WeightPieces.of(coordinates, self.alpha)
        self.others = np.zeros(len(self.on_w.targets))
        self.sigma = GROWTH * float(self.alpha.max()) or self._first_sigma()
        self.stiffness = 1.0
        """One over the width to which the kinks on w are rounded."""
        self.move = np.inf
        """How far any margin moved in the last stage."""
        self.residual = np.inf
        """How far the last stage was from meeting its multipliers' conditions, in margins and scaled weights."""

    def advance(self) -> None:
        """One stage."""
        sigma = self.sigma * self.weights
        usual = float(np.abs(self.alpha).max()) or self.sigma
        proximal = PROXIMAL * usual / self.stiffness * (self.coordinates.ridge == 0)
        stage = Stage(self.rows, self.alpha, sigma, self.on_w, self.others, self._sigma_on_w(), self.theta, proximal)
        before = self.equations.solved
        self.theta, alpha, others, margins = self._minimise(stage)
        growth = _growth(self.equations.solved - before)

        self.move = float(np.abs(margins - self.margins)[self.weights > 0].max())
        self.residual = float(np.max(np.abs(others - self.others) / stage.sigma_on_w, initial=0))
        if self.is_hinge:
            shifts = np.abs(alpha - self.alpha).T / np.where(sigma > 0, sigma, 1.0)
            self.residual = max(self.residual, float(shifts.max()))
            self.sigma = min(growth * self.sigma, (float(alpha.max()) or self.sigma) / NARROWEST)
        self.stiffness = min(growth * self.stiffness, 1 / NARROWEST)
        progress.report_gap(self.residual)
        self.margins = margins
        self.alpha = alpha
        self.on_w = WeightPieces.of(self.coordinates, alpha)
        self.others = np.clip(others, self.on_w.low, self.on_w.high)

    def candidate(self) -> Candidate:
        """The point as it stands, but that a single weight is set on its kink unless its multiplier pushes it off."""
        on_w = self.on_w
        shortfall = on_w.targets - on_w.A @ self.theta
        is_off = self.others == np.where(shortfall > 0, on_w.high, on_w.low)
        is_on_kink = ~is_off & (np.diff(on_w.A.indptr) == 1)
        entries = on_w.A.indptr[:-1][is_on_kink]
        theta = self.theta.copy()
        theta[on_w.A.indices[entries]] = on_w.targets[is_on_kink] / on_w.A.data[entries]
        return on_w.candidate(theta, self.alpha, self.others)

    def _first_sigma(self) -> float:
        """A hinge starts weak enough beside the penalty for Newton's method to take long steps."""
        problem = self.coordinates.problem
        design = self.coordinates.design
        d = problem.rows.d
        strengths = (design.ridge[:d] + problem.penalty_function.l1[:d] / design.scale)[design.norms[:d] > 0]
        if not (self.is_hinge and len(strengths)):
            return problem.C or 1.0
        return float(min(problem.cost.max(), 10 * np.median(strengths) * design.width / self.weights.sum()))

    def _sigma_on_w(self) -> Array:
        """A piece's multiplier converges as fast as its σ outgrows the curvature from the ridge and the rows."""
        of_ridge = self.on_w.A**2 @ self.coordinates.ridge
        if self.is_hinge:
            is_on_kink = (self.alpha > 0) & (self.alpha < per_row(self.rows.cost, self.alpha))
            rows = max(
                np.count_nonzero(is_on_kink) / self.coordinates.problem.scores_per_row, np.linalg.norm(self.weights)
            )
            return np.asarray(self.stiffness * of_ridge + self.sigma * rows)
        # An L1 term's multiplier has a known size. A constraint's is guessed from the rows' and from the last one.
        of_rows = float(np.linalg.norm(self.alpha)) or self.sigma * float(np.linalg.norm(self.weights))
        sizes = np.minimum(self.on_w.high, -self.on_w.low)
        sizes = np.where((sizes == 0) | (sizes == np.inf), np.maximum(of_rows, np.abs(self.others)), sizes)
        return np.asarray(self.stiffness * (of_ridge + sizes))

    def _minimise(self, stage: Stage) -> tuple[Array, Array, Array, Array]:
        """θ, both kinds of multiplier and the margins. Rows far from their kinks are left out until they disagree."""
        leeway = self.rows.leeway(self.margins, self.alpha)
        fewest = min(SPARE_ROWS * self.coordinates.size, len(leeway) - 1)
        is_near = leeway <= max(self.move, np.partition(leeway, fewest)[fewest])
        theta = self.theta
        while 2 * len(near := np.flatnonzero(is_near)) < len(is_near):
            found, on_near, others = stage.on(near).minimise(theta, self.equations, self.budget)
            margins = self.rows.margins(found)
            alpha = self.rows.multipliers(margins, self.alpha, stage.sigma)
            is_wrong = (alpha != self.alpha).reshape(len(alpha), -1).any(axis=1) & ~is_near
            if not is_wrong.any():
                alpha[near] = on_near
                return found, alpha, others, margins
            if np.count_nonzero(is_wrong) > len(near):  # It ran away: widen the reach and start again.
                is_near |= leeway <= np.partition(leeway, 2 * len(near))[2 * len(near)]
            else:
                is_near |= is_wrong
                theta = found
        theta, alpha, others = stage.minimise(theta, self.equations, self.budget)
        return theta, alpha, others, self.rows.margins(theta)


def _growth(steps: int) -> float:
    """Narrower kinks take more Newton steps, so a long stage slows them and an unfinished one widens them."""
    if steps < MOST_STEPS / 3:
        return GROWTH
    return float(GROWTH ** (0.5 if steps < MOST_STEPS else -0.5))
