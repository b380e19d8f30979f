"""A direction is confirmed as null only if every row is within its own rounding of the relation."""

from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import convexclf as cc
from convexclf.certify import collinearity
from convexclf.data.dataset import Dataset
from convexclf.data.given import Given
from convexclf.rows.rounding import Precise

EPS = 2.0**-52
N = 24
LABELS = np.arange(N) % 2
UNITS = (2.0**-40, 1.0, -1.0, 2.0**20)


def unconfirmed(X, *directions, intercept="free", errors=None, **options):
    """The columns that are blamed when these directions, given without their entry for b, are claimed to be null."""
    labels = None if isinstance(X, Dataset) else np.resize(LABELS, X.shape[0])
    problem = cc.Logistic(X, labels, intercept=intercept, **options)
    null_space = np.reshape(directions, (len(directions), problem.X.shape[1])).T * 1.0
    if intercept != "none":
        null_space = np.vstack([null_space, np.zeros(len(directions))])
    return collinearity.unconfirmed_columns(problem, null_space, errors).tolist()


def uniform(*shape):
    return np.random.default_rng(0).uniform(1, 2, shape)


def copy_with_one_row_off(column, by, row=5):
    X = np.column_stack([column, column])
    X[row, 1] += by
    return X


def test_no_direction_blames_no_column():
    assert unconfirmed(uniform(N, 2)) == []


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_one_row_may_be_off_by_its_rounding_and_no_more(form):
    for unit, intercept in product(UNITS, ("free", "none")):
        column = unit * uniform(N)
        rounded, off = (form(copy_with_one_row_off(column, ulps * EPS * column[5])) for ulps in (4, 24))
        assert unconfirmed(rounded, [1, -1], intercept=intercept) == []
        assert unconfirmed(off, [1, -1], intercept=intercept) == [0, 1]


def test_a_small_row_is_held_to_its_own_size():
    for unit in UNITS:
        column = unit * uniform(N) * np.where(np.arange(N) < 8, 1e-5, 1)
        assert unconfirmed(copy_with_one_row_off(column, 1e-18 * unit), [1, -1]) == [0, 1]


def test_small_rows_are_fitted_as_closely_as_large_ones():
    X = uniform(N, 2) * np.logspace(0, -6, N)[:, None]
    for unit in UNITS:
        assert unconfirmed(unit * np.column_stack([X, X @ [1 / 3, 1 / 7]]), [1, 1, -1]) == []


@pytest.mark.parametrize("size", [1e3, 4e15, 2.0**53])
def test_whole_numbers_carry_no_rounding(size):
    column = np.rint(uniform(N) * size / 2)
    column[5] = size
    assert unconfirmed(copy_with_one_row_off(column, 0), [1, -1]) == []
    assert unconfirmed(copy_with_one_row_off(column, -1), [1, -1]) == [0, 1]


def test_floats_beyond_the_exact_range_are_rounded_though_whole():
    X = uniform(N, 2) * -(2.0**60)
    assert unconfirmed(np.column_stack([X, X.sum(axis=1)]), [1, 1, -1]) == []


def test_integers_that_floats_cannot_hold_are_read_exactly():
    first, second = (uniform(2, N) * 2.0**60).astype(np.int64) + np.arange(N)
    X = np.column_stack([first, second, first + second])
    assert unconfirmed(X, [1, 1, -1]) == []
    X[5, 2] += 1
    assert unconfirmed(X, [1, 1, -1]) == unconfirmed(X, [1, 1, -1], intercept="none") == [0, 1, 2]


def test_fractions_that_are_not_whole_may_carry_rounding():
    column = uniform(N)
    X = np.array([[Fraction(value) / 3, Fraction(value / 3)] for value in column])
    assert unconfirmed(X, [1, -1]) == []


def test_an_exact_relation_with_coefficients_that_floats_cannot_hold():
    whole = np.random.default_rng(0).integers(-1000, 1000, (N, 2))
    for offset, unit in product((0, 10**12), (1, 10**3)):
        X = np.column_stack([whole * [3, 7] * unit + offset, whole.sum(axis=1)]) * 1.0
        assert unconfirmed(X, [0.5, 0.5, -1]) == []


def test_an_offset_needs_an_intercept():
    column = np.arange(N) * 1.0
    X = np.column_stack([column, column + 1])
    assert unconfirmed(X, [1, -1]) == []
    assert unconfirmed(X, [1, -1], intercept="none") == [0, 1]


