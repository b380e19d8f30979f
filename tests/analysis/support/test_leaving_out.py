"""Leave-one-out for every loss, and for chosen rows, beside a solve without the row."""

import numpy as np
import pandas as pd
import pytest
from samples import clusters
from scipy import sparse

import convexclf as cc
from convexclf.analysis.support import held_out, leave_one_out
from convexclf.cli import main

X, Y = clusters(400, 4, 2)
RATES = np.clip(Y + 0.2 * np.random.default_rng(0).standard_normal(400), 0, 1)
UPDATED = {
    "logistic": cc.Logistic(X + 100, Y, 0.3, sample_weight=1 + np.arange(400) % 3),
    "MLE with an offset": cc.Logistic(X, Y, offset=X[:, 0] ** 2 / 4),
    "collinear MLE": cc.Logistic(np.c_[X, X[:, 0]], Y),
    "rates": cc.Logistic(X, RATES, 1),
    "sparse, no b": cc.Logistic(sparse.csr_array(X * (X > 0)), Y, 1, intercept="none"),
    "modified Huber": cc.SoftMarginSVM(X, Y, loss="modified_huber"),
    "constraints": cc.SoftMarginSVM(X + 9, Y, constraints=["x0 >= 1", "x1 - x2 = 0", "x3 <= 50"]),
    "a bound on b": cc.SoftMarginSVM(X, Y, constraints=["b >= 1"]),
    "elastic net": cc.SoftMarginSVM(X * [1, 10, 0.1, 1], Y, 0.1, penalty="elastic_net"),
    "penalised b": cc.SoftMarginSVM(sparse.csr_array(X), Y, intercept="penalized"),
}
SOLVED = {
    "softmax": cc.Softmax(*clusters(60, 3, 3), 1),
    "multi-class SVM": cc.MulticlassSVM(*clusters(60, 3, 3), intercept="penalized"),
    "logistic in a ball": cc.Logistic(X, Y, constraints=["norm2(w) <= 0.5"]),
}


@pytest.mark.parametrize("name", UPDATED | SOLVED)
def test_a_held_out_margin_is_that_of_the_optimum_without_the_row(name, monkeypatch):
    solution = cc.solve(problem := (UPDATED | SOLVED)[name])
    rows = np.argsort(solution.margins)[[0, 5, 20]].tolist() + np.argsort(abs(solution.margins - 1))[:2].tolist()
    if name in UPDATED:
        monkeypatch.delattr(leave_one_out, "_solved_without")
    found = cc.leave_one_out(solution, rows)
    for row in rows:
        other = cc.solve(problem.replace(sample_weight=problem.sample_weight * (np.arange(problem.rows.n) != row)))
        assert found.margins[row] == pytest.approx(other.margins[row], abs=1e-8)
        assert found.influence[row] == pytest.approx(np.linalg.norm(other.w - solution.w), abs=1e-8)


def indicators(n=1500):
    """Five questions with four answers each, so that hundreds of rows tie on the margin, and a few rare answers."""
    random = np.random.default_rng(0)
    rows = np.eye(4)[random.integers(4, size=(n, 5))].reshape(n, -1)
    labels = rows[:, 0] - rows[:, 4] + 0.3 * rows[:, 8] + 0.6 * random.logistic(size=n) > 0
    return np.column_stack([rows, np.eye(n, 30) + np.eye(n, 30, -30)]), labels


