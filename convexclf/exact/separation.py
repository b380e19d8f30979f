"""Whether a finite MLE exists, and if not, the direction in which the likelihood rises forever.

The MLE exists unless some direction has A·θ ≥ 0 and not all zero (Albert and Anderson). The rows that are zero on
every such direction *overlap*; all the others are positive on one direction at once.
"""

import contextlib
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from convexclf.data import rows
from convexclf.data.rows import Array
from convexclf.errors import SeparationError, listed
from convexclf.exact import cone, hessian, rank
from convexclf.exact.attempt import Deadline, Stuck
from convexclf.exact.design import Design
from convexclf.problems.problem import Problem

POSITIVE = 1e-11  # A row's cosine with a direction above which it is not rounding.
PERFECT = 12.0  # A margin beyond which a diverging fit has probably separated the row.
SIGN_SECONDS = 5.0  # For settling each coefficient's sign, which takes one projection apiece.


def check_separation(problem: Problem, design: Design, hint: Array | None, deadline: Deadline) -> None:
    """Raise `SeparationError` if no finite MLE exists. `hint` is a θ from a fit that may have been diverging."""
    used = np.flatnonzero(problem.sample_weight)
    system, owners = _comparisons(problem, design, used)
    among = np.flatnonzero(owners >= 0) if system is design else np.arange(system.n)
    if hint is not None and hint.ndim == 2:
        hint = (hint[:, 1:] - hint[:, :1]).T.ravel()
    rays = Rays(system, among, np.sqrt(sum_of_squares(system)), deadline)
    direction, separable, overlap_span = rays.widest(hint)
    if not (separable & (owners >= 0)).any():
        return
    perfect = np.setdiff1d(owners[separable & (owners >= 0)], owners[~separable])
    signs, is_open, unsettled = rays.signs(_functions(problem, design), direction, separable, overlap_span)
    if problem.is_binary:
        theta = direction
    else:
        theta = np.column_stack([np.zeros(design.width), direction.reshape(-1, design.width).T])
        signs, is_open = (
            np.vstack([np.zeros_like(v[: problem.shape[1]]), v.reshape(-1, problem.shape[1])]) for v in (signs, is_open)
        )
    in_user_units = problem.join(*design.to_user(theta))
    raise _error(problem, in_user_units / np.abs(in_user_units).max(), perfect, len(used), signs, is_open, unsettled)


def sum_of_squares(system: Design) -> Array:
    """Each row's squared length."""
    parts = [rows.row_squares(rows.rescale(block, by_column=1 / system.scale)) for _, block in system.blocks()]
    return np.asarray(np.concatenate(parts) + system.has_intercept)


@dataclass(frozen=True)
class Rays:
    """The cone of directions with A·θ ≥ 0 on the rows `among`."""

    system: Design
    among: Array
    lengths: Array
    deadline: Deadline

    def positive(self, direction: Array) -> Array:
        return np.asarray(self.system.margins(direction) > POSITIVE * self.lengths * np.linalg.norm(direction))

    def widest(self, hint: Array | None) -> tuple[Array, Array, Array]:
        """A direction that is positive on every separable row, those rows, and a basis of the others' span."""
        wanted = np.isin(np.arange(self.system.n), self.among)
        if hint is not None:
            # The rows that a fit leaves in doubt nearly always include all that overlap, and are quick to sort out.
            doubtful = self.among[:0] if self.positive(hint)[self.among].all() else self.among
            overlapping = self._peel(doubtful[self.system.margins(hint)[doubtful] < PERFECT])[1]
            span = self._span(overlapping)
            direction = hint - span @ (span.T @ hint)
            separable = wanted & self.positive(direction) & (np.linalg.norm(direction) > 1e-6 * np.linalg.norm(hint))
            if self._in_span(np.flatnonzero(wanted & ~separable), span):
                return direction, separable, span
        direction, overlapping = self._peel(self.among)
        wanted[overlapping] = False
        return direction, wanted, self._span(overlapping)

    def _peel(self, remaining: Array) -> tuple[Array, Array]:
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
        _, values, Vt = np.linalg.svd(rows.dense(self.system.on(chosen).matrix()), full_matrices=False)
        return np.asarray(Vt[values > rank.NULL * values[0]].T)

    def _in_span(self, chosen: Array, span: Array) -> bool:
        probe = np.random.default_rng(0).standard_normal(self.system.width)
        probe -= span @ (span.T @ probe)
        return bool((np.abs(self.system.margins(probe)) <= POSITIVE * self.lengths * np.sqrt(len(probe)))[chosen].all())

    def signs(self, functions: Array, direction: Array, separable: Array, span: Array) -> tuple[Array, Array, int]:
        """Per linear function: its sign if all directions agree, whether it takes both, and how many are unsettled."""
        sizes = np.sqrt(np.maximum(rows.row_squares(functions) - rows.row_squares(functions @ span), 0))
        values, pending = functions @ direction / np.linalg.norm(direction), sizes > 10 * rank.INVOLVED
        signs, is_open = np.zeros(len(sizes), int), pending & (np.abs(values) <= POSITIVE)
        pending &= ~is_open
        deadline, start = Deadline.after(min(SIGN_SECONDS, self.deadline.seconds_left)), None
        with contextlib.suppress(Stuck):
            for j in np.flatnonzero(pending):
                if pending[j]:
                    target = np.sign(values[j]) * rows.dense(functions[[j]])[0]
                    start, _, ray = cone.project(self.system, target, self.among, deadline, start=start)
                    if ray is None or np.linalg.norm(ray) < rank.INVOLVED:
                        signs[j], pending[j] = np.sign(values[j]), False
                    else:  # The ray is another direction, and may reverse many of the functions at once.
                        is_open |= pending & (
                            np.sign(values) * (functions @ ray) < -rank.INVOLVED * np.linalg.norm(ray)
                        )
                        is_open[j] = True
                        pending &= ~is_open
        return signs, is_open, int(pending.sum())


