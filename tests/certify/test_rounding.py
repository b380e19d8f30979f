"""Each product is within its error bound of the exact one, on inputs that round badly, and the bound is small."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from bounds_harness import blurred
from bounds_oracle import fractions
from scipy import sparse

import convexclf as cc
from convexclf.rows import as_rows, rounding
from convexclf.rows.in_memory import DenseRows, SparseRows

U = 2.0**-53  # The unit roundoff: 1 + U rounds to 1.
FORMS = [np.asarray, sparse.csr_array]


def force_on(problem, u, basis):
    """Σ uᵢ(xᵢ, 1) in the solver's coordinates: as computed, its error bound, and the exact terms."""
    design = problem.design
    A = (fractions(problem.X) - fractions(design.centre)) / fractions(design.scale)
    if problem.intercept != "none":
        A = np.column_stack([A, np.ones(len(A), object)])
    if basis is not None:
        design, A = design.in_basis(basis), A @ fractions(basis)
    return *design.on_theta(*design.bounded_adjoint(u * problem.signs, True)[:2]), A.T * fractions(u)


def split(values):
    """Each float as two short ones."""
    return rounding._halves(values)


@pytest.fixture
def short_blocks(monkeypatch):
    """A few hundred rows are then summed in several blocks, as millions are."""
    monkeypatch.setattr(DenseRows, "block_entries", 1)
    monkeypatch.setattr(SparseRows, "block_entries", 1)
    monkeypatch.setattr("convexclf.rows.in_memory.MOST_SHARES", 1)  # One long chain of blocks is the deepest sum.


def wide_ranging(random, *shape):
    return random.standard_normal(shape) * 2.0 ** random.integers(-60, 60, shape)


def assert_encloses(values, errors, exact):
    assert np.shape(values) == np.shape(exact)
    assert np.all(abs(fractions(values) - exact) <= fractions(errors))


def assert_doubled_precision(values, errors, terms):
    """The terms are summed along their last axis."""
    exact = terms.sum(axis=-1)
    assert_encloses(values, errors, exact)
    count = terms.shape[-1]
    assert np.all(errors <= 32 * U * abs(exact) + 16 * (count + 4) ** 2 * U**2 * abs(terms).sum(axis=-1))


@pytest.mark.parametrize("terms", [1, 2, 100, 10**9])
def test_gamma_covers_highams_constant(terms):
    higham = terms * Fraction(U) / (1 - terms * Fraction(U))
    assert higham <= rounding.gamma(terms) <= 1.5 * higham + 16 * U


def test_the_error_of_a_long_sum_covers_terms_that_are_all_lost():
    for count in (128, 4096):
        terms = np.append(1.0, np.full(count - 1, U))
        assert abs(Fraction(np.sum(terms)) - fractions(terms).sum()) <= rounding.SUM_ERROR < 1e-13


@pytest.mark.parametrize(("form", "count", "stride"), [(sparse.csr_array, 256, 1), (np.asarray, 256 * 700, 256)])
def test_the_error_of_a_combination_covers_lost_rows_and_lost_blocks(short_blocks, form, count, stride):
    X, u = form(np.ones((count, 1))), np.zeros(count)
    u[::stride] = U
    u[0] = 1
    lost = fractions(u[::stride]).sum() - Fraction(as_rows(X).combine(u)[0])
    assert 250 * U < lost <= rounding.combine_error(as_rows(X)) <= 3 * lost


def test_adding_keeps_every_number_that_either_side_could_be():
    random = np.random.default_rng(0)
    for error_size in (0.0, 1.0):
        first, second = wide_ranging(random, 2, 2, 60)
        errors = error_size * np.abs(wide_ranging(random, 2, 60))
        total = rounding.Precise(*first, errors[0]).plus(*second, errors[1])
        middle = fractions([*first, *second]).sum(axis=0)
        off = abs(fractions([total.high, total.low]).sum(axis=0) - middle)
        # The bound is itself a rounded sum.
        assert np.all((off + fractions(errors).sum(axis=0)) * (1 - 4 * Fraction(U)) <= total.error)
        parts = np.abs(first[1]) + np.abs(second[1]) + U * np.abs(total.high)
        assert np.all(total.error <= 1.01 * errors.sum(axis=0) + 8 * U * parts)


def test_the_halves_of_floats_multiply_without_rounding():
    values = np.random.default_rng(0).uniform(1, 2, 200)
    high, low = split(values)
    assert np.all(fractions(high) + fractions(low) == fractions(values))
    for first, second in [(high, high), (high, low), (low, low)]:
        assert np.all(fractions(first * second) == fractions(first) * fractions(second))


