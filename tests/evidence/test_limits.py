"""Ctrl-C, time limits and limits on memory hold wherever the work is done."""

import contextlib
import signal
import subprocess
import sys

import numpy as np
import pytest
from scipy import io, sparse

import convexclf as cc
from convexclf import memory

# Each of these solves takes minutes. The child says when it has started one, and gives up on a limit of its own.
LONG_SOLVE = """
import resource, signal, sys, threading, numpy as np, scipy.sparse as sp, convexclf as cc
signal.signal(signal.SIGINT, signal.default_int_handler)
resource.setrlimit(resource.RLIMIT_CPU, (40, 41))
random = np.random.default_rng(0)
X = sp.random_array((10_000, 20_000), density=0.002, rng=0, format="csr")
y = X @ random.normal(size=20_000) + random.normal(size=10_000) > 0
def announce():
    while not any(thread.name == "convexclf" and thread.daemon for thread in threading.enumerate()):
        threading.Event().wait(0.01)
    threading.Event().wait(0.5)
    print(flush=True)
threading.Thread(target=announce, daemon=True).start()
"""
HIGHS_FIRST = "import convexclf.solvers.linear_program.route as m; m.LITTLE_FILL = 1e99; "
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="it needs signals and limits on a process")


@posix_only
@pytest.mark.parametrize(
    "call",
    [
        "cc.solve(cc.SoftMarginSVM(X, y), 'primal')",
        pytest.param(HIGHS_FIRST + "cc.solve(cc.SoftMarginSVM(X, y, penalty='l1'))", marks=pytest.mark.slow),
        pytest.param("cc.solve(cc.SoftMarginSVM(X, y), solver='HIGHS')", marks=pytest.mark.slow),
        *(
            pytest.param(
                f"while True: cc.solve(cc.SoftMarginSVM(X[:2500], y[:2500], 1e3), solver={name!r})",
                marks=pytest.mark.slow,
            )
            for name in ("OSQP", "SCS")
        ),
    ],
)
def test_ctrl_c_ends_a_whole_program(call):
    with subprocess.Popen(
        [sys.executable, "-c", LONG_SOLVE + call], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        while "SCS" in call and child.poll() is None:  # SCS forgets a signal that comes during its set-up.
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(2)
            child.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in child.communicate()[1] and child.returncode == -signal.SIGINT


@posix_only
def test_a_time_limit_does_not_wait_for_a_factorisation():
    call = "cc.solve(cc.SoftMarginSVM(X, y), 'primal', time_limit=1)"
    done = subprocess.run([sys.executable, "-c", LONG_SOLVE + call], capture_output=True, text=True)
    assert done.returncode == 1 and "the time limit of 1 s was reached" in done.stderr


@pytest.mark.parametrize("shape", [(2, 2**31), (2**31, 2)])
def test_a_tiny_file_of_a_huge_shape_is_refused(tmp_path, shape):
    sparse.save_npz(tmp_path / "X.npz", sparse.coo_array(([1.0, 1], ([0, 1], [0, 1])), shape))
    (tmp_path / "y.txt").write_text("0\n1\n")
    with pytest.raises(cc.InputError, match="only 2 entries"):
        cc.read_table(tmp_path / "X.npz", cc.ReadOptions(labels=tmp_path / "y.txt"))


def test_so_is_one_from_matlab_and_a_matrix_in_memory(tmp_path):
    io.savemat(tmp_path / "a.mat", {"X": sparse.csc_array(([1.0, 1], ([0, 1], [0, 1])), (2**30, 2)), "y": [0, 1]})
    with pytest.raises(cc.InputError, match="only 2 entries"):
        cc.read_table(tmp_path / "a.mat")
    with pytest.raises(cc.InputError, match="MB are free"):
        cc.Logistic(sparse.csr_array(([1.0, 1], [0, 1], [0, 1, 2]), (2, 2**40)), [0, 1], 1.0)


@pytest.mark.parametrize(
    ("line", "root", "limit", "used"),
    [
        ("0::/jobs/7", "", "memory.max", "anon"),
        ("4:cpu,memory:/jobs/7", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
@pytest.mark.parametrize("limited", ["", "jobs", "jobs/7"])
def test_every_control_group_above_the_process_limits_it(tmp_path, monkeypatch, line, root, limit, used, limited):
    for group in ("", "jobs", "jobs/7"):
        (folder := tmp_path / root / group).mkdir(parents=True, exist_ok=True)
        (folder / limit).write_text("150000000" if group == limited else "max")
        (folder / "memory.stat").write_text(f"{used} 40000000\n")
    (tmp_path / "own").write_text(f"1:cpuset:/\n{line}\n")
    monkeypatch.setattr(memory, "CGROUP", tmp_path)
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    with pytest.raises(cc.InputError, match="and 10 MB are free"):
        cc.solve(cc.Logistic(np.arange(4e5)[:, None], np.arange(400_000) % 2, 1.0))
