"""The calls that follow a solve, and the slowest solves, on one thread: python benchmarks/follow_ups.py [TEXT ...].

Each TEXT picks the rows whose name holds it. The last column is our time over the reference's.
"""

import contextlib
import sys
import warnings
from functools import partial

import numpy as np
import peers
import workloads
from speed import timed
from threadpoolctl import threadpool_limits

import convexclf as cc

REFITS = 50  # The time of refitting without every row is extrapolated from so many.
LIMITS = ["x0 >= 1", "x1 - x2 = 0"]


def seconds(work):
    return timed(work)[0]


def of_solve(kind, X, y, C=1.0, **options):
    return seconds(lambda: cc.solve(kind(X, y, C, **options)))


def support_vectors():
    X, y = workloads.dense(100_000)
    solution = cc.solve(cc.SoftMarginSVM(X, y))
    assert cc.support_vectors(solution).proved
    return seconds(lambda: cc.support_vectors(solution).to_frame()), of_solve(cc.SoftMarginSVM, X, y)


def c_path():
    X, y = workloads.dense(5000)
    return seconds(lambda: cc.c_path(cc.SoftMarginSVM(X, y), 1e-3, 10)), of_solve(cc.SoftMarginSVM, X, y)


def l1_sweep(n, d):
    X, y = workloads.dense(n, d)
    values = workloads.along_the_l1_path(X, y)
    by_columns = np.asfortranarray(X)
    ours = seconds(lambda: cc.sweep(cc.Logistic(X, y, 1.0, penalty="l1"), values))
    return ours, seconds(lambda: peers.adelie_path(by_columns, y))


def cross_validation():
    X, y = workloads.dense(100_000)
    values = np.geomspace(1e-4, 1e4, 10)
    ours = seconds(lambda: cc.sweep(cc.Logistic(X, y, 1.0), values, cv=5))
    return ours, seconds(lambda: peers.logistic_cv(X, y, values))


def leave_one_out(kind, **options):
    """Beside a refit for each row that has a multiplier."""
    X, y = workloads.dense(5000, 20)
    solution = cc.solve(kind(X, y, 1.0, **options))
    rows = np.flatnonzero(solution.alpha)

    def refit():
        for row in rows[:REFITS]:
            cc.solve(kind(np.delete(X, row, axis=0), np.delete(y, row), 1.0, **options))

    return seconds(lambda: cc.leave_one_out(solution)), seconds(refit) * len(rows) / REFITS


def separated_softmax():
    X, y = workloads.separated_digits()

    def refused():
        with contextlib.suppress(cc.SeparationError):
            cc.solve(cc.Softmax(X, y))

    return seconds(refused), of_solve(cc.Softmax, X, y, 100.0)


def hinge_on_text(**options):
    X, y = workloads.text(5000, 20_000)
    return of_solve(cc.SoftMarginSVM, X, y, **options), of_solve(cc.SoftMarginSVM, X, y)


def l1_softmax():
    X, y = workloads.classes(10_000, 500)
    return of_solve(cc.Softmax, X, y, penalty="l1"), of_solve(cc.Softmax, X, y)


def survey():
    X, y = workloads.survey()
    return of_solve(cc.SoftMarginSVM, X, y), of_solve(cc.Logistic, X, y)


def embeddings():
    X, y = workloads.embeddings(0, 20_000, 384, 50)
    return of_solve(cc.Softmax, X, y), seconds(lambda: peers.lbfgs(X, y, tol=1e-8))


SOLVE = "the solve"
PLAIN = "the plain solve"
ROWS = {
    "`support_vectors` and `to_frame`, 100,000 × 50": (support_vectors, SOLVE),
    "`c_path`, 5,000 × 50, C from 0.001 to 10": (c_path, SOLVE),
    "`sweep` of 100 L1 logistic fits, 1,000 × 5,000": (partial(l1_sweep, 1000, 5000), "adelie"),
    "`sweep` of 100 L1 logistic fits, 50,000 × 200": (partial(l1_sweep, 50_000, 200), "adelie"),
    "`sweep` of 10 values on 5 folds, 100,000 × 50": (cross_validation, "`LogisticRegressionCV`"),
    "`leave_one_out`, logistic, 5,000 × 20": (partial(leave_one_out, cc.Logistic), "refitting"),
    "`leave_one_out`, SVM, 5,000 × 20": (partial(leave_one_out, cc.SoftMarginSVM), "refitting"),
    "`leave_one_out`, constrained SVM": (partial(leave_one_out, cc.SoftMarginSVM, constraints=LIMITS), "refitting"),
    "a separated softmax MLE, 1,797 × 256, 10 classes": (separated_softmax, "the solve at C = 100"),
    "hinge on text 5,000 × 20,000, L1": (partial(hinge_on_text, penalty="l1"), PLAIN),
    "hinge on text, elastic net": (partial(hinge_on_text, penalty="elastic_net"), PLAIN),
    "hinge on text, w ≥ 0": (partial(hinge_on_text, constraints=["w >= 0"]), PLAIN),
    "hinge on text, a bound and an equality": (partial(hinge_on_text, constraints=LIMITS), PLAIN),
    "hinge on text, C = 10 and L1": (partial(hinge_on_text, penalty="l1", C=10.0), PLAIN),
    "L1 softmax, 10,000 × 500": (l1_softmax, PLAIN),
    "SVM on a survey, 185,000 × 83": (survey, "logistic regression"),
    "softmax on embeddings, 20,000 × 384, 50 classes": (embeddings, "lbfgs at 1e-8"),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| work | ours, s | reference | its time, s | ours / its |\n" + "|---" * 5 + "|")
    with threadpool_limits(1):
        for name, (measure, reference) in ROWS.items():
            if any(text in name for text in sys.argv[1:] or [""]):
                ours, theirs = measure()
                print(f"| {name} | {ours:.3g} | {reference} | {theirs:.3g} | {ours / theirs:.3g} |", flush=True)
