"""Columns are collinear only if they are on every row, to that row's own rounding."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from samples import overlapping_iris
from scipy import sparse
from scipy.optimize import LinearConstraint
from sklearn.preprocessing import minmax_scale, scale

import convexclf as cc


def labels_from(scores, random):
    return scores + random.logistic(size=len(scores)) > 0


def clock_times():
    random = np.random.default_rng(0)
    start = 1_700_000_000_000_000 + random.integers(3 * 10**13, size=300)
    duration = random.integers(1, 8, 300)
    return pd.DataFrame({"start": start, "end": start + duration}), duration, labels_from(duration - 4, random)


@pytest.mark.parametrize("kind", [cc.Logistic, cc.Softmax])
@pytest.mark.parametrize("number_type", [int, float])
def test_two_clock_times_that_differ_by_a_duration(kind, number_type):
    X, _, y = clock_times()
    with pytest.raises(cc.UncertifiedError, match="columns start, end") as caught:
        cc.solve(kind(X.astype(number_type), y))
    assert caught.value.gap == np.inf


def test_the_same_through_standardising(cli):
    X, _, y = clock_times()
    X.assign(late=y).to_csv("times.csv", index=False)
    code, _, err = cli("solve", "times.csv", "--model", "logistic", "--standardize")
    assert code == 4 and "start, end" in err


def test_whole_numbers_that_floats_cannot_hold():
    X, duration, y = clock_times()
    with pytest.raises(cc.UncertifiedError, match="start, end"):
        cc.solve(cc.Logistic(X.assign(start=X.start * 1000, end=X.start * 1000 + duration), y))


@pytest.mark.parametrize(("n", "power"), [(100_000, 42), (300, 42), (300, 46), (300, 50)])
def test_a_difference_in_the_last_bits(n, power):
    random = np.random.default_rng(0)
    x, z = random.standard_normal((2, n))
    with pytest.raises(cc.UncertifiedError, match="x0, x1"):
        cc.solve(cc.Logistic(np.column_stack([x, x + z * 2.0**-power]), labels_from(2 * z, random)))


def test_a_difference_that_shows_only_on_small_rows():
    random = np.random.default_rng(0)
    x, z = random.standard_normal((2, 300))
    is_small = np.arange(300) < 100
    x[is_small] *= 1e-10
    with pytest.raises(cc.UncertifiedError, match="x0, x1"):
        cc.solve(cc.Logistic(np.column_stack([x, x + 1e-16 * z * is_small]), labels_from(2 * z, random)))


def test_a_column_that_varies_in_its_last_whole_digit():
    random = np.random.default_rng(0)
    step = random.integers(0, 4, 200)
    with pytest.raises(cc.UncertifiedError, match="column x0"):
        cc.solve(cc.Logistic(np.column_stack([4e15 + step, random.random(200)]), labels_from(step - 1.5, random)))


def with_column(make):
    X, y = overlapping_iris()
    return np.column_stack([X, make(X)]), y


def printed(values, digits):
    return [float(f"{value:.{digits}g}") for value in values]


DEPENDENT = {
    "computed sum": lambda X: X[:, 0] + X[:, 1],
    "typed sum": lambda X: np.round(X[:, 0] + X[:, 1], 1),
    "difference": lambda X: X[:, 0] - X[:, 2],
    "mean": lambda X: X.mean(axis=1),
    "other units": lambda X: 1.8 * X[:, 0] + 32,
    "a small share": lambda X: X[:, 0] + 1e-9 * X[:, 1],
    "printed to 15 digits": lambda X: printed(X[:, 0] / 3 + X[:, 1] / 7, 15),
    "copy": lambda X: X[:, 3],
    "constant": lambda X: np.full(len(X), 0.1),
    "zeros": lambda X: np.zeros(len(X)),
    "fractions": lambda X: [Fraction(repr(value)) / 3 for value in X[:, 0].tolist()],
}


@pytest.mark.parametrize("name", DEPENDENT)
def test_a_dependent_column_changes_no_likelihood(name):
    found = cc.solve(cc.Logistic(*with_column(DEPENDENT[name])))
    assert found.objective == pytest.approx(cc.solve(cc.Logistic(*overlapping_iris())).objective, rel=1e-10)
    assert "x4" in found.collinear and np.isnan(found.standard_errors[4])


@pytest.mark.parametrize("name", DEPENDENT)
def test_any_ordinary_choice_among_collinear_weights_passes(name):
    X, y = with_column(DEPENDENT[name])
    optimum = cc.solve(cc.Logistic(X, y))
    floats = X.astype(float)
    *relation, offset = np.linalg.lstsq(np.column_stack([floats[:, :4], np.ones(100)]), floats[:, 4])[0]
    for weight in (-30, -optimum.w[4], 30):
        w = optimum.w + weight * np.append(-np.array(relation), 1)
        assert cc.verify(optimum.problem, w, optimum.b - weight * offset, solution=optimum).ok


@pytest.mark.parametrize("prepare", [scale, minmax_scale, sparse.csr_array, lambda X: X + 1000])
def test_a_sum_stays_collinear_through_preparation(prepare):
    X, y = with_column(DEPENDENT["computed sum"])
    assert cc.solve(cc.Logistic(prepare(X), y)).collinear == ("x0", "x1", "x4")


def test_a_typed_sum_far_from_zero_stays_collinear_when_standardised(tmp_path):
    X, y = overlapping_iris()
    frame = pd.DataFrame({"a": X[:, 0] + 90_000, "b": X[:, 1], "total": X[:, 0] + X[:, 1] + 90_000, "y": y})
    frame.to_csv(tmp_path / "sums.csv", index=False, float_format="%.1f")
    data = cc.read_table(tmp_path / "sums.csv", cc.ReadOptions(standardize=True)).dataset
    assert cc.solve(cc.Logistic(data)).collinear == ("a", "b", "total")


@pytest.mark.parametrize("prepare", [np.asarray, sparse.csr_array, scale])
@pytest.mark.parametrize("n", [200, 30_000])
def test_the_dummy_trap(prepare, n):
    random = np.random.default_rng(0)
    levels, x = random.integers(3, size=n), random.standard_normal(n)
    X, y = np.column_stack([np.eye(3)[levels], x]), labels_from(x + levels - 1, random)
    found = cc.solve(cc.Logistic(prepare(X), y))
    assert found.collinear == ("x0", "x1", "x2")
    assert found.objective == pytest.approx(cc.solve(cc.Logistic(X[:, 1:], y)).objective, rel=1e-12)


def test_sums_with_rows_of_zeros_and_whole_numbers():
    random = np.random.default_rng(0)
    X = random.standard_normal((400, 2)) * (random.random((400, 2)) < 0.5)
    X[:100] = np.round(X[:100])
    found = cc.solve(cc.Logistic(np.column_stack([X, X[:, 0] + 3 * X[:, 1]]), labels_from(X[:, 0], random)))
    assert found.collinear == ("x0", "x1", "x2")


@pytest.mark.parametrize(
    ("first", "last", "n"), [(1950, 2020, 500), (1990, 2020, 300), (2000, 2024, 5000), (2010, 2024, 300)]
)
def test_a_quartic_in_the_calendar_year(first, last, n):
    random = np.random.default_rng(0)
    year = random.integers(first, last + 1, n) * 1.0
    t = (2 * year - first - last) / (last - first)
    y = labels_from(t - 2 * t**2 + 3 * t**4, random)
    powers = np.arange(1, 5)
    found, truth = (cc.solve(cc.Logistic(column[:, None] ** powers, y)) for column in (year, t))
    assert abs(found.objective - truth.objective) <= found.gap + truth.gap and not found.collinear
    units = (2 / (last - first)) ** 4
    assert found.standard_errors[3] == pytest.approx(truth.standard_errors[3] * units, rel=1e-3)


def test_a_constraint_that_a_flat_direction_could_escape_is_not_taken_to_bind():
    """Along (1, −1) no margin changes and the constraint loosens, so the true optimum is the unconstrained one."""
    X, y = overlapping_iris()
    problem = cc.Logistic(X[:, [3, 3]], y, constraints=[LinearConstraint([1, 1 + 1e-11], ub=0.5)])
    try:
        found = cc.solve(problem)
    except cc.UncertifiedError:
        found = cc.solve(cc.Logistic(X[:, [3, 3]], y, constraints=["x0 <= 0"]))
    assert found.objective == pytest.approx(cc.solve(cc.Logistic(X[:, [3]], y)).objective, rel=1e-9)


@pytest.mark.parametrize("form", [lambda times: times * 1000, lambda times: times / 1e6, lambda times: times * 1000.0])
def test_a_difference_within_rounding_that_predicts_the_label_is_not_dropped(form):
    random = np.random.default_rng(0)
    start, duration = 17 * 10**14 + random.integers(3 * 10**13, size=300), random.integers(1, 6, 300)
    with pytest.raises(cc.UncertifiedError, match="x0, x1"):
        cc.solve(cc.Logistic(form(np.column_stack([start, start + duration])), labels_from(2 * duration - 6, random)))


def test_a_quintic_whose_last_power_is_lost_in_rounding_is_not_certified_without_it():
    random = np.random.default_rng(0)
    year = random.integers(2018, 2025, 300)
    y = labels_from(np.array([0, 1, -2, 0, 2, -1, 0])[year - 2018], random)
    with pytest.raises(cc.UncertifiedError):
        cc.solve(cc.Logistic((1.0 * year[:, None]) ** np.arange(1, 6), y))


def test_a_typed_relation_is_exact_even_where_its_binary_rounding_follows_the_label():
    random = np.random.default_rng(0)
    level = random.integers(5, size=20_000)
    y = labels_from(np.array([2, -2, 2, -2, 2])[level], random)
    assert cc.solve(cc.Logistic(np.column_stack([level, np.round(0.1 * level + 0.7, 1)]), y)).collinear == ("x0", "x1")


def test_a_column_computed_from_whole_numbers_with_an_offset():
    random = np.random.default_rng(0)
    amount = random.integers(2000, size=5000)
    X = np.column_stack([amount / 1000 - 1, amount])
    assert cc.solve(cc.Logistic(X, labels_from(X[:, 0], random))).collinear == ("x0", "x1")


def test_whole_numbers_that_differ_only_beyond_float64_are_refused(cli):
    frame = pd.DataFrame({"time": 17 * 10**17 + np.arange(100), "y": np.arange(100) > 50})
    with pytest.raises(cc.InputError, match="column time differs only in digits"):
        cc.SoftMarginSVM(frame[["time"]], frame.y)
    frame.to_csv("times.csv", index=False)
    code, _, err = cli("solve", "times.csv")
    assert code == 2 and "differs only in digits" in err
