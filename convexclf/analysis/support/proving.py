"""The linear SVM's optimum in rational arithmetic, with a duality gap of exactly zero."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import sparse

from convexclf.analysis.support.vertices import NEAR, digits, near_and_capped, vertices
from convexclf.budget import Budget
from convexclf.certify.exact.features import ExactFeatures
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.certify.exact.ratios import Ratios
from convexclf.data.given import as_fraction
from convexclf.errors import Stuck
from convexclf.problems.base import BaseProblem
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import Array, Matrix, matrices
from convexclf.solutions.proofs.checking import check_proof
from convexclf.solutions.proofs.document import Proof, ProvedConstraint, exact_moments, times_root
from convexclf.solutions.solution import Solution
from convexclf.solvers.active_set.rational import Multipliers, RationalDual
from convexclf.solvers.existence.rays import limit_rows

MOST_ENTRIES = 3_000_000  # Non-zeros in the rows on or inside the margin, each of which is read as a decimal.
MOST_BASIS = 500  # Independent rows on the margin: the exact solve grows as its cube times the digits.
PROOF_WORK = 1.2e11


def kind_fault(problem: Problem) -> str | None:
    """What the problem has that proofs do not cover, if anything."""
    if not problem.is_binary:
        return "more than two classes"
    if not problem.is_binary_hinge:
        return f"the {problem.loss} loss"
    if not problem.penalty_function.is_squared_norm:
        return problem.penalty_variant
    if problem.balls:
        return f"the constraint {problem.balls[0].text}"
    if problem.adversary is not None:
        return "a robust margin"
    given = problem.constraints
    if given is None or problem.data.as_given.means is None:
        return None
    weights = np.diff(given.on_w.indptr)
    is_rational = (weights == 0) | ((weights == 1) & (given.targets == 0) & (given.on_b == 0))
    return None if is_rational.all() else "constraints on standardised weights other than their signs"


def size_fault(solution: Solution) -> str | None:
    """Why the proof is past its size limit, if it is."""
    rows = solution.problem.rows
    caps = solution.problem.caps
    support = (solution.margins < 1 + NEAR) & (caps > 0)
    entries = int(rows.row_entries()[support].sum())
    basis = min(int(np.count_nonzero((solution.alpha > 0) & (solution.alpha < caps))), rows.d + 1)
    if entries > MOST_ENTRIES:
        return f"its support vectors hold {entries:,} numbers and the limit is {MOST_ENTRIES:,}"
    return f"it has {basis:,} free multipliers and the limit is {MOST_BASIS}" if basis > MOST_BASIS else None


class Proved(NamedTuple):
    proof: Proof
    program: RationalDual
    multipliers: Array
    """For every row of the program: the margins', then the constraints' as inequalities."""
    tied: Array
    """Those of its rows that hold with equality."""


def checked_proof(solution: Solution, budget: Budget) -> Proved:
    problem = solution.problem
    budget = budget.renewed(PROOF_WORK)
    means, variances = exact_moments(problem.data)
    program = _dual(problem, means, variances)
    optima = (program.solve(*start, budget) for start in _starts(solution, program, budget))
    theta, found = min(optima, key=lambda optimum: digits(optimum[1].values))
    alpha = np.full(program.system.n, Fraction(0))
    alpha[found.capped] = program.caps[found.capped]
    alpha[found.rows] = found.values

    n = problem.rows.n
    d = problem.rows.d
    b = theta[d:].total()
    interval = (b, b)
    on_b = np.append(problem.signs, program.system.limits[:, [-2]].toarray())
    is_free = (found.values > 0) & (found.values < program.caps[found.rows])
    if problem.has_free_intercept and not on_b[found.rows[is_free]].any():
        interval = _intercepts(program, on_b, theta[:d], alpha > 0, budget)
        b = (interval[0] + interval[1]) / 2
        theta = theta[:d].joined(Ratios.of([b]))
    squares = theta[:d] * theta[:d] * Ratios.of([1] * d if variances is None else variances)
    penalty = (squares.total() + (b * b if problem.has_penalised_intercept else 0)) / 2
    used = program.among
    excess = program.system.excess(theta, 1, used, budget)
    violators = used[excess < 0]
    tied = used[excess == 0]
    held = np.append(found.rows, found.capped)
    w = theta[:d].fractions()
    proof = Proof(
        w=tuple(w if variances is None else map(times_root, w, variances)),
        b=b,
        b_interval=interval,
        alpha=tuple(alpha[:n]),
        objective=(Ratios.of(alpha[held]) * program.system.levels(held, 1)).total() - penalty,
        on_margin=tied[tied < n],
        violators=violators,
        misclassified=violators[program.system.excess(theta, 0, violators, budget) < 0],
        C=None if problem.C is None else as_fraction(problem.C),
        intercept=problem.intercept,
        classes=tuple(problem.classes.tolist()),
        means=means,
        variances=variances,
        constraints=_constraints(problem, program.system, alpha[n:], budget),
        hard_rows=() if problem.hard_rows is None else tuple(problem.hard_rows.tolist()),
    )
    if not check_proof(proof, problem.data):
        raise Stuck("the independent checker refused it, which is a fault in convexclf")
    return Proved(proof, program, alpha, tied)


def _constraints(problem: Problem, system: Inequalities, alpha: Array, budget: Budget) -> tuple[ProvedConstraint, ...]:
    """Each of the problem's constraints as it was read, with the multiplier of its one or two inequalities."""
    if (given := problem.constraints) is None:
        return ()
    origins = given.inequalities()[2]
    signs = given.inequality_signs
    d = problem.rows.d
    stated = []
    for k in range(len(given.targets)):
        own = np.flatnonzero(origins == k)
        first = len(system.owners) + own[:1]
        row = system.exact(first, budget).with_signs(signs[own[:1]])
        terms = dict(zip(row.column.tolist(), row.values.fractions(), strict=True))
        on_b = terms.pop(d, Fraction(0))
        target = int(signs[own[0]]) * system.levels(first, 1).total()
        multiplier = sum((int(signs[j]) * alpha[j] for j in own), Fraction(0))
        stated.append(ProvedConstraint(tuple(terms.items()), on_b, given.relation(k), target, multiplier))
    return tuple(stated)


