"""The rational dual ends at a point that meets the KKT conditions exactly, from any start inside the box."""

import math
from fractions import Fraction

import numpy as np
import pytest
import rational_oracle as oracle

import convexclf as cc
from convexclf.budget import Budget
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.certify.exact.ratios import Ratios
from convexclf.solvers.active_set.rational import Multipliers, RationalDual

HAIR = Fraction(1, 3**70)


def optimum(X, y, level, offset, caps, metric, start, has_basis):
    """θ and α. In `start`, None leaves a row out at zero and "cap" leaves it out at its cap."""
    system = Inequalities.of(cc.Logistic(X, y))
    program = RationalDual(system, np.arange(len(y)), level, Ratios.of(offset), caps, Ratios.of(metric))
    chosen = np.flatnonzero([isinstance(value, Fraction) for value in start])
    first = Multipliers(chosen, start[chosen], np.flatnonzero(start == "cap"))
    theta, found = program.solve(first, np.arange(len(chosen) * has_basis), Budget(3e8))
    alpha = np.full(len(y), Fraction(0))
    np.add.at(alpha, found.capped, caps[found.capped])
    np.add.at(alpha, found.rows, found.values)
    return theta.fractions(), alpha


def check_optimum(X, y, level, offset, caps, metric, start, *, has_basis=True):
    offset = oracle.exact(offset)
    metric = oracle.exact(metric)
    caps = np.array(caps, object)
    theta, alpha = optimum(X, y, level, offset, caps, metric, np.array(start, object), has_basis)
    rows = oracle.signed_rows(X, y)
    force = offset + alpha @ rows
    margins = rows @ theta
    assert all(alpha >= 0)
    assert all(alpha <= caps)
    assert all(np.where(metric == 0, force == 0, theta == metric * force))
    assert all(margins[alpha < caps] >= level)
    assert all(margins[alpha > 0] <= level)


def tied_rows(random, count):
    X = oracle.exact(random.integers(-2, 3, (count, 2)).tolist()) / 3
    X[random.integers(count), 0] += HAIR
    return X, np.arange(count) % 2


@pytest.mark.parametrize("on_b", [0, 1], ids=["free", "penalised"])
def test_the_soft_margin_from_any_start(on_b):
    random = np.random.default_rng(on_b)
    for _ in range(8):
        X, y = tied_rows(random, 6)
        caps = [Fraction(int(cap), 2) for cap in random.integers(1, 20, 6)]
        start = [[None, "cap", cap / 3][random.integers(3)] for cap in caps]
        # A row of each class that is wide enough to take up any imbalance of the others.
        caps[:2] = [Fraction(50)] * 2
        start[:2] = [Fraction(1)] * 2
        check_optimum(X, y, 1, [0, 0, 0], caps, [Fraction(2, 7), 5, on_b], start, has_basis=random.random() < 0.5)


def test_the_nearest_combination_from_any_start():
    random = np.random.default_rng(2)
    for _ in range(12):
        X, y = tied_rows(random, 6)
        caps = [[Fraction(1), math.inf][random.integers(2)] for _ in y]
        start = [[None, Fraction(1, 3), "cap"][random.integers(3 if cap == 1 else 2)] for cap in caps]
        check_optimum(X, y, 0, random.integers(-2, 3, 3).tolist(), caps, [1, 1, 1], start)


@pytest.mark.parametrize("start", [None, "cap"])
@pytest.mark.parametrize("change", [-HAIR, 0, HAIR], ids=["inside", "on", "outside"])
def test_a_row_that_was_left_out_is_on_the_wrong_side_by_a_hair(start, change):
    X = oracle.exact([[1], [-1], [1 + change]])
    caps = [Fraction(1), Fraction(1), Fraction(1, 10)]
    check_optimum(X, [1, 0, 1], 1, [0, 0], caps, [1, 0], [Fraction(0), Fraction(0), start])


def test_rows_that_only_a_prime_finds_dependent():
    X = oracle.exact([[0], [2**61 - 1]])
    check_optimum(X, [1, 0], 1, [0, 0], [math.inf] * 2, [1, 1], [Fraction(0)] * 2)


def test_many_capped_rows_all_count():
    y = np.arange(600) % 2
    X = oracle.exact((np.arange(600) % 7).tolist())[:, None]
    check_optimum(X, y, 1, [0, 0], [Fraction(1, 10**6)] * 600, [1, 1], ["cap"] * 600)
