"""Dask's arrays and frames, on a real cluster of processes on the loopback address."""

import json
import os
import pickle
import signal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import workloads
from distributed import Client, LocalCluster
from scipy import sparse

import convexclf as cc
from convexclf.rows import distributed, matrices

pytestmark = pytest.mark.slow

N = 12_000
X, Y = workloads.dense(N, 6)
THREE = workloads.classes(N, 6, 3)[1]
UNEVEN = ((5000, 0, 1, 2999, 0, 4000), 6)
KINDS = {
    "svm": (cc.SoftMarginSVM, Y, {}),
    "logistic": (cc.Logistic, Y, {"C": 1}),
    "mle": (cc.Logistic, Y, {}),
    "softmax": (cc.Softmax, THREE, {"C": 1}),
    "constrained": (cc.SoftMarginSVM, Y, {"penalty": "l1", "constraints": ["x0 >= 1"]}),
}


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "500MB", "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(autouse=True)
def few_are_gathered(monkeypatch):
    """So that these rows are as many beside the limit as a cluster's are."""
    monkeypatch.setattr(distributed, "MOST_GATHERED", X.size // 5)


def assert_same(found, expected):
    assert found.w == pytest.approx(expected.w, rel=1e-8, abs=1e-10)
    assert found.objective == pytest.approx(expected.objective, rel=1e-12) and found.gap < 1e-9 * found.objective


@pytest.mark.parametrize("name", KINDS)
def test_the_optimum_on_uneven_empty_and_label_sorted_chunks(client, name):
    kind, y, options = KINDS[name]
    order = np.argsort(y, kind="stable")
    problem = kind(da.from_array(X[order] + [0, 100, 0, 0, 0, 0], UNEVEN), da.from_array(y[order], 700), **options)
    solution = cc.solve(problem)
    assert_same(solution, cc.solve(kind(X + np.array([0, 100, 0, 0, 0, 0]), y, **options)))
    assert cc.verify(problem, solution.w, solution.b, solution=solution)
    assert not cc.verify(problem, 0.5 * solution.w, solution.b, solution=solution)


def test_a_worker_may_die_in_the_middle(client, monkeypatch):
    computed = distributed._computed
    passes = []

    def with_a_death(*arguments):
        passes.append(None)
        if len(passes) == 5:
            os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)
        return computed(*arguments)

    monkeypatch.setattr(distributed, "_computed", with_a_death)
    assert_same(cc.solve(cc.SoftMarginSVM(da.from_array(X, (2000, 3)), Y)), cc.solve(cc.SoftMarginSVM(X, Y)))
    assert len(passes) > 5
    client.wait_for_workers(2)


