"""The exact rows are the user's own numbers, and the sign of a row's value never rests on rounding."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import rational_oracle as oracle
from scipy import sparse
from scipy.optimize import LinearConstraint

import convexclf as cc
from convexclf.budget import Budget
from convexclf.certify.exact.features import ExactFeatures
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.certify.exact.ratios import RationalRows, Ratios
from convexclf.io.files import table_from_frame

HAIR = Fraction(1, 3**70)


def exact_rows(system, chosen):
    A = system.exact(chosen, Budget(1e9))
    return A.block(np.arange(len(chosen)), np.arange(system.width)) * Fraction(1, A.values.denominator)


def evaluate(system, theta, level, chosen):
    """Each row's aᵢ·θ − level with an exact sign, its estimate of aᵢ·θ, and the bound on that estimate's error."""
    theta = Ratios.of(theta)
    return system.excess(theta, level, chosen, Budget(1e9)), *system.estimate(theta, chosen)


def moments(data, weights):
    return ExactFeatures.as_meant(data).moments(Ratios.of(weights))


def typed(values):
    return np.frompyfunc(lambda value: Fraction(str(value)), 1, 1)(np.array(values, object))


def standardised(X, y, weights=1):
    frame = pd.DataFrame(X).add_prefix("f").assign(s=weights, y=y)
    return table_from_frame(frame, cc.ReadOptions(standardize=True, weight="s")).dataset


def with_column(rows, column):
    return np.column_stack([rows, oracle.exact(column)])


Y = [1, 0, 1, 0]
TYPED = [[0.1, -2.5], [0.2, 0.0], [0.3, 7.0], [0.0, 0.001]]
FAR = [[1e9 + 0.1, -2.5e-7], [1e9 + 0.2, 0.0], [1e9 + 0.7, 7e-7], [1e9, 1e-9]]
COMPUTED = [[0.1, 0.1], [0.2, 0.2], [0.3, 0.1 + 0.2], [0.4, 0.4]]


def typed_columns():
    return Inequalities.of(cc.Logistic(TYPED, Y)), oracle.signed_rows(typed(TYPED), Y)


def far_columns():
    return Inequalities.of(cc.Logistic(FAR, Y)), oracle.signed_rows(typed(FAR), Y)


def sparse_columns_without_an_intercept():
    problem = cc.Logistic(sparse.csr_array(TYPED), Y, intercept="none")
    return Inequalities.of(problem), oracle.signed_rows(typed(TYPED), Y, intercept=False)


def a_computed_column_is_binary():
    numbers = np.column_stack([typed(COMPUTED)[:, 0], oracle.exact(COMPUTED)[:, 1]])
    return Inequalities.of(cc.Logistic(COMPUTED, Y)), oracle.signed_rows(numbers, Y)


def a_proof_reads_every_column_in_decimal():
    problem = cc.Logistic(COMPUTED, Y)
    return Inequalities.of(problem, ExactFeatures.as_printed(problem.data)), oracle.signed_rows(typed(COMPUTED), Y)


def an_unused_row_has_no_say():
    problem = cc.Logistic(COMPUTED, Y, sample_weight=[1, 0.5, 0, 1])
    return Inequalities.of(problem), oracle.signed_rows(typed(COMPUTED), Y)[[0, 1, 3]]


def a_light_row_has_a_say():
    problem = cc.Logistic(COMPUTED, Y, sample_weight=[1, 1, 1e-9, 1])
    return Inequalities.of(problem), a_computed_column_is_binary()[1]


def fractions():
    numbers = typed(TYPED) / 3
    return Inequalities.of(cc.Logistic(numbers, Y)), oracle.signed_rows(numbers, Y)


def standardised_columns(X=FAR):
    data = standardised(X, Y)
    numbers = typed(X) - oracle.exact(data.as_given.means)
    return Inequalities.of(cc.Logistic(data)), oracle.signed_rows(numbers, Y)


def widely_spread_standardised_columns():
    return standardised_columns([[-1000000.1, 3000.3], [1000000.3, -1000.1], [-2000000.7, -2000.1], [2000000.6, 0.0]])


def standardised_columns_about_exact_means():
    problem = cc.Logistic(standardised(FAR, Y))
    means = typed(FAR).sum(axis=0) / 4
    features = ExactFeatures.as_printed(problem.data, Ratios.of(means))
    return Inequalities.of(problem, features), oracle.signed_rows(typed(FAR) - means, Y)


def softmax(intercept="free"):
    """The true class's score less each rival's, with the first class's fixed at zero."""
    labels = [0, 1, 2, 1]
    problem = cc.Softmax(TYPED, labels, sample_weight=[1, 0.5, 1, 0], intercept=intercept)
    unit = np.eye(3, dtype=int).astype(object)
    X = oracle.signed_rows(typed(TYPED), [1] * 4, intercept == "free")
    rows = [np.kron((unit[i] - unit[rival])[1:], X[i]) for i in range(3) for rival in range(3) if rival != i]
    return Inequalities.of(problem), np.array(rows)


