"""A likelihood's gap and w_error cover the distance to its optimum, which is known to 40 digits."""

from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from itertools import product

import bounds_oracle as oracle
import numpy as np
import pytest
from bounds_harness import assert_true, blurred, certify, with_newton_multipliers, without_a_hessian
from scipy import sparse, special
from scipy.optimize import LinearConstraint

import convexclf as cc
from convexclf.certify import gate, hessian
from convexclf.certify.gap import DualPoint
from convexclf.problems.candidate import Candidate
from convexclf.rows.rounding import Bounded

BOTH = (False, True)
X1, Y = np.array([[1.0], [1], [-1], [-1]]), [1, 0, 0, 1]
ODDS = np.array([3.0, 1, 3, 1])  # With these weights on X1 and Y, the MLE is w = log 3 and b = 0.
X2 = np.array([[0, 1], [1, 0], [2, 2], [3, 1], [1, 3], [2, 0], [0, 0], [3, 3.0]])
Y2 = [0, 1, 0, 1, 1, 0, 0, 1]
X3, Y3 = np.repeat([[-1.0], [2]], 3, axis=0), [0, 1, 2] * 2
SHARES = np.array([4.0, 2, 1, 1, 2, 3])


def correlated(closeness):
    return np.column_stack([X2[:, 0], X2[:, 0] + closeness * X2[:, 1]])


PROBLEMS = {
    "one weight": cc.Logistic(X1, Y, sample_weight=ODDS, intercept="none"),
    "heavy rows": cc.Logistic(X1 / 1024, Y, sample_weight=ODDS * 1e6),
    "light rows": cc.Logistic(X1 * 1024, Y, sample_weight=ODDS / 1e6),
    "correlated": cc.Logistic(correlated(1 / 8), Y2),
    "nearly collinear": cc.Logistic(correlated(2.0**-20), Y2),
    "distant": cc.Logistic(X2 + 1000, Y2),
    "small C": cc.Logistic(X2, Y2, 0.01),
    "small C, no intercept": cc.Logistic(X2 * 8, Y2, 1e-4, intercept="none"),
    "large C": cc.Logistic(X2 * 8, Y2, 100.0),
    "penalised b": cc.Logistic(X2, Y2, 1.0, intercept="penalized"),
    "a large column first": cc.Logistic(X2 * [16, 1 / 16], Y2, 1e-4),
    "an empty column": cc.Logistic(X2 * [64, 0], Y2, 100.0),
    "off-centre": cc.Logistic(X1 + 2, Y, 0.5, sample_weight=ODDS),
    "softmax": cc.Softmax(X3, Y3, sample_weight=SHARES),
    "softmax, small C": cc.Softmax(X3, Y3, 0.01, sample_weight=SHARES),
    "softmax, large C": cc.Softmax(X3 * 8, Y3, 100.0, sample_weight=SHARES),
    "softmax, penalised b": cc.Softmax(X3, Y3, 0.01, sample_weight=SHARES, intercept="penalized"),
}


@cache
def moved(problem, *step):
    """The optimum plus a step, and the exact objective there."""
    best = oracle.likelihood_optimum(problem)
    w, b = problem.split(problem.join(best.w, best.b) + np.reshape(step, problem.shape))
    return w, b, oracle.objective(problem, w, b)


def check(problem, step, precise):
    """The certificate at the optimum plus this step, and the true excess. Both of its bounds must hold."""
    best = oracle.likelihood_optimum(problem)
    w, b, reached = moved(problem, *np.ravel(step))
    found = with_newton_multipliers(problem, w, b) if precise else certify(problem, w, b, precise=False)
    assert_true(found, reached, best.value)
    error = w - best.w
    if not problem.is_binary and not problem.penalty:
        error = error - error.mean(axis=0)
    assert np.linalg.norm(error) <= found.w_error + 1e-15 * np.linalg.norm(w)
    return found, float(reached - best.value)


axes_of = cache(oracle.hessian_axes)


