"""Threads, memory and the line of progress."""

import io
import multiprocessing
import subprocess
import sys
import threading
import time
import tracemalloc

import numba
import numpy as np
import pandas as pd
import pytest
import workloads
from threadpoolctl import threadpool_limits

import convexclf as cc
from convexclf import memory, progress
from convexclf.rows import as_rows, blas, compiled, threads

X, Y = workloads.dense(200_000, 30)


@pytest.fixture(autouse=True)
def as_if_worth_threads(monkeypatch):
    monkeypatch.setattr(threads, "LEAST_WORK", 1e6)


def solved(kind):
    solution = cc.solve(kind(X, Y, 1.0))
    return solution.w.tobytes(), solution.b, solution.objective, solution.gap, solution.alpha.tobytes()


@pytest.mark.parametrize("kind", [cc.SoftMarginSVM, cc.Logistic])
def test_no_bit_depends_on_the_threads(kind):
    with threadpool_limits(1):
        alone = solved(kind)
    with threadpool_limits(2):
        assert solved(kind) == alone


@pytest.mark.parametrize("limit", [1, 2])
def test_a_pass_obeys_the_limit_and_leaves_no_thread(limit):
    def whose(block):
        time.sleep(0.002)
        return [threading.get_ident()]

    before = threading.active_count()
    with threadpool_limits(limit):
        assert len(set(as_rows(X).map_reduce(whose))) == limit == blas.thread_count()
    assert threading.active_count() == before


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_child_solves_after_its_parent_has_used_threads():
    with threadpool_limits(2):
        expected = solved(cc.Logistic)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(solved, [cc.Logistic]).get(60) == expected


@pytest.mark.parametrize("kind", [cc.SoftMarginSVM, cc.Logistic])
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_float32_is_not_doubled_and_has_its_own_optimum(kind, form):
    wide, y = workloads.dense(100_000, 100)
    single = form(wide.astype(np.float32))
    expected = cc.solve(kind(np.asarray(single, float), y, 1.0))
    tracemalloc.start()
    with threadpool_limits(1):
        found = cc.solve(kind(single, y, 1.0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < wide.nbytes / 2 and found.w == pytest.approx(expected.w, rel=1e-9, abs=1e-12)


CAPPED = """
import resource, psutil, numpy as np, convexclf as cc
random = np.random.default_rng(0)
X = random.standard_normal((100_000, 50))
problem = cc.SoftMarginSVM(X, X[:, 0] + random.standard_normal(len(X)) > 0, constraints=["x0 >= 2", "x1 - x2 = 0"])
cc.solve(cc.SoftMarginSVM(X[:5000], X[:5000, 0] > 0))
cap = psutil.Process().memory_info().vms + 500_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
assert cc.solve(problem).w[0] == 2
try:
    cc.solve(problem, "primal")
except cc.InputError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_under_a_cap_a_solve_works_and_a_whole_program_is_refused():
    run = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, text=True, check=True)
    assert "MB are free" in run.stdout


def test_what_no_route_can_hold_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 1e6)
    with pytest.raises(cc.InputError, match=r"needs about \d+ MB, and 1 MB are free"):
        cc.solve(cc.Logistic(X, Y, 1.0))


def test_too_large_an_mle_is_refused_before_any_work(monkeypatch):
    monkeypatch.setattr("convexclf.budget.Budget.spend", None)
    with pytest.raises(cc.InputError, match="4,000 coefficients"):
        cc.solve(cc.Softmax(*workloads.classes(3000, 500, 10)))


class Terminal(io.StringIO):
    def isatty(self):
        return True


def wait_for(words, stream):
    deadline = time.monotonic() + 30
    while words not in stream.getvalue() and time.monotonic() < deadline:
        time.sleep(0.005)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.0)
    monkeypatch.setattr(progress, "INTERVAL", 0.005)


def test_a_terminal_sees_the_stage_and_the_gap(impatient, monkeypatch):
    report = progress.report_gap
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(progress, "report_gap", lambda gap: (report(gap), wait_for("gap ≈", terminal)))
    before = threading.active_count()
    cc.solve(cc.Logistic(X, Y, 1.0))
    assert "solving: Newton's method, gap ≈ " in terminal.getvalue() and terminal.getvalue().endswith("\r")
    assert threading.active_count() == before


def test_a_log_and_a_quick_solve_see_nothing(impatient, monkeypatch):
    monkeypatch.setattr(sys, "stderr", log := io.StringIO())
    cc.solve(cc.Logistic(X, Y, 1.0))
    monkeypatch.setattr(progress, "QUIET_SECONDS", 1e3)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    cc.solve(cc.Logistic(X, Y, 1.0))
    assert log.getvalue() == terminal.getvalue() == ""


def test_compiling_is_called_so(impatient, monkeypatch):
    count = progress.count_compilations
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(compiled.progress, "count_compilations", lambda k: (count(k), wait_for("compiling", terminal)))
    with progress.stage("sgd: epoch 1"):
        numba.njit(lambda x: x + 1)(1)
    assert "compiling" in terminal.getvalue()


def test_a_wide_mle_of_any_size_is_shown_to_be_separated():
    with pytest.raises(cc.SeparationError):
        cc.solve(cc.Logistic(*workloads.text(1000, 100_000)))
