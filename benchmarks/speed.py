"""Time convexclf beside its peers, on one thread: python benchmarks/speed.py [peers] [shapes] [--only TEXT].

Our times include stating the problem and the certificate. Each figure is the least of a few runs, after a warm-up.
"""

import argparse
import time
import tracemalloc
import warnings

import numpy as np
import peers
import workloads
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_limits

import convexclf as cc

REPEAT_SECONDS = 3.0


def timed(work, most=15):
    """The least time and the result. Slow work runs once."""
    times = []
    while len(times) < most and sum(times) < REPEAT_SECONDS:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_bytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def svm(X, y, C=1.0):
    return cc.solve(cc.SoftMarginSVM(X, y, C))


def logistic(X, y):
    return cc.solve(cc.Logistic(X, y, 1.0))


def multiclass(loss):
    return lambda X, y: cc.solve(cc.MulticlassSVM(X, y, loss=loss))


def sgd(X, y):
    return cc.descend(cc.SoftMarginSVM(X, y), "sgd", epochs=20)


def standardised(X, y):
    return (X - X.mean(axis=0)) / X.std(axis=0), y


RACES = [
    (
        "SVM 100,000 × 50",
        lambda: workloads.dense(100_000),
        svm,
        [peers.plain_cvxpy, peers.linear_svc, peers.rehline, peers.snap_svm],
    ),
    ("SVM a9a", lambda: workloads.real("a9a.xz"), svm, [peers.plain_cvxpy, peers.linear_svc]),
    ("SVM w8a", lambda: workloads.real("w8a.xz"), svm, [peers.plain_cvxpy, peers.linear_svc]),
    ("SVM Reuters", lambda: workloads.real("reuters_acq_train.xz"), svm, [peers.plain_cvxpy, peers.linear_svc]),
    ("SVM text 20,000 × 50,000", lambda: workloads.text(20_000, 50_000), svm, [peers.linear_svc]),
    ("SVM dense 500 × 20,000", lambda: workloads.dense_wide(500, 20_000), svm, [peers.linear_svc]),
    (
        "SVM 100,000 × 50, independent",
        lambda: workloads.dense(100_000, mixed=False),
        svm,
        [peers.plain_cvxpy, peers.linear_svc],
    ),
    *(
        (f"{loss} 20,000 × 50, 5 classes", lambda: workloads.classes(20_000), multiclass(loss), [peers.crammer_singer])
        for loss in ("crammer_singer", "weston_watkins")
    ),
    ("sgd, 20 epochs, 100,000 × 50", lambda: workloads.dense(100_000), sgd, [peers.sgd_classifier]),
]


def races(only):
    print(
        "| work | ours, s | our error in w | peer | its time, s | its error in w | its time / ours |\n"
        + "|---" * 7
        + "|"
    )
    for name, make, ours, others in RACES:
        if only not in name or (data := make()) is None:
            continue
        optimum = (svm if ours is sgd else ours)(*data)
        seconds, result = timed(lambda ours=ours, data=data: ours(*data))
        size = np.linalg.norm(optimum.w)
        own = f"{np.linalg.norm(result.w - optimum.w) / size:.0e}" if ours is sgd else f"≤ {optimum.w_error / size:.0e}"
        for peer in others:
            theirs, w = timed(lambda peer=peer, data=data: peer(*data))
            error = np.linalg.norm(w - optimum.w) / size
            print(
                f"| {name} | {seconds:.3g} | {own} | {peer.__name__} | {theirs:.3g} | {error:.0e} "
                f"| {theirs / seconds:.3g} |",
                flush=True,
            )


def shapes_of(n):
    """Kind and unkind problems of n × 50, made one at a time."""
    X, y = workloads.dense(n)
    yield "SVM", X, lambda: svm(X, y)
    for C in (1e-3, 1e4):
        yield f"SVM, C = {C:g}", X, lambda C=C: svm(X, y, C)
    yield "logistic", X, lambda: logistic(X, y)
    yield "logistic MLE", X, lambda: cc.solve(cc.Logistic(X, y))
    yield "hard margin, no solution", X, lambda: _refusal(cc.HardMarginSVM(X, y))
    order = np.argsort(y, kind="stable")
    X, y = X[order], y[order]
    yield "SVM, sorted by label", X, lambda: svm(X, y)
    X = X * np.geomspace(1e-3, 1e3, 50) + 100.0 * (np.arange(50) % 5 == 0)
    yield "SVM, unscaled and off centre", X, lambda: svm(X, y)
    X, y = workloads.dense(n, positives=0.01)
    yield "SVM, 1% positives, so weak that w = 0", X, lambda: svm(X, y)
    X, y = workloads.dense(n, positives=0.01, noise=0.3)
    yield "SVM, 1% positives", X, lambda: svm(X, y)
    X, y = workloads.separable(n)
    for C in (1.0, 1e4):
        yield f"SVM, separable, C = {C:g}", X, lambda C=C: svm(X, y, C)
    yield "hard margin", X, lambda: cc.solve(cc.HardMarginSVM(X, y))
    yield "logistic MLE, separated", X, lambda: _refusal(cc.Logistic(X, y))


def other_shapes():
    text, digits = workloads.text(20_000, 50_000), load_digits(return_X_y=True)
    return {
        "SVM, text 20,000 × 50,000": lambda: svm(*text),
        "hard margin, the same": lambda: cc.solve(cc.HardMarginSVM(*text)),
        "logistic, the same": lambda: logistic(*text),
        "logistic MLE, the same (separated)": lambda: _refusal(cc.Logistic(*text)),
        "softmax, digits, C = 1": lambda: cc.solve(cc.Softmax(*digits, 1.0)),
    }


def _refusal(problem):
    try:
        cc.solve(problem)
    except (cc.NotSeparableError, cc.SeparationError) as error:
        return error
    raise AssertionError("this problem was meant to have no optimum")


def shapes(only):
    print(
        "| work, 50 features | 100,000 rows, s | 1,000,000 rows, s | in products X·w | extra memory / X |\n"
        + "|---" * 5
        + "|"
    )
    for (name, _, small), (_, X, large) in zip(shapes_of(100_000), shapes_of(1_000_000), strict=True):
        if only in name:
            product, seconds = timed(lambda X=X: X @ X[0])[0], timed(large)[0]
            print(
                f"| {name} | {timed(small)[0]:.3g} | {seconds:.3g} | {seconds / product:.0f} "
                f"| {peak_bytes(large) / X.nbytes:.2f} |",
                flush=True,
            )
    print("\n| work | seconds | extra memory, MB |\n|---|---|---|")
    for name, work in other_shapes().items():
        if only in name:
            print(f"| {name} | {timed(work)[0]:.3g} | {peak_bytes(work) / 1e6:.0f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["peers", "shapes"])
    parser.add_argument("--only", default="", help="run the rows whose name holds this text")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # The peers say that they have not converged, which their errors show.
    with threadpool_limits(1):
        for table in options.tables:
            {"peers": races, "shapes": shapes}[table](options.only)
            print()