def test_rows_larger_than_the_workers_memory(client, monkeypatch):
    """The same chunk many times over has the optimum of that chunk at as many times the C."""
    monkeypatch.undo()
    n, d, copies = 50_000, 40, 66

    def chunk(_):
        return np.tile(np.random.default_rng(0).random((n // 25, d)) - 0.5, (25, 1))

    chunks = da.zeros(copies, chunks=1).map_blocks(chunk, new_axis=1, chunks=(n, d), dtype=float)
    assert chunks.nbytes > 2 * 500e6
    one = chunks.blocks[0].compute()
    y = one[:, 0] + np.random.default_rng(1).logistic(size=n) > 0
    assert_same(cc.solve(cc.Logistic(chunks, np.tile(y, copies), 1)), cc.solve(cc.Logistic(one, y, copies)))


@pytest.fixture(scope="module")
def frame():
    site = np.random.default_rng(0).choice(["north", "east", "west"], N)
    return pd.DataFrame(X, columns=list("abcdef")).assign(site=np.sort(site), label=np.where(Y, "yes", "no"))


def test_a_frame_with_text_is_read_as_in_memory(client, frame):
    parts = dd.from_pandas(frame, 4)
    found = cc.solve(cc.Logistic(parts.drop(columns="label"), parts.label, sample_weight=1 + parts.a**2))
    expected = cc.solve(cc.Logistic(frame.drop(columns="label"), frame.label, sample_weight=1 + frame.a**2))
    assert_same(found, expected)
    assert found.features == expected.features and found.standard_errors == pytest.approx(expected.standard_errors)
    assert (found.predict(frame) == expected.predict(frame)).all()


def test_the_command_on_a_folder(client, cli, frame):
    dd.from_pandas(frame.assign(a=frame.a.mask(frame.index == 7)), 3).to_parquet("rows", write_index=False)
    flags = ["rows", "--standardize", "--drop-missing", "--drop", "f", "--positive", "no"]
    on_cluster = ["--scheduler", client.scheduler.address]
    here = json.loads(cli("solve", *flags, "--json")[1])
    there = json.loads(cli("solve", *flags, *on_cluster, "--json", "--out", "m.json")[1])
    assert there["w"] == pytest.approx(here["w"], rel=1e-8)
    assert (there["features"], there["rows"], there["classes"]) == (here["features"], N - 1, ["yes", "no"])
    assert cli("verify", "rows", "m.json", *flags[1:], *on_cluster)[0] == 0
    code, _, err = cli("solve", "rows", *on_cluster)
    assert code == 2 and "row 7, column 'a'" in err


def test_a_folders_index_is_no_feature_on_a_cluster(client, cli, frame):
    dd.from_pandas(frame[["a", "label"]].rename_axis("sample"), 3).to_parquet("rows")
    for where in ([], ["--scheduler", client.scheduler.address]):
        assert json.loads(cli("solve", "rows", *where, "--json")[1])["features"] == ["a"]


def test_sparse_chunks():
    S = sparse.csr_matrix(X * (np.abs(X) > 1))
    found = cc.solve(cc.Logistic(da.from_array(S, (4000, 6), asarray=False), Y, 1))
    assert_same(found, cc.solve(cc.Logistic(S, Y, 1)))


def test_selections_keep_their_order(client):
    rows = cc.Logistic(da.from_array(X, UNEVEN), Y).rows.centred(np.arange(6.0))
    chosen = np.array([N - 1, 0, 5000, 7, 7])
    assert np.array_equal(rows.take(chosen), X[chosen] - np.arange(6))
    assert np.array_equal(rows.columns(np.array([2])), X[:, [2]] - 2)
    even = rows.subset(np.arange(0, N, 2))
    assert not even.is_local and even.times(np.ones(6)) == pytest.approx(X[::2].sum(axis=1) - 15)
    assert matrices.dense(even.take(np.array([3]))) == pytest.approx(X[[6]] - np.arange(6))


@pytest.mark.parametrize(
    "call",
    [
        lambda X: cc.solve(cc.SoftMarginSVM(X, Y), "dual"),
        lambda X: cc.descend(cc.SoftMarginSVM(X, Y), "sgd", epochs=1),
        lambda X: cc.KernelSVM(X, Y),
        lambda X: cc.SVMClassifier().fit(X, Y),
        lambda spread: cc.LogisticClassifier().fit(X, Y).predict(spread),
        lambda spread: cc.SVMClassifier().fit(X, Y).decision_function(spread),
    ],
)
def test_what_needs_all_the_rows_says_so(client, call):
    with pytest.raises(cc.InputError, match="cannot run distributed"):
        call(da.from_array(X, UNEVEN))


def test_rows_that_change_between_passes_are_refused():
    changing = da.zeros(X.shape, chunks=(4000, 6)).map_blocks(
        lambda c: np.random.default_rng().random(c.shape), dtype=float
    )
    with pytest.raises(cc.InputError, match="other rows"):
        cc.solve(cc.Logistic(changing, Y, 1))


def test_a_problem_on_a_cluster_is_not_pickled(client):
    with pytest.raises(cc.InputError, match="save_model"):
        pickle.dumps(cc.Logistic(da.from_array(X, UNEVEN), Y))


def test_a_level_that_only_dropped_rows_have_is_no_feature(client, cli, frame):
    third = frame.index < 50
    changed = frame.assign(label=frame.label.mask(third, "maybe"), site=frame.site.mask(third, "abroad"))
    dd.from_pandas(changed, 3).to_parquet("rows", write_index=False)
    flags = ["solve", "rows", "--model", "logistic", "-C", "1", "--classes", "no", "yes", "--json"]
    here, there = (json.loads(cli(*flags, *more)[1]) for more in ([], ["--scheduler", client.scheduler.address]))
    assert there["features"] == here["features"] and there["w"] == pytest.approx(here["w"], rel=1e-8)


def test_masked_entries_and_a_series_are_refused(frame):
    with pytest.raises(cc.InputError, match="masked"):
        cc.Logistic(da.from_array(np.ma.masked_greater(X, 2).astype(np.float32), 4000), Y)
    with pytest.raises(cc.InputError, match="rows × features"):
        cc.Logistic(dd.from_pandas(frame, 2).a, Y)
