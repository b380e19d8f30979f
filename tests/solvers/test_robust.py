"""Robust margins and norm penalties, through each call that a user makes next."""

import json

import numpy as np
import pytest
from matplotlib import pyplot
from samples import blobs, iris, relative, separable_iris
from scipy import sparse

import convexclf as cc

X, Y = blobs(90, 4, noise=0.5)
NORMS = {2: 2, 1: np.inf, "inf": 1}
TERMS = [
    {"robust": 0.2},
    {"robust": 0.1, "robust_norm": "inf"},
    {"penalty": "l2_norm"},
    {"penalty": "linf", "penalty_factor": [1, 2, 1, 0.5]},
    {"penalty": "group_lasso", "groups": [0, 0, 1, 2]},
    {"penalty": "none"},
    {"constraints": ["norm1(w) <= 1", "x1 >= 0.1"]},
    {"penalty": "l1", "constraints": ["norm2(w) <= 0.8", "norm_inf(x0, x3) <= 0.5"]},
]


@pytest.mark.parametrize("norm", NORMS)
def test_a_margin_is_the_worst_within_its_ball(norm):
    solution = cc.solve(cc.SoftMarginSVM(X, Y, robust=0.2, robust_norm=norm))
    plain = (2 * Y - 1) * solution.decision_function(X)
    assert solution.margins == pytest.approx(plain - 0.2 * np.linalg.norm(solution.w, NORMS[norm]))
    assert cc.verify(solution.problem, solution.w, solution.b).changed_predictions == 0


def test_a_robust_hard_margin_is_the_plain_one_lengthened():
    plain = cc.solve(cc.HardMarginSVM(*separable_iris()))
    robust = cc.solve(plain.problem.replace(robust=0.3))
    assert relative(robust.w, plain.w / (1 - 0.3 * np.linalg.norm(plain.w))) < 1e-10
    assert cc.support_vectors(robust).always.tolist() == cc.support_vectors(plain).always.tolist()


@pytest.mark.parametrize("intercept", ["free", "none"])
@pytest.mark.parametrize("norm", NORMS)
def test_balls_that_overlap_have_a_witness(norm, intercept):
    rows, labels = separable_iris()
    with pytest.raises(cc.NotSeparableError, match=r"once each may move by 1\.9") as refusal:
        cc.solve(cc.HardMarginSVM(rows, labels, robust=1.9, robust_norm=norm, intercept=intercept))
    weights = refusal.value.weights
    signed = weights * np.where(labels == labels.max(), 1, -1)
    assert weights.min() == 0 and np.linalg.norm(signed @ rows, float(norm)) <= 1.9 * weights.sum()
    assert intercept == "none" or signed.sum() == pytest.approx(0, abs=1e-12)


def test_balls_that_only_touch_have_one_too():
    rows, labels = [[0, 0], [0, 3], [2, 1], [5, 5]], [0, 0, 1, 1]
    assert cc.solve(cc.HardMarginSVM(rows, labels, robust=0.999)).w == pytest.approx([1000, 0], abs=1e-6)
    with pytest.raises(cc.NotSeparableError):
        cc.solve(cc.HardMarginSVM(rows, labels, robust=1))


def test_a_constraint_that_leaves_no_robust_margin_is_named():
    with pytest.raises(cc.InputError, match=r"meets norm1\(w\) <= 1.5 has a robust margin") as refusal:
        cc.solve(cc.HardMarginSVM([[-1], [1]], [0, 1], robust=0.5, constraints=["norm1(w) <= 1.5"]))
    assert refusal.value.multipliers["norm1(w) <= 1.5"] > 0


def test_a_robust_mle_exists_once_the_balls_overlap():
    with pytest.raises(cc.SeparationError, match=r"even once it is moved by 0\.1"):
        cc.solve(cc.Logistic(*separable_iris(), robust=0.1))
    solution = cc.solve(cc.Logistic(*separable_iris(), robust=1))
    assert solution.w.any() and solution.standard_errors is None and solution.aic is None


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_hard_rows_are_robust_too(loss):
    hard = [int(np.argmin(np.abs(X @ cc.solve(cc.SoftMarginSVM(X, Y)).w)))]
    solution = cc.solve(problem := cc.SoftMarginSVM(X, Y, loss=loss, robust=0.1, hard_rows=hard))
    assert solution.margins[hard] == pytest.approx(1, abs=1e-12)
    assert solution.objective == pytest.approx(cc.formulate(problem).program.solve("SCS", eps=1e-9), rel=1e-6)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"robust": -1}, "robust is -1"),
        ({"robust": np.nan}, "robust is nan"),
        ({"robust": 1, "robust_norm": 3}, "robust_norm is 3"),
        ({"robust": 1, "y": np.linspace(0, 1, 90)}, "robust needs labels"),
    ],
)
def test_a_bad_adversary_is_refused(options, words):
    with pytest.raises(cc.InputError, match=words):
        cc.Logistic(X, **{"y": Y} | options)


@pytest.mark.parametrize("options", TERMS, ids=str)
def test_many_rows_and_sparse_rows_give_one_optimum(options):
    rows, labels = blobs(12_000, 4)
    dense = cc.solve(cc.SoftMarginSVM(rows, labels, 0.1, **options))
    other = cc.solve(cc.SoftMarginSVM(sparse.csr_array(rows), labels, 0.1, **options))
    assert abs(dense.objective - other.objective) <= dense.gap + other.gap


