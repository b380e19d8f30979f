"""The span of some rows is exact, however few of them reach outside the span of the others, and by however little."""

from fractions import Fraction

import numpy as np
import pytest
import rational_oracle as oracle

import convexclf as cc
from convexclf.budget import Budget
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.certify.exact.ratios import Ratios
from convexclf.certify.exact.row_space import RowSpace

HAIR = Fraction(1, 3**70)
# They fix column 0, link columns 1 to 3, and leave column 4 alone.
GENERATORS = oracle.exact([[3, 0, 0, 0, 0], [0, 2, 0, 5, 0], [0, 0, -7, 3, 0]])


def space_of(rows, chosen):
    y = np.arange(len(rows)) % 2
    problem = cc.Logistic(oracle.signed_rows(rows, y, intercept=False), y, intercept="none")
    return RowSpace.of(Inequalities.of(problem), np.array(chosen, int), Budget(1e9))


def orthogonal(space, theta):
    return space.orthogonal(Ratios.of(theta)).fractions()


def rank(rows):
    count = 0
    for column in range(rows.shape[1]):
        if len(leading := np.flatnonzero(rows[:, column])):
            row = rows[leading[0]]
            rows = rows - np.outer(rows[:, column] / row[column], row)
            count += 1
    return count


def check_span(rows, generators, chosen=None):
    """`generators` are a few rows with the same span as the chosen ones."""
    chosen = range(len(rows)) if chosen is None else chosen
    space = space_of(rows, chosen)
    units = oracle.exact(np.eye(rows.shape[1], dtype=int).tolist())
    directions = np.array([orthogonal(space, unit / 7) for unit in units])
    dimension = rank(generators)
    assert not (generators @ directions.T).any()
    assert rank(directions) == len(units) - dimension
    for direction in directions:
        assert all(orthogonal(space, direction) == direction)
    assert sorted(space.fixed) == np.flatnonzero(~(directions != 0).any(axis=0)).tolist()
    assert set(space.spanning) <= set(chosen)
    assert rank(rows[space.spanning]) == dimension


def combinations(count, generators):
    shares = np.random.default_rng(count).integers(-3, 4, (count, len(generators)))
    return shares.astype(object) @ generators.astype(int).astype(object) * Fraction(1)


@pytest.mark.parametrize(
    "rows",
    [
        [[1, 2], [2, 4]],
        [[1, 2], [2, 4 + HAIR]],
        [[1, HAIR, 0], [2, 2 * HAIR, 0]],
        [[0, 1, 2], [0, 3, 1]],
        [[1, 3, 1], [2, 1, 1]],
        [[2, 1, 1], [1, 3, 1]],
        [[1, 1, 0], [2, 2, 0], [0, 0, 1]],
    ],
)
def test_a_few_rows(rows):
    check_span(oracle.exact(rows), oracle.exact(rows))


def test_only_the_chosen_rows_count():
    check_span(GENERATORS, GENERATORS[1:], [1, 2])
    check_span(GENERATORS, GENERATORS[:0], [])
    check_span(oracle.exact([[0, 0], [1, 1]]), oracle.exact([[0, 0]]), [0])


def test_many_rows_in_one_span():
    check_span(combinations(60, GENERATORS), GENERATORS)


@pytest.mark.parametrize("column", range(5))
def test_one_row_among_many_is_off_by_a_hair(column):
    for place in (0, 50):
        rows = combinations(100, GENERATORS)
        rows[place, column] += HAIR
        check_span(rows, np.vstack([GENERATORS, rows[place]]))


@pytest.mark.parametrize("outlier", [[1, 0], [0, 1], [3, 2], [1, 6], [6, 1], [-2, 3]], ids=str)
def test_one_row_among_many_is_plainly_off(outlier):
    for place in (0, 1, 2):
        rows = oracle.exact([[2, 3]] * 100)
        rows[place] = outlier
        assert sorted(space_of(rows, range(100)).fixed) == [0, 1]


def test_no_place_among_the_rows_is_overlooked():
    for place in range(30):
        rows = oracle.exact([[1, 0]] * 30)
        rows[place, 1] = 1
        assert sorted(space_of(rows, range(30)).fixed) == [0, 1]


def test_rare_rows_of_several_kinds_in_several_runs():
    rows = combinations(700, GENERATORS[:1])
    rows[:40] += GENERATORS[1]
    rows[40] += GENERATORS[2]
    rows[41, 4] = 1
    check_span(rows, np.vstack([GENERATORS, rows[41]]))
