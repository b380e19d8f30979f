"""`diagnose` and `verify_run` on weights with a row for each class."""

import numpy as np
import pytest
from samples import clusters, iris, standardised
from sklearn.svm import LinearSVC

import convexclf as cc

X, Y = clusters(150, 5, 4)
KINDS = {
    "cross_entropy": cc.Softmax,
    "weston_watkins": cc.MulticlassSVM,
    "crammer_singer": lambda *given, **options: cc.MulticlassSVM(*given, loss="crammer_singer", **options),
}


@pytest.mark.parametrize(("loss", "intercept"), list(zip(KINDS, ["free", "none", "penalized"], strict=True)))
def test_an_optimum_is_named(loss, intercept):
    solution = cc.solve(KINDS[loss](X, Y, 0.1, intercept=intercept))
    found = cc.diagnose(X, Y, solution.w.T, solution.b)
    assert found.loss == loss and found.intercept in (intercept, None) and not found.differences(solution.problem)
    assert cc.verify(solution.problem.replace(C=found.C), solution.w, solution.b, tol=1e-5) and 0.09 < found.C < 0.11


def test_hinges_that_agree_are_not_told_apart():
    solution = cc.solve(cc.MulticlassSVM(*standardised(*iris()), 2))
    found = cc.diagnose(*standardised(*iris()), solution.w, solution.b)
    assert found.loss == "multiclass_hinge" and not found.differences(solution.problem)
    assert found.differences(cc.Softmax(*iris(), 2)) == ["loss"]


def test_other_weights_get_no_name():
    rest = LinearSVC().fit(X, Y)
    for w, b in [(rest.coef_, rest.intercept_), (np.random.default_rng(0).standard_normal((4, 5)), 0)]:
        found = cc.diagnose(X, Y, w, b)
        assert found.loss is None and "no optimum of the Weston–Watkins" in found.summary()


def test_a_run_on_softmax_is_read_as_another_objective_than_the_hinge():
    reading = cc.verify_run(cc.MulticlassSVM(X, Y), cc.descend(cc.Softmax(X, Y, 1), "nesterov", epochs=200))
    assert reading.reading == "other_objective" and "softmax" in reading.message
