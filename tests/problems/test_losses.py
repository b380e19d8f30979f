"""The contract of a loss. A new one is picked up from the registry."""

import json

import cvxpy as cp
import numpy as np
import pytest
from samples import EVERY_LOSS, blobs, overlapping_iris, problem_with, relative

import convexclf as cc
from convexclf.descent.registry import methods_for
from convexclf.formulations.losses import statement_of
from convexclf.formulations.registry import FORMULATIONS
from convexclf.problems.candidate import Candidate
from convexclf.problems.losses import MULTICLASS_LOSSES, SVM_LOSSES
from convexclf.problems.losses.base import Loss
from convexclf.problems.losses.consistency import check_consistent
from convexclf.problems.losses.hinge import Hinge
from convexclf.problems.losses.logistic import LogLoss
from convexclf.problems.losses.squared_hinge import SquaredHinge
from convexclf.solvers.referee import Referee

every_loss = pytest.mark.parametrize("name", EVERY_LOSS)
every_svm_loss = pytest.mark.parametrize("name", SVM_LOSSES)


def loss_and_margins(name, seed=0):
    problem = problem_with(name)
    return problem.loss_function, 3 * np.random.default_rng(seed).standard_normal((150, *problem.shape[:-1]))


def by_row(values):
    return values.reshape(len(values), -1).sum(axis=1)


@every_loss
def test_derivatives_match_differences(name):
    loss, m = loss_and_margins(name)
    way = 1e-6 * loss_and_margins(name, 1)[1]
    assert loss.value(m + way) - loss.value(m - way) == pytest.approx(-2 * by_row(loss.dual_weight(m) * way), abs=1e-12)
    change = loss.dual_weight(m - way) - loss.dual_weight(m + way)
    assert change == pytest.approx(2 * loss.hessians(m).times(way), abs=1e-12)
    steepest = np.abs(loss.dual_weight(m)[~loss.is_own(m)] if name in MULTICLASS_LOSSES else loss.dual_weight(m)).max()
    assert steepest <= loss.max_slope
    assert loss.curvature(m).max() <= (loss.smoothness or 0)


@every_loss
def test_fenchel_young_holds_with_equality_at_the_derivative(name):
    loss, m = loss_and_margins(name)
    own, other = loss.dual_weight(m), loss.dual_weight(loss_and_margins(name, 1)[1])
    assert loss.value(m) + loss.conjugate(own) + by_row(own * m) == pytest.approx(0, abs=1e-10)
    gaps = loss.value(m) + loss.conjugate(other) + by_row(other * m)
    assert gaps.min() > -1e-10 and gaps.max() > 1


@pytest.mark.parametrize("name", [*SVM_LOSSES, "logistic"])
def test_the_gap_bound_covers_every_margin_within_its_error(name):
    loss, m = loss_and_margins(name)
    p, cost = loss.dual_weight(loss_and_margins(name, 1)[1]), np.linspace(0.1, 10, len(m))
    for error in (0, 0.3):
        bound = loss.gap_bound(loss.level - m, np.full(len(m), error), cost * p, cost)
        for true in (m - error, m + error):
            assert (bound >= cost * (loss.value(true) + loss.conjugate(p) + p * true) - 1e-10).all()
    assert loss.gap_bound(loss.level - m, 0 * m, cost * loss.dual_weight(m), cost).max() < 1e-9


@every_loss
def test_cvxpy_states_the_same_loss(name):
    problem = problem_with(name)
    loss, m = loss_and_margins(name)
    shortfalls = loss.shortfalls(m)[~loss.is_own(m)].reshape(150, -1) if name in MULTICLASS_LOSSES else 1 - m
    stated = statement_of(problem).primal(
        cc.Parts(problem), cp.Constant(np.maximum(shortfalls, 0) if loss.has_slack else m)
    )
    assert stated.value == pytest.approx(loss.value(m))


@every_loss
@pytest.mark.parametrize("factors", [None, [0.5, 3, 1, 2]])
def test_the_compiled_loop_takes_the_gradients_step(name, factors):
    problem = problem_with(name, penalty_factor=factors)
    start = 2 * np.random.default_rng(0).standard_normal(problem.shape)
    w, b = problem.split(start)
    trace = cc.descend(problem, "minibatch", epochs=1, step=0.01, batch_size=150, w0=w, b0=b)
    assert trace.iterates[1] == pytest.approx(start - 0.01 * problem.join(*problem.gradient(w, b)))


@every_loss
@pytest.mark.parametrize("intercept", ["free", "penalized", "none"])
def test_the_certified_optimum_is_every_programs(name, intercept):
    problem = problem_with(name, 2.0, intercept=intercept)
    solution = cc.solve(problem)
    for formulation in ("primal", "hinge", "dual"):
        if FORMULATIONS[formulation].applies(problem):
            assert cc.formulate(problem, formulation).program.solve("CLARABEL") == pytest.approx(solution.objective)
            assert relative(cc.solve(problem, formulation).w, solution.w) < 1e-9
    assert cc.kkt_report(solution).stationarity < 1e-8


@every_loss
def test_a_corrupted_answer_is_refused(name):
    solution = cc.solve(problem_with(name))
    referee = Referee(solution.problem)
    assert referee.solution(referee.judge(Candidate(solution.w, solution.b, solution.alpha)), "") is not None
    ruling = referee.judge(Candidate(1.01 * solution.w, solution.b, solution.alpha))
    assert referee.solution(ruling, "") is None
    assert ruling.certificate.objective - ruling.certificate.gap <= solution.objective + solution.gap


