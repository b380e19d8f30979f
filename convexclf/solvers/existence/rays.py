"""Guesses, in floats, at the directions on which no row is negative. Every one is checked before it counts."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import linalg as sparse_linalg

from convexclf.budget import Budget
from convexclf.certify import hessian, rank
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.certify.exact.ratios import Ratios
from convexclf.errors import Stuck
from convexclf.problems.design import Design
from convexclf.rows import Array, matrices
from convexclf.solvers.existence import cone

POSITIVE = 1e-11  # A row's cosine with a direction above which it is not rounding.
PERFECT = 12.0  # A margin beyond which a diverging fit has probably separated the row.
FEW_COLUMNS = 100  # Up to here, a projection for each coefficient costs less than a search for flat directions.


@dataclass(frozen=True, eq=False)
class Rays:
    """The cone of directions with A·θ ≥ 0 on the rows `among`, in centred and scaled coordinates."""

    system: Design
    among: Array
    centre: Array
    scale: Array
    """The exact weights are θ's over `scale`, and the exact b is θ's minus their product with `centre`."""
    has_intercept: bool
    of_one_class: Design | None = None
    """With more classes and no constraints, the rows that the system repeats for each."""

    @classmethod
    def of(cls, exact: Inequalities, design: Design) -> Rays:
        """The same rows as the exact ones, from the design of their problem."""
        system = margin_rows(exact, design)
        if exact.limits.shape[0]:
            G = limit_rows(exact, design)
            G = matrices.rescale(G, 1 / np.maximum(np.sqrt(matrices.row_squares(G)), 1e-300))
            system = Design.of_matrix(sparse.vstack([sparse.csr_array(system.matrix()), G], format="csr"))
        scales = exact.features.scales
        of_one_class = design if design.classes and not exact.limits.shape[0] else None
        return cls(
            system, exact.used, design.centre * scales, design.scale * scales, design.has_intercept, of_one_class
        )

    def to_exact(self, theta: Array) -> Ratios:
        """The direction in the exact rows' coordinates. Only fractions can hold b beside a distant centre."""
        d = len(self.scale)
        total = Ratios.zeros(0)
        for of_class in theta.reshape(-1, d + self.has_intercept):
            w = Ratios.of(of_class[:d] / self.scale)
            total = total.joined(w)
            if self.has_intercept:
                total = total.joined(Ratios.of(of_class[d:]) + Ratios.of([-(w * self._exact_centre).total()]))
        return total

    def from_exact(self, theta: Ratios) -> Array:
        """The inverse of `to_exact`, at unit length."""
        d = len(self.scale)
        parts = []
        for start in range(0, len(theta), d + self.has_intercept):
            w = theta[start : start + d]
            parts.append(w.floats() * self.scale)
            if self.has_intercept:
                parts.append(
                    (theta[start + d : start + d + 1] + Ratios.of([(w * self._exact_centre).total()])).floats()
                )
        return _unit(np.concatenate(parts))

    @cached_property
    def _exact_centre(self) -> Ratios:
        return Ratios.of(self.centre)

    @cached_property
    def lengths(self) -> Array:
        return self.system.row_lengths()

    def positive(self, direction: Array) -> Array:
        return np.asarray(self.system.times(direction) > POSITIVE * self.lengths * np.linalg.norm(direction))

    def widest(self, hint: Array | None, budget: Budget) -> tuple[Array, Array]:
        """A direction that is positive on every separable row, and the other rows."""
        if hint is not None:
            # The rows that a fit leaves in doubt nearly always include all that overlap, and are quick to sort out.
            doubtful = self.among[:0] if self.positive(hint)[self.among].all() else self.among
            span = self._span(self._peel(doubtful[self.system.times(hint)[doubtful] < PERFECT], budget)[1])
            direction = hint - span @ (span.T @ hint)
            is_separable = self.positive(direction) & (np.linalg.norm(direction) > 1e-6 * np.linalg.norm(hint))
            overlapping = self.among[~is_separable[self.among]]
            if self._in_span(overlapping, span):
                return direction, overlapping
        return self._peel(self.among, budget)

    def cancelling(self, chosen: Array, among: Array, budget: Budget) -> Array:
        """Rows with which the chosen ones may sum to zero."""
        return self._against_sum(chosen, among, budget).rows

    def against(self, j: int, sign: int, likely: Array, budget: Budget) -> tuple[Array, Array | None]:
        """Rows that may force this sign on entry j of the exact θ, and a direction with the other sign if one shows."""
        d = len(self.scale)
        target = np.zeros(self.system.width)
        target[j] = 1
        if j % (d + self.has_intercept) == d:
            target[j - d : j] = -self.centre / self.scale
        projection = cone.project(self.system, sign * _unit(target), self.among, budget, likely=likely)
        return projection.rows, None if projection.residual is None else _unit(projection.residual)

    def tightest(self, direction: Array) -> Array:
        """The rows in the order of their cosines with the direction."""
        cosines = self.system.times(direction) / np.maximum(self.lengths, 1e-300)
        return np.asarray(self.among[np.argsort(cosines[self.among])])

    def flat_direction(self) -> Array:
        """A random direction of unit length that changes no row, or zero if none is found."""
        system = self.system
        if system.width <= min(len(self.among), FEW_COLUMNS):
            return np.zeros(system.width)
        if (design := self.of_one_class) is not None and design.width <= min(design.n, hessian.LARGEST):
            spectrum = rank.Spectrum.of(design, np.flatnonzero(design.data.weights))
            flat = spectrum.vectors[:, spectrum.is_unresolved]
            mixtures = np.random.default_rng(0).standard_normal((design.scores_per_row - 1, flat.shape[1]))
            return _unit((mixtures @ flat.T).ravel())
        used = np.isin(np.arange(system.n), self.among)
        A = sparse_linalg.LinearOperator(
            (system.width, system.n),
            lambda u: system.adjoint(used * u),
            lambda v: used * system.times(v),
            dtype=float,
        )
        probe = np.random.default_rng(0).standard_normal(system.width)
        probe -= A @ sparse_linalg.lsqr(A, probe, atol=1e-15, btol=1e-15, conlim=1e14, iter_lim=3000)[0]
        is_flat = np.abs(A.T @ probe).max() <= POSITIVE * self.lengths.max() * np.linalg.norm(probe) / 10
        return _unit(probe * is_flat)

    def _peel(self, remaining: Array, budget: Budget) -> tuple[Array, Array]:
        """Remove separable rows until the rest sum to zero with positive weights, which shows that they overlap."""
        system = self.system
        direction = np.zeros(system.width)
        removed = remaining[:0]
        while len(remaining):
            ray = self._against_sum(remaining, remaining, budget).residual
            if ray is None or not (gained := self.positive(ray)[remaining]).any():
                break
            ray = _unit(ray)
            had = system.times(direction)[removed]
            change = system.times(ray)[removed]
            direction = direction + min(1.0, np.min(had[change < 0] / -change[change < 0], initial=2.0) / 2) * ray
            removed = np.append(removed, remaining[gained])
            remaining = remaining[~gained]
        return direction, remaining

    def _against_sum(self, chosen: Array, among: Array, budget: Budget) -> cone.Projection:
        total = self.system.adjoint(np.bincount(chosen, minlength=self.system.n) * 1.0)
        return cone.project(self.system, -total, among, budget, size=self.lengths[chosen].sum())

    def _span(self, chosen: Array) -> Array:
        if not len(chosen):
            return np.zeros((self.system.width, 0))
        if self.system.width <= hessian.LARGEST and len(chosen) >= self.system.width:
            spectrum = rank.Spectrum.of(self.system, chosen)
            return np.asarray(spectrum.vectors[:, ~spectrum.is_unresolved])
        if len(chosen) * self.system.width > cone.MOST_ENTRIES:
            raise Stuck("there are too many rows and features to test for separation")
        _, values, Vt = np.linalg.svd(self.system.dense_rows(chosen), full_matrices=False)
        return np.asarray(Vt[values > rank.RESOLUTION * values[0]].T)

    def _in_span(self, chosen: Array, span: Array) -> bool:
        probe = np.random.default_rng(0).standard_normal(self.system.width)
        probe -= span @ (span.T @ probe)
        return bool((np.abs(self.system.times(probe)) <= POSITIVE * self.lengths * np.sqrt(len(probe)))[chosen].all())


