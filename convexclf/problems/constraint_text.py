"""Constraints on w written as text, such as ``2*age - bmi <= 1``. The text is parsed and never evaluated."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from convexclf.data import labels
from convexclf.data.dataset import Dataset
from convexclf.data.given import as_fraction
from convexclf.errors import InputError, listed
from convexclf.problems.terms.ball import Ball
from convexclf.problems.terms.curved import Curved
from convexclf.rows import Array

NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
LARGEST = 1e300
EVERY_WEIGHT = "w"
INTERCEPT = "b"  # A feature that has either name comes first.
RELATIONS = {"<=": (-np.inf, 0), "≤": (-np.inf, 0), ">=": (0, np.inf), "≥": (0, np.inf), "=": (0, 0), "==": (0, 0)}
# Each token is a letter: n for a number and f for a feature. A side is a signed sum of n, f, n f or n * f.
SIDE = re.compile(r"[+-]?(?:n\*?f|f\*n|n|f)(?:[+-](?:n\*?f|f\*n|n|f))*")
NORMS: dict[str, type[Curved]] = {"norm2": Ball}
CALL = rf"(?P<norm>{'|'.join(NORMS)})\s*\((?P<names>.*)\)"

Token = tuple[str, Fraction | int]


class Given(NamedTuple):
    """One of the user's constraints: a matrix on w and b, with the least and the greatest value of each row."""

    matrix: sparse.csr_array
    lower: Array
    upper: Array
    curved: Curved | None = None

    @classmethod
    def of_curved(cls, term: Curved) -> "Given":
        return cls(sparse.csr_array((1, term.features + 1)), np.array([-np.inf]), np.array([term.radius]), term)


def names_by_class(data: Dataset) -> tuple[str, ...]:
    """A name for each entry of ``w.ravel()``, such as ``age[setosa]``."""
    return tuple(f"{name}[{label}]" for label in labels.as_scalars(data.classes) for name in data.features)


def read_constraint(text: str, data: Dataset, per_class: bool) -> Given:
    """A feature with no class named stands for its weight in each class in turn, and w for each feature's in turn."""
    if term := _curved(text, data.features):
        if per_class:
            raise InputError(f"the constraint {text!r} is on a norm, which only a problem of two classes takes")
        return Given.of_curved(term)
    d = data.rows.d
    by_class = names_by_class(data) if per_class else ()
    coefficients, lower, upper = parse_constraint(text, (*data.features, *by_class, EVERY_WEIGHT, INTERCEPT))
    in_each, named, of_every, on_b = map(sparse.csr_array, np.hsplit(coefficients, [d, -2, -1]))
    if per_class and on_b.nnz:
        raise InputError(f"the constraint {text!r} names b, which only a problem of two classes takes")
    if of_every.nnz:
        repeated = np.repeat(np.arange(len(lower)), d)
        in_each = sparse.csr_array(in_each[repeated] + sparse.kron(of_every, sparse.eye_array(d)))
        named, on_b, lower, upper = (part[repeated] for part in (named, on_b, lower, upper))
    on_w = named if per_class else in_each
    if per_class and in_each.nnz:
        repeated = np.tile(np.arange(len(lower)), len(data.classes))
        on_w = sparse.block_diag([in_each] * len(data.classes), format="csr") + named[repeated]
        on_b, lower, upper = (part[repeated] for part in (on_b, lower, upper))
    matrix = sparse.csr_array(sparse.hstack([on_w, on_b], format="csr"))
    matrix.eliminate_zeros()
    return Given(matrix, lower, upper)