@every_svm_loss
def test_another_losss_optimum_is_refused(name):
    referee = Referee(problem_with(name))
    own = cc.solve(referee.problem)
    others = [cc.solve(problem_with(other)) for other in [*SVM_LOSSES, "logistic"]]
    different = [found for found in others if relative(found.w, own.w) > 1e-3]
    assert len(different) >= 2
    for found in different:
        assert referee.solution(referee.judge(Candidate(found.w, found.b, found.alpha)), "") is None


@every_svm_loss
@pytest.mark.parametrize("options", [{}, {"penalty": "l1"}, {"constraints": ["x0 >= 1", "x1 = x2"]}], ids=str)
@pytest.mark.parametrize(("n", "d"), [(100, 3), (5000, 8), (60, 500)])
def test_every_shape_is_solved(name, options, n, d):
    problem = cc.SoftMarginSVM(*blobs(n, d), 0.5, loss=name, **options)
    assert cc.solve(problem).objective == pytest.approx(cc.formulate(problem).program.solve("CLARABEL"))


@every_loss
def test_every_method_descends_and_is_verified(name):
    problem = problem_with(name)
    solution = cc.solve(problem)
    for method in methods_for(problem):
        trace = cc.descend(problem, method, epochs=300)
        assert cc.verify(problem, trace.w, trace.b, tol=0.03, solution=solution), method
    assert not cc.verify(problem, 1.5 * solution.w, solution.b, solution=solution)
    assert cc.check_gradient(problem, problem.gradient)


@every_svm_loss
def test_the_command_line_offers_it_and_saves_it(name, cli, capsys):
    np.savetxt("rows.csv", np.column_stack(overlapping_iris()), delimiter=",")
    code, text, _ = cli("solve", "rows.csv", "--loss", name, "--json", "--out", "model.json")
    solution = cc.solve(cc.SoftMarginSVM(*overlapping_iris(), loss=name))
    assert code == 0 and json.loads(text)["objective"] == pytest.approx(solution.objective)
    assert relative(cc.load_model("model.json").w, solution.w) < 1e-9
    with pytest.raises(SystemExit):
        cli("solve", "--help")
    assert name in capsys.readouterr().out


CUBED = {"of_slack": lambda self, xi: xi**3, "slope": lambda self, xi: 3 * xi**2}
CUBED_WHOLE = CUBED | {"conjugate": lambda self, p: 2 * (p / 3) ** 1.5 - p, "is_piecewise_quadratic": False}
WIDE = {"of_slack": lambda self, xi: np.where(xi <= 1e4, xi**2, 2e4 * xi - 1e8)}
BORROWED = {
    "derives from another loss": (SquaredHinge, {}),
    "below the true one": (SquaredHinge, WIDE),
    "value, dual weight and conjugate disagree": (SquaredHinge, CUBED),
    "gap_bound is too small": (SquaredHinge, CUBED_WHOLE),
    "conjugate is below": (Hinge, {"conjugate": lambda self, p: -2 * p}),
    "scalar form": (SquaredHinge, {"scalar_dual_weight": staticmethod(Hinge.scalar_dual_weight)}),
    "no scalar_dual_weight": (Hinge, {"scalar_dual_weight": staticmethod(Loss.scalar_dual_weight)}),
    "exceeds its smoothness": (SquaredHinge, {"smoothness": 1.0}),
    "must set is_piecewise_linear": (Hinge, {"is_piecewise_linear": False}),
    "leaves": (SquaredHinge, {"max_slope": 1.0}),
    "not piecewise linear": (SquaredHinge, {"is_piecewise_linear": True, "max_slope": 100.0}),
    "not piecewise quadratic": (SquaredHinge, {"smoothness": 3.0}),
    "not zero from": (LogLoss, {"has_slack": True, "slack_text": ""}),
    "in terms of the shortfall": (SquaredHinge, {"level": 0.0}),
    "likelihood's certificate": (SquaredHinge, {"is_likelihood": True}),
}


@pytest.mark.parametrize("fault", BORROWED)
def test_a_loss_with_anothers_formula_is_refused(fault):
    parent, changes = BORROWED[fault]
    with pytest.raises(TypeError, match=fault):
        check_consistent(type("Trial", (parent,), changes)())


def test_modified_huber_has_a_square_and_a_line():
    problem = cc.SoftMarginSVM([[2], [0.5], [-1], [3]], [1, 1, 1, 0], loss="modified_huber", intercept="none")
    assert problem.objective([1]) == 0.5 + 0 + 0.25 + 4 + 12


def test_modified_hubers_line_can_leave_b_an_interval():
    """At w = −3 both rows are on the line, where their slopes in b cancel, until one reaches m = −1."""
    solution = cc.solve(cc.SoftMarginSVM([[-1], [2]], [0, 1], loss="modified_huber", constraints=["x0 <= -3"]))
    assert (*solution.b_interval, solution.b, solution.objective) == pytest.approx((-2, 5, 1.5, 40.5))


@every_svm_loss
def test_a_class_of_tiny_weight_beside_a_constraint(name):
    options = {"sample_weight": [1e-15, 1, 1e-15, 1], "constraints": ["x0 >= 0"]}
    problem = cc.SoftMarginSVM([[0], [1], [2], [3]], [0, 1, 0, 1], loss=name, **options)
    assert cc.solve(problem).b == pytest.approx(1)


@every_svm_loss
def test_l1_at_a_huge_C(name):
    X = 1000 * np.random.default_rng(0).normal(size=(12, 2))
    solution = cc.solve(cc.SoftMarginSVM(X, X[:, 0] > np.median(X[:, 0]), 1e9, penalty="l1", loss=name))
    assert solution.objective == pytest.approx(0.01798368234570)