def test_constant_and_empty_columns():
    X = np.column_stack([uniform(N), np.full(N, 0.1), np.zeros(N)])
    assert unconfirmed(X, [0, 1, 0], [0, 0, 1]) == []
    assert unconfirmed(X, [0, 1, 0], [0, 0, 1], intercept="none") == [1]
    assert unconfirmed(X[:, [0, 0, 2]], [1, -1, 0.5]) == []


def test_rows_of_zeros_do_not_loosen_or_tighten_the_others():
    for unit in UNITS:
        X = unit * uniform(N, 2) * (np.arange(N) < 8)[:, None]
        X = np.column_stack([X, X @ [1 / 3, 1 / 7]])
        assert unconfirmed(X, [1, 1, -1]) == []
        X[-1, 2] = 1e-18 * unit
        assert unconfirmed(X, [1, 1, -1]) == [0, 1, 2]


def test_a_row_of_no_weight_is_not_judged():
    X = copy_with_one_row_off(uniform(N), 1)
    assert unconfirmed(X, [1, -1], sample_weight=np.arange(N) != 5) == []
    assert unconfirmed(X, [1, -1], sample_weight=np.where(np.arange(N) == 5, 1e-30, 1)) == [0, 1]


@pytest.mark.parametrize("unit", [1e-5, 1.0, 1e5])
def test_a_printed_column_may_be_off_by_half_its_last_digit(unit):
    column = unit * (1 + (uniform(N) - 1) / 8)

    def printed(values):
        return np.array([float(f"{value:.15g}") for value in values])

    X = np.column_stack([column, printed(column)])
    assert unconfirmed(X, [1, -1]) == []
    X[:, 1] = printed(column + 0.6e-14 * unit * (-1) ** np.arange(N))
    assert unconfirmed(X, [1, -1]) == [0, 1]


def test_one_short_entry_does_not_make_a_column_printed():
    column = 1 + (uniform(N) - 1) / 8
    column[5] = 1.0625
    assert unconfirmed(copy_with_one_row_off(column, 20 * EPS), [1, -1]) == [0, 1]


def test_a_printed_column_lends_no_allowance_to_another():
    X = np.column_stack([copy_with_one_row_off(1 + (uniform(N) - 1) / 8, 20 * EPS), np.arange(N) / 8])
    assert unconfirmed(X, [1, -1, 1e-3]) == [0, 1, 2]


def centred(column):
    return column - column.mean()


def in_unit_range(column):
    return (column - column.min()) / np.ptp(column)


