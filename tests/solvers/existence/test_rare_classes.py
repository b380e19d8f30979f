"""A softmax MLE with a rare class ends in an optimum or a witness."""

import numpy as np
import pytest

import convexclf as cc
from convexclf.budget import Budget
from convexclf.problems.design import Design
from convexclf.solvers.existence import cone, separation
from convexclf.solvers.existence.rays import Rays


def houses(seed, n=150):
    """A count of bathrooms, beside columns and their squares and single-precision logarithms."""
    random = np.random.default_rng(seed)
    area, land, price = np.round(np.exp(random.normal([7.5, 10, 11], [0.3, 0.8, 0.4], (n, 3)))).T
    age = random.integers(0, 90, n)
    baths = np.clip(np.round(area / 800 + random.normal(0, 0.5, n)), 1, 6)
    logs = np.log([area, land, price]).astype(np.float32)
    return np.column_stack([area, land, price, age, age**2, *logs, logs[1] ** 2]), baths


def assert_separated(problem):
    with pytest.raises(cc.SeparationError) as caught:
        cc.solve(problem)
    scores = problem.margins(*problem.split(caught.value.direction))
    leads = problem.loss_function.own(scores)[:, None] - scores
    assert caught.value.kind == "quasi" and leads.min() > -1e-9 * leads.max()


@pytest.mark.parametrize("seed", [0, 1, 2, 9])
def test_a_class_of_a_few_rows_is_separated(seed):
    assert_separated(cc.Softmax(*houses(seed)))


def test_a_class_of_more_rows_is_fitted():
    X, baths = houses(0, 1500)
    assert np.isfinite(cc.solve(cc.Softmax(X, np.minimum(baths, 4))).standard_errors).all()


def test_rows_that_cancel_each_other_do_not_pass_for_reaching_the_target(monkeypatch):
    """SciPy gives such weights to rows that are opposite but for their rounding."""
    solve = cone.optimize.nnls
    monkeypatch.setattr(
        cone.optimize, "nnls", lambda A, b, **more: solve(A, b, **more) if len(A) > 2 else [np.full(2, 1e17)]
    )
    rows = Design.of_matrix(np.array([[1.0, 0], [-1, 0]]))
    assert cone.project(rows, np.array([0, -1.0]), np.arange(2), Budget(1e9)).residual == pytest.approx([0, 1])


def test_a_separation_that_floats_miss_is_sought_exactly_before_a_refusal(monkeypatch):
    monkeypatch.setattr(Rays, "widest", lambda self, *_: (np.zeros(self.system.width), self.among))
    monkeypatch.setattr(separation, "SECOND_LOOK", 1)
    assert_separated(cc.Softmax([[0], [1], [0], [1], [5]], [0, 0, 1, 1, 2]))
