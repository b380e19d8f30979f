"""Whether a tied row's multiplier can vanish or grow is exact, whatever a linear program in floats has suggested."""

import contextlib
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
import rational_oracle as oracle

import convexclf as cc
from convexclf.analysis.support.proving import _dual
from convexclf.analysis.support.roles import roles
from convexclf.analysis.support.ties import ProvedTies, Ties, entry_errors
from convexclf.budget import Budget
from convexclf.certify.exact.ratios import Ratios
from convexclf.certify.multipliers import is_dual_optimum
from convexclf.errors import Stuck
from convexclf.solvers.active_set.rational import Multipliers, RationalDual

HAIR = Fraction(1, 3**70)
THIRD = Fraction(1, 3)
AMPLE = 3e8


@dataclass(frozen=True)
class Case:
    """Points of the positive class, all on the margin, with one dual optimum. A cap of None is no cap."""

    points: list
    alpha: list
    caps: list | None = None

    @property
    def rows(self):
        return oracle.signed_rows(oracle.exact(self.points), [1] * len(self.points))


def ties_of(case, *, proved=True):
    """The case's rows follow one of the other class that is not tied."""
    X = oracle.exact([case.points[0], *case.points])
    y = [0] + [1] * len(case.points)
    problem = cc.HardMarginSVM(X, y)
    if case.caps is not None:
        problem = cc.SoftMarginSVM(X, y, sample_weight=[1, *case.caps])
    design = problem.design
    program = _dual(problem, None, None)
    tied = np.arange(1, len(y))
    alpha = oracle.exact(case.alpha)
    ties = ProvedTies.of_program(program, design, tied, alpha, entry_errors(problem, design))
    return ties if proved else Ties(ties.A, ties.alpha, ties.room, ties.entry_errors, ties.most_rise)


def random_case(seed):
    random = np.random.default_rng(seed)
    points = oracle.exact(random.integers(0, 3, (6, 2)).tolist()) / 3
    points[random.integers(6), 0] += HAIR * (seed % 3 - 1)
    alpha = oracle.exact([1, *random.integers(0, 3, 5).tolist()]) / 7
    return Case(points, alpha, [Fraction(2, 7)] * 6 if seed % 2 else None)


SQUARE = [[0, 0], [1, 1], [0, 1], [1, 0]]
PLAIN = {
    "independent rows": Case([[0, 0], [1, 0], [0, 1]], [1, 2, 0]),
    "a square": Case(SQUARE, [1, 1, 0, 0]),
    "a square with unequal multipliers": Case(SQUARE, [1, 2, 0, 0]),
    "a square and an apex": Case([[0, 0, 1]] + [[*point, 0] for point in SQUARE], [3, 1, 2, 0, 0]),
    "twins with room": Case([[1], [1]], [1, 1], [3, 3]),
    "twins without enough room": Case([[1], [1]], [2, 2], [3, 3]),
    "twins at their caps": Case([[1], [1]], [2, 2], [2, 2]),
    "a twin at its cap and one at zero": Case([[1], [1]], [THIRD, 0], [THIRD, THIRD / 2]),
}
# Floats alone may leave these undecided.
CLOSE = {
    "an edge of a square": Case(SQUARE, [1, 0, 1, 0]),
    "twins with just enough room": Case([[1], [1]], [THIRD, THIRD], [1, 2 * THIRD]),
    "twins that lack a hair of room": Case([[1], [1]], [THIRD, THIRD], [1, 2 * THIRD - HAIR]),
    "a row that only a capped one could make room for": Case([[0], [1], [2]], [1, 1, 0], [1, 2, 1]),
    "twins a hair apart": Case([[1], [1 + HAIR]], [1, 0]),
    "a point a hair off the line": Case([[0, 0], [1, 1 + HAIR], [2, 2]], [0, 1, 0]),
    "a point a hair inside an edge": Case([[0, 0], [1, HAIR], [2, 0], [1, 1]], [0, 1, 0, 0]),
    "a point a hair outside an edge": Case([[0, 0], [1, -HAIR], [2, 0], [1, 1]], [0, 1, 0, 0]),
    "a multiplier a hair larger": Case(SQUARE, [1, 1 + HAIR, 0, 0]),
    "a tiny multiplier": Case([[0], [1], [2]], [1, HAIR, 0]),
    "a line that rounding bends": Case([[10**12 + k * THIRD, k] for k in range(3)], [1, 1, 1]),
}
CASES = PLAIN | CLOSE | {f"seed {seed}": random_case(seed) for seed in range(6)}


@cache
def true_roles(name):
    case = CASES[name]
    return np.array(oracle.roles(case.rows, oracle.exact(case.alpha), case.caps or [None] * len(case.alpha)))


