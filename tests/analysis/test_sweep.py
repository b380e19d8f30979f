"""`sweep`, warm starts, and standard errors under constraints."""

import json
import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from matplotlib import pyplot
from samples import EVERY_LOSS, blobs, iris, problem_with, separable_iris
from scipy.optimize import Bounds
from sklearn.model_selection import KFold, StratifiedKFold

import convexclf as cc

X, Y = blobs(90, 4)


@pytest.mark.parametrize("penalty", ["l2", "l1", "group_lasso"])
@pytest.mark.parametrize("loss", EVERY_LOSS)
def test_a_start_changes_nothing_but_the_time(loss, penalty):
    swept = cc.sweep(problem_with(loss, penalty=penalty), [0.3, 0.31, 3])
    for C, warm in zip(swept.values[1:], swept.solutions[1:], strict=True):
        cold = cc.solve(swept.problem.replace(C=C))
        assert warm.problem.C == C and abs(warm.objective - cold.objective) <= warm.gap + cold.gap


def test_a_start_may_be_far_off_but_must_have_the_shape():
    problem = cc.SoftMarginSVM(X, Y)
    flipped = cc.solve(cc.Logistic(100 * X[:50], 1 - Y[:50], 1, constraints=["x0 >= 1"]))
    assert cc.solve(problem, start=flipped).objective == pytest.approx(cc.solve(problem).objective, rel=1e-12)
    assert cc.solve(problem.replace(C=1.001), start=cc.solve(problem)).method == "pivots from the start"
    with pytest.raises(cc.InputError, match=r"start has weights of shape \(4,\)"):
        cc.solve(cc.SoftMarginSVM(X[:, :2], Y), start=flipped)
    with pytest.raises(cc.InputError, match="start"):
        cc.solve(problem, start=[0, 0, 0, 0])


@pytest.mark.parametrize("name", ["lambda", "alpha", "glmnet", "C"])
def test_each_fold_keeps_the_value_as_it_is_stated(name):
    weights = 1 + np.arange(90) % 3
    values = [0.001, 0.03, 1]
    swept = cc.sweep(cc.Logistic(X, Y, cc.Convention(name, 1), sample_weight=weights), values, cv=3)
    losses = np.zeros((3, 3))
    for k, (train, test) in enumerate(StratifiedKFold(3).split(X, Y)):
        for j, value in enumerate(values):
            fit = cc.solve(cc.Logistic(X[train], Y[train], cc.Convention(name, value), sample_weight=weights[train]))
            chances = fit.predict_proba(X[test])[np.arange(30), Y[test]]
            losses[k, j] = np.average(-np.log(chances), weights=weights[test])
    assert swept.held_out == pytest.approx(losses.mean(axis=0), rel=1e-9)
    assert swept.best is swept.solutions[losses.mean(axis=0).argmin()]
    assert swept.to_frame()[name].tolist() == values and swept.objectives[0] == swept.solutions[0].your_objective


def test_a_kernel_and_hard_rows_are_cross_validated():
    problem = cc.KernelSVM(X, Y, gamma=0.3)
    swept = cc.sweep(problem, [0.5, 5], cv=KFold(2))
    fits = [(cc.solve(cc.KernelSVM(X[a], Y[a], 5, gamma=0.3)), b) for a, b in KFold(2).split(X)]
    losses = [np.maximum(1 - (2 * Y[b] - 1) * fit.decision_function(X[b]), 0).mean() for fit, b in fits]
    assert swept.held_out[1] == pytest.approx(np.mean(losses)) and swept.weights is None
    assert cc.sweep(cc.SoftMarginSVM(X, Y, hard_rows=[89]), [1], cv=3).best.margins[89] >= 1 - 1e-12


@pytest.mark.parametrize(
    "constraint",
    ["norm2(w) <= 1", "0.5 >= norm1(x0, x1)", "x0 >= 2", "3 <= x1", "abs(x2 - 5) <= 1/2", "w <= 0.1", Bounds(ub=0.1)],
)
def test_the_prices_are_the_slopes_of_the_trade_off(constraint):
    swept = cc.sweep(cc.Logistic(X, Y, 1, constraints=["x3 <= 9", constraint]), over=1)
    slopes = np.diff(swept.objectives) / np.diff(swept.values)
    ends = np.sort([swept.prices[:-1], swept.prices[1:]], axis=0)
    assert len(slopes) == 20 and (ends[0] - 1e-9 <= slopes).all() and (slopes <= ends[1] + 1e-9).all()
    assert swept.prices[0] != 0 == swept.prices[-1]


def test_a_radius_starts_at_the_plain_problem_and_keeps_its_norm():
    swept = cc.sweep(cc.SoftMarginSVM(X, Y, robust_norm="inf"), over="robust")
    assert swept.objectives[0] == pytest.approx(cc.solve(cc.SoftMarginSVM(X, Y)).objective)
    assert (np.diff(swept.objectives) > -1e-9).all() and swept.solutions[1].problem.robust_norm == "inf"
    assert pickle.loads(pickle.dumps(swept)).to_dict() == json.loads(json.dumps(swept.to_dict()))


