"""Whether some columns are collinear, judged on each of the user's rows.

A small singular value is no evidence: two clock times can agree to fifteen digits and differ by a duration that decides
the label. A column counts as a combination of others only if

    |xᵢ·w + b| ≤ Σⱼ |wⱼ|·(the rounding that xᵢⱼ may carry)

on every row, with the left side computed in doubled precision. A whole number carries no rounding.

A difference of a few last bits passes that test and may still be real. So what is left over must also look like
rounding. It must be as small on average as rounding errors are, which seldom come near their bound. And it must be
unrelated to the fit's residuals: the score test for adding it as a column must not be significant. Rounding goes both
ways, so where one of two near copies is never the smaller, far less counts as significant.
"""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy import linalg

from convexclf.certify.exact.ratios import Ratios
from convexclf.data.given import EXACT_INTEGER, TYPED_DIGITS, Given, is_short_decimal
from convexclf.problems.canonical import Canonical
from convexclf.rows import EPS, Array, matrices
from convexclf.rows.rounding import Precise, precise_product

SHARES = (1e-7, 1e-13, 0.0)  # A relation is sought among the columns with at least this share in it, the fewest first.
MOST_ENTRIES = 1e8
REFINEMENTS = 3
DOUBLED_PRECISION = 1e-6 * EPS  # Of a typical row's terms: the most that the fit of an exact relation leaves.
USUAL_ERROR = 0.3  # Times √k·2⁻⁵² of a row's k terms: a root mean square that ten operations in a row stay below.
CHANCE = 18  # Noise gives a χ² statistic above this once in 45,000 times.
CHANCE_IF_ONE_SIDED = 4  # And above this once in 20 times.
CENTRED = 1e-13  # A column whose mean is this share of its size has had its mean subtracted.
FORMER_SIZE = 32  # Such a column was rounded before that, at up to this multiple of its present size.


def unconfirmed_columns(problem: Canonical, null_space: Array, fit_residuals: Array | None = None) -> Array:
    """The features in those directions of `null_space` that are not null on every row.

    The directions are columns, in coordinates in which all features are of one size. `fit_residuals` holds the fit's
    weighted residuals, label minus probability, per row or per row and class.
    """
    width, count = null_space.shape
    d = problem.rows.d
    if not count:
        return np.zeros(0, int)
    # Each relation gives one dependent feature in terms of features that are not dependent.
    dependent = linalg.qr(null_space[:d].T, mode="r", pivoting=True)[1][:count]
    relations = np.abs(np.linalg.solve(null_space[dependent].T, null_space.T)[:, :d])
    relations[:, dependent] = 0
    failed: set[int] = set()
    for column, shares in zip(dependent, relations, strict=True):
        choices = dict.fromkeys(tuple(np.flatnonzero(shares > least).tolist()) for least in SHARES)
        fits = (_leftover(problem, [column, *others], has_intercept=width > d) for others in choices)
        leftover = next((fit for fit in fits if fit is not None), None)
        involved = [column, *next(iter(choices))]
        if leftover is None:
            failed.update(involved)
        elif fit_residuals is not None and leftover.any():
            chance = CHANCE_IF_ONE_SIDED if _is_one_sided(problem, involved) else CHANCE
            if _predicts(leftover, fit_residuals[problem.sample_weight > 0], count, chance):
                failed.update(involved)
    return np.array(sorted(failed), int)


def _is_one_sided(problem: Canonical, chosen: list[int]) -> bool:
    """Whether these are two columns that differ only in their last bits, and always in the same direction."""
    if len(chosen) != 2:
        return False
    columns = Columns.of(problem.data.as_given, np.flatnonzero(problem.sample_weight), chosen)
    first, second = columns.high.T
    differences = first - np.sign(first @ second) * second
    is_close = (np.abs(differences) <= 2 * columns.rounding.sum(axis=1)).all()
    return bool(is_close and (differences.min() >= 0 or differences.max() <= 0))


def _predicts(leftover: Array, fit_residuals: Array, relations: int, chance: float = CHANCE) -> bool:
    """Whether the score statistic, with its empirical variance, is beyond chance in any of so many tests."""
    terms = fit_residuals.reshape(len(leftover), -1) * (leftover / (np.abs(leftover).max() or 1.0))[:, None]
    threshold = chance + 2 * np.log(relations * terms.shape[1])
    return bool((terms.sum(axis=0) ** 2 > threshold * (terms**2).sum(axis=0)).any())


