"""The ends of many multipliers' ranges, from few linear programs."""

import numpy as np
import pytest
from scipy import optimize, sparse

from convexclf.budget import Budget
from convexclf.solutions.moves import Moves, extremes


def box(seed, count=40, cap=1.0):
    random = np.random.default_rng(seed)
    A = sparse.csr_array(random.integers(-1, 2, (count, 6)) * 1.0)
    alpha = np.clip(random.uniform(-0.2, 1.2, count), 0, 1) * 0.1 ** (seed % 3)
    return A, -alpha, cap - alpha


def one_by_one(A, low, high):
    def least(costs):
        answer = optimize.linprog(costs, A_eq=A.T, b_eq=np.zeros(A.shape[1]), bounds=np.column_stack([low, high]))
        return -np.inf if answer.status == 3 else answer.fun

    return np.array([[least(unit), -least(-unit)] for unit in np.eye(len(low))])


@pytest.mark.parametrize("cap", [1.0, np.inf])
@pytest.mark.parametrize("seed", range(3))
def test_they_are_those_of_a_program_for_each(seed, cap):
    A, low, high = box(seed, 20, cap)
    assert extremes(A, low, high, np.ones(20, bool), Budget(1e12)) == pytest.approx(one_by_one(A, low, high), abs=1e-8)


def test_hundreds_of_ends_take_a_few_programs(monkeypatch):
    programs = []
    minimiser = Moves.minimiser
    monkeypatch.setattr(Moves, "minimiser", lambda *given: programs.append(1) or minimiser(*given))
    A, low, high = box(0, 300)
    assert np.array_equal(extremes(A, low, high, np.ones(300, bool), Budget(1e12)), np.column_stack([low, high]))
    assert len(programs) < 30


def test_a_guess_that_is_not_feasible_settles_nothing(monkeypatch):
    A, low, high = box(2, 20)
    monkeypatch.setattr(Moves, "minimiser", lambda *given: (high, np.zeros(6)))
    expected = one_by_one(A, low, high)
    assert (expected[:, 1] < high - 0.1).any()
    assert extremes(A, low, high, np.ones(20, bool), Budget(1e12)) == pytest.approx(expected, abs=1e-8)


def test_what_the_budget_does_not_reach_is_missing():
    A, low, high = box(0)
    ends = extremes(A, low, high, np.ones(40, bool), Budget(1))
    assert np.array_equal(np.isnan(ends), np.column_stack([low, high]) != 0)
