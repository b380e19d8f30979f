"""The augmented Lagrangian route, on the shapes that only it takes."""

import numpy as np
import pytest
from samples import blobs, clusters, relative
from scipy import sparse
from scipy.optimize import Bounds

import convexclf as cc
from convexclf.problems.losses.multiclass_hinge import PairHessians
from convexclf.solvers.newton.rounded import onto_simplex

LOSSES = ["weston_watkins", "crammer_singer"]


def documents(n, d, classes):
    random = np.random.default_rng(0)
    X = sparse.random_array((n, d), density=15 / d, format="csr", rng=random)
    return X, (X @ random.standard_normal((d, classes))).argmax(axis=1)


def test_the_projection_is_the_nearest_point_of_the_simplex():
    points = 3 * np.random.default_rng(0).standard_normal((200, 5))
    nearest = onto_simplex(points, np.full(200, 2.0))
    assert nearest.min() == 0 and nearest.sum(axis=1) == pytest.approx(2)
    pushed = points - nearest
    assert (np.abs(pushed - pushed.max(axis=1, keepdims=True))[nearest > 0] < 1e-12).all()
    assert onto_simplex(np.array([[1e9 / 3, 0]]), np.array([0.1])).tolist() == [[0.1, 0]]


def test_the_three_forms_of_a_rounded_hinge_s_hessian_agree():
    is_free = np.array([[0, 1, 1, 0], [0, 1, 1, 1], [0, 0, 0, 1.0]])
    hessians = PairHessians(is_free, np.eye(4, dtype=bool)[[0, 0, 1]], np.array([False, True, False]))
    whole = sum(h[:, None, None] * np.outer(e, e) for h, e in hessians.rank_one_terms())
    change = np.random.default_rng(0).standard_normal((3, 4))
    assert hessians.times(change) == pytest.approx(np.einsum("ikl,il->ik", whole, change))
    assert hessians.diagonal() == pytest.approx(np.einsum("ikk->ik", whole))
    assert whole[1, 1:, 1:] == pytest.approx(np.eye(3) - 1 / 3)


@pytest.mark.parametrize("loss", LOSSES)
def test_many_rows_give_the_program_s_optimum(loss):
    problem = cc.MulticlassSVM(*clusters(2000, 5, 4), loss=loss)
    solution = cc.solve(problem)
    assert solution.method == "the augmented Lagrangian method, polished"
    assert relative(solution.w, cc.solve(problem, "primal").w) < 1e-9


@pytest.mark.parametrize("loss", LOSSES)
def test_features_that_tell_nothing_get_weights_of_exactly_zero(loss):
    X = np.random.default_rng(0).standard_normal((600, 3))
    solution = cc.solve(cc.MulticlassSVM(np.tile(X, (5, 1)), np.repeat([0, 0, 0, 1, 2], 600), loss=loss))
    assert not solution.w.any() and not solution.predict(X).any()


@pytest.mark.parametrize(
    "make",
    [
        lambda: cc.MulticlassSVM(*documents(200, 3000, 4)),
        lambda: cc.MulticlassSVM(*documents(200, 3000, 4), loss="crammer_singer"),
        lambda: cc.MulticlassSVM(*clusters(40, 900, 3), None),
        lambda: cc.Softmax(*documents(400, 2000, 3), 3, penalty="elastic_net"),
        lambda: cc.Softmax(*documents(100, 1000, 3), 3, penalty="l1", penalty_factor={"x5": 0.1}),
        lambda: cc.SoftMarginSVM(*documents(400, 4000, 2), penalty="elastic_net"),
        lambda: cc.HardMarginSVM(*blobs(40, 900), penalty="l1"),
        lambda: cc.Logistic(*documents(200, 60_000, 2), 1, constraints=Bounds(0, np.inf)),
    ],
)
def test_many_features(make):
    problem = make()
    solution = cc.solve(problem)
    report = cc.kkt_report(solution)
    assert max(report.stationarity, report.complementary_slackness) < 1e-7 and solution.w.any()
    if problem.penalty_function.has_l1:
        assert (solution.w == 0).any() and not ((solution.w != 0) & (np.abs(solution.w) < 1e-10)).any()
