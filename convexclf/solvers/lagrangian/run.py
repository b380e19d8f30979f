"""The method of multipliers on a problem as it stands: lifted if it is robust, and led by samples if it is tall."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from convexclf.budget import Budget
from convexclf.problems.candidate import Candidate
from convexclf.problems.canonical import Canonical
from convexclf.solvers.lagrangian.lifting import Lifting
from convexclf.solvers.lagrangian.method import MethodOfMultipliers
from convexclf.solvers.newton.objective import sample, sample_sizes

SAFE_SIDE = 1e-13  # The share by which a robust margin's r is raised, so that rounding leaves no hard row short.
SAMPLING_ERROR = 1.0  # In the margins, times the root of the coefficients over the rows.
MOST_ON_A_SAMPLE = 12  # Stages.


@dataclass(frozen=True)
class Run:
    problem: Canonical
    method: MethodOfMultipliers
    lifting: Lifting | None

    @classmethod
    def of(cls, problem: Canonical, start: Candidate | None, budget: Budget) -> Run:
        if problem.adversary is None:
            return cls(problem, MethodOfMultipliers(problem, budget, start), None)
        lifting = Lifting(problem, problem.adversary)
        method = MethodOfMultipliers(lifting.problem, budget, start and lifting.up(start), lifting.cone(start))
        run = cls(problem, method, lifting)
        run.leave_room(-SAFE_SIDE)
        return run

    @classmethod
    def from_samples(cls, problem: Canonical, start: Candidate | None, budget: Budget) -> Run:
        """Started at a sample's rough optimum, where that says much. Rows without slack cannot be sampled."""
        design = problem.design
        sizes = sample_sizes(design.n, design.size)
        is_suited = problem.has_norms and not design.classes and design.rows.is_local and not design.rows.is_sparse
        if not (sizes and is_suited) or problem.is_hard_row.any():
            return cls.of(problem, start, budget)
        chosen, chances = sample(problem.data, sizes[-1])
        data = problem.data.with_rows(chosen)
        data = replace(data, weights=data.weights / chances)
        rough = cls.from_samples(
            problem.with_parts(data=data, loss_function=problem.loss_function.on(chosen)),
            start and replace(start, alpha=None),
            budget,
        )
        error = SAMPLING_ERROR * np.sqrt(design.size / len(chosen))
        for _ in range(MOST_ON_A_SAMPLE):
            rough.method.advance()
            if max(rough.method.residual, rough.method.move) < 2 * error:
                break
        else:  # The sample may be separated where the whole is not.
            return cls.of(problem, start, budget)
        start = rough.candidate()
        run = cls.of(problem, replace(start, alpha=np.bincount(chosen, start.alpha, design.n)), budget)
        run.method.trust_start(error)
        return run

    def candidate(self) -> Candidate:
        candidate = self.method.candidate()
        return candidate if self.lifting is None else self.lifting.down(candidate)

    def leave_room(self, room: float) -> None:
        """Go on as if a robust margin's r were less by this share."""
        cone = self.method.norms[-1]
        factors = np.append(np.ones(self.problem.rows.d), 1 / (1 - room))
        self.method.norms[-1] = replace(cone, entries=replace(cone.entries, factors=factors))
