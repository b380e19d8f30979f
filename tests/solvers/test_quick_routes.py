"""The quick ways through large problems, tried on small ones, reach the optimum of the textbook program."""

import numpy as np
import pytest
from samples import clusters
from workloads import dense, text

import convexclf as cc
from convexclf.analysis.study import parametric
from convexclf.solvers.newton import preconditioners, systems
from convexclf.solvers.proximal import method, models, products

TEXT = text(700, 3000, words=40)


def of_program(problem):
    return cc.formulate(problem).program.solve("CLARABEL")


@pytest.mark.parametrize("intercept", ["free", "penalized", "none"])
@pytest.mark.parametrize(
    "options",
    [
        {"penalty": "elastic_net"},
        {"constraints": ["w >= 0"], "C": 10},
        {"constraints": ["x0 >= 1", "x1 - x2 = 0", "2*x3 <= -1", "x4 + x5 <= -3"]},
        {"penalty": "elastic_net", "penalty_factor": np.linspace(0.1, 2, 3000), "constraints": ["w <= 0.3"]},
    ],
    ids=["elastic net", "signs", "rows", "everything"],
)
def test_dual_ascent_takes_pieces_on_w(options, intercept):
    problem = cc.SoftMarginSVM(*TEXT, intercept=intercept, **options)
    solution = cc.solve(problem)
    assert "dual coordinate ascent" in solution.method and solution.objective == pytest.approx(of_program(problem))
    assert not ((np.abs(solution.w) < 1e-13) & (solution.w != 0)).any()


@pytest.mark.parametrize("penalty", ["l1", "elastic_net"])
@pytest.mark.parametrize("shape", [(200, 600), (6000, 12)], ids=["wide", "tall"])
def test_a_sweep_that_keeps_its_work_finds_what_separate_solves_do(shape, penalty, monkeypatch):
    monkeypatch.setattr(method, "LARGE", 0)
    monkeypatch.setattr(products, "FEWEST", 0)
    X, y = dense(*shape)
    problem = cc.Logistic(X, y, 1.0, penalty=penalty, offset=X[:, 0] / 2)
    values = np.geomspace(1, 10, 25) / np.abs((y - y.mean()) @ X).max()
    swept = cc.sweep(problem, values)
    for k in (3, 12, 24):
        alone = cc.solve(problem.replace(C=values[k]))
        assert swept.solutions[k].w == pytest.approx(alone.w, abs=1e-8)
        assert np.array_equal(swept.solutions[k].w != 0, alone.w != 0) and swept.solutions[k].method == alone.method


@pytest.mark.parametrize("options", [{"penalty": "l1"}, {"penalty": "elastic_net"}, {"constraints": ["w >= -0.05"]}])
@pytest.mark.parametrize("classes", [3, 4])
def test_products_alone_solve_a_softmax_with_kinks(classes, options, monkeypatch):
    problem = cc.Softmax(*clusters(900, 120, classes), 0.2, **options)
    monkeypatch.setattr(products, "FEWEST", np.inf)
    slowly = cc.solve(problem)
    monkeypatch.setattr(products, "FEWEST", 0)
    monkeypatch.delattr(models, "direct_work")
    assert cc.solve(problem).objective == pytest.approx(slowly.objective, rel=1e-9)


def test_products_in_float32_leave_the_optimum_as_it_is(monkeypatch):
    problem = cc.Softmax(*clusters(1500, 40, 12, spacing=4), 10.0)
    exact = cc.solve(problem)
    built = []
    by_class = preconditioners.by_class
    monkeypatch.setattr(systems, "FEWEST_FOR_FLOAT32", 0)
    monkeypatch.setattr(preconditioners, "LARGEST_THINNED", 0)
    monkeypatch.setattr(preconditioners, "by_class", lambda *given: built.append(1) or by_class(*given))
    assert cc.solve(problem).w == pytest.approx(exact.w, abs=1e-9) and built


@pytest.mark.parametrize("intercept", ["free", "penalized", "none"])
@pytest.mark.parametrize("digits", [1, 9])
def test_the_path_by_blocks_is_the_path_by_pivots(digits, intercept, monkeypatch):
    X, y = clusters(320, 3, 2)
    problem = cc.SoftMarginSVM(X.round(digits), y, intercept=intercept, sample_weight=np.arange(320) % 5)
    monkeypatch.setattr(parametric, "NEARBY", 30)
    quick = cc.c_path(problem, 1e-3, 1)
    monkeypatch.setattr(parametric, "FEWEST_FOR_A_BLOCK", np.inf)
    slow = cc.c_path(problem, 1e-3, 1)
    assert len(quick._stretches) < len(slow._stretches) / 3
    assert quick.knots == pytest.approx(slow.knots, rel=1e-8) and quick.weights == pytest.approx(slow.weights, abs=1e-9)
    assert [(each.row, each.after) for each in quick.events] == [(each.row, each.after) for each in slow.events]
    assert quick.at(0.0123).method.startswith("interpolated")


@pytest.mark.parametrize("case", ["w is zero", "far from zero"])
def test_a_blocks_rounding_makes_no_events(case, monkeypatch):
    random = np.random.default_rng(0)
    if case == "w is zero":
        problem = cc.SoftMarginSVM(random.standard_normal((400, 2)), random.random(400) < 0.2, intercept="penalized")
    else:
        X, y = clusters(400, 5, 2)
        problem = cc.SoftMarginSVM(X + 1000, y, intercept="none")
    quick = cc.c_path(problem, 1e-3, 0.01)
    monkeypatch.setattr(parametric, "FEWEST_FOR_A_BLOCK", np.inf)
    assert quick.knots == pytest.approx(cc.c_path(problem, 1e-3, 0.01).knots, rel=1e-7)
