"""How often `diagnose` is right, wrong or silent on real gradient-descent runs: python benchmarks/diagnosis.py.

Each run minimises a randomly drawn objective with one of our descent methods, and is stopped at several points.
A diagnosis is *wrong* if any field that it answers is wrong, *right* if it names the loss and no field is wrong, and
otherwise *abstained*. C counts as right within 25%.
"""

import argparse
import time
from collections import Counter, defaultdict

import numpy as np
import workloads
from scipy import optimize, sparse
from sklearn.datasets import load_breast_cancer, load_iris, load_wine

import convexclf as cc

FILES = (
    "heart_scale",
    "pima-indians-diabetes.csv",
    "banknote_authentication.csv",
    "sonar.csv",
    "ionosphere.csv",
    "german.numer",
)
BANDS = {"≤ 1e-4": 1e-4, "1e-4 to 1e-3": 1e-3, "1e-3 to 1e-2": 1e-2, "above 1e-2": np.inf}
STOPS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-6)
FIELDS = ("loss", "intercept", "C", "intercept_sign", "standardized")
STRANGERS = {
    "exponential": lambda m: np.exp(-m),
    "least squares": lambda m: (1 - m) ** 2,
    "cubed hinge": lambda m: np.maximum(1 - m, 0) ** 3,
    "sigmoid": lambda m: 1 - np.tanh(m),
}


def data_sets():
    iris, wine = load_iris(return_X_y=True), load_wine(return_X_y=True)
    found = [load_breast_cancer(return_X_y=True), (iris[0][50:], iris[1][50:]), (wine[0], wine[1] == 1)]
    found += filter(None, map(workloads.real, FILES))
    return [(X.toarray() if sparse.issparse(X) else X, y) for X, y in found]


def standardised(X):
    return (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)


def runs(X, y, random):
    """Weights from one run, with the truth about them and their suboptimality."""
    truth = {
        "loss": random.choice(["hinge", "squared_hinge", "logistic"]),
        "intercept": random.choice(["free", "free", "penalized", "none"]),
        "C": 10 ** random.uniform(-2, 1),
        "intercept_sign": random.choice([1, 1, -1]),
        "standardized": random.random() < 0.7,
    }
    features, options = (
        standardised(X) if truth["standardized"] else X,
        {"C": truth["C"], "intercept": truth["intercept"]},
    )
    if truth["loss"] == "logistic":
        problem = cc.Logistic(features, y, **options)
    else:
        problem = cc.SoftMarginSVM(features, y, loss=truth["loss"], **options)
    method = random.choice(["batch", "sgd", "minibatch", "momentum"] + ["nesterov"] * (truth["loss"] != "hinge"))
    run = cc.compare(problem, [method], epochs=2000).runs[method]
    for epoch in {int(np.argmax(run.suboptimality <= stop)) or -1 for stop in STOPS}:
        theta = run.trace.iterates[epoch]
        yield theta[:-1], theta[-1] * truth["intercept_sign"], truth, run.suboptimality[epoch]


def stranger(X, y, loss, C):
    """The optimum of an objective outside the catalogue."""
    A = np.column_stack([X, np.ones(len(X))]) * np.where(y == np.unique(y)[1], 1, -1)[:, None]
    theta = optimize.minimize(lambda t: t[:-1] @ t[:-1] / 2 + C * loss(A @ t).sum(), np.zeros(A.shape[1])).x
    return theta[:-1], theta[-1]


def outcome(diagnosis, truth):
    answered = {name: value for name in FIELDS if (value := getattr(diagnosis, name)) is not None}
    fits = {
        name: abs(np.log(value / truth["C"])) < np.log(1.25) if name == "C" else value == truth[name]
        for name, value in answered.items()
    }
    return ("wrong" if not all(fits.values()) else "right" if "loss" in fits else "abstained"), [
        name for name in fits if fits[name]
    ]


def main(draws, seed):
    random, counts, slowest = np.random.default_rng(seed), defaultdict(Counter), 0.0
    for X, y in data_sets():
        for _ in range(draws):
            for w, b, truth, suboptimality in runs(X, y, random):
                start = time.perf_counter()
                result, named = outcome(cc.diagnose(X, y, w, b), truth)
                slowest = max(slowest, time.perf_counter() - start)
                for band in (next(name for name, top in BANDS.items() if suboptimality <= top), "all runs"):
                    counts[band].update(["runs", result, *named])
        Z = standardised(X)
        others = [("other objectives", stranger(Z, y, loss, C)) for loss in STRANGERS.values() for C in (0.1, 1)]
        others += [("random weights", (random.standard_normal(X.shape[1]), random.standard_normal())) for _ in range(5)]
        for band, weights in others:
            counts[band].update(["runs", "wrong" if cc.diagnose(Z, y, *weights).loss else "abstained"])
    columns = ("runs", "right", "wrong", "abstained", *FIELDS[1:])
    print("| suboptimality | " + " | ".join(columns) + " |\n" + "|---" * (len(columns) + 1) + "|")
    for band in (*BANDS, "all runs", "other objectives", "random weights"):
        print(f"| {band} | " + " | ".join(str(counts[band][column]) for column in columns) + " |")
    print(f"\nslowest diagnosis: {slowest:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=20, help="objectives per data set")
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
