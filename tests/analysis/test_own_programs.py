"""Verdicts and KKT reports on programs written in plain cvxpy."""

import cvxpy as cp
import numpy as np
import pytest
from samples import blobs, clusters, iris, separable_iris

import convexclf as cc

X, LABELS = blobs(40, 3)
X = X + 0.7
Y = 2.0 * LABELS - 1
SOFT = cc.SoftMarginSVM(X, Y, 2.0)


def primal(C=2.0, penalty=lambda w, b: cp.sum_squares(w) / 2, loss=cp.sum, has_floor=True, sign=1, rows=(X, Y)):
    w, b, xi = cp.Variable(rows[0].shape[1]), cp.Variable(), cp.Variable(len(rows[1]))
    constraints = [cp.multiply(rows[1], rows[0] @ w + sign * b) >= 1 - xi, *[xi >= 0] * has_floor]
    return cp.Problem(cp.Minimize(penalty(w, b) + C * loss(xi)), constraints)


def dual(cap=2.0, half=0.5, extra=lambda alpha: 0, balance=True, floor=True, K=X @ X.T):
    alpha = cp.Variable(len(Y))
    gain = cp.sum(alpha) - half * cp.quad_form(alpha, cp.psd_wrap(np.outer(Y, Y) * K)) - extra(alpha)
    constraints = [*[alpha >= 0] * floor, *[Y @ alpha == 0] * balance, *([alpha <= cap] if cap is not None else [])]
    return cp.Problem(cp.Maximize(gain), constraints)


def in_one_vector(ones_at):
    theta = cp.Variable((4, 1))
    margins = (Y[:, None] * np.insert(X, ones_at, 1, axis=1)) @ theta
    w = theta[1:] if ones_at == 0 else theta[:-1]
    return cp.Problem(cp.Minimize(cp.sum(cp.pos(1 - margins)) / 40 + cp.sum_squares(w) / 160))


