"""From a constraint's text to its rows on w and b, or to its ball."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from convexclf.data import labels
from convexclf.data.dataset import Dataset
from convexclf.errors import InputError
from convexclf.problems.expressions import LARGEST, NORMS, NUMBER, Call, Sum, added, is_constant, parse
from convexclf.problems.norms.of_weights import WeightNorm
from convexclf.problems.terms.ball import Ball
from convexclf.rows import Array

EVERY_WEIGHT = "w"
INTERCEPT = "b"  # A feature that has either name comes first.
REVERSED = {"<=": ">=", ">=": "<=", "=": "="}
SIGNED = rf"(?:[+-]\s*)?{NUMBER}(?:\s*/\s*{NUMBER})?"
BOUND = re.compile(rf"^{SIGNED}(?=\s*[<>=≤≥])|(?<=[=≤≥])\s*{SIGNED}$")
MOST_ABSOLUTE_VALUES = 10  # Each doubles the rows.


class Given(NamedTuple):
    """One of the user's constraints: a matrix on w and b, with the least and the greatest value of each row."""

    matrix: sparse.csr_array
    lower: Array
    upper: Array
    origins: Array
    """For each row, which of the constraint's prices it adds to. The rows of an absolute value share one."""
    text: str | None = None
    ball: Ball | None = None

    @property
    def bound(self) -> float:
        """The one number that stands alone on a side."""
        if self.text is None:
            bounds = np.unique([end for end in np.append(self.lower, self.upper) if np.isfinite(end)]).tolist()
        else:
            bounds = [float(parse(f"{each[0]} = 0", ())[0][0].get(None, 0)) for each in BOUND.finditer(self.text)]
        if len(bounds) != 1:
            name = "that constraint" if self.text is None else f"the constraint {self.text!r}"
            raise InputError(
                f"{name} has {len(bounds)} bounds, and one is to move",
                advice="write it with one number alone on a side, as in 'age - bmi >= 0'",
            )
        return float(bounds[0])

    def with_bound(self, bound: float) -> Given | str:
        former = self.bound
        if self.text is not None:
            return BOUND.sub(f" {bound!r}", self.text).strip()
        lower, upper = (np.where(side == former, bound, side) for side in (self.lower, self.upper))
        return self._replace(lower=lower, upper=upper)


def names_by_class(data: Dataset) -> tuple[str, ...]:
    """A name for each entry of ``w.ravel()``, such as ``age[setosa]``."""
    return tuple(f"{name}[{label}]" for label in labels.as_scalars(data.classes) for name in data.features)


def read_constraint(text: str, data: Dataset, per_class: bool) -> Given:
    """A feature with no class named stands for its weight in each class in turn.

    Likewise w stands for each feature's weight in turn, and a categorical column's name for each of its indicators'.
    """
    return _Reader(text.strip(), data, per_class).given()


