"""Every kind of objective beside its peer, on one thread: python benchmarks/objectives.py [TEXT ...].

Each TEXT picks the rows whose name holds it. The last column is our time over the peer's, so under 1 we win.
"""

import sys
import warnings
from functools import partial

import numpy as np
import peers
import workloads
from sklearn.datasets import load_breast_cancer, load_iris
from speed import standardised, svm, timed
from threadpoolctl import threadpool_limits

import convexclf as cc

VARIANTS = {
    "two bounds": {"constraints": ["x0 >= 0.5", "x1 <= -0.5"]},
    "a bound and an equality": {"constraints": ["x0 >= 1", "x1 - x2 = 0"]},
    "L1": {"penalty": "l1"},
    "elastic net": {"penalty": "elastic_net"},
    "a ball": {"constraints": ["norm2(w) <= 1"]},
    "a group lasso": {"penalty": "group_lasso", "groups": np.arange(50) // 5},
    "a robust margin": {"robust": 0.1},
    "a margin robust in a box": {"robust": 0.02, "robust_norm": "inf"},
    "no penalty": {"penalty": "none"},
}
SPARSE_SETS = {
    "Reuters": ("reuters_acq_train.xz", 10),
    "rcv1": ("rcv1_1000.xz", 10),
    "colon": ("colon-cancer.xz", 1),
    "w8a": ("w8a.xz", 0.1),
    "a9a": ("a9a.xz", 0.1),
}


def solving(kind, **options):
    return lambda X, y: cc.solve(kind(X, y, **options))


def plain_svm(X, y):
    return svm(X, y).w


def rows():
    for n in (100_000, 1_000_000):
        for name, options in VARIANTS.items():
            yield (
                f"SVM {n:,} × 50, {name}",
                partial(workloads.dense, n),
                solving(cc.SoftMarginSVM, **options),
                plain_svm,
            )
    for name, (file, C) in SPARSE_SETS.items():
        ours = solving(cc.Logistic, C=C, penalty="l1")
        yield f"L1 logistic, {name}, C = {C}", partial(workloads.real, file), ours, partial(peers.skglm, C=C)
    ours = solving(cc.SoftMarginSVM, C=30)
    yield "sparse SVM 30,000 × 3,000, C = 30", workloads.noisy_sparse, ours, partial(peers.linear_svc_to_the_end, C=30)
    softmax = solving(cc.Softmax, C=1)
    for seed in range(3):
        yield f"softmax 12,000 × 384, draw {seed}", partial(workloads.embeddings, seed), softmax, peers.lbfgs
    yield "softmax, Fashion-MNIST", workloads.fashion, softmax, partial(peers.lbfgs, most=1000)
    logistic = solving(cc.Logistic, C=1)
    yield "logistic 1,000,000 × 50, correlated", partial(workloads.dense, 10**6), logistic, peers.lbfgs
    yield "logistic 1,000,000 × 50, independent", partial(workloads.dense, 10**6, mixed=False), logistic, peers.lbfgs
    for peer in (peers.glum, peers.snap_logistic):
        yield f"logistic 100,000 × 50, beside {peer.__name__}", partial(workloads.dense, 10**5), logistic, peer
    ours = solving(cc.Logistic, C=0.01, penalty="l1")
    yield (
        "L1 logistic 100,000 × 50, C = 0.01",
        partial(workloads.dense, 10**5),
        ours,
        partial(peers.glum, C=0.01, l1_ratio=1),
    )
    yield "SVM, iris", lambda: [part[50:] for part in load_iris(return_X_y=True)], svm, peers.plain_cvxpy
    yield "SVM, breast cancer", lambda: standardised(*load_breast_cancer(return_X_y=True)), svm, peers.plain_cvxpy


def race(name, data, ours, peer):
    if name.startswith("L1"):  # Both sides compile.
        ours(*data), peer(*data)
    seconds, solution = timed(partial(ours, *data))
    theirs, w = timed(partial(peer, *data))
    error = "" if peer is plain_svm else f"{np.linalg.norm(w - solution.w) / np.linalg.norm(solution.w):.0e}"
    called = getattr(peer, "func", peer).__name__
    return f"| {name} | {seconds:.3g} | {called} | {theirs:.3g} | {error} | {seconds / theirs:.2f} |"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| work | ours, s | peer | its time, s | its distance from our w | ours / its |\n" + "|---" * 6 + "|")
    with threadpool_limits(1):
        for name, make, ours, peer in rows():
            if any(text in name for text in sys.argv[1:] or [""]) and (data := make()) is not None:
                print(race(name, data, ours, peer), flush=True)
