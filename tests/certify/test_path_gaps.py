"""The gaps at many values of C are never below the truth."""

import numpy as np
import pytest
from samples import clusters

import convexclf as cc
from convexclf.certify.path import relative_gaps

X, Y = clusters(60, 3, 2)


@pytest.mark.parametrize("intercept", ["free", "penalized", "none"])
def test_the_optimum_passes_and_no_multipliers_cover_for_other_weights(intercept):
    problem = cc.SoftMarginSVM(X * [1, 30, 0.1] + 2, Y, 0.7, intercept=intercept, sample_weight=1 + np.arange(60) % 2)
    solution, design = cc.solve(problem), problem.design
    random = np.random.default_rng(0)
    sizes = np.append(0, np.geomspace(1e-6, 1, 200))[:, None]
    theta = design.from_user(solution.w, solution.b) + sizes * random.standard_normal((201, design.width))
    one_sided = solution.alpha + sizes * (problem.signs > 0)
    truth = np.array([1 - solution.objective / problem.objective(*design.to_user(each)) for each in theta])
    for alpha in (solution.alpha + 0 * sizes, solution.alpha * (1 + sizes), one_sided, one_sided[::-1] * 0):
        gaps = relative_gaps(design, design.matrix(), problem.sample_weight, np.full(201, 0.7), theta, alpha)
        assert (gaps >= truth).all() and (gaps[0] < 1e-11) == alpha.any()


def test_an_imbalance_is_charged():
    """With no b, these multipliers have the dual value 1.125, and with a free b the optimum is only 0.5."""
    problem = cc.SoftMarginSVM([[0.0], [2.0]], [0, 1], 1.0)
    design = problem.design
    theta = design.from_user(np.array([0.5]), 0.0)[None]
    gap = relative_gaps(design, design.matrix(), np.ones(2), np.ones(1), theta, np.array([[1, 0.25]]))
    assert gap[0] >= 1 - 0.5 / problem.objective([0.5], 0.0)