def softmax_without_an_intercept():
    return softmax("none")


def constraints():
    given = [LinearConstraint([[0.1, 1 / 3]], 0.7), LinearConstraint([[0, 2]], ub=0.3)]
    limits = [[Fraction(1, 10), Fraction(1 / 3), 0], [0, -2, 0]]
    system = Inequalities.of(cc.HardMarginSVM(TYPED, Y, constraints=given))
    return system, np.vstack([oracle.signed_rows(typed(TYPED), Y), oracle.exact(limits)])


def constraints_with_targets():
    system, rows = constraints()
    return system.with_targets(), with_column(rows, [1, 1, 1, 1, Fraction(7, 10), Fraction(-3, 10)])


def constraints_on_standardised_weights():
    """The user's weight is the exact one times its column's scale."""
    data = standardised(TYPED, Y)
    problem = cc.HardMarginSVM(data, constraints=[LinearConstraint([[1, -3]], 2)])
    limit = [*(oracle.exact(data.as_given.scales) * [1, -3]), 0]
    rows = np.vstack([standardised_columns(TYPED)[1], limit])
    return Inequalities.of(problem).with_targets(), with_column(rows, [1, 1, 1, 1, 2])


SYSTEMS = [
    typed_columns,
    far_columns,
    sparse_columns_without_an_intercept,
    a_computed_column_is_binary,
    a_proof_reads_every_column_in_decimal,
    an_unused_row_has_no_say,
    a_light_row_has_a_say,
    fractions,
    standardised_columns,
    widely_spread_standardised_columns,
    standardised_columns_about_exact_means,
    softmax,
    softmax_without_an_intercept,
    constraints,
    constraints_with_targets,
    constraints_on_standardised_weights,
]


def check_values(system, rows, theta, level, chosen):
    excess, estimates, errors = evaluate(system, theta, level, chosen)
    values = rows @ theta
    targets = np.append(np.ones(len(system.owners), int), typed(system.limits[:, [-1]].toarray()))[chosen]
    assert np.sign(excess).tolist() == np.sign(values - level * targets).tolist()
    assert all(abs(oracle.exact(estimates) - values) <= errors)


@pytest.mark.parametrize("make", SYSTEMS)
def test_the_rows_are_the_user_s_numbers(make):
    system, rows = make()
    assert system.used[-1] == system.n - 1
    assert exact_rows(system, system.used).tolist() == rows.tolist()
    assert exact_rows(system, system.used[::-1]).tolist() == rows[::-1].tolist()


@pytest.mark.parametrize("make", SYSTEMS)
def test_signs_are_exact_where_a_row_ties_or_nearly_ties(make):
    system, rows = make()
    random = np.random.default_rng(0)
    for row in rows:
        theta = oracle.exact(random.integers(1, 1000, len(row)).tolist()) / 997
        theta *= Fraction(10) ** int(random.choice([-12, -3, 0, 3, 24]))
        theta[random.integers(len(row))] *= int(random.integers(2))
        level = int(random.integers(2))
        j = random.choice(np.flatnonzero(row))
        theta[j] += (level + HAIR * int(random.integers(-1, 2)) - row @ theta) / row[j]
        check_values(system, rows, theta, level, system.used)
        check_values(system, rows[-1:], theta, level, system.used[-1:])


@pytest.mark.parametrize("make", [typed_columns, softmax, constraints_with_targets])
def test_each_entry_of_theta_alone(make):
    system, rows = make()
    for unit in oracle.exact(np.eye(system.width, dtype=int).tolist()):
        check_values(system, rows, unit / 3, 0, system.used)
        check_values(system, rows, unit * (1 + HAIR), 1, system.used)


