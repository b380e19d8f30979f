"""Every public call and command over the solve that it follows, on one thread: python benchmarks/calls.py [TEXT ...].

The inputs are of kinds that no route was written for. Each TEXT picks the calls whose name holds it.
"""

import contextlib
import io
import sys
import tempfile
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.svm import LinearSVC
from speed import timed
from threadpoolctl import threadpool_limits

import convexclf as cc
from convexclf.cli import main

SECONDS = 20
SIZES = (300, 50_000)


def ledger(n):
    """Skewed amounts in cents, counts and flags, standardised, with one row in five positive."""
    random = np.random.default_rng(n)
    amounts = random.lognormal(3, 1, (n, 8)).round(2)
    X = np.column_stack([amounts, random.poisson(3, (n, 8)), random.random((n, 8)) < 0.2])
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    return X, (X @ random.standard_normal(24) / 2 - 2.5 > random.logistic(size=n)).astype(int)


def ratings(n):
    """Whole numbers from 1 to 5, so that rows repeat and margins tie."""
    random = np.random.default_rng(n)
    X = random.integers(1, 6, (n, 6)).astype(float)
    return X, ((X - 3) @ random.standard_normal(6) > random.logistic(size=n)).astype(int)


def command(*words):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        main([str(word) for word in words])


def gradient_descent(X, y):
    w = np.zeros(X.shape[1])
    b = 0.0
    for _ in range(200):
        residuals = 1 / (1 + np.exp(-(X @ w + b))) - y
        w -= 0.1 * (X.T @ residuals + w) / len(y)
        b -= 0.1 * residuals.mean()


def calls(X, y, folder):
    svm = cc.SoftMarginSVM(X, y)
    logistic = cc.Logistic(X, y, 1.0)
    solution = cc.solve(svm)
    fit = cc.solve(logistic)
    step = 0.1 / len(y)
    run = cc.descend(logistic, epochs=50, step=step)
    theirs = LinearSVC().fit(X, y)
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(file := folder / "rows.csv", index=False)
    cc.save_model(solution, model := folder / "model.json")
    limit = {"time_limit": SECONDS}
    return {
        "`solve`, logistic": lambda: cc.solve(cc.Logistic(X, y, 1.0)),
        "`SVMClassifier.fit`": lambda: cc.SVMClassifier().fit(X, y),
        "`LogisticClassifier.fit`": lambda: cc.LogisticClassifier().fit(X, y),
        "`support_vectors`": lambda: cc.support_vectors(solution, **limit).to_frame(),
        "`prove`": lambda: cc.prove(solution, **limit),
        "`leave_one_out`, 100 rows": lambda: cc.leave_one_out(solution, range(100), **limit),
        "`explain`": lambda: str(cc.explain(solution)),
        "`kkt_report`": lambda: cc.kkt_report(solution),
        "`formulate`": lambda: cc.formulate(svm),
        "`sweep`, 21 values": lambda: cc.sweep(svm, **limit),
        "`c_path`, C from 0.01 to 1": lambda: cc.c_path(svm, 0.01, 1, **limit),
        "`verify`": lambda: cc.verify(svm, theirs, solution=solution),
        "`verify_estimator`": lambda: cc.verify_estimator(theirs, X, y),
        "`diagnose`": lambda: cc.diagnose(X, y, theirs.coef_, theirs.intercept_, **limit),
        "`descend`, 50 epochs": lambda: cc.descend(logistic, epochs=50),
        "`compare`, 20 epochs": lambda: cc.compare(logistic, epochs=20, solution=fit),
        "`verify_run`": lambda: cc.verify_run(logistic, run.iterates, solution=fit),
        "`verify_steps`": lambda: cc.verify_steps(logistic, run.iterates, step=step),
        "`verify_losses`": lambda: cc.verify_losses(logistic, run.your_objective, solution=fit),
        "`check_gradient`": lambda: cc.check_gradient(logistic, logistic.gradient),
        "`check_code`": lambda: cc.check_code(logistic, gradient_descent, X, y),
        "`plot_support`": lambda: (cc.plot_support(cc.support_vectors(solution, **limit)), plt.close("all")),
        "`save_model`, `load_model`": lambda: (cc.save_model(solution, model), cc.load_model(model).predict(X)),
        "`read_table`": lambda: cc.read_table(file),
        "`convexclf solve`": lambda: command("solve", file),
        "`convexclf support`": lambda: command("support", file, "--time-limit", SECONDS),
        "`convexclf predict`": lambda: command("predict", model, file),
        "`convexclf verify`": lambda: command("verify", file, model),
        "`convexclf explain`": lambda: command("explain", file),
    }


def column(X, y, texts):
    """The solve's seconds, then each call's time over them."""
    unit = timed(lambda: cc.solve(cc.SoftMarginSVM(X, y)))[0]
    cells = {"`solve`, in seconds": f"{unit:.2g}"}
    with tempfile.TemporaryDirectory() as folder:
        for name, call in calls(X, y, Path(folder)).items():
            if any(text in name for text in texts):
                try:
                    cells[name] = f"{float(f'{timed(call, most=3)[0] / unit:.2g}'):g}"
                except cc.ConvexClfError as error:
                    cells[name] = "refused" if isinstance(error, cc.InputError) else f"over {SECONDS} s"
    return cells


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    plt.switch_backend("agg")
    with threadpool_limits(1):
        columns = {
            f"{make.__name__}, {n:,}": column(*make(n), sys.argv[1:] or [""])
            for make in (ledger, ratings)
            for n in SIZES
        }
    print(f"| call | {' | '.join(columns)} |\n" + "|---" * (1 + len(columns)) + "|")
    for name in next(iter(columns.values())):
        print(f"| {name} | {' | '.join(cells[name] for cells in columns.values())} |")
