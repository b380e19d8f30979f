"""The witness check gives the exact truth, whichever rows floating point has suggested."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
import rational_oracle as oracle
from scipy import linalg

import convexclf as cc
from convexclf.exact import farkas
from convexclf.exact.budget import Budget
from convexclf.exact.inequalities import Inequalities
from convexclf.exact.ratios import Ratios

HAIR = Fraction(1, 3**70)
THIRD = Fraction(1, 3)


def decide(rows, target, guess, among):
    """The rows and weights that make the target, or else a direction that refutes it."""
    y = np.arange(len(rows)) % 2
    problem = cc.Logistic(oracle.signed_rows(rows, y, intercept=False), y, intercept="none")
    found = farkas.decide(Inequalities.of(problem), Ratios.of(target), among, np.array(guess, int), Budget(1e8))
    if isinstance(found, farkas.Combination):
        return (found.rows, found.weights), None
    return None, found.fractions()


def forge_the_inverse(monkeypatch, inverse):
    monkeypatch.setattr(linalg.lapack, "dgetrs", lambda *_: (inverse, 0))


def is_made(rows, target, guess, among=None):
    """The verdict, after a check of the witness that came with it."""
    rows = oracle.exact(rows)
    target = oracle.exact(target)
    among = np.arange(len(rows)) if among is None else np.array(among)
    combination, direction = decide(rows, target, guess, among)
    if combination is None:
        assert all(rows[among] @ direction >= 0)
        assert target @ direction < 0
        return False
    used, weights = combination
    assert set(used) <= set(among)
    assert all(weights > 0)
    assert oracle.in_cone(rows[used], target)
    terms = oracle.exact(weights)[:, None] * rows[used]
    assert all(abs(terms.sum(axis=0) - target) <= 1e-12 * abs(terms).sum(axis=0))
    return True


CASES = {
    "rows in general position": ([[2, 1], [1, 3]], [3, 4], [0, 1], True),
    "fractions in general position": ([[2, THIRD], [THIRD, 3]], [3, 4], [0, 1], True),
    "a tiny positive weight": ([[1, 0], [1, 1]], [1 + HAIR, 1], [0, 1], True),
    "a weight of zero": ([[1, 0], [1, 1]], [1, 1], [0, 1], True),
    "a tiny negative weight": ([[1, 0], [1, 1]], [1 - HAIR, 1], [0, 1], False),
    "a row that misses by a hair": ([[1, 1 + HAIR], [0, 1]], [1, 1], [0], False),
    "a target in a column that no row uses": ([[1, 0, 0], [0, 1, 0]], [1, 1, HAIR], [0, 1], False),
    "a row in a column that the target does not use": ([[1, 0, HAIR], [0, 1, 0]], [1, 1, 0], [0, 1], False),
    "a singular square that misses": ([[1, 2], [2, 4]], [3, 6 + HAIR], [0, 1], False),
    "a singular square that hits": ([[1, 2], [2, 4]], [3, 6], [0, 1], True),
    "a square that only floats find regular": ([[1, THIRD], [5 * THIRD, 5 * THIRD**2]], [3, 1 + HAIR], [0, 1], False),
    "a square that only floats find singular": ([[1, 1], [-1, -1 + HAIR]], [0, 1], [0, 1], True),
    "the same square, the other way": ([[1, 1], [-1, -1 - HAIR]], [0, 1], [0, 1], False),
    "a repeated row": ([[1, 0], [0, 1]], [1, 1], [0, 0], True),
    "a guess that leaves out a tiny row": ([[1, 0], [0, HAIR], [1, -1]], [1, 1], [0, 2], True),
    "a direction that one row breaks by a hair": ([[1, 0], [-1, HAIR]], [0, 1], [], True),
    "a residual too small for a float": ([[1, 0], [0, 1], [1, -(HAIR**12)]], [1, -(HAIR**12)], [0], True),
    "a row of zeros": ([[0, 0], [1, 0]], [0, 1], [0], False),
    "a target of zeros": ([[1, 0], [0, 1]], [0, 0], [], True),
    "a target of zeros and a square guess": ([[1, 0], [0, 1]], [0, 0], [0, 1], True),
}


@pytest.mark.parametrize("name", CASES)
def test_a_misleading_guess(name):
    rows, target, guess, truth = CASES[name]
    assert is_made(rows, target, guess) == truth


def test_only_the_given_rows_take_part():
    rows = [[1, 0], [0, 1], [-1, 0]]
    assert is_made(rows, [-1, 1], [1])
    assert not is_made(rows, [-1, 1], [1], among=[0, 1])


@pytest.mark.parametrize("closeness", [0, 4, 8, 12, 15, 18])
def test_rounding_never_makes_a_negative_weight_positive(closeness):
    """The last row is within 10^−closeness of the first, and no entry is a float."""
    random = np.random.default_rng(closeness)
    for size in (2, 2, 2, 2, 2, 2, 3, 3, 3, 5):
        rows = oracle.exact(random.integers(-999, 1000, (size, size)).tolist()) / 997
        rows[-1] = rows[0] + rows[-1] / 10**closeness
        rows *= Fraction(10) ** int(random.integers(-6, 7))
        weights = oracle.exact(random.integers(1, 1000, size).tolist()) * Fraction(10) ** int(random.integers(-9, 9))
        weights[random.integers(size)] = -HAIR
        assert not is_made(rows, weights @ rows, range(size))


def test_the_error_bound_holds_for_any_inverse(monkeypatch):
    """With R = (I − E)·M⁻¹ the computed weights are off by E²u, which here lifts the negative one above zero."""
    for rows in np.array([[[1, 0], [0, 1]], [[2, 1], [1, 3]], [[2000, -1000], [-1000, -3000]]]):
        target = np.array([Fraction(-1, 10**6), 1]) @ oracle.exact(rows.tolist())
        for own, across in product((0.01, 0.2, 0.55, 0.9, 1.0), (0.001, 0.04)):
            E = np.array([[own, -across], [0, 0]])
            forge_the_inverse(monkeypatch, (np.eye(2) - E) @ np.linalg.inv(rows.T))
            assert not is_made(rows.tolist(), target, [0, 1])


def test_any_guess_on_small_tied_rows():
    random = np.random.default_rng(0)
    verdicts = set()
    for _ in range(25):
        rows = oracle.exact(random.integers(-2, 3, (6, 3)).tolist())
        target = rows[:2].sum(axis=0)
        target[random.integers(3)] += HAIR * int(random.integers(-1, 2))
        guess = random.permutation(6)[: random.integers(7)]
        verdicts.add(is_made(rows, target, guess))
    assert verdicts == {True, False}


@pytest.mark.parametrize("lift", [HAIR, 0])
def test_the_one_row_that_matters_is_found_among_many_close_calls(lift):
    rows = [[k + 1, 0] for k in range(520)] + [[-1, lift]]
    assert is_made(rows, [0, 1], [0]) == (lift > 0)


def test_a_target_too_small_for_floats():
    tiny = Fraction(1, 10**400)
    assert not is_made([[1, 0], [2, 3]], [tiny, 2 * tiny], [0, 1])
