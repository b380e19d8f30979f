"""A Hessian's products in float32, on any device. They only steer a step, whose gradient stays in float64."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf import memory
from convexclf.problems.design import Design
from convexclf.problems.losses.base import RowHessians
from convexclf.rows import Array
from convexclf.rows.matrices import namespace, per_row

ACCURACY = 1e-4  # The most that is worth asking of conjugate gradients on them.
LEAST = 1e-20  # Added to each probability, since subnormal numbers are slow.


@dataclass(frozen=True)
class RoughHessian:
    A: Any
    """The design's matrix in float32. The rows' signs cancel."""
    by_row: RowHessians
    weights: Any
    unit: float
    """What the weights were divided by."""
    ridge: Any

    @classmethod
    def of(cls, A: Any, by_row: RowHessians, weights: Any, ridge: Any) -> RoughHessian:
        xp = namespace(A)
        unit = float(xp.max(weights))
        by_row = type(by_row)(xp.astype(by_row.values, xp.float32) + LEAST)
        return cls(A, by_row, xp.astype(weights / unit, xp.float32), unit, ridge)

    def times(self, vector: Any) -> Any:
        xp = namespace(vector)
        size = float(xp.max(abs(vector))) or 1.0
        change = self.A @ xp.reshape(xp.astype(vector / size, xp.float32), (-1, *self.by_row.values.shape[1:]))
        product = self.A.T @ (per_row(self.weights, change) * self.by_row.times(change))
        return xp.astype(xp.reshape(product, (-1,)), xp.float64) * (size * self.unit) + self.ridge * vector


def in_float32(design: Design) -> Array | None:
    """The design's matrix, if it is dense and here, and a copy fits."""
    rows = design.rows
    if rows.is_sparse or not rows.is_local or not memory.fits(8 * design.n * design.width):
        return None
    A = np.ones((design.n, design.width), np.float32)

    def fill(block: Array, out: Array) -> int:
        if design.basis is None:  # This spares two copies of the block in float64.
            np.multiply(block, 1 / design.scale, out=out[:, : rows.d])
        else:
            out[...] = design.unsigned(block)
        return 0

    rows.map_reduce(fill, A)
    return A
