"""Each part of a certificate is handed an uncertainty that is large enough to see, and must pass it on."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from bounds_harness import certify
from samples import blobs, clusters

import convexclf as cc
from convexclf.budget import Budget
from convexclf.certify import decrement
from convexclf.certify.exact import farkas
from convexclf.certify.gap import DualPoint
from convexclf.certify.gate import Gate
from convexclf.problems.candidate import Candidate
from convexclf.problems.penalties import Mixture
from convexclf.problems.penalties.penalty import Penalty
from convexclf.rows import EPS, rounding

PAIR = [[1.0], [-1.0]], [1, 0]


def point_of(problem, alpha=None, w=None, *, precise):
    zero_w, b = problem.split(np.zeros(problem.shape))
    return DualPoint.of(problem.terms, Candidate(zero_w if w is None else w, b, alpha), precise)


def claiming_balance(point, truth):
    """With the pull on b computed as zero, and the truth within its error."""
    pull = truth.pulls[0]
    values, errors = point.pulls[0].values.copy(), point.pulls[0].errors.copy()
    errors[..., -1] = np.abs(pull.values[..., -1])
    values[..., -1] = 0
    return replace(point, pulls=[point.pulls[0]._replace(values=values, errors=errors)])


@pytest.mark.parametrize("precise", [False, True])
@pytest.mark.parametrize("is_hidden", [False, True])
def test_balancing_two_classes_covers_the_change_in_the_pull(precise, is_hidden):
    """α = (1, ¾) is balanced by lowering the first to ¾, which leaves a pull of 3/2."""
    problem = cc.SoftMarginSVM(*PAIR, 10)
    point = point_of(problem, np.array([1.0, 0.75]), precise=precise)
    repaired = Gate(problem).repairs[0](claiming_balance(point, point) if is_hidden else point, np.inf)
    assert abs(repaired.pull.values[0] - 1.5) <= repaired.pull.errors[0] and repaired.shrink > 0.25


@pytest.mark.parametrize("precise", [False, True])
@pytest.mark.parametrize("is_hidden", [False, True])
def test_balancing_flows_covers_the_removal_of_a_whole_path(precise, is_hidden):
    """The only flow runs from class 0 through 1 to 2, so the balanced one is none."""
    problem = cc.MulticlassSVM([[0, 1e-3, 1e3, 1e6], [0, -1e-3, -1e3, -1e6], [0, 0, 0, 0]], [0, 1, 2], 10)
    point = point_of(problem, np.eye(3, k=1), precise=precise)
    repaired = Gate(problem).repairs[0](claiming_balance(point, point) if is_hidden else point, np.inf)
    assert (np.abs(repaired.pull.values) <= repaired.pull.errors)[:, :-1].all() and repaired.cost >= 2


@pytest.mark.parametrize("factor", [1, 0.01])
@pytest.mark.parametrize("shared", [0, 1e-5, 1e-4, 3e-4, 1e-3, 1e-2, 1])
def test_a_newton_step_charges_what_all_classes_share(factor, shared):
    problem = cc.Softmax(*clusters(30, 2, 3), 0.1, intercept="none", penalty_factor=[factor, factor])
    best = cc.solve(problem)
    w = best.w + 1e-4 * np.array([[1], [-1], [0]]) + shared
    repaired = Gate(problem).repairs[-1](point_of(problem, w=w, precise=True), np.inf)
    assert repaired.cost >= problem.objective(w, best.b) - best.objective


def test_an_uncertain_pull_may_be_one_that_all_classes_share():
    problem = cc.Softmax(*clusters(30, 1, 3), 0.1, intercept="none", constraints=["x0 <= 100"])
    guess = cc.solve(problem)
    point = DualPoint.of(problem.terms, Candidate(guess.w, guess.b, None, guess.multipliers), True)
    rows, limits = point.pulls
    uncertain = replace(point, pulls=[rows, limits._replace(values=limits.values + 1, errors=limits.errors + 1)])
    assert Gate(problem).repairs[-1].gradient(uncertain)[2] >= 3 * 2**2 / 2 - 1e-9


@pytest.mark.parametrize("precise", [False, True])
def test_the_rounding_of_the_probabilities_reaches_the_open_weights(monkeypatch, precise):
    problem = cc.Logistic(*PAIR, 1, penalty="l1")
    monkeypatch.setattr(decrement, "EPS", 1e-6)
    point = point_of(problem, precise=precise)
    step = Gate(problem).repairs[0]
    repaired = step(point, np.inf)
    of_step = np.sqrt(repaired.cost) * np.sqrt(0.5)
    assert repaired.pull.errors[0] >= 4e-6 * point.charges[0].duals[0].sum() + of_step


def test_a_hessian_that_its_rounding_could_make_singular_bounds_nothing(monkeypatch):
    problem = cc.Logistic([[1.0], [-1.0]] * 2, [0, 0, 1, 1])
    arguments = (problem, problem.design, problem.design.norms, np.zeros(2), np.zeros(4))
    assert decrement._hessian_bound(*arguments)[0] == 0
    monkeypatch.setattr(decrement, "EPS", 0.13)
    assert decrement._hessian_bound(*arguments)[0] == np.inf


def test_each_diagonal_is_below_every_matrix_within_the_error():
    H = np.array([[1, 0.9], [0.9, 1]])
    diagonals = list(decrement._diagonals_below(H, 0.09))
    assert len(diagonals) == 2
    assert all(np.linalg.eigvalsh(H - 0.09 * np.eye(2) - np.diag(roots**2))[0] > -1e-15 for roots in diagonals)


def test_a_problem_with_no_intercept_takes_no_b():
    problem = cc.SoftMarginSVM([[1.0], [2.0], [3.0]], [1, 1, 0], 0.01, intercept="none")
    assert certify(problem, [0.0], 1.0, alpha=[0, 0, 0.01], precise=True).gap == np.inf
    with pytest.raises(TypeError, match="shape"):
        certify(problem, [0.0], np.zeros(1), precise=True)


def test_zero_weights_cannot_be_lengthened_to_a_hard_margin():
    assert certify(cc.HardMarginSVM(*PAIR), [0.0], alpha=[0, 0], precise=True).gap == np.inf


def test_under_constraints_the_distance_takes_two_steps():
    problem = cc.SoftMarginSVM(*PAIR, 0.1, intercept="none", constraints=["x0 <= 5"])
    assert certify(problem, [0.3], alpha=[0.1, 0.1], prices=[0], precise=True).w_error >= 2 * 0.1 - 1e-12


def test_a_sum_over_rival_classes_is_rounded():
    problem = cc.MulticlassSVM(*clusters(12, 2, 3), 1, loss="weston_watkins")
    point = point_of(problem, precise=True)
    assert point.values[0].error >= 3 * EPS * point.values[0].total and point.charges[0].shrink >= 3 * EPS


@pytest.mark.parametrize("shares", [None, [0.5, 0.25, 0.25]])
def test_large_scores_lose_digits_when_softmax_subtracts_them(shares):
    """The scores are exact, so all of the error is that of their differences."""
    y = [0, 1, 2] if shares is None else np.array([np.roll(shares, k) for k in range(3)])
    problem = cc.Softmax([[1.0]] * 3, y, 0.5, intercept="none")
    losses = problem.terms.losses
    scores = rounding.Bounded.of(np.full((3, 3), 2.0**40), np.zeros((3, 3)))
    exact = replace(losses, operator=type("Exact", (), {"bounded_times": lambda *_, **__: scores})())
    value = exact.value(None, None, precise=True)
    lost = 2 * EPS * 2.0**40
    of_targets = 0 if shares is None else 4 * 3 * lost * np.abs(0.5 * losses.loss.linear_part).sum()
    assert value.error >= 2 * lost * np.abs(value.slopes).sum() + of_targets
    assert exact.charge(value, Candidate(None, None)).unseen >= 0.999 * 9 * lost**2 * 0.5 / 2


def test_a_small_score_is_rounded_at_the_size_of_its_rows_largest():
    assert (rounding.in_subtraction(np.array([[1.0, 2.0**60]])) >= EPS * 2.0**60).all()


def test_a_long_sum_is_precise_across_its_runs():
    values = np.resize([1e16, 1.0, -1e16], 600_000)
    total, error = rounding.precise_sum(values)
    assert abs(total - 200_000) <= error < 1


def test_the_centring_of_a_constraint_on_b_carries_its_rounding():
    X, y = blobs(20, 2)
    problem = cc.SoftMarginSVM(X + np.array([1e6 / 3, 0]), y, constraints=["b >= 0"])
    pull = problem.terms.others[0].pull(np.array([0.1]), True)
    exact = -Fraction(problem.design.centre[0]) * Fraction(0.1)
    assert 0 < abs(Fraction(pull.values[0]) - exact) <= pull.errors[0] and pull.sizes[0] >= abs(pull.values[0])
    assert pull.errors[0] >= 2.5 * EPS * abs(pull.values[0])  # The sum, the product, and adding it to the rest.


def test_a_penalty_is_on_the_scaled_weights():
    penalty = Penalty.of(Mixture("", ridge=1.0, l1=1.0), np.array([3.0]), np.array([2.0]), on_intercept=False)
    assert penalty.value(np.array([5.0, 7.0])) == 3 * (10**2 / 2 + 10)


@pytest.mark.parametrize("precise", [False, True])
def test_a_guessed_steps_rounding_adds_to_that_of_the_probabilities(monkeypatch, precise):
    problem = cc.Softmax([[1.0]] * 3, [0, 1, 2], 1, penalty="l1", intercept="none")
    monkeypatch.setattr(decrement, "EPS", 1e-3)
    monkeypatch.setattr(decrement, "SUM_ERROR", 1e-3)
    point = point_of(problem, precise=precise)
    guessed = replace(point, charges=[point.charges[0]._replace(gap=1.0)])
    without, after = (Gate(problem).repairs[0](each, np.inf).pull.errors[:, 0] for each in (point, guessed))
    curvature = 3 * 2 / 9
    assert (after >= without + 0.999 * 3e-3 * np.sqrt(curvature)).all()


def test_columns_that_cancel_in_a_basis_leave_more_rounding_in_the_hessian(monkeypatch):
    problem = cc.Logistic([[1.0], [-1.0]] * 2, [0, 0, 1, 1])
    monkeypatch.setattr(decrement, "EPS", 0.0013)
    lengths = problem.design.norms / 100
    assert decrement._hessian_bound(problem, problem.design, lengths, np.zeros(2), np.zeros(4))[0] == np.inf


def test_the_curvature_gives_a_distance_only_while_no_score_moves_far():
    """Each class's score has the curvature 2/3, and the two that move share a least eigenvalue of 1/3."""
    problem = cc.Softmax([[1.0]] * 3, [0, 1, 2], intercept="none")
    design = problem.design
    _, to_distance, local_to = decrement._hessian_bound(problem, design, design.norms, np.zeros(3), np.zeros((3, 3)))
    assert to_distance >= 4 * np.sqrt(3 / (1 / 3)) and local_to <= 0.5 / np.sqrt(2 * 3 / (1 / 3))