def directions(problem):
    """Steps along each axis of the Hessian, which raise the objective by about half of itself."""
    best = oracle.likelihood_optimum(problem)
    curvatures, axes = axes_of(problem)
    return (axes * np.sqrt(float(best.value) / curvatures)).T


def condition(problem):
    """Of the Hessian, once its diagonal is scaled to one."""
    curvatures, axes = axes_of(problem)
    root = axes * np.sqrt(curvatures)
    return np.linalg.cond(root / np.linalg.norm(root, axis=1, keepdims=True)) ** 2


def steps(problem, sizes):
    return [size * direction for size in sizes for direction in directions(problem)]


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_optimum_is_certified(name):
    problem = PROBLEMS[name]
    found, _ = check(problem, np.zeros(problem.shape), precise=True)
    assert found.gap <= 1e-13 * found.objective
    plain, _ = check(problem, np.zeros(problem.shape), precise=False)
    assert plain.gap <= (1e-8 if name == "nearly collinear" else 1e-11) * found.objective


@pytest.mark.parametrize("name", PROBLEMS)
def test_points_around_the_optimum_are_covered(name):
    problem = PROBLEMS[name]
    # Bounding the Hessian by its least eigenvalue may cost its condition number, unless the basis fixes that.
    looseness = 2 * condition(problem) if name == "correlated" else 400
    for step in steps(problem, [1e-5]):
        for precise in BOTH:
            found, excess = check(problem, step, precise)
            assert found.gap <= looseness * excess
    for step in steps(problem, [-0.05, 3]):
        check(problem, step, precise=False)


@pytest.mark.parametrize("name", [name for name, problem in PROBLEMS.items() if problem.penalty])
def test_a_penalty_covers_them_without_a_hessian(name):
    problem = PROBLEMS[name]
    with without_a_hessian():
        for step in steps(problem, [1e-4]):
            assert check(problem, step, precise=False)[0].gap < np.inf
            found, excess = check(problem, step, precise=True)
            assert found.gap <= 40 * excess
        for step in steps(problem, [-0.05, 3]):
            check(problem, step, precise=False)


@pytest.mark.parametrize("name", ["one weight", "heavy rows", "light rows"])
def test_uncorrelated_columns_cost_twice_the_excess(name):
    for step in steps(PROBLEMS[name], [1e-4, 1e-2]):
        found, excess = check(PROBLEMS[name], step, precise=False)
        assert found.gap <= 2.2 * excess
    found, _ = check(PROBLEMS[name], steps(PROBLEMS[name], [1e-4])[0], precise=False)
    assert found.w_error <= 1e-3 * oracle.likelihood_optimum(PROBLEMS[name]).w[0]


@pytest.mark.parametrize("name", ["small C, no intercept", "softmax, penalised b"])
def test_a_strong_penalty_costs_the_excess_and_bounds_the_distance_closely(name):
    for step in steps(PROBLEMS[name], [1e-4, 3]):
        found, excess = check(PROBLEMS[name], step, precise=False)
        assert found.gap <= 1.3 * excess
        assert found.w_error <= 1.3 * np.linalg.norm(step)


def test_a_weak_penalty_costs_a_few_times_the_excess_with_or_without_a_hessian():
    problem = cc.Logistic(X1 * 1024, Y, 1e4, sample_weight=ODDS)
    for step in steps(problem, [1e-4]):
        found, excess = check(problem, step, precise=False)
        assert found.gap <= 2.2 * excess
        with without_a_hessian():
            assert check(problem, step, precise=True)[0].gap <= 4.4 * excess


def test_a_penalty_tells_copies_of_a_column_apart():
    problem = cc.Logistic(X1[:, [0, 0]], Y, 1.0, sample_weight=ODDS)
    for precise in BOTH:
        found, excess = check(problem, [0.5, -0.5, 0], precise)
        assert found.gap <= 1.01 * excess


