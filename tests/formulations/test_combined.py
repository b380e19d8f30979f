"""Formulations under the options that they combine with, and how they print the user's constraints."""

import numpy as np
import pytest
from samples import EVERY_LOSS, blobs, problem_with, relative, separable_iris
from scipy.optimize import Bounds
from sklearn.svm import NuSVC

import convexclf as cc

X, Y = blobs(60, 4)
BINARY = [
    {"penalty": "linf", "constraints": ["norm1(w) <= 1", "x0 + b >= 0.2"]},
    {"penalty": "none", "constraints": ["norm2(x0, x1) <= 0.3"], "intercept": "none"},
]
ANY = [
    {"penalty": "l1", "penalty_factor": [1, 0, 2, 1]},
    {"penalty": "elastic_net", "constraints": ["x0 >= 0.2"], "intercept": "penalized"},
    {"penalty": "group_lasso", "groups": [0, 1, 0, 2]},
]
CASES = [(loss, options) for loss in EVERY_LOSS for options in ANY]
CASES += [
    (loss, options)
    for loss in ("hinge", "modified_huber", "offset")
    for options in [*BINARY, {"robust": 0.1, "robust_norm": 1}]
]
CASES += [("smoothed labels", {"C": None}), ("cross_entropy", {})]


@pytest.mark.parametrize(("loss", "options"), CASES, ids=str)
def test_the_dual_has_the_primals_value_and_gives_back_its_weights(loss, options):
    solution = cc.solve(problem := problem_with(loss, **{"C": 0.2} | options))
    dual = cc.formulate(problem, "dual")
    assert dual.program.solve("CLARABEL") == pytest.approx(solution.objective, rel=1e-6)
    assert cc.verify(problem, *dual.recover(), tol=1e-4, solution=solution) and dual.latex.isascii()
    assert cc.solve(problem, "dual").objective == pytest.approx(solution.objective, rel=1e-9)


@pytest.mark.parametrize(
    "options",
    [
        {"penalty": "l1"},
        {"penalty": "linf", "robust": 0.1},
        {"penalty_factor": [1, 2, 3, 4], "intercept": "penalized"},
        {"constraints": ["x2 <= 0.8", "norm2(x0, x1) <= 0.2", "b >= -2"]},
    ],
    ids=str,
)
def test_the_widest_margin_is_measured_in_the_penaltys_own_norm(options):
    solution = cc.solve(problem := cc.HardMarginSVM(*separable_iris(), **options))
    geometric = cc.formulate(problem, "geometric")
    geometric.program.solve("CLARABEL")
    assert cc.verify(problem, *geometric.recover(), tol=1e-6, solution=solution)
    assert cc.solve(problem, "geometric").method.startswith("geometric")


@pytest.mark.parametrize(
    "options",
    [
        {"constraints": ["w >= 0"]},
        {"constraints": ["x0 >= 1", "b <= -0.5", "norm1(x1, x2) <= 0.4"]},
        {"hard_rows": [3, 4], "penalty_factor": [1, 2, 0.5, 1]},
        {"robust": 0.1},
    ],
    ids=str,
)
def test_nu_stands_for_the_same_C_beside_constraints(options):
    solution = cc.solve(problem := cc.SoftMarginSVM(X, Y, 0.7, **options))
    nu = cc.formulate(problem, "nu")
    nu.program.solve("CLARABEL")
    assert relative(nu.recover()[0], solution.w) < 1e-3 and cc.solve(problem, "nu").method.startswith("nu")
    by_nu = cc.solve(problem.replace(C=5), "nu", parameter=nu.parameter)
    assert cc.formulate(by_nu.problem, "nu").parameter == pytest.approx(nu.parameter, rel=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_given_nu_gives_the_classifier_of_nusvc(kernel):
    solution = cc.solve(cc.KernelSVM(X, Y, kernel=kernel), "nu", parameter=0.6)
    theirs = NuSVC(nu=0.6, kernel=kernel, tol=1e-9).fit(X, Y)
    assert solution.decision_function(X) == pytest.approx(theirs.decision_function(X), abs=1e-5)
    assert solution.alpha.sum() / solution.problem.C == pytest.approx(0.6 * 60)
    stated = cc.formulate(solution.problem, "nu")
    stated.program.solve("CLARABEL")
    assert stated.parameter == pytest.approx(0.6) and stated.recover()[0] == pytest.approx(solution.alpha, abs=1e-3)
    assert cc.solve(solution.problem, "nu").objective == pytest.approx(solution.objective)


@pytest.mark.parametrize(
    ("name", "parameter", "words"),
    [
        (None, 0.5, "belongs to a formulation"),
        ("dual", 0.5, "takes no parameter"),
        ("nu", 1.5, "takes 0 to 1"),
        ("nu", 0.01, "stands for no C"),
    ],
)
def test_a_parameter_that_states_nothing_is_refused(name, parameter, words):
    with pytest.raises(cc.InputError, match=words):
        cc.solve(cc.SoftMarginSVM(X, Y), name, parameter=parameter)


@pytest.mark.parametrize("name", ["primal", "dual", "nu"])
def test_a_printed_program_has_the_users_own_constraints(name):
    stated = cc.formulate(
        cc.SoftMarginSVM(X, Y, constraints=["abs(x0 - x1) <= 1/2", "norm_inf(w) <= 2", Bounds(ub=[np.inf] * 3 + [1])]),
        name,
    )
    lines = [line.strip() for line in str(stated).splitlines()]
    assert {"abs(x0 - x1) <= 1/2", "norm_inf(w) <= 2", "x3 <= 1"} <= set(lines)
    assert r"\text{norm}\_\text{inf(w) <= 2}" in stated.latex
