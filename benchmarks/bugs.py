"""How often `verify_steps` names a planted bug from 20 updates: python benchmarks/bugs.py.

Every bug is planted in batch, mini-batch and stochastic loops, for three losses and both precisions, on real data.
The penalty, step, schedule, momentum, start and scaling of the features are drawn at random. A bug is *right* if it
alone is named, *wrong* if anything else is, *unknown* if nothing is named and the loop does not pass, and *passed* if
it does. One that changes no iterate is not counted.
"""

import argparse
import itertools
import time
from collections import Counter, defaultdict

import numpy as np
import workloads
from diagnosis import data_sets, standardised
from loops import BUGS, Loop, shuffled_batches
from sklearn.datasets import load_digits, load_iris, load_wine

import convexclf as cc

UPDATES = 20
CORRECT = "no bug"
COLUMNS = ("loops", "right", "wrong", "unknown", "passed")


def tasks():
    """Each loss with each data set that has the classes for it."""
    more_classes = [load(return_X_y=True) for load in (load_iris, load_wine, load_digits)]
    more_classes += filter(None, [workloads.real("vowel.csv")])
    for losses, found in ((("hinge", "logistic"), data_sets()), (("softmax",), more_classes)):
        for loss, (X, y) in itertools.product(losses, found):
            yield loss, X, np.unique(y, return_inverse=True)[1]


def drawn(loss, X, y, kind, dtype, random):
    n = len(y)
    X = standardised(X) if random.random() < 0.7 else X
    usual_sizes = [size for size in (16, 32, 64, 128) if size < n]
    size = {"batch": None, "mini-batch": int(random.choice(usual_sizes)), "stochastic": 1}[kind]
    is_mean = random.random() < 0.7
    per_row = 1 if is_mean else n
    strength = 10 ** random.uniform(-4, -1)
    largest = np.linalg.norm(X, 2) ** 2 / n + 1
    steps = 10 ** random.uniform(-2, 0) / largest / per_row / np.arange(1, UPDATES + 1) ** random.choice([0, 0, 0.5])
    return Loop(
        X.astype(dtype),
        y,
        loss,
        steps,
        strength=strength * per_row,
        is_mean=is_mean,
        batches=size and shuffled_batches(n, size, UPDATES, random),
        momentum=float(random.choice([0, 0, 0.9])),
        dtype=dtype,
        start=float(random.choice([0, 0.01, 0.1])) / np.sqrt(np.mean(X**2)).item(),
    )


def problem_of(loop):
    kind = {"hinge": cc.SoftMarginSVM, "logistic": cc.Logistic, "softmax": cc.Softmax}[loop.loss]
    return kind(loop.X, loop.y, C=cc.Convention("lambda" if loop.is_mean else "lambda_sum", loop.strength))


def checks(loop):
    """The check of the correct loop, and of each bug that changes it."""
    problem = problem_of(loop)
    correct = loop.run()
    for bug in (None, *filter(loop.can_have, BUGS)):
        iterates = loop.run(bug)
        if bug is None or not all(map(np.array_equal, itertools.chain(*iterates), itertools.chain(*correct))):
            yield bug, cc.verify_steps(problem, iterates, loop.steps, loop.batches, momentum=loop.momentum)


def outcome(bug, check):
    if bug is None:
        return {"right": "passed", "undecided": "unknown", "wrong": "wrong"}[check.outcome]
    if not check.bugs:
        return "passed" if check.ok else "unknown"
    return "right" if check.bugs == (BUGS[bug],) else "wrong"


def main(draws, seed):
    random = np.random.default_rng(seed)
    counts = defaultdict(Counter)
    start = time.perf_counter()
    kinds = ("batch", "mini-batch", "stochastic")
    for task, kind, dtype, _ in itertools.product(tasks(), kinds, (np.float64, np.float32), range(draws)):
        for bug, check in checks(drawn(*task, kind, dtype, random)):
            for line in (bug, dtype.__name__, "all bugs") if bug else (CORRECT,):
                counts[line].update(["loops", outcome(bug, check)])
    print("| planted | " + " | ".join(COLUMNS) + " |\n" + "|---" * (len(COLUMNS) + 1) + "|")
    for line in (*BUGS, "float64", "float32", "all bugs", CORRECT):
        print(f"| {line} | " + " | ".join(f"{counts[line][column]:,}" for column in COLUMNS) + " |")
    each = (time.perf_counter() - start) / (counts["all bugs"]["loops"] + counts[CORRECT]["loops"])
    print(f"\n{each:.3f} s for each loop")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1, help="loops of each kind per data set")
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