def test_weights_too_small_for_floats_keep_their_signs():
    X = [[1e100, -1e100], [1e100, -3e100]]
    system = Inequalities.of(cc.Logistic(X, [1, 0], intercept="none"))
    rows = oracle.signed_rows(oracle.exact(X), [1, 0], intercept=False)
    check_values(system, rows, np.array([2, 1]) * Fraction(1, 10**400), 0, system.used)


def test_every_close_call_is_read_in_a_long_table():
    y = np.arange(1600) % 2
    X = np.column_stack([np.arange(1600), np.arange(1600) % 3 - 1, -np.arange(1600)])
    system = Inequalities.of(cc.Logistic(X, y, intercept="none"))
    excess, _, _ = evaluate(system, [1, HAIR, 1], 0, system.used)
    assert np.sign(excess).tolist() == (X[:, 1] * (2 * y - 1)).tolist()


def test_a_few_rows_of_many_are_the_right_ones():
    X = np.arange(20)[:, None] - 10
    y = np.arange(20) % 2
    chosen = np.array([17, 2])
    rows = oracle.signed_rows(oracle.exact(X.tolist()), y)
    check_values(Inequalities.of(cc.Logistic(X, y)), rows[chosen], oracle.exact([3, 1]), 1, chosen)


def test_a_column_is_binary_if_any_block_of_rows_says_so():
    X = np.full((100_000, 3), 0.1)
    X[0, 0] = 1 / 3
    X[-1, 2] = 1 / 3
    system = Inequalities.of(cc.Logistic(X, np.arange(len(X)) % 2, intercept="none"))
    assert exact_rows(system, np.array([1])).tolist() == [[Fraction(0.1), Fraction(1, 10), Fraction(0.1)]]


def test_a_long_table_with_no_typed_column_is_binary():
    X = np.full((200_000, 1), 1 / 3)
    system = Inequalities.of(cc.Logistic(X, np.arange(len(X)) % 2, intercept="none"))
    assert exact_rows(system, np.array([1])).tolist() == [[Fraction(1 / 3)]]


@pytest.mark.parametrize("copies", [1, 25_001])
def test_moments_are_those_of_the_typed_numbers(copies):
    weights = np.array([1, 2, 0, 4])
    data = cc.Logistic(np.repeat(TYPED, copies, axis=0), np.repeat(Y, copies)).data
    means, variances = moments(data, np.repeat(weights, copies))
    assert means.tolist() == (weights @ typed(TYPED) / 7).tolist()
    assert variances.tolist() == (weights @ (typed(TYPED) - means) ** 2 / 7).tolist()


def test_moments_of_a_standardised_table_are_those_before_standardising():
    means, variances = moments(standardised(TYPED, Y), [1] * 4)
    assert means.tolist() == (typed(TYPED).sum(axis=0) / 4).tolist()
    assert variances.tolist() == (((typed(TYPED) - means) ** 2).sum(axis=0) / 4).tolist()


def test_moments_of_fractions_are_those_of_the_fractions():
    numbers = typed(TYPED) / 3
    means, _ = moments(cc.Logistic(numbers, Y).data, [1] * 4)
    assert means.tolist() == (numbers.sum(axis=0) / 4).tolist()


def test_rows_are_scaled_column_by_column():
    rows = RationalRows.of_fractions(oracle.exact([[1, 0, 2], [0, Fraction(1, 3), 5]]))
    scaled = rows.scaled(Ratios.of([2, 3, Fraction(1, 7)]))
    assert scaled.times(Ratios.of([1, 1, 1])).fractions().tolist() == [Fraction(16, 7), Fraction(12, 7)]


def test_a_row_with_a_shared_target_counts_for_both_classes():
    problem = cc.Logistic([[1], [2], [3]], np.array([[1, 0], [0.25, 0.75], [0, 1]]), intercept="none")
    system = Inequalities.of(problem)
    assert sorted(exact_rows(system, np.arange(system.n))[:, 0] / system.features.scales[0]) == [-2, -1, 2, 3]


@pytest.mark.parametrize(("C", "limits", "classes"), [(1, None, 2), (None, ["x0[1] >= 1"], 2), (1, ["x0[0] >= 1"], 3)])
def test_the_first_class_is_held_at_zero_unless_a_constraint_can_tell(C, limits, classes):
    assert Inequalities.of(cc.Softmax([[1], [2], [3]], [0, 1, 2], C, constraints=limits)).width == 2 * classes
