"""The duality gap covers the truth on forged answers, each of which only one of its terms exposes."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, partial
from itertools import product

import bounds_oracle as oracle
import numpy as np
import pytest
from bounds_harness import assert_true, blurred, certify
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint

import convexclf as cc
from convexclf.problems.losses.logistic import LogLoss

D = 2.0**-10  # The size of each forgery, and of the errors that could hide it.
FAR = 2.0**20
BOTH = (False, True)
Squared = partial(cc.SoftMarginSVM, loss="squared_hinge")
Lasso = partial(cc.SoftMarginSVM, penalty="l1")
LassoLogistic = partial(cc.Logistic, penalty="l1")


def on(kind, signed_rows, *arguments, intercept="none", **options):
    """The problem whose rows yᵢxᵢ are these, with labels +1, −1, +1, …"""
    signs = np.resize([1, -1], len(signed_rows))
    X = np.reshape(signed_rows, (len(signs), -1)) * signs[:, None]
    return kind(X, signs, *arguments, intercept=intercept, **options)


@dataclass
class Forgery:
    problem: object
    best: tuple
    """The optimum (w, b), solved by hand."""
    w: list
    alpha: list | None
    b: float = 0.0
    extras: dict = field(default_factory=dict)
    looseness: float = 1.02
    """The most that the precise gap may be, as a multiple of the candidate's distance from the optimum."""

    @cached_property
    def values(self):
        return oracle.objective(self.problem, self.w, self.b), oracle.objective(self.problem, *self.best)

    def check(self, precise):
        found = certify(self.problem, self.w, self.b, self.alpha, **self.extras, precise=precise)
        assert_true(found, *self.values)
        assert np.linalg.norm(np.subtract(self.w, self.best[0])) <= found.w_error
        return found


HARD = on(cc.HardMarginSVM, [1, 1])
CAPPED = on(cc.SoftMarginSVM, [1, 1], 0.25)
WEDGE = on(cc.HardMarginSVM, [[1, 0], [2, 1]])
DISTANT = on(cc.HardMarginSVM, [[1, FAR], [1, -FAR]], intercept="free")
HELD_DOWN = on(cc.SoftMarginSVM, [1, 1], 0.25, constraints=[Bounds(ub=0.25)])
PUSHED_UP = on(cc.SoftMarginSVM, [1, 1], 0.25, constraints=[Bounds(lb=0.75)])


def inside_the_hard_margin(depth):
    """The second row is too close, and has no multiplier to show it."""
    problem = on(cc.HardMarginSVM, [4, 4 * (1 - depth)])
    return Forgery(problem, ([0.25 / (1 - depth)], 0), [0.25], [1 / 16, 0], looseness=np.inf)


def on_the_lighter_side(kind, heavy, light, C):
    """With no feature to use, b belongs at the heavier class's margin. Only Σαᵢyᵢ = 0 says so."""
    problem = on(kind, [0, 0], C, intercept="free", sample_weight=[heavy, light])
    side = np.sign(heavy - light)
    return Forgery(problem, ([0], side), [0], [C * heavy, C * light], -side)


def tilted(imbalance, slope):
    """An imbalance times a distant column looks like a reason for a weight on that column."""
    alpha = [0.5 + imbalance / 2, 0.5 - imbalance / 2]
    return Forgery(DISTANT, ([1, 0], 0), [1, slope], alpha, -slope * FAR)