@dataclass(frozen=True)
class Columns:
    """Some columns' entries as high + low, and how far each may be from the number that it stands for."""

    high: Array
    low: Array
    rounding: Array
    has_lost_digits: bool
    """Whether one was printed or shifted. Only a bound is then known of its rounding."""

    @classmethod
    def of(cls, given: Given, used: Array, chosen: list[int]) -> Columns:
        high = matrices.dense(given.rows.columns(np.array(chosen)))[used]
        if given.fractions is None:
            low = np.zeros_like(high)
            is_whole = (high == np.rint(high)) & (np.abs(high) <= EXACT_INTEGER)
        else:
            exact = given.fractions[:, chosen][used]
            low = (exact - np.frompyfunc(Fraction, 1, 1)(high)).astype(float)
            is_whole = exact % 1 == 0
        has_lost_digits = ((_was_shifted(high) | is_short_decimal(high).all(axis=0)) & ~is_whole.all(axis=0)).any()
        return cls(high, low, np.where(is_whole, 0.0, _rounding(high)), bool(has_lost_digits))

    def residuals(self, w: Precise, b: Precise, *, as_typed: bool = False) -> Array:
        """xᵢ·w + b. With `as_typed`, a column that could have been typed is read in decimal."""
        low = self.low.copy()
        for j in np.flatnonzero(as_typed & is_short_decimal(self.high).all(axis=0) & ~low.any(axis=0)):
            in_binary = Ratios.read(self.high[:, j], False)
            low[:, j] = (Ratios.read(self.high[:, j], True) + -in_binary).floats()
        leading = precise_product(self.high, w.high)
        return leading.plus(b.high, b.low + self.high @ w.low + low @ w.high).rounded()[0]


def _was_shifted(values: Array) -> Array:
    """Per column, whether it has a mean of 0 or a range of 0 to 1."""
    is_centred = np.abs(values.sum(axis=0)) <= CENTRED * np.abs(values).sum(axis=0)
    is_unit_range = (np.abs(values.min(axis=0)) <= CENTRED) & (np.abs(values.max(axis=0) - 1) <= CENTRED)
    return np.asarray(is_centred | is_unit_range)


def _rounding(values: Array) -> Array:
    """Per entry: that of a sum of so many terms, and of printing it if the whole column may have been printed."""
    sizes = np.abs(values)
    former = _was_shifted(values) * FORMER_SIZE * sizes.mean(axis=0)
    computed = (2 + np.sqrt(values.shape[1])) * EPS * (sizes + former)
    last_digit = 10.0 ** (np.floor(np.log10(np.where(sizes > 0, sizes, 1.0))) + 1 - TYPED_DIGITS)
    return np.asarray(computed + is_short_decimal(values).all(axis=0) * last_digit / 2)


def _leftover(problem: Canonical, chosen: list[int], *, has_intercept: bool) -> Array | None:
    """What the others leave of the first column, if that is within every row's rounding; all zeros if it is exact.

    The fit weighs each row by its own allowance.
    """
    used = np.flatnonzero(problem.sample_weight)
    if len(used) * len(chosen) > MOST_ENTRIES:
        return None
    # An intercept absorbs the means, so a relation among standardised columns is one among the typed ones.
    is_typed = has_intercept or problem.data.as_given.means is None
    columns = Columns.of(problem.data.as_given if is_typed else Given(problem.rows), used, chosen)
    centre = np.median(columns.high[:, 1:], axis=0) * has_intercept
    others = columns.high[:, 1:] - centre
    others = matrices.with_ones(others) if has_intercept else others

    w = Precise(np.eye(1, len(chosen))[0], np.zeros(len(chosen)), 0.0)
    b = Precise(0.0, 0.0, 0.0)
    allowed = np.ones(len(used))
    residuals = columns.residuals(w, b)
    for _ in range(1 + REFINEMENTS):
        step = _least_squares(others / allowed[:, None], -residuals / allowed)
        on_others = step[: len(centre)]
        w = w.plus(np.append(0.0, on_others))
        shift = precise_product(centre[None, :], on_others)
        b = b.plus(step[len(centre) :].sum()).plus(-shift.high[0], -shift.low[0])
        residuals = columns.residuals(w, b)
        terms = np.abs(columns.high) @ np.abs(w.high)
        typical = np.median(terms[terms > 0]) if terms.any() else 1.0
        in_entries = columns.rounding @ np.abs(w.high)
        in_offset = EPS * abs(b.high) * (in_entries > 0)  # x/1000 − 1 was rounded at the size of the 1.
        allowed = in_entries + in_offset + DOUBLED_PRECISION * typical
        if (np.abs(residuals) <= allowed).all():
            units = EPS * (terms + abs(b.high)) + DOUBLED_PRECISION * typical
            errors = _unexplained(residuals / units, others / units[:, None], 0.0)
            if not columns.has_lost_digits and np.mean(errors**2) > USUAL_ERROR**2 * len(chosen):
                return None
            return _unexplained(columns.residuals(w, b, as_typed=True), others, DOUBLED_PRECISION * typical)
    return None


def _unexplained(residuals: Array, others: Array, exact: float) -> Array:
    leftover = residuals - others @ _least_squares(others, residuals)
    return np.asarray(leftover * (np.abs(leftover).max() > exact))


def _least_squares(A: Array, wanted: Array) -> Array:
    sizes = np.abs(A).max(axis=0, initial=0)
    sizes[sizes == 0] = 1
    return np.asarray(np.linalg.lstsq(A / sizes, wanted, rcond=EPS)[0] / sizes)
