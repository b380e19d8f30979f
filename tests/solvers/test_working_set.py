"""What the proximal method keeps from one step or problem to the next stays true of the columns that it holds."""

import numpy as np
import pytest
from workloads import dense

import convexclf as cc
from convexclf.solvers.equations import factor
from convexclf.solvers.proximal import columns, earlier, method, products, route
from convexclf.solvers.referee import Referee


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(method, "LARGE", 0)
    monkeypatch.setattr(method, "FEWEST_ADDED", 5)
    monkeypatch.setattr(products, "FEWEST", 0)


@pytest.mark.parametrize("intercept", ["free", "none"])
def test_the_set_holds_its_columns_as_they_come_and_go(intercept):
    X, y = dense(30, 12)
    design = cc.Logistic(X * np.geomspace(1e-3, 1e3, 12) + 50, y, 1.0, penalty="l1", intercept=intercept).design
    whole = design.unsigned(design.rows.whole())
    held = columns.Columns(design)
    random = np.random.default_rng(0)
    for share in [0, 0.5, 1, 1, 0.1, 0, *random.random(30)]:
        is_wanted = random.random(design.width) < share
        held.hold(is_wanted)
        assert sorted(held.chosen) == list(np.flatnonzero(is_wanted))
        assert np.array_equal(held.A, whole[:, held.chosen])
        assert np.array_equal(held.products.A, held.A.astype(np.float32))


@pytest.mark.parametrize("size", [1e-60, 1.0, 1e60])
def test_a_rough_pull_is_within_its_doubt(size):
    X, y = dense(3000, 40)
    held = columns.Columns(cc.Logistic(X, y, 1.0, penalty="l1").design)
    alpha = size * np.random.default_rng(0).random(3000)
    for _ in range(columns.WORTH_A_COPY - 1):
        assert len(list(held.pulls(alpha))) == 1
    (rough, doubt), (exact, _) = held.pulls(alpha)
    assert (np.abs(rough - exact).ravel() <= doubt).all() and (rough != exact).any()


def test_a_bordered_factor_inverts_the_whole_matrix():
    A = np.random.default_rng(0).standard_normal((40, 9)) * np.geomspace(1e-3, 1e3, 9)
    H = A.T @ A
    inverse = factor(H[:4, :4]).bordered(H[:4, 4:5], H[4:5, 4:5]).bordered(H[:5, 5:], H[5:, 5:])
    assert inverse(np.arange(9.0)) == pytest.approx(np.linalg.solve(H, np.arange(9.0)), rel=1e-9)
    assert inverse.bordered(H[:, :1], H[:1, :1]) is None


@pytest.mark.usefixtures("as_if_large")
def test_a_sweep_makes_few_factors(monkeypatch):
    made = []
    monkeypatch.setattr(earlier, "factor", lambda *given, **options: made.append(1) or factor(*given, **options))
    X, y = dense(200, 600)
    cc.sweep(cc.Logistic(X, y, 1.0, penalty="l1"), np.geomspace(5, 20, 60) / np.abs((y - y.mean()) @ X).max())
    assert 0 < len(made) < 30


@pytest.mark.usefixtures("as_if_large")
@pytest.mark.parametrize("penalty", ["l1", "elastic_net"])
@pytest.mark.parametrize("order", ["falling", "shuffled"])
@pytest.mark.parametrize("twins", [0, 40])
def test_a_sweep_in_any_order_finds_what_separate_solves_do(penalty, order, twins):
    X, y = dense(150, 300)
    X = np.hstack([X, X[:, :twins] * (1 + 1e-7)])
    values = np.geomspace(30, 0.9, 16) / np.abs((y - y.mean()) @ X).max()
    values = np.random.default_rng(0).permutation(values) if order == "shuffled" else values
    for solution in cc.sweep(cc.Logistic(X, y, 1.0, penalty=penalty), values).solutions:
        alone = cc.solve(solution.problem)
        assert solution.method == "proximal Newton" and X @ solution.w == pytest.approx(X @ alone.w, abs=1e-7)


def test_a_row_of_no_weight_that_overflows_float32_hides_no_column():
    X, y = dense(150, 300)
    X[0, 200:] = 1e45
    design = cc.Logistic(X, y, 1.0, penalty="l1", sample_weight=np.arange(150) > 0).design
    held = columns.Columns(design)
    alpha = 1.0 * (np.arange(150) > 0)
    with np.errstate(all="ignore"):
        pulls = [pull for _ in range(columns.WORTH_A_COPY) for pull, _ in held.pulls(alpha)]
    assert held.rough is not None and np.isfinite(pulls).all()


@pytest.mark.usefixtures("as_if_large")
def test_an_answer_that_settled_too_soon_is_taken_further(monkeypatch):
    problem = cc.Logistic(*dense(300, 400), 0.1, penalty="l1")
    expected = cc.solve(problem)
    monkeypatch.setattr(route, "ROUNDING", 1e-7)
    judged = []
    judge = Referee.judge
    monkeypatch.setattr(Referee, "judge", lambda *given: judged.append(1) or judge(*given))
    solution = cc.solve(problem)
    assert (solution.method, len(judged)) == ("proximal Newton", 2)
    assert solution.w == pytest.approx(expected.w, abs=1e-12)