FORGERIES = {
    "w is not Σαyx": Forgery(CAPPED, ([0.5], 0), [0.5 + D], [0.25, 0.25]),
    "b is not Σαy": Forgery(on(cc.SoftMarginSVM, [1, 1], 0.25, intercept="penalized"), ([0.5], 0), [0.5], None, D),
    "b is below Σαy": Forgery(on(cc.SoftMarginSVM, [1, 1], 0.25, intercept="penalized"), ([0.5], 0), [0.5], None, -D),
    "α on a row outside the margin": Forgery(HARD, ([1], 0), [1 + D], [0.5 + D / 2] * 2),
    "too little α inside the margin": Forgery(on(cc.SoftMarginSVM, [1, 1], 8.0), ([1], 0), [1 - D], [0.5 - D / 2] * 2),
    "no α inside the margin": Forgery(on(cc.SoftMarginSVM, [1, 1 - D], 8.0), ([1 / (1 - D)], 0), [1], [1, 0], 0, {}, 2),
    "full α outside the margin": Forgery(
        on(cc.SoftMarginSVM, [1, 1], 0.5 + D / 2), ([1], 0), [1 + D], [0.5 + D / 2] * 2, looseness=2.1
    ),
    "α of one far outside the margin": Forgery(HARD, ([1], 0), [2], [1, 1], looseness=1.4),
    "squared: α of C": Forgery(on(Squared, [0.25, 0.25], 1.0), ([0.8], 0), [0.5], [1, 1], looseness=5.1),
    "α above C": Forgery(CAPPED, ([0.5], 0), [1], [0.5, 0.5]),
    "α below zero": Forgery(WEDGE, ([1, 0], 0), [1, -1], [3, -1], looseness=6),
    "α on a row of no weight": Forgery(
        on(cc.HardMarginSVM, [1, 1, 0.5], sample_weight=[1, 1, 0]), ([1], 0), [2], [0, 0, 4], looseness=2
    ),
    "squared: α on a row of no weight": Forgery(
        on(Squared, [1, 1, 0.5], 0.25, sample_weight=[1, 1, 0]), ([0.5], 0), [1], [0, 0, 2], looseness=3
    ),
    "a tail above C": Forgery(CAPPED, ([0.5], 0), [1], [0.25 - D] * 2, 0, {"tail": [0.25 + D] * 2}),
    "a short tail above C": Forgery(CAPPED, ([0.5], 0), [0.5 + D], [0.25] * 2, 0, {"tail": [D / 2] * 2}),
    "a tail below zero": Forgery(WEDGE, ([1, 0], 0), [1, -1], [3, 0.5], 0, {"tail": [0, -1.5]}, 30),
    "a tail outside the margin": Forgery(HARD, ([1], 0), [1 + D], [0.375] * 2, 0, {"tail": [0.125 + D / 2] * 2}, 40),
    "a negative tail inside the margin": Forgery(
        on(cc.SoftMarginSVM, [1, 1], 8.0), ([1], 0), [1 - D], [0.625] * 2, 0, {"tail": [-0.125 - D / 2] * 2}, 6
    ),
    "squared: a tail": Forgery(
        on(Squared, [1, 1], 0.25), ([0.5], 0), [0.5 + D], [0.25 - D / 2] * 2, 0, {"tail": [D] * 2}, 2.1
    ),
    "a hair inside the hard margin": inside_the_hard_margin(D),
    "well inside the hard margin": inside_the_hard_margin(0.09),
    "far inside the hard margin": inside_the_hard_margin(0.25),
    "a hair unbalanced": on_the_lighter_side(cc.SoftMarginSVM, 1 + D, 1, 1.0),
    "a hair unbalanced, small C": on_the_lighter_side(cc.SoftMarginSVM, 1, 1 + D, 1 / 64),
    "far unbalanced": on_the_lighter_side(cc.SoftMarginSVM, 1, 4, 8.0),
    "L1: unbalanced": on_the_lighter_side(Lasso, 1 + D, 1, 1.0),
    "tilted up": tilted(D / FAR, D),
    "tilted down": tilted(-D / FAR, -D),
    "tilted twice as far": tilted(D / FAR, 2 * D),
    "tilted steeply": tilted(D, D * FAR),
    "L1: v a hair above 1": Forgery(on(Lasso, [1, 1], 0.5 + D / 2), ([1], 0), [0], [0.5 + D / 2] * 2),
    "L1: v far below −1": Forgery(on(Lasso, [-1, -1], 4.0), ([-1], 0), [0], [4, 4]),
    "L1: v below 1 where w is not zero": Forgery(on(Lasso, [1, 1], 0.5 - D), ([0], 0), [1], [0.5 - D] * 2),
    "L1: w of the wrong sign": Forgery(on(Lasso, [1, 1], 0.25), ([0], 0), [-3], [0.25] * 2),
    "L1: b is not Σαy": Forgery(on(Lasso, [1, 1], 0.25, intercept="penalized"), ([0], 0), [0], [0.25] * 2, 0.25),
    "L1 logistic: v above 1": Forgery(on(LassoLogistic, [1, 1], 2.0), ([np.log(3)], 0), [0], None, looseness=3),
    "a price on a slack bound": Forgery(HELD_DOWN, ([0.25], 0), [0.25 - D], None, 0, {"prices": [-0.25 - D]}),
    "too high a price": Forgery(PUSHED_UP, ([0.75], 0), [0.75 + D], None, 0, {"prices": [0.25 + D]}),
    "too low a price": Forgery(PUSHED_UP, ([0.75], 0), [0.75 + D], None, 0, {"prices": [0.25]}),
    "a price on an idle bound": Forgery(
        on(cc.SoftMarginSVM, [1, 1], 0.25, constraints=[Bounds(ub=1)]), ([0.5], 0), [0.5 + D], None, 0, {"prices": [0]}
    ),
}