def test_what_all_classes_share_is_charged_only_where_it_is_penalised():
    for name, on_b in product(["softmax, large C", "softmax, penalised b"], (0.0, 10.0)):
        found, excess = check(PROBLEMS[name], [[10.0, on_b]] * 3, precise=False)
        assert found.gap <= 1.001 * excess
    assert check(PROBLEMS["softmax"], [[10.0, 10.0]] * 3, precise=False)[0].gap < 1e-11


def test_what_all_classes_share_is_charged_for_each_feature():
    problem = cc.Softmax(X2, Y2, 1.0)
    found, excess = check(problem, [[10.0, -10.0, 0.0]] * 2, precise=False)
    assert found.gap <= 1.001 * excess


def test_class_scores_of_any_size_are_covered():
    """Subtracting two scores rounds at their size, and a small loss magnifies that."""
    even = cc.Softmax([[0.0], [0.0], [1.0], [1.0]], [0, 1, 0, 1])
    assert check(even, np.zeros((2, 2)), precise=True)[0].gap < 1e-13
    lopsided = cc.Softmax([[1.0], [1.0]], [0, 1], sample_weight=[1, 1e-26], intercept="none")
    for problem, shared in product((even, lopsided), (0.1, -1e4)):
        found, _ = check(problem, [[shared, 0.0]] * 2, precise=True)
        assert found.gap < 1e-10 * found.objective


@pytest.mark.parametrize("unit", [2.0**-10, 1, 2.0**10])
def test_a_newton_step_that_is_too_long_proves_nothing(unit):
    """The first row supplies the curvature here and none further on, where the second row's loss is to be had."""
    X = np.array([[1], [-1e-3], [1e-3]]) * unit
    for weight in (1e-6, 1e6):
        problem = cc.Logistic(X, [1, 0, 0], sample_weight=np.array([1, 1, 1e-2]) * weight, intercept="none")
        best = oracle.likelihood_optimum(problem)
        for margin, precise in product((3, 7), BOTH):
            check(problem, [margin / unit - best.w[0], 0], precise)


def test_nor_does_it_in_a_basis():
    """The same rows, with a copied column and with empty rows that lengthen every column of the basis."""
    X = np.vstack([[[1], [-1e-3], [1e-3]], np.zeros((61, 1))])
    y, weights = [1] + [0] * 63, [1, 1, 1e-2] + [1e-3] * 61
    problem = cc.Logistic(X[:, [0, 0]], y, sample_weight=weights, intercept="none")
    far = oracle.objective(problem, [4000, 0], 0)
    for precise in BOTH:
        assert_true(certify(problem, [7, 0], precise=precise), oracle.objective(problem, [7, 0], 0), far)


def test_nor_does_it_under_a_weak_penalty():
    problem = cc.Logistic([[1], [-1e-3], [1e-3]], [1, 0, 0], 1e12, sample_weight=[1, 1, 1e-2], intercept="none")
    for context in (nullcontext(), without_a_hessian()):
        with context:
            check(problem, [7 - oracle.likelihood_optimum(problem).w[0], 0], precise=True)


def test_nor_does_a_step_that_only_lowers_a_margin():
    """The second row is misclassified, and its curvature fades as the first row pushes it further."""
    problem = cc.Logistic([[1e-6], [1]], [1, 0], 1e9, sample_weight=[4e6, 1], intercept="none")
    found = certify(problem, [7], precise=True)
    assert_true(found, oracle.objective(problem, [7], 0), oracle.objective(problem, [1e6], 0))


def test_nor_does_a_long_step_in_b_alone():
    """With w held, the first row supplies b's curvature here, and the second a slope that lasts far beyond it."""
    problem = cc.Logistic([[0], [1], [0]], [0, 0, 1], 1.0, sample_weight=[1, 1e-3, 1e-40], constraints=["x0 = 50"])
    b = np.log(1e-3)
    with without_a_hessian():
        found = certify(problem, [50], b, None, [50 + 1e-3], precise=False)
    assert_true(found, oracle.objective(problem, [50], b), oracle.objective(problem, [50], -70))


