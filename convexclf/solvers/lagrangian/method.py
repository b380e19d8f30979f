"""The proximal method of multipliers (Rockafellar 1976), with semismooth Newton steps.

Every kink is rounded about its present multiplier: those of a hinge, of an L1 penalty and of the constraints. A stage
minimises the smooth function that this leaves, and takes its slopes as the next multipliers. On piecewise-linear terms
the stages converge ever faster as the rounding narrows, and a multiplier that belongs at a bound is exactly at it.
"""

import numpy as np
from scipy import sparse

from convexclf.budget import Budget
from convexclf.certify.candidate import Candidate
from convexclf.problems.coordinates import Coordinates
from convexclf.rows import EPS, Array, matrices
from convexclf.solvers.active_set.linear import PrimalDual
from convexclf.solvers.active_set.weight_pieces import WeightPieces
from convexclf.solvers.lagrangian.equations import Equations
from convexclf.solvers.lagrangian.row_terms import RowTerm
from convexclf.solvers.newton.line import Line
from convexclf.solvers.newton.minimise import LINE_SEARCH_WORK
from convexclf.solvers.newton.route import first_point

GROWTH = 4.0  # Of σ from stage to stage.
NARROWEST = 1e-5  # The kinks stay rounded over this much of a margin, since α carries σ times the margins' rounding.
MOST_STEPS = 50  # In one stage.
PROXIMAL = 1e-3  # The share of a multiplier's size that stands in for the curvature of a coefficient with no ridge.


