"""A kernel's scores are within their errors, and no forged multipliers get a false bound."""

from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from samples import blobs

import convexclf as cc
from convexclf.certify.kernel.scores import bounded_scores, sharpened
from convexclf.certify.kernel.terms import certified, kernel_terms
from convexclf.problems.operator import Pull
from convexclf.rows import EPS
from convexclf.rows.rounding import Bounded

exactly = np.frompyfunc(Fraction, 1, 1)


@pytest.mark.parametrize("dtype", [np.float64, np.longdouble])
@pytest.mark.parametrize(("kernel", "shift"), [("rbf", 0), ("rbf", 1.5), ("rbf", 1e6), ("poly", 0), ("poly", 30)])
def test_the_scores_errors_cover_the_kernels_own_rounding(kernel, shift, dtype):
    X, y = blobs(25, 6)
    problem = cc.KernelSVM(X + shift, y, 1, kernel, 0.7, 4, 0.3)
    beta = 1e3 * np.random.default_rng(0).standard_normal(25)
    scores = bounded_scores(problem, beta, dtype)
    with localcontext(prec=80):
        rows = np.vectorize(Decimal)(problem.X)
        gamma = Decimal(0.7)  # noqa: RUF032 (its binary value is meant)
        for x, value, error in zip(rows, scores.values, scores.errors, strict=True):
            entries = np.exp(-gamma * ((rows - x) ** 2).sum(axis=1))
            if kernel == "poly":
                entries = (gamma * (rows @ x) + Decimal(0.3)) ** 4  # noqa: RUF032
            exact = entries @ np.vectorize(Decimal)(beta)
            assert (
                abs(Decimal(value) - exact)
                <= error
                <= Decimal("1e-12") * (np.abs(entries) @ np.vectorize(Decimal)(np.abs(beta)))
            )


@pytest.mark.parametrize("C", [2.0, None])
def test_no_forged_answer_bounds_the_optimum_wrongly_or_passes(C):
    solution = cc.solve(cc.KernelSVM(*blobs(60, 3), C, gamma=1))
    problem = solution.problem
    alpha = solution.alpha
    free = int(np.argmax((alpha > 0) & (alpha < problem.cost)))
    nudge = 1e-4 * alpha.max() * np.eye(60)[free]
    forgeries = [
        (alpha + nudge, 0),
        (alpha - nudge, 0),
        (0.999 * alpha, 0),
        (1.001 * alpha, 0),
        (alpha, 1e-5),
        (-alpha, 0),
    ]
    for forged, shift in forgeries:
        bounds = certified(problem, forged, solution.b + shift, bounded_scores(problem, forged * problem.signs))
        assert abs(bounds.objective - solution.objective) <= bounds.gap + solution.gap
        assert not bounds.gap <= 1e-9 * solution.objective


def test_a_precomputed_kernels_scores_cover_the_rounding_of_their_sums():
    X, y = blobs(40, 50)
    problem = cc.KernelSVM(X @ X.T, y, 1, "precomputed")
    beta = np.random.default_rng(0).standard_normal(40)
    scores = bounded_scores(problem, beta)
    misses = np.abs(exactly(problem.points).dot(exactly(beta)) - exactly(scores.values))
    assert misses.any() and (misses <= scores.errors).all() and scores.errors.max() < 1e-11


def test_sharpened_scores_are_the_same_scores_with_smaller_errors():
    X, y = blobs(25, 3)
    problem = cc.KernelSVM(X + 30, y, 1, "poly", 1, 2, 0)
    beta = np.random.default_rng(0).standard_normal(25)
    plain = bounded_scores(problem, beta)
    sharp = sharpened(problem, beta, plain, 0.0)
    misses = np.abs((exactly(problem.X).dot(exactly(problem.X.T)) ** 2).dot(exactly(beta)) - exactly(sharp.values))
    assert (misses <= sharp.errors).all() and (sharp.errors <= plain.errors).all()
    assert (sharp.errors < plain.errors).all() or np.finfo(np.longdouble).eps == np.finfo(float).eps


@pytest.mark.parametrize("C", [0.3, 10, None])
@pytest.mark.parametrize("length", [0.2, 1, 5])
def test_any_multipliers_with_any_errors_in_their_scores_get_a_true_bound(C, length):
    """On two orthogonal rows of this length, the optimal α is 1/length² on each, or C if that is less."""
    problem = cc.KernelSVM(length**2 * np.eye(2), [0, 1], C, "precomputed")
    best = min(length**-2, C or np.inf)
    optimum = 2 * best - (best * length) ** 2
    random = np.random.default_rng(0)
    for spread, error in random.choice([0, 1e-3, 0.03, 0.5], (60, 2)):
        alpha = best * np.abs(1 + spread * random.normal(size=2))
        b = spread * random.normal()
        scores = length**2 * alpha * problem.signs
        blurred = Bounded.of(scores + error * random.choice([-1, 1], 2), np.full(2, error + 1e-15))
        certificate = certified(problem, alpha, b, blurred)
        reached = alpha @ alpha * length**2 / 2 + (C or 0) * np.maximum(1 - problem.signs * (scores + b), 0).sum()
        assert max(abs(certificate.objective - optimum), abs(certificate.objective - reached)) <= certificate.gap
        assert length * np.linalg.norm(alpha - best) <= certificate.w_error