def test_the_intercept_of_every_class_is_balanced():
    """In each step one class keeps its share of the rows."""
    shares = np.array([0.1, 0.3, 0.6])
    problem = cc.Softmax(np.zeros((3, 1)), Y3[:3], 1.0, sample_weight=shares)
    for kept in range(3):
        change = np.roll([0, 1e-3, -1e-3], kept)
        with without_a_hessian():
            found, excess = check(problem, np.column_stack([np.zeros(3), np.log1p(change / shares)]), precise=False)
        assert found.gap <= 20 * excess


@pytest.mark.parametrize("factor", [0, 0.1, -1, 10])
def test_a_wrongly_solved_newton_step_is_not_trusted(factor):
    problem = cc.Logistic(X1 / 64, Y, 100.0, sample_weight=ODDS)
    with without_a_hessian(), blurred("solve", factor):
        for step, precise in product(steps(problem, [1e-4]), BOTH):
            check(problem, step, precise)


@pytest.mark.parametrize("kind", [cc.Logistic, cc.Softmax])
def test_a_free_intercept_far_from_its_optimum_is_covered(kind):
    """The gradient of a rare class's b is small there, and so is its curvature."""
    for weight in (1e-6, 1e6):
        problem = kind([[0.0], [0.0]], [0, 1], weight, sample_weight=[1, 1e-6])
        for on_b, precise in product((-2, -0.1, 0.05, 0.15, 5, 12), BOTH):
            with without_a_hessian():
                found, _ = check(problem, [0, on_b] if problem.is_binary else [[0, 0], [0, on_b]], precise)
            assert found.gap < np.inf or on_b != 0.05


def test_moving_b_moves_the_gradient_of_w():
    """At each point w is nearly optimal for its b, so only the coupling of the two shows how much is left."""
    for unit, C in [(1.0, 100.0), (2.0**10, 1e-4), (2.0**-10, 1e8)]:
        problem = cc.Logistic((X1 + 3) * [0, unit], Y, C, sample_weight=ODDS)
        with without_a_hessian():
            found, _ = check(problem, [0, -0.3e-3 / unit, 1e-3], precise=False)
        assert found.gap < np.inf


SEPARATED = {
    "one row": cc.Logistic([[1], [-1e-9]], [1, 0], sample_weight=[1, 1e-40], intercept="none"),
    "complete": cc.Logistic([[-1], [1]], [0, 1]),
    "quasi": cc.Logistic([[-1], [0], [0], [1]], [0, 0, 1, 1]),
    "quasi, heavy": cc.Logistic([[-1], [0], [0], [1]], [0, 0, 1, 1], sample_weight=[1e6] * 4),
    "quasi, with a copy": cc.Logistic([[-1, -1], [0, 0], [0, 0], [1, 1]], [0, 0, 1, 1]),
    "quasi, on a slant": cc.Logistic([[0, -1], [1, -1], [1, -1], [-1, 1], [-1, 1], [1, 0]], [0, 0, 1, 0, 1, 1]),
}


@pytest.mark.parametrize("name", SEPARATED)
def test_no_point_of_a_separated_likelihood_is_certified(name):
    problem = SEPARATED[name]
    for size, precise in product((2, 10, 30, 40, 100, 1000), BOTH):
        found = certify(problem, np.full(problem.X.shape[1], size), precise=precise)
        assert found.gap == found.w_error == np.inf


@pytest.mark.parametrize("C", [None, 1.0])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_surely_classified_outlier_does_not_spoil_the_certificate(C, copies):
    """Two copies of a column with twice the penalty are one column."""
    X, y, weights = np.vstack([X1, [[1e18]]]), [*Y, 1], np.array([*ODDS, 1])
    best = oracle.likelihood_optimum(cc.Logistic(X1, Y, C and C * copies, sample_weight=ODDS))
    problem = cc.Logistic(np.tile(X, copies), y, C, sample_weight=weights)
    found = certify(problem, np.tile(best.w / copies, copies), best.b, precise=True)
    assert found.gap <= 1e-13 * found.objective


