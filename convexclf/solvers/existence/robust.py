"""Why a robust margin cannot be met, or a robust likelihood has no maximum."""

from __future__ import annotations

from fractions import Fraction

import cvxpy as cp
import numpy as np
from scipy import sparse

from convexclf.budget import Budget
from convexclf.certify.exact.attack import attack_conflict, separating_direction
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.errors import SeparationError
from convexclf.formulations.norms import norm_of
from convexclf.problems.candidate import Candidate
from convexclf.problems.problem import Problem
from convexclf.problems.terms.adversary import Adversary
from convexclf.rows import Array
from convexclf.solvers import backends
from convexclf.solvers.existence.witnesses import balls_meet, unmet
from convexclf.solvers.working_set import grown, worst

SHORT_OF = (1e-3, 1e-7, -1e-7)  # The share of r that a guess leaves out, so that weights pass which are not exact.
NOISE = 1e-7  # Of the largest weight.
SIMPLE = 10_000  # Where the rows' balls only touch, the weights must be exact, and are taken to have such denominators.


def check_robust_margin(problem: Problem, adversary: Adversary, budget: Budget) -> None:
    """Raise the error that says why the rows without slack cannot all have their margin. No constraint is a ball."""
    system = Inequalities.of(problem).with_targets()
    for short_of in SHORT_OF:
        if (weights := _conflicting(problem, adversary, adversary.radius * (1 - short_of), budget)) is None:
            continue
        weights /= weights.max()
        clear = np.flatnonzero(weights > NOISE)
        simple = [Fraction(weight).limit_denominator(SIMPLE) for weight in weights[clear]]
        everyone = np.flatnonzero(weights > 0)
        for rows, values in ((clear, weights[clear]), (clear, simple), (everyone, weights[everyone])):
            if conflict := attack_conflict(system, adversary, rows, values, budget):
                if conflict.rows.max() < len(system.owners):
                    raise balls_meet(problem, system, conflict)
                words = "no hyperplane that meets {} has a robust margin of 1: relax it, or lower robust"
                raise unmet(problem, system, conflict, words)


def _conflicting(problem: Problem, adversary: Adversary, radius: float, budget: Budget) -> Array | None:
    """Weights on the margins and the constraints, from the least that N(w) must exceed the t in mᵢ − r·t ≥ 1."""
    design = problem.design
    hard = np.flatnonzero(problem.is_hard_row)
    G = sparse.csr_array((0, problem.rows.d + 1))
    targets = np.zeros(0)
    if problem.constraints is not None:
        G, targets, _ = problem.constraints.inequalities()
    batch = 5 * design.width + 200

    def solve(rows: Array) -> tuple[Array | None, Array]:
        theta = cp.Variable(design.size)
        harm = cp.Variable(nonneg=True)
        A = sparse.vstack([design.sparse_rows(rows), problem.rows_on_theta(G)], format="csr")
        is_margin = np.arange(A.shape[0]) < len(rows)
        met = A @ theta - harm * is_margin >= np.append(np.ones(len(rows)), targets)
        excess = radius * norm_of(adversary.norm, cp.multiply(theta[: problem.rows.d], 1 / design.scale)) - harm
        program = cp.Problem(cp.Minimize(cp.maximum(excess, -1)), [met])
        backends.run(program, backends.DEFAULT, budget, tight=True)
        if program.value > 0:
            places = np.append(rows, design.n + np.arange(len(targets)))
            return np.bincount(places, met.dual_value, design.n + len(targets)), rows[:0]
        others = np.setdiff1d(hard, rows)
        return None, others[worst(1 + harm.value - design.times(theta.value)[others], batch)]

    first = hard[np.unique(np.linspace(0, len(hard) - 1, batch).astype(int))]
    return grown(first, solve, lambda answer, rows: answer[1])[0][0]


def check_robust_separation(problem: Problem, fit: Candidate) -> None:
    """Raise `SeparationError` if the fit's unpenalised weights are a direction that no attack can make wrong."""
    if problem.adversary is not None and (direction := separating_direction(problem, fit.w, fit.b)) is not None:
        advice = (
            "Give those features a positive penalty_factor" if problem.is_penalised else "Add a penalty (C=1, -C 1)"
        )
        raise SeparationError(
            f"no finite optimum exists: a direction predicts every row perfectly, even once it is moved by "
            f"{problem.robust:g} (complete separation). {advice}, or raise robust",
            kind="complete",
            direction=direction / np.abs(direction).max(),
            infinite=np.zeros(problem.rows.d, int),
            infinite_intercept=0,
            undetermined=np.zeros(0, int),
            rows=np.flatnonzero(problem.sample_weight),
            finite=None,
            unexamined=int(np.count_nonzero(direction)),
        )
