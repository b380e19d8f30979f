"""H = diag(ridge) + Σ costᵢ·aᵢℓ″(mᵢ)aᵢᵀ, in a design's variables."""

from itertools import product
from typing import Any

import numpy as np

from convexclf.problems.design import Design
from convexclf.problems.losses.base import Derivatives, RowHessians
from convexclf.rows import Array, matrices

LARGEST = 4000  # Unknowns in the largest Hessian that is ever formed: 128 MB, and seconds to factor.


def matrix(design: Design, loss: Derivatives, cost: Array, margins: Array) -> Array:
    """With more classes, that of the objective in which the ridge leaves out what all of them share."""
    return with_ridge(design, of_losses(design, loss.hessians(margins), cost), design.ridge, True)


def of_losses(design: Design, by_row: RowHessians, cost: Array) -> Array:
    classes = design.scores_per_row
    if design.width == 1 < classes and design.rows.is_local:  # As for b alone. The pairs of classes may be very many.
        return by_row.summed(cost * matrices.dense(design.matrix())[:, 0] ** 2)
    H = np.zeros((design.width, classes, design.width, classes))
    for weights, direction in by_row.rank_one_terms():
        gram = design.gram(cost * weights)
        for k, other in product(np.flatnonzero(direction), repeat=2):
            H[:, k, :, other] += direction[k] * direction[other] * gram
    return H.reshape(design.size, design.size)


def with_ridge(design: Design, H: Array, ridge: Array, sums_to_zero: Any) -> Array:
    """H with the ridge added, in its place. A column that sums to zero is flat where all classes move together.

    So one class is held there. Holding the most curved still leaves a nearly separated class its own small curvature.
    """
    H[np.diag_indices_from(H)] += ridge
    if design.classes:
        classes = design.scores_per_row
        columns = np.flatnonzero(np.broadcast_to(sums_to_zero, design.width))
        blocks = H.reshape(*design.shape, *design.shape)
        blocks[columns, :, columns, :] -= ridge[columns * classes, None, None] / classes
        held = np.einsum("jkjk->jk", blocks).argmax(axis=1)[columns]
        blocks[columns, held, columns, held] *= 2
    return H
