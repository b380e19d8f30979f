"""Every loss with every other term and intercept, against the objective written out afresh in cvxpy."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from samples import EVERY_LOSS, clusters, iris, problem_with, relative, separable_iris
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint

import convexclf as cc
from convexclf.budget import Budget
from convexclf.problems.candidate import Candidate
from convexclf.problems.penalties import INTERCEPTS, PENALTIES
from convexclf.rows import threads
from convexclf.solvers.driver import first_certified
from convexclf.solvers.lagrangian.route import AugmentedLagrangian
from convexclf.solvers.referee import Referee
from convexclf.solvers.registry import always
from convexclf.solvers.route import Request

FACTORS = np.array([0.5, 3, 1, 2])
OPTIONS = {name: {"penalty": name} for name in PENALTIES} | {
    "factors": {"penalty_factor": FACTORS},
    "elastic net with factors": {"penalty": "elastic_net", "l1_ratio": 0.8, "penalty_factor": FACTORS},
    "groups with factors": {"penalty": "group_lasso", "groups": ["a", "b", "a", "a"], "penalty_factor": FACTORS},
}
MORE_CLASSES = ["cross_entropy", "smoothed labels", "weston_watkins", "crammer_singer"]
ORDERS = {"norm1": 1, "norm2": 2, "norm_inf": "inf"}


def crossed(losses, penalties):
    """Less the penalties that take only two classes."""
    is_binary = {"l2_norm", "linf", "none"}.__contains__
    return [(loss, name) for loss in losses for name in penalties if not (loss in MORE_CLASSES and is_binary(name))]


def stated_penalty(problem, w):
    f = np.ones(4) if problem.penalty_factor is None else problem.penalty_factor
    if problem.penalty == "group_lasso":
        groups = [np.flatnonzero(problem.groups == label) for label in set(problem.groups)]
        return sum(np.sqrt(len(each)) * cp.norm((w @ np.diag(f))[:, each], "fro") for each in groups)
    if problem.penalty in ("l2_norm", "linf"):
        return cp.norm(cp.multiply(f, w[0]), 2 if problem.penalty == "l2_norm" else "inf")
    r = {"l2": 0, "l1": 1}.get(problem.penalty, problem.l1_ratio)
    return 0 if r is None else cp.sum((r * cp.abs(w) + (1 - r) * cp.square(w) / 2) @ f)


def reference(problem, constrain=lambda w: []):
    """The optimum, by the manual's formulas."""
    data, K = problem.data, len(problem.classes)
    w, b = cp.Variable((problem.scores_per_row, 4)), cp.Variable((1, problem.scores_per_row))
    z = problem.X @ w.T + np.ones((len(data.codes), 1)) @ b
    labels = np.eye(K)[data.codes]
    harm = cp.Variable()
    limits = [harm >= (problem.robust or 0) * cp.norm(w[0], {1: "inf", "inf": 1}.get(problem.robust_norm, 2))]
    if problem.robust:
        z = z - harm * (2.0 * data.codes[:, None] - 1)
    if problem.is_binary:
        z = cp.hstack([0 * z, z if data.offset is None else z + data.offset[:, None]])
    behind = z - cp.sum(cp.multiply(labels, z), axis=1, keepdims=True) @ np.ones((1, K))
    slack = cp.multiply(1 - labels, cp.pos(1 + behind))
    losses = {
        "squared_hinge": cp.sum(cp.square(slack), axis=1),
        "modified_huber": cp.sum(cp.huber(slack, 2), axis=1),
        "crammer_singer": cp.max(slack, axis=1),
    }.get(problem.loss, cp.sum(slack, axis=1))
    if problem.loss_function.is_likelihood:
        targets = labels if data.targets is None else data.targets
        losses = cp.log_sum_exp(z, axis=1) - cp.sum(cp.multiply(targets, z), axis=1)
    objective = stated_penalty(problem, w)
    objective += cp.sum_squares(b) / 2 * (problem.intercept == "penalized")
    constraints = limits + constrain(w) + [b == 0] * (problem.intercept == "none")
    if problem.is_hard:
        constraints.append(cp.multiply(1 - labels, 1 + behind) <= 0)
    else:
        objective += (problem.C or 1) * cp.sum(losses)
    return cp.Problem(cp.Minimize(objective), constraints).solve("CLARABEL")


