"""The answer is about the problem that was stated, at the numbers that are returned."""

from fractions import Fraction

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from samples import BOOK, blobs, overlapping_iris
from sklearn.datasets import make_moons
from sklearn.metrics.pairwise import rbf_kernel

import convexclf as cc
from convexclf.errors import Stuck
from convexclf.formulations import registry
from convexclf.solvers.cvxpy_program import custom


@pytest.mark.parametrize(("delay", "unit"), [(1e-6, 1), (2.4e-7, 1), (1e-6, 1000)])
def test_an_effect_of_a_few_last_bits_is_not_called_collinear(delay, unit):
    random = np.random.default_rng(5)
    is_late = random.integers(0, 2, 200)
    y = random.random(200) < np.where(is_late, 0.62, 0.38)
    start = 1.7e9 + random.uniform(0, 1e6, 200)
    with pytest.raises(cc.UncertifiedError, match="more than rounding"):
        cc.solve(cc.Logistic(np.column_stack([start, unit * (start + is_late * delay)]), y))


MOONS = make_moons(200, noise=0.15, random_state=0)
KERNEL = rbf_kernel(MOONS[0], gamma=1)


@pytest.mark.parametrize("K", [KERNEL.astype(np.float32), KERNEL.round(6)], ids=["float32", "six decimals"])
def test_a_rounded_kernel_is_solved_as_it_was_given(K):
    signs = 2 * MOONS[1] - 1
    solution = cc.solve(cc.KernelSVM(K, MOONS[1], 10, "precomputed"))
    beta, margins = solution.alpha * signs, signs * solution.decision_function(K)
    assert solution.problem.shift > 0 and margins == pytest.approx(solution.margins, abs=1e-12)
    assert beta @ K @ beta / 2 + 10 * np.maximum(1 - margins, 0).sum() == pytest.approx(solution.objective, rel=1e-12)
    assert solution.objective == pytest.approx(cc.solve(cc.KernelSVM(*MOONS, 10, gamma=1)).objective, rel=1e-4)


def test_a_kernel_of_three_decimals_is_refused():
    with pytest.raises(cc.UncertifiedError, match="too coarse"):
        cc.solve(cc.KernelSVM(KERNEL.round(3), MOONS[1], 10, "precomputed"))


@pytest.mark.parametrize(("C", "distance"), [(1.0, 30), (1e6, 3), (None, 3)])
@pytest.mark.parametrize("seed", range(4))
def test_a_kernels_gap_covers_the_exact_objective_of_the_returned_numbers(seed, C, distance):
    X = np.random.default_rng(seed).normal(size=(12, 2))
    y = np.where(X[:, 0] > np.median(X[:, 0]), 1, -1)
    solution = cc.solve(cc.KernelSVM(X + distance, y, C, "poly", gamma=1, degree=2))
    exact = np.frompyfunc(Fraction, 1, 1)
    rows, beta = exact(X + distance), exact(solution.alpha * y)
    scores = (rows.dot(rows.T) ** 2).dot(beta)
    slack = sum(max(0, 1 - int(sign) * (score + Fraction(solution.b))) for sign, score in zip(y, scores, strict=True))
    assert C is not None or slack == 0
    assert abs(beta.dot(scores) / 2 + Fraction(C or 0) * slack - Fraction(solution.objective)) <= solution.gap


def test_zeros_are_zeros():
    assert cc.solve(cc.SoftMarginSVM(*BOOK, 0.1)).w[0] == cc.solve(cc.HardMarginSVM(*BOOK)).w[0] == 0
    random = np.random.default_rng(0)
    for _ in range(30):
        half, y = random.integers(-3, 4, (6, 2)), [0, 1] * 3
        mirrored = np.vstack([np.column_stack([half, np.full(6, side)]) for side in (1, -1)])
        solution = cc.solve(cc.SoftMarginSVM(mirrored, y * 2))
        numbers = np.abs([*solution.w, solution.b, *solution.alpha])
        assert solution.w[2] == 0 and not ((numbers > 0) & (numbers < 1e-14)).any()