def test_an_outlier_with_no_loss_to_speak_of_may_still_pull_hard():
    """Its loss is 1e-33 and its gradient in w is 1e7. The other rows want w = 0, which this w nearly is."""
    problem = cc.Logistic(np.vstack([X1, [[1e40]]]), [*Y, 1], intercept="none")
    found = certify(problem, [75e-40], precise=True)
    assert_true(found, oracle.objective(problem, [75e-40], 0), oracle.objective(problem, [200e-40], 0))
    assert found.gap < 1e-13 and found.w_error < 1e-9


@pytest.mark.parametrize("weight", [1e-40, 1, 1e40])
def test_a_row_with_a_small_loss_and_a_long_lever_is_not_dropped(weight):
    """The last row holds w far from where the others would have it, at a loss of 1e-9 of the whole."""
    X, y, weights = np.array([[1.0], [1], [1e9]]), [1, 0, 0], np.array([3, 1, 1]) * weight
    problem = cc.Logistic(X, y, sample_weight=weights, intercept="none")
    assert check(problem, [0, 0], precise=True)[0].gap < 1e-13 * weight
    for step in (1e-12, -1e-9, -2e-8):
        check(problem, [step, 0], precise=True)


@pytest.mark.parametrize("name", ["heavy rows", "light rows", "small C", "large C", "softmax", "softmax, small C"])
def test_errors_in_the_margins_hide_no_step(name):
    problem = PROBLEMS[name]
    best = oracle.likelihood_optimum(problem)
    at_best = problem.margins(best.w, best.b)
    for step in steps(problem, [1e-5]):
        w, b, _ = moved(problem, *step)
        with blurred("margins", at_best - problem.margins(w, b)):
            found, _ = check(problem, step, precise=False)
        assert found.gap <= 1e-3 * found.objective
        assert found.w_error <= 0.01 * np.linalg.norm(best.w) or problem.penalty
    worse = -1e-6 * (1 if problem.is_binary else np.eye(3)[Y3])
    with blurred("margins", worse):
        check(problem, np.zeros(problem.shape), precise=False)


@pytest.mark.parametrize("name", ["one weight", "heavy rows", "light rows", "small C", "softmax, penalised b"])
def test_errors_in_the_gradient_hide_no_step(name):
    problem = PROBLEMS[name]
    for share in (1e-4, -1e-4):
        with blurred("plain combination", share):
            for step in steps(problem, [0.5e-4, 1e-4]):
                assert check(problem, step, precise=False)[0].gap < np.inf


def test_errors_in_the_precise_gradient_hide_no_step():
    problem = cc.Logistic(X1, Y, 1e4, sample_weight=ODDS, intercept="none")
    curvature = 1.5e4 + 1
    with without_a_hessian(), blurred("combination", 1e-4 * curvature):
        for step in (1e-4, -1e-4):
            check(problem, [step, 0], precise=True)


def test_nor_do_they_beside_a_constraint():
    with blurred("plain combination", 1e-4):
        gaps = gaps_under(["x0 <= 9"], [np.log(3) + 2e-4], [0], [1], intercept="none")
    at_best, reached = (oracle.objective(PROBLEMS["one weight"], [np.log(3) + step], 0) for step in (0, 2e-4))
    assert gaps.min() >= 1 - at_best / reached


def test_nor_do_they_under_a_strong_penalty():
    problem = cc.Logistic(X1, Y, 1e-3, sample_weight=ODDS, intercept="none")
    for shift, step in product((1e-4, -1e-4), (2e-4, -2e-4)):
        with blurred("combination", shift):
            check(problem, [step, 0], precise=True)


