"""H = diag(ridge) + Σ costᵢ·aᵢℓ″(mᵢ)aᵢᵀ, in a design's coordinates."""

from itertools import product

import numpy as np

from convexclf.problems.design import Design
from convexclf.problems.losses.base import Derivatives, RowHessians
from convexclf.rows import Array

LARGEST = 4000  # Unknowns in the largest Hessian that is ever formed: 128 MB, and seconds to factor.


def matrix(design: Design, loss: Derivatives, cost: Array, margins: Array) -> Array:
    """The Hessian in θ.ravel(). Softmax is flat where all classes move together, so one class is held."""
    classes = 1 if margins.ndim == 1 else margins.shape[1]
    return with_ridge(design, of_losses(design, loss.hessians(margins), cost, classes))


def with_ridge(design: Design, H: Array) -> Array:
    """`matrix` from `of_losses`, in its place."""
    classes = H.shape[1]
    own = np.arange(design.width)
    H[own, :, own, :] += design.ridge[:, None, None] * (np.eye(classes) - (classes > 1) / classes)
    if classes > 1:  # Holding the most curved class still leaves a nearly separated class its own small curvature.
        held = np.einsum("jkjk->jk", H).argmax(axis=1)
        H[own, held, own, held] *= 2
    return H.reshape(design.width * classes, -1)


def of_losses(design: Design, by_row: RowHessians, cost: Array, classes: int) -> Array:
    """The losses' part, indexed by column and class twice over."""
    H = np.zeros((design.width, classes, design.width, classes))
    for weights, direction in by_row.rank_one_terms():
        gram = design.gram(cost * weights)
        for k, other in product(np.flatnonzero(direction), repeat=2):
            H[:, k, :, other] += direction[k] * direction[other] * gram
    return H


def without_shared_part(theta: Array) -> Array:
    """For softmax, θ without what all classes share, which changes no probability."""
    return theta if theta.ndim == 1 else theta - theta.mean(axis=1, keepdims=True)
