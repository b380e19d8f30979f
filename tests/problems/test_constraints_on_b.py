"""Constraints that name b, `w >= 0` and hard rows, against cvxpy programs that share no code with ours."""

import cvxpy as cp
import numpy as np
import pytest
from samples import BOOK, blobs, iris
from scipy import sparse

import convexclf as cc

LOSSES = {
    "hinge": lambda m: cp.pos(1 - m),
    "squared_hinge": lambda m: cp.square(cp.pos(1 - m)),
    "logistic": lambda m: cp.logistic(-m),
}
TEXTS = {
    "b >= 0.7": lambda w, b: [b >= 0.7],
    "b = 0": lambda w, b: [b == 0],
    "2*b + x0 <= -1": lambda w, b: [2 * b + w[0] <= -1],
    "-50 <= b <= 50": lambda w, b: [b >= -50, b <= 50],
    "w >= 0": lambda w, b: [w >= 0],
    "w <= 0.1*b + x1": lambda w, b: [w <= 0.1 * b + w[1]],
}


def stated(X, y, loss, **options):
    if loss == "logistic":
        return cc.Logistic(X, y, **options)
    return cc.SoftMarginSVM(X, y, loss=loss, **options)


def reference(X, y, loss, C, penalty, intercept, text=None, hard_rows=()):
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    margins = cp.multiply(2 * y - 1, X @ w + b)
    objective = cp.sum(LOSSES[loss](margins)) * (C or 1)
    if C:
        objective += cp.norm1(w) if penalty == "l1" else cp.sum_squares(w) / 2
    if intercept == "penalized":
        objective += b**2 / 2
    constraints = (TEXTS[text](w, b) if text else []) + [margins[row] >= 1 for row in hard_rows]
    constraints += [b == 0] if intercept == "none" else []
    return cp.Problem(cp.Minimize(objective), constraints).solve("CLARABEL")


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize(("intercept", "shift"), [("free", 0), ("free", 20), ("penalized", 0)])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_constraint_may_name_b_or_every_weight(loss, intercept, shift, penalty, text):
    X, y = blobs(60, 3)
    X = X + np.array([0, 0, shift])
    found = cc.solve(stated(X, y, loss, C=0.7, penalty=penalty, intercept=intercept, constraints=text))
    assert found.objective == pytest.approx(reference(X, y, loss, 0.7, penalty, intercept, text), rel=1e-6)
    assert cc.kkt_report(found).stationarity < 1e-8
    assert cc.verify(found.problem, found.w, found.b, solution=found, tol=1e-7)


@pytest.mark.parametrize("text", TEXTS)
def test_an_mle_takes_them_too(text):
    X, y = blobs(60, 3)
    X = X + np.array([0, 0, 20])
    found = cc.solve(cc.Logistic(X, y, constraints=text))
    assert found.objective == pytest.approx(reference(X, y, "logistic", None, None, "free", text), rel=1e-6)


def test_a_bound_on_b_can_give_separated_rows_an_mle():
    X, y = [[1.0], [2], [3], [4]], [0, 0, 1, 1]
    assert cc.solve(cc.Logistic(X, y, constraints="b >= -5")).b == -5
    with pytest.raises(cc.SeparationError):
        cc.solve(cc.Logistic(X, y, constraints="b <= 5"))


def test_the_price_of_a_bound_on_b_is_the_optimums_slope():
    X, y = blobs(60, 3)
    at = [cc.solve(cc.SoftMarginSVM(X, y, constraints=f"b >= {bound}")) for bound in (1, 1.000001)]
    assert at[0].b == 1 and at[0].shadow_prices[0][0] == pytest.approx((at[1].objective - at[0].objective) / 1e-6, 1e-4)
    assert "b >= 1" in cc.verify(at[0].problem, at[0].w, 0.9).broken_constraints


def test_a_bound_cuts_the_interval_of_b():
    whole = cc.solve(cc.SoftMarginSVM([[-1.0], [1.0]], [0, 1], C=0.25))
    cut = cc.solve(whole.problem.replace(constraints="b >= 0.1"))
    assert (
        whole.b_interval == (-0.5, 0.5) and cut.b_interval == pytest.approx((0.1, 0.5)) and cut.b == pytest.approx(0.3)
    )


def test_a_feature_named_b_or_w_keeps_its_name():
    data = cc.SoftMarginSVM(*BOOK).data
    named = type(data).of(*BOOK, features=["w", "b"])
    found = cc.solve(cc.SoftMarginSVM(named, constraints=["b = 1", "w = 0.25"]))
    assert found.w.tolist() == [0.25, 1]


def test_b_is_refused_where_it_is_not_one_number():
    with pytest.raises(cc.InputError, match='intercept="none"'):
        cc.SoftMarginSVM(*BOOK, intercept="none", constraints="b >= 0")
    with pytest.raises(cc.InputError, match="two classes"):
        cc.Softmax(*iris(), 1.0, constraints="b >= 0")
    assert cc.solve(cc.Softmax(*iris(), 1.0, constraints="w >= 0")).w.min() == 0


