"""The point of one objective's regularisation path that is nearest to some weights."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from convexclf.budget import Budget
from convexclf.problems.candidate import Candidate
from convexclf.problems.design import Design
from convexclf.problems.losses.base import Derivatives
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.rows.matrices import per_row
from convexclf.solutions.classifier import without_shared_part
from convexclf.solvers.lagrangian.method import MethodOfMultipliers
from convexclf.solvers.lagrangian.route import MOST_STAGES
from convexclf.solvers.newton.kinks import Kinks
from convexclf.solvers.newton.minimise import minimise
from convexclf.solvers.newton.objective import Objective
from convexclf.solvers.newton.systems import Equations
from convexclf.solvers.smoothed_hinge.continuation import Continuation
from convexclf.solvers.solve import solve

WIDTHS = (0.3, 0.04, 5e-3, 6e-4, 7e-5)  # The hinge's optimum is followed through ever narrower smoothings.
RESIDUAL = 1e-4  # A multi-class hinge's margins are found to within this.
NEWTON_FEATURES = 300  # With more, the certified solver is the quicker.
W_SHARE = 0.3  # An unfinished run errs most where scores hardly change, so w itself counts for less than they do.
HOPELESS = 0.3  # A path that is still this far after a few points is not followed further.
FOUND = 1e-3
NEAR = 0.15  # A hinge's path that ends between these two distances is searched again.
LONGEST_STEP = np.log(20.0)


@dataclass
class Path:
    """The optima of `problem` over C, seen from the point (w, b)."""

    problem: Problem
    w: Array
    b: Any
    budget: Budget
    decoy: Derivatives | None = None
    """A loss to use in place of the problem's."""
    design: Design = field(init=False)
    offsets: dict[float, Array] = field(default_factory=dict)
    """By log C, the vector whose length is the distance."""

    def __post_init__(self) -> None:
        self.design = self.problem.design
        self._theta = self.design.without_shared_part(self.design.from_user(self.w, self.b))
        self._shares: Array | None = None
        # Scores are compared with their standard deviation, since a common part says nothing of the objective.
        scores = without_shared_part(self.design.rows.times(self.w.T))
        self._roots = per_row(np.sqrt(self.problem.sample_weight), scores)
        self._deviation = float(np.linalg.norm(self._roots * (scores - np.mean(scores, axis=0)))) or 1.0
        self._scores = self._weighted_scores(self.w, self.b)

    @property
    def freedom(self) -> int:
        """How many independent weights an optimum has."""
        return self.problem.rows.d * (len(self.problem.classes) - 1)

    def distance(self, log_C: float) -> float:
        """What all classes share counts in w, since the penalty removes it from every optimum here."""
        if log_C not in self.offsets:
            w, b = self._optimum(float(np.exp(log_C)))
            in_scores = (self._weighted_scores(w, b) - self._scores) / self._deviation
            self.offsets[log_C] = np.append(in_scores, W_SHARE * (w - self.w) / np.linalg.norm(self.w))
        return float(np.linalg.norm(self.offsets[log_C]))

    def _weighted_scores(self, w: Array, b: Any) -> Array:
        return np.asarray(self._roots * without_shared_part(self.problem.margins(w, b)))

    def nearest(self) -> tuple[float, float]:
        """The distance and log C."""
        first = self._first_guess()
        best = self._descended(min(first, first + 0.5, key=self.distance))
        # The hinge's path has corners, at which the search can stop short. Its first guess errs on the high side.
        if self.problem.loss_function.is_piecewise_linear and self.decoy is None and FOUND < self.distance(best) < NEAR:
            lower = min(best, first - 0.5, first - 1, key=self.distance)
            best = best if lower == best else self._descended(lower)
        return self.distance(best), best

    def _descended(self, best: float) -> float:
        """From one log C to the best nearby, by projecting on the chord between it and its nearest neighbour."""
        for step in range(12):
            other = min((t for t in self.offsets if t != best), key=lambda t: abs(t - best))
            chord = self.offsets[other] - self.offsets[best]
            if np.linalg.norm(chord) < 1e-6 * abs(other - best) or (step >= 4 and self.distance(best) > HOPELESS):
                break
            share = -(chord @ self.offsets[best]) / (chord @ chord)
            move = float(np.clip(share * (other - best), -LONGEST_STEP, LONGEST_STEP))
            if abs(share) * np.linalg.norm(chord) < 0.05 * self.distance(best) or abs(move) < 1e-5:
                break
            while best + move in self.offsets:
                move /= 2
            best = min(best, best + move, key=self.distance)
        return best

    def suboptimality(self, log_C: float) -> float:
        problem = self.problem.replace(C=float(np.exp(log_C)))
        return problem.objective(self.w, self.b) / solve(problem, time_limit=self.budget.seconds_left).objective - 1

    def is_plausible(self) -> bool:
        """Every optimum has less loss than w = 0 and b = 0 do."""
        loss = self.problem.loss_function
        weights = self.problem.sample_weight
        margins = self.problem.margins(self.w, self.b)
        return bool(weights @ loss.value(margins) <= 1.05 * weights @ loss.value(np.zeros_like(margins)))

    def _first_guess(self) -> float:
        """Stationarity along w itself: at an optimum, ‖w‖² is about C Σ sᵢ·(−ℓ′(mᵢ))·mᵢ."""
        problem = self.problem
        margins = self.problem.margins(self.w, self.b)
        duals = per_row(problem.sample_weight, margins) * problem.loss_function.dual_weight(margins)
        terms = (duals * margins).reshape(len(margins), -1).sum(axis=1)
        # The sum cancels, and an unfinished run gets even its sign wrong, so a share of its terms is a floor.
        return float(np.log(np.sum(self.w**2) / max(terms.sum(), 0.02 * np.abs(terms).sum(), 1e-3)))

    def _optimum(self, C: float) -> tuple[Array, Any]:
        problem = self.problem
        design = self.design
        if design.width > NEWTON_FEATURES and self.decoy is None:
            solution = solve(problem.replace(C=C), time_limit=self.budget.seconds_left)
            return solution.w, solution.b
        cost = C * problem.sample_weight
        is_hinge = problem.loss_function.is_piecewise_linear and self.decoy is None
        if is_hinge and not problem.is_binary:
            return self._of_multiclass_hinge(C)
        if is_hinge:
            continuation = Continuation(design, cost, self._theta, self.budget, Kinks.none(design.size))
            for width in WIDTHS:
                continuation.minimise(width, 1.0)
            self._theta = continuation.theta
        else:
            objective = Objective(design, self.decoy or problem.loss_function, cost)
            self._theta = minimise(objective, self._theta, Equations(), self.budget, tolerance=1e-9).theta
        return design.to_user(self._theta)

    def _of_multiclass_hinge(self, C: float) -> tuple[Array, Any]:
        """From the last optimum, with its multipliers in proportion to C."""
        problem = self.problem.with_parts(C=C, design=self.design)
        start = None if self._shares is None else Candidate(*self.design.to_user(self._theta), C * self._shares)
        method = MethodOfMultipliers(problem, self.budget, start)
        for _ in range(MOST_STAGES):
            method.advance()
            if method.residual <= RESIDUAL:
                break
        self._theta = method.theta
        self._shares = method.alpha / C
        return problem.to_user(method.theta)