# Exact optima, at which the gap is nothing but error terms.
OPTIMA = {
    "hard": Forgery(HARD, ([1], 0), [1], [0.5, 0.5]),
    "hard, penalised b": Forgery(on(cc.HardMarginSVM, [1, 1], intercept="penalized"), ([1], 0), [1], [0.5, 0.5]),
    "hard, with a row of no weight": Forgery(
        on(cc.HardMarginSVM, [1, 1, -1], sample_weight=[1, 1, 0]), ([1], 0), [1], [0.5, 0.5, 0]
    ),
    "inside": Forgery(CAPPED, ([0.5], 0), [0.5], [0.25, 0.25]),
    "full α on the margin": Forgery(on(cc.SoftMarginSVM, [1, 1], 0.5), ([1], 0), [1], [0.5, 0.5]),
    "full α just inside": Forgery(on(cc.SoftMarginSVM, [1, 1], 0.5 - D / 4), ([1 - D / 2], 0), [1 - D / 2], None),
    "large C": Forgery(on(cc.SoftMarginSVM, [1, 1, 3], 8.0, intercept="free"), ([1], 0), [1], [0.5, 0.5, 0]),
    "squared": Forgery(on(Squared, [1, 1, 5], 0.25), ([0.5], 0), [0.5], None),
    "squared, large C": Forgery(on(Squared, [1, 1], 3.75), ([15 / 16], 0), [15 / 16], None),
    "squared, no signal": Forgery(on(Squared, [1, -1], 4.0), ([0], 0), [0], None),
    "L1": Forgery(on(Lasso, [1, 1], 4.0), ([1], 0), [1], [0.5, 0.5]),
    "L1 logistic": Forgery(on(LassoLogistic, [1, 1], 4.0), ([np.log(7)], 0), [np.log(7)], None),
    "L1 logistic at zero": Forgery(on(LassoLogistic, [1, 1], 0.25), ([0], 0), [0], None),
    "held down": Forgery(HELD_DOWN, ([0.25], 0), [0.25], None, 0, {"prices": [-0.25]}),
}


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forged_answer_is_charged_its_distance_from_the_optimum(name):
    forgery = FORGERIES[name]
    reached, optimum = forgery.values
    assert forgery.check(precise=False).gap > 1e-7 * optimum
    assert forgery.check(precise=True).gap <= forgery.looseness * float(abs(reached - optimum) or 1)


def test_an_optimum_is_charged_only_rounding():
    for (name, optimum), precise in product(OPTIMA.items(), BOTH):
        found = optimum.check(precise)
        assert found.gap <= 1e-13 * found.objective, name
        assert found.w_error < 1e-6 or optimum.problem.penalty == "l1", name
        assert found.margins == pytest.approx(optimum.problem.margins(np.array(optimum.w), 0)), name


@pytest.mark.parametrize("kind", ["margins", "scores", "sum", "combination", "plain combination"])
def test_no_error_within_its_bound_hides_a_forgery(kind):
    for shift in (D, -D, D / 2, -D / 2):
        with blurred(kind, shift):
            for forgery, precise in product([*FORGERIES.values(), *OPTIMA.values()], BOTH):
                forgery.check(precise)


def test_an_error_in_the_margins_costs_no_more_than_its_worst_case():
    for optimum in OPTIMA.values():
        steepest = sum(optimum.alpha) if optimum.problem.is_hard else optimum.problem.cost.sum()
        with blurred("margins", 1e-9):
            assert optimum.check(precise=True).gap <= 8e-9 * steepest


def test_an_error_in_the_balance_hides_no_tilt():
    for sign, precise in product((1, -1), BOTH):
        with blurred("sum", -sign * D / FAR):
            assert tilted(sign * D / FAR, sign * D).check(precise).gap < 100 * D**2


def test_an_error_in_the_balance_counts_against_small_multipliers():
    for precise in BOTH:
        with blurred("sum", D / 64):
            FORGERIES["a hair unbalanced, small C"].check(precise)


def test_an_error_in_the_force_of_alpha_or_its_tail_hides_no_tilt():
    for slope, (kind, shift) in product((D / 4, D / 2), [("plain combination", D / FAR), ("combination", D / 4)]):
        forgery = Forgery(DISTANT, ([1, 0], 0), [1, slope], [0.375] * 2, -slope * FAR, {"tail": [0.125] * 2})
        with blurred(kind, shift):
            forgery.check(precise=True)


def test_an_error_in_one_margin_hides_no_violation_of_the_hard_margin():
    with blurred("margins", np.array([0, D])):
        inside_the_hard_margin(D).check(precise=True)


