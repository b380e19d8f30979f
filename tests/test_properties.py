"""What must hold for every problem, over extreme scales, offsets, ties and C."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import relative
from scipy import sparse

import convexclf as cc


@dataclass(frozen=True)
class Case:
    X: np.ndarray
    y: np.ndarray
    C: float
    weights: np.ndarray | None = None

    def solve(self, kind, **options):
        return cc.solve(kind(self.X, self.y, self.C, sample_weight=self.weights, **options))


@st.composite
def cases(draw):
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    n, d = draw(st.sampled_from([4, 9, 30, 80])), draw(st.sampled_from([1, 2, 5, 12]))
    X = random.standard_normal((n, d)) if draw(st.booleans()) else random.integers(-2, 3, (n, d)) * 1.0
    y = (X @ random.standard_normal(d) + draw(st.sampled_from([0, 1, 5])) * random.standard_normal(n) > 0) * 1
    if draw(st.booleans()):
        copied = random.integers(n, size=n)
        X, y = X[copied], y[copied]
    y[:2] = 0, 1
    X = X + draw(st.sampled_from([0, 0, 100, 1e5])) * X.std(axis=0) * random.choice([0, 1, -1], d)
    powers = random.integers(-6, 7, d) if draw(st.booleans()) else draw(st.integers(-6, 6))
    return Case(X * 10.0**powers, y, 10.0 ** draw(st.integers(-6, 8)))


kinds = st.sampled_from([cc.SoftMarginSVM, cc.SoftMarginSVM, cc.Logistic])


def assert_same(one, other):
    assert abs(one.objective - other.objective) <= one.gap + other.gap
    assert np.linalg.norm(one.w - other.w) <= one.w_error + other.w_error


@given(cases(), kinds)
def test_row_order_changes_nothing(case, kind):
    assert_same(case.solve(kind), replace(case, X=case.X[::-1], y=case.y[::-1]).solve(kind))


@given(cases(), kinds)
def test_weights_equal_repeats(case, kind):
    weights = np.append([1, 2], np.arange(len(case.y) - 2) % 4)
    repeated = Case(case.X.repeat(weights, axis=0), case.y.repeat(weights), case.C)
    assert_same(replace(case, weights=weights).solve(kind), repeated.solve(kind))


@given(cases(), kinds)
def test_sparse_equals_dense(case, kind):
    assert_same(case.solve(kind), replace(case, X=sparse.csc_matrix(case.X)).solve(kind))


@given(
    st.integers(0, 10**6),
    st.integers(-3, 4),
    st.integers(-6, 8),
    st.sampled_from([0, 7, 10**5]),
    st.sampled_from(["free", "free", "penalized", "none"]),
)
def test_the_bounds_hold_against_the_rational_optimum(seed, size, power, offset, intercept):
    """These numbers are the same in binary and in decimal, so the proof is about the very data that the gap is."""
    random = np.random.default_rng(seed)
    n, d = random.choice([5, 25, 60]), random.choice([1, 3, 8])
    X = (random.integers(-8, 9, (n, d)) + offset * (intercept == "free")) * 8.0**size
    y = np.append([0, 1], X[2:, 0] - X[:, 0].mean() + X[:, 0].std() * random.standard_normal(n - 2) > 0)
    solution = cc.solve(cc.SoftMarginSVM(X, y, 8.0**power, intercept=intercept))
    proof = cc.prove(solution)
    assert cc.check_proof(proof, X, y)
    assert Fraction(solution.objective) - Fraction(solution.gap) <= proof.objective
    assert (
        sum((Fraction(a) - b) ** 2 for a, b in zip(solution.w, proof.w, strict=True)) <= Fraction(solution.w_error) ** 2
    )
    assert relative(solution.w, np.array(proof.w, float)) < 1e-9
    assert solution.w.any() == any(proof.w)


@pytest.mark.parametrize("intercept", ["free", "penalized", "none"])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (cc.SoftMarginSVM, {}),
        (cc.SoftMarginSVM, {"loss": "squared_hinge"}),
        (cc.Logistic, {}),
        (cc.Logistic, {"penalty": "l1"}),
        (cc.Softmax, {}),
    ],
)
def test_gradients_match_finite_differences(kind, options, intercept):
    random = np.random.default_rng(1)
    X, y = random.standard_normal((40, 3)), np.arange(40) % (3 if kind is cc.Softmax else 2)
    problem = kind(X, y, 0.7, sample_weight=random.random(40), intercept=intercept, **options)
    theta = random.standard_normal(problem.shape)
    theta[..., -1] *= intercept != "none"
    gradient = problem.join(*problem.gradient(*problem.split(theta)))
    for index in np.ndindex(problem.shape):
        step = np.zeros(problem.shape)
        step[index] = 1e-6 * (intercept != "none" or index[-1] < 3)
        rise = problem.objective(*problem.split(theta + step)) - problem.objective(*problem.split(theta - step))
        assert gradient[index] == pytest.approx(rise / 2e-6, abs=1e-7)
