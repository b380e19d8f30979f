"""The interior-point method alone, against HiGHS on the same program."""

import numpy as np
import pytest
import workloads
from scipy import sparse

import convexclf as cc
from convexclf.budget import Budget
from convexclf.certify.rank import is_in_a_dependence
from convexclf.errors import Stuck
from convexclf.solvers.equations import factor
from convexclf.solvers.linear_program import normal_equations, route
from convexclf.solvers.linear_program.dual import Dual
from convexclf.solvers.linear_program.interior_point import InteriorPoint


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
    "an equality": lambda: cc.SoftMarginSVM(*words(), 3, penalty="l1", constraints=["x1 - x2 = 1"]),
    "no intercept": lambda: cc.SoftMarginSVM(*words(), 3, penalty="l1", intercept="none"),
    "shared slack": lambda: cc.MulticlassSVM(
        *workloads.with_classes(words()[0], 3), 3, loss="crammer_singer", penalty="l1"
    ),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_it_ends_on_the_optimal_face(name):
    problem = PROBLEMS[name]()
    program = Dual(problem, problem.cost)
    with np.errstate(all="ignore"):
        ours, theirs = (solve(program, Budget.of(problem)) for solve in (route._by_interior_points, route._by_highs))
    assert problem.objective(ours.w, ours.b) == pytest.approx(problem.objective(theirs.w, theirs.b), rel=1e-11)
    assert ours.alpha.sum() == pytest.approx(theirs.alpha.sum(), rel=1e-10)
    assert 0 < np.count_nonzero(ours.w) < 0.4 * ours.w.size


def test_solve_takes_it_first_and_falls_back_on_highs(monkeypatch):
    problem = PROBLEMS["text"]()
    first = cc.solve(problem)
    monkeypatch.setattr("convexclf.solvers.linear_program.interior_point.MOST_STEPS", 2)
    second = cc.solve(problem)
    assert (first.method, second.method) == (route.BY_INTERIOR_POINTS, route.BY_HIGHS)
    assert first.objective == pytest.approx(second.objective, rel=1e-11)


def test_a_column_that_cannot_reach_its_limit_has_no_equation():
    X = sparse.csr_array([[3.0, 0.4, 0.0], [0.0, 0.5, 0.7], [1.0, 0.0, 0.7], [0.0, 0.0, 0.0]])
    problem = cc.SoftMarginSVM(X, [0, 0, 1, 1], 1, penalty="l1")
    assert Dual(problem, problem.cost).equations.tolist() == [0, 3]


@pytest.mark.parametrize(("precision", "error"), [(np.float32, 1e-3), (np.float64, 1e-10)])
def test_the_inverse_of_a_gram_matrix(precision, error):
    random = np.random.default_rng(0)
    A = sparse.random_array((20, 200), density=0.3, rng=random, format="csr")
    weights = random.uniform(1, 1e3, 200)
    y = 1e60 * random.standard_normal(20)
    inverse = normal_equations.inverse_gram(A, weights, precision, Budget(np.inf))
    assert inverse(A @ (weights * (y @ A))) == pytest.approx(y, abs=error * 1e60)


def test_a_factor_in_float32_serves_a_multiple_that_float32_cannot_hold():
    inverse = factor(np.array([[2, 1], [1, 2]], np.float32)).of_multiple(1e80)
    assert inverse(np.array([3e80, 0.0])) == pytest.approx([2, -1], rel=1e-5)


def test_of_two_equal_columns_at_most_one_has_a_weight():
    solution = cc.solve(PROBLEMS["repeated rows and columns"]())
    assert solution.method == route.BY_INTERIOR_POINTS and not (solution.w[:200] * solution.w[900:]).any()


def test_equations_that_do_not_converge_are_left_to_highs_within_a_few_steps(monkeypatch):
    monkeypatch.setattr(normal_equations, "MOST_ITERATIONS", 1)
    problem = PROBLEMS["text"]()
    with pytest.raises(Stuck, match="ill-conditioned"):
        InteriorPoint(Dual(problem, problem.cost), Budget.of(problem)).optimum()
    assert cc.solve(problem).method == route.BY_HIGHS


def test_a_dependence_is_seen_whatever_the_lengths_of_the_rows():
    A = np.array([[1e-12, 0, 0], [0, 1e3, 0], [1, 1, 0], [0, 0, 1e-15]])
    assert is_in_a_dependence(A).tolist() == [True, True, True, False]