@pytest.mark.parametrize(
    "problem",
    [cc.Logistic(X, Y, 1, penalty="l1"), cc.Softmax(*iris(), cc.Convention("glmnet", 1), penalty="group_lasso")],
)
def test_the_usual_values_run_from_no_weight_to_many(problem):
    counts = cc.sweep(problem).to_frame()["nonzero"].to_numpy()
    assert counts[0] <= problem.scores_per_row and counts[2] > 0 and counts[-1] >= 4


def test_a_value_with_no_optimum_is_named_unless_it_was_not_asked_for():
    problem = cc.HardMarginSVM(*separable_iris())
    with pytest.raises(cc.NotSeparableError, match="at robust = 5, no hyperplane"):
        cc.sweep(problem, [0.1, 5], over="robust")
    assert 3 < len(cc.sweep(problem, over="robust").values) < 21


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"over": 2}, "over is 2 and the problem has 2 constraints"),
        ({"over": "radius"}, "over is 'radius'"),
        ({"over": 0, "values": [1]}, "has 2 bounds"),
        ({"over": 1, "values": [1]}, "has 0 bounds"),
        ({"values": []}, "one or more"),
        ({"values": [1, -1]}, "at C = -1, C is -1"),
        ({"cv": 1}, "cv does not split"),
        ({"cv": [(np.flatnonzero(Y), [0])]}, "no training row of class 0"),
    ],
)
def test_a_bad_sweep_is_refused_by_its_cause(options, words):
    with pytest.raises(cc.InputError, match=words):
        cc.sweep(cc.SoftMarginSVM(X, Y, constraints=["0 <= x0 <= 1", "x1 >= x2"]), **options)


def test_the_trade_off_is_drawn_with_its_prices_as_slopes():
    swept = cc.sweep(cc.SoftMarginSVM(X, Y, constraints=["norm2(w) <= 1"]), [0.2, 0.5], over=0, cv=2)
    trade_off, weights, held_out = cc.plot_path(swept)
    slopes = [np.divide(*np.diff(line.get_xydata(), axis=0)[0, ::-1]) for line in trade_off.lines[1:]]
    assert slopes == pytest.approx(swept.prices) and len(weights.lines) == 4
    assert held_out.lines[0].get_ydata() == pytest.approx(swept.held_out)
    pyplot.close("all")


@pytest.mark.parametrize(
    "flags",
    [
        ["--model", "logistic", "--penalty", "l1", "--cv", "3", "--plot", "path.png"],
        ["--model", "multiclass", "--C-min", "0.1", "--C-max", "1"],
        ["--over", "robust", "-C", "2", "--values", "0,1/10"],
        ["--over", "0", "--constraint", "norm1(w) <= 1", "--values", "1,2"],
        ["--kernel", "rbf", "--values", "1,2", "--plot", "path.png"],
        ["--model", "hard-margin", "--penalty", "l1", "--values", "1,2"],
    ],
    ids=" ".join,
)
def test_the_path_command_takes_every_problem(cli, flags):
    np.savetxt("d.csv", np.column_stack([X, Y]), delimiter=",")
    code, out, _ = cli("path", "d.csv", "--json", *flags)
    document = json.loads(out)
    assert code == 0 and len(document["values"]) == len(document["objectives"]) == (2 if "--values" in flags else 21)


@pytest.mark.parametrize(
    ("kind", "constraint"), [(cc.Logistic, "x0 <= 99"), (cc.Logistic, "norm2(w) <= 99"), (cc.Softmax, "abs(w) <= 99")]
)
def test_an_idle_constraint_leaves_the_standard_errors(kind, constraint):
    rows = np.column_stack([X + np.array([50, 0, 0, 0]), 2 * X[:, 1]])
    plain, idle = cc.solve(kind(rows, Y)), cc.solve(kind(rows, Y, constraints=[constraint]))
    assert idle.to_frame()["std_err"].tolist() == pytest.approx(
        plain.to_frame()["std_err"].tolist(), nan_ok=True
    ) and idle.aic == pytest.approx(plain.aic)
    assert "no constraint binds" in str(idle)


def test_standard_errors_are_those_of_the_fit_on_the_active_face():
    solution = cc.solve(cc.Logistic(X, Y, constraints=["x0 >= 3", "x1 = x2", "x3 <= 99"]))
    reduced = sm.GLM(
        Y, np.column_stack([X[:, 1] + X[:, 2], X[:, 3], np.ones(90)]), sm.families.Binomial(), offset=3 * X[:, 0]
    ).fit()
    assert solution.standard_errors == pytest.approx([0, *reduced.bse[[0, 0, 1, 2]]], rel=1e-6)
    assert solution.aic == pytest.approx(reduced.aic) and solution.degrees_of_freedom == 3
    assert "on the active face" in str(solution) and np.isnan(solution.to_frame()["p_value"].iloc[0])


def test_an_l1_ball_holds_its_zeros_as_known():
    solution = cc.solve(cc.Logistic(X, Y, constraints=["norm1(w) <= 1"]))
    assert not solution.w.all() and solution.degrees_of_freedom == np.count_nonzero(solution.w)
    assert (solution.standard_errors[:-1] == 0).tolist() == (solution.w == 0).tolist()


def test_usual_values_at_which_only_a_fold_has_no_optimum_are_left_out():
    swept = cc.sweep(cc.Logistic(*separable_iris()), over="robust", cv=3)
    assert len(swept.values) == len(swept.held_out) == len(swept.solutions) > 3
    assert [each.problem.robust for each in swept.solutions] == swept.values.tolist()
