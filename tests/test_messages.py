"""What is printed names things in the user's words, and says what to do next."""

import time

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from samples import blobs, clusters

import convexclf as cc
from convexclf.budget import Budget

X, Y = blobs(60, 2)
PROBLEM = cc.SoftMarginSVM(pd.DataFrame(X, columns=["age", "dose"]), Y)


def test_a_printed_solution_names_its_weights():
    solution = cc.solve(PROBLEM)
    assert "w = (age: {:.6g}, dose: {:.6g})".format(*solution.w) in str(solution)
    lines = str(cc.solve(cc.Softmax(*clusters(60, 10, 3), 1.0))).splitlines()
    assert [line[:11] for line in lines if "2 more in to_frame()" in line] == [f"w[{k}] = (x0:" for k in range(3)]


@pytest.mark.parametrize(
    ("first", "words"),
    [(cp.Problem(cp.Minimize(0)), r"cvxpy\.Problem.*kkt_report"), (cc.Logistic, "the class Logistic")],
)
def test_a_first_argument_that_is_not_our_problem(first, words):
    with pytest.raises(cc.InputError, match=words):
        cc.solve(first)


def test_a_solve_inside_another_call_names_the_users_time_limit():
    budget = Budget(np.inf, 5.0, time.monotonic() - 1)
    with pytest.raises(cc.UncertifiedError, match="limit of 5 s was reached, so give a longer one"):
        cc.solve(cc.SoftMarginSVM(*blobs(5000, 20)), time_limit=budget.seconds_left)


def test_a_formulation_takes_a_list_of_constraints():
    parts = cc.formulate(PROBLEM).parts
    slack = cp.Variable(60)
    stated = cc.Formulation.of(
        parts, cp.Minimize(parts.penalty + cp.sum(slack)), [parts.margins >= 1 - slack, slack >= 0]
    )
    assert stated.program.solve() == pytest.approx(cc.solve(PROBLEM).objective, rel=1e-5)


def test_a_gradient_that_is_wrong_nearly_everywhere_has_no_rest_that_is_right():
    rows, classes = clusters(90, 10, 3)
    problem = cc.Softmax(np.column_stack([rows, np.zeros(90)]), classes, 1.0)

    def gradient(w, b):
        on_w, on_b = problem.gradient(w, b)
        return on_w + np.append(np.ones(10), 0) * 5, on_b + 5

    assert "wrong in 33 of the 36 coordinates" in str(cc.check_gradient(problem, gradient))


def test_weights_that_lack_only_b_are_told_so():
    solution = cc.solve(problem := cc.SoftMarginSVM(X + 3, Y))
    assert "no b was given" in str(cc.verify(problem, solution.w))
    assert cc.verify(problem, solution.w, 0.0).finding is None and cc.verify(problem, -solution.w).finding is None


def test_without_an_intercept_b_is_no_rest_that_is_right():
    problem = cc.Logistic(X, Y, 1.0, intercept="none")
    check = cc.check_gradient(problem, lambda w, b: (problem.gradient(w, b)[0] + [1, -2] * w, 0.0))
    assert str(check).startswith("every coordinate is wrong")


def test_a_column_may_be_given_by_a_whole_number():
    assert cc.ReadOptions(label=2, drop=(1,)) == cc.ReadOptions(label="2", drop="1")