@pytest.mark.parametrize("nearby", [3, 500])
@pytest.mark.parametrize(
    "options", [{}, {"intercept": "none"}, {"penalty": "elastic_net"}, {"constraints": ["x1 >= 0.5"]}], ids=str
)
def test_a_crowded_margin_needs_no_solve(options, nearby, monkeypatch):
    solution = cc.solve(problem := cc.SoftMarginSVM(*indicators(), 1, **options))
    is_tied = np.abs(solution.margins - 1) < 1e-9
    assert is_tied.sum() > 100
    rows = [*np.flatnonzero(is_tied)[:3], *np.flatnonzero(solution.margins < 0.9)[:5]]
    monkeypatch.setattr(held_out, "NEARBY", nearby)
    monkeypatch.delattr(leave_one_out, "_solved_without")
    updated = cc.leave_one_out(solution, rows)
    for row in rows:
        other = cc.solve(problem.replace(sample_weight=np.arange(problem.rows.n) != row))
        assert updated.margins[row] == pytest.approx(other.margins[row], abs=1e-8)
        assert updated.influence[row] == pytest.approx(np.linalg.norm(other.w - solution.w), abs=1e-8)
    assert updated.influence[rows].max() > 1e-4


def test_a_way_that_keeps_failing_is_seldom_tried(monkeypatch):
    tried = []

    def fails(_, row, __):
        tried.append(row)

    monkeypatch.setattr(held_out.Updater, "_by_path", fails)
    monkeypatch.delattr(leave_one_out, "_solved_without")
    cc.leave_one_out(cc.solve(cc.SoftMarginSVM(X, Y)))
    assert 3 <= len(tried) <= 5


def test_chosen_rows_come_under_their_own_index_and_the_others_are_missing():
    frame = pd.DataFrame(X, index=[f"r{i}" for i in range(400)])
    solution = cc.solve(cc.Logistic(frame, Y, 1))
    found, whole = cc.leave_one_out(solution, pd.Index(["r7", "r3"])), cc.leave_one_out(solution)
    pd.testing.assert_frame_equal(found.to_frame(), whole.to_frame().iloc[[3, 7]])
    assert found.rows.tolist() == [3, 7] and np.isnan(found.margins).sum() == 398 and "of 2 rows" in str(found)
    assert whole.error_rate == np.mean(whole.margins <= 0) > np.mean(solution.margins <= 0) - 1e-9
    with pytest.raises(cc.InputError, match="rows holds row 400"):
        cc.leave_one_out(solution, [400])


def test_the_row_that_alone_keeps_an_mle_finite_is_an_error_of_infinite_influence():
    found = cc.leave_one_out(cc.solve(cc.Logistic([[0], [1], [2], [3], [4], [5], [6]], [0, 0, 1, 0, 1, 1, 1])))
    assert np.flatnonzero(np.isinf(found.influence)).tolist() == [2, 3] and (found.margins[[2, 3]] == -np.inf).all()


def test_the_command_gives_each_pair_of_a_multi_class_svm_its_rows_figures(tmp_path, capsys):
    rows, labels = clusters(30, 2, 3)
    np.savetxt(file := tmp_path / "rows.csv", np.c_[rows, labels], "%.17g", ",")
    out = tmp_path / "out.csv"
    assert main(["support", str(file), "--model", "multiclass", "--leave-one-out", "--out", str(out)]) == 0
    expected = cc.leave_one_out(cc.solve(cc.MulticlassSVM(rows, labels))).influence.repeat(2)
    assert pd.read_csv(out).influence.to_numpy() == pytest.approx(expected) and "held out" in capsys.readouterr().out


def test_a_row_that_alone_settles_a_coefficient_has_no_held_out_margin():
    found = cc.leave_one_out(cc.solve(cc.Logistic(np.c_[X, np.arange(400) == 0], np.clip(RATES, 0.05, 0.95))), [0, 1])
    assert np.isnan([found.margins[0], found.influence[0]]).all() and np.isfinite(found.margins[1])


def test_a_b_that_is_not_unique_does_not_remember_the_row():
    solution = cc.solve(problem := cc.MulticlassSVM(*clusters(13, 2, 3), 0.01))
    refits = [cc.solve(problem.replace(sample_weight=np.arange(13) != row)).margins[row] for row in range(13)]
    assert cc.leave_one_out(solution).margins == pytest.approx(refits)