def _comparisons(problem: Problem, design: Design, used: Array) -> tuple[Design, Array]:
    """The rows that a direction must keep non-negative, and the user's row for each (−1 for none)."""
    if problem.is_binary and problem.constraints is None:
        return design, np.where(problem.sample_weight > 0, np.arange(design.n), -1)
    A = sparse.csr_array(design.on(used).matrix())
    if (given := problem.constraints) is not None:
        G = design.rows_on_w(given.matrix)
        G = np.vstack([G[given.high > 0], -G[given.low < 0]])
        G /= np.maximum(np.linalg.norm(G, axis=1, keepdims=True), 1e-300)
        return Design.of_matrix(sparse.vstack([A, G], format="csr")), np.append(used, np.full(len(G), -1))
    # For softmax, the true class's score must beat each other class's. The first class is fixed at zero.
    codes, count = problem.data.codes[used], len(problem.classes)
    row, rival = np.nonzero(codes[:, None] != np.arange(count))
    by_class = [rows.rescale(A[row], (codes[row] == k) * 1.0 - (rival == k)) for k in range(1, count)]
    pairs = sparse.hstack(by_class, format="csr")
    pairs.eliminate_zeros()
    return Design.of_matrix(pairs), used[row]


def _functions(problem: Problem, design: Design) -> Array:
    return sparse.block_diag(
        [rank.coefficients(design)] * (1 if problem.is_binary else problem.shape[0] - 1), format="csr"
    )


def _error(
    problem: Problem, direction: Array, perfect: Array, n: int, signs: Array, is_open: Array, unsettled: int
) -> SeparationError:
    names = [*problem.data.features, "the intercept"]
    if not problem.is_binary:
        names = [f"{name} of class {label!r}" for label in problem.classes.tolist() for name in names]
    kind = "complete" if len(perfect) == n else "quasi"
    which = (
        "every row" if kind == "complete" else f"{len(perfect):,} of {n:,} rows ({listed(perfect, 5)}, counting from 0)"
    )
    found = f"a direction predicts {which} perfectly" if len(perfect) else "some classes can be told apart perfectly"
    facts = [f"no finite MLE exists: {found} ({'complete' if kind == 'complete' else 'quasi-complete'} separation)"]
    if signs.any():
        runs = (f"{names[j]} → {'+' if signs.flat[j] > 0 else '−'}∞" for j in np.flatnonzero(signs))
        facts.append(f"Infinite: {listed(runs)}")
    if is_open.any():
        facts.append(f"Undetermined (either sign): {listed(names[j] for j in np.flatnonzero(is_open))}")
    if unsettled:
        facts.append(f"The signs of {unsettled:,} more coefficients were not examined")
    return SeparationError(
        ". ".join([*facts, "Add a penalty (C=1, -C 1), or drop the columns that give the answer away"]),
        kind=kind,
        direction=direction,
        infinite=signs[..., :-1],
        infinite_intercept=int(signs[-1]) if problem.is_binary else signs[:, -1],
        undetermined=np.flatnonzero(np.atleast_2d(is_open)[:, :-1].any(axis=0)),
        rows=perfect,
    )
