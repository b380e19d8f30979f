"""The kernel SVM beside SVC: python benchmarks/kernels.py.

Each time is the least of three runs on one thread, after a first that compiles. Memory is the peak of a new process.
"""

import multiprocessing
import resource
import time

import numpy as np
import workloads
from scipy import sparse
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import convexclf as cc


def gaussian(n, d):
    random = np.random.default_rng(0)
    X = random.standard_normal((n, d))
    return X, 1 * (2 * X @ random.standard_normal(d) / np.sqrt(d) + random.standard_normal(n) > 0)


def adult(n):
    if not all(parts := [workloads.real(name) for name in ("a9a.xz", "a9a.t.xz")]):
        return None
    for X, _ in parts:
        X.resize((X.shape[0], 123))
    return sparse.vstack([X for X, _ in parts], format="csr")[:n].toarray(), np.append(parts[0][1], parts[1][1])[:n]


WORK = {"a9a, γ = 0.05": (adult, 0.05), "50 Gaussian features": (lambda n: gaussian(n, 50), "scale")}


def seconds(call, runs=3):
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def race(name, n):
    """Ours comes first, so that the peak is ours."""
    make, gamma = WORK[name]
    if (data := make(n)) is None:
        return f"| {name} | skipped: CONVEXCLF_DATA is not set |"
    runs = 3 if n <= 10_000 else 1
    with threadpool_limits(1):
        cc.solve(cc.KernelSVM(*gaussian(2500, 5)))
        ours = seconds(lambda: cc.solve(cc.KernelSVM(*data, gamma=gamma)), runs)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        theirs = seconds(lambda: SVC(gamma=gamma).fit(*data), runs)
    return f"| {name} | {len(data[1]):,} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} | {peak:.2f} |"


if __name__ == "__main__":
    print("| RBF SVM | rows | ours, s | SVC, s | ratio | our peak, GB |\n" + "|---" * 6 + "|")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for n in (10_000, 50_000):
            for name in WORK:
                print(pool.apply(race, (name, n)), flush=True)