def by_multipliers(problem):
    with np.errstate(all="ignore"):
        return first_certified(Request(Referee(problem)), [(AugmentedLagrangian(), always)], Budget.of(problem))


def check(problem, optimum):
    solution = cc.solve(problem)
    assert solution.objective == pytest.approx(optimum, rel=1e-6)
    assert problem.objective(solution.w, solution.b) == pytest.approx(solution.objective, rel=1e-12)
    assert cc.verify(problem, solution.w, solution.b, tol=1e-9, solution=solution)
    report = cc.kkt_report(solution)
    assert max(report.stationarity, report.complementary_slackness, report.primal_feasibility) < 1e-8
    if AugmentedLagrangian().applies(Request(Referee(problem))):
        other = by_multipliers(problem)
        assert abs(other.objective - solution.objective) <= other.gap + solution.gap

    referee = Referee(problem)
    corrupted = solution.w.copy()
    corrupted.flat[-1] += 0.01
    ruling = referee.judge(replace(solution.candidate, w=corrupted))
    assert referee.solution(ruling, "") is None
    assert not ruling.certificate.objective - ruling.certificate.gap > solution.objective + solution.gap
    assert not cc.verify(problem, corrupted, solution.b, tol=1e-8, solution=solution)
    return solution


@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize(("loss", "penalty"), crossed(EVERY_LOSS, OPTIONS))
def test_every_loss_penalty_and_intercept(loss, penalty, intercept):
    problem = problem_with(loss, 0.2, intercept=intercept, **OPTIONS[penalty])
    solution = check(problem, reference(problem))
    assert not ((solution.w != 0) & (np.abs(solution.w) < 1e-9)).any()


@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize(("loss", "penalty"), crossed(["hinge", "weston_watkins"], sorted(set(OPTIONS) - {"none"})))
def test_every_hard_margin(loss, penalty, intercept):
    options = OPTIONS[penalty] | {"intercept": intercept}
    if loss == "hinge":
        problem = cc.HardMarginSVM(*separable_iris(), **options)
    else:
        problem = cc.MulticlassSVM(*clusters(60, 4, 3, spacing=9), None, **options)
    assert check(problem, reference(problem)).margins.min() >= 1 - 1e-12


@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize(("loss", "penalty"), crossed(EVERY_LOSS, PENALTIES))
def test_every_loss_takes_a_factor_of_zero(loss, penalty, intercept):
    problem = problem_with(loss, 0.02, intercept=intercept, penalty=penalty, penalty_factor=[1, 0, 1, 2])
    solution = check(problem, reference(problem))
    assert np.all(solution.w[..., 1]) and solution.w_error == np.inf
    assert problem.is_binary or solution.w[:, 1].sum() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("norm", ORDERS)
@pytest.mark.parametrize("penalty", ["l2", "l1", "linf", "none"])
@pytest.mark.parametrize("loss", [loss for loss in EVERY_LOSS if loss not in MORE_CLASSES])
def test_every_ball_and_its_price(loss, penalty, norm):
    problem = problem_with(loss, penalty=penalty, constraints=[f"{norm}(w) <= 0.4"])
    solution = check(problem, reference(problem, lambda w: [cp.norm(w[0], ORDERS[norm]) <= 0.4]))
    wider = cc.solve(problem.replace(constraints=[f"{norm}(w) <= 0.4000001"]), start=solution)
    assert solution.shadow_prices[0][0] == pytest.approx(1e7 * (wider.objective - solution.objective), rel=1e-4)


@pytest.mark.parametrize("norm", [2, 1, "inf"])
@pytest.mark.parametrize("penalty", ["l2", "l1", "group_lasso", "none"])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "modified_huber", "logistic", "offset"])
def test_every_robust_margin(loss, penalty, norm):
    problem = problem_with(loss, 0.5, penalty=penalty, robust=0.2, robust_norm=norm)
    solution = check(problem, reference(problem))
    assert not ((solution.w != 0) & (np.abs(solution.w) < 1e-9)).any()
    unaware = cc.solve(problem.replace(robust=None))
    assert not Referee(problem).passes(Referee(problem).judge(unaware.candidate).certificate)


@pytest.mark.parametrize("norm", [2, 1, "inf"])
@pytest.mark.parametrize("penalty", ["l2", "l1", "linf"])
def test_every_robust_hard_margin(penalty, norm):
    problem = cc.HardMarginSVM(*separable_iris(), penalty=penalty, robust=0.1, robust_norm=norm)
    assert check(problem, reference(problem)).margins.min() >= 1 - 1e-12


