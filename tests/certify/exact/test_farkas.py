"""The witness check gives the exact truth, whichever rows floating point has suggested."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
import rational_oracle as oracle
from flint import fmpz_mat
from scipy import linalg

import convexclf as cc
from convexclf.budget import Budget
from convexclf.certify.exact import farkas
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.certify.exact.ratios import Ratios
from convexclf.errors import Stuck
from convexclf.solvers.active_set.rational import Multipliers
from convexclf.solvers.existence import alternative, cone

HAIR = Fraction(1, 3**70)
THIRD = Fraction(1, 3)


def system_of(rows):
    y = np.arange(len(rows)) % 2
    return Inequalities.of(cc.Logistic(oracle.signed_rows(rows, y, intercept=False), y, intercept="none"))


def decide(rows, target, guess, among):
    """The rows and weights that make the target, or else a direction that refutes it."""
    found = alternative.decide(system_of(rows), Ratios.of(target), among, np.array(guess, int), Budget(1e10))
    if isinstance(found, farkas.Combination):
        return (found.rows, found.weights), None
    return None, found.fractions()


def forge_the_inverse(monkeypatch, inverse):
    monkeypatch.setattr(linalg.lapack, "dgetrs", lambda *_: (inverse, 0))


def is_made(rows, target, guess, among=None):
    """The verdict, after a check of the witness that came with it."""
    rows = oracle.exact(rows)
    target = oracle.exact(target)
    among = np.arange(len(rows)) if among is None else np.array(among)
    combination, direction = decide(rows, target, guess, among)
    if combination is None:
        assert all(rows[among] @ direction >= 0)
        assert target @ direction < 0
        return False
    used, weights = combination
    assert set(used) <= set(among)
    assert all(weights > 0)
    assert oracle.in_cone(rows[used], target)
    terms = oracle.exact(weights)[:, None] * rows[used]
    assert all(abs(terms.sum(axis=0) - target) <= 1e-12 * abs(terms).sum(axis=0))
    return True


CASES = {
    "rows in general position": ([[2, 1], [1, 3]], [3, 4], [0, 1], True),
    "fractions in general position": ([[2, THIRD], [THIRD, 3]], [3, 4], [0, 1], True),
    "a tiny positive weight": ([[1, 0], [1, 1]], [1 + HAIR, 1], [0, 1], True),
    "a weight of zero": ([[1, 0], [1, 1]], [1, 1], [0, 1], True),
    "a tiny negative weight": ([[1, 0], [1, 1]], [1 - HAIR, 1], [0, 1], False),
    "a row that misses by a hair": ([[1, 1 + HAIR], [0, 1]], [1, 1], [0], False),
    "a target in a column that no row uses": ([[1, 0, 0], [0, 1, 0]], [1, 1, HAIR], [0, 1], False),
    "a row in a column that the target does not use": ([[1, 0, HAIR], [0, 1, 0]], [1, 1, 0], [0, 1], False),
    "a singular square that misses": ([[1, 2], [2, 4]], [3, 6 + HAIR], [0, 1], False),
    "a singular square that hits": ([[1, 2], [2, 4]], [3, 6], [0, 1], True),
    "a square that only floats find regular": ([[1, THIRD], [5 * THIRD, 5 * THIRD**2]], [3, 1 + HAIR], [0, 1], False),
    "a square that only floats find singular": ([[1, 1], [-1, -1 + HAIR]], [0, 1], [0, 1], True),
    "the same square, the other way": ([[1, 1], [-1, -1 - HAIR]], [0, 1], [0, 1], False),
    "a repeated row": ([[1, 0], [0, 1]], [1, 1], [0, 0], True),
    "a guess that leaves out a tiny row": ([[1, 0], [0, HAIR], [1, -1]], [1, 1], [0, 2], True),
    "a direction that one row breaks by a hair": ([[1, 0], [-1, HAIR]], [0, 1], [], True),
    "a residual too small for a float": ([[1, 0], [0, 1], [1, -(HAIR**12)]], [1, -(HAIR**12)], [0], True),
    "a row of zeros": ([[0, 0], [1, 0]], [0, 1], [0], False),
    "a target of zeros": ([[1, 0], [0, 1]], [0, 0], [], True),
    "a target of zeros and a square guess": ([[1, 0], [0, 1]], [0, 0], [0, 1], True),
}


@pytest.mark.parametrize("name", CASES)
def test_a_misleading_guess(name):
    rows, target, guess, truth = CASES[name]
    assert is_made(rows, target, guess) == truth


def test_only_the_given_rows_take_part():
    rows = [[1, 0], [0, 1], [-1, 0]]
    assert is_made(rows, [-1, 1], [1])
    assert not is_made(rows, [-1, 1], [1], among=[0, 1])


@pytest.mark.parametrize("closeness", [0, 4, 8, 12, 15, 18])
def test_rounding_never_makes_a_negative_weight_positive(closeness):
    """The last row is within 10^−closeness of the first, and no entry is a float."""
    random = np.random.default_rng(closeness)
    for size in (2, 2, 2, 2, 2, 2, 3, 3, 3, 5):
        rows = oracle.exact(random.integers(-999, 1000, (size, size)).tolist()) / 997
        rows[-1] = rows[0] + rows[-1] / 10**closeness
        rows *= Fraction(10) ** int(random.integers(-6, 7))
        weights = oracle.exact(random.integers(1, 1000, size).tolist()) * Fraction(10) ** int(random.integers(-9, 9))
        weights[random.integers(size)] = -HAIR
        assert not is_made(rows, weights @ rows, range(size))


def test_the_error_bound_holds_for_any_inverse(monkeypatch):
    """With R = (I − E)·M⁻¹ the computed weights are off by E²u, which here lifts the negative one above zero."""
    for rows in np.array([[[1, 0], [0, 1]], [[2, 1], [1, 3]], [[2000, -1000], [-1000, -3000]]]):
        target = np.array([Fraction(-1, 10**6), 1]) @ oracle.exact(rows.tolist())
        for own, across in product((0.01, 0.2, 0.55, 0.9, 1.0), (0.001, 0.04)):
            E = np.array([[own, -across], [0, 0]])
            forge_the_inverse(monkeypatch, (np.eye(2) - E) @ np.linalg.inv(rows.T))
            assert not is_made(rows.tolist(), target, [0, 1])


def test_any_guess_on_small_tied_rows():
    random = np.random.default_rng(0)
    verdicts = set()
    for _ in range(25):
        rows = oracle.exact(random.integers(-2, 3, (6, 3)).tolist())
        target = rows[:2].sum(axis=0)
        target[random.integers(3)] += HAIR * int(random.integers(-1, 2))
        guess = random.permutation(6)[: random.integers(7)]
        verdicts.add(is_made(rows, target, guess))
    assert verdicts == {True, False}


@pytest.mark.parametrize("lift", [HAIR, 0])
def test_the_one_row_that_matters_is_found_among_many_close_calls(lift):
    rows = [[k + 1, 0] for k in range(520)] + [[-1, lift]]
    assert is_made(rows, [0, 1], [0]) == (lift > 0)


def test_a_target_too_small_for_floats():
    tiny = Fraction(1, 10**400)
    assert not is_made([[1, 0], [2, 3]], [tiny, 2 * tiny], [0, 1])


WIDTH = 22
LEFTOVER = np.array([-1, -1] + [0] * (WIDTH - 3) + [1])  # On a row, the rounding of its last column.


def computed_rows(count, seed=0):
    """Floats whose last two columns are rounded sums of others, at their binary values."""
    X = np.random.default_rng(seed).normal(size=(count, WIDTH)) * np.logspace(0, 3, WIDTH)
    X[:, -2] = X[:, 2] + X[:, 3] + X[:, 4]
    X[:, -1] = X[:, 0] + X[:, 1]
    return np.frompyfunc(Fraction, 1, 1)(X)


def whitened(system, target, among):
    return alternative._after_whitening(system, Ratios.of(target), among, among[:3], Budget(1e10))


def assert_makes(rows, target, used, weights):
    """The weights are those of the exact solution, which is positive."""
    equations = Ratios.of(np.vstack([rows[used], target]).ravel()).numerators.reshape(-1, len(target))
    solution = fmpz_mat(equations[:-1].T.tolist()).solve(fmpz_mat(equations[-1:].T.tolist())).entries()
    assert min(solution) > 0
    assert weights == pytest.approx([int(u.p) / int(u.q) for u in solution], rel=1e-8, abs=0)


@pytest.mark.parametrize("size", [Fraction(1, 7**30), THIRD, 10**30])
def test_computed_columns_need_no_pivots(size, monkeypatch):
    monkeypatch.setattr(alternative, "RationalDual", None)
    rows = computed_rows(90)
    among = np.arange(10, 90)
    target = size * rows[among].sum(axis=0)
    (used, weights), _ = decide(rows, target, among[: WIDTH - 2], among)
    assert set(used) <= set(among)
    assert_makes(rows, target, used, weights)


@pytest.mark.parametrize("weight", [Fraction(1, 1000), HAIR, 0, -HAIR, Fraction(-1, 10**15), Fraction(-1, 1000)])
def test_whitening_keeps_the_sign_of_a_small_weight(weight):
    """The rows are independent, so the target has only these weights."""
    for seed in range(3):
        rows = computed_rows(WIDTH, seed)
        target = rows[:-1].sum(axis=0) + weight * rows[-1]
        found = whitened(system_of(rows), target, np.arange(WIDTH))
        assert found is not None or weight <= HAIR
        if found is not None:
            assert weight > 0
            assert_makes(rows, target, found.rows, found.weights)


def test_a_target_that_only_the_rounding_keeps_out_of_the_cone():
    """No row's sum was rounded down, and the target's is short by a hair."""
    rows = computed_rows(60)
    rows[rows @ LEFTOVER < 0] *= -1
    among = np.arange(len(rows))
    inside = rows.sum(axis=0)
    assert inside @ LEFTOVER > 0
    assert whitened(system_of(rows), inside, among) is not None
    target = rows[rows @ LEFTOVER == 0].sum(axis=0)
    target[-1] -= HAIR
    assert whitened(system_of(rows), target, among) is None
    assert not is_made(rows, target, among[: WIDTH - 2])


def test_whitening_loses_no_equation():
    """Every row meets the equation exactly, in a sum or in a column of zeros, and the target misses it."""
    among = np.arange(60)
    for factor in (1, 0):
        rows = computed_rows(60)
        rows[:, -1] = factor * (rows[:, 0] + rows[:, 1])
        target = rows.sum(axis=0)
        target[-1] += HAIR
        assert whitened(system_of(rows), target, among) is None


def test_whitening_a_sample_uses_only_the_given_rows(monkeypatch):
    monkeypatch.setattr(alternative, "WHITENED_ENTRIES", 80 * WIDTH)
    rows = computed_rows(240)
    among = np.arange(1, 240, 2)
    target = rows[among].sum(axis=0)
    found = whitened(system_of(rows), target, among)
    assert set(found.rows) <= set(among)
    assert_makes(rows, target, found.rows, found.weights)


def test_rows_that_conflict_in_floats_and_not_exactly_get_no_verdict():
    """Every sum was rounded up, so a long multiple of `LEFTOVER` puts every margin above 1."""
    rows = computed_rows(300)
    rows = rows[rows @ LEFTOVER > 0]
    system = system_of(rows).with_targets()
    with pytest.raises(Stuck, match="depends on their rounding"):
        whitened(system, [0] * WIDTH + [1], np.arange(len(rows)))


def test_rows_that_conflict_exactly_are_found():
    rows = computed_rows(90)
    target = [0] * WIDTH + [1]
    found = whitened(system_of(rows).with_targets(), target, np.arange(len(rows)))
    assert_makes(np.column_stack([rows, [1] * len(rows)]), target, found.rows, found.weights)


def test_an_exact_dependence_is_not_blamed_on_rounding():
    rows = computed_rows(60)
    rows[:, 0] = abs(rows[:, 0])
    rows[:, -1] = rows[:, 0] + rows[:, 1]
    assert whitened(system_of(rows).with_targets(), [0] * WIDTH + [1], np.arange(len(rows))) is None


def test_the_second_guess_is_checked_like_the_first(monkeypatch):
    monkeypatch.setattr(cone, "project", lambda _design, _target, among, _budget: cone.Projection(among, None))
    rows = computed_rows(WIDTH)
    for weight in (-HAIR, -THIRD):
        assert whitened(system_of(rows), rows[:-1].sum(axis=0) + weight * rows[-1], np.arange(WIDTH)) is None


def test_units_are_exact_powers_of_two():
    equations = farkas.Equations(np.arange(2), np.array([[3, -(2**40)], [-1, 2**38], [0, 0]], object), 1, 1)
    floats, units = equations.in_floats[0], equations._units
    assert floats.tolist() == [[0.75, -0.5], [-0.25, 0.125]]
    assert (units * 3**30).tolist() == [4 * 3**30, 2**41 * 3**30]


def test_the_error_bound_holds_for_entries_near_underflow():
    M = 1e-295 * np.array([[2.0, 1.0], [1.0, 3.0]])
    assert farkas.positive_solution(M, M @ [3, -1e-9], Budget(1e8)) is None


def test_a_forged_combination_is_refused():
    system, rows = system_of(oracle.exact([[1, 0], [0, 1], [1, 1]])), np.arange(3)

    def checked(*weights):
        return farkas.from_fractions(system, Ratios.of([2, 3]), rows, Ratios.of(weights), Budget(1e10))

    assert checked(1, 2, 1).weights.tolist() == [1, 2, 1]
    assert checked(1, 2 + HAIR, 1) is None
    assert checked(-HAIR, 1 - HAIR, 2 + HAIR) is None


def test_a_forged_direction_is_refused():
    system = system_of(oracle.exact([[1, 0], [0, 1], [1, 1]]))

    def refutes(*theta):
        return farkas.is_direction(system, Ratios.of([-1, 3]), np.arange(3), Ratios.of(theta), Budget(1e10))

    assert refutes(1, 0) and refutes(3 + HAIR, 1)
    assert not refutes(3, 1)
    assert not refutes(1, -HAIR)


@pytest.mark.parametrize("residual", [[0, 0], [1, -1]])
def test_a_fault_in_the_exact_search_gives_no_verdict(monkeypatch, residual):
    wrong = Multipliers(np.arange(2), np.array([THIRD, THIRD]), np.arange(0))
    monkeypatch.setattr(alternative.RationalDual, "solve", lambda *_: (Ratios.of(residual), wrong))
    with pytest.raises(Stuck, match="failed its check"):
        decide(oracle.exact([[1, 0], [0, 1]]), [-1, 1], [], np.arange(2))


def test_whitening_too_few_rows_loses_no_equation():
    budget = Budget(1e10)
    equations = farkas.Equations.of(system_of(oracle.exact([[1, 0], [1, 1]])), Ratios.of([1, -1]), np.arange(1), budget)
    assert equations.whitened(budget).enclosed(np.arange(1), budget) is None


def test_a_combination_holds_no_row_of_zero_weight():
    system = system_of(oracle.exact([[1, 0], [0, 1]]))
    assert farkas.from_fractions(system, Ratios.of([2, 0]), np.arange(2), Ratios.of([2, 0]), Budget(1e10)) is None


@pytest.mark.parametrize("own", [0.55, 0.9, 1.0])
def test_an_inverse_that_barely_contracts_encloses_nothing(monkeypatch, own):
    """R lifts the negative weight above zero, and is too small in that row for the residual to show it."""
    forge_the_inverse(monkeypatch, np.array([[1 - own, 0.001], [0, 1]]))
    assert farkas.positive_solution(np.eye(2), np.array([-1e-6, 1]), Budget(1e8)) is None