def test_a_row_that_looks_sure_is_charged_for_the_worst_margin_that_it_could_have():
    problem = on(LassoLogistic, [100, 100], 4.0)
    for margin, precise in product((0, 2, 5), BOTH):
        with blurred("margins", 30):
            Forgery(problem, ([np.log(799) / 100], 0), [margin / 100], None).check(precise)


def test_a_gap_far_above_the_objective_covers_its_own_rounding():
    for alpha in np.random.default_rng(0).uniform(1e6, 2e6, (4, 2)):
        assert_true(certify(HARD, [1], 0.0, alpha, precise=True), Fraction(1, 2), oracle.dual_objective(HARD, alpha))


def test_the_hard_margin_charges_a_shallow_violation_in_proportion():
    for depth in (1e-12, D, 0.09):
        found = inside_the_hard_margin(depth).check(precise=True)
        assert found.gap <= 5 * depth * found.objective


@pytest.mark.parametrize("second_row", [0, -0.05, -3])
def test_no_gap_is_finite_where_the_hard_margin_is_infeasible(second_row):
    problem = on(cc.HardMarginSVM, [1, second_row])
    assert [certify(problem, [1], 0.0, [1, 0], precise=precise).gap for precise in BOTH] == [np.inf] * 2


def test_multipliers_that_rebalance_to_the_optimal_ones_certify_it():
    assert tilted(1 / FAR**2, 0).check(precise=True).gap < 1e-11


@pytest.mark.parametrize("intercept", ["none", "free"])
def test_a_tail_supplies_the_digits_that_alpha_lacks(intercept):
    """Against a column of 2⁵⁴, the last bit of α is as large as w."""
    problem = on(cc.HardMarginSVM, [[1, 2.0**54], [1, -(2.0**54)]], intercept=intercept)
    alpha, tail = [0.5 + 2.0**-53, 0.5], [-(2.0**-54), 2.0**-54]
    assert Forgery(problem, ([1, 0], 0), [1, 0], alpha, 0, {"tail": tail}).check(precise=True).gap < 1e-13


@pytest.mark.parametrize("kind", [cc.SoftMarginSVM, Squared, Lasso, LassoLogistic])
def test_at_feasible_multipliers_the_gap_is_the_primal_less_the_dual(kind, monkeypatch):
    monkeypatch.setattr(
        LogLoss, "is_likelihood", False
    )  # Its term then takes any multipliers, as any other loss's does.
    random = np.random.default_rng(0)
    for intercept, form in [("free", np.asarray), ("penalized", sparse.csr_array), ("none", np.asarray)]:
        X, y = form(random.standard_normal((6, 3)) / 8), np.arange(6) % 2
        problem = kind(X, y, 0.7, intercept=intercept, sample_weight=[2, 3, 2, 2, 0, 2])
        w, b = 8 * random.standard_normal(3), 0.3 * (intercept != "none")
        alpha = [1.25, 0.75 if intercept == "free" else 0.5, 0, 0.5, 0, 0]
        reached, dual = oracle.objective(problem, w, b), oracle.dual_objective(problem, alpha)
        for precise in BOTH:
            found = certify(problem, w, b, alpha, precise=precise)
            assert_true(found, reached, dual)
            assert found.gap <= reached - dual + 1e-12 * reached
            assert found.alpha.tolist() == alpha
            assert found.w_error <= 3 * np.sqrt(found.gap) or problem.penalty == "l1"


@pytest.mark.parametrize("kind", [cc.SoftMarginSVM, Squared, LassoLogistic])
def test_the_objective_is_rounded_by_less_than_the_gap(kind):
    for C in (1 / 3, 0.1, 1e9 / 7):
        problem = on(kind, [0, 0], C, sample_weight=[0.3, 0.7])
        optimum = oracle.objective(problem, [0], 0)
        assert_true(certify(problem, [0], precise=True), optimum, optimum)


def test_so_is_an_objective_that_is_all_penalty():
    for w in (1.1, 1.7, 1e9 / 7):
        problem = on(cc.SoftMarginSVM, [1, 1], constraints=[Bounds(lb=w)])
        optimum = oracle.objective(problem, [w], 0)
        assert_true(certify(problem, [w], 0.0, [0, 0], [w], precise=True), optimum, optimum)


