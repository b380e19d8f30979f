"""Newton's method with a line search, for every loss that has a gradient."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from convexclf import progress
from convexclf.budget import Budget
from convexclf.data.dataset import Dataset
from convexclf.problems.design import Design
from convexclf.problems.losses.base import Derivatives
from convexclf.rows import Array
from convexclf.rows.matrices import per_row
from convexclf.solvers.newton.kinks import Kinks
from convexclf.solvers.newton.line import Line
from convexclf.solvers.newton.systems import NewtonSystem, System

ROUNDING = 1e-20  # A Newton decrement this small, beside the objective, leaves an error of rounding after its step.
NEARLY = 1e-14  # Below this, a decrement that has stopped falling is noise.
LINE_SEARCH_WORK = 50  # Per margin.
SAMPLE_GROWTH = 10
FIRST_SAMPLE = 10  # Rows per column in the smallest sample.


@dataclass(frozen=True)
class SmoothObjective:
    """½ Σ ridgeⱼθⱼ² − linear·θ + Σ costᵢ loss(mᵢ)."""

    design: Design
    loss: Derivatives
    cost: Array
    linear: Any = 0.0
    system: Callable[[Design, Derivatives, Array], System] = NewtonSystem
    """How Newton's equations are solved."""
    kinks: Kinks | None = None
    """The pieces on θ that are added, for two classes."""

    def multipliers(self, margins: Array) -> Array:
        return np.asarray(per_row(self.cost, margins) * self.loss.dual_weight(margins))

    def minimise(self, theta: Array, budget: Budget, *, tolerance: float = ROUNDING, steps: int = 200) -> Array:
        design = self.design
        ridge = per_row(design.ridge, theta)
        system = self.system(design, self.loss, self.cost)
        margins = design.margins_with_offset(theta)
        alpha = self.multipliers(margins)
        targets = self.loss.linear_part
        of_targets = 0.0 if targets is None else float(np.sum(per_row(self.cost, targets) * np.abs(targets)))
        may_separate = not ridge.any() and self.kinks is None and targets is None and design.offset is None
        previous = np.inf
        share = 1.0  # The last decrement, beside the objective's size.
        for _ in range(steps):
            budget.spend(system.work + LINE_SEARCH_WORK * margins.size)
            if may_separate and (2 * np.abs(alpha) <= 0.999 * per_row(self.cost, alpha)).all():
                break  # Every row is classified rightly and nothing is penalised, so there is no minimum to find.
            of_penalty = ridge * theta - self.linear
            gradient = of_penalty - design.combine(alpha)
            penalty = np.vdot(theta, ridge * theta)
            size = np.abs(alpha).sum() + of_targets + penalty
            accuracy = min(0.1, max(share**0.5, 1e-6))
            floor = 1e-7 * tolerance * min(size, 1e3 * penalty or size)
            if self.kinks is None:
                step, change = system.step(gradient, margins, accuracy, floor)
            else:  # Up to the step's end, the pieces fall at least as fast as their multipliers say.
                step = self.kinks.step(system.matrix(margins), gradient, theta)
                change = None
                of_penalty = of_penalty - self.kinks.pull
                gradient = gradient - self.kinks.pull

            decrement = -np.vdot(gradient, step)
            if not 0 < decrement < np.inf or not size > 1e-200:
                break
            share = decrement / size
            if tolerance == ROUNDING:
                progress.report_gap(share / 2)
            penalty_curvature = float(np.vdot(step, ridge * step))
            is_w_settled = tolerance > ROUNDING or penalty_curvature <= 1e-18 * penalty
            if (share <= tolerance and is_w_settled) or (share <= NEARLY and decrement > previous / 2):
                return np.asarray(theta + step)

            change = design.margins(step) if change is None else change
            line = Line(self.multipliers, margins, change, float(np.vdot(of_penalty, step)), penalty_curvature)
            line = line if self.kinks is None else replace(line, longest=1.0)
            length, alpha = line.search(decrement) if share > NEARLY else (1.0, self.multipliers(margins + change))
            if length < 1e-30:  # The slope is noise.
                break
            theta = theta + length * step
            margins = margins + length * change
            previous = decrement
        return theta

    def on_sample(self, data: Dataset, size: int) -> SmoothObjective:
        """The objective estimated from about `size` rows. A rare class keeps its rows, at a lower weight."""
        codes = data.codes
        counts = data.class_sizes
        chance = np.minimum(1, np.maximum(size / len(codes), size / (3 * len(counts) * np.maximum(counts, 1))))
        random = np.random.default_rng(size)
        chosen = np.cumsum(random.geometric(chance.max(), int(1.1 * chance.max() * len(codes)) + 100)) - 1
        chosen = chosen[chosen < len(codes)]
        is_kept = random.random(len(chosen)) * chance.max() < chance[codes[chosen]]
        chosen = chosen[is_kept & (self.cost[chosen] > 0)]
        cost = self.cost[chosen] / chance[codes[chosen]]
        return replace(self, design=self.design.on(chosen), loss=self.loss.on(chosen), cost=cost)


def sample_sizes(n: int, width: int) -> list[int]:
    """Growing samples whose optima lead cheaply to that of all n rows."""
    size = n // SAMPLE_GROWTH
    return [*sample_sizes(size, width), size] if size >= max(FIRST_SAMPLE * width, 500) else []
