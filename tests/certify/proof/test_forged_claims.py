"""Proofs with constraints, hard rows or a kernel, worked by hand. Each forgery breaks one condition alone.

The rows are x = 1 in the positive class and x = −1 in the negative one.
"""

import pytest

from convexclf.certify.proof import checker, kernel_checker

ROWS = [([0], [1.0]), ([0], [-1.0])]
INSIDE = {"intercept": "free", "C": "1/10", "on_margin": [], "violators": [0, 1], "misclassified": []}
ON_MARGIN = INSIDE | {"alpha": ["1/2"] * 2, "b": "0", "b_interval": ["0", "0"], "objective": "1/2"}
ON_MARGIN |= {"on_margin": [0, 1], "violators": []}


def constraint(on_w, on_b, relation, target, multiplier="0"):
    return {"w": [(0, on_w)], "b": on_b, "relation": relation, "target": target, "multiplier": multiplier}


def pulled(*constraints, **changes):
    """With the weights 1 and 4, the constraint 4w + 6b ≥ 2 balances the classes at a price of 1/20."""
    stated = {"w": ["7/10"], "b": "-2/15", "b_interval": ["-2/15"] * 2, "alpha": ["1/10", "2/5"], "objective": "71/200"}
    return checker.holds(INSIDE | stated | {"constraints": constraints} | changes, ROWS, [1, -1], [1.0, 4.0])


BINDING = constraint("4", "6", ">=", "2", "1/20")


def test_a_constraint_that_binds_is_proved():
    assert pulled(BINDING) and pulled(BINDING | {"relation": "="}) and pulled(constraint("1", "0", "<=", "1"), BINDING)
    assert pulled(*[BINDING | {"multiplier": "1/40"}] * 2) and pulled(constraint("-4", "-6", "<=", "-2", "-1/20"))


def test_a_price_needs_its_sign_and_a_constraint_with_no_slack():
    assert not pulled(BINDING | {"relation": "<="})
    assert not pulled(BINDING | {"target": "1"}, objective="61/200")


@pytest.mark.parametrize(("relation", "target"), [(">=", "1"), ("<=", "1/2"), ("=", "1/2"), ("=", "1")])
def test_a_constraint_with_no_price_must_still_hold(relation, target):
    assert not pulled(BINDING, constraint("1", "0", relation, target))


@pytest.mark.parametrize(
    ("limit", "interval", "is_true"),
    [
        (constraint("5", "2", ">=", "0"), ["-1/2", "4/5"], True),
        (constraint("0", "1", "<=", "1/2"), ["-4/5", "1/2"], True),
        (constraint("0", "1", "=", "0"), ["0", "0"], True),
        (constraint("5", "2", ">=", "0"), ["-4/5", "4/5"], False),
        (constraint("5", "2", ">=", "0"), ["-1/4", "4/5"], False),
        (constraint("0", "1", ">=", "0"), ["0", "0"], False),
        (constraint("0", "1/2", "<=", "0"), ["0", "0"], False),
        (constraint("5", "0", "=", "1"), ["0", "0"], False),
    ],
)
def test_the_interval_of_b_ends_where_a_constraint_stops_it(limit, interval, is_true):
    """Without the constraint it is [−4/5, 4/5]."""
    stated = {"w": ["1/5"], "b": "0", "b_interval": interval, "alpha": ["1/10"] * 2, "objective": "9/50"}
    assert checker.holds(INSIDE | stated | {"constraints": [limit]}, ROWS, [1, -1], [1.0, 1.0]) == is_true


@pytest.mark.parametrize(("hard_rows", "is_true"), [([0, 1], True), ([0], False), ([0, 1, 2], False)])
def test_only_a_hard_row_may_pass_its_cap(hard_rows, is_true):
    assert checker.holds(ON_MARGIN | {"w": ["1"], "hard_rows": hard_rows}, ROWS, [1, -1], [1.0, 1.0]) == is_true


LINE = {"features": 1, "gamma": "1", "coef0": "0", "degree": 1, "C": "1"}
FLAT = INSIDE | LINE | {"alpha": ["1", "1"], "b": "0", "b_interval": ["-1", "1"], "objective": "2"}


