"""Each loss's `gap_bound` covers a row's Fenchel–Young gap in fractions, at every margin within the error."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from convexclf.problems.losses.base import Loss
from convexclf.problems.losses.consistency import check_consistent
from convexclf.problems.losses.cross_entropy import CrossEntropy
from convexclf.problems.losses.hinge import Hinge
from convexclf.problems.losses.modified_huber import ModifiedHuber
from convexclf.problems.losses.squared_hinge import SquaredHinge

# The loss of a slack ξ ≥ 0, and the conjugate ℓ*(−p).
EXACT = {
    Hinge: (lambda xi: xi, lambda p: -p),
    SquaredHinge: (lambda xi: xi**2, lambda p: p**2 / 4 - p),
    ModifiedHuber: (lambda xi: xi**2 if xi <= 2 else 4 * xi - 4, lambda p: p**2 / 4 - p),
}
BOUNDS = {
    "hinge": (Hinge, Hinge.gap_bound),
    "squared hinge": (SquaredHinge, SquaredHinge.gap_bound),
    "modified Huber": (ModifiedHuber, ModifiedHuber.gap_bound),
    "hinge, by the definition": (Hinge, Loss.gap_bound),
    "squared hinge, by the definition": (SquaredHinge, Loss.gap_bound),
}
OWN_ROUNDING = Fraction(1, 2**50)  # A share of the bound, which the certificate adds to the sum over the rows.


def worst_gap(kind, *row):
    """The gap is convex in the margin, so it is greatest at an end of the margin's interval."""
    shortfall, error, alpha, cost = map(Fraction, row)
    of_slack, conjugate = EXACT[kind]
    ends = (shortfall - error, shortfall + error)
    return max(cost * (of_slack(max(end, 0)) + conjugate(alpha / cost)) + alpha * (1 - end) for end in ends)


def bounds_and_gaps(name, rows):
    kind, gap_bound = BOUNDS[name]
    bounds = gap_bound(kind(), *np.transpose(rows))
    return [(Fraction(bound), worst_gap(kind, *row), row) for bound, row in zip(bounds, rows, strict=True)]


@pytest.mark.parametrize("name", BOUNDS)
def test_any_multiplier_at_any_margin_is_covered(name):
    steepest = min(BOUNDS[name][0].max_slope, 8)
    grid = product((-3, -0.01, 0, 0.01, 0.7, 1.99, 2, 2.01, 2.5, 9), (0, 0.02, 1.5), (0, 0.01, 0.3, 1), (0.1, 7))
    rows = [(shortfall, error, share * steepest * cost, cost) for shortfall, error, share, cost in grid]
    for bound, gap, row in bounds_and_gaps(name, rows):
        assert gap <= bound * (1 + OWN_ROUNDING), row
        assert row[1] or bound <= gap + 1e-12 * row[3], row


@pytest.mark.parametrize("name", BOUNDS)
def test_a_multiplier_that_fits_its_margin_is_charged_the_rounding_and_no_more(name):
    """The terms cancel, so a sum that is rounded the wrong way falls below the gap, or below zero."""
    random = np.random.default_rng(0)
    shortfall = np.concatenate([random.uniform(0, 4, 100), 10 ** random.uniform(-12, 9, 100)])
    cost = 10 ** random.uniform(-6, 6, 200)
    alpha = cost * BOUNDS[name][0]().slope_at_shortfall(shortfall)
    for bound, gap, row in bounds_and_gaps(name, np.column_stack([shortfall, 0 * cost, alpha, cost])):
        assert gap <= bound * (1 + OWN_ROUNDING), row
        assert bound <= 1e-13 * row[2] * (1 + row[0]), row


def test_a_violated_hard_margin_row_is_charged_at_its_multiplier():
    assert Hinge().gap_bound(*np.array([[0.25, -0.25], [0, 0], [3, 3], [np.inf] * 2])).tolist() == [0.75, 0.75]


@pytest.mark.parametrize("kind", EXACT)
def test_a_loss_whose_formulas_belong_together_is_accepted(kind):
    check_consistent(kind())


def times(factor, method):
    return lambda self, *arguments: factor * method(self, *arguments)


# Each is wrong by a millionth, in a way that only one of the checks sees.
SLIGHT = {
    "its value, dual weight and conjugate disagree": (
        ModifiedHuber,
        {"conjugate": lambda self, p: p * p / 4 - p + 1e-6 * (p == 1)},
    ),
    "its gap_bound is too small": (SquaredHinge, {"gap_bound": times(1 - 1e-6, SquaredHinge.gap_bound)}),
    "its conjugate is below the true one": (ModifiedHuber, {"conjugate": lambda self, p: p * p / 4 - p - 1e-6}),
}


@pytest.mark.parametrize("fault", SLIGHT)
def test_a_slight_inconsistency_is_refused_by_name(fault):
    parent, changes = SLIGHT[fault]
    with pytest.raises(TypeError, match=f"^the loss Trial cannot be certified: {fault}$"):
        check_consistent(type("Trial", parent.__bases__, {**vars(parent), **changes})())


def test_a_softmax_hessian_keeps_the_digits_of_a_nearly_sure_row():
    loss, m = CrossEntropy(np.array([0, 1])), np.array([[0, -50.0], [3, 3]])
    expected = np.array([[np.exp(-50)], [0.25]])
    assert loss.hessians(m).times(np.array([[1.0, 0]] * 2)) == pytest.approx(expected * [1, -1], rel=1e-12, abs=0)
    assert loss.curvature(m) == pytest.approx(expected * [1, 1], rel=1e-12, abs=0)
    assert loss.on(slice(1)).value(m[:1]) == pytest.approx(expected[0], rel=1e-12, abs=0)