def test_descent_keeps_b_within_its_bounds():
    problem = cc.Logistic(*blobs(60, 3), 1.0, constraints=["b >= 1", "w >= 0"])
    trace = cc.descend(problem, "fista", epochs=300)
    assert trace.b == 1 and cc.verify(problem, trace.w, trace.b, tol=1e-8)


def worst_rows(X, y, count):
    return np.argsort(cc.solve(cc.SoftMarginSVM(X, y)).margins)[:count]


@pytest.mark.parametrize("text", [None, "2*b + x0 <= -1"])
@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_hard_rows_have_no_slack(form, loss, penalty, text):
    X, y = blobs(60, 4)
    hard = worst_rows(X, y, 2)
    found = cc.solve(stated(form(X), y, loss, C=0.7, penalty=penalty, constraints=text, hard_rows=hard))
    assert found.objective == pytest.approx(reference(X, y, loss, 0.7, penalty, "free", text, hard), rel=1e-6)
    assert found.margins[hard].min() > 1 - 1e-12 and found.alpha[hard].max() > 0.7
    assert max(list(cc.kkt_report(found).to_dict().values())[:4]) < 1e-8


def test_a_whole_class_may_be_hard():
    X, y = blobs(3000, 5)
    found = cc.solve(cc.SoftMarginSVM(X, y, hard_rows=y == 1))
    assert found.margins[y == 1].min() > 1 - 1e-12
    assert found.w == pytest.approx((found.alpha * (2 * y - 1)) @ X, abs=1e-8)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("intercept", ["free", "penalized"])
def test_every_formulation_states_them(loss, intercept):
    X, y = blobs(60, 4)
    options = {"constraints": ["x1 >= 0.5", "b + x2 = 0.1", "x3 <= -1"], "hard_rows": worst_rows(X, y, 1)}
    problem = stated(X, y, loss, C=0.7, intercept=intercept, **options)
    optimum = cc.solve(problem)
    for name in ("primal", "hinge", "dual"):
        formulation = cc.formulate(problem, name)
        assert formulation.program.solve("CLARABEL") == pytest.approx(optimum.objective, rel=1e-6)
        assert np.append(*formulation.recover()) == pytest.approx(np.append(optimum.w, optimum.b), abs=1e-3)
        assert cc.solve(problem, name).w == pytest.approx(optimum.w)
    assert formulation.prices() == pytest.approx(optimum.multipliers, abs=1e-3) and "μₖ" in str(formulation)


def test_the_entropy_dual_takes_constraints():
    problem = cc.Logistic(*blobs(60, 3), constraints=["w >= 0", "b <= -1"])
    assert cc.formulate(problem, "dual").program.solve("CLARABEL") == pytest.approx(cc.solve(problem).objective, 1e-6)


def test_weights_that_give_a_hard_row_slack_fail():
    X, y = blobs(60, 4)
    hard = worst_rows(X, y, 2)
    soft = cc.solve(cc.SoftMarginSVM(X, y))
    verdict = cc.verify(soft.problem.replace(hard_rows=hard), soft.w, soft.b)
    assert verdict.outcome == "not optimal" and verdict.violated.tolist() == sorted(hard)


def test_hard_rows_that_overlap_have_a_witness():
    X, y = np.array([[0.0], [1], [2], [3], [4]]), np.array([0, 1, 0, 1, 1])
    with pytest.raises(cc.NotSeparableError, match="the hard rows") as caught:
        cc.solve(cc.SoftMarginSVM(X, y, hard_rows=[0, 1, 2]))
    assert caught.value.weights.tolist() == [0.5, 1, 0.5, 0, 0]
    with pytest.raises(cc.InputError, match=r"x0 <= 0 gives every hard row"):
        cc.solve(cc.SoftMarginSVM(X, y, hard_rows=[0, 4], constraints="x0 <= 0"))


@pytest.mark.parametrize("rows", [[6], [-1], [0.5], ["first"], [True, False]])
def test_bad_hard_rows_are_refused(rows):
    with pytest.raises(cc.InputError, match="hard_rows"):
        cc.SoftMarginSVM(*BOOK, hard_rows=rows)


def test_the_fewest_conflicting_constraints_are_named():
    """The three first conflict by more, so a linear program alone prefers them."""
    texts = ["x0 >= 100", "x1 >= 100", "x0 + x1 <= 0", "x2 + b >= 1", "x2 + b <= 0.999", "x2 >= -5"]
    with pytest.raises(cc.InputError) as caught:
        cc.solve(cc.SoftMarginSVM(*blobs(30, 3), constraints=texts))
    assert caught.value.multipliers == pytest.approx({"x2 + b >= 1": 1000, "x2 + b <= 0.999": 1000})
