"""Nothing that the user gave is changed, forgotten or handed on."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import blobs, clusters
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import convexclf as cc

X, Y = blobs(200, 3)
RAW = pd.DataFrame(X * [1, 30, 0.01] + [5, -200, 0], columns=["a", "c", "d"]).assign(site=["east", "west"] * 100)


@pytest.mark.parametrize("kind", [cc.Logistic, cc.KernelSVM])
def test_a_solution_and_its_model_keep_the_standardising(kind, tmp_path):
    RAW.assign(y=Y).to_csv(tmp_path / "t.csv", index=False)
    table = cc.read_table(tmp_path / "t.csv", cc.ReadOptions(standardize=True))
    solution = cc.solve(kind(table.dataset, C=1.0))
    cc.save_model(solution, tmp_path / "model.json")
    right = pytest.approx(solution.margins * (2 * Y - 1))
    as_an_array = RAW.assign(site=RAW.site == "west").to_numpy(float)
    model = cc.load_model(tmp_path / "model.json")
    assert solution.decision_function(RAW) == right and solution.decision_function(table.dataset.X) == right
    assert model.decision_function(RAW) == right and model.decision_function(as_an_array) == right
    for in_either_units in (as_an_array, table.dataset.X.copy()):
        with pytest.raises(cc.InputError, match="does not say whether"):
            solution.predict(in_either_units)
    if kind is cc.Logistic:
        assert cc.verify(solution.problem, tmp_path / "model.json", tol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_gamma_counts_each_row_by_its_weight(form):
    weights = np.append(np.arange(200) % 3, 0)
    rows, labels = np.vstack([X, [999, 999, 999]]), np.append(Y, 0)
    repeated = cc.solve(cc.KernelSVM(np.repeat(rows, weights, axis=0), np.repeat(labels, weights))).objective
    assert cc.solve(cc.KernelSVM(form(rows), labels, sample_weight=weights)).objective == pytest.approx(repeated)
    fitted = cc.SVMClassifier(kernel="rbf").fit(form(rows), labels, weights)
    assert fitted.solution_.objective == pytest.approx(repeated)


@pytest.mark.parametrize("target", ["rows/0.parquet", "rows/model.json", "link.parquet"])
def test_nothing_is_written_into_a_folder_of_data(cli, target):
    Path("rows").mkdir()
    RAW.assign(y=Y).to_parquet("rows/0.parquet")
    Path("link.parquet").symlink_to("rows/0.parquet")
    before = Path("rows/0.parquet").read_bytes()
    assert cli("solve", "rows", "--out", target)[0] == 2
    assert [file.read_bytes() for file in Path("rows").iterdir()] == [before]


def test_a_pipeline_does_not_rescale_the_callers_rows():
    rows = 3 * X + 5
    model = make_pipeline(StandardScaler(copy=False), LogisticRegression(tol=1e-10)).fit(rows.copy(), Y)
    assert cc.verify_estimator(model, rows, Y) and np.array_equal(rows, 3 * X + 5)


def swap_two_rows(rows):
    rows[[5, 9000]] = rows[[9000, 5]]


EDITS = {
    "scaled": lambda rows: rows.__imul__(1.1),
    "negated": lambda rows: np.negative(rows, out=rows),
    "one entry": lambda rows: rows.__setitem__((13_000, 2), rows[13_000, 2] + 1e-3),
    "two rows swapped": swap_two_rows,
}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_to_a_large_x_stops_every_later_verdict(edit, dtype):
    rows, labels = blobs(14_000, 10)
    rows = rows.astype(dtype)
    problem = cc.SoftMarginSVM(rows, labels, 0.01)
    solution = cc.solve(problem)
    EDITS[edit](rows)
    calls = [
        lambda: cc.solve(problem.replace(C=1.0)),
        lambda: cc.verify(problem, solution.w, solution.b, solution=solution),
        lambda: cc.verify(cc.SoftMarginSVM(rows, labels, 0.01), solution.w, solution.b, solution=solution),
        lambda: cc.support_vectors(solution),
        lambda: cc.kkt_report(solution),
        lambda: cc.plot_support(solution),
        lambda: cc.descend(problem, epochs=1),
    ]
    for call in calls:
        with pytest.raises(cc.InputError, match="X has been edited"):
            call()


def test_an_estimators_support_vectors_outlive_an_edit():
    rows, labels = blobs(14_000, 10)
    model = cc.SVMClassifier(C=0.01).fit(rows, labels)
    right = rows[model.solution_.alpha > 0]
    rows *= 1.1
    assert np.array_equal(model.support_vectors_, right)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        cc.LogisticClassifier(),
        cc.SVMClassifier(),
        cc.SVMClassifier(kernel="rbf"),
        cc.SVMClassifier(loss="squared_hinge"),
        cc.SVMClassifier(multi_class="crammer_singer"),
    ],
)
def test_a_pickle_holds_no_row_but_the_support_vectors(model, classes):
    rows, labels = clusters(150, 3, classes, spacing=4)
    packed = pickle.dumps(model.fit(rows, labels))
    held = [number for number, row in enumerate(rows) if row[0].tobytes() in packed]
    is_like_svc = getattr(model, "multi_class", None) == "ovo" and model.loss == "hinge"
    assert held == (sorted(model.support_) if is_like_svc else []) and len(held) < 100
    again = pickle.loads(pickle.dumps(pickle.loads(packed)))
    assert np.array_equal(again.decision_function(rows), model.decision_function(rows))
    assert cc.verify_estimator(again, rows, labels, tol=1e-8)
    if isinstance(model, cc.SVMClassifier):
        assert np.array_equal(again.dual_coef_, model.dual_coef_) and np.array_equal(again.n_support_, model.n_support_)


def test_a_pickle_does_not_grow_with_the_rows():
    few, many = (len(pickle.dumps(cc.LogisticClassifier().fit(*blobs(n, 3)))) for n in (100, 20_000))
    assert many < few + 200
