"""Proximal descent and FISTA."""

import numpy as np
import pytest
from samples import EVERY_LOSS, clusters, problem_with, separable_iris
from scipy.optimize import Bounds

import convexclf as cc

VARIANTS = [
    {"penalty": "l1"},
    {"penalty": "elastic_net", "intercept": "penalized", "penalty_factor": [1, 2, 3, 0.5]},
    {"constraints": Bounds(0.1, 0.6)},
]


@pytest.mark.parametrize("options", VARIANTS, ids=["L1", "elastic net", "bounds"])
@pytest.mark.parametrize("loss", EVERY_LOSS)
def test_the_usual_methods_arrive_under_their_bounds(loss, options):
    problem = problem_with(loss, 0.1, **options)
    comparison = cc.compare(problem, epochs=300)
    is_smooth = problem.loss_function.smoothness is not None
    assert list(comparison.runs) == ["proximal", "fista"][: 1 + is_smooth]
    for run in comparison.runs.values():
        assert run.suboptimality.min() >= 0 and run.suboptimality[-1] < (1e-6 if is_smooth else 1e-2)
        assert cc.verify(problem, run.trace.w, run.trace.b, tol=1e-2, solution=comparison.solution)
        if is_smooth:
            assert (run.suboptimality <= run.bound.values).all() and np.isfinite(run.bound.values[1:]).all()
            assert ((run.trace.w == 0) == (comparison.solution.w == 0)).all()


def test_a_step_is_a_gradient_step_and_then_a_soft_threshold():
    problem = problem_with("logistic", penalty="elastic_net", l1_ratio=0.25)
    on_w, on_b = problem.gradient(np.zeros(4))
    shrunk = np.sign(-on_w) * np.maximum(0.01 * np.abs(on_w) - 0.0025, 0) / 1.0075
    trace = cc.descend(problem, epochs=1, step=0.01)
    assert trace.method == "proximal" and np.r_[trace.w, trace.b] == pytest.approx(np.r_[shrunk, -0.01 * on_b])


def test_fista_is_faster_at_one_step_and_tol_stops_at_a_kink():
    problem = problem_with("cross_entropy", penalty="l1")
    runs = cc.compare(problem, {name: {"step": "constant"} for name in ("proximal", "fista")}, epochs=300).runs
    assert runs["fista"].suboptimality[-1] < 0.1 * runs["proximal"].suboptimality[-1]
    assert cc.descend(problem, "fista", tol=1e-6).status.startswith("converged")


def test_a_softmax_mle_keeps_its_first_class_at_zero():
    problem = cc.Softmax(*clusters(90, 2, 3), constraints=Bounds(-0.2, 0.2))
    trace = cc.descend(problem, "fista", epochs=100, w0=np.ones((3, 2)))
    assert not trace.iterates[:, 0].any() and cc.verify(problem, trace.w, trace.b, tol=1e-8)


@pytest.mark.parametrize("loss", ["hinge", "logistic", "weston_watkins"])
@pytest.mark.parametrize("factors", [[0.2, 5, 1, 1], [20, 20, 20, 20]])
def test_the_other_methods_take_factors(loss, factors):
    problem = problem_with(loss, penalty_factor=factors)
    for name, run in cc.compare(problem, ["batch", "sgd", "minibatch", "pegasos"]).runs.items():
        assert 0 <= run.suboptimality[-1] < 0.03, name


def test_hard_margins():
    X, y = separable_iris()
    for problem in (
        cc.HardMarginSVM(X - X.mean(0), y, penalty="l1"),
        cc.MulticlassSVM(*clusters(60, 4, 3, spacing=9), None),
    ):
        assert all(0 <= run.suboptimality[-1] < 0.3 for run in cc.compare(problem).runs.values())


def test_what_has_no_simple_prox_is_refused():
    with pytest.raises(cc.InputError, match=r"sgd does not cover the L1 penalty.*proximal, fista"):
        cc.descend(problem_with("logistic", penalty="l1"), "sgd")
    with pytest.raises(cc.InputError, match="other than bounds"):
        cc.descend(problem_with("logistic", constraints=["x0 + x1 >= 0"]), "fista")
    with pytest.raises(cc.InputError, match="bounds on x0 cannot be met"):
        cc.descend(problem_with("logistic", constraints=["x0 >= 1", "x0 <= 0"]))
