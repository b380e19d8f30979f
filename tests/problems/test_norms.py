"""The contract of a norm: its value, its dual, its subgradients, its projections and their slopes."""

import cvxpy as cp
import numpy as np
import pytest

from convexclf.problems.norms.grouped import SumOfLengths, p_norm

GROUPED = SumOfLengths(np.array([0, 1, 0, 2, 2, 2]), np.sqrt([2.0, 1, 3]))
PARTS = [([0, 2], 2**0.5), ([1], 1.0), ([3, 4, 5], 3**0.5)]
NORMS = {
    "l1": (p_norm(1, 6), cp.norm1),
    "l2": (p_norm(2, 6), cp.norm2),
    "linf": (p_norm(np.inf, 6), cp.norm_inf),
    "groups": (GROUPED, lambda z: sum(c * cp.norm(z[each]) for each, c in PARTS)),
    "their dual": (GROUPED.dual, lambda z: cp.max(cp.hstack([cp.norm(z[each]) / c for each, c in PARTS]))),
}
POINT = np.array([1.0, -2, 0.4, 0.1, 0, -0.3])
SPLITS = {
    "ball": lambda norm, x: norm.onto_ball(x, 0.7),
    "prox": lambda norm, x: norm.prox(x, 0.7),
    "cone": lambda norm, x: norm.onto_cone(x[:-1], x[-1]),
}
every_norm = pytest.mark.parametrize(("norm", "stated"), NORMS.values(), ids=NORMS)


@every_norm
@pytest.mark.parametrize("size", [1e-200, 0.1, 7.0, 1e200])
def test_a_normal_is_a_subgradient_at_any_size(norm, stated, size):
    for z, other in np.random.default_rng(0).normal(size=(10, 2, 6)):
        normal = norm.normal(size * z)
        assert norm.value(size * z) == pytest.approx(size * stated(z).value, rel=1e-15, abs=0)
        assert normal @ z == pytest.approx(norm.value(z), rel=1e-15, abs=0)
        assert norm.dual.value(normal) == pytest.approx(1, rel=1e-15) and normal @ other <= norm.value(other)


@every_norm
@pytest.mark.parametrize("size", [0.05, 1, 30])
def test_the_ball_and_the_prox_meet_their_optimality_conditions(norm, stated, size):
    kept, cut, _ = norm.onto_ball(size * POINT, 0.7)
    assert kept + cut == pytest.approx(size * POINT) and norm.value(kept) <= 0.7 + 1e-13
    assert cut @ kept == pytest.approx(0.7 * norm.dual.value(cut))
    kept, cut, _ = norm.prox(size * POINT, 0.7)
    assert kept + cut == pytest.approx(size * POINT) and norm.dual.value(cut) <= 0.7 + 1e-13
    assert cut @ kept == pytest.approx(0.7 * norm.value(kept))


@every_norm
@pytest.mark.parametrize("t", [-9, -0.5, 0.5, 9])
def test_a_point_splits_between_the_cone_and_its_polar(norm, stated, t):
    kept, cut, _ = norm.onto_cone(POINT, t)
    assert kept + cut == pytest.approx(np.append(POINT, t)) and kept @ cut == pytest.approx(0, abs=1e-14)
    assert norm.value(kept[:-1]) <= kept[-1] + 1e-14 and norm.dual.value(cut[:-1]) <= -cut[-1] + 1e-14


@every_norm
@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize(("size", "t"), [(0.05, -1), (1, 0.33), (1, -0.33), (3, 90)])
def test_the_slope_is_that_of_what_is_cut_off(norm, stated, split, size, t):
    x = np.append(size * POINT, [t] * (split == "cone"))
    steps = 1e-6 * np.eye(len(x))
    slopes = np.array([SPLITS[split](norm, x + step).cut - SPLITS[split](norm, x - step).cut for step in steps]) / 2e-6
    slope = SPLITS[split](norm, x).slope
    assert slope.matrix() == pytest.approx(slopes, abs=1e-8) and slope.times(x) == pytest.approx(slopes @ x, abs=1e-6)


def test_the_kinks_are_the_groups_at_zero_or_the_ties_for_the_greatest():
    assert p_norm(2, 3).kinks(np.array([1.0, 0, 0])).shape == (0, 3)
    assert p_norm(1, 3).kinks(np.array([1.0, 0, -2])).toarray().tolist() == [[0, 1, 0]]
    assert p_norm(np.inf, 3).kinks(np.array([2.0, 1, -2])).toarray().tolist() == [[-1, 0, -1]]