RIGHT = {
    "primal": primal,
    "w·x − b": lambda: primal(sign=-1),
    "whole square": lambda: primal(4, lambda w, b: cp.norm(w) ** 2),
    "b first": lambda: in_one_vector(0),
    "b last": lambda: in_one_vector(3),
    "dual": dual,
    "rescaled dual": lambda: dual(cap=1 / 40, half=40),
}
WRONG = {
    "squared slacks": lambda: primal(loss=cp.sum_squares),
    "unsquared norm": lambda: primal(penalty=lambda w, b: cp.norm(w) / 2),
    "L1 norm": lambda: primal(penalty=lambda w, b: cp.norm1(w)),
    "penalised intercept": lambda: primal(penalty=lambda w, b: (cp.sum_squares(w) + b**2) / 2),
    "missing ξ ≥ 0": lambda: primal(has_floor=False),
    "missing ξ ≥ 0, so": lambda: primal(has_floor=False, rows=(X[1:], Y[1:])),
    "squared hinge; and the unsquared norm ‖w‖; and C = 3 in": lambda: primal(
        3, lambda w, b: cp.norm(w), cp.sum_squares
    ),
    "Σαᵢyᵢ = 0 missing": lambda: dual(balance=False),
    "α ≥ 0 missing": lambda: dual(floor=False),
    "no cap α ≤ C": lambda: dual(cap=None),
    "is the squared hinge": lambda: dual(cap=None, extra=lambda alpha: cp.sum_squares(alpha) / 8),
    "a penalised intercept": lambda: dual(balance=False, K=X @ X.T + 1),
    "signs the other way round": lambda: primal(rows=(X, -Y)),
    "labels 0 and 1": lambda: primal(rows=(X, LABELS)),
    "no lookalike fits": lambda: primal(rows=(X, np.roll(Y, 1))),
    "has another optimum": lambda: dual(cap=1 + np.arange(40) % 3),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_program_passes_and_is_left_unsolved(name):
    program = RIGHT[name]()
    verdict = cc.verify(SOFT, program)
    assert verdict and verdict.distance < 1e-5 and verdict.agrees_at_C is None
    assert program.status is None and all(each.value is None for each in program.variables())
    assert all(each.dual_value is None for each in program.constraints)


@pytest.mark.parametrize("words", WRONG)
def test_a_wrong_program_is_named(words):
    problem = cc.SoftMarginSVM(X[1:], Y[1:], 2.0) if words.endswith("so") else SOFT
    verdict = cc.verify(problem, WRONG[words]())
    assert verdict.outcome == "not optimal" and words in str(verdict) and verdict.agrees_at_C is None


@pytest.mark.parametrize(
    ("program", "C"),
    [
        (primal(2 / 40), 0.05),
        (primal(2, lambda w, b: cp.sum_squares(w)), 1),
        (dual(cap=0.3), 0.3),
        (dual(half=0.125), 0.5),
    ],
)
def test_the_same_problem_at_another_C_says_which(program, C):
    verdict = cc.verify(SOFT, program)
    assert (
        not verdict and verdict.agrees_at_C == pytest.approx(C, rel=1e-5) and f"C = {C:g} in place of 2" in str(verdict)
    )
    assert cc.verify(SOFT.replace(C=C), program)


def test_a_solved_program_keeps_its_own_answer():
    program = primal()
    program.solve(solver="SCS", eps=0.1)
    before = (
        [each.value.copy() for each in program.variables()],
        program.value,
        program.constraints[0].dual_value.copy(),
    )
    assert cc.verify(SOFT, program)
    assert all(map(np.array_equal, before[0], (each.value for each in program.variables())))
    assert program.value == before[1] and np.array_equal(before[2], program.constraints[0].dual_value)


@pytest.mark.parametrize(
    "problem",
    [
        cc.HardMarginSVM(*separable_iris()),
        cc.Logistic(X, Y),
        cc.SoftMarginSVM(X, Y, penalty="l1", constraints=["x0 >= 0.2"]),
        cc.SoftMarginSVM(X, Y, loss="squared_hinge", robust=0.1, intercept="none"),
        cc.MulticlassSVM(*clusters(30, 3, 3), loss="crammer_singer"),
        cc.KernelSVM(X, Y),
    ],
    ids=lambda problem: problem.statement,
)
def test_our_own_formulations_pass_and_those_of_other_rows_do_not(problem):
    other = problem.replace(data=problem.data.with_features(problem.X * np.linspace(1, 3, problem.rows.n)[:, None]))
    for name in ["dual"] + ["primal"] * (not isinstance(problem, cc.KernelSVM)):
        assert cc.verify(problem, cc.formulate(problem, name).program)
        assert not cc.verify(problem, cc.formulate(other, name).program)


def test_a_hard_margin_may_be_stated_by_its_geometry():
    hard = cc.HardMarginSVM(*separable_iris())
    assert "over the least margin" in cc.verify(hard, cc.formulate(hard, "geometric").program).layout
    assert "no slack" in str(cc.verify(cc.SoftMarginSVM(*separable_iris(), 0.01), cc.formulate(hard).program))


def test_a_constraint_that_is_missing_or_added_is_told():
    bounded = SOFT.replace(constraints=["x0 >= 3"])
    assert "lacks a constraint" in str(cc.verify(bounded, primal()))
    assert "other constraints" in str(cc.verify(SOFT, cc.formulate(bounded).program))


def test_a_dual_passes_with_other_prices_and_on_the_rows_that_have_weight():
    signed = cc.SoftMarginSVM(*(part[50:] for part in iris()), constraints=["w >= 0"])
    weighted = SOFT.replace(sample_weight=np.arange(40) % 3)
    assert cc.verify(signed, cc.formulate(signed, "dual")) and cc.verify(weighted, cc.formulate(weighted, "dual"))
    assert cc.verify(signed, cc.formulate(signed.replace(constraints=None), "dual")).outcome == "not optimal"


def test_another_radius_is_not_taken_for_another_C():
    problem = SOFT.replace(C=100, constraints=["norm2(w) <= 0.2"])
    verdict = cc.verify(problem, cc.formulate(problem.replace(constraints=["norm2(w) <= 0.1"])))
    assert verdict.outcome == "not optimal" and verdict.agrees_at_C is None and "other constraints" in verdict.finding


def test_a_hard_margin_with_other_constraints_has_no_slacks_put_on_it():
    rows, labels = separable_iris()
    w, b = cp.Variable(rows.shape[1]), cp.Variable()
    program = cp.Problem(cp.Minimize(cp.sum_squares(w)), [cp.multiply(2 * labels - 1, rows @ w + b) >= 0])
    assert "other constraints than" in cc.verify(cc.HardMarginSVM(rows, labels), program).finding


def test_an_optimum_of_zero_is_met_to_the_tolerance_of_one_slack():
    problem = cc.SoftMarginSVM([[0], [2]], [0, 1], penalty="none")
    assert cc.verify(problem, [1 - 1e-9], -1.0) and not cc.verify(problem, [0.99], -1.0)
    assert cc.verify(problem, cc.formulate(problem)) and cc.verify(problem, cc.formulate(problem, "dual"))
    assert cc.verify(problem, cc.formulate(problem.replace(penalty="l2"), "dual")).outcome == "not optimal"


def test_w_may_be_the_difference_of_two_parts():
    u, v, b = cp.Variable(3, nonneg=True), cp.Variable(3, nonneg=True), cp.Variable()
    program = cp.Problem(cp.Minimize(cp.sum(u + v) + cp.sum(cp.pos(1 - cp.multiply(Y, X @ (u - v) + b)))))
    assert cc.verify(cc.SoftMarginSVM(X, Y, penalty="l1"), program)


def test_w_and_b_may_be_named():
    parts, b = cp.Variable((2, 3), nonneg=True, name="parts"), cp.Variable(name="offset")
    losses = cp.sum(cp.pos(1 - cp.multiply(Y, X @ (parts[0] - parts[1]) + b)))
    program = cp.Problem(cp.Minimize(cp.sum(parts) + losses))
    problem = cc.SoftMarginSVM(X, Y, penalty="l1")
    assert cc.verify(problem, program, w=parts[0] - parts[1], b="offset")
    with pytest.raises(cc.InputError, match=r"w cannot be found in the program, which has parts of shape \(2, 3\)"):
        cc.verify(problem, program)
    with pytest.raises(cc.InputError, match="w is not one of the program's variables"):
        cc.verify(problem, program, w=cp.Variable(3))


def test_a_program_that_is_not_convex_is_refused_by_its_part():
    w = cp.Variable(3, name="w")
    with pytest.raises(cc.InputError, match=r"constraint \[1\] .*w.* is convex"):
        cc.verify(SOFT, cp.Problem(cp.Minimize(cp.sum(w)), [w >= 0, cp.norm(w) == 1]))
    with pytest.raises(cc.InputError, match="objective is convex"):
        cc.verify(SOFT, cp.Problem(cp.Maximize(cp.norm(w))))
    with pytest.raises(cc.InputError, match="parameter C has no value"):
        cc.verify(SOFT, primal(cp.Parameter(nonneg=True, name="C")))


def test_a_programs_kkt_report_has_its_multipliers_and_says_that_it_is_not_certified():
    program, solution = primal(), cc.solve(SOFT)
    with pytest.raises(cc.InputError, match="has not been solved"):
        cc.kkt_report(program)
    program.solve(solver="CLARABEL")
    report = cc.kkt_report(program)
    assert report.multipliers[0] == pytest.approx(solution.alpha, abs=1e-5) and report.stationarity < 1e-6
    assert np.flatnonzero(report.active[0]).tolist() == cc.kkt_report(solution).active_margin.tolist()
    assert "NOT certified" in str(report) and report.to_dict()["certified"] is False
    program.variables()[0].value = solution.w + 0.5
    assert (
        cc.kkt_report(program).stationarity == pytest.approx(0.5, abs=1e-5)
        and cc.kkt_report(program).primal_feasibility > 0.1
    )


def test_a_maximum_a_cone_and_a_kink_are_reported_too():
    (maximum := dual()).solve(solver="CLARABEL")
    assert cc.kkt_report(maximum).stationarity < 1e-6
    x = cp.Variable(2, nonneg=True)
    (bounded := cp.Problem(cp.Minimize(cp.sum_squares(x + np.array([1, -1]))))).solve(solver="CLARABEL")
    assert cc.kkt_report(bounded).stationarity < 1e-6
    (cone := cp.Problem(cp.Maximize(cp.sum(x)), [cp.SOC(cp.Constant(1), x)])).solve(solver="CLARABEL")
    assert cc.kkt_report(cone).active[0] and np.isnan(cc.kkt_report(cone).stationarity)
