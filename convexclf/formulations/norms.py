"""The norms of the weights in cvxpy."""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np

from convexclf.problems.canonical import Canonical
from convexclf.problems.norms.grouped import Norm, SumOfLengths
from convexclf.problems.norms.of_weights import WeightNorm


def norm_of(norm: WeightNorm, w: Any) -> Any:
    return _stated(norm.norm, _entries(w, norm.columns, norm.factors))


def dual_norm_of(norm: WeightNorm, v: Any) -> Any:
    """On the norm's own columns of v."""
    return _stated(norm.norm.dual, _entries(v, norm.columns, 1 / norm.factors))


def harm(problem: Canonical, w: Any) -> Any:
    """What an adversary takes off each margin."""
    return 0.0 if (adversary := problem.adversary) is None else adversary.radius * norm_of(adversary.norm, w)


def _entries(w: Any, columns: Any, factors: Any) -> Any:
    if len(columns) < w.shape[-1]:
        w = w[columns] if w.ndim == 1 else w[:, columns]
    w = w if (factors == 1).all() else cp.multiply(np.broadcast_to(factors, w.shape), w)
    return w if w.ndim == 1 else cp.vec(w, order="C")


def _stated(norm: Norm, z: Any) -> Any:
    """The groups of one size are the rows of one matrix, which cvxpy states far sooner than each alone."""
    is_sum = isinstance(norm, SumOfLengths)
    if (norm.weights == 1).all() and len(norm.weights) in (1, z.size):
        return cp.norm(z, 2 if len(norm.weights) < z.size else 1 if is_sum else "inf")
    by_group = np.argsort(norm.groups, kind="stable")
    lengths = []
    for size in np.unique(norm.sizes):
        members = z[by_group[norm.sizes[norm.groups[by_group]] == size]]
        of_size = cp.abs(members) if size == 1 else cp.norm(cp.reshape(members, (-1, size), order="C"), axis=1)
        lengths.append(cp.multiply(norm.weights[norm.sizes == size] ** (1 if is_sum else -1), of_size))
    return (cp.sum if is_sum else cp.max)(cp.hstack(lengths))
