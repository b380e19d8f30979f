"""One suite for every formulation."""

import cvxpy as cp
import numpy as np
import pytest
from samples import cancer, iris, overlapping_iris, relative, separable_iris
from scipy.optimize import Bounds

import convexclf as cc
from convexclf.formulations.registry import FORMULATIONS

WEIGHTS = np.arange(100) % 4 * 0.5


PROBLEMS = {
    **{f"cancer, C={C}": cc.SoftMarginSVM(*cancer(), C) for C in (1e-4, 1e-2, 1, 100)},
    **{f"iris, C={C}": cc.SoftMarginSVM(*overlapping_iris(), C) for C in (1e-3, 1)},
    "weighted": cc.SoftMarginSVM(*overlapping_iris(), sample_weight=WEIGHTS),
    **{mode: cc.SoftMarginSVM(*overlapping_iris(), intercept=mode) for mode in ("penalized", "none")},
    **{f"hard, {mode}": cc.HardMarginSVM(*separable_iris(), intercept=mode) for mode in ("free", "penalized", "none")},
    "squared": cc.SoftMarginSVM(*overlapping_iris(), loss="squared_hinge"),
    "l1": cc.SoftMarginSVM(*cancer(), penalty="l1"),
    "constrained": cc.SoftMarginSVM(*overlapping_iris(), constraints=[Bounds(0, 2)]),
    "logistic": cc.Logistic(*cancer(), 1.0),
    "mle": cc.Logistic(*overlapping_iris(), sample_weight=WEIGHTS + 1),
    "softmax": cc.Softmax(*iris(), 1.0),
}


PAIRS = [
    (name, form) for name, problem in PROBLEMS.items() for form, entry in FORMULATIONS.items() if entry.applies(problem)
]


@pytest.mark.parametrize(("name", "form"), PAIRS)
def test_every_formulation_gives_the_optimum(name, form):
    problem = PROBLEMS[name]
    optimum, formulation = cc.solve(problem), cc.formulate(problem, form)
    assert isinstance(formulation.program, cp.Problem) and formulation.program.status is None
    formulation.program.solve(solver="CLARABEL")
    w, b = formulation.recover()
    assert relative(w, optimum.w) < 1e-3
    assert cc.verify(problem, w, b, solution=optimum).ok
    polished = cc.solve(problem, form)
    assert relative(polished.w, optimum.w) < 1e-8 and polished.method.startswith(f"{form} program in cvxpy")
    assert str(formulation).startswith(("minimise", "maximise")) and formulation.latex.isascii()


def test_the_duals_of_the_primal_are_alpha():
    problem = PROBLEMS["cancer, C=1"]
    formulation, alpha = cc.formulate(problem), cc.solve(problem).alpha
    formulation.program.solve(solver="CLARABEL")
    assert set(formulation.variables) == {"w", "b", "xi"}
    assert formulation.constraints["margin"].dual_value == pytest.approx(alpha, abs=1e-4)
    assert formulation.constraints["slack"].dual_value == pytest.approx(1 - alpha, abs=1e-4)


@pytest.mark.parametrize(("form", "parameter"), [("nu", 0.203), ("unsquared-norm", 0.05), ("hulls", 0.021)])
def test_a_parameter_of_its_own_reports_its_C(form, parameter):
    formulation = cc.formulate(PROBLEMS["cancer, C=1"], form, parameter=parameter)
    formulation.program.solve(solver="CLARABEL")
    low, high = formulation.equivalent_C()
    assert high == pytest.approx(low, rel=1e-3) and not low < 1 < 1.5 * high
    assert relative(formulation.recover()[0], cc.solve(cc.SoftMarginSVM(*cancer(), high)).w) < 1e-3


def test_at_small_C_the_matching_C_is_an_interval():
    low, high = cc.compare_formulations(cc.SoftMarginSVM(*cancer(), 2e-5))["nu"].C_interval
    assert low == 0 and high == pytest.approx(cc.c_path(PROBLEMS["cancer, C=1"], 1e-5, 1e-3).breakpoints[0], rel=1e-3)


def test_the_table_and_its_lookalikes():
    table = cc.compare_formulations(PROBLEMS["iris, C=1"])
    assert {name: row.cone for name, row in table.items()} == dict.fromkeys(
        ["primal", "hinge", "dual", "nu", "hulls"], "QP"
    ) | {"unsquared-norm": "SOCP"}
    assert all(0 <= row.distance < 1e-3 for row in table.values())
    assert [row.distance > 0.05 for row in table.lookalikes.values() if row.distance is not None] == [True] * 4
    assert (
        cc.compare_formulations(PROBLEMS["hard, free"]).lookalikes["maximise γ, w not normalised"].status == "unbounded"
    )


def test_what_fails_or_does_not_apply_is_a_row():
    assert "only QPs" in cc.compare_formulations(PROBLEMS["iris, C=1"], solver="HiGHS")["unsquared-norm"].status
    flat = cc.compare_formulations(cc.SoftMarginSVM([[-2], [-1], [0], [1], [2]], [1, 1, 0, 1, 1]))
    assert "w = 0" in flat["nu"].status and flat["nu"].distance is None and flat["primal"].distance < 1e-6


def test_a_users_formulation_ends_at_the_same_certificate(monkeypatch):
    def as_maximum(parts, parameter):
        losses = cp.maximum(0, 1 - parts.margins)
        return cc.Formulation.of(parts, cp.Minimize(parts.penalty + parts.problem.C * parts.s @ losses))

    monkeypatch.setitem(FORMULATIONS, "mine", None)
    del FORMULATIONS["mine"]
    cc.register_formulation("mine", as_maximum)
    problem = PROBLEMS["weighted"]
    assert relative(cc.solve(problem, "mine").w, cc.solve(problem).w) < 1e-12
    assert cc.compare_formulations(problem)["mine"].distance < 1e-5
    with pytest.raises(cc.InputError, match="built-in"):
        cc.register_formulation("primal", as_maximum)


@pytest.mark.parametrize(
    ("kind", "form", "parameter"),
    [
        (cc.SoftMarginSVM, "nu", 0.03),
        (cc.SoftMarginSVM, "hulls", 0.5),
        (cc.SoftMarginSVM, "unsquared-norm", 0.004),
        (cc.HardMarginSVM, "hulls", None),
        (cc.HardMarginSVM, "geometric", None),
    ],
)
def test_a_solvers_noise_around_zero_is_no_classifier(kind, form, parameter):
    formulation = cc.formulate(kind(*overlapping_iris()), form, parameter=parameter)
    formulation.program.solve(solver="CLARABEL")
    with pytest.raises(cc.InputError, match=r"stands for no C|no gap"):
        formulation.recover()