@pytest.mark.parametrize("dtype", [np.float64, np.longdouble])
def test_every_tile_adds_its_scores_and_its_errors(dtype):
    """The first tile's sum has a last bit that only extended precision holds, and the third cancels the rest."""
    problem = cc.KernelSVM(np.ones((300, 1)), np.arange(300) % 2, 1, "poly", 1, 1, 0)
    beta = np.full(300, 2.0**-200)
    beta[[0, 1, 256]] = 1e3, 2.0**-45, -1e3
    scores = bounded_scores(problem, beta, dtype)
    assert (np.abs(scores.values - 2.0**-45) <= scores.errors).all()
    assert (scores.errors >= 128 * np.finfo(dtype).eps / 2 * 2e3).all()  # Higham's bound for one tile's sum.
    assert (scores.errors >= (128 + 4 + 5) * np.finfo(np.longdouble).eps / 2 * 2e3).all()  # The tiles and entries too.


def test_a_score_that_overflows_has_no_finite_error():
    problem = cc.KernelSVM([[1.0], [2.0]], [0, 1], 1, "poly", 1, 2, 0)
    with np.errstate(all="ignore"):
        assert (bounded_scores(problem, np.array([np.nan, 1.0])).errors > 1e300).all()


def test_margins_and_the_norm_carry_their_own_rounding():
    problem = cc.KernelSVM(4 * np.eye(2), [0, 1], 10, "precomputed")
    beta = np.array([-0.1, 0.3])
    terms = kernel_terms(problem, Bounded.of(4 * beta, np.zeros(2)))
    for b, level in [(0.7, 0.0), (0.7, 1.0), (0.4 + 1e-17, 1.0), (0.39, 1.0), (-0.2 + 1e-9, 1.0)]:
        margins = terms.losses.operator.bounded_times(beta, b, level, precise=True)
        exact = exactly(problem.signs) * (4 * exactly(beta) + Fraction(b)) - Fraction(level)
        assert (np.abs(exactly(margins.values) - exact) <= margins.errors).all() and margins.errors.max() < 9 * EPS
    value, error = terms.penalty.bounded_value(np.append(beta, 0), 4.0)
    assert 0 < abs(Fraction(value) - 32 * (exactly(beta) ** 2).sum()) <= error < 2 * EPS * value


def test_a_mismatch_in_the_kernels_space_is_charged_at_its_squared_length():
    problem = cc.KernelSVM(4 * np.eye(2), [0, 1], 10, "precomputed")
    vars(problem)["shift"] = 5.0
    penalty = kernel_terms(problem, Bounded.of(np.zeros(2), np.zeros(2))).penalty
    pull = Pull(np.array([1.0, 0, 0]), np.array([1.0, 0, 0]), np.ones(3))
    assert penalty.gap(np.zeros(3), pull, None, None).gap >= (4 + 5) * 2**2 / 2


def test_an_uncertain_norm_widens_the_gap():
    """Both rows are far outside the margin, so only the penalty is in doubt. It may be 2 more than it seems."""
    problem = cc.KernelSVM(np.eye(2), [0, 1], 1, "precomputed")
    certificate = certified(problem, np.full(2, 4.0), 0.0, Bounded.of(3.5 * problem.signs, np.full(2, 0.5)))
    exact = certified(problem, np.full(2, 4.0), 0.0, Bounded.of(3.5 * problem.signs, np.zeros(2)))
    assert certificate.gap >= exact.gap + 2 + 2 * 0.5


def test_a_short_sum_is_rounded_in_each_product_and_in_adding_its_tile():
    problem = cc.KernelSVM(np.ones((2, 2)), [0, 1], 1, "precomputed")
    scores = bounded_scores(problem, np.array([1.0, -1.0]), np.longdouble)
    assert (scores.errors >= 2 * (3 + 2) * np.finfo(np.longdouble).eps / 2).all()


def test_taking_the_level_from_a_negative_margin_rounds_it_again():
    problem = cc.KernelSVM(np.eye(2), [0, 1], 1, "precomputed")
    operator = kernel_terms(problem, Bounded.of(np.full(2, -1.0), np.zeros(2))).losses.operator
    b = -1.49 * EPS
    excess = operator.bounded_times(None, b, 1.0, precise=True)
    assert abs(Fraction(excess.values[1]) - (Fraction(b) - 2)) <= excess.errors[1]