def test_a_tiny_weight_that_is_real_stays():
    X, y = blobs(60, 2)
    solution = cc.solve(cc.SoftMarginSVM(X * [1, 1e-20], y))
    assert solution.w[1] == pytest.approx((solution.alpha * (2 * y - 1)) @ X[:, 1] * 1e-20, abs=0) != 0


def test_below_the_least_nu_no_c_is_invented():
    X, y = overlapping_iris()
    problem = cc.SoftMarginSVM(X[:, :2], y)
    least = cc.solve(problem.replace(C=1e6)).alpha.sum() / (1e6 * 100)
    for share in np.linspace(0.05, 0.99, 20):
        stated = cc.formulate(problem, "nu", parameter=share * least)
        stated.program.solve(solver="CLARABEL")
        with pytest.raises(cc.InputError, match="no C"):
            stated.equivalent_C()


@pytest.mark.parametrize("constant", [1.0, 0.1])
def test_a_constant_column_leaves_the_intercept_its_standard_error(constant):
    data = sm.datasets.spector.load_pandas()
    solution = cc.solve(cc.Logistic(data.exog.assign(const=constant), data.endog))
    table = solution.to_frame()
    assert table.loc["intercept", ["coef", "std_err"]].tolist() == pytest.approx([-13.021347, 4.931324])
    assert table.coef["const"] == 0 and np.isnan(table.std_err["const"]) and solution.collinear == ("const",)


@pytest.mark.parametrize(
    ("constraints", "collinear"),
    [
        (["x0 + x1 + x2 = 0"], ()),
        (["x0 = 0"], ()),
        (["x0 >= 0", "x0 <= 0"], ()),
        (["b = 0"], ()),
        (["x0 >= 0"], ("x0", "x1", "x2")),
        (["x0 - x1 = 0"], ("x0", "x1", "x2")),
    ],
)
def test_a_constraint_can_identify_an_mle(constraints, collinear):
    X = np.column_stack([np.eye(3)[np.arange(90) % 3], blobs(90, 1)[0]])
    y = np.random.default_rng(1).random(90) < 0.4
    solution = cc.solve(cc.Logistic(X, y, constraints=constraints))
    assert solution.collinear == collinear and ("not unique" in str(solution)) == bool(collinear)


@pytest.mark.parametrize(("constraint", "count"), [("x0 = 0", 0), ("x0[1] = 0", 3)])
def test_with_more_classes_it_must_identify_each(constraint, count):
    X = np.eye(3)[np.arange(90) % 3]
    y = np.random.default_rng(1).integers(3, size=90)
    assert len(cc.solve(cc.Softmax(X, y, constraints=[constraint])).collinear) == count


@pytest.mark.parametrize("kind", [cc.LogisticClassifier, cc.SVMClassifier])
def test_the_estimators_make_indicators_of_categories(kind):
    X = pd.DataFrame({"site": pd.Categorical([1, 2, 3] * 20), "dose": blobs(60, 1)[0][:, 0]})
    y = (X.site == 2).to_numpy()
    model = kind().fit(X, y)
    assert model.score(X, y) == 1 and model.features_ == ("site=2", "site=3", "dose")
    assert cc.verify_estimator(model, X, y) and cc.verify(model.solution_.problem, model)
    with pytest.raises(cc.InputError, match="category columns"):
        model.predict(X.to_numpy())
    assert kind().fit(X[X.site != 3], y[X.site != 3]).predict(X).shape == (60,)
    assert model.fit(X.astype(float), y).coef_.shape == (1, 2)


@pytest.mark.parametrize("loss", ["crammer_singer", "weston_watkins"])
def test_multi_class_holds_on_two_classes(loss):
    X, y = overlapping_iris()
    model = cc.SVMClassifier(C=0.05, multi_class=loss).fit(X, y)
    binary = cc.solve(cc.SoftMarginSVM(X, y, 0.1))
    assert model.coef_[1] - model.coef_[0] == pytest.approx(binary.w) and model.decision_function(X).shape == (100,)
    assert cc.verify_estimator(model, X, y, tol=1e-9) and cc.verify(model.solution_.problem, model)


DOSES = np.arange(8.0)[:, None], np.repeat([0.25, 0.5], 4)


