"""A multi-class SVM's support vectors, against linear programs over all dual optima."""

import cvxpy as cp
import numpy as np
import pytest
from samples import BOOK, clusters, iris

import convexclf as cc

LOSSES = ["weston_watkins", "crammer_singer"]


def roles_by_linear_programs(solution):
    """Every dual optimum gives the same W and the same Σα."""
    problem = solution.problem
    is_own = np.eye(3)[problem.data.codes]
    alpha, direction = cp.Variable(is_own.shape, nonneg=True), cp.Parameter(is_own.shape)
    u = cp.multiply(is_own, cp.sum(alpha, axis=1, keepdims=True) @ np.ones((1, 3))) - alpha
    optimal = [solution.w == u.T @ problem.X, cp.sum(u, axis=0) == 0, cp.sum(alpha) == solution.alpha.sum()]
    optimal += [cp.multiply(is_own, alpha) == 0, alpha <= problem.C]
    optimal += [cp.sum(alpha, axis=1) <= problem.C] * (problem.loss == "crammer_singer")
    program = cp.Problem(cp.Minimize(cp.sum(cp.multiply(direction, alpha))), optimal)
    roles = np.full(is_own.shape, "unused", "U9")
    for place in map(tuple, np.argwhere(is_own == 0)):
        ends = []
        for sign in (1, -1):
            direction.value = sign * (np.arange(is_own.size) == np.ravel_multi_index(place, is_own.shape)).reshape(
                -1, 3
            )
            ends.append(sign * program.solve("HIGHS"))
        roles[place] = "always" if ends[0] > 1e-6 else "sometimes" if ends[1] > 1e-6 else "never"
    return roles


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("loss", LOSSES)
def test_roles_on_tied_data(loss, seed):
    X, y = clusters(15, 2, 3, seed=seed)
    solution = cc.solve(cc.MulticlassSVM(np.round(X), y, [1, 0.25, 8, 1][seed], loss=loss))
    assert cc.support_vectors(solution).role.tolist() == roles_by_linear_programs(solution).tolist()


@pytest.mark.parametrize("loss", LOSSES)
def test_two_classes_have_the_binary_svm_s_support(loss):
    X, y = np.vstack([BOOK[0], BOOK[0]]), np.tile(BOOK[1], 2)
    pairs = cc.support_vectors(cc.solve(cc.MulticlassSVM(X, y, 5, loss=loss)))
    rows = cc.support_vectors(cc.solve(cc.SoftMarginSVM(X, y, 10)))
    assert len(rows.sometimes) and pairs.sometimes.tolist() == [[row, int(y[row] < 0)] for row in rows.sometimes]
    assert pairs.on_margin[:, 0].tolist() == rows.on_margin.tolist() and not pairs.proved
    assert pairs.distance[np.arange(12), 1 * (y < 0)] == pytest.approx(rows.distance)


def test_only_the_worst_rival_counts_under_one_slack():
    support = cc.support_vectors(cc.solve(cc.MulticlassSVM(*clusters(60, 2, 3, spacing=1), loss="crammer_singer")))
    assert (support.role[tuple(support.violators.T)] == "never").any() and not len(support.undecided)
    assert (support.alpha[tuple(support.always.T)] > 0).all() and not support.alpha[tuple(support.never.T)].any()


def test_what_is_not_covered_is_refused_by_name():
    assert "need not be unique" in str(cc.support_vectors(cc.solve(cc.MulticlassSVM(*iris(), penalty="l1"))))
    with pytest.raises(cc.InputError, match="more than two classes"):
        cc.prove(cc.solve(cc.MulticlassSVM(*iris())))


def test_a_multiplier_that_is_only_rounding_frees_no_pair():
    X, y = [[2, 0], [-1, 0], [-1, 0], [0, -1], [0, -2], [-2, 1], [1, -1], [1, 0]], np.array([0, 1, 0, 0, 0, 0, 0, 1])
    options = {"intercept": "penalized", "sample_weight": [1, 1, 1, 2, 2, 2, 1, 1]}
    pairs = cc.support_vectors(cc.solve(cc.MulticlassSVM(X, y, 0.25, **options)))
    proved = cc.support_vectors(cc.solve(cc.SoftMarginSVM(X, y, 0.5, **options)))
    assert pairs.role[np.arange(8), 1 - y].tolist() == proved.role.tolist() and proved.role[4] == "never"
