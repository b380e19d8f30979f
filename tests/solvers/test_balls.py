"""`norm2(w) <= r` on every binary problem."""

import pickle
from dataclasses import replace
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from samples import blobs, overlapping_iris, separable_iris, text

import convexclf as cc
from convexclf.formulations.registry import CUSTOM, FORMULATIONS

PROBLEMS = {
    "hinge": lambda **limits: cc.SoftMarginSVM(*overlapping_iris(), 10, **limits),
    "squared hinge": lambda **limits: cc.SoftMarginSVM(*blobs(60, 3), 10, loss="squared_hinge", **limits),
    "Huber, L1": lambda **limits: cc.SoftMarginSVM(*blobs(60, 3), 10, loss="modified_huber", penalty="l1", **limits),
    "hinge, L1, no b": lambda **limits: cc.SoftMarginSVM(*blobs(60, 3), 10, penalty="l1", intercept="none", **limits),
    "hard rows": lambda **limits: cc.SoftMarginSVM(*blobs(60, 3), 10, hard_rows=[0], **limits),
    "logistic": lambda **limits: cc.Logistic(*blobs(60, 3), 10, intercept="penalized", **limits),
    "a separated MLE": lambda **limits: cc.Logistic(*separable_iris(), **limits),
    "many rows": lambda **limits: cc.SoftMarginSVM(*blobs(4000, 5), 10, **limits),
    "sparse and wide": lambda **limits: cc.Logistic(*text(400, 12_000), 10, **limits),
}


def within(name, radius):
    return cc.solve(PROBLEMS[name](constraints=[f"norm2(w) <= {radius}"]))


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_price_is_the_optimums_slope_in_the_radius(name):
    solution = within(name, 0.5)
    slope = (within(name, 0.500001).objective - within(name, 0.499999).objective) / 2e-6
    assert np.linalg.norm(solution.w) == pytest.approx(0.5, rel=1e-11)
    assert solution.shadow_prices[0] == pytest.approx([slope], rel=1e-5) and slope < 0
    assert solution.shadow_price_range[0] == pytest.approx(np.full((1, 2), slope), rel=1e-5)
    assert cc.kkt_report(solution).stationarity < 1e-8 * -slope


@pytest.mark.parametrize("name", ["hinge", "squared hinge", "logistic", "many rows"])
def test_a_ball_is_a_heavier_ridge(name):
    """With the price −λr, the optimum is that of the penalty (1 + λ)·½‖w‖²."""
    options = {"intercept": "free"}
    solution = cc.solve(PROBLEMS[name](constraints=["norm2(w) <= 0.5"]).replace(**options))
    ridge = cc.solve(PROBLEMS[name]().replace(C=10 / (1 - solution.shadow_prices[0][0] / 0.5), **options))
    assert solution.w == pytest.approx(ridge.w, abs=1e-8)


@pytest.mark.parametrize("name", ["hinge", "Huber, L1", "logistic"])
def test_an_idle_ball_changes_nothing_and_costs_nothing(name):
    solution = within(name, 1e6)
    assert solution.w == pytest.approx(cc.solve(PROBLEMS[name]()).w, abs=1e-11) and solution.shadow_prices[0] == [0]


def test_a_ball_on_some_weights_beside_a_bound_and_a_hard_margin():
    """The rows need w₀ + w₁ + w₂ ≥ 1. The bound holds w₁ at 0.1, so the ball leaves w₀ = 0.2 and w₂ takes the rest."""
    limits = ["x1 <= 0.1", f"norm2(x0, x1) <= {0.05**0.5!r}"]
    solution = cc.solve(cc.HardMarginSVM([[-1, -1, -1], [1, 1, 1]], [0, 1], constraints=limits))
    assert solution.w == pytest.approx([0.2, 0.1, 0.7])
    assert np.concatenate(solution.shadow_prices) == pytest.approx([-0.35, -2.5 * 0.05**0.5])


def test_a_ball_too_small_for_the_margin_has_a_witness():
    X, y = separable_iris()
    least = np.linalg.norm(cc.solve(cc.HardMarginSVM(X, y)).w)
    assert cc.solve(cc.HardMarginSVM(X, y, constraints=[f"norm2(w) <= {1.0001 * least}"])).shadow_prices[0] == [0]
    with pytest.raises(cc.InputError, match=r"no hyperplane that meets norm2\(w\) <= ") as refusal:
        cc.solve(problem := cc.HardMarginSVM(X, y, constraints=[f"norm2(w) <= {0.9999 * least}"]))
    weights = refusal.value.weights * problem.signs
    assert 0.9999 * least * np.linalg.norm(weights @ X) < np.abs(weights).sum() and abs(weights.sum()) < 1e-9