def test_a_sum_that_cancels_is_enclosed():
    random = np.random.default_rng(0)
    for count, left_over in product((3, 10, 40), (0.0, 1.0, 2.0**70)):
        half = wide_ranging(random, count)
        terms = random.permutation([*half, *-half, left_over, left_over / 3])
        assert_doubled_precision(*rounding.precise_sum(terms), fractions(terms))


def test_a_sum_of_one_sign_is_enclosed():
    """The partial sums are then as large as they can be, and must still be exact."""
    for terms in np.random.default_rng(0).uniform(1, 2, (20, 21)):
        assert_doubled_precision(*rounding.precise_sum(terms), fractions(terms))
        assert_doubled_precision(*rounding.precise_sum(-terms), fractions(-terms))


@pytest.mark.parametrize("form", FORMS)
def test_a_product_that_cancels_is_enclosed(form):
    random = np.random.default_rng(0)
    A, v = wide_ranging(random, 12, 5), wide_ranging(random, 5)
    A[-1] = 0
    A, v = np.hstack([A, -A[:, ::-1]]), np.append(v, v[::-1])
    assert_doubled_precision(*rounding.precise_product(form(A), v).rounded(), fractions(A) * fractions(v))


@pytest.mark.parametrize("form", FORMS)
def test_the_part_of_a_product_that_rounding_drops_is_recovered(form):
    random = np.random.default_rng(0)
    A, v = random.uniform(1, 2, (100, 3)), random.uniform(1, 2, 3)
    A[:, -1] = -(A[:, :-1] @ v[:-1])
    v[-1] = 1
    assert_doubled_precision(*rounding.precise_product(form(A), v).rounded(), fractions(A) * fractions(v))


@pytest.mark.parametrize("form", FORMS)
def test_a_combination_that_cancels_across_blocks_is_enclosed(short_blocks, form):
    random = np.random.default_rng(0)
    used = random.choice(600, 40, replace=False)
    X, u = np.ones((600, 3)), np.zeros(600)
    X[used] = np.tile(wide_ranging(random, 20, 3), (2, 1))
    u[used] = np.outer([1, -1], wide_ranging(random, 20)).ravel()
    found = rounding.precise_combine(as_rows(form(X)), u).rounded()
    assert_doubled_precision(*found, fractions(X[used].T) * fractions(u[used]))


def test_the_error_within_one_block_is_kept():
    X = np.array([[2.0**200], [2.0**100], [1], [-(2.0**100)], [-(2.0**200)]])
    assert_doubled_precision(
        *rounding.precise_combine(as_rows(sparse.csr_array(X)), np.ones(5)).rounded(), fractions(X.T)
    )


@pytest.mark.parametrize("size", [0.0, 1.0])
def test_scores_are_enclosed(size):
    random = np.random.default_rng(0)
    X, w, b = random.standard_normal((10, 3)), size * random.standard_normal(3), 1 / 3
    offset = X @ w + b + np.arange(10) % 2 * 1000
    terms = np.column_stack([fractions(X) * fractions(w), fractions(np.full(10, b)), fractions(-offset)])
    assert_doubled_precision(*rounding.precise_scores(as_rows(X), w, offset, b), terms)


@pytest.mark.parametrize("intercept", ["free", "none"])
def test_the_force_on_distant_columns_is_enclosed(intercept):
    random = np.random.default_rng(0)
    for offset, unit, is_cancelling in product((0, 1e6), (1e-6, 1e6), (False, True)):
        X, u = (random.standard_normal((8, 2)) + offset) * unit, random.standard_normal(8)
        if is_cancelling:
            X[4:], u = X[:4], np.outer([1, -1], wide_ranging(random, 4)).ravel()
        problem = cc.Logistic(X, np.arange(8) % 2, intercept=intercept)
        values, errors, terms = force_on(problem, u, None)
        exact = terms.sum(axis=1)
        assert_encloses(values, errors, exact)
        assert np.all(errors <= 32 * U * (abs(exact) + offset * abs(u.sum())) + 1e-20 * np.abs(u).sum())


def test_the_force_in_a_basis_that_cancels_it_is_enclosed():
    random = np.random.default_rng(0)
    for size in (1e-6, 1e6):
        problem = cc.Logistic(random.standard_normal((8, 2)), np.arange(8) % 2)
        u = size * random.standard_normal(8)
        plain = force_on(problem, u, None)[0]
        values, errors, terms = force_on(problem, u, np.cross(plain, random.standard_normal((2, 3))).T / size)
        assert_encloses(values, errors, terms.sum(axis=1))
        assert np.all(errors <= 1e-13 * size)


