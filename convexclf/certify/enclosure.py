"""Every row's side of an SVM's margin, proved from floats where no row ties.

Hold each multiplier that is at a bound there, and let B be the rows whose multipliers β are free. The optimum of that
split solves the linear equations K·z = r for z = (θ, β):

    ridge·θ − A_Bᵀβ = Σ capᵢ·aᵢ over the capped rows,    A_B·θ = 1.

Let M be any approximate inverse of K, and let e ≥ |M|·|ρ| for a guess's residual ρ. If |I − MK|·e < e/2, then K is
regular, and the exact z is within 2e of the guess (Krawczyk). K and ρ are bounded for every matrix that the floats can
stand for, so the result holds for the decimals that print them.

If β then stays strictly inside its bounds, and every other row strictly on its side, z is the SVM's optimum. Its primal
and its dual are unique, so the support vectors are the rows with α > 0.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from convexclf.data.dataset import Dataset
from convexclf.problems.candidate import Candidate
from convexclf.problems.canonical import Canonical
from convexclf.rows import EPS, Array
from convexclf.rows.rounding import gamma

LARGEST = 3000  # Unknowns.
ROUNDED_UP = 1.001  # Far more than the rounding of the bounds themselves, which are sums of positive terms.
CONTRACTION = 0.5


class Sides(NamedTuple):
    """Per row. One of no weight is on no side."""

    is_on: Array
    is_inside: Array
    is_misclassified: Array


class Reading(NamedTuple):
    """The entry that a float stands for is within share·|x − centre| + floor of it. Both are per column."""

    share: Array
    floor: Array


def enclosed_sides(problem: Canonical, guess: Candidate, *, precise: bool) -> Sides | None:
    """For the hinge under ½‖w‖², with no other term. None unless the guess's split is shown to be the optimum's."""
    design = problem.design
    caps = problem.caps
    alpha = np.clip(np.asarray(guess.alpha), 0, caps)
    is_on = (alpha > 0) & (alpha < caps)
    is_inside = (alpha > 0) & ~is_on
    basis = np.flatnonzero(is_on)
    if len(basis) > design.width or design.width + len(basis) > LARGEST:
        return None
    reading = _reading(problem.data, design.centre)
    residual = _residual(problem, guess, alpha, basis, reading, precise)
    if (reach := _reach(*_equations(problem, basis, reading), residual)) is None:
        return None
    in_theta, in_beta = np.split(reach, [design.width])
    stays_free = (alpha[basis] > in_beta) & (alpha[basis] + in_beta < caps[basis] * (1 - 4 * EPS))

    excess = design.bounded_times(guess.w, guess.b, 1.0, precise=precise)
    in_w = in_theta[: design.rows.d] / design.scale
    sizes = np.abs(guess.w) + in_w
    errors = design.rows.absolute_times(in_w + reading.share * sizes) + reading.floor @ sizes
    errors = ROUNDED_UP * (errors + excess.errors + in_theta[design.rows.d :].sum() + 4 * EPS)
    is_on_its_side = np.where(is_inside, -excess.values > errors, excess.values > errors)
    has_a_sign = np.abs(1 + excess.values) > errors
    if not (stays_free.all() and (is_on | (caps == 0) | (is_on_its_side & has_a_sign)).all()):
        return None
    return Sides(is_on, is_inside, is_inside & (excess.values < -1))


def _reading(data: Dataset, centre: Array) -> Reading:
    """A float is within half an ulp of its decimal. Standardising adds the errors of each column's mean and scale."""
    given = data.as_given
    if given.means is None:
        return Reading(np.full(len(centre), 2 * EPS), 2 * EPS * np.abs(centre))
    distance = np.abs(given.means / given.scales) if given.is_centred else np.full(len(centre), np.inf)
    share = 8 * gamma(data.rows.n) * (1 + distance)
    return Reading(np.where(share < 0.01, share, np.inf), share * (1 + np.abs(centre)))


def _equations(problem: Canonical, basis: Array, reading: Reading) -> tuple[Array, Array]:
    """K, and how far each of its entries may be from the exact one."""
    design = problem.design
    A = design.dense_rows(basis)
    share, floor = (np.append(part, 0.0)[: design.width] for part in (reading.share, reading.floor / design.scale))
    errors = share * np.abs(A) + floor
    nothing = np.zeros((len(basis), len(basis)))
    K = np.block([[np.diag(design.ridge), -A.T], [A, nothing]])
    return K, np.block([[np.zeros((design.width, design.width)), errors.T], [errors, nothing]])


def _residual(
    problem: Canonical, guess: Candidate, alpha: Array, basis: Array, reading: Reading, precise: bool
) -> Array:
    """At least the size of each equation's residual. A cap stands for its exact value, to a few roundings."""
    design = problem.design
    pull = design.bounded_adjoint(alpha, precise)
    of_reading = np.append(reading.share * pull.sizes[:-1] + reading.floor * alpha.sum(), 0.0)
    slope = problem.penalty_function.ridge * problem.join(guess.w, guess.b)
    errors = pull.errors + of_reading + 4 * EPS * (pull.sizes + np.abs(slope))
    in_theta = design.on_theta(np.abs(slope - pull.values) + errors)[0]
    if not len(basis):
        return in_theta
    excess = design.bounded_times(guess.w, guess.b, 1.0, precise=True, among=basis)
    of_reading = design.rows.among(basis).absolute_times(reading.share * guess.w) + reading.floor @ np.abs(guess.w)
    return np.append(in_theta, np.abs(excess.values) + excess.errors + of_reading)


def _reach(K: Array, errors: Array, residual: Array) -> Array | None:
    """How far each unknown can be from the guess. None unless every matrix within the `errors` of K is regular."""
    try:
        M = np.linalg.inv(K)
    except np.linalg.LinAlgError:
        return None
    sizes = np.abs(M)
    first = ROUNDED_UP * (sizes @ residual)
    units = first + EPS * first.max()
    of_errors = sizes @ ((errors + gamma(len(K)) * np.abs(K)) @ units)
    spread = ROUNDED_UP * (np.abs(np.eye(len(K)) - M @ K) @ units + of_errors)
    return np.asarray(units / (1 - CONTRACTION)) if (spread < CONTRACTION * units).all() else None
