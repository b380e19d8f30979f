"""Every fast route gives the whole program's answer, without copying or densifying X."""

import tracemalloc

import numpy as np
import pytest
from samples import blobs, relative, text
from scipy import sparse

import convexclf as cc


def unkind(name):
    X, y = blobs(4000, 8, noise=0 if name == "separable" else 1, share=0.01 if name == "rare" else 0.5)
    order = np.argsort(y) if name == "sorted" else slice(None)
    if name == "unscaled":
        X = X * np.geomspace(1e-3, 1e4, 8) + [0, 1e3, 0, 0, 0, 0, 0, 1e8]
    if name == "one-hot":
        X = sparse.csr_array(np.hstack([X[:, :4] > 0.5, X[:, :4] <= 0.5]) * 1.0)
    return X[order], y[order]


@pytest.mark.parametrize("C", [1e-3, 1, 1e4])
@pytest.mark.parametrize("name", ["plain", "sorted", "rare", "unscaled", "separable", "one-hot"])
def test_tall_svm(name, C):
    solution = cc.solve(cc.SoftMarginSVM(*unkind(name), C))
    assert solution.method.startswith("Newton on a smoothed hinge")
    assert relative(solution.w, np.array(cc.prove(solution).w, float)) < 1e-9


@pytest.mark.parametrize("solver", [None, "OSQP", "HIGHS", "SCS"])
def test_the_tall_route_ends_in_a_small_qp_with_the_named_solver(solver):
    problem = cc.SoftMarginSVM(*unkind("plain"))
    solution = cc.solve(problem, solver=solver)
    assert "slack QP" in solution.method and (solver or "CLARABEL") in solution.method
    assert relative(solution.w, cc.solve(problem, "primal").w) < 1e-11


@pytest.mark.parametrize("intercept", ["free", "penalized", "none"])
@pytest.mark.parametrize("C", [1e-5, 1e-2, 1, 1e4, None])
@pytest.mark.parametrize("data", [text(150, 20_000), blobs(40, 1500)], ids=["sparse", "dense"])
def test_wide_svm(data, C, intercept):
    problem = cc.SoftMarginSVM(*data, C, intercept=intercept) if C else cc.HardMarginSVM(*data, intercept=intercept)
    solution = cc.solve(problem)
    assert solution.method.startswith("dual coordinate ascent")
    assert relative(solution.w, data[0].T @ (solution.alpha * problem.signs)) < 1e-10
    assert solution.gap < 1e-11 * solution.objective


def test_wide_rows_that_contradict_each_other():
    X, y = text(400, 8000)
    X, y = sparse.vstack([X, X[:5]]), np.append(y, 1 - y[:5])
    assert cc.solve(cc.SoftMarginSVM(X, y, 1e4)).objective == pytest.approx(1e5, rel=1e-2)
    with pytest.raises(cc.NotSeparableError) as caught:
        cc.solve(cc.HardMarginSVM(X, y))
    assert np.diff(caught.value.rows).tolist() == [400]
    with pytest.raises(cc.SeparationError) as caught:
        cc.solve(cc.Logistic(X, y))
    assert caught.value.kind == "quasi" and caught.value.rows.tolist() == list(range(5, 400))


def test_wide_dense_with_uneven_columns():
    X, y = blobs(30, 1200)
    solution = cc.solve(cc.SoftMarginSVM(X * np.geomspace(1e-3, 1e5, 1200) + 1e3, y))
    assert relative(solution.w, np.array(cc.prove(solution).w, float)) < 1e-8


@pytest.mark.parametrize("data", [blobs(40_000, 4), text(1500, 5000)], ids=["tall", "wide"])
def test_likelihood_gradients_vanish(data):
    three = data[1] + (np.arange(len(data[1])) % 3 == 0)
    for problem in (cc.Logistic(*data, 10.0), cc.Softmax(data[0], three, 10.0)):
        solution = cc.solve(problem)
        assert solution.method == "Newton's method"
        assert np.abs(problem.join(*problem.gradient(solution.w, solution.b))).max() < 1e-7


@pytest.mark.parametrize("kind", [cc.SoftMarginSVM, cc.Logistic])
def test_wide_l1(kind):
    problem = kind(*blobs(60, 500), 1.0, penalty="l1")
    solution = cc.solve(problem)
    assert (
        "of the features" if kind is cc.SoftMarginSVM else "proximal Newton"
    ) in solution.method and np.count_nonzero(solution.w) <= 60
    program = cc.formulate(problem).program
    assert solution.objective == pytest.approx(program.solve(solver="CLARABEL"), rel=1e-6)


def peak_bytes(work):
    work()  # Imports and compilation are not the solve's memory.
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("kind", [cc.SoftMarginSVM, cc.Logistic])
def test_a_memory_map_is_solved_in_place(tmp_path, kind):
    X, y = blobs(200_000, 50)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert peak_bytes(lambda: cc.solve(kind(mapped, y, 1.0))) < 0.6 * X.nbytes
    assert relative(cc.solve(kind(mapped, y, 1.0)).w, cc.solve(kind(np.asfortranarray(X), y, 1.0)).w) < 1e-10


@pytest.mark.parametrize("kind", [cc.SoftMarginSVM, cc.Logistic])
def test_sparse_stays_sparse(kind):
    X, y = text(5000, 50_000)
    assert peak_bytes(lambda: cc.solve(kind(X, y, 1.0))) < 0.02 * 8 * 5000 * 50_000
