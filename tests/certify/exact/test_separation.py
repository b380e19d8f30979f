"""Which rows a direction can separate, and which signs it can have, are exact whatever floating point has guessed."""

import contextlib
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
import rational_oracle as oracle

import convexclf as cc
from convexclf.budget import Budget
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.certify.exact.ratios import Ratios
from convexclf.certify.exact.separation import Separation
from convexclf.errors import Stuck
from convexclf.solvers.existence.rays import Rays
from convexclf.solvers.existence.recession import Recession

HAIR = Fraction(1, 3**70)
AMPLE = 3e8


class LyingRays(Rays):
    """Every suggestion is drawn at random."""

    def cancelling(self, chosen, among, budget):
        return np.random.default_rng(len(among)).permutation(among)

    def against(self, j, sign, likely, budget):
        random = np.random.default_rng(j)
        return random.permutation(self.among), random.standard_normal(self.system.width)

    def flat_direction(self):
        return np.random.default_rng(0).standard_normal(self.system.width)


def recession_of(rows, guess, overlapping, *, kind=Rays, work=AMPLE):
    y = np.arange(len(rows)) % 2
    problem = cc.Logistic(oracle.signed_rows(rows, y, intercept=False), y, intercept="none")
    system = Inequalities.of(problem)
    rays = kind.of(system, problem.design)
    return Recession.of(system, rays, np.array(guess) * rays.scale, np.array(overlapping, int), Budget(work))


# The rows, a guessed direction, and the rows that are guessed to overlap.
CASES = {
    "a right guess": ([[1, 0], [-1, 0], [1, 1]], [0, 1], [0, 1]),
    "zero on a row": ([[1, 0], [-1, 0], [0, 1]], [0, 1], []),
    "negative on a row by a hair": ([[1, 0], [-1, -HAIR], [0, 1]], [HAIR / 2, 1], []),
    "positive on a row by a hair": ([[1, 0], [-1, HAIR], [0, 1]], [0, 1], [0, 1]),
    "overlapping rows that span more by a hair": ([[1, 0], [-1, -HAIR], [0, 1]], [0, 1], [0, 1]),
    "a direction that is not zero on the overlapping rows": ([[1, 1], [-1, -1], [1, 0]], [1, 1], [0, 1]),
    "a direction the wrong way round": ([[1, 0], [0, 1], [1, 1]], [-1, -1], []),
    "no guess": ([[1, 0, 0], [-1, 1, 0], [0, -1, 1], [0, 0, 0]], [0, 0, 0], [0, 1, 2, 3]),
    "a further ray that must be short": ([[1, 0], [-1000, 1]], [0, 1], [0]),
    "a further ray whose whole length reaches a row": ([[1, 0], [-1, 1]], [0, 1], [0]),
    "a sign that a hair leaves open": ([[1, HAIR], [0, 1]], [1, 1], []),
    "a sign that a hair forces": ([[1, -HAIR], [0, 1]], [1, 1], []),
    "negative signs": ([[-1, 0], [0, -1]], [-1, -1], []),
    "a free entry, a fixed one and a linked pair": (
        [[1, 0, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, -1, 0, 0], [0, 0, 0, 1, 1], [0, 0, 0, -1, -1]],
        [1, 0, 0, 0, 0],
        [1, 2, 3, 4],
    ),
    "more columns than rows": ([[1, 1, 0], [0, 0, -1]], [1, 1, -1], []),
}


def random_case(seed):
    random = np.random.default_rng(seed)
    rows = oracle.exact(random.integers(-1, 3, (5, 3)).tolist())
    rows[1] = -rows[0]
    rows[random.integers(5), random.integers(3)] += HAIR * int(random.integers(-1, 2))
    return rows, random.standard_normal(3), np.flatnonzero(random.random(5) < 0.5)


CASES |= {f"seed {seed}": random_case(seed) for seed in range(8)}


@cache
def truth(name):
    rows = oracle.exact(CASES[name][0])
    return rows, oracle.separable_rows(rows), *oracle.possible_signs(rows)


def check_rows(name, found):
    rows, separable, _, _ = truth(name)
    values = rows @ found.witness.direction.fractions()
    assert found.witness.separable.tolist() == np.flatnonzero(values > 0).tolist()
    assert found.witness.overlapping.tolist() == np.flatnonzero(values == 0).tolist()
    assert all(values >= 0)
    assert not found.is_widest or found.witness.separable.tolist() == separable


