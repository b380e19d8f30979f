"""The path in C."""

import numpy as np
import pytest
from samples import overlapping_iris, public, relative, separable_iris

import convexclf as cc

WEIGHTS = np.arange(100) % 4 * 0.5


def tied_integers(seed):
    random = np.random.default_rng(seed)
    X = random.integers(0, 4, (30, 2))
    return X, X[:, 0] + 2 * random.standard_normal(30) > 1 + seed % 3


PATHS = {
    "iris": lambda: cc.SoftMarginSVM(*overlapping_iris()),
    "weighted, penalised": lambda: cc.SoftMarginSVM(*overlapping_iris(), sample_weight=WEIGHTS, intercept="penalized"),
    "separable": lambda: cc.SoftMarginSVM(*separable_iris()),
    "heart": lambda: cc.SoftMarginSVM(*public("heart_scale")),
    "banknote": lambda: cc.SoftMarginSVM(*public("banknote_authentication.csv")),
    **{f"ties {seed}": lambda seed=seed: cc.SoftMarginSVM(*tied_integers(seed)) for seed in range(8)},
}


@pytest.mark.parametrize("name", PATHS)
def test_the_path_is_exact(name):
    problem = PATHS[name]()
    path = cc.c_path(problem, 1e-3, 100)
    for C in 10 ** np.random.default_rng(0).uniform(-3, 2, 12):
        on_path, fresh = path.at(C), cc.solve(problem.replace(C=C))
        assert on_path.method.startswith("interpolated")
        assert relative(on_path.w, fresh.w) < 1e-9 and on_path.b == pytest.approx(fresh.b, abs=1e-9)
        # No breakpoint is missing if w is linear between those that are listed.
        assert relative([np.interp(C, path.knots, column) for column in path.weights.T], fresh.w) < 1e-9


@pytest.mark.parametrize("name", ["iris", "ties 1", "ties 3"])
def test_events_are_the_changes_of_position(name):
    problem = PATHS[name]()
    path = cc.c_path(problem, 0.0101, 10)
    middles = (path.knots[:-1] + path.knots[1:]) / 2
    places = [np.char.replace(cc.support_vectors(path.at(C)).position, "misclassified", "inside") for C in middles]
    steps = zip(path.breakpoints, places, places[1:], strict=False)
    moves = [(C, row, before[row], after[row]) for C, before, after in steps for row in np.flatnonzero(before != after)]
    assert moves and moves == [(event.C, event.row, event.before, event.after) for event in path.events]


def test_where_the_hard_margin_begins():
    path, hard = cc.c_path(PATHS["separable"](), 1e-3, 100), cc.solve(cc.HardMarginSVM(*separable_iris()))
    assert path.hard_margin_C == pytest.approx(path.breakpoints[-1])
    assert (
        relative(path.at(path.hard_margin_C).w, hard.w) < 1e-8 < relative(path.at(0.99 * path.hard_margin_C).w, hard.w)
    )
    assert cc.c_path(PATHS["iris"](), 1, 2).hard_margin_C is None
