"""Each quick route, alone, against cvxpy's whole program."""

import numpy as np
import pytest
import workloads
from scipy import optimize, sparse

import convexclf as cc
from convexclf.budget import Budget
from convexclf.solvers.driver import first_certified
from convexclf.solvers.equations import factor
from convexclf.solvers.lagrangian.route import AugmentedLagrangian
from convexclf.solvers.linear_program.route import DualLinearProgram
from convexclf.solvers.newton import preconditioners, systems
from convexclf.solvers.newton.kinks import least_on_box
from convexclf.solvers.newton.objective import Hessian
from convexclf.solvers.newton.rounded import OfPieces
from convexclf.solvers.proximal import models
from convexclf.solvers.proximal.route import Proximal
from convexclf.solvers.referee import Referee
from convexclf.solvers.registry import always
from convexclf.solvers.route import Request
from convexclf.solvers.smooth_loss import Newton
from convexclf.solvers.smoothed_hinge.route import SmoothedHingeNewton

SEPARABLE = {
    "l1": {"penalty": "l1"},
    "elastic net": {"penalty": "elastic_net", "intercept": "penalized"},
    "bounds": {"constraints": ["x0 >= 1", "-0.1 <= x1 <= 0.1", "x0 >= 0.5"]},
    "l1 and signs": {"penalty": "l1", "constraints": ["w >= 0"], "intercept": "none"},
}
VARIANTS = SEPARABLE | {"equality": {"constraints": ["x0 >= 1", "x1 - x2 = 0", "b + x3 <= -1"]}}


def by(route, problem):
    return first_certified(Request(Referee(problem)), [(route, always)], Budget.of(problem))


def assert_same(found, expected):
    assert found.objective == pytest.approx(expected.objective, rel=1e-10)
    assert found.w == pytest.approx(expected.w, abs=1e-7)


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize(("kind", "route"), [(cc.SoftMarginSVM, SmoothedHingeNewton()), (cc.Logistic, Newton())])
def test_many_rows(kind, route, name):
    X, y = workloads.dense(20_000, 6)
    problem = kind(X + 20 * np.eye(6)[4], y, 0.01, **VARIANTS[name])
    assert_same(by(route, problem), by(AugmentedLagrangian(), problem))


@pytest.mark.parametrize("name", SEPARABLE)
@pytest.mark.parametrize("largest", [0, models.LARGEST])
@pytest.mark.parametrize("loss", ["logistic", "squared_hinge", "softmax"])
def test_proximal_newton(monkeypatch, loss, largest, name):
    monkeypatch.setattr(models, "LARGEST", largest)
    X, y = workloads.classes(80, 12, 3)
    X = sparse.csr_array(X * (np.abs(X) > 0.5)) if largest else X
    options = {"C": 0.5, "sample_weight": np.arange(80) % 3, **SEPARABLE[name]}
    if loss == "squared_hinge":
        problem = cc.SoftMarginSVM(X, y > 0, loss=loss, **options)
    else:
        problem = cc.Softmax(X, y, **options) if loss == "softmax" else cc.Logistic(X, y > 0, **options)
    found = by(Proximal(), problem)
    expected = cc.solve(problem, "primal")
    assert_same(found, expected)
    assert np.array_equal(found.w == 0, expected.w == 0)


@pytest.mark.parametrize("intercept", ["free", "penalized", "none"])
def test_a_large_C_on_sparse_rows(intercept):
    problem = cc.SoftMarginSVM(*workloads.noisy_sparse(800, 80, 8), 30, intercept=intercept)
    found = by(AugmentedLagrangian(), problem)
    assert_same(found, cc.solve(problem, "primal"))
    assert found.method.endswith(", polished")


@pytest.mark.parametrize("seed", range(10))
def test_the_least_on_a_box(seed):
    random = np.random.default_rng(seed)
    A = random.standard_normal((6 + 2 * seed, 12))  # The first few have dependent columns.
    wanted = 3 * random.standard_normal(len(A))
    low, high = -np.ones(12), np.where(np.arange(12) % 2, np.inf, 0.5)
    found = least_on_box(A.T @ A, A.T @ wanted, low, high, np.zeros(12))
    expected = optimize.lsq_linear(A, wanted, (low, high), "bvls").x
    assert ((low <= found) & (found <= high)).all() and A @ found == pytest.approx(A @ expected, abs=1e-7)


def test_both_preconditioners_are_exact_where_the_classes_are_equally_likely(monkeypatch):
    monkeypatch.setattr(preconditioners, "ROWS_PER_UNKNOWN", 10**6)
    problem = cc.Softmax(*workloads.classes(200, 5, 4), 1.0)
    design = problem.design
    by_row = problem.loss_function.hessians(np.zeros((200, 4)))
    step = design.without_shared_part(np.random.default_rng(0).standard_normal(24))
    gradient = design.adjoint(by_row.times(design.times(step))) + design.ridge * step
    for build in (preconditioners.kronecker, preconditioners.thinned):
        assert design.without_shared_part(build(design, by_row, problem.cost)(gradient)) == pytest.approx(step)


