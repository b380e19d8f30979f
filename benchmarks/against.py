"""Time the benchmarks' solves here and in another checkout: python benchmarks/against.py OTHER [--only PATTERN].

Each checkout runs in a process of its own, on one thread. They take turns, so that both meet the same noise.
"""

import argparse
import multiprocessing
import re
import sys
import time
from functools import partial
from pathlib import Path

LEAST_TURNS = 3
MOST_TURNS = 60
ROW_SECONDS = 4.0


def rows():
    import cliffs
    import kernels
    import objectives
    import speed

    import convexclf as cc

    for name, make, ours, _ in speed.RACES:
        if (data := make()) is not None:
            yield name, partial(ours, *data)
    for n in (100_000, 1_000_000):
        yield from ((f"{name}, {n:,} rows", work) for name, _, work in speed.shapes_of(n))
    yield from speed.other_shapes().items()
    for name, make, ours, _ in objectives.rows():
        if (data := make()) is not None:
            yield name, partial(ours, *data)
    for shape, kind, X, y in cliffs.problems():
        for name, options in {"plain": {}, **cliffs.VARIANTS}.items():
            yield f"{kind.name}, {shape}, {name}", partial(cliffs.attempt, kind, X, y, **options)
    for name, (make, gamma) in kernels.WORK.items():
        if (data := make(5000)) is not None:
            yield f"kernel SVM, {name}", partial(cc.solve, cc.KernelSVM(*data, gamma=gamma))


def serve(checkout, only, pipe):
    """Send each row's name, then its time as often as that is asked for."""
    sys.path.insert(0, str(checkout))
    from threadpoolctl import threadpool_limits

    for name, work in rows():
        if re.search(only, name):
            with threadpool_limits(1):
                work()
                pipe.send(name)
                while pipe.recv():
                    start = time.perf_counter()
                    work()
                    pipe.send(time.perf_counter() - start)
    pipe.send(None)


def compare(other, only):
    context = multiprocessing.get_context("spawn")
    pipes = []
    for checkout in (other.resolve(), Path(__file__).resolve().parents[1]):
        ours, theirs = context.Pipe()
        context.Process(target=serve, args=(checkout, only, theirs), daemon=True).start()
        theirs.close()
        pipes.append(ours)

    print("| work | there, s | here, s | here / there |\n|---|---|---|---|")
    while name := [pipe.recv() for pipe in pipes].pop():
        times = [[], []]
        while len(times[0]) < LEAST_TURNS or (len(times[0]) < MOST_TURNS and sum(times[0]) < ROW_SECONDS):
            for pipe, own in zip(pipes, times, strict=True):
                pipe.send(True)
                own.append(pipe.recv())
        there, here = map(min, times)
        print(f"| {name} | {there:.3g} | {here:.3g} | {here / there:.2f} |", flush=True)
        for pipe in pipes:
            pipe.send(False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the folder that holds the other convexclf/")
    parser.add_argument("--only", default="", help="run the rows whose name matches this regular expression")
    options = parser.parse_args()
    if not (options.other / "convexclf").is_dir():
        parser.error(f"{options.other} holds no convexclf/")
    compare(options.other, options.only)
