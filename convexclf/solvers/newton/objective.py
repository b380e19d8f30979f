"""A smooth objective in a design's variables: a ridge, the rows' losses, and other terms with rounded kinks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from convexclf.certify import hessian
from convexclf.data.dataset import Dataset
from convexclf.problems.design import Design
from convexclf.problems.losses.base import Derivatives, RowHessians
from convexclf.problems.pairs import Pairs
from convexclf.rows import Array
from convexclf.rows.matrices import dot, namespace, per_row

SAMPLE_GROWTH = 10
FIRST_SAMPLE = 10  # Rows per column in the smallest sample.


class Curvature(Protocol):
    """A term's Hessian in θ."""

    def times(self, vector: Array) -> Array: ...

    def add_to(self, H: Array) -> None: ...

    def diagonal(self) -> Array:
        """Without any part of low rank, which costs conjugate gradients one iteration and would spoil the others."""


class SmoothTerm(Protocol):
    """A differentiable function of Aθ."""

    def times(self, theta: Array) -> Array: ...

    def adjoint(self, u: Array) -> Array: ...

    def multipliers(self, values: Array) -> Array:
        """Minus its gradient in Aθ."""

    def hessian(self, values: Array) -> Curvature: ...

    def curving(self, values: Array, change: Array) -> Array:
        """Its Hessian in Aθ, times a change in that."""


@dataclass(frozen=True)
class Objective:
    """½ Σ (ridgeⱼ + proximalⱼ)θⱼ² − linear·θ + Σ costᵢ·loss(mᵢ) + the others."""

    operator: Design | Pairs
    loss: Derivatives
    cost: Array
    linear: Any = 0.0
    proximal: Any = 0.0
    others: tuple[SmoothTerm, ...] = ()

    @property
    def design(self) -> Design:
        return self.operator.design if isinstance(self.operator, Pairs) else self.operator

    @cached_property
    def ridge(self) -> Array:
        ridge: Array = self.operator.ridge + self.proximal
        return ridge

    @cached_property
    def of_targets(self) -> float:
        """The size of the slopes that probabilities as targets add, which the multipliers hide by cancelling them."""
        slopes = self.loss.linear_part
        return 0.0 if slopes is None else _size(per_row(self.cost, slopes) * slopes)

    def at(self, theta: Array) -> Point:
        return Point(self, theta, (self.operator.margins(theta), *(term.times(theta) for term in self.others)))

    def changes(self, step: Array) -> tuple[Array, ...]:
        """In a point's `values`."""
        return (self.operator.times(step), *(term.times(step) for term in self.others))

    def on(self, chosen: Array) -> Objective:
        """With only the chosen rows."""
        return replace(self, operator=self.operator.on(chosen), loss=self.loss.on(chosen), cost=self.cost[chosen])

    def on_sample(self, data: Dataset, size: int) -> Objective:
        """The objective estimated from about `size` rows."""
        chosen, chances = sample(data, size)
        return replace(self.on(chosen), cost=self.cost[chosen] / chances)


def sample(data: Dataset, size: int) -> tuple[Array, Array]:
    """About `size` rows, and the chance that each had. A rare class keeps its rows."""
    codes = data.codes
    counts = data.class_sizes
    chance = np.minimum(1, np.maximum(size / len(codes), size / (3 * len(counts) * np.maximum(counts, 1))))
    random = np.random.default_rng(size)
    chosen = np.cumsum(random.geometric(chance.max(), int(1.1 * chance.max() * len(codes)) + 100)) - 1
    chosen = chosen[chosen < len(codes)]
    is_kept = random.random(len(chosen)) * chance.max() < chance[codes[chosen]]
    chosen = chosen[is_kept & (data.weights[chosen] > 0)]
    return chosen, chance[codes[chosen]]


def sample_sizes(n: int, width: int) -> list[int]:
    """Growing samples whose optima lead cheaply to that of all n rows."""
    size = n // SAMPLE_GROWTH
    return [*sample_sizes(size, width), size] if size >= max(FIRST_SAMPLE * width, 500) else []