@pytest.mark.parametrize("changes", [{}, {"coef0": "1/2"}, {"C": None}])
def test_a_kernel_of_degree_one_is_proved(changes):
    assert kernel_checker.holds(ON_MARGIN | LINE | changes, ROWS, [1, -1], [1.0, 1.0])


@pytest.mark.parametrize(
    "forged",
    [
        ON_MARGIN | LINE | {"coef0": "-1"},
        ON_MARGIN | LINE | {"C": "1/4"},
        ON_MARGIN | LINE | {"intercept": "none"},
        FLAT | {"gamma": "0"},
        FLAT | {"degree": 0},
        FLAT | {"C": "0", "alpha": ["0", "0"], "objective": "0"},
        FLAT | {"gamma": "-1", "b_interval": ["-3", "3"], "objective": "4", "misclassified": [0, 1]},
        FLAT
        | {"C": "1/4", "alpha": ["1/4", "1/8"], "b": "-5/8", "b_interval": ["-5/8"] * 2, "objective": "39/128"}
        | {"on_margin": [1], "violators": [0], "misclassified": [0]},
    ],
)
def test_a_kernels_proof_needs_a_kernel_and_feasible_multipliers(forged):
    assert not kernel_checker.holds(forged, ROWS, [1, -1], [1.0, 1.0])


def test_a_kernels_margins_are_exact_and_skip_rows_of_no_weight():
    """The third row is a hair outside the margin, and the last is on the wrong side but has no weight."""
    rows = [*ROWS, ([0], [1.0000000000000002]), ([0], [-5.0])]
    stated = ON_MARGIN | LINE | {"alpha": ["1/2", "1/2", "0", "0"]}
    assert kernel_checker.holds(stated, rows, [1, -1, 1, 1], [1.0, 1.0, 1.0, 0.0])
    assert not kernel_checker.holds(stated | {"on_margin": [0, 1, 2]}, rows, [1, -1, 1, 1], [1.0, 1.0, 1.0, 0.0])


def test_a_cubic_kernel_with_an_intercept_is_proved_and_its_objective_checked():
    """K is (xz/2 + 1/2)³ on x = 0 and 2, so it has the entries 1/8 and 125/8, and ‖φ₀ − φ₁‖² = 31/2."""
    rows = [([], []), ([1], [2.0]), ([0], [0.0])]
    cubic = {"features": 2, "gamma": "1/2", "coef0": "1/2", "degree": 3, "C": None, "objective": "4/31"}
    stated = ON_MARGIN | cubic | {"alpha": ["4/31", "4/31", "0"], "b": "-1", "b_interval": ["-1", "-1"]}
    stated |= {"on_margin": [0, 1, 2]}
    assert kernel_checker.holds(stated, rows, [-1, 1, -1], [1.0] * 3)
    assert not kernel_checker.holds(stated | {"objective": "5/31"}, rows, [-1, 1, -1], [1.0] * 3)


def test_a_kernels_violators_are_found_across_a_fractional_intercept():
    stated = INSIDE | LINE | {"C": "1/8", "alpha": ["1/8"] * 2, "b_interval": ["-3/4", "3/4"], "objective": "7/32"}
    assert kernel_checker.holds(stated | {"b": "1/3", "misclassified": [1]}, ROWS, [1, -1], [1.0, 1.0])
    assert not kernel_checker.holds(stated | {"b": "1/3"}, ROWS, [1, -1], [1.0, 1.0])
    assert kernel_checker.holds(stated | {"b": "1/5"}, ROWS, [1, -1], [1.0, 1.0])


def test_a_kernels_rows_may_leave_out_their_zeros():
    rows = [([0], [1.0]), ([1], [1.0]), ([0], [2.0])]
    stated = ON_MARGIN | LINE | {"features": 2, "alpha": ["1", "1", "0"], "objective": "1"}
    assert kernel_checker.holds(stated, rows, [1, -1, 1], [1.0] * 3)
