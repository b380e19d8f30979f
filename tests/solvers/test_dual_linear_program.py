"""The interior-point method and its crossover alone, against HiGHS on the same program."""

from functools import partial

import numpy as np
import pytest
import workloads
from scipy import sparse

import convexclf as cc
from convexclf.budget import Budget
from convexclf.certify.rank import is_in_a_dependence
from convexclf.errors import Stuck
from convexclf.solvers.equations import factor
from convexclf.solvers.linear_program import blocks, crossover, guess, interior_point, normal_equations, route, tableau
from convexclf.solvers.linear_program.dual import Dual


def words(ones=False):
    X, y = workloads.text(300, 900, words=20)
    return (sparse.csr_array(1.0 * (X > 0)) if ones else X), y


def twice():
    X, y = words(ones=True)
    X = sparse.hstack([X, X[:, :200]], format="csr")
    return sparse.vstack([X, X[:80]], format="csr"), np.append(y, y[:80])


PROBLEMS = {
    "text": lambda: cc.SoftMarginSVM(*words(), 3, penalty="l1"),
    "counts, which tie": lambda: cc.SoftMarginSVM(*words(ones=True), 1, penalty="l1"),
    "repeated rows and columns": lambda: cc.SoftMarginSVM(*twice(), 1, penalty="l1"),
    "bounds": lambda: cc.SoftMarginSVM(*words(), 3, penalty="l1", constraints=["w >= 0"]),
    "bounds that lift the limits": lambda: cc.SoftMarginSVM(*words(), 300, penalty="l1", constraints=["-1 <= w <= 1"]),
    "no weight": lambda: cc.SoftMarginSVM(words()[0], np.arange(300) % 30 == 0, 1, penalty="l1"),
    "an equality": lambda: cc.SoftMarginSVM(*words(), 3, penalty="l1", constraints=["x1 - x2 = 1"]),
    "no intercept": lambda: cc.SoftMarginSVM(*words(), 3, penalty="l1", intercept="none"),
    "shared slack": lambda: cc.MulticlassSVM(
        *workloads.with_classes(words()[0], 3), 3, loss="crammer_singer", penalty="l1"
    ),
}


def assert_agrees_with_highs(problem):
    program = Dual(problem, problem.cost)
    with np.errstate(all="ignore"):
        ours, theirs = (solve(program, Budget.of(problem)) for solve in (route._by_interior_points, route._by_highs))
    assert problem.objective(ours.w, ours.b) == pytest.approx(problem.objective(theirs.w, theirs.b), rel=1e-11)
    assert ours.alpha.sum() == pytest.approx(theirs.alpha.sum(), rel=1e-10)
    assert ours.w.any() == theirs.w.any()
    return ours


@pytest.mark.parametrize("name", PROBLEMS)
def test_it_ends_at_the_optimum(name):
    w = assert_agrees_with_highs(PROBLEMS[name]()).w
    assert np.abs(w[w != 0]).min(initial=1) > 1e-9
    assert np.count_nonzero(w) < 0.4 * w.size or name == "bounds that lift the limits"


@pytest.mark.parametrize("name", ["text", "counts, which tie", "an equality"])
@pytest.mark.parametrize(("module", "setting", "value"), [(interior_point, "MOST_STEPS", 1), (guess, "DOUBT", 2.0)])
def test_the_pivots_make_up_for_a_poor_guess(monkeypatch, name, module, setting, value):
    monkeypatch.setattr(module, setting, value)
    assert_agrees_with_highs(PROBLEMS[name]())


@pytest.mark.parametrize("seed", range(3))
def test_classes_balance_closely_enough_for_a_column_of_huge_entries(seed):
    random = np.random.default_rng(seed)
    X = sparse.hstack([sparse.csr_array(1.0 * (random.random((200, 300)) < 0.02)), random.lognormal(10, 1, (200, 1))])
    problem = cc.MulticlassSVM(X.tocsr(), random.integers(4, size=200), 0.5, penalty="l1")
    assert cc.solve(problem).method == route.BY_INTERIOR_POINTS


@pytest.mark.parametrize("seed", range(4))
def test_unpenalised_weights_get_multipliers_that_are_inside_their_bounds(seed):
    X, y = workloads.text(300, 1500, words=2 + 6 * (seed % 2), seed=seed)
    factors = 1.0 * (np.random.default_rng(seed).random(1500) > 0.15)
    problem = cc.SoftMarginSVM(sparse.csr_array(1.0 * (X > 0)), y, penalty="l1", penalty_factor=factors)
    assert cc.solve(problem).method == route.BY_INTERIOR_POINTS


def oversampled():
    X, y = workloads.text(500, 2500, words=40)
    rows = np.append(np.arange(500), np.random.default_rng(0).choice(np.flatnonzero(y), 1000))
    return X[rows], y[rows]


@pytest.mark.parametrize(
    ("data", "constraints"),
    [(oversampled, None), *((partial(workloads.text, 500, 9000), [each]) for each in ("abs(w) <= 2", "sum(w) == 0"))],
)
def test_the_tableau_stays_small(monkeypatch, data, constraints):
    sizes = []
    pivot = crossover.Crossover._pivot
    monkeypatch.setattr(
        crossover.Crossover, "_pivot", lambda *given: sizes.append(given[1].entries.size) or pivot(*given)
    )
    solution = cc.solve(cc.SoftMarginSVM(*data(), 10, penalty="l1", constraints=constraints))
    assert solution.method == route.BY_INTERIOR_POINTS and max(sizes) < 2e6


