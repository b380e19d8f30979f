"""A direction v is left out of an MLE's fit if ‖Av‖ ≤ the rounding of A. `collinearity` then checks it row by row.

The same test, on random combinations, finds which of some rows depend on the others.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import linalg as sparse_linalg

from convexclf.certify import hessian
from convexclf.problems.canonical import Canonical
from convexclf.problems.design import Design
from convexclf.rows import EPS, Array, Matrix, matrices

WELL_CONDITIONED = 1e-5  # The Gram matrix's eigenvalue ratio above which the columns need no further look.
RESOLUTION = 64 * EPS  # A combination of columns this small, beside the data's own rounding, cannot be fitted.
INVOLVED = 1e-7  # A coefficient's share in a null direction above which it is not determined.
IN_A_DEPENDENCE = 1e-9  # A row's share of a random null vector above which it is more than rounding.
DENSE_WORK = 2e10  # Multiplications up to which that vector is found by a dense factorisation.


@dataclass(frozen=True)
class Spectrum:
    """A's right singular vectors as columns, its singular values, and which of them are lost in rounding."""

    vectors: Array
    values: Array
    is_unresolved: Array

    @classmethod
    def of(cls, design: Design, used: Array, former_centre: Array | float = 0.0) -> Spectrum:
        """By QR a block at a time, since the Gram matrix cannot tell 1e-8 from zero."""
        unsigned = design.unsigned
        is_used = np.isin(np.arange(design.n), used)
        R = design.rows.map_reduce(lambda block, is_kept: _triangle(unsigned(block[is_kept])), is_used, reduce=_joined)
        _, values, Vt = np.linalg.svd(R)
        values = np.append(values, np.zeros(design.width - len(values)))
        # A column far from zero was rounded at its own size, not at the size of its standard deviation.
        offsets = np.append((np.abs(design.centre) + former_centre) / design.scale, [0.0] * design.has_intercept)
        in_data = np.abs(Vt) @ offsets * np.sqrt(len(used)) / 16
        in_sums = values[0] * (1 + np.sqrt(len(used)) / 4)  # On repeated rows the QR's own errors do not cancel.
        return cls(Vt.T, values, values <= RESOLUTION * (in_sums + in_data))


def _triangle(A: Matrix) -> Array:
    """R in A = QR, from a few dense rows at a time."""
    R = np.zeros((0, A.shape[1]))
    step = max(4 * A.shape[1], 1024)
    for start in range(0, A.shape[0], step):
        R = _joined(R, matrices.dense(A[start : start + step]))
    return R


def _joined(upper: Array, lower: Array) -> Array:
    both = np.vstack([upper, lower])
    return np.asarray(np.linalg.qr(both, mode="r") if len(both) else both)


@dataclass(frozen=True)
class Identified:
    """The design, for an MLE in a well-conditioned basis, and the directions that the basis leaves out."""

    design: Design
    null_space: Array

    @classmethod
    def of(cls, problem: Canonical) -> Identified:
        design = problem.design
        whole = cls(design, np.zeros((design.width, 0)))
        if design.width > hessian.LARGEST:
            return whole
        is_used = problem.sample_weight > 0
        eigenvalues = np.linalg.eigvalsh(design.gram(is_used * 1.0))
        if eigenvalues[0] > WELL_CONDITIONED * eigenvalues[-1]:
            return whole
        given = problem.data.as_given
        former_centre = 0.0 if given.means is None else np.abs(given.means / given.scales)
        spectrum = Spectrum.of(design, np.flatnonzero(is_used), former_centre)
        kept = ~spectrum.is_unresolved
        kept[0] = True
        basis = spectrum.vectors[:, kept] * np.sqrt(design.n) / spectrum.values[kept]
        return cls(design.in_basis(basis), spectrum.vectors[:, ~kept])

    @property
    def is_unidentified(self) -> Array:
        """Which of w and b the directions that are left out can change.

        A constant column beside an intercept gets no weight, so it leaves b as certain as it is without that column.
        """
        design = self.design
        is_constant = (design.norms[: len(design.scale)] == 0) & design.has_intercept
        on_b = np.append(-design.centre / design.scale * ~is_constant, [1.0] * design.has_intercept)
        on_b /= np.linalg.norm(on_b) or 1.0
        changes = np.vstack([self.null_space[: len(design.scale)], on_b @ self.null_space])
        return np.asarray(np.linalg.norm(changes, axis=1) > INVOLVED)


def is_in_a_dependence(A: Matrix) -> Array:
    """Which rows take part in some combination of the rows that is zero to rounding, whatever their lengths."""
    lengths = np.sqrt(matrices.row_squares(A))
    A = matrices.rescale(A, 1 / np.where(lengths > 0, lengths, 1))
    probes = np.random.default_rng(0).standard_normal((A.shape[0], 2))
    width = np.count_nonzero(matrices.column_squares(A))
    if A.shape[0] * width * min(A.shape[0], width) <= DENSE_WORK:
        left, values, _ = np.linalg.svd(matrices.compact(A), full_matrices=False)
        left = left[:, values > 1e-13 * values.max(initial=0)]
        return np.asarray(np.abs(probes - left @ (left.T @ probes)).max(axis=1, initial=0) > IN_A_DEPENDENCE)
    fit = sparse_linalg.lsqr(A, probes[:, 0], atol=1e-15, btol=1e-15, iter_lim=5000)[0]
    return np.asarray(np.abs(probes[:, 0] - A @ fit) > IN_A_DEPENDENCE)