def test_two_numbers_may_be_classes_or_probabilities(cli):
    X, y = DOSES
    for call in (cc.Logistic, cc.LogisticClassifier().fit):
        with pytest.raises(cc.InputError, match=r"0\.25 and 0\.5.*category.*two columns"):
            call(X, y)
    model = cc.LogisticClassifier().fit(X, pd.Categorical(y))
    assert np.array_equal(model.predict(X), y) and model.score(X, y) == 1
    with pytest.raises(ValueError, match="not a number"):
        model.score(X, ["low"] * 8)
    assert cc.solve(cc.Logistic(X, y, 1.0, positive=0.5)).classes.tolist() == [0.25, 0.5]
    as_rates = cc.solve(cc.Logistic(X, np.column_stack([1 - y, y])))
    assert as_rates.predict_proba(X)[:, 1].mean() == pytest.approx(0.375)
    assert cc.solve(cc.Logistic(X, y, sample_weight=np.full(8, 4))).w == pytest.approx(as_rates.w)
    assert cc.solve(cc.Logistic(X, np.repeat([0.1, 0.9], 4))).classes.tolist() == [0, 1]
    pd.DataFrame({"x": X[:, 0], "y": y}).to_csv("doses.csv", index=False)
    command = ["solve", "doses.csv", "--model", "logistic", "-C", 1]
    assert [cli(*command, *flags)[0] for flags in ([], ["--categorical", "y"], ["--probabilities", "y"])] == [2, 0, 0]


def test_aic_on_whole_counts_is_that_of_the_binomial():
    trials, counts, x = np.array([100, 80, 120, 60]), np.array([9, 12, 30, 24]), np.arange(1.0, 5)[:, None]
    right = sm.GLM(np.column_stack([counts, trials - counts]), sm.add_constant(x), family=sm.families.Binomial()).fit()
    solution = cc.solve(cc.Logistic(x, counts / trials, sample_weight=trials))
    assert (solution.aic, solution.log_likelihood) == pytest.approx((right.aic, right.llf))


def register_hinge(monkeypatch, margin=1):
    def by_hand(parts, parameter):
        margins = cp.multiply(parts.problem.signs, parts.X @ parts.w + parts.b)
        return cc.Formulation.of(parts, cp.Minimize(parts.penalty + parts.s @ cp.pos(margin - margins)))

    monkeypatch.setattr(registry, "FORMULATIONS", dict(registry.FORMULATIONS))
    cc.register_formulation("by hand", by_hand, applies=lambda problem: True)


@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_highs_solves_the_program_that_was_written(monkeypatch, penalty):
    register_hinge(monkeypatch)
    problem = cc.SoftMarginSVM(*blobs(120, 4, share=0.2), penalty=penalty)
    assert cc.solve(problem, "by hand", solver="HIGHS").objective == pytest.approx(cc.solve(problem).objective)


def test_a_solver_that_fails_at_tight_tolerances_can_confirm_a_program_but_not_accuse_one(monkeypatch):
    def loose_only(*arguments, tight, **options):
        if tight:
            raise Stuck("HIGHS failed")
        return solve_program(*arguments, tight=tight, **options)

    solve_program = custom.solve_program
    monkeypatch.setattr(custom, "solve_program", loose_only)
    problem = cc.SoftMarginSVM(*blobs(120, 4, share=0.2))
    register_hinge(monkeypatch)
    assert cc.solve(problem, "by hand", solver="HIGHS").objective == pytest.approx(cc.solve(problem).objective)
    del registry.FORMULATIONS["by hand"]
    register_hinge(monkeypatch, margin=2)
    with pytest.raises(cc.UncertifiedError, match="usual tolerances"):
        cc.solve(problem, "by hand", solver="HIGHS")


def test_a_round_trip_through_other_units_stays_collinear():
    for seed in range(30):
        X, y = blobs(100, 2, noise=3, seed=seed)
        angles = 40 + 10 * X[:, 0]
        assert cc.solve(cc.Logistic(np.column_stack([angles, np.degrees(np.radians(angles)), X[:, 1]]), y)).collinear