@pytest.mark.parametrize("name", CASES)
def test_proved_roles_are_the_oracle_s(name):
    assert roles(ties_of(CASES[name]), Budget(AMPLE)).tolist() == true_roles(name).tolist()


@pytest.mark.parametrize("name", PLAIN)
def test_roles_in_floats_are_the_oracle_s_where_nothing_is_close(name):
    assert roles(ties_of(CASES[name], proved=False), Budget(AMPLE)).tolist() == true_roles(name).tolist()


@pytest.mark.parametrize("name", CASES)
def test_any_suggested_optimum_gives_the_truth(name):
    ties = ties_of(CASES[name])
    random = np.random.default_rng(0)
    for row in np.flatnonzero(ties.alpha)[:2]:
        can_vanish = true_roles(name)[row] != "always"
        vanished = np.arange(len(ties.alpha)) == row
        moved = ties.alpha + ties.alpha[row]
        wild = ties.alpha * random.integers(-1, 4, len(vanished))
        assert ties.can_vanish(row, Budget(AMPLE)) == can_vanish
        for other in (moved, wild):
            assert ties.is_optimum_without(vanished, other, Budget(AMPLE)) == can_vanish


def test_rows_that_can_each_vanish_may_not_vanish_together():
    ties = ties_of(Case([[1], [1], [1]], [1, 1, 1], [2, 2, 2]))
    other = np.array([0.0, 0.0, 3.0])
    assert ties.is_optimum_without(np.array([True, False, False]), other, Budget(AMPLE))
    assert not ties.is_optimum_without(np.array([True, True, False]), other, Budget(AMPLE))


def test_a_suggestion_just_below_a_cap_counts_once():
    ties = ties_of(CASES["twins at their caps"])
    assert not ties.is_optimum_without(np.array([True, False]), np.array([0, 2 - 1e-13]), Budget(AMPLE))


@pytest.mark.parametrize("unit", [1, 2**40])
def test_a_suggestion_that_only_rounding_keeps_below_its_cap(unit):
    """The last row's α and room both round up, and so does their sum. The first row lacks a hair to vanish."""
    alpha = 1 + Fraction(1, 2**53) + HAIR
    room = Fraction(1, 2) + Fraction(1, 2**54) + HAIR
    case = Case([[1]] * 3, unit * np.array([1 + room + HAIR, 0, alpha]), [unit * cap for cap in (2, 1, alpha + room)])
    other = unit * np.array([0, 0.5, 1.5 + 2**-52])
    assert not ties_of(case).is_optimum_without(np.arange(3) == 0, other, Budget(AMPLE))


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6])
def test_without_a_proof_a_suggested_optimum_is_checked_to_rounding(unit):
    exact_unit = Fraction(str(unit))
    caps = [3 * exact_unit / 2, 4 * exact_unit, 2 * exact_unit]
    ties = ties_of(Case([[1], [1], [1]], [exact_unit] * 3, caps), proved=False)

    def accepts(vanished, other):
        return ties.is_optimum_without(np.arange(3) == vanished, unit * np.array(other), Budget(AMPLE))

    assert accepts(0, [0, 2, 1])
    assert accepts(0, [0, 2 + 1e-12, 1])
    assert not accepts(0, [0, 2 + 1e-7, 1])
    assert not accepts(0, [1, 1, 1])
    assert not accepts(1, [2, 0, 1])
    assert not accepts(0, [0, 3.5, -0.5])
    with pytest.raises(Stuck):
        ties.can_vanish(0, Budget(AMPLE))


def barely_free_cases(random):
    """In each, the first multiplier can just reach zero, as the others reach their bounds."""
    share = Fraction(int(random.integers(1, 1000)), 997) * Fraction(10) ** int(random.integers(-3, 4))
    start, step = oracle.exact(random.integers(1, 1000, (2, 2)).tolist()) / 991
    start = start + int(random.choice([0, 10**6]))
    line = [start, start + step, start + 2 * step]
    yield Case([start, start], [share, 0])
    yield Case([line[1], line[0], line[2]], [2 * share, 0, 0], [2 * share, share, share])
    yield Case([line[0], line[2], line[1]], [share, share, 0], [share, share, 2 * share])


def test_no_vector_holds_up_a_row_that_can_just_vanish():
    random = np.random.default_rng(0)
    for _ in range(8):
        for case in barely_free_cases(random):
            ties = ties_of(case)
            flat = np.linalg.svd(ties.A)[2][-1]
            for size in np.geomspace(1e-18, 1, 30):
                g = (flat + size * random.standard_normal(3)) * 10.0 ** random.integers(-3, 4)
                assert not ties.always_positive(g)[0]