def settled_signs(name, found, work):
    """Which entries' signs were settled, after a check that they were settled rightly."""
    _, _, up, down = truth(name)
    signs, is_unidentified, is_unsettled = found.signs(Budget(work))
    is_settled = ~is_unsettled
    assert signs.tolist() == ((1 * up - down) * is_settled).tolist()
    assert is_unidentified.tolist() == (up & down & is_settled).tolist()
    return is_settled


@pytest.mark.parametrize("name", CASES)
def test_the_rows_and_signs_are_the_oracle_s(name):
    _, guess, overlapping = CASES[name]
    for kind in (Rays, LyingRays):
        found = recession_of(truth(name)[0], np.array(guess, float), overlapping, kind=kind)
        assert found.is_widest
        check_rows(name, found)
        assert settled_signs(name, found, AMPLE).all()


@pytest.mark.parametrize("name", ["no guess", "a further ray that must be short", "a sign that a hair leaves open"])
def test_what_the_budget_does_not_reach_is_not_claimed(name):
    _, guess, overlapping = CASES[name]
    outcomes = set()
    for work in np.geomspace(3e5, 6e7, 9):
        with contextlib.suppress(Stuck):
            found = recession_of(truth(name)[0], guess, overlapping, work=work)
            check_rows(name, found)
            outcomes.add(bool(settled_signs(name, found, work).all()))
    assert outcomes == {True, False}


def checked(rows, guess, overlapping, weights=None):
    y = np.arange(len(rows)) % 2
    X = oracle.signed_rows(oracle.exact(rows), y, intercept=False)
    system = Inequalities.of(cc.Logistic(X, y, intercept="none", sample_weight=weights))
    return Separation.checked(system, Ratios.of(guess), np.array(overlapping, int), Budget(AMPLE))


def test_a_direction_must_be_positive_on_every_row_that_is_said_to_separate():
    rows = [[1, 0], [-1, 1]]
    assert checked(rows, [1, 1 + HAIR], []).separable.tolist() == [0, 1]
    assert checked(rows, [1, 1], []) is None
    assert checked(rows, [1, 1 - HAIR], []) is None
    assert checked(rows, [0, 0], []) is None


def test_a_direction_is_checked_after_it_is_made_zero_on_the_overlapping_rows():
    """The guess is positive on the last row, but only through an entry that the first two rows fix."""
    assert checked([[1, 0], [-1, 0], [1, -HAIR]], [1, 1], [0, 1]) is None
    assert checked([[1, 0], [-1, 0], [1, HAIR]], [-1, 4], [0, 1]).direction.fractions().tolist() == [0, 1]


def test_where_every_row_overlaps_the_direction_is_zero():
    assert checked([[1, 0], [-1, 0]], [1, 1], [0, 1]).direction.signs().tolist() == [0, 0]


def test_a_row_of_no_weight_neither_separates_nor_objects():
    assert checked([[1], [2], [-1]], [1], [], [1, 1, 0]).separable.tolist() == [0, 1]


def reversed_by(witness, *guess):
    return witness.reversed_by(Ratios.of(guess), Budget(AMPLE)).tolist()


def test_a_sign_is_reversed_only_by_a_direction_that_no_row_is_negative_on():
    witness = checked([[1, 1], [1, 0]], [1, 1], [])
    assert reversed_by(witness, 1, -1) == reversed_by(witness, 1, -HAIR) == [False, True]
    assert reversed_by(witness, 1, -1 - HAIR) == reversed_by(witness, -1, -1) == [False, False]


def test_an_entry_of_zero_reverses_no_sign():
    witness = checked([[1, 0, 0], [0, -1, 0]], [1, -1, 0], [])
    assert reversed_by(witness, 0, -1, -1) == reversed_by(witness, 1, 0, 1) == [False] * 3


def test_a_reversing_direction_must_be_zero_on_the_overlapping_rows():
    """The first two rows tie the first two entries together, and the third keeps their sum positive."""
    witness = checked([[1, -1, 0], [-1, 1, 0], [1, 1, 0]], [1, 1, 1], [0, 1])
    assert reversed_by(witness, 3, -1, 1) == reversed_by(witness, -1, 3, 1) == [False] * 3
    assert reversed_by(witness, 1, 1, -1) == [False, False, True]
