"""Every verdict agrees with rational arithmetic on small problems that are shifted, scaled, tied and nearly collinear.

A refusal is allowed only where the problem is `extreme`, and a false verdict never is.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import rational_oracle as oracle
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint

import convexclf as cc

seeds = st.integers(0, 10**6)
intercepts = st.sampled_from(["free", "free", "none"])


@dataclass(frozen=True)
class Case:
    X: np.ndarray
    y: np.ndarray
    numbers: np.ndarray
    """What X stands for, in fractions."""
    is_extreme: bool
    random: np.random.Generator


def case_of(seed, *, decimal=None, classes=2):
    """Small whole numbers, so that rows tie, then bent: in decimal as if typed, or in binary as if computed."""
    random = np.random.default_rng(seed)
    n, d = random.integers(4, 11), random.integers(1, 4)
    base = 10 if (random.random() < 0.5 if decimal is None else decimal) else 2
    numbers = oracle.exact(random.integers(0, 4, (n, d)).tolist())
    scores = numbers.astype(float) @ random.standard_normal(d) + random.choice([0.01, 1]) * random.standard_normal(n)
    y = np.argsort(np.argsort(scores)) * classes // n
    tiny = Fraction(1, base ** int(random.integers(6, 13) if base == 10 else random.integers(20, 48)))
    bend = random.choice(["none", "none", "nudged", "collinear", "shifted", "far"])
    if bend == "nudged":
        numbers[random.integers(n), random.integers(d)] += tiny * int(random.choice([-1, 1]))
    if bend == "collinear":
        numbers = np.column_stack([numbers, numbers[:, 0] + tiny * random.integers(-1, 2, n).astype(object)])
    if bend in ("shifted", "far"):
        numbers[:, 0] += 100 if bend == "shifted" else 1 / tiny
    numbers = numbers * [Fraction(base) ** int(power) for power in random.integers(-3, 4, numbers.shape[1])]
    X = numbers.astype(float)
    # A column that could have been typed is read in decimal, whichever way it was made.
    for j, column in enumerate(X.T.tolist()):
        if all(float(f"{value:.15g}") == value for value in column):
            numbers[:, j] = [Fraction(repr(value)) for value in column]
    return Case(X, y, numbers, bend in ("nudged", "collinear", "far"), random)


def outcome(problem, case):
    try:
        return cc.solve(problem)
    except cc.UncertifiedError as error:
        assert case.is_extreme, error
        return error
    except cc.ConvexClfError as error:
        return error


@settings(max_examples=120)
@given(seeds, intercepts)
def test_whether_a_hard_margin_exists(seed, intercept):
    case = case_of(seed)
    rows = oracle.signed_rows(case.numbers, case.y, intercept == "free")
    found = outcome(cc.HardMarginSVM(case.X, case.y, intercept=intercept), case)
    assert isinstance(found, cc.NotSeparableError) == oracle.is_infeasible(rows, [1] * len(rows))
    if isinstance(found, cc.NotSeparableError):
        assert oracle.is_infeasible(rows[found.rows], [1] * len(found.rows))


@given(seeds)
def test_whether_constraints_leave_a_hard_margin(seed):
    case = case_of(seed)
    G = case.random.integers(-1, 2, (2, case.X.shape[1]))
    targets = case.random.integers(-1, 2, 2)
    margins = oracle.signed_rows(case.numbers, case.y)
    rows = np.vstack([margins, oracle.exact(np.column_stack([G, [0, 0]]).tolist())])
    found = outcome(cc.HardMarginSVM(case.X, case.y, constraints=[LinearConstraint(G, targets)]), case)
    is_refuted = isinstance(found, cc.NotSeparableError | cc.InputError)
    assert is_refuted == oracle.is_infeasible(rows, [1] * len(margins) + targets.tolist())
    if isinstance(found, cc.NotSeparableError):
        assert oracle.is_infeasible(margins, [1] * len(margins))


@settings(max_examples=120)
@given(seeds, intercepts)
def test_whether_an_mle_exists_and_what_runs_away(seed, intercept):
    case = case_of(seed)
    if not case.X.any():
        return
    rows = oracle.signed_rows(case.numbers, case.y, intercept == "free")
    separable = oracle.separable_rows(rows)
    found = outcome(cc.Logistic(case.X, case.y, intercept=intercept), case)
    assert isinstance(found, cc.SeparationError) == bool(separable)
    if separable:
        up, down = oracle.possible_signs(rows)
        assert found.rows.tolist() == separable
        assert found.kind == ("complete" if len(separable) == len(rows) else "quasi")
        assert [*found.infinite, found.infinite_intercept][: len(up)] == (1 * up - down).tolist()
        assert found.undetermined.tolist() == np.flatnonzero((up & down)[: case.X.shape[1]]).tolist()
        assert found.unexamined == 0


@settings(max_examples=25)
@given(seeds)
def test_whether_a_softmax_mle_exists(seed):
    case = case_of(seed, classes=3)
    unit = np.eye(3, dtype=int).astype(object)
    pairs = [(i, k) for i, label in enumerate(case.y) for k in range(3) if k != label]
    rows = np.array([np.kron((unit[case.y[i]] - unit[k])[1:], [*case.numbers[i], 1]) for i, k in pairs])
    separable = oracle.separable_rows(rows)
    found = outcome(cc.Softmax(case.X, case.y), case)
    assert isinstance(found, cc.SeparationError) == bool(separable)
    if separable:
        assert found.rows.tolist() == [i for i in range(len(case.y)) if {2 * i, 2 * i + 1} <= set(separable)]


@given(seeds, st.integers(2, 50))
def test_the_mle_is_that_of_the_same_model_in_good_columns(seed, power):
    random = np.random.default_rng(seed)
    good = np.column_stack([random.integers(-3, 4, 40), random.integers(-1, 2, 40)]) * 1.0
    y = good[:, 1] + 2 * random.standard_normal(40) > 0
    X = np.column_stack([good[:, 0] * 2.0**power, good[:, 0] * 2.0**power + good[:, 1]])
    try:
        truth = cc.solve(cc.Logistic(good, y))
        found = cc.solve(cc.Logistic(X, y))
    except cc.UncertifiedError as error:
        assert power > 30 and "x0, x1" in str(error)
    except cc.SeparationError:
        assert oracle.separable_rows(oracle.signed_rows(oracle.exact(good), 1 * y))
    else:
        assert abs(found.objective - truth.objective) <= found.gap + truth.gap and not found.collinear


@settings(max_examples=100)
@given(seeds, st.sampled_from([None, Fraction(1, 30), 1, 100]), st.sampled_from(["free", "free", "penalized", "none"]))
def test_positions_roles_and_verdicts_on_weights(seed, C, intercept):
    case = case_of(seed, decimal=True)
    kind, options = (cc.HardMarginSVM, {}) if C is None else (cc.SoftMarginSVM, {"C": C})
    problem = kind(case.X, case.y, intercept=intercept, **options)
    try:
        solution = cc.solve(problem)
    except (cc.NotSeparableError, cc.UncertifiedError):
        return
    support = cc.support_vectors(solution)
    proof = support.proof
    rows = oracle.signed_rows(case.numbers, case.y, intercept != "none")
    theta = np.array([*proof.w, proof.b], object)[: rows.shape[1]]
    alpha = np.array(proof.alpha, object)
    margins = rows @ theta
    penalised = np.where(np.arange(len(theta)) < case.X.shape[1] + (intercept == "penalized"), theta, 0)
    assert (alpha @ rows == penalised).all() and min(alpha) >= 0 and (C is None or max(alpha) <= C)
    assert (alpha[margins > 1] == 0).all() and (alpha[margins < 1] == C).all()
    assert support.on_margin.tolist() == np.flatnonzero(margins == 1).tolist()
    assert support.misclassified.tolist() == np.flatnonzero(margins < 0).tolist()
    if len(tied := support.on_margin):
        assert support.role[tied].tolist() == oracle.roles(rows[tied], alpha[tied], [C] * len(tied))

    if C is not None and not case.is_extreme:
        for size in (1e-7, 1e-4, 1e-2):
            near = np.array(theta, float) * (1 + size * case.random.standard_normal(len(theta)))
            given = oracle.exact(near)
            penalty = sum(given[: case.X.shape[1] + (intercept == "penalized")] ** 2) / 2
            in_binary = oracle.signed_rows(oracle.exact(case.X), case.y, intercept != "none")
            truth = (penalty + C * sum(np.maximum(1 - in_binary @ given, 0))) / proof.objective - 1
            verdict = cc.verify(problem, near[: case.X.shape[1]], near[case.X.shape[1] :].sum(), solution=solution)
            assert verdict.ok == (truth <= 1e-3)
            # It is measured from the bound, which lies up to twice the tolerance of the solve below the optimum.
            assert -1e-12 <= (1 + verdict.suboptimality) / float(1 + truth) - 1 <= 2.1e-9