@pytest.mark.parametrize(("loss", "penalty"), crossed(MORE_CLASSES, PENALTIES))
def test_constraints_on_the_classes_weights(loss, penalty):
    problem = problem_with(loss, penalty=penalty, constraints=["x0 >= 0.1", "x1[2] - x2[0] = 0.5"])
    solution = check(problem, reference(problem, lambda w: [w[:, 0] >= 0.1, w[2, 1] - w[0, 2] == 0.5]))
    assert solution.w[:, 0].min() == 0.1
    low, high = solution.shadow_price_range[1][0]
    moved = cc.solve(problem.replace(constraints=["x0 >= 0.1", "x1[2] - x2[0] = 0.500001"]))
    assert (
        low
        <= solution.shadow_prices[1][0]
        <= high
        == pytest.approx(1e6 * (moved.objective - solution.objective), abs=1e-3)
    )


def test_a_softmax_mle_is_constrained_against_its_first_class():
    X, y = clusters(150, 4, 3)
    problem = cc.Softmax(X, y, constraints=[Bounds(-0.3, 0.3)])
    solution = check(problem, reference(problem, lambda w: [w[0] == 0, cp.abs(w) <= 0.3]))
    assert not solution.w[0].any() and np.abs(solution.w).max() == 0.3
    assert cc.verify(problem, solution.w + 5, solution.b + 1, solution=solution)
    shifted = Candidate(solution.w + 1e-300, solution.b, None, solution.multipliers)
    assert Referee(problem).certify(shifted, True).gap == np.inf
    with pytest.raises(cc.InputError, match=r"x0\[0\] >= 1.*first class"):
        cc.solve(cc.Softmax(X, y, constraints=["x0 >= 1"]))


def test_constraints_bound_a_separated_softmax_or_fail_to():
    assert np.abs(cc.solve(cc.Softmax(*iris(), constraints=[Bounds(-2, 2)])).w).max() == 2
    with pytest.raises(cc.SeparationError):
        cc.solve(cc.Softmax(*iris(), constraints=["x0 = 0"]))


def test_a_constraint_may_be_given_for_one_class_or_for_all():
    upper = np.array([0.2, 9, 9, 9])
    forms = [["x0 <= 0.2"], Bounds(ub=upper), Bounds(ub=np.tile(upper, (3, 1))), Bounds(ub=np.tile(upper, 3))]
    forms += [LinearConstraint(np.eye(1, 4), ub=0.2), LinearConstraint(np.eye(12)[::4], ub=0.2)]
    first, *others = (cc.solve(cc.Softmax(*iris(), 1, constraints=form)) for form in forms)
    assert first.w[:, 0].max() == 0.2 and max(relative(other.w, first.w) for other in others) < 1e-9
    with pytest.raises(cc.InputError, match="4 features, or 3 × 4"):
        cc.Softmax(*iris(), 1, constraints=Bounds(np.zeros(5), 1))
    with pytest.raises(cc.InputError, match="x0 has no penalty"):
        cc.Softmax(*iris(), 1, penalty_factor={"x0": 0}, constraints=["x0 >= 0"])


@pytest.mark.parametrize("loss", ["weston_watkins", "crammer_singer"])
def test_weights_repeat_rows_and_sparse_rows_change_nothing(loss):
    X, y = clusters(90, 4, 3)
    counts = np.arange(90) % 4
    weighted = cc.solve(cc.MulticlassSVM(sparse.csr_array(X), y, sample_weight=counts, loss=loss))
    repeated = cc.solve(cc.MulticlassSVM(X.repeat(counts, axis=0), y.repeat(counts), loss=loss))
    assert relative(weighted.w, repeated.w) < 1e-10 and not weighted.alpha[counts == 0].any()


@pytest.mark.parametrize("loss", ["weston_watkins", "crammer_singer"])
def test_two_classes_are_the_binary_svm_at_twice_the_C(loss):
    X, y = clusters(90, 4, 2)
    both = cc.solve(cc.MulticlassSVM(X, y, 0.5, loss=loss))
    binary = cc.solve(cc.SoftMarginSVM(X, y, 1.0))
    assert relative(both.w[1] - both.w[0], binary.w) < 1e-10 and both.objective == pytest.approx(binary.objective / 2)
    assert both.b.sum() == pytest.approx(0, abs=1e-12) and both.b_interval is None