def test_a_ball_that_conflicts_with_a_bound_is_named_with_it():
    limits = ["x2 >= -5", "x0 >= 1.5", "norm2(w) <= 1"]
    with pytest.raises(cc.InputError, match="cannot be met together") as refusal:
        cc.solve(cc.Logistic(*blobs(60, 3), 1, constraints=limits))
    assert set(refusal.value.multipliers) == set(limits[1:])


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("norm2(w) >= 1", "not convex"),
        ("norm2(w) = 1", "not convex"),
        ("norm2(w) <= -1", "positive, finite radius"),
        ("norm2(w) <= 1e999", "too large"),
        ("norm2(age) <= 1", "cannot read 'age'"),
        ("norm2() <= 1", "different features"),
        ("norm2(x0, x0) <= 1", "different features"),
        ("norm2(w, x0) <= 1", "w is all of them"),
    ],
)
def test_bad_text_is_refused_by_its_cause(given, words):
    with pytest.raises(cc.InputError, match=words):
        cc.Logistic(*blobs(20, 2), constraints=[given])


def test_calls_that_do_not_cover_a_ball_say_so():
    solution = within("hinge", 0.5)
    with pytest.raises(cc.InputError, match=r"norm2\(w\) <= 0.5"):
        cc.prove(solution)
    with pytest.raises(cc.InputError, match="two classes"):
        cc.Softmax(*blobs(20, 2), 1, constraints=["norm2(w) <= 1"])


def test_a_ball_is_part_of_what_is_saved_printed_and_compared(cli):
    solution = pickle.loads(pickle.dumps(within("hinge", 0.5)))
    assert solution.problem.same_as(PROBLEMS["hinge"](constraints=["0.5 >= norm2( w )"]))
    assert not solution.problem.same_as(PROBLEMS["hinge"](constraints=["norm2(x0) <= 0.5"]))
    Path("two.csv").write_text("x,z,y\n-3,-4,a\n3,4,b\n")
    printed = cli("solve", "two.csv", "-C", 1, "--constraint", "norm2(x, z) <= 0.1", "--out", "model.json")[1]
    assert "norm2(x, z) <= 0.1" in printed and "-9.9" in printed
    assert "norm2(x, z) <= 0.1" in Path("model.json").read_text()


def test_an_idle_ball_has_no_price_beside_hard_rows():
    X = [[-2], [2], [-2], [2], [1], [3], [-3], [2], [-3]]
    problem = cc.SoftMarginSVM(X, [0, 1, 0, 1, 0, 1, 0, 1, 0], 0.25, hard_rows=[0, 1], constraints=["norm2(x0) <= 1"])
    assert cc.solve(problem).shadow_price_range[0].tolist() == [[0, 0]]


@pytest.mark.parametrize(("radius", "collinear"), [(100, ("x0", "x1")), (0.1, ())])
def test_only_a_ball_that_binds_settles_collinear_columns(radius, collinear):
    X = [[0, 0], [0, 0], [1, 1], [1, 1], [1, 1]]
    assert cc.solve(cc.Logistic(X, [0, 1, 0, 1, 1], constraints=[f"norm2(w) <= {radius}"])).collinear == collinear


def test_a_ball_holds_a_quasi_separated_fit():
    solution = cc.solve(cc.Logistic([[0], [0], [1], [1]], [0, 1, 1, 1], constraints=["norm2(w) <= 30"]))
    assert solution.objective == pytest.approx(2 * np.log(2) + 2 * np.exp(-30), rel=1e-12) and solution.w[0] > 29


def test_a_ball_that_a_bound_nearly_leaves():
    solution = cc.solve(cc.SoftMarginSVM(*blobs(60, 3), constraints=["norm2(w) <= 1", "x0 >= 0.99999"]))
    assert solution.w[0] == 0.99999 and np.linalg.norm(solution.w) == pytest.approx(1, rel=1e-12)


def test_a_registered_program_gets_the_ball(monkeypatch):
    def state(parts, parameter):
        return cc.Formulation.of(parts, cp.Minimize(parts.penalty + 10 * cp.sum(cp.pos(1 - parts.margins))))

    monkeypatch.setitem(FORMULATIONS, "mine", replace(FORMULATIONS["primal"], scope=CUSTOM, state=state))
    optimum = within("hinge", 0.5)
    assert cc.solve(optimum.problem, "mine").w == pytest.approx(optimum.w)


def test_constraints_that_were_read_for_other_features_are_refused():
    with pytest.raises(cc.InputError, match="other features or classes"):
        cc.Softmax(*blobs(60, 3), 1, constraints=within("logistic", 0.5).problem.constraints)