@pytest.mark.parametrize("count", [1, 200])
def test_the_rounding_of_the_last_comparison_holds_up_no_row(count):
    """The other rows have just the room to take over, and g lies along the intercept, whose column is exact."""
    lengths = np.arange(1080, 1145) / 1000  # Here the allowance for a product's error is itself rounded down most.
    for share in (Fraction(83, 997), Fraction(323, 997), Fraction(970, 997)):
        ties = ties_of(Case([[1]] * (1 + count), [share] + [0] * count, [share] + [share / count] * count))
        for length in lengths:
            assert not ties.always_positive(np.array([0, length]))[0]


@pytest.mark.parametrize("caps", [None, [3, 3]])
def test_a_row_that_is_plainly_needed_is_always_positive(caps):
    ties = ties_of(Case([[-1], [1]], [1, 1], caps))
    assert ties.always_positive(np.linalg.solve(ties.A, [1, 0])).tolist() == [True, False]
    assert ties.is_unique(Budget(AMPLE)).all()


def test_rows_that_the_budget_does_not_reach_are_not_said_to_grow():
    ties = ties_of(CASES["a point a hair outside an edge"])
    answers = []
    for work in np.geomspace(3e5, AMPLE, 14):
        with contextlib.suppress(Stuck):
            answers.append(ties.can_grow(Budget(work))[ties.alpha == 0])
    assert 0 < len(answers) < 14
    assert not np.any(answers)


@pytest.mark.parametrize("lift", [-HAIR, 0, HAIR], ids=["outside", "on", "inside"])
def test_support_vectors_of_a_face_that_is_bent_by_a_hair(lift):
    """The classes lie in two parallel planes, and the lone point faces an edge of the triangle."""
    X = oracle.exact([[0, 0, 1], [2, 0, 1], [1, 1, 1], [1, 0, 1], [1, max(lift, 0), -1]])
    X[3, 1] = min(lift, 0)
    support = cc.support_vectors(cc.solve(cc.HardMarginSVM(X, [1, 1, 1, 1, 0])))
    rows = oracle.signed_rows(X, [1, 1, 1, 1, 0])
    assert support.on_margin.tolist() == [0, 1, 2, 3, 4]
    assert support.role.tolist() == oracle.roles(rows, np.array(support.proof.alpha), [None] * 5)


def test_a_forged_dual_optimum_is_refused():
    """Four twins, so any multipliers that sum to 3 have the optimum's Σαᵢaᵢ."""
    ties = ties_of(Case([[THIRD]] * 4, [1, 1, 1, 0], [2] * 4))

    def accepts(*alpha):
        return is_dual_optimum(ties._exact_rows, ties._combination, oracle.exact(list(alpha)), oracle.exact([2] * 4))

    assert accepts(0, 2, 1, 0) and accepts(HAIR, 2 - HAIR, THIRD, 2 * THIRD)
    assert not accepts(-HAIR, 2, 1, HAIR)
    assert not accepts(0, 2 + HAIR, 1 - HAIR, 0)
    assert not accepts(0, 2, 1, HAIR)
    assert not accepts(0, 2, 1 - HAIR, 0)


@pytest.mark.parametrize(("points", "alpha"), [([[1], [1 + HAIR]], [0, 1]), ([[0], [0]], [0, 1 + HAIR])])
def test_a_dual_optimum_must_match_in_every_column(points, alpha):
    """The first misses only in the feature, and the second only in the intercept."""
    ties = ties_of(Case(points, [1, 0]))
    caps = ties.program.caps[ties.tied]
    assert is_dual_optimum(ties._exact_rows, ties._combination, ties.fractions, caps)
    assert not is_dual_optimum(ties._exact_rows, ties._combination, oracle.exact(alpha), caps)


# What a faulty search returns for the first of three twins: its free rows, their multipliers, and its capped rows.
FAULTS = {
    "the row has not vanished": ([1, 2, 3], [HAIR, 2 - HAIR, 1], []),
    "the row is at its cap": ([2], [1], [1]),
    "above a cap": ([2, 3], [2 + HAIR, 1 - HAIR], []),
    "below zero": ([2, 3], [-HAIR, 3 + HAIR], []),
    "another sum": ([2, 3], [2, 1 + HAIR], []),
    "another sum with the capped row": ([3], [3], [2]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_the_search_for_another_optimum_gives_no_verdict(monkeypatch, fault):
    ties = ties_of(Case([[1]] * 3, [1, 1, 1], [2, 2, 4]))

    def can_vanish(rows, values, capped):
        found = Multipliers(np.array(rows), oracle.exact(values), np.array(capped, int))
        monkeypatch.setattr(RationalDual, "solve", lambda *_: (Ratios.zeros(2), found))
        return ties.can_vanish(0, Budget(AMPLE))

    assert can_vanish([3], [1], [2])
    with pytest.raises(Stuck, match="failed its check"):
        can_vanish(*FAULTS[fault])