def test_an_error_in_the_hessian_hides_no_weak_direction():
    """Light rows alone decide one direction, whose curvature is less than the Hessian's error."""
    X = np.array([[1, 1], [1, 1], [1, 1 + 2.0**-20], [1, 1 + 2.0**-20], [2, 2 - 2.0**-20], [2, 2 - 2.0**-20]])
    problem = cc.Logistic(X, [0, 1] * 3, sample_weight=[1e-4, 1e-4, 1, 1, 1e-4, 1e-4], intercept="none")
    for context in (nullcontext(), blurred("hessian", 1e-2)):
        with context:
            for step in steps(problem, [1e-6]):
                check(problem, step, precise=True)


def test_a_gradient_that_rounds_to_nothing_is_not_taken_for_zero():
    """Along the difference of two nearly equal columns, the plain gradient has no digits."""
    problem = cc.Logistic(correlated(2.0**-40), Y2)
    for step, precise in product(steps(problem, [0, 1e-4]), BOTH):
        check(problem, step, precise)


def test_a_gradient_that_rounds_to_exactly_zero_is_not_either():
    """At w = 0 the margins are exact, and what tells the columns apart falls off the end of the gradient's sum."""
    X = np.array([[1, 1 + 2.0**-42], [1, 1 + 2.0**-42], [1, 1], [1, 1]])
    weights = [1, 1 + 2.0**-12, 1 + 2.0**-12, 1]
    problem = cc.Logistic(X, [0, 1, 0, 1], sample_weight=weights, intercept="none")
    best = oracle.likelihood_optimum(problem)
    for precise in BOTH:
        found, excess = check(problem, [*-best.w, 0], precise)
    assert found.gap <= 3 * excess


def test_the_multipliers_are_the_weighted_chances_of_a_wrong_class():
    binary, _ = check(PROBLEMS["one weight"], [0, 0], precise=False)
    assert binary.alpha == pytest.approx([0.75] * 4)
    assert binary.margins == pytest.approx(np.log(3) * np.array([1, -1, 1, -1]))
    several, _ = check(PROBLEMS["softmax"], np.zeros((3, 2)), precise=False)
    assert several.alpha == pytest.approx(SHARES * (1 - SHARES / np.repeat([7, 6], 3)))


def slope(total):
    """Of the loss on X1, Y and ODDS, in w."""
    return 2 * special.expit(total) - 6 * special.expit(-total)


def gaps_under(constraints, w, prices, units, weight=1.0, **options):
    """The plain and the precise relative gap, on copies of X1 in these units."""
    problem = cc.Logistic(X1 * units, Y, sample_weight=ODDS * weight, constraints=constraints, **options)
    found = [certify(problem, w, 0.0, None, prices, precise=precise) for precise in BOTH]
    return np.array([each.gap / each.objective for each in found])


@pytest.mark.parametrize("unit", [2.0**-10, 2.0**10])
@pytest.mark.parametrize("intercept", ["free", "none"])
def test_a_bound_needs_its_own_price(unit, intercept):
    def gaps(margin, price):
        bound = LinearConstraint([1], ub=0.5 / unit)
        return gaps_under([bound], [margin / unit], [price * unit], [unit], intercept=intercept)

    assert gaps(0.5, slope(0.5)).max() < 1e-13
    assert gaps(0.5, 0.999 * slope(0.5)).min() > 1e-9
    assert gaps(np.log(3), 0).min() == np.inf
    at_the_bound, short_of_it = (oracle.objective(PROBLEMS["one weight"], [w], 0) for w in (0.5, 0.499))
    assert gaps(0.499, slope(0.499)).min() >= 1 - at_the_bound / short_of_it


def test_large_prices_that_cancel_hide_no_gradient():
    """The constraint w₀ = −w₁ is given three times, and adding up its prices rounds the small one."""
    X = np.kron(np.eye(2), X1)
    thrice = LinearConstraint(np.ones((3, 2)), 0, 0)
    problem = cc.Logistic(X, Y * 2, sample_weight=np.tile(ODDS, 2), intercept="none", constraints=[thrice])
    optimum = oracle.objective(problem, [0, 0], 0)
    for step in (0, 1e-4, 3e-4, 1e-3, 3e-3):
        found = certify(problem, [step, -step], 0.0, None, [2.0**40, slope(0) + 1e-4, -(2.0**40)], precise=False)
        assert_true(found, oracle.objective(problem, [step, -step], 0), optimum)
        assert found.gap < 1e-3