@pytest.mark.parametrize("kind", ["sum", "combination"])
def test_the_force_inherits_the_errors_of_its_parts(kind):
    random = np.random.default_rng(0)
    problem = cc.Logistic(random.standard_normal((8, 2)) + np.array([100, -100]), np.arange(8) % 2)
    for basis in (None, random.standard_normal((3, 2))):
        with blurred(kind, 1e-3):
            values, errors, terms = force_on(problem, random.standard_normal(8), basis)
        # Such large errors are themselves rounded.
        assert_encloses(values, errors * (1 + 1e-12), terms.sum(axis=1))


def test_a_long_force_of_both_signs_is_enclosed_in_a_basis():
    """The terms cancel, so only their sizes can bound the rounding."""
    random = np.random.default_rng(0)
    problem = cc.Logistic(np.kron([[1, 1], [1, -1]], np.ones((1, 50))), [0, 1], intercept="none")
    values, errors, terms = force_on(problem, np.array([0, 1 / 3]), random.uniform(1, 2, (100, 20)))
    assert_encloses(values, errors, terms.sum(axis=1))


def test_a_weighted_error_is_the_worst_case_that_both_limits_allow():
    weights = np.array([3.0, -4.0])
    assert rounding.Bounded(np.zeros(2), np.array([2.0, 0.5]), 100.0).weighted_error(weights) == pytest.approx(8)
    assert rounding.Bounded(np.zeros(2), np.array([2.0, 2.0]), 2.0).weighted_error(weights) == pytest.approx(10)
    assert rounding.Bounded(np.zeros(2), np.broadcast_to(2.0, 2), 2.0).weighted_error(weights) == pytest.approx(10)


def assert_margins_enclosed(problem, w, b, precise, **options):
    level = options.get("level", 0)
    scores = fractions(problem.X) @ fractions(w).T + fractions(b)
    exact = (scores.T * fractions(problem.signs)).T - level
    found = problem.design.bounded_times(w, b, level, precise=precise)
    assert_encloses(found.values, found.errors, exact)
    assert np.sum((fractions(found.values) - exact) ** 2) <= Fraction(found.norm) ** 2
    sizes = np.linalg.norm(abs(problem.X) @ np.abs(w.T) + np.abs(b) + level)
    allowed = 8 * U * np.linalg.norm(found.values) + 1e-28 * sizes if precise else 4 * (w.shape[-1] + 8) * U * sizes
    assert max(found.norm, found.errors.max()) <= allowed


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("precise", [False, True])
def test_margins_are_enclosed_whichever_term_is_largest(form, precise):
    random = np.random.default_rng(0)
    problem = cc.SoftMarginSVM(form(random.standard_normal((6, 2))), np.arange(6) % 2)
    for on_w, on_b, options in product((1e-9, 1e9), (1e-9, 1, 1e9), ({}, {"level": 1})):
        assert_margins_enclosed(problem, on_w * random.standard_normal(2), on_b, precise, **options)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("precise", [False, True])
def test_class_scores_are_enclosed(form, precise):
    random = np.random.default_rng(0)
    problem = cc.Softmax(form(random.standard_normal((6, 2))), np.arange(6) % 3)
    assert_margins_enclosed(problem, random.standard_normal((3, 2)), random.standard_normal(3), precise)


def test_margins_are_enclosed_when_every_row_rounds_the_same_way():
    problem = cc.SoftMarginSVM(np.full((200, 1), U), np.arange(200) % 2)
    assert_margins_enclosed(problem, np.ones(1), 1.0, False)


def test_margins_are_enclosed_when_a_long_row_loses_all_but_its_first_term():
    X = np.zeros((2, 100))
    X[1] = U
    X[:, 0] = 1
    assert_margins_enclosed(cc.SoftMarginSVM(sparse.csr_array(X), [0, 1]), np.ones(100), 0.0, False)


def test_the_errors_of_w_and_of_b_do_not_offset_each_other():
    problem = cc.SoftMarginSVM(np.full((4, 1), 3.0), np.arange(4) % 2)
    assert_margins_enclosed(problem, np.array([1 / 3]), 1.0, False)


def test_a_wide_sparse_row_is_charged_only_for_its_entries():
    problem = cc.SoftMarginSVM(sparse.eye_array(2, 5000, format="csr"), [0, 1])
    assert problem.design.bounded_times(np.ones(5000), 0.0, 0.0, precise=False).errors.max() < 20 * U


def test_a_margin_of_one_term_is_rounded_three_times():
    random = np.random.default_rng(0)
    problem = cc.SoftMarginSVM(sparse.csr_array(random.uniform(1, 1.1, (100, 1))), np.arange(100) % 2)
    assert_margins_enclosed(problem, np.array([4.1]), 0.1, False, level=1)


def test_a_sum_of_two_precise_numbers_keeps_both_errors():
    total = rounding.Precise(1.0, 0.0, 0.25) + rounding.Precise(2.0, 0.0, 0.5)
    assert (total.high, total.low, total.error) == (3, 0, 0.75)