@pytest.mark.parametrize(("prepare", "unit"), [(centred, 2.0**-20), (centred, 2.0**20), (in_unit_range, 1.0)])
def test_a_prepared_column_keeps_the_rounding_of_its_former_size(prepare, unit):
    column = unit * prepare(uniform(N))
    row = np.argsort(column)[N // 2]
    size = np.abs(column).mean()
    assert unconfirmed(copy_with_one_row_off(column, 100 * EPS * size, row), [1, -1]) == []
    assert unconfirmed(copy_with_one_row_off(column, 600 * EPS * size, row), [1, -1]) == [0, 1]


def test_a_column_that_only_resembles_a_prepared_one_does_not():
    ranged = in_unit_range(uniform(N))
    for column in (centred(ranged) + 1e-11, 2 * ranged - 1, 0.9 * ranged, 0.1 + 0.9 * ranged, 2 * ranged):
        row = np.argsort(column)[N // 2]
        assert unconfirmed(copy_with_one_row_off(column, 60 * EPS * np.abs(column).mean(), row), [1, -1]) == [0, 1]


def test_each_column_is_seen_as_prepared_or_not_by_itself():
    for prepare in (centred, in_unit_range):
        column = prepare(uniform(N))
        row = np.argsort(column)[N // 2]
        X = copy_with_one_row_off(column, 60 * EPS * np.abs(column).mean(), row)
        X[:, 1] = (X[:, 1] - 0.75) * 2.0**20
        assert unconfirmed(X, [1, -1]) == []


def test_a_large_column_lends_no_former_size_to_a_small_one():
    for column, ulps in [(uniform(N), 60), (centred(uniform(N)), 600)]:
        X = copy_with_one_row_off(column, ulps * EPS * np.abs(column).mean())
        assert unconfirmed(X * [1, 2.0**60], [1, -1]) == [0, 1]


def test_standardised_columns_are_judged_as_typed_only_if_b_absorbs_their_means(tmp_path):
    def standardised(second):
        frame = pd.DataFrame({"a": whole, "b": second, "y": LABELS})
        frame.to_csv(tmp_path / "table.csv", index=False)
        return cc.read_table(tmp_path / "table.csv", cc.ReadOptions(standardize=True)).dataset

    whole = (uniform(N) * 2e15).astype(np.int64)
    assert unconfirmed(standardised(whole + LABELS), [1, -1]) == [0, 1]
    assert unconfirmed(standardised(whole + 10**15), [1, -1], intercept="none") == []


def test_a_small_share_counts():
    X = uniform(N, 2)
    for share in (1e-9, 1e-14):
        assert unconfirmed(np.column_stack([X, X @ [1, share]]), [1, share, -1]) == []


def test_only_the_columns_of_the_false_relation_are_blamed():
    a, b, c = uniform(3, N)
    X = np.column_stack([c, a, a, copy_with_one_row_off(b, 1e-12)])
    true, false = np.array([0, 1, -1, 0, 0]), np.array([1e-10, 0, 0, 1, -1])
    assert unconfirmed(X, true + false, true - 2 * false) == [3, 4]


def test_two_directions_need_two_relations():
    """Three columns with one true relation cannot confirm it twice."""
    a, b = uniform(2, N)
    assert unconfirmed(np.column_stack([a, a, a + 1e-12 * b]), [1, -1, 0], [1, 1, -2]) != []


def test_a_relation_too_large_to_check_is_not_confirmed(monkeypatch):
    monkeypatch.setattr(collinearity, "MOST_ENTRIES", N)
    assert unconfirmed(copy_with_one_row_off(uniform(N), 0), [1, -1]) == [0, 1]


def test_a_subtracted_offset_leaves_one_rounding_of_its_own_size():
    column = 1001.0 + np.arange(N)
    for unit in UNITS:
        X = np.column_stack([column, unit * (column / 1000 - 1)])
        assert unconfirmed(X, [1, -1]) == []
        X[5, 1] += 4 * EPS * unit
        assert unconfirmed(X, [1, -1]) == [0, 1]


def test_an_offset_lends_no_rounding_to_whole_numbers():
    X = np.arange(N)[:, None] + np.array([0, 1.75 * 2.0**52])
    assert unconfirmed(X, [1, -1]) == []
    X[5, 1] += 1
    assert unconfirmed(X, [1, -1]) == [0, 1]


@pytest.mark.parametrize(("relations", "classes", "most"), [(1, 1, 18), (3, 1, 20), (1, 3, 20), (4, 3, 22)])
def test_the_score_must_exceed_chance_in_so_many_tests(relations, classes, most):
    """k equal terms have a statistic of k, and chance reaches 18 + 2·log(tests). Only the last class has any."""
    signs = (-1.0) ** np.arange(N)
    for unit, weight, k in product((2.0**-600, -1.0, 2.0**600), (2.0**-30, 2.0**30), (most, most + 1)):
        errors = np.outer(weight * signs, np.arange(classes) == classes - 1).squeeze()
        assert collinearity._predicts(unit * signs * (np.arange(N) < k), errors, relations) == (k > most)


def test_the_score_of_a_tiny_leftover_of_one_sign_does_not_underflow():
    assert collinearity._predicts(-(2.0**-600) * (np.arange(N) > 0), np.ones(N), 1)


def test_each_class_has_its_own_score_and_variance():
    signs = (-1.0) ** np.arange(N)
    assert collinearity._predicts(signs, np.column_stack([signs, -signs, np.full(N, 1e3)]), 1)


@pytest.mark.filterwarnings("error")
def test_neither_no_leftover_nor_one_large_row_predicts_anything():
    assert not collinearity._predicts(np.zeros(N), np.ones(N), 1)
    assert not collinearity._predicts(np.where(np.arange(N) == 5, 1e3, 1), np.ones(N), 1)


def test_only_what_the_other_columns_cannot_fit_is_left_over():
    others, across = np.array([[1.0, 0], [1, 1], [1, 2]]), np.array([1.0, -2, 1])
    residuals = others @ [5, -3] + across
    assert collinearity._unexplained(residuals, others, 1.5) == pytest.approx(across)
    assert not collinearity._unexplained(residuals, others, 2.5).any()
    assert not collinearity._unexplained(across, np.zeros((3, 1)), 2.0).any()


def test_last_bits_that_follow_the_errors_are_no_rounding():
    column, signs = np.repeat(uniform(N), 2), (-1.0) ** np.arange(2 * N)
    unrelated = np.resize([1.0, 1, -1, -1], 2 * N)
    for unit, intercept in product(UNITS, ("free", "none")):
        X = unit * np.column_stack([column, column + EPS * signs])
        assert unconfirmed(X, [1, -1], intercept=intercept, errors=signs) == [0, 1]
        assert unconfirmed(X, [1, -1], intercept=intercept, errors=unrelated) == []
        assert unconfirmed(X[:, [0, 0]], [1, -1], intercept=intercept, errors=signs) == []


def test_the_score_reads_every_row_of_positive_weight_and_no_other():
    column, signs = np.repeat(uniform(N), 2), (-1.0) ** np.arange(2 * N)
    X, weights = np.column_stack([column, column + EPS * signs]), np.where(np.arange(2 * N) < 2, 0, 0.5)
    assert unconfirmed(X, [1, -1], sample_weight=weights, errors=np.where(weights, signs, 1e6)) == [0, 1]


def residuals_of(given, w, **options):
    columns = collinearity.Columns.of(given, np.arange(given.rows.n), list(range(len(w))))
    return columns.residuals(Precise(np.array(w, float), np.zeros(len(w)), 0.0), Precise(0.0, 0.0, 0.0), **options)


def test_a_column_is_read_in_decimal_only_if_all_of_it_could_have_been_typed():
    X = np.array([[0.1, 0.1, 0.2], [0.7, 1 / 3, 1.1]])
    binary = np.frompyfunc(Fraction, 1, 1)(X)
    typed = np.array(
        [[Fraction(1, 10), binary[0, 1], Fraction(2, 10)], [Fraction(7, 10), binary[1, 1], Fraction(11, 10)]]
    )
    for w in ([1, 1, -1], [-3, 1, 1]):
        assert residuals_of(Given(X), w) == pytest.approx((binary @ w).astype(float), rel=EPS, abs=1e-30)
        assert residuals_of(Given(X), w, as_typed=True) == pytest.approx((typed @ w).astype(float), rel=EPS, abs=1e-30)


def test_a_column_of_fractions_is_not_read_again_but_its_neighbour_is():
    tenths = np.array([Fraction(1, 10), Fraction(7, 10)])
    X = np.column_stack([tenths, tenths]).astype(float)
    exact = np.column_stack([tenths + Fraction(1, 10**20), [Fraction(value) for value in X[:, 1]]])
    assert residuals_of(Given(X, exact), [1, -1], as_typed=True) == pytest.approx([1e-20] * 2, rel=1e-9, abs=0)


def test_a_typed_total_is_exact_whatever_its_binary_rounding_predicts():
    tenths = np.random.default_rng(0).integers(1, 100, (10 * N, 2))
    for unit in (10, 10**9):
        X = np.column_stack([tenths, tenths.sum(axis=1)]) / unit
        in_binary = residuals_of(Given(X), [1, 1, -1])
        assert collinearity._predicts(in_binary, np.sign(in_binary), 1)
        assert unconfirmed(X, [1, 1, -1], errors=np.sign(in_binary)) == []


def test_an_exact_relation_leaves_nothing_to_test():
    whole = np.random.default_rng(0).integers(-1000, 1000, (N, 2))
    for unit in (1, 10**9):
        X = np.column_stack([whole * [3, 7], whole.sum(axis=1)]) * float(unit)
        assert collinearity._leftover(cc.Logistic(X, LABELS), [2, 0, 1], has_intercept=True).tolist() == [0] * N


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("ways", "is_confirmed"), [((1, 0), False), ((-1, 0), False), ((1, -1), True)])
def test_last_bits_that_lean_one_way_need_less_to_count_as_real(sign, ways, is_confirmed):
    """The score statistic is about 10, which is chance among many tests and not for a copy that is never smaller."""
    x = 1 + np.random.default_rng(0).random(N) / 2
    is_moved = np.arange(N) < N // 2
    copy = x + EPS * np.where(is_moved, *ways)
    residuals = np.where(is_moved, 1.0, -1.0) * (np.arange(N) % 12 < 5)
    problem = cc.Logistic(np.column_stack([x, sign * copy]), LABELS)
    failed = collinearity.unconfirmed_columns(problem, np.array([[1.0], [-sign], [0]]), residuals)
    assert (len(failed) == 0) == is_confirmed