def margin_rows(exact: Inequalities, design: Design) -> Design:
    """The system's margins in floats, from the design of their problem."""
    if np.array_equal(exact.owners, np.arange(design.n)) and np.array_equal(exact.signs, design.signs[:, None]):
        return design
    A = sparse.csr_array(design.on(exact.owners).matrix())
    factors = exact.signs * design.signs[exact.owners, None]
    return Design.of_matrix(
        sparse.hstack([sparse.diags_array(by_class * 1.0) @ A for by_class in factors.T], format="csr")
    )


def limit_rows(exact: Inequalities, design: Design) -> sparse.csr_array:
    """The system's constraints in the same coordinates, without their targets."""
    G = exact.limits[:, :-2]
    own_class, feature = np.divmod(G.indices, design.rows.d)
    entries = (G.data / design.scale[feature], own_class * exact.per_class + feature, G.indptr)
    rows = sparse.csr_array(entries, (G.shape[0], exact.per_class * exact.signs.shape[1]))
    on_b = exact.limits[:, [-2]]
    return sparse.csr_array(rows + on_b @ design.intercept_row()) if on_b.nnz else rows


def _unit(vector: Array) -> Array:
    vector = vector / (np.abs(vector).max() or 1.0)  # Its squares might underflow.
    return np.asarray(vector / (np.linalg.norm(vector) or 1.0))