@pytest.mark.parametrize("intercept", ["free", "none"])
@pytest.mark.parametrize("entries_for_float32", [0, np.inf])
def test_softmax_beside_a_few_constraints_needs_no_whole_hessian(monkeypatch, intercept, entries_for_float32):
    problem = cc.Softmax(*workloads.classes(600, 12, 4), 1, constraints=["x0 >= 1", "x1 - x2 = 0"], intercept=intercept)
    expected = cc.solve(problem, "primal")
    monkeypatch.setattr(systems, "FACTORED", 0)
    monkeypatch.setattr(systems, "FEWEST_FOR_FLOAT32", entries_for_float32)
    monkeypatch.setattr("convexclf.solvers.active_set.kkt.LARGEST", 0)
    monkeypatch.delattr(Hessian, "matrix")
    assert_same(by(AugmentedLagrangian(), problem), expected)


def test_woodburys_identity_makes_an_exact_preconditioner_exact_beside_pieces():
    design = cc.Softmax(*workloads.classes(200, 5, 4), 1.0, constraints=["x0 >= 1"], intercept="none").design
    random = np.random.default_rng(0)
    by_row = cc.Softmax([[0], [1], [2]], [0, 1, 2], 1).loss_function.hessians(random.standard_normal((200, 4)))
    rest = Hessian(design, by_row, np.ones(200), design.ridge, [])
    pieces = OfPieces(sparse.random_array((3, 20), density=0.3, rng=random, format="csr"), np.array([1, 1e2, 1e4]))
    H = Hessian(design, by_row, np.ones(200), design.ridge, [pieces])
    step = random.standard_normal(20)
    assert preconditioners.beside_others(H, factor(rest.matrix()))(H.times(step)) == pytest.approx(step)


def test_a_failed_factorisation_is_tried_again_on_the_same_matrix():
    A = np.random.default_rng(0).standard_normal((3, 6))
    H = A.T @ A - 1e-9 * np.eye(6)
    gradient = H @ A[0]
    assert H @ factor(H.copy(), overwrite=True)(gradient) == pytest.approx(gradient, abs=1e-4)


def test_sweeps_reach_newtons_own_optimum(monkeypatch):
    X, y = workloads.dense(60_000, 8)
    problem = cc.Logistic(X, y, offset=X[:, 0] ** 2 / 10)
    swept = cc.solve(problem)
    monkeypatch.setattr("convexclf.solvers.smooth_loss.ROWS_FOR_SWEEPS", np.inf)
    assert swept.w == pytest.approx(cc.solve(problem).w, rel=1e-11, abs=1e-12)


def test_the_multipliers_converge_where_pivots_would_be_too_wide(monkeypatch):
    problem = cc.SoftMarginSVM(*workloads.noisy_sparse(800, 80, 8), 30)
    expected = cc.solve(problem, "primal")
    monkeypatch.setattr("convexclf.solvers.active_set.kkt.LARGEST", 10)
    found = by(AugmentedLagrangian(), problem)
    assert_same(found, expected)
    assert found.method.endswith("not polished")


@pytest.mark.parametrize("C", [1e-9, 1e-6])
def test_an_l1_penalty_that_leaves_no_weight(C):
    solution = by(SmoothedHingeNewton(), cc.SoftMarginSVM(*workloads.dense(20_000, 6), C, penalty="l1"))
    assert not solution.w.any() and solution.b == -1


@pytest.mark.parametrize(
    "options", [{}, {"intercept": "none"}, {"constraints": ["x0 >= 1", "x1 - x2 = 0", "x3 <= -0.5"]}]
)
@pytest.mark.parametrize("loss", ["hinge", "weston_watkins", "crammer_singer"])
def test_an_l1_hinge_as_a_linear_program(loss, options):
    X, y = workloads.noisy_sparse(60, 360, 12)
    weights = np.arange(60) % 3
    if loss == "hinge":
        problem = cc.SoftMarginSVM(X, y, 3, penalty="l1", sample_weight=weights, **options)
    else:
        problem = cc.MulticlassSVM(
            *workloads.with_classes(X, 3), 3, loss=loss, penalty="l1", sample_weight=weights, **options
        )
    found = by(DualLinearProgram(), problem)
    assert found.objective == pytest.approx(cc.formulate(problem).program.solve("CLARABEL"), rel=1e-6)
    assert 0 < np.count_nonzero(found.w) < 120


def test_a_linear_program_at_a_huge_C():
    X, y = workloads.noisy_sparse(300, 1000, 60)
    huge, large = (cc.solve(cc.SoftMarginSVM(X, y, C, penalty="l1")) for C in (1e7, 1e3))
    assert "linear program" in huge.method and huge.objective == pytest.approx(large.objective, rel=1e-6)


@pytest.mark.parametrize("kind", [cc.Logistic, cc.Softmax])
def test_proximal_newton_with_no_intercept_and_no_weight(kind):
    assert not by(Proximal(), kind(*workloads.noisy_sparse(100, 50, 5), 1e-3, penalty="l1", intercept="none")).w.any()


def test_a_kept_hessian_leads_to_the_same_optimum(monkeypatch):
    problem = cc.Softmax(*workloads.with_classes(workloads.dense(600, 8)[0], 3), 1, constraints=["x0 >= 1"])
    monkeypatch.setattr("convexclf.solvers.newton.systems.KEPT_PASSES", 0)
    assert_same(by(AugmentedLagrangian(), problem), cc.solve(problem, "primal"))