@pytest.mark.parametrize("sign", [1, -1])
def test_the_rounding_of_large_prices_is_no_force(sign):
    """Their sum rounds differently in each column, to a force that the constraint w₀ + 3w₁ = t cannot exert."""
    X, matrix = np.kron(np.eye(2), X1), np.outer([1, 1, sign], [1.0, 3.0])
    prices = [2.0**50, -1.25, -sign * 2.0**50]
    rounded_force = prices @ sparse.csr_array(matrix)
    w = np.round(special.logit((rounded_force + 6) / 8) * 2.0**40) / 2.0**40
    thrice = LinearConstraint(matrix, matrix @ w, matrix @ w)
    problem = cc.Logistic(X, Y * 2, sample_weight=np.tile(ODDS, 2), intercept="none", constraints=[thrice])
    reached = oracle.objective(problem, w, 0)
    better = min(oracle.objective(problem, w + np.array([3, -1]) * step, 0) for step in (1 / 64, -1 / 64))
    assert better < reached
    assert_true(certify(problem, w, 0.0, None, prices, precise=False), reached, better)


@pytest.mark.parametrize(("units", "weight"), [((1, 1), 1.0), ((2.0**-30, 2.0**-20), 1e-12), ((2.0**30, 2.0**40), 1e9)])
def test_a_constraint_that_a_flat_direction_escapes_has_no_price(units, weight):
    """The columns are copies, so only a constraint on their total can bind."""
    units = np.array(units, float)
    for total, (tilt, is_binding) in product((0.5, np.log(3) - 1e-4), [(0, True), (1e-11, False), (-1, False)]):
        row, w = units * [1, 1 + tilt], total / 2 / units
        price = weight * slope(total) / (1 + tilt / 2)
        for bound, sign in [(LinearConstraint(row, ub=row @ w), 1), (LinearConstraint(-row, lb=-row @ w), -1)]:
            gaps = gaps_under([bound], w, [sign * price], units, weight)
            assert gaps.max() < 1e-13 if is_binding else gaps.min() == np.inf


@pytest.mark.parametrize(("unit", "weight"), [(2.0**-30, 1e-12), (2.0**30, 1e9)])
def test_a_price_that_is_only_noise_may_point_anywhere(unit, weight):
    bound = LinearConstraint([1, 0], ub=0)
    assert gaps_under([bound], [0, np.log(3) / unit], [-1e-16 * unit * weight], [unit] * 2, weight).max() < 1e-13


def test_a_constraint_without_a_price_is_refused():
    assert gaps_under([LinearConstraint([1, 1], ub=9)], [0, np.log(3)], None, [1, 1]).min() == np.inf


def unseen(problem, values, errors):
    return problem.terms.losses.of_uncertain_rows(
        Bounded(np.array(values, float), np.array(errors, float), np.linalg.norm(errors))
    )


def test_a_vague_margin_is_charged_twice_its_worst_loss():
    problem = cc.Logistic(X1, Y, sample_weight=[3, 0.5, 1, 0])
    assert unseen(problem, [40, 2, 1, 0], [0.25, 0.25, 0, np.inf]) == 0
    worst = 3 * np.logaddexp(0, 10) + 0.5 * np.logaddexp(0, -1.7)
    assert unseen(problem, [40, 2, 1, 0], [50, 0.3, 0.25, np.inf]) == pytest.approx(2 * worst)


def test_one_vague_score_makes_its_row_vague_and_every_score_errs_against_the_label():
    problem = cc.Softmax(X3[:3], [2, 0, 1], sample_weight=[3, 1, 1])
    errors = [[0.125, 4, 0.25], [0.25] * 3, [0] * 3]
    worst = special.logsumexp([1.125, 6, 4.75]) - 4.75
    assert unseen(problem, [[1, 2, 5]] * 3, errors) == pytest.approx(2 * 3 * worst)