def _curved(text: str, features: Sequence[str]) -> Curved | None:
    """A bound on a norm, such as ``norm2(w) <= 1`` or ``1 >= norm2(age, bmi)``. None if the text has no norm."""
    if not (call := re.search(rf"\b{CALL}", text)) or any(call[0] in name and name in text for name in features):
        return None
    number = rf"(?P<radius>[+-]?{NUMBER})"
    forms = (rf"{CALL}\s*(?:<=|≤)\s*{number}", rf"{number}\s*(?:>=|≥)\s*{CALL}")
    if not (parts := next(filter(None, (re.fullmatch(form, text.strip()) for form in forms)), None)):
        raise InputError(
            f"the constraint {text!r} must be one norm, <= and one number, like '{call['norm']}(w) <= 1'. "
            "A lower bound on a norm is not convex"
        )
    if not 1 / LARGEST < (radius := float(parts["radius"])) < LARGEST:
        raise InputError(f"the constraint {text!r} needs a positive, finite radius: to fix weights, write 'w = 0'")
    tokens = list(_tokens(parts["names"], (*features, EVERY_WEIGHT), text))
    columns = [int(value) for kind, value in tokens if kind == "f"]
    if not re.fullmatch("f(,f)*", "".join(kind for kind, _ in tokens)) or len(set(columns)) < len(columns):
        raise InputError(f"the constraint {text!r} must take the norm of w, or of different features between commas")
    names = ", ".join((*features, EVERY_WEIGHT)[j] for j in columns)
    if len(features) in columns and len(columns) > 1:
        raise InputError(f"the constraint {text!r} lists w beside a feature, and w is all of them: leave one out")
    chosen = np.arange(len(features)) if len(features) in columns else np.array(columns)
    return NORMS[parts["norm"]](f"{parts['norm']}({names}) <= {radius:.15g}", chosen, radius, len(features))


def parse_constraint(text: str, features: Sequence[str]) -> tuple[Array, Array, Array]:
    """The coefficients and the two bounds of a row per relation, so of two for ``0 <= age <= 1``.

    A name that looks like a number must be quoted.
    """
    sides: list[list[Token]] = [[]]
    relations = []
    for kind, value in _tokens(text, features, text):
        if kind in RELATIONS:
            relations.append(RELATIONS[kind])
            sides.append([])
        else:
            sides[-1].append((kind, value))
    if not relations or not all(SIDE.fullmatch("".join(kind for kind, _ in side)) for side in sides):
        raise InputError(f"the constraint {text!r} is not a linear relation: write it like '2*age - bmi >= 0'")
    constraints = []
    for (left, right), (low, high) in zip(
        pairwise(_sum(side, len(features)) for side in sides), relations, strict=True
    ):
        # The sums are exact, so "x + 0.1 <= 0.3" says what "x <= 0.2" does.
        row = (left - right)[:-1].astype(float)
        constant = float((right - left)[-1])
        if not row.any():
            raise InputError(f"the constraint {text!r} puts no limit on any feature's weight: name one")
        if not left[:-1].any():  # "0 <= age" reads back as "age >= 0".
            row = -row
            constant = -constant
            low, high = -high, -low
        constraints.append((row, constant + low + 0.0, constant + high + 0.0))
    rows, lower, upper = map(np.array, zip(*constraints, strict=True))
    return rows, lower, upper


def _tokens(part: str, features: Sequence[str], text: str) -> Iterator[Token]:
    """The longest name wins, so names may hold spaces, minus signs and equals signs."""
    present = sorted((name for name in features if name and name in text), key=len, reverse=True)
    bare = "|".join(re.escape(name) for name in present if not re.fullmatch(NUMBER, name)) or "(?!)"
    quoted = "|".join(map(re.escape, present)) or "(?!)"
    name = rf"""(?P<mark>["'`])(?P<quoted>{quoted})(?P=mark)|(?P<bare>{bare})(?!\w)"""
    pattern = rf"\s*(?:{name}|(?P<number>{NUMBER})|(?P<sign>[<>=]=|[-+*=≤≥,]))"
    rest = part.strip()
    while rest:
        if not (found := re.match(pattern, rest)):
            raise InputError(
                f"the constraint {text!r}: cannot read {rest.strip()!r}, which starts with no feature's exact name. "
                f"Use numbers, + - *, <= >= = and the names {listed(dict.fromkeys(features), 30)}"
            )
        name = found["quoted"] or found["bare"]
        rest = rest[found.end() :]
        yield (
            ("f", features.index(name))
            if name
            else ("n", _number(found["number"], text))
            if found["number"]
            else (found["sign"], 0)
        )


def _number(digits: str, text: str) -> Fraction:
    if not float(digits) < LARGEST:
        raise InputError(f"the constraint {text!r} holds {digits}, which is too large: use numbers below {LARGEST:g}")
    return as_fraction(float(digits))


def _sum(side: list[Token], d: int) -> Array:
    """A side's coefficient of each feature, then its constant."""
    total = np.zeros(d + 1, object)
    factor = Fraction(side[0][0] not in "+-")
    column = d
    for kind, value in [*side, ("+", 0)]:
        if kind in "+-":
            total[column] += factor
            factor = Fraction(-1 if kind == "-" else 1)
            column = d
        elif kind == "n":
            factor *= value
        elif kind == "f":
            column = int(value)
    return total
