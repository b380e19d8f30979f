"""Calls on more threads beside one: python benchmarks/cores.py [TEXT ...].

Each TEXT picks the rows whose name holds it. The counts double up to the machine's, and are timed in turns.
"""

import sys
import time
import warnings

import numpy as np
import workloads
from threadpoolctl import threadpool_limits

import convexclf as cc
from convexclf.rows.blas import thread_count

ROUNDS = 5
PAUSE = 0.2  # Seconds, in which BLAS's threads stop spinning.


def product(X, _):
    return lambda: X @ X[0]


def solving(kind, **options):
    return lambda X, y: lambda: cc.solve(kind(X, y, 1.0, **options))


def l1_sweep(X, y):
    values = workloads.along_the_l1_path(X, y)
    return lambda: cc.sweep(cc.Logistic(X, y, 1.0, penalty="l1"), values)


def c_path(X, y):
    return lambda: cc.c_path(cc.SoftMarginSVM(X, y), 1e-3, 10)


def leave_one_out(X, y):
    solution = cc.solve(cc.Logistic(X, y, 1.0))
    return lambda: cc.leave_one_out(solution)


ROWS = {
    "NumPy's X·w, 1,000,000 × 50": (product, workloads.dense, 10**6),
    "SVM, 1,000,000 × 50": (solving(cc.SoftMarginSVM), workloads.dense, 10**6),
    "logistic, 1,000,000 × 50": (solving(cc.Logistic), workloads.dense, 10**6),
    "softmax, 100,000 × 50": (solving(cc.Softmax), workloads.classes, 100_000),
    "SVM, 10,000 × 500": (solving(cc.SoftMarginSVM), workloads.dense, 10_000, 500),
    "logistic, 10,000 × 500": (solving(cc.Logistic), workloads.dense, 10_000, 500),
    "softmax on embeddings, 20,000 × 384": (solving(cc.Softmax), workloads.embeddings, 0, 20_000, 384, 50),
    "L1 hinge on text, 5,000 × 20,000": (solving(cc.SoftMarginSVM, penalty="l1"), workloads.text, 5000, 20_000),
    "kernel SVM, 10,000 × 50": (solving(cc.KernelSVM), workloads.dense, 10_000),
    "`sweep` of 100 L1 fits, 1,000 × 5,000": (l1_sweep, workloads.dense, 1000, 5000),
    "`c_path`, 5,000 × 50": (c_path, workloads.dense, 5000),
    "`leave_one_out`, logistic, 5,000 × 20": (leave_one_out, workloads.dense, 5000, 20),
}


def least_seconds(work, counts):
    seconds = np.empty((ROUNDS, len(counts)))
    for turn, place in np.ndindex(seconds.shape):
        time.sleep(PAUSE)
        with threadpool_limits(counts[place]):
            start = time.perf_counter()
            work()
            seconds[turn, place] = time.perf_counter() - start
    return seconds.min(axis=0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    counts = [2**power for power in range(thread_count().bit_length())]
    headings = ["work", "one thread, s", *(f"speed-up on {count}" for count in counts[1:])]
    print(f"| {' | '.join(headings)} |\n" + "|---" * len(headings) + "|")
    for name, (call, rows, *sizes) in ROWS.items():
        if any(text in name for text in sys.argv[1:] or [""]):
            alone, *shared = least_seconds(call(*rows(*sizes)), counts)
            print(" | ".join([f"| {name}", f"{alone:.3g}", *(f"{alone / each:.2f}" for each in shared)]) + " |")
