"""The linear maps A in Σₖ fₖ(Aₖθ), as the certificate needs them: each product with a bound on its rounding.

`design.Design` is the rows, `pairs.Pairs` the pairs of a row and a class, and `certify.kernel` has a kernel's scores.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np

from convexclf.rows import EPS, Array
from convexclf.rows.rounding import Bounded

Precision = bool | Array
"""Whether a product is taken in doubled precision, or the columns in which it is."""


class Pull(NamedTuple):
    """Aᵀu for a term's multipliers u, in the shape of θ. At an optimum the pulls add up to the penalty's gradient.

    Where b is free, the columns are measured from the design's centre. That changes nothing once the pulls on b cancel.
    """

    values: Array
    errors: Array
    sizes: Array
    """At least |A|ᵀ|u|."""

    def plus(self, other: Pull) -> Pull:
        values = self.values + other.values
        return Pull(values, self.errors + other.errors + EPS * np.abs(values), self.sizes + other.sizes)


class Operator(Protocol):
    @property
    def signs(self) -> Array:
        """Each row's coefficient of b."""

    def bounded_times(self, w: Array, b: Any, level: float, *, precise: bool, among: Array | None = None) -> Bounded:
        """The margins minus `level`, on all the rows or on those `among`."""

    def bounded_adjoint(self, u: Array, precise: Precision) -> Pull: ...


def joined(w: Array, b: Any) -> Array:
    """θ: w and then b, with more classes on a line for each."""
    return np.concatenate([w, np.asarray(b, float)[..., None]], axis=-1)
