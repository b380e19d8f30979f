"""The kernel SVM: its optimum, its certificate, its support vectors and its proofs."""

import json
import pickle
import tracemalloc
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from dual_optima import alpha_ranges, on_a_grid, roles_from
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import FIXTURES, blobs, cancer, overlapping_iris
from scipy import sparse
from sklearn.datasets import make_moons
from sklearn.metrics import pairwise_kernels
from sklearn.svm import SVC

import convexclf as cc

XOR = np.array([[-1.0, -1], [-1, 1], [1, -1], [1, 1]]), np.array([0, 1, 1, 0])
KERNELS = {"rbf": {"gamma": 0.05}, "poly": {"gamma": 0.05, "degree": 3, "coef0": 1}, "linear": {}}


def test_xor_has_the_textbooks_answer():
    solution = cc.solve(cc.KernelSVM(*XOR, None, "poly", 1, 2, 1))
    proof = cc.prove(solution)
    assert proof.alpha == (Fraction(1, 8),) * 4 and (proof.b, proof.objective) == (0, Fraction(1, 4))
    assert solution.decision_function([[2, 3]]) == pytest.approx([-6]) and "cvxpy" in solution.method
    assert not hasattr(solution, "w") and cc.support_vectors(solution).always.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_optimum_is_libsvms_at_a_tight_tolerance(kernel, form):
    X, y = cancer()
    weights = 1 + np.arange(len(y)) % 3
    theirs = SVC(kernel=kernel, tol=1e-9, **KERNELS[kernel]).fit(X, y, weights)
    ours = cc.solve(cc.KernelSVM(form(X), y, kernel=kernel, sample_weight=weights, **KERNELS[kernel]))
    assert ours.decision_function(form(X + 0.1)) == pytest.approx(theirs.decision_function(X + 0.1), abs=2e-4)
    assert ours.margins == pytest.approx((2 * y - 1) * ours.decision_function(X), abs=1e-10)
    assert cc.verify_estimator(theirs, X, y, sample_weight=weights, tol=1e-4)
    assert cc.support_vectors(ours).always.tolist() == sorted(theirs.support_)


def test_gamma_is_scikit_learns():
    X, y = overlapping_iris()
    for gamma in ("scale", "auto"):
        for form in (X, sparse.csr_array(X)):
            assert cc.KernelSVM(form, y, gamma=gamma).kernel.gamma == pytest.approx(SVC(gamma=gamma).fit(X, y)._gamma)


@pytest.mark.parametrize("C", [1e-4, 1, 1e4, None])
def test_the_dual_program_has_the_same_optimum(C):
    problem = cc.KernelSVM(*blobs(120, 3), C, gamma=1)
    solution = cc.solve(problem)
    dual = cc.formulate(problem)
    assert dual.program.solve("CLARABEL") == pytest.approx(solution.objective, rel=1e-6) and "K(xᵢ, xⱼ)" in str(dual)
    assert dual.recover()[0] == pytest.approx(solution.alpha, abs=1e-2 * solution.alpha.max())
    assert cc.solve(problem, "dual").alpha == pytest.approx(solution.alpha, abs=1e-8 * solution.alpha.max())


def test_columns_far_from_zero_change_nothing_under_rbf():
    X, y = on_a_grid(0, 200, 3)
    near, far = (cc.solve(cc.KernelSVM(X + shift, y, gamma=0.5)) for shift in (0, 1.7e9))
    assert far.objective == pytest.approx(near.objective, rel=1e-12)
    assert far.decision_function(X + 1.7e9) == pytest.approx(near.decision_function(X), abs=1e-9)


def test_a_large_problem_never_holds_its_kernel():
    X, y = blobs(6000, 5, noise=0.3)
    tracemalloc.start()
    solution = cc.solve(cc.KernelSVM(X, y))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 6000**2 / 3 and not len(cc.support_vectors(solution).undecided)


def test_too_many_rows_are_refused_before_x_is_read():
    huge = np.broadcast_to(np.float32(1), (10**9, 50))
    with pytest.raises(cc.InputError, match="at most 100,000 rows"):
        cc.KernelSVM(huge, huge[:, 0])
    with pytest.raises(cc.InputError, match="at most 15,000 rows"):
        cc.KernelSVM(np.broadcast_to(1.0, (10**5, 10**5)), huge[: 10**5, 0], kernel="precomputed")