def test_no_multiplier_is_left_as_dust():
    alpha = cc.solve(PROBLEMS["repeated rows and columns"]()).alpha
    assert alpha[alpha > 0].min() > 1e-9


def test_short_rows_with_no_rare_columns_do_not_go_to_highs():
    problem = cc.SoftMarginSVM(*workloads.noisy_sparse(2000, 1500, 15), 10, penalty="l1")
    assert not route._has_sparse_factors(Dual(problem, problem.cost))


def test_a_factor_of_the_tight_equations_inverts_them():
    random = np.random.default_rng(0)
    A = sparse.random_array((20, 200), density=0.3, rng=random, format="csr")
    weights = random.uniform(1, 1e3, 200)
    y = 1e60 * random.standard_normal(20)
    inverse = blocks.by_blocks(A, weights, np.ones(20, bool), np.zeros(20), Budget(np.inf))
    assert inverse(A @ (weights * (y @ A))) == pytest.approx(y, abs=1e50)


def test_solve_takes_it_first_and_falls_back_on_highs(monkeypatch):
    problem = PROBLEMS["text"]()
    first = cc.solve(problem)
    monkeypatch.setattr(crossover, "MOST_ROUNDS", 0)
    second = cc.solve(problem)
    assert (first.method, second.method) == (route.BY_INTERIOR_POINTS, route.BY_HIGHS)
    assert first.objective == pytest.approx(second.objective, rel=1e-11)


def test_a_column_that_cannot_reach_its_limit_has_no_equation():
    X = sparse.csr_array([[3.0, 0.4, 0.0], [0.0, 0.5, 0.7], [1.0, 0.0, 0.7], [0.0, 0.0, 0.0]])
    problem = cc.SoftMarginSVM(X, [0, 0, 1, 1], 1, penalty="l1")
    assert Dual(problem, problem.cost).equations.tolist() == [0, 3]


def test_many_short_rows_go_to_highs_first_and_fall_back_on_the_pivots(monkeypatch):
    problem = cc.SoftMarginSVM(*workloads.text(1200, 3000, words=5), 3, penalty="l1")
    first = cc.solve(problem)

    def fails(*_):
        raise Stuck("no optimum")

    monkeypatch.setattr(route.highs, "minimised", fails)
    second = cc.solve(problem)
    assert (first.method, second.method) == (route.BY_HIGHS, route.BY_INTERIOR_POINTS)
    assert first.objective == pytest.approx(second.objective, rel=1e-11)


@pytest.mark.parametrize("delayed", [1, 3, 48])
def test_pivots_one_by_one_and_all_at_once_give_the_new_basis_its_rates(monkeypatch, delayed):
    monkeypatch.setattr(tableau, "DELAYED", delayed)
    random = np.random.default_rng(0)
    entries = random.standard_normal((6, 9))
    stepwise, at_once = (tableau.Tableau(entries.copy(), np.arange(9, 15), np.arange(9)) for _ in range(2))
    for i, j in zip(random.integers(6, size=10), random.integers(9, size=10), strict=True):
        stepwise.pivot(i, j, stepwise.row(i), stepwise.column(j))
    at_once.change_basis(np.isin(np.arange(15), stepwise.basic))
    A = np.hstack([entries, -np.eye(6)])
    assert set(at_once.basic) == set(stepwise.basic) != set(range(9, 15))
    for each in (stepwise, at_once):
        assert each.whole() == pytest.approx(-np.linalg.solve(A[:, each.basic], A[:, each.nonbasic]))


def test_the_estimated_leverages_are_far_nearer_than_those_of_the_diagonal():
    random = np.random.default_rng(0)
    signed = sparse.random_array((200, 400), density=0.1, rng=random, data_sampler=random.standard_normal)
    A = sparse.hstack([signed, -sparse.eye_array(200)], format="csr")
    weights = 10 ** random.uniform(-1, 1, 600)
    odds = weights * normal_equations.NormalEquations(A, Budget(np.inf)).leverage_rates(weights)
    basis = np.linalg.qr(A.toarray().T * np.sqrt(weights)[:, None])[0]
    leverages = (basis**2).sum(axis=1)
    by_diagonal = weights * ((1 / (A**2 @ weights)) @ A**2)
    assert np.linalg.norm(odds / (1 + odds) - leverages) < np.linalg.norm(by_diagonal - leverages) / 4


def test_a_factor_in_float32_serves_a_multiple_that_float32_cannot_hold():
    inverse = factor(np.array([[2, 1], [1, 2]], np.float32)).of_multiple(1e80)
    assert inverse(np.array([3e80, 0.0])) == pytest.approx([2, -1], rel=1e-5)


def test_of_two_equal_columns_at_most_one_has_a_weight():
    solution = cc.solve(PROBLEMS["repeated rows and columns"]())
    assert solution.method == route.BY_INTERIOR_POINTS and not (solution.w[:200] * solution.w[900:]).any()


def test_a_dependence_is_seen_whatever_the_lengths_of_the_rows():
    A = np.array([[1e-12, 0, 0], [0, 1e3, 0], [1, 1, 0], [0, 0, 1e-15]])
    assert is_in_a_dependence(A).tolist() == [True, True, True, False]
