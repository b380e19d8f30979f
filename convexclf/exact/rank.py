"""Which directions of θ change the margins at all."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from convexclf.data.rows import Array, Matrix
from convexclf.exact.design import Design
from convexclf.problems.losses import EPS

WELL_CONDITIONED = 1e-5  # The Gram matrix's eigenvalue ratio above which the columns need no further look.
NULL = 64 * EPS  # A combination of columns this small, beside the data's own rounding, is zero.
INVOLVED = 1e-7  # A coefficient's share in a null direction above which it is not determined.


@dataclass(frozen=True)
class Spectrum:
    """A's right singular vectors as columns, its singular values, and which of them are only rounding."""

    vectors: Array
    values: Array
    is_null: Array

    @classmethod
    def of(cls, design: Design, used: Array) -> "Spectrum":
        """By QR a block at a time, since the Gram matrix cannot tell 1e-8 from zero."""
        R: Matrix = np.zeros((0, design.width))
        for some in np.array_split(used, 1 + len(used) // max(4 * design.width, 1024)):
            R = np.linalg.qr(np.vstack([R, design.dense_rows(some)]), mode="r") if len(some) else R
        _, values, Vt = np.linalg.svd(R)
        values = np.append(values, np.zeros(design.width - len(values)))
        # A column far from zero was rounded at its own size, not at the size of its spread.
        offsets = np.append(np.abs(design.centre) / design.scale, [0.0] * design.has_intercept) * np.sqrt(len(used))
        in_sums = values[0] * (1 + np.sqrt(len(used)) / 4)  # On repeated rows the QR's own errors do not cancel.
        return cls(Vt.T, values, values <= NULL * (in_sums + np.abs(Vt) @ offsets / 16))

    @property
    def null_space(self) -> Array:
        return np.asarray(self.vectors[:, self.is_null])


def whitened(design: Design, weights: Array) -> tuple[Design, Array]:
    """For an MLE: the design in a well-conditioned basis, and which of w and b collinearity leaves open."""
    used = weights > 0
    eigenvalues = np.linalg.eigvalsh(design.gram(used * 1.0))
    if eigenvalues[0] > WELL_CONDITIONED * eigenvalues[-1]:
        return design, np.zeros(len(design.scale) + 1, bool)
    spectrum = Spectrum.of(design, np.flatnonzero(used))
    kept = ~spectrum.is_null
    reduced = design.in_basis(spectrum.vectors[:, kept] * np.sqrt(design.n) / spectrum.values[kept])
    return reduced, np.linalg.norm(coefficients(design) @ spectrum.null_space, axis=1) > INVOLVED


def coefficients(design: Design) -> Matrix:
    """Each of the user's w and b as a linear function of θ, scaled to unit length."""
    on_b = np.append(-design.centre / design.scale, [1.0] * design.has_intercept)
    on_b /= np.linalg.norm(on_b) or 1.0
    return sparse.vstack([sparse.eye_array(len(design.scale), design.width), on_b[None, :]], format="csr")