@pytest.mark.parametrize("kernel", ["rbf", "poly", "precomputed"])
@settings(max_examples=20)
@given(seed=st.integers(0, 10**6), C=st.sampled_from([0.05, 1.0, 10.0]))
def test_ranges_and_roles_agree_with_separate_programs(kernel, seed, C):
    X, y = on_a_grid(seed, 16)
    K = pairwise_kernels(X, metric="rbf", gamma=0.5) if kernel == "rbf" else (0.5 * X @ X.T + 1) ** 2
    solution = cc.solve(cc.KernelSVM(K if kernel == "precomputed" else X, y, C, kernel, 0.5, 2, 1))
    support = cc.support_vectors(solution)
    ranges = alpha_ranges(solution, K)
    assert support.proved == (kernel == "poly") and ("error bounds" in str(support)) != support.proved
    assert support.alpha_range == pytest.approx(ranges, abs=1e-6)
    assert support.role.tolist() == roles_from(ranges).tolist()


def test_a_proof_is_checked_on_the_rows(tmp_path):
    X, y = overlapping_iris()
    solution = cc.solve(cc.KernelSVM(X, y, 0.1, "poly", 0.5, 2, 1))
    proof = cc.prove(solution)
    cc.save_proof(proof, tmp_path / "proof.json")
    assert cc.check_proof(cc.load_proof(tmp_path / "proof.json"), X, y)
    assert float(proof.objective) == pytest.approx(solution.objective, rel=1e-10)
    moved = X.copy()
    moved[proof.on_margin[0], 0] += 0.1
    assert not cc.check_proof(proof, moved, y) and not cc.check_proof(proof, X[:, :3], y)
    forgeries = {"gamma": Fraction(1, 3), "coef0": Fraction(-1), "degree": 3, "C": Fraction(1), "b": proof.b + 1}
    forgeries |= {"objective": proof.objective + 1, "on_margin": proof.on_margin[1:], "intercept": "none"}
    assert not any(cc.check_proof(replace(proof, **{name: value}), X, y) for name, value in forgeries.items())
    assert cc.check_proof(cc.load_proof(FIXTURES / "proof_v4.json"), *XOR)
    with pytest.raises(cc.InputError, match=r"rbf kernel.*error bounds"):
        cc.prove(cc.solve(cc.KernelSVM(X, y)))


@pytest.mark.parametrize("n", [30, 300])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear", "precomputed"])
def test_overlap_has_a_witness(kernel, n):
    X, y = on_a_grid(1, n) if kernel in ("rbf", "precomputed") else blobs(n, 2, noise=3)
    K = pairwise_kernels(X, metric="rbf", gamma=1) if kernel == "rbf" else (X @ X.T + 1) ** (1 + (kernel != "linear"))
    with pytest.raises(cc.NotSeparableError) as caught:
        cc.solve(cc.KernelSVM(K if kernel == "precomputed" else X, y, None, kernel, 1, 2, 1))
    weights = caught.value.weights
    assert weights.min() >= 0 and np.bincount(y, weights) == pytest.approx([1, 1])
    assert K @ (weights * (2 * y - 1)) == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize("rounded", [np.asarray, np.float32, lambda K: K.round(6)])
@pytest.mark.parametrize("metric", ["rbf", "linear"])
def test_a_precomputed_kernel_may_be_off_by_its_rounding(metric, rounded):
    X, y = make_moons(150, noise=0.3, random_state=0)
    K = pairwise_kernels(X, metric=metric)
    solution = cc.solve(cc.KernelSVM(rounded(K), y, kernel="precomputed"))
    direct = cc.solve(cc.KernelSVM(X, y, kernel=metric, gamma="auto"))
    assert solution.objective == pytest.approx(direct.objective, rel=1e-5)
    new = pairwise_kernels(X[:5] + 0.1, X, metric=metric)
    assert solution.decision_function(new) == pytest.approx(direct.decision_function(X[:5] + 0.1), abs=1e-3)


