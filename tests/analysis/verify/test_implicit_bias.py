"""On separated rows, runs are measured against the maximum-margin direction."""

import numpy as np
import pytest
from samples import clusters, separable_iris

import convexclf as cc

X, Y = separable_iris()
PROBLEM = cc.Logistic(X, Y)
RUN = cc.descend(PROBLEM, epochs=2000, step=1e-3)


def degrees(u, v):
    return np.degrees(np.arccos(np.vdot(u, v) / np.linalg.norm(u) / np.linalg.norm(v)))


def test_the_angle_is_to_the_margin_in_which_b_is_a_weight():
    found = cc.verify_run(PROBLEM, RUN.iterates)
    widest = cc.solve(cc.HardMarginSVM(np.column_stack([X, np.ones(100)]), Y, intercept="none"))
    assert found.reading == "converging_in_direction" and not found.ok and "1/log t" in found.message
    assert found.angle == pytest.approx(degrees(RUN.iterates[-1], widest.w))
    assert found.angle < degrees(RUN.iterates[1000], widest.w)


def test_a_run_that_turns_away_or_does_not_separate_is_not_converging():
    growing = np.linspace(1, 30, 50)[:, None]
    turning_away = growing * RUN.iterates[2000:1000:-20]
    for iterates in (turning_away, -RUN.iterates, np.zeros((20, 5)), RUN.iterates[::-1]):
        assert cc.verify_run(PROBLEM, iterates).reading in ("crawling", "diverging", "stalled")


def test_compare_measures_the_angle():
    found = cc.compare(PROBLEM, {"batch": {"step": 1e-3}}, epochs=2000)
    assert found.runs["batch"].angle == pytest.approx(cc.verify_run(PROBLEM, RUN).angle)
    assert "maximum-margin direction" in str(found) and "1/log t" in str(found)
    assert "degrees" in cc.plot_convergence(found).get_ylabel()


def test_softmax_turns_toward_the_multiclass_margin():
    problem = cc.Softmax(*clusters(60, 3, 3, spacing=12, seed=1))
    assert cc.verify_run(problem, cc.descend(problem, epochs=500, step=1e-3)).reading == "converging_in_direction"


def test_quasi_separation_still_raises():
    problem = cc.Logistic([[0.0], [1], [1], [2]], [0, 0, 1, 1])
    with pytest.raises(cc.SeparationError):
        cc.verify_run(problem, cc.descend(problem, epochs=20))
    with pytest.raises(cc.SeparationError):
        cc.compare(problem, epochs=20)
