"""A linear program's value is believed only with a feasible point and multipliers that show nothing lower."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import optimize, sparse

from convexclf.budget import Budget
from convexclf.certify import linear_program

INF = np.inf


def least(c, equations, low, high, work=1e9, **clock):
    A = sparse.csr_array(np.array(equations, float).T)
    return linear_program.least(
        np.array(c, float), A, np.array(low, float), np.array(high, float), Budget(work, **clock)
    )


@pytest.fixture
def solver_says(monkeypatch):
    """Make the solver report success with this point and these multipliers."""

    def forge(point, multipliers):
        duals = SimpleNamespace(marginals=np.array(multipliers, float))
        answer = SimpleNamespace(status=0, x=np.array(point, float), eqlin=duals)
        monkeypatch.setattr(optimize, "linprog", lambda *arguments, **options: answer)

    return forge


def diagonal(size=1.0, price=1.0):
    """Minimise price·(δ₀ + 2δ₁) with δ₀ = δ₁. The answer is δ = (−size, −size), shown by g = price."""
    return least([price, 2 * price], [[1, -1]], [-3 * size, -size], [size, 5 * size])


def test_programs_solved_by_hand():
    assert diagonal() == pytest.approx(-3)
    assert diagonal(price=-1) == pytest.approx(-3)
    assert least([1, 0], [[1, -1]], [-INF, -2], [INF, INF]) == pytest.approx(-2)


@pytest.mark.parametrize("slope", [1, -1, 1e-6])
def test_a_ray_is_unbounded(slope):
    low, high = ([-INF, -INF], [0, 0]) if slope > 0 else ([0, 0], [INF, INF])
    assert least([slope, 0], [[1, -1]], low, high) == -INF


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("far_side", [1, INF])
def test_a_solver_that_calls_a_bounded_program_unbounded_is_not_believed(monkeypatch, sign, far_side):
    answers, solve = [SimpleNamespace(status=3)], optimize.linprog
    monkeypatch.setattr(
        optimize, "linprog", lambda *given, **named: answers.pop() if answers else solve(*given, **named)
    )
    low, high = sorted([-sign, sign * far_side])
    assert np.isnan(least([sign, 0], [[1, -1]], [low] * 2, [high] * 2))


def test_a_solver_that_always_fails_shows_nothing(monkeypatch):
    monkeypatch.setattr(optimize, "linprog", lambda *arguments, **options: SimpleNamespace(status=4))
    assert np.isnan(least([1, 0], [[1, -1]], [-INF, -INF], [0, 0]))


def test_a_spent_budget_or_a_past_deadline_shows_nothing():
    random = np.random.default_rng(0)
    program = random.standard_normal(30), random.standard_normal((10, 30)), -np.ones(30), np.ones(30)
    assert least(*program) < 0
    assert np.isnan(least(*program, work=0))
    assert np.isnan(least(*program, time_limit=1, end=-INF))


@pytest.mark.parametrize("size", [1, 1e6])
def test_an_answer_that_is_right_to_rounding_is_accepted(solver_says, size):
    solver_says([-size * (1 - 1e-12), -size], [1 + 1e-12])
    assert diagonal(size) == pytest.approx(-3 * size)


def test_noise_around_zero_is_accepted(solver_says):
    solver_says([1e-13, 0], [0])
    assert least([1, 1], [[1, -1]], [0, 0], [1, 1]) == pytest.approx(0)


@pytest.mark.parametrize("price", [1, 1e6])
def test_rounding_in_a_reduced_cost_is_not_multiplied_by_an_infinite_bound(solver_says, price):
    solver_says([-2, -2], [price * (1 + 1e-12)])
    assert least([price, 0], [[1, -1]], [-INF, -2], [INF, INF]) == pytest.approx(-2 * price)


@pytest.mark.parametrize("size", [1, 1e6])
def test_a_point_that_breaks_an_equation_is_refused(solver_says, size):
    solver_says([-size * (1 + 1e-7), -size], [1])
    assert np.isnan(diagonal(size))


@pytest.mark.parametrize("price", [1, -1])
def test_a_point_outside_the_box_gives_no_value_below_the_least(solver_says, price):
    solver_says([-1.5 * price] * 2, [price if price > 0 else 2])
    assert not diagonal(price=price) < -3


@pytest.mark.parametrize("price", [1, 1e6])
def test_a_feasible_point_that_is_not_the_lowest_is_refused(solver_says, price):
    solver_says([-1 + 1e-7] * 2, [price])
    assert np.isnan(diagonal(price=price))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_small_reduced_cost_toward_an_infinite_bound_is_refused(solver_says, sign):
    solver_says([0, 0], [1])
    low, high = sorted([0, -sign * INF])
    assert np.isnan(least([1 + sign * 1e-7, -1], [[1, -1]], [low] * 2, [high] * 2))
