"""What each penalty and constraint costs beside the plain problem, on one thread: python benchmarks/cliffs.py."""

import contextlib
import math

import workloads
from speed import timed
from threadpoolctl import threadpool_limits

import convexclf as cc

SECONDS = 15
SHAPES = {
    "100,000 × 50": lambda: workloads.dense(100_000),
    "10,000 × 500": lambda: workloads.dense(10_000, 500),
    "a9a": lambda: workloads.real("a9a.xz"),
    "text 5,000 × 20,000": lambda: workloads.text(5000, 20_000),
}
VARIANTS = {
    "L1": {"penalty": "l1"},
    "elastic net": {"penalty": "elastic_net"},
    "w ≥ 0": {"constraints": ["w >= 0"]},
    "a bound and an equality": {"constraints": ["x0 >= 1", "x1 - x2 = 0"]},
}


def problems():
    for shape, make in SHAPES.items():
        if (data := make()) is not None:
            for kind in (cc.SoftMarginSVM, cc.Logistic, cc.Softmax):
                yield shape, kind, *(data if kind.is_binary else workloads.with_classes(data[0], 5))


def attempt(kind, X, y, **options):
    with contextlib.suppress(cc.UncertifiedError):
        return cc.solve(kind(X, y, 1.0, **options), time_limit=SECONDS)


def seconds(kind, X, y, **options):
    taken, solution = timed(lambda: attempt(kind, X, y, **options), most=2)
    return math.inf if solution is None else taken


if __name__ == "__main__":
    print(f"| data | problem | plain, s | {' | '.join(VARIANTS)} |\n" + "|---" * (3 + len(VARIANTS)) + "|")
    with threadpool_limits(1):
        for shape, kind, X, y in problems():
            plain = seconds(kind, X, y)
            times = [seconds(kind, X, y, **options) for options in VARIANTS.values()]
            cells = [f"{own / plain:.1f}×" if own < math.inf else f"over {SECONDS} s" for own in times]
            print(f"| {shape} | {kind.name} | {plain:.2g} | {' | '.join(cells)} |", flush=True)
