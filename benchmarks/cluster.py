"""Solves on a Dask cluster beside dask-ml: python benchmarks/cluster.py [ROWS].

The cluster is two processes of one thread each on this machine. Bytes are those that the loopback interface carried.
"""

import sys
import time
import warnings
from functools import partial
from tempfile import TemporaryDirectory

import dask.array as da
import numpy as np
import psutil
import workloads
from dask_ml.linear_model import LogisticRegression
from distributed import Client, LocalCluster, wait

import convexclf as cc
from convexclf.rows.distributed import DaskRows

CHUNK = 125_000


def measured(work):
    """The result, the seconds, the passes over all or most of the rows, and the bytes sent."""
    sizes = []
    map_reduce = DaskRows.map_reduce

    def counting(self, *arguments, **options):
        sizes.append(self.n)
        return map_reduce(self, *arguments, **options)

    DaskRows.map_reduce = counting
    sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
    start = time.perf_counter()
    try:
        result = work()
    finally:
        DaskRows.map_reduce = map_reduce
    seconds = time.perf_counter() - start
    return (
        result,
        seconds,
        sum(sizes) / max(sizes, default=1),
        psutil.net_io_counters(pernic=True)["lo"].bytes_sent - sent,
    )


def on_cluster(path, X, y, three):
    print("| work | seconds | error in w | passes | MB sent | bytes per row |\n" + "|---" * 6 + "|")
    chunks = da.zeros(X.shape, chunks=(CHUNK, -1))
    spread = chunks.map_blocks(
        lambda _, block_id: np.load(path, "r")[block_id[0] * CHUNK :][:CHUNK].copy(), dtype=float
    )
    spread = spread.persist()
    labels = da.from_array(y, CHUNK).persist()
    wait([spread, labels])

    def ours(kind, targets):
        return cc.solve(kind(spread, targets, 1.0)).w

    def dask_ml():
        return LogisticRegression(solver="lbfgs").fit(spread, labels).coef_

    cc.solve(cc.Logistic(spread[:1000], y[:1000], 1.0))  # The workers import the package.
    rows = [
        (kind.name, kind, own, partial(ours, kind, own))
        for kind, own in ((cc.SoftMarginSVM, y), (cc.Logistic, y), (cc.Softmax, three))
    ]
    rows.append(("dask-ml's logistic, by lbfgs", cc.Logistic, y, dask_ml))
    for name, kind, targets, work in rows:
        expected = cc.solve(kind(X, targets, 1.0)).w
        w, seconds, passes, sent = measured(work)
        error = np.linalg.norm(w - expected) / np.linalg.norm(expected)
        print(
            f"| {name} | {seconds:.3g} | {error:.0e} | {passes:.0f} | {sent / 1e6:.0f} | {sent / len(X):.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    n = int(sys.argv[1]) if sys.argv[1:] else 10**6
    X, y = workloads.dense(n)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster), TemporaryDirectory() as folder:
        np.save(f"{folder}/X.npy", X)
        on_cluster(f"{folder}/X.npy", X, y, workloads.classes(n, count=3)[1])
