"""A design's θ as one vector, for methods that treat every coefficient of every class alike.

Adding one number to an unpenalised coefficient in every class changes nothing. The first class's is held at zero and is
left out of the vector, so that no direction in it is flat for that reason.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import Array


@dataclass(frozen=True, eq=False)
class Coordinates:
    problem: Problem
    design: Design

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """Of θ."""
        return (self.design.width, *self.problem.shape[:-1])

    @cached_property
    def moving(self) -> Array:
        """The places in ``θ.ravel()`` that make up the vector."""
        is_held = np.zeros(self.shape, bool)
        if not self.problem.is_binary:
            is_held[:, 0] = self.problem.penalty_function.is_free[: self.design.width]
        return np.flatnonzero(~is_held)

    @property
    def size(self) -> int:
        return len(self.moving)

    @cached_property
    def columns(self) -> Array:
        """Each entry's column of the design."""
        return np.asarray(self.moving // self.problem.scores_per_row)

    @cached_property
    def ridge(self) -> Array:
        return np.asarray(self.design.ridge[self.columns])

    def flat(self, values: Array) -> Array:
        """The moving entries of an array that is shaped like θ, such as a gradient."""
        return values.flatten() if self.problem.is_binary else np.asarray(values.ravel()[self.moving])

    def square(self, H: Array) -> Array:
        """The moving rows and columns of a matrix that is indexed like θ twice over."""
        total = self.design.width * self.problem.scores_per_row
        return np.asarray(H.reshape(total, total)[np.ix_(self.moving, self.moving)])

    def shaped(self, vector: Array) -> Array:
        if self.problem.is_binary:
            return np.array(vector, float)
        theta = np.zeros(math.prod(self.shape))
        theta[self.moving] = vector
        return theta.reshape(self.shape)

    def gauged(self, theta: Array) -> Array:
        """The vector that has θ's objective."""
        if not self.problem.is_binary:
            theta = theta - theta[:, :1] * self.problem.penalty_function.is_free[: len(theta), None]
        return self.flat(theta)

    def to_user(self, vector: Array) -> tuple[Array, Any]:
        return self.problem.normalise(*self.design.to_user(self.shaped(vector)))

    def rows_on(self, G: sparse.csr_array) -> sparse.csr_array:
        """Linear functions of the user's ``w.ravel()`` and then b, as rows that act on the vector."""
        design = self.design
        on_w = G[:, :-1]
        own_class, column = np.divmod(on_w.indices, design.rows.d)
        places = column * self.problem.scores_per_row + own_class
        shape = (G.shape[0], design.width * self.problem.scores_per_row)
        rows = sparse.csr_array((on_w.data / design.scale[column], places, on_w.indptr), shape)
        if (on_b := G[:, [-1]]).nnz:
            rows = sparse.csr_array(rows + on_b @ design.intercept_row())
        return rows[:, self.moving]
