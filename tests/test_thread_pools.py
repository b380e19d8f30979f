"""BLAS's pools of threads never compete, and each has its own count again afterwards."""

import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import workloads
from threadpoolctl import threadpool_limits

import convexclf as cc
from convexclf.rows import as_rows, blas, threads
from convexclf.solvers import driver

POOLS = blas._pools()
pytestmark = pytest.mark.skipif(len(POOLS) != 2, reason="NumPy and SciPy have no OpenBLAS each")


def counts():
    """SciPy's, then NumPy's."""
    return [pool.num_threads for pool in sorted(POOLS, key=lambda pool: "numpy" in pool.filepath.lower())]


@pytest.fixture(autouse=True)
def two_threads():
    with threadpool_limits(2):
        yield
        assert counts() == [2, 2]


@pytest.mark.parametrize("call", [cc.solve, lambda problem: cc.sweep(problem, [1.0])])
def test_only_numpy_keeps_its_threads_in_a_solve(call, monkeypatch):
    seen = []
    monkeypatch.setattr(driver, "_check_size", lambda *_: seen.append((counts(), blas.thread_count())))
    call(cc.Logistic(*workloads.dense(50, 3), 1.0))
    assert seen == [([1, 2], 2)]


def test_a_solve_on_a_worker_leaves_the_counts_alone(monkeypatch):
    seen = []
    monkeypatch.setattr(driver, "_check_size", lambda *_: seen.append(counts()))
    with ThreadPoolExecutor(1) as workers:
        workers.submit(cc.solve, cc.Logistic(*workloads.dense(50, 3), 1.0)).result()
    assert seen == [[2, 2]]


def test_a_limit_that_ends_during_a_hold_is_not_put_back():
    limit = threadpool_limits(1)
    with blas.no_pool():
        limit.restore_original_limits()
    assert counts() == [2, 2]


def test_a_refusal_gives_the_threads_back():
    with pytest.raises(cc.NotSeparableError):
        cc.solve(cc.HardMarginSVM([[0.0], [1.0], [2.0]], [0, 1, 0]))
    assert counts() == [2, 2]


def test_threads_of_our_own_start_none_in_blas():
    assert list(threads.in_order(lambda _: counts(), range(3), np.inf)) == [[1, 1]] * 3


@pytest.mark.parametrize(("n", "d", "is_shared"), [(3000, 200, False), (2 * 10**6, 5, False), (50_000, 200, True)])
def test_only_a_long_pass_over_full_blocks_starts_threads(n, d, is_shared):
    workers = as_rows(np.zeros((n, d))).map_reduce(lambda _: [threading.get_ident()])
    assert (threading.get_ident() not in workers) == is_shared


def test_holds_may_end_in_any_order():
    first, second = blas.one_pool(), blas.no_pool()
    first.__enter__()
    second.__enter__()
    with blas.to_factor(blas.WORTH_THREADS):
        assert counts() == [2, 2]
    first.__exit__(None, None, None)
    assert (counts(), blas.thread_count()) == ([1, 1], 2)
    second.__exit__(None, None, None)


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_child_inherits_no_hold():
    with blas.no_pool(), multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(counts).get(60) == [2, 2]
