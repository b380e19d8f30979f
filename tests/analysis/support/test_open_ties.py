"""Answers that rest on rounding must agree with the proved ones, or be undecided."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import convexclf as cc

MOONS = make_moons(60, noise=0.2, random_state=0)


def assert_agrees_with_the_proof(Z, y, C):
    proved = cc.support_vectors(cc.solve(cc.SoftMarginSVM(Z, y, C)))
    rounded = cc.support_vectors(cc.solve(cc.KernelSVM(Z @ Z.T, y, C, "precomputed")))
    assert ((rounded.role == proved.role) | (rounded.role == "undecided")).all()
    is_settled = ~np.isnan(rounded.alpha_range + proved.alpha_range)
    assert rounded.alpha_range[is_settled] == pytest.approx(proved.alpha_range[is_settled], abs=1e-6 * C)
    return rounded


def test_a_row_of_open_position_leaves_open_the_rows_that_it_could_relieve():
    assert_agrees_with_the_proof(np.c_[[-1, 0, 2, -2, 1, -1, 0]], [0, 1, 0, 0, 0, 0, 1], 1e6)


def test_the_rounding_of_a_small_multiplier_makes_no_support_vector():
    assert_agrees_with_the_proof(np.c_[[0, 0, -2, 0, 1, 2, 1, -2, -1]], [0, 1, 0, 0, 0, 1, 0, 0, 1], 1e-4)


@pytest.mark.parametrize("C", [1e-6, 1e-4, 1.0, 1e5])
def test_kernel_roles_on_tied_rows(C):
    random = np.random.default_rng(0)
    cases = [(random.integers(-2, 3, (9, 1 + k % 2)), random.permutation(9) % 3 == 0) for k in range(10)]
    roles = np.concatenate([assert_agrees_with_the_proof(Z, y, C).role for Z, y in cases])
    assert np.mean(roles != "undecided") > 0.5


@pytest.mark.parametrize("options", [{"intercept": "none"}, {"constraints": ["b = 0"]}])
def test_a_classs_only_row_has_a_held_out_margin_if_b_is_bounded(options):
    held_out = cc.leave_one_out(cc.solve(cc.SoftMarginSVM([[-2], [-3], [1]], [0, 0, 1], **options)))
    assert held_out.margins[2] == pytest.approx(0.5) and not len(held_out.errors)


def test_the_classical_bound_counts_a_row_that_ends_the_interval_of_b():
    held_out = cc.leave_one_out(cc.solve(cc.SoftMarginSVM([[2], [2], [2], [2], [0]], [0, 1, 0, 1, 1], C=1e4)))
    assert held_out.error_rate == held_out.bound == 1


def test_a_coarse_kernel_gives_no_hard_margin_and_no_accusation():
    X, y = MOONS
    with pytest.raises(cc.UncertifiedError, match="too coarse"):
        cc.solve(cc.KernelSVM((X @ X.T).astype(np.float32), y, None, "precomputed"))
    K = rbf_kernel(X, gamma=0.5).round(4)
    with pytest.raises(cc.UncertifiedError, match="too coarse"):
        cc.verify_estimator(SVC(kernel="precomputed", C=100, tol=1e-9).fit(K, y), K, y)


@pytest.mark.parametrize("empty_columns", [0, 500])
def test_sparse_rows_far_from_zero_predict_their_certified_margins(empty_columns):
    X, y = MOONS
    Z = sparse.csr_array(np.hstack([X + 1e8, np.zeros((len(y), empty_columns))]))
    solution = cc.solve(cc.KernelSVM(Z, y, gamma=1))
    assert solution.decision_function(Z) * (2 * y - 1) == pytest.approx(solution.margins, abs=1e-10)


def test_verify_takes_a_kernel_solution_and_says_where_a_model_goes():
    problem = cc.KernelSVM(*MOONS)
    assert cc.verify(problem, cc.solve(problem))
    with pytest.raises(cc.InputError, match="verify_estimator"):
        cc.verify(problem, SVC().fit(*MOONS))