@pytest.mark.parametrize("options", [{}, {"robust": 0.1}, {"constraints": ["norm2(w) <= 0.5"]}, {"penalty": "l2_norm"}])
def test_rows_that_are_taken_in_runs_give_the_same_optimum(options, monkeypatch):
    problem = cc.SoftMarginSVM(*clusters(400, 3, 2), sample_weight=np.arange(400) != 50, **options)
    whole = cc.solve(problem)
    monkeypatch.setattr(threads, "RUN", 16)
    assert cc.solve(problem.replace()).objective == pytest.approx(whole.objective, rel=1e-9)


def test_equal_rows_do_not_get_opposite_roles_from_multipliers_that_were_not_polished():
    rows = [[0, 0, 0], [1, 1, 0], [1, 1, 0], [0, 1, 0], [1, 1, 0], [1, 1, 1]]
    support = cc.support_vectors(cc.solve(cc.SoftMarginSVM(rows, [0, 1, 0, 1, 1, 1], penalty="l2_norm")))
    assert set(support.role[[1, 4]]) <= {"sometimes", "undecided"}


def test_groups_by_name_give_each_feature_one_label():
    with pytest.raises(cc.InputError, match="groups maps a feature to a list"):
        cc.SoftMarginSVM(*iris(), penalty="group_lasso", groups={"x0": ["x0", "x1"]})


def test_replace_keeps_what_it_is_not_told_to_change():
    problem = cc.MulticlassSVM(*iris(), None, loss="crammer_singer", penalty="elastic_net", l1_ratio=0.3)
    assert problem.replace(intercept="none").is_hard and problem.replace(C=2).l1_ratio == 0.3
    assert problem.replace(C=2).loss == "crammer_singer" and problem.replace(penalty="l2").l1_ratio is None
    assert not problem.same_as(problem.replace(penalty_factor=[1, 1, 1, 2]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"penalty": "elastic_net", "l1_ratio": 1.5}, "l1_ratio is 1.5"),
        ({"penalty": "elastic_net", "l1_ratio": np.nan}, "l1_ratio is nan"),
        ({"l1_ratio": 0.5}, "l1_ratio is given"),
        ({"penalty_factor": [1, 1, 1]}, r"penalty_factor has shape \(3,\)"),
        ({"penalty_factor": [1, -1, 1, 1]}, "penalty_factor is -1 for feature x1"),
        ({"penalty_factor": [1, 1, np.inf, 1]}, "penalty_factor is inf for feature x2"),
        ({"penalty_factor": {"age": 2}}, "penalty_factor names 'age'"),
        ({"penalty": "group_lasso", "groups": [0, 1, 1]}, r"groups has shape \(3,\) and X has 4 features"),
        ({"penalty": "group_lasso", "groups": [0, 1, 1, np.nan]}, "none missing"),
        ({"penalty": "group_lasso", "groups": {"age": 0}}, "groups names 'age'"),
        ({"groups": [0, 0, 1, 1]}, "groups is given"),
    ],
)
@pytest.mark.parametrize("loss", ["hinge", "logistic", "cross_entropy", "weston_watkins"])
def test_a_bad_penalty_is_refused_by_name(loss, options, words):
    with pytest.raises(cc.InputError, match=words):
        problem_with(loss, **options)


def test_some_penalties_take_two_classes_and_an_mle_no_factor():
    with pytest.raises(cc.InputError, match='"linf" takes two classes'):
        problem_with("weston_watkins", penalty="linf")
    with pytest.raises(cc.InputError, match="nothing to minimise"):
        cc.HardMarginSVM(*separable_iris(), penalty="none")
    with pytest.raises(cc.InputError, match="penalty_factor needs a C"):
        problem_with("logistic", None, penalty_factor=FACTORS)


def test_three_classes_are_pointed_to_the_problem_that_takes_them():
    with pytest.raises(cc.InputError, match="MulticlassSVM"):
        cc.SoftMarginSVM(*iris())
    with pytest.raises(cc.InputError, match="Softmax"):
        cc.Logistic(*iris())


def test_factors_follow_columns_that_are_named_by_numbers():
    frame = pd.DataFrame(iris()[0][:, :3], columns=[2, 0, 1])
    assert cc.Softmax(frame, iris()[1], 1, penalty_factor=pd.Series([5, 6, 7])).penalty_factor.tolist() == [7, 5, 6]