def test_a_matrix_that_is_no_kernel_is_refused_with_its_vector():
    X, y = blobs(40, 2)
    K = X @ X.T
    with pytest.raises(cc.InputError, match="square"):
        cc.KernelSVM(K[:, :30], y, kernel="precomputed")
    for bad in (np.tanh(K), K - 1e-6 * np.eye(40)):
        with pytest.raises(cc.InputError, match="not positive semidefinite") as caught:
            cc.KernelSVM(bad, y, kernel="precomputed")
        assert caught.value.vector @ bad @ caught.value.vector < 0
    K[3, 7] += 1e-6
    with pytest.raises(cc.InputError, match=r"not symmetric: entry \(3, 7\)") as caught:
        cc.KernelSVM(K, y, kernel="precomputed")
    assert ((K - K.T) @ caught.value.vector).any()


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "sigmoid"},
        {"gamma": 0},
        {"gamma": "big"},
        {"C": -1},
        {"kernel": "poly", "degree": 2.5},
        {"kernel": "poly", "coef0": -1},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(cc.InputError, match=list(options)[-1]):
        cc.KernelSVM(*XOR, **options)


@pytest.mark.parametrize(
    "call",
    [
        cc.descend,
        cc.compare,
        lambda p: cc.c_path(p, 1, 2),
        cc.compare_formulations,
        lambda p: cc.kkt_report(cc.solve(p)),
    ],
)
def test_calls_that_need_a_w_say_so(call):
    with pytest.raises(cc.InputError, match="has no w"):
        call(cc.KernelSVM(*XOR))


def test_multipliers_are_verified():
    problem = cc.KernelSVM(*blobs(80, 3), C=2)
    solution = cc.solve(problem)
    assert cc.verify(problem, solution.alpha, solution.b, tol=1e-8).distance < 1e-6
    assert cc.verify(problem, solution.alpha * problem.signs, solution.b, tol=1e-8)
    assert cc.verify(problem, 0.9 * solution.alpha, solution.b).outcome == "not optimal"
    hard = cc.solve(problem.replace(C=None))
    assert cc.verify(hard.problem, hard.alpha, hard.b) and len(cc.verify(hard.problem, hard.alpha / 2, hard.b).violated)


@pytest.mark.parametrize("kernel", [*KERNELS, "precomputed"])
def test_a_saved_model_predicts_and_says_what_it_holds(kernel, tmp_path):
    X, y = overlapping_iris()
    X = X @ X.T if kernel == "precomputed" else X
    solution = cc.solve(cc.KernelSVM(X, np.array(["no", "yes"])[y - 1], kernel=kernel))
    cc.save_model(solution, tmp_path / "model.json")
    saved = json.loads((tmp_path / "model.json").read_text())
    assert saved["version"] == 3 and ("holds training rows" in saved.get("note", "")) == (kernel in ("rbf", "poly"))
    for model in (cc.load_model(tmp_path / "model.json"), pickle.loads(pickle.dumps(solution))):
        assert model.decision_function(X) == pytest.approx(solution.decision_function(X), abs=1e-9)
        assert model.predict(X).tolist() == solution.predict(X).tolist()
    assert json.loads(json.dumps(solution.to_dict()))["problem"]["kernel"]["name"] == kernel


def test_the_sample_of_version_3_opens():
    assert cc.load_model(FIXTURES / "model_v3.json").decision_function([[2, 3]]) == pytest.approx([-6])


def test_the_boundary_is_drawn_curved():
    solution = cc.solve(cc.KernelSVM(*make_moons(80, noise=0.2, random_state=0), gamma=2))
    ax = cc.plot_support(cc.support_vectors(solution))
    boundary = next(each for each in ax.collections if hasattr(each, "levels")).get_paths()[0].vertices
    assert (
        np.abs(solution.decision_function(boundary)).max() < 1e-2
        and np.linalg.svd(boundary - boundary.mean(axis=0))[1][1] > 1
    )
    assert "kernel's space" in cc.plot_support(cc.solve(cc.KernelSVM(*blobs(50, 4)))).get_xlabel()