@dataclass
class Point:
    """The objective at θ. Each part is worked out when it is first asked for."""

    objective: Objective
    theta: Array
    values: tuple[Array, ...]
    """The rows' margins, and then each other term's Aθ."""

    @property
    def margins(self) -> Array:
        return self.values[0]

    @property
    def alpha(self) -> Array:
        return self.multipliers[0]

    @cached_property
    def multipliers(self) -> tuple[Array, ...]:
        objective = self.objective
        alpha = per_row(objective.cost, self.margins) * objective.loss.dual_weight(self.margins)
        return (alpha, *(term.multipliers(each) for term, each in zip(objective.others, self.values[1:], strict=True)))

    @cached_property
    def gradient(self) -> Array:
        objective = self.objective
        gradient: Array = objective.ridge * self.theta - objective.linear - objective.operator.adjoint(self.alpha)
        for term, multipliers in zip(objective.others, self.multipliers[1:], strict=True):
            gradient = gradient - term.adjoint(multipliers)
        return gradient

    @cached_property
    def size(self) -> float:
        """About the objective's, from slopes alone."""
        return _size(self.alpha) + self.objective.of_targets + self.of_ridge

    @cached_property
    def of_ridge(self) -> float:
        return dot(self.theta, self.objective.ridge * self.theta)

    def hessian(self) -> Hessian:
        objective = self.objective
        rows, by_row, weights = objective.loss.curved_rows(self.margins, objective.cost)
        design = objective.design if rows is None else objective.design.on(rows)
        others = [term.hessian(each) for term, each in zip(objective.others, self.values[1:], strict=True)]
        return Hessian(design, by_row, weights, objective.ridge, others)

    def multipliers_after(self, changes: tuple[Array, ...]) -> tuple[Array, ...]:
        """To first order in the `changes` of a last step, which may be too short to show in θ or the margins."""
        objective = self.objective
        in_margins, *in_others = changes
        of_rows = per_row(objective.cost, in_margins) * objective.loss.curving(self.margins, in_margins)
        of_others = [
            term.curving(values, change)
            for term, values, change in zip(objective.others, self.values[1:], in_others, strict=True)
        ]
        return tuple(old - fall for old, fall in zip(self.multipliers, (of_rows, *of_others), strict=True))

    def moved(self, step: Array, changes: tuple[Array, ...], length: float = 1.0) -> Point:
        """The values are carried along, since computing them afresh would round them by more than a last step."""
        values = tuple(value + length * change for value, change in zip(self.values, changes, strict=True))
        return Point(self.objective, self.theta + length * step, values)


@dataclass(frozen=True)
class Hessian:
    design: Design
    """The rows that have curvature. Each has its weight times its Hessian in its scores."""
    by_row: RowHessians
    weights: Array
    ridge: Array
    others: list[Curvature]

    def times(self, vector: Array) -> Array:
        product: Array = self.ridge * vector
        if self.design.n:
            product = product + self.design.sweep(vector, _curving, self.weights, self.by_row)[0]
        return self.with_others(product, vector)

    def with_others(self, product: Array, vector: Array) -> Array:
        """The product with the whole, from that with the rows and the ridge."""
        return sum((other.times(vector) for other in self.others), product)

    def of_rows(self) -> Array:
        return hessian.of_losses(self.design, self.by_row, self.weights)

    def matrix(self, of_rows: Array | None = None) -> Array:
        """It takes over the memory of the rows' part, if that is given."""
        H = self.of_rows() if of_rows is None else of_rows
        for other in self.others:
            other.add_to(H)
        return hessian.with_ridge(self.design, H, self.ridge, self.design.sums_to_zero)

    def diagonal_of_rows(self) -> Array:
        curvatures = self.by_row.diagonal()
        return self.design.diagonal(per_row(self.weights, curvatures) * curvatures) if self.design.n else 0 * self.ridge

    def diagonal_of_rest(self) -> Array:
        return sum((other.diagonal() for other in self.others), self.ridge)


def _curving(change: Array, weights: Array, by_row: RowHessians) -> tuple[Array]:
    return (per_row(weights, change) * by_row.times(change),)


def _size(values: Array) -> float:
    return float(namespace(values).sum(abs(values)))
