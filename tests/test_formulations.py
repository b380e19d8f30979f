"""One suite for every formulation, then the variants and the path in C."""

import cvxpy as cp
import numpy as np
import pytest
from samples import BOOK, cancer, iris, overlapping_iris, public, relative, separable_iris
from scipy.optimize import Bounds, LinearConstraint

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


VARIANTS = [
    lambda **options: cc.SoftMarginSVM(*overlapping_iris(), **options),
    lambda **options: cc.SoftMarginSVM(*overlapping_iris(), loss="squared_hinge", penalty="l1", **options),
    lambda **options: cc.HardMarginSVM(*separable_iris(), **options),
    lambda **options: cc.Logistic(*overlapping_iris(), **options),
    lambda **options: cc.Logistic(*overlapping_iris(), 1.0, penalty="l1", **options),
]


@pytest.mark.parametrize("state", VARIANTS)
def test_shadow_prices_match_finite_differences(state):
    def solve(targets):
        floor, ceiling, total = targets
        bounds = Bounds([floor, -np.inf, -np.inf, -np.inf], [np.inf, np.inf, ceiling, np.inf])
        return cc.solve(state(constraints=[bounds, LinearConstraint([0, 1, 0, 2], total, total)]))

    targets = np.array([0.71, 0.43, 3.3])
    solution = solve(targets)
    on_bounds, on_total = solution.shadow_prices
    slopes = [(solve(targets + step).objective - solve(targets - step).objective) / 2e-6 for step in 1e-6 * np.eye(3)]
    assert [on_bounds[0], on_bounds[2], on_total[0]] == pytest.approx(slopes, rel=1e-5, abs=1e-6)
    assert np.count_nonzero(on_bounds) >= 1 and solution.w[0] >= 0.71 and solution.w[2] <= 0.43


def test_l1_weights_are_exactly_zero():
    solution = cc.solve(PROBLEMS["l1"])
    assert 5 < np.count_nonzero(solution.w) == np.count_nonzero(np.abs(solution.w) > 1e-6) < 25


def test_constraints_that_cannot_be_met_are_named():
    with pytest.raises(cc.InputError, match=r"together: x0 >= 1, x1 >= 0, x0 \+ x1 <= 0\."):
        cc.solve(cc.SoftMarginSVM(*BOOK, constraints=["x0 >= 1", "x1 >= 0", "x1 <= 5", "x0 + x1 <= 0"]))
    with pytest.raises(cc.InputError, match="meets x1 <= 1 separates"):
        cc.solve(cc.HardMarginSVM(*BOOK, constraints=["x1 <= 1"]))


def test_a_constraint_can_make_an_mle_exist():
    with pytest.raises(cc.SeparationError):
        cc.solve(cc.Logistic(*BOOK, constraints=["x1 >= 0"]))
    assert cc.solve(cc.Logistic(*BOOK, constraints=["x1 <= 1"])).w[1] == 1


def tied_integers(seed):
    random = np.random.default_rng(seed)
    X = random.integers(0, 4, (30, 2))
    return X, X[:, 0] + 2 * random.standard_normal(30) > 1 + seed % 3


PATHS = {
    "iris": lambda: cc.SoftMarginSVM(*overlapping_iris()),
    "weighted, penalised": lambda: cc.SoftMarginSVM(*overlapping_iris(), sample_weight=WEIGHTS, intercept="penalized"),
    "separable": lambda: cc.SoftMarginSVM(*separable_iris()),
    "heart": lambda: cc.SoftMarginSVM(*public("heart_scale")),
    "banknote": lambda: cc.SoftMarginSVM(*public("banknote_authentication.csv")),
    **{f"ties {seed}": lambda seed=seed: cc.SoftMarginSVM(*tied_integers(seed)) for seed in range(8)},
}


@pytest.mark.parametrize("name", PATHS)
def test_the_path_is_exact(name):
    problem = PATHS[name]()
    path = cc.c_path(problem, 1e-3, 100)
    for C in 10 ** np.random.default_rng(0).uniform(-3, 2, 12):
        on_path, fresh = path.at(C), cc.solve(problem.replace(C=C))
        assert on_path.method.startswith("interpolated")
        assert relative(on_path.w, fresh.w) < 1e-9 and on_path.b == pytest.approx(fresh.b, abs=1e-9)
        # No breakpoint is missing if w is linear between those that are listed.
        assert relative([np.interp(C, path.knots, column) for column in path.weights.T], fresh.w) < 1e-9


@pytest.mark.parametrize("name", ["iris", "ties 1", "ties 3"])
def test_events_are_the_changes_of_position(name):
    problem = PATHS[name]()
    path = cc.c_path(problem, 0.0101, 10)
    middles = (path.knots[:-1] + path.knots[1:]) / 2
    places = [np.char.replace(cc.support_vectors(path.at(C)).position, "misclassified", "inside") for C in middles]
    steps = zip(path.breakpoints, places, places[1:], strict=False)
    moves = [(C, row, before[row], after[row]) for C, before, after in steps for row in np.flatnonzero(before != after)]
    assert moves and moves == [(event.C, event.row, event.before, event.after) for event in path.events]


def test_where_the_hard_margin_begins():
    path, hard = cc.c_path(PATHS["separable"](), 1e-3, 100), cc.solve(PROBLEMS["hard, free"])
    assert path.hard_margin_C == pytest.approx(path.breakpoints[-1])
    assert (
        relative(path.at(path.hard_margin_C).w, hard.w) < 1e-8 < relative(path.at(0.99 * path.hard_margin_C).w, hard.w)
    )
    assert cc.c_path(PATHS["iris"](), 1, 2).hard_margin_C is None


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


@pytest.mark.parametrize("options", [{"loss": "hinge"}, {"loss": "squared_hinge"}, None])
def test_a_constraint_can_leave_b_an_interval(options):
    kind = cc.HardMarginSVM if options is None else cc.SoftMarginSVM
    solution = cc.solve(kind([[-1], [5]], [0, 1], constraints=[Bounds(2, 3)], **options or {}))
    assert (*solution.b_interval, solution.b) == pytest.approx((-9, 1, -4))


@pytest.mark.parametrize("state", VARIANTS[:2] + VARIANTS[3:])
def test_constraints_that_meet_only_in_decimals(state):
    limits = [Bounds(0.2, 0.7), LinearConstraint([-1, 1, 0, 0], 0.5, np.inf)]
    assert cc.solve(state(constraints=limits)).w[:2] == pytest.approx([0.2, 0.7], abs=1e-14)
