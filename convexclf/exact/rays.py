"""The directions on which no row is negative: which rows they can make positive, and which signs they force."""

import contextlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.sparse import linalg as sparse_linalg

from convexclf.data import rows
from convexclf.data.rows import Array, Matrix
from convexclf.exact import cone, hessian, rank
from convexclf.exact.attempt import Deadline, Stuck
from convexclf.exact.design import Design

POSITIVE = 1e-11  # A row's cosine with a direction above which it is not rounding.
PERFECT = 12.0  # A margin beyond which a diverging fit has probably separated the row.
SIGN_WORK = 5e9
SIGN_SECONDS = 5.0  # For settling each coefficient's sign, which takes one projection apiece.


@dataclass(frozen=True)
class Rays:
    """The cone of directions with A·θ ≥ 0 on the rows `among`."""

    system: Design
    among: Array
    deadline: Deadline

    @cached_property
    def lengths(self) -> Array:
        system = self.system
        parts = [rows.row_squares(rows.rescale(block, by_column=1 / system.scale)) for _, block in system.blocks()]
        return np.asarray(np.sqrt(np.concatenate(parts) + system.has_intercept))

    def positive(self, direction: Array) -> Array:
        return np.asarray(self.system.margins(direction) > POSITIVE * self.lengths * np.linalg.norm(direction))

    def confirm(self, direction: Array) -> None:
        """Give up unless no row is negative beside its own terms. A far outlier makes all other rows look like zero."""
        system, d = self.system, len(self.system.scale)
        clean = np.where(np.abs(direction) > POSITIVE * np.abs(direction).max(), direction, 0)
        terms = np.concatenate([abs(block) @ np.abs(clean[:d] / system.scale) for _, block in system.blocks()])
        if (system.margins(clean) < -0.01 * (terms + np.abs(clean[d:]).sum()))[self.among].any():
            raise Stuck("an outlier hides whether the classes are separated")

    def widest(self, hint: Array | None) -> tuple[Array, Array, Array]:
        """A direction that is positive on every separable row, those rows, and a basis of the others' span."""
        wanted = np.isin(np.arange(self.system.n), self.among)
        if hint is not None:
            # The rows that a fit leaves in doubt nearly always include all that overlap, and are quick to sort out.
            doubtful = self.among[:0] if self.positive(hint)[self.among].all() else self.among
            overlapping = self.peel(doubtful[self.system.margins(hint)[doubtful] < PERFECT])[1]
            span = self._span(overlapping)
            direction = hint - span @ (span.T @ hint)
            separable = wanted & self.positive(direction) & (np.linalg.norm(direction) > 1e-6 * np.linalg.norm(hint))
            if self._in_span(np.flatnonzero(wanted & ~separable), span):
                return direction, separable, span
        direction, overlapping = self.peel(self.among)
        wanted[overlapping] = False
        return direction, wanted, self._span(overlapping)

    def peel(self, remaining: Array) -> tuple[Array, Array]:
        """Remove separable rows until the rest sum to zero with positive weights, which shows that they overlap."""
        system, direction, removed = self.system, np.zeros(self.system.width), remaining[:0]
        while len(remaining):
            total = system.combine(np.bincount(remaining, minlength=system.n) * 1.0)
            ray = cone.project(system, -total, remaining, self.deadline, size=self.lengths[remaining].sum())[2]
            if ray is None or not (gained := self.positive(ray)[remaining]).any():
                break
            ray = ray / np.linalg.norm(ray)
            had, change = system.margins(direction)[removed], system.margins(ray)[removed]
            direction = direction + min(1.0, np.min(had[change < 0] / -change[change < 0], initial=2.0) / 2) * ray
            removed, remaining = np.append(removed, remaining[gained]), remaining[~gained]
        return direction, remaining

    def _span(self, chosen: Array) -> Array:
        if not len(chosen):
            return np.zeros((self.system.width, 0))
        if self.system.width <= hessian.LARGEST and len(chosen) >= self.system.width:
            spectrum = rank.Spectrum.of(self.system, chosen)
            return np.asarray(spectrum.vectors[:, ~spectrum.is_null])
        if len(chosen) * self.system.width > cone.MOST_ENTRIES:
            raise Stuck("too many rows and features to test for separation")
        _, values, Vt = np.linalg.svd(self.system.dense_rows(chosen), full_matrices=False)
        return np.asarray(Vt[values > rank.NULL * values[0]].T)

    def _in_span(self, chosen: Array, span: Array) -> bool:
        probe = np.random.default_rng(0).standard_normal(self.system.width)
        probe -= span @ (span.T @ probe)
        return bool((np.abs(self.system.margins(probe)) <= POSITIVE * self.lengths * np.sqrt(len(probe)))[chosen].all())

    def signs(self, functions: Matrix, direction: Array, separable: Array, span: Array) -> tuple[Array, Array, int]:
        """Per linear function: its sign if all directions agree, whether it takes both, and how many are unsettled."""
        width, chosen = self.system.width, np.flatnonzero(separable)
        if span.size and width <= hessian.LARGEST and len(chosen) * (width - span.shape[1]) <= cone.MOST_ENTRIES:
            # Every direction is orthogonal to the overlapping rows, which leaves a far smaller cone to search.
            basis = linalg.null_space(span.T)
            inner = Design.of_matrix(self.system.on(chosen).matrix() @ basis)
            reduced = Rays(inner, np.arange(inner.n), self.deadline)
            return reduced.signs(functions @ basis, direction @ basis, separable[chosen], np.zeros((inner.width, 0)))
        sizes = np.sqrt(np.maximum(rows.row_squares(functions) - rows.row_squares(functions @ span), 0))
        values, pending = functions @ direction / np.linalg.norm(direction), sizes > 10 * rank.INVOLVED
        signs = np.zeros(len(sizes), int)
        is_open = pending & ((np.abs(values) <= POSITIVE) | (np.abs(functions @ self._flat_direction()) > 1e-6))
        pending &= ~is_open
        is_quick = min(len(self.among), width) ** 2 * width <= SIGN_WORK  # One projection cannot be interrupted.
        deadline = Deadline.after(min(SIGN_SECONDS, self.deadline.seconds_left) if is_quick else -1)
        tightest = self.among[
            np.argsort((self.system.margins(direction) / np.maximum(self.lengths, 1e-300))[self.among])
        ]
        with contextlib.suppress(Stuck):
            for j in np.flatnonzero(pending):
                if pending[j]:
                    target = np.sign(values[j]) * rows.dense(functions[[j]])[0] / sizes[j]
                    ray = cone.project(self.system, target, self.among, deadline, likely=tightest)[2]
                    if ray is None or np.linalg.norm(ray) < rank.INVOLVED:
                        signs[j], pending[j] = np.sign(values[j]), False
                    else:  # The ray is another direction, and may reverse many of the functions at once.
                        is_open |= pending & (
                            np.sign(values) * (functions @ ray) < -rank.INVOLVED * np.linalg.norm(ray)
                        )
                        is_open[j] = True
                        pending &= ~is_open
        return signs, is_open, int(pending.sum())

    def _flat_direction(self) -> Array:
        """A random direction that changes no row, of which any multiple may be added; zero if there is none."""
        system, used = self.system, np.isin(np.arange(self.system.n), self.among)
        if system.width <= np.count_nonzero(used) and system.width <= 100:  # A few projections cost less.
            return np.zeros(system.width)
        A = sparse_linalg.LinearOperator(
            (system.width, system.n),
            lambda u: system.combine(used * u),
            lambda v: used * system.margins(v),
            dtype=float,
        )
        probe = np.random.default_rng(0).standard_normal(system.width)
        probe -= A @ sparse_linalg.lsqr(A, probe, atol=1e-15, btol=1e-15, conlim=1e14, iter_lim=3000)[0]
        is_flat = np.abs(A.T @ probe).max() <= POSITIVE * self.lengths.max() * np.linalg.norm(probe) / 10
        return np.asarray(probe * is_flat)