@dataclass(frozen=True)
class _Reader:
    text: str
    data: Dataset
    per_class: bool

    def given(self) -> Given:
        sides, signs = parse(self.text, self.names)
        relations = [
            self._ordered(left, sign, right) for (left, right), sign in zip(pairwise(sides), signs, strict=True)
        ]
        if any(_norm_of(term) for excess, _ in relations for term in excess):
            return self._ball(relations)
        linear = [(k, each, sign) for k, (excess, sign) in enumerate(relations) for each in self._by_signs(excess)]
        places = {term: self._places(term) for _, excess, _ in linear for term in excess if term is not None}
        if not places:
            raise self._refusal("puts no limit on any feature's weight: name one")
        if len({each.shape[1] for each in places.values()} - {1}) > 1:
            raise self._refusal("has names that stand for different numbers of weights: use sum(...), or one at a time")
        classes, count = np.broadcast_shapes(*(each.shape[:2] for each in places.values()))
        origins = np.arange(classes * len(relations) * count).reshape(classes, len(relations), count)
        rows = [self._rows(excess, sign, places, origins[:, k]) for k, excess, sign in linear]
        lower, upper, origins = (np.concatenate([part[k] for part in rows]) for k in (1, 2, 3))
        order = np.argsort(origins, kind="stable")
        matrix = sparse.vstack([part.matrix for part in rows], format="csr")[order]
        matrix.eliminate_zeros()
        return Given(matrix, lower[order], upper[order], origins[order], self.text)

    @cached_property
    def names(self) -> dict[str, Any]:
        """Each with the features that it stands for, or for a weight of one class or b with its place in the point."""
        data = self.data
        by_class = names_by_class(data) if self.per_class else ()
        groups: list[dict[str, Any]] = [
            {name: [j] for j, name in reversed(list(enumerate(data.features)))},
            {name: place for place, name in enumerate(by_class)},
            data.indicators,
            {EVERY_WEIGHT: range(data.rows.d), INTERCEPT: self.size},
        ]
        names = dict.fromkeys(data.features)
        for group in reversed(groups):
            names |= group
        return names

    @property
    def size(self) -> int:
        return self.data.rows.d * (len(self.data.classes) if self.per_class else 1)

    def _ordered(self, left: Sum, sign: str, right: Sum) -> tuple[Sum, str]:
        """As an excess and its relation to zero. "0 <= age" reads back as "age >= 0", so prices are in the number."""
        if is_constant(left):
            return self._checked(added(right, left, -1), REVERSED[sign])
        return self._checked(added(left, right, -1), sign)

    def _checked(self, excess: Sum, sign: str) -> tuple[Sum, str]:
        if is_constant(excess):
            raise self._refusal("puts no limit on any feature's weight: name one")
        if not all(abs(coefficient) < LARGEST and float(coefficient) for coefficient in excess.values()):
            raise self._refusal(f"works out to a number that is too large or too small: keep within {LARGEST:g}")
        for term, coefficient in excess.items():
            is_convex = sign == ("<=" if coefficient > 0 else ">=")
            if isinstance(term, Call) and (term.function == "abs" or _norm_of(term)) and not is_convex:
                raise self._refusal(f"bounds {term.function}(...) from below, which is not convex: bound it from above")
        return excess, sign

    def _by_signs(self, excess: Sum) -> Iterator[Sum]:
        """An absolute value is the greater of two, so a bound on it is a bound on each."""
        calls = [term for term in excess if isinstance(term, Call) and term.function == "abs"]
        if len(calls) > MOST_ABSOLUTE_VALUES:
            raise self._refusal(f"has over {MOST_ABSOLUTE_VALUES} absolute values: use norm1")
        if any(len(call.arguments) != 1 for call in calls):
            raise self._refusal("must give abs one argument")
        for signs in product((1, -1), repeat=len(calls)):
            linear = {term: coefficient for term, coefficient in excess.items() if term not in calls}
            for call, sign in zip(calls, signs, strict=True):
                linear = added(linear, call.arguments[0], sign * excess[call])
            yield linear

    def _places(self, term: str | Call) -> Array:
        """The entries of the point that a term adds up, on the last axis, for each class and each of its weights."""
        if isinstance(term, Call):
            if term.function != "sum":
                raise self._refusal(
                    f"has {term.function}(...) inside another function: give it a constraint of its own"
                )
            parts = [self._places(name) for name in self._listed(term)]
            classes = max(len(part) for part in parts)
            return np.concatenate([np.broadcast_to(part.mT, (classes, 1, part.shape[1])) for part in parts], axis=2)
        named = self.names[term]
        if self.per_class and isinstance(named, int) and named == self.size:
            raise self._refusal("names b, which only a problem of two classes takes")
        if isinstance(named, int):
            return np.full((1, 1, 1), named)
        return np.asarray(np.add.outer(np.arange(0, self.size, self.data.rows.d), named)[..., None])

    def _rows(self, excess: Sum, sign: str, places: dict[str | Call, Array], origins: Array) -> Given:
        matrix = sparse.csr_array((origins.size, self.size + 1))
        for term, coefficient in excess.items():
            if term is not None:
                rows, columns = np.broadcast_arrays(np.arange(origins.size).reshape(*origins.shape, 1), places[term])
                entries = np.full(rows.size, float(coefficient))
                matrix += sparse.csr_array((entries, (rows.ravel(), columns.ravel())), matrix.shape)
        bounds = np.full(origins.size, float(-excess.get(None, 0)) + 0.0)
        lower = bounds - (np.inf if sign == "<=" else 0.0)
        upper = bounds + (np.inf if sign == ">=" else 0.0)
        return Given(matrix, lower, upper, origins.ravel())

    def _ball(self, relations: list[tuple[Sum, str]]) -> Given:
        excess, sign = relations[0]
        (call, *others) = (term for term in excess if term is not None)
        if self.per_class:
            raise self._refusal("is on a norm, which only a problem of two classes takes")
        if others or len(relations) > 1 or not isinstance(call, Call) or not (norm := _norm_of(call)):
            raise self._refusal("must bound one norm by one number, like 'norm2(w) <= 1'")
        if sign != "<=":
            raise self._refusal("has a negative multiple of a norm: write it like 'norm2(w) <= 1'")
        if not (radius := -float(excess.get(None, 0))) > 1 / LARGEST:
            raise self._refusal("needs a positive, finite radius: to fix weights, write 'w = 0'")
        names = self._listed(norm)
        if len(names) > 1 and isinstance(self.names.get(EVERY_WEIGHT), range) and EVERY_WEIGHT in names:
            raise self._refusal("lists w beside a feature, and w is all of them: leave one out")
        columns = np.concatenate([self._places(name).ravel() for name in names])
        if columns.max() == self.size or len(np.unique(columns)) < len(columns):
            raise self._refusal("must take the norm of w, or of different features between commas, and not of b")
        factor = float(excess[call])
        factors = np.bincount(columns, minlength=self.size) * factor
        text = f"{'' if factor == 1 else f'{factor:.15g}*'}{norm.function}({', '.join(names)}) <= {radius:.15g}"
        ball = Ball(text, WeightNorm.of_order(NORMS[norm.function], factors), radius, self.size)
        return Given(
            sparse.csr_array((1, self.size + 1)),
            np.array([-np.inf]),
            np.array([radius]),
            np.zeros(1, int),
            self.text,
            ball,
        )

    def _listed(self, call: Call) -> list[str]:
        """Its arguments, each of which must be a name alone."""
        names = [term for each in call.arguments for term in each if isinstance(term, str) and each == {term: 1}]
        if not 0 < len(names) == len(call.arguments):
            raise self._refusal(f"must take {call.function} of w, or of different features between commas")
        return names

    def _refusal(self, fault: str) -> InputError:
        return InputError(f"the constraint {self.text!r} {fault}")


def _norm_of(term: object) -> Call | None:
    """The norm that a term is. A sum of absolute values is one too."""
    if not isinstance(term, Call):
        return None
    inner = [each for argument in term.arguments for each in argument]
    if term.function == "sum" and len(inner) == 1 and isinstance(inner[0], Call) and inner[0].function == "abs":
        return Call("norm1", inner[0].arguments) if term.arguments == ({inner[0]: Fraction(1)},) else None
    return term if term.function in NORMS else None