@pytest.mark.parametrize(("K", "intercept"), [(2, "free"), (3, "free"), (3, "penalized")])
def test_the_softmax_hessian_is_the_textbook_s_except_for_one_held_class(K, intercept):
    """What all classes share is charged separately, so the penalty's part is that of the step without it."""
    problem = cc.Softmax(X3, np.arange(6) % K, 0.01, sample_weight=SHARES, intercept=intercept)
    design, m = problem.design, np.random.default_rng(0).standard_normal((6, K))
    expected = np.kron(np.diag(design.ridge[::K]), np.eye(K) - 1 / K)
    for row, cost, p in zip(design.matrix(), problem.cost, special.softmax(m, axis=1), strict=True):
        expected += cost * np.kron(np.outer(row, row), np.diag(p) - np.outer(p, p))
    differs = ~np.isclose(hessian.matrix(design, problem.loss_function, problem.cost, m), expected, rtol=1e-12, atol=0)
    assert differs.sum() == 2 and np.diag(differs).reshape(2, K).sum(axis=1).tolist() == [1, 1]


def test_a_row_that_is_left_out_of_the_dual_is_paid_for(monkeypatch):
    """The other rows are at their optimum, so only the last row's loss shows that more is to be had."""
    monkeypatch.setattr(gate, "NEGLIGIBLE", 0.01)
    problem = cc.Logistic(np.vstack([X1, [[4]]]), [*Y, 1], sample_weight=[*ODDS, 1], intercept="none")
    whole, _ = check(problem, [np.log(3) - oracle.likelihood_optimum(problem).w[0], 0], precise=True)
    found = gate.Gate(problem)._without_outliers(Candidate(np.log([3]), 0.0), replace(whole, gap=np.inf))
    assert found.gap == pytest.approx(np.log1p(3.0**-4))


def test_the_intercept_s_bound_refuses_a_shift_beyond_its_quadratic_range():
    problem = cc.Logistic([[0.0], [0.0]], [0, 1], 1.0)
    with without_a_hessian():
        assert certify(problem, [0], 0.17, precise=False).gap < np.inf
        assert certify(problem, [0], 0.18, precise=False).gap == np.inf


def test_the_corrected_bound_refuses_a_step_beyond_its_quadratic_range():
    """The penalty is so weak that its own bound, which is all that is left, is useless."""
    problem = cc.Logistic(X1, Y, 1e6, sample_weight=ODDS, intercept="none")
    with without_a_hessian():
        short, long = (check(problem, [step, 0], precise=True) for step in (0.009, 0.02))
    assert short[0].gap < 5 * short[1] and long[0].gap > 1e5 * long[1]


def bounded_gradient(problem, candidate, precise):
    return gate.Gate(problem).repairs[-1].gradient(DualPoint.of(problem.terms, candidate, precise))[:2]


@pytest.mark.parametrize("precise", BOTH)
def test_the_gradient_s_error_covers_dual_weights_that_are_a_few_ulps_off(precise):
    problem = cc.Logistic([[1], [-1]], [1, 0], intercept="none")
    computed, error = bounded_gradient(problem, Candidate(np.zeros(1), 0.0), precise)
    assert error >= 4 * 2.0**-52 * abs(computed) > 0


def test_the_gradient_s_error_covers_the_subtraction_of_what_all_classes_share():
    """The last class has no weight of its own, so its entry is the rounded mean of the others'."""
    problem = cc.Softmax(0 * X3, Y3, 1.0, intercept="none")
    design, w = problem.design, np.array([[0.1], [0.9], [0.0]])
    computed, error = bounded_gradient(problem, Candidate(w, np.zeros(3)), True)
    exact = oracle.fractions(w.T / design.scale)
    assert (abs(oracle.fractions(-computed) - (exact - exact.sum() / 3)) <= error).all()
