"""Time and extra memory at ten times the rows, over those at the usual size: python benchmarks/growth.py [TEXT ...]."""

import sys
from functools import partial

import workloads
from objectives import solving
from speed import peak_bytes, svm, timed
from threadpoolctl import threadpool_limits

import convexclf as cc

WORK = [
    ("SVM × 50", 10**6, workloads.dense, solving(cc.SoftMarginSVM)),
    ("the same with L1", 10**6, workloads.dense, solving(cc.SoftMarginSVM, penalty="l1")),
    ("logistic × 50", 10**6, workloads.dense, solving(cc.Logistic, C=1)),
    ("softmax × 384", 12_000, partial(workloads.embeddings, 0), solving(cc.Softmax, C=1)),
    ("L1 logistic, text × 20,000", 5000, partial(workloads.text, d=20_000), solving(cc.Logistic, C=10, penalty="l1")),
    (
        "elastic-net SVM, text × 20,000",
        5000,
        partial(workloads.text, d=20_000),
        solving(cc.SoftMarginSVM, penalty="elastic_net"),
    ),
    ("SVM on a survey × 83", 185_000, workloads.survey, solving(cc.SoftMarginSVM)),
    (
        "SVM × 50, and its support vectors",
        10**5,
        workloads.dense,
        lambda X, y: cc.support_vectors(svm(X, y)).to_frame(),
    ),
    ("`sweep` of logistic × 50", 10**5, workloads.dense, lambda X, y: cc.sweep(cc.Logistic(X, y, 1.0))),
]


def measured(work, data):
    return timed(partial(work, *data), most=3)[0], peak_bytes(partial(work, *data))


if __name__ == "__main__":
    print("| work | rows | time | extra memory |\n" + "|---" * 4 + "|")
    with threadpool_limits(1):
        cc.solve(cc.Logistic(*workloads.text(500, 2000), 1, penalty="l1"))
        for name, n, make, work in WORK:
            if not any(text in name for text in sys.argv[1:] or [""]):
                continue
            (seconds, peak), (longer, higher) = (measured(work, make(rows)) for rows in (n, 10 * n))
            print(f"| {name} | {n:,} → {10 * n:,} | {longer / seconds:.1f}× | {higher / peak:.1f}× |", flush=True)
