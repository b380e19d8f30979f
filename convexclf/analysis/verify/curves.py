"""One run's distance from the optimum, epoch by epoch."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.analysis.verify import theory
from convexclf.analysis.verify.weights import angle, angle_between, distance, suboptimality
from convexclf.certify.objective import evaluate
from convexclf.descent.runner import Trace
from convexclf.problems.problem import Problem
from convexclf.results import Record
from convexclf.rows import Array
from convexclf.solutions.classifier import decide, without_shared_part
from convexclf.solutions.solution import Solution

LEVELS = (1e-2, 1e-4, 1e-6)


@dataclass(frozen=True, eq=False, repr=False)
class Run(Record):
    """Curves with one entry per epoch, the start first, and figures for the last iterate.

    Where no optimum exists, `suboptimality` is the share of the loss at zero that is left, and the distance and the
    angles are between directions: that of w and b, and that of the maximum margin.
    """

    suboptimality: Array
    distance: Array
    angle: float
    accuracy: float
    objective: Array
    """In the units of the problem's convention."""
    angles: Array
    trace: Trace | None = None
    band: Array | None = None
    """With several seeds, the least and the greatest suboptimality; the curves are then the means."""
    bound: theory.Bound | None = None

    _omitted = ("trace",)
    _derived = ("status", "seconds", "violation", "epochs_to")

    @classmethod
    def of(cls, solution: Solution, iterates: Array, objective: Array) -> "Run":
        problem = solution.problem
        weights = [problem.normalise(*problem.split(theta)) for theta in iterates]
        gaps = suboptimality(solution, objective)
        for k in np.flatnonzero(gaps < 0):  # Rounding can put a plain evaluation below the bound.
            gaps[k] = suboptimality(solution, evaluate(problem.terms, *weights[k]).high)
        distances = np.array([distance(solution, w) for w, _ in weights])
        angles = np.array([angle(solution, w) for w, _ in weights])
        return cls(
            gaps, distances, float(angles[-1]), accuracy(problem, *weights[-1]), problem.scale * objective, angles
        )

    @classmethod
    def in_direction(cls, problem: Problem, widest: Solution, iterates: Array, objective: Array) -> "Run":
        """For a separated likelihood. What all classes share changes no probability, and does not count."""
        direction = problem.join(widest.w, widest.b)
        angles = np.array([angle_between(without_shared_part(theta.T).T, direction) for theta in iterates])
        at_zero = problem.objective(*problem.split(np.zeros(problem.shape)))
        chords = 2 * np.sin(np.radians(angles) / 2)
        last = accuracy(problem, *problem.split(iterates[-1]))
        return cls(objective / at_zero, chords, float(angles[-1]), last, problem.scale * objective, angles)

    @property
    def status(self) -> str | None:
        return self.trace.status if self.trace else None

    @property
    def diverged(self) -> bool:
        return self.trace is not None and self.trace.diverged

    @property
    def seconds(self) -> float | None:
        return float(self.trace.seconds[-1]) if self.trace else None

    @property
    def violation(self) -> float | None:
        return None if self.trace is None or self.trace.violation is None else float(self.trace.violation[-1])

    @property
    def epochs_to(self) -> dict[float, int | None]:
        """The first epoch at each level of suboptimality, or None."""
        is_met = {level: (self.suboptimality >= 0) & (self.suboptimality <= level) for level in LEVELS}
        return {level: int(np.argmax(met)) if met.any() else None for level, met in is_met.items()}

    def summary(self) -> str:
        epochs = len(self.distance) - 1
        return f"suboptimality {self.suboptimality[-1]:.1e} and distance {self.distance[-1]:.1e} at epoch {epochs:,}"


def accuracy(problem: Problem, w: Array, b: Any) -> float:
    return float(np.average(decide(problem.scores(w, b)) == problem.data.codes, weights=problem.sample_weight))