@pytest.mark.parametrize("kind", [cc.SoftMarginSVM, cc.Logistic])
@pytest.mark.parametrize("options", TERMS, ids=str)
def test_descent_reaches_the_optimum(kind, options):
    comparison = cc.compare(kind(X, Y, 0.3, **options), epochs=300)
    for run in comparison.runs.values():  # With no penalty to pace them, stochastic steps end furthest off.
        assert -1e-12 < run.suboptimality[-1] < (3e-2 if options == {"penalty": "none"} else 5e-3)
    trace = cc.descend(comparison.problem, epochs=300)
    assert cc.verify(comparison.problem, trace.w, trace.b, tol=5e-3)


@pytest.mark.parametrize("options", TERMS, ids=str)
def test_its_own_gradient_is_right_and_the_plain_one_is_not(options):
    problem = cc.Logistic(X, Y, 0.3, **options)
    assert cc.check_gradient(problem, problem.gradient).outcome != "wrong"
    if "constraints" not in options:
        assert not cc.check_gradient(problem, cc.Logistic(X, Y, 0.3).gradient)


@pytest.mark.parametrize("options", TERMS, ids=str)
def test_only_support_vectors_matter(options):
    solution = cc.solve(cc.SoftMarginSVM(X, Y, 0.3, **options))
    support = cc.support_vectors(solution)
    assert support.always.tolist() == np.flatnonzero(solution.alpha > 1e-9).tolist()
    without = cc.solve(solution.problem.replace(sample_weight=support.role != "never"))
    assert without.objective == pytest.approx(solution.objective, rel=1e-9)
    primal, dual = (line.mathematics.split(" = ")[-1] for line in cc.explain(solution).sections[4].lines[-3:-1])
    assert primal == dual


def test_a_kink_leaves_no_role_claimed_that_other_duals_would_change():
    """Either row of each class can carry its weight, since the penalty takes up any pull on the second feature."""
    rows, labels = [[-1, 0], [-1, 0.1], [1, 0], [1, 0.3]], [0, 0, 1, 1]
    for options in ({"penalty": "group_lasso"}, {"robust": 0.5, "robust_norm": "inf"}):
        support = cc.support_vectors(cc.solve(cc.HardMarginSVM(rows, labels, **options)))
        assert set(support.role) <= {"sometimes", "undecided"}


@pytest.mark.parametrize("options", TERMS, ids=str)
def test_the_estimators_and_a_saved_model_hold_the_same_fit(options, tmp_path):
    solution = cc.solve(cc.SoftMarginSVM(X, Y, **options))
    assert cc.SVMClassifier(**options).fit(X, Y).solution_.objective == solution.objective
    assert cc.verify_estimator(cc.LogisticClassifier(**options).fit(X, Y), X, Y)
    cc.save_model(solution, tmp_path / "model.json")
    model = cc.load_model(tmp_path / "model.json")
    assert model.predict(X).tolist() == solution.predict(X).tolist()
    assert all(model.problem[name] == value for name, value in options.items() if name != "constraints")


def test_an_estimator_is_robust_in_pairs_and_not_jointly():
    assert cc.SVMClassifier(robust=0.1).fit(*iris()).score(*iris()) > 0.9
    with pytest.raises(cc.InputError, match="robust takes two classes"):
        cc.LogisticClassifier(robust=0.1).fit(*iris())
    with pytest.raises(cc.InputError, match="a kernel takes only"):
        cc.SVMClassifier(kernel="rbf", robust=0.1).fit(X, Y)


def test_the_command_line_takes_each_term(cli):
    np.savetxt("d.csv", np.column_stack([X, Y]), delimiter=",", header="p,q,r,s,label", comments="")
    flags = ["--penalty", "group_lasso", "--group", "p=1", "--group", "q=1", "--robust", "1/10", "--robust-norm", "inf"]
    code, out, _ = cli("solve", "d.csv", "--json", *flags)
    problem = cc.SoftMarginSVM(X, Y, penalty="group_lasso", groups=[0, 0, 1, 2], robust=0.1, robust_norm="inf")
    assert code == 0 and json.loads(out)["objective"] == pytest.approx(cc.solve(problem).objective)
    assert "takes no --robust" in cli("solve", "d.csv", "--model", "softmax", "--robust", "1")[2]
    assert cli("support", "d.csv", "--model", "hard-margin", "--robust", "1")[0] == 3


@pytest.mark.parametrize("norm", NORMS)
def test_the_picture_has_each_rows_ball(norm):
    solution = cc.solve(cc.SoftMarginSVM(X[:, :2], Y, robust=0.1, robust_norm=norm))
    balls = next(each for each in cc.plot_support(solution).collections if type(each).__name__ == "PolyCollection")
    nearest = X[np.argmin(np.abs(solution.margins - 1)), :2]
    assert len(balls.get_paths()) == 90
    assert np.linalg.norm(balls.get_paths()[0].vertices - nearest, float(norm), axis=1) == pytest.approx(0.1)
    pyplot.close("all")
