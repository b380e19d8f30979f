"""A norm of some of the weights, each times a factor."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from convexclf.problems.norms.grouped import Norm, SumOfLengths, p_norm
from convexclf.rows import EPS, Array


@dataclass(frozen=True, eq=False)
class WeightNorm:
    """N(z), where z is the `factors` times the weights of the `columns`, for each class in turn.

    Its methods take and give arrays in the shape of w.
    """

    norm: Norm
    columns: Array
    factors: Array
    """One for each of the columns, all positive."""

    @classmethod
    def of_order(cls, order: float, factors: Array) -> WeightNorm:
        """‖·‖₁, ‖·‖₂ or ‖·‖∞, of the weights whose factor is not zero."""
        columns = np.flatnonzero(factors)
        return cls(p_norm(order, len(columns)), columns, factors[columns])

    @classmethod
    def of_groups(cls, groups: Array, factors: Array, classes: int) -> WeightNorm:
        """The group lasso, in which a group spans all classes and weighs the root of its number of features."""
        columns = np.flatnonzero(factors)
        present, places = np.unique(groups[columns], return_inverse=True)
        norm = SumOfLengths(np.tile(places, classes), np.sqrt(np.bincount(groups)[present]))
        return cls(norm, columns, factors[columns])

    def entries(self, w: Array) -> Array:
        """z."""
        return np.asarray(w[..., self.columns] * self.factors).ravel()

    def pulled(self, u: Array, like: Array) -> Array:
        """The transpose of `entries`."""
        total = np.zeros(like.shape)
        total[..., self.columns] = u.reshape(*like.shape[:-1], -1) * self.factors
        return total

    def value(self, w: Array) -> float:
        return self.norm.value(self.entries(w))

    def dual_bound(self, v: Array) -> float:
        """At least the dual norm of v on these columns, which is the greatest v·w where N is 1."""
        return self.norm.dual.value((v[..., self.columns] / self.factors).ravel()) * (1 + self.norm.rounding)

    def normal(self, w: Array, guess: Array | None = None) -> Array:
        """A vector n with n·w′ ≤ N(w′) for every w′, even once it is multiplied by a number, and with n·w near N(w).

        At a kink there are many, and only a solver can `guess` the one that balances the other terms.
        """
        normal = self.pulled(self.norm.normal(self.entries(w)), w)
        if guess is not None:
            normal[..., self.columns] = guess[..., self.columns]
        return np.asarray(normal / (max(self.dual_bound(normal), 1.0) * (1 + 4 * EPS)))

    def beyond(self, level: float, v: Array, w: Array) -> float:
        """At least |level − v·w| over these columns, even if the entries of v have been rounded once more."""
        products = (v * w)[..., self.columns].ravel()
        if not (size := float(np.abs(products).sum())) < np.inf:
            return np.inf
        return abs(level - math.fsum(products.tolist())) + 2 * EPS * size

    def kinks(self, w: Array) -> sparse.csr_array:
        """Rows on ``w.ravel()`` and b that span the differences between the subgradients at w."""
        places = np.arange(w.size).reshape(w.shape)[..., self.columns].ravel()
        factors = np.resize(self.factors, len(places))
        selection = sparse.csr_array((factors, (np.arange(len(places)), places)), (len(places), w.size + 1))
        return self.norm.kinks(self.entries(w)) @ selection