def test_an_inverse_that_rounding_could_double_gives_no_diagonal():
    size = 20
    H = np.eye(size)
    H[0, 1] = H[1, 0] = 1 - size * rounding.gamma(size)
    assert len(list(decrement._diagonals_below(H, 0.0))) == 1


def test_a_scores_own_error_adds_to_that_of_its_differences():
    losses = cc.Softmax([[1.0]] * 3, [0, 1, 2], 1, intercept="none").terms.losses
    lost = 2 * EPS * 2.0**40
    scores = rounding.Bounded.of(np.full((3, 3), 2.0**40), np.full((3, 3), lost))
    value = losses.value(np.zeros((3, 1)), np.zeros(3), precise=True)._replace(excess=scores)
    assert losses.charge(value, Candidate(None, None)).unseen >= 0.999 * 9 * (2 * lost) ** 2 / 2


def test_each_half_of_a_float_has_at_most_26_bits():
    values = np.random.default_rng(0).uniform([1, 1, 2 - 2**-24], [2, 1 + 2**-25, 2], (2000, 3))
    high, low = rounding._halves(values)
    assert (high + low == values).all()
    assert all((np.frexp(half)[0] * 2**26 % 1 == 0).all() for half in (high, low))


def test_an_inverse_that_rounding_leaves_in_doubt_shows_no_positive_solution(monkeypatch):
    M = np.array([[1, -1], [1, -0.99]])
    budget = Budget.of(cc.SoftMarginSVM(*PAIR))
    assert farkas.positive_solution(M, M.sum(axis=1), budget) is not None
    monkeypatch.setattr(farkas, "gamma", lambda size: 0.15 / 400)
    assert farkas.positive_solution(M, M.sum(axis=1), budget) is None


def test_an_entry_that_underflows_counts_for_as_much_as_its_weight(monkeypatch):
    monkeypatch.setattr(farkas, "SMALLEST", 0.01)
    assert farkas.positive_solution(np.array([[0.01]]), np.ones(1), Budget.of(cc.SoftMarginSVM(*PAIR))) is None