class MethodOfMultipliers:
    def __init__(self, coordinates: Coordinates, budget: Budget, start: PrimalDual | None = None) -> None:
        problem = coordinates.problem
        design = coordinates.design
        self.coordinates = coordinates
        self.budget = budget
        self.rows = RowTerm.of(coordinates)
        self.equations = Equations(coordinates)
        self.theta = coordinates.gauged(first_point(problem, design))
        self.alpha = np.zeros((design.n, *problem.shape[:-1]))
        self.on_w = WeightPieces.of(coordinates, self.alpha)
        self.others = np.zeros(len(self.on_w.targets))
        self.residual = np.inf
        """How far the last stage was from meeting its multipliers' conditions, in margins and scaled weights."""
        self.steps = 0

        self.is_hinge = problem.loss_function.is_piecewise_linear
        self.weights = 1.0 * (problem.cost > 0) if problem.is_hard else problem.cost / problem.cost.max()
        # At first the losses are weak enough beside the penalty for Newton's method to take long steps.
        penalty = problem.penalty_function
        strengths = (design.ridge[: problem.rows.d] + penalty.l1[:-1] / design.scale)[
            design.norms[: problem.rows.d] > 0
        ]
        weak = 10 * np.median(strengths) * design.width / self.weights.sum() if len(strengths) else np.inf
        self.sigma = min(float(problem.cost.max()), float(weak) if self.is_hinge else np.inf)
        self.sigma = 1.0 if self.sigma == np.inf else self.sigma
        self.stiffness = 1.0
        if start is not None:
            self.theta = start.theta
            self.alpha = start.alpha
            self.sigma = GROWTH * float(start.alpha.max()) or self.sigma

    def advance(self) -> None:
        """One stage."""
        sigma = self.sigma * self.weights
        curved = self.rows.curved(self.rows.margins(self.theta), self.alpha, sigma)
        curvature = float(np.sum(curved.weights @ curved.hessians.diagonal())) / self.coordinates.problem.scores_per_row
        if self.is_hinge:
            curvature = self.sigma * np.sqrt(self.weights.sum())
        sigma_on_w = self.stiffness * curvature
        proximal = PROXIMAL * (self.coordinates.ridge == 0) * (np.abs(self.alpha).max() or self.sigma) / self.stiffness
        alpha, others = self._minimise(sigma, sigma_on_w, proximal)

        self.residual = float(np.abs(others - self.others).max(initial=0)) / sigma_on_w
        if self.is_hinge:
            moves = np.abs(alpha - self.alpha).reshape(len(sigma), -1).max(axis=1)
            self.residual = max(self.residual, float(np.max(moves[sigma > 0] / sigma[sigma > 0])))
        self.alpha = alpha
        self.on_w = WeightPieces.of(self.coordinates, alpha)
        self.others = np.clip(others, self.on_w.low, self.on_w.high)
        if self.is_hinge:
            self.sigma = min(GROWTH * self.sigma, (alpha.max() or self.sigma) / NARROWEST)
        else:
            self.stiffness = min(GROWTH * self.stiffness, 1 / NARROWEST)

    def candidate(self) -> Candidate:
        """The point as it stands, but that each single weight whose multiplier is off its bounds is set on its kink."""
        on_w = self.on_w
        is_on_kink = (self.others > on_w.low) & (self.others < on_w.high) & (np.diff(on_w.A.indptr) == 1)
        entries = on_w.A.indptr[:-1][is_on_kink]
        theta = self.theta.copy()
        theta[on_w.A.indices[entries]] = on_w.targets[is_on_kink] / on_w.A.data[entries]
        return on_w.candidate(theta, self.alpha, self.others)

    def _minimise(self, sigma: Array, sigma_on_w: float, proximal: Array) -> tuple[Array, Array]:
        """Move θ to the stage's minimiser, and return the multipliers there."""
        rows = self.rows
        on_w = self.on_w
        anchor = self.theta
        curvatures = self.coordinates.ridge + proximal
        split = self.alpha.size

        def multipliers(values: Array) -> Array:
            """From the rows' margins and then the pieces' values, in one vector."""
            of_rows = rows.multipliers(values[:split].reshape(self.alpha.shape), self.alpha, sigma)
            of_pieces = np.clip(self.others + sigma_on_w * (on_w.targets - values[split:]), on_w.low, on_w.high)
            return np.append(of_rows, of_pieces)

        values = np.append(rows.margins(self.theta), on_w.A @ self.theta)
        both = multipliers(values)
        previous = np.inf
        for _ in range(MOST_STEPS):
            self.steps += 1
            self.budget.spend(2 * rows.design.entries * split / len(sigma) + LINE_SEARCH_WORK * split)
            alpha = both[:split].reshape(self.alpha.shape)
            others = both[split:]
            of_penalty = curvatures * self.theta - proximal * anchor
            gradient = of_penalty - rows.combine(alpha) - others @ on_w.A
            is_free = (others > on_w.low) & (others < on_w.high)
            H = sparse.diags_array(curvatures) + on_w.A.T @ matrices.rescale(on_w.A, sigma_on_w * is_free)
            curved = rows.curved(values[:split].reshape(alpha.shape), alpha, sigma)
            step = self.equations.solve(curved, sparse.csr_array(H), gradient, 1e-2, self.budget)

            decrement = -float(gradient @ step)
            size = np.abs(alpha).sum() + curvatures @ self.theta**2
            if not 0 < decrement < np.inf:
                break
            change = np.append(rows.change(step), on_w.A @ step)
            line = Line(multipliers, values, change, float(of_penalty @ step), float(curvatures @ step**2))
            is_noise = decrement <= EPS * size
            length, both = (1.0, multipliers(values + change)) if is_noise else line.search(decrement)
            self.theta = self.theta + length * step
            values = values + length * change
            if decrement <= self._gained(both, sigma, sigma_on_w) * 1e-2 or (is_noise and decrement > previous / 4):
                break
            previous = decrement
        return both[:split].reshape(self.alpha.shape), both[split:]

    def _gained(self, both: Array, sigma: Array, sigma_on_w: float) -> float:
        """About what the stage adds to the dual objective, beside which its own error must be small."""
        split = self.alpha.size
        gained = float(np.sum((both[split:] - self.others) ** 2)) / sigma_on_w
        if self.is_hinge:
            gained += float(np.sum((both[:split] - self.alpha.ravel()) ** 2)) / self.sigma
        return gained