def _dual(problem: Problem, means: tuple[Fraction, ...] | None, variances: tuple[Fraction, ...] | None) -> RationalDual:
    """On typed columns, the standardised problem's penalty is ½ Σ varianceⱼ·wⱼ²."""
    features = ExactFeatures.as_printed(problem.data, None if means is None else Ratios.of(means))
    system = Inequalities.of(problem, features)
    on_w = [1] * problem.rows.d if variances is None else [1 / variance for variance in variances]
    on_b = [int(problem.has_penalised_intercept)] if problem.has_intercept else []
    caps = np.append(exact_caps(problem, problem.is_hard_row), np.full(system.limits.shape[0], np.inf, object))
    return RationalDual(system, system.used, 1, Ratios.zeros(system.width), caps, Ratios.of([*on_w, *on_b]))


def exact_caps(problem: BaseProblem, is_hard_row: Array) -> Array:
    return np.where(is_hard_row, np.inf, problem.data.exact_weights(as_fraction(problem.C or 1)))


def in_floats(system: Inequalities, design: Design, chosen: Array) -> Matrix:
    """Sorted rows of the system, in the design's coordinates."""
    margins = design.on(chosen[chosen < design.n]).matrix()
    if not len(limits := chosen[chosen >= design.n] - design.n):
        return margins
    return sparse.vstack([sparse.csr_array(margins), limit_rows(system, design)[limits]], format="csr")


def _starts(solution: Solution, program: RationalDual, budget: Budget) -> Iterator[tuple[Multipliers, Array]]:
    """Vertices among the floating-point optima, each with the rows that are likely to be its basis."""
    problem = solution.problem
    floats = solution.alpha
    caps = problem.caps
    distance = np.where(caps > 0, np.abs(solution.margins - 1), np.inf)
    if (given := problem.constraints) is not None and solution.multipliers is not None:
        origins = given.inequalities()[2]
        floats = np.append(floats, np.maximum(given.inequality_signs * solution.multipliers[origins], 0))
        caps = np.append(caps, np.full(len(origins), np.inf))
        distance = np.append(distance, np.where(given.is_active(solution.w, solution.b)[origins], 0, np.inf))
    chosen, capped = near_and_capped(floats, caps, distance, distance[: problem.rows.n].min())
    A = matrices.compact(in_floats(program.system, problem.design, chosen))
    for values, basis in vertices(A, floats[chosen], caps[chosen], program.caps[chosen], distance[chosen], budget):
        yield Multipliers(chosen, values, capped), basis


def _intercepts(
    program: RationalDual, on_b: Array, w: Ratios, is_capped: Array, budget: Budget
) -> tuple[Fraction, Fraction]:
    """With every multiplier that bears on b at a bound, b may move until a row holds with equality.

    A row a·w + h·b ≥ t does so at b = (t − a·w)/h, which is either a floor or a ceiling for b.
    """
    system = program.system
    used = program.among[on_b[program.among] != 0]
    theta = w.joined(Ratios.zeros(1))
    margins, errors = system.estimate(theta, used)
    errors = errors + np.spacing(1 + np.abs(margins))
    ends = []
    for side in (1, -1):
        is_limit = (on_b[used] * side > 0) != is_capped[used]
        limits = side * on_b[used] * (1 - margins)  # A constraint's error is infinite, so it is always read exactly.
        close = used[is_limit & (limits + errors >= np.max(limits - errors, where=is_limit, initial=-np.inf))]
        A = system.exact(close, budget)
        shortfalls = system.levels(close, 1) + -A.times(theta)
        slopes = A.times(Ratios.zeros(len(w)).joined(Ratios.of([1])))
        ends.append(side * max(side * shortfalls.fractions() / slopes.fractions()))
    return ends[0], ends[1]