@pytest.mark.parametrize("kind", [cc.SoftMarginSVM, Squared, LassoLogistic])
def test_margins_that_really_cancel_are_covered(kind):
    """A distant column and b cancel, so the plain margins keep eight digits."""
    for shift in np.random.default_rng(0).uniform(1e8, 2e8, 4).round():
        problem = on(kind, [shift + 1, 1 - shift], 3.0 if kind is LassoLogistic else 0.15, intercept="free")
        w = {cc.SoftMarginSVM: 0.3, Squared: 0.375, LassoLogistic: np.log(5)}[kind]
        reached = oracle.objective(problem, [w], -w * shift)
        centred = oracle.objective(on(kind, [1, 1], problem.C), [w], 0)
        for precise in BOTH:
            assert_true(certify(problem, [w], -w * shift, precise=precise), reached, centred)


def test_rows_on_the_margin_are_computed_well_even_in_the_plain_form():
    problem = on(cc.SoftMarginSVM, [1, 1, 4, 4], 1e12)
    found = certify(problem, [1], 0.0, [0.5, 0.5, 0, 0], precise=False)
    assert found.gap < 1e-13


def test_a_shortfall_below_the_last_bit_of_the_margin_is_in_the_objective():
    problem = on(cc.SoftMarginSVM, [3, 3], 1e15)
    for precise in BOTH:
        found = certify(problem, [1 / 3], 0.0, [1 / 18] * 2, precise=precise)
        assert found.objective == pytest.approx(float(oracle.objective(problem, [1 / 3], 0)), rel=1e-12)
        assert_true(found, oracle.objective(problem, [1 / 3], 0), Fraction(1, 18))


def gaps_under(constraint, prices, w=(0.5, 0.0), unit=1.0, second_column=0.0):
    """The plain and the precise gap. With no constraint, w = (½, 0)/unit would be optimal."""
    signed_rows = unit * np.array([[1, second_column], [1, -second_column]])
    problem = on(cc.SoftMarginSVM, signed_rows, 0.25 / unit**2, constraints=[constraint])
    found = [certify(problem, np.divide(w, unit), 0.0, None, prices, precise=precise) for precise in BOTH]
    return np.array([each.gap / each.objective for each in found])


@pytest.mark.parametrize("unit", [2.0**-20, 1.0, 2.0**20])
def test_a_constraint_may_be_broken_by_rounding_and_no_more(unit):
    def sides(excess):
        yield LinearConstraint([3, 0], ub=3 * (0.5 - excess) / unit)
        yield LinearConstraint([3, 0], lb=3 * (0.5 + excess) / unit)
        yield LinearConstraint([1e-6, 0], *[1e-6 * (0.5 + excess) / unit] * 2)
        yield LinearConstraint([0, 1], lb=excess / unit)

    for rounded, broken in zip(sides(1e-15), sides(1e-12), strict=True):
        assert gaps_under(rounded, [0], unit=unit, second_column=1).max() < 1e-13
        assert gaps_under(broken, [0], unit=unit, second_column=1).min() == np.inf


def test_a_large_weight_on_a_small_column_loosens_no_constraint_on_another():
    problem = on(cc.SoftMarginSVM, [[1 / FAR, 1], [1 / FAR, -1]], FAR**2 / 4, constraints=["x1 >= 1e-12"])
    assert certify(problem, [FAR / 2, 0], 0.0, None, [0], precise=True).gap == np.inf


def test_a_constraint_on_an_empty_column_is_judged_too():
    assert gaps_under(LinearConstraint([0, 1], lb=1e-15), [0]).max() < 1e-13
    assert gaps_under(LinearConstraint([0, 1], lb=1e-12), [0]).min() == np.inf


@pytest.mark.parametrize("unit", [2.0**-20, 2.0**20])
def test_large_weights_may_break_a_constraint_by_their_own_rounding(unit):
    w = (1e6, 1e6 * (1 + 1e-15))
    assert gaps_under(LinearConstraint([1, -1], 0, 0), [0], w, unit, second_column=1).max() < np.inf


def test_a_price_of_the_wrong_sign_is_refused():
    """Each w is stationary with its price, on a bound that it should have left."""
    assert gaps_under(LinearConstraint([1, 0], lb=0.25), [-0.25], (0.25, 0)).min() == np.inf
    assert gaps_under(LinearConstraint([1, 0], ub=0.75), [0.25], (0.75, 0)).min() == np.inf


def test_an_equality_takes_a_price_of_either_sign():
    assert gaps_under(LinearConstraint([1, 0], 0.25, 0.25), [-0.25], (0.25, 0)).max() < 1e-13
    assert gaps_under(LinearConstraint([1, 0], 0.75, 0.75), [0.25], (0.75, 0)).max() < 1e-13


def test_constraints_without_prices_are_refused():
    assert gaps_under(LinearConstraint([1, 0], lb=0), None).min() == np.inf
