"""How to call a gradient function that is written as homework is, such as ``loss(W, X, y, reg) -> (loss, dW)``.

Its parameters are known by their names, or else by their order. How it lays out the weights, the rows and the labels is
found by trying each way, and the one in which it comes nearest to the gradient is kept.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from convexclf.data.foreign import on_host
from convexclf.errors import InputError, listed
from convexclf.problems.problem import Problem
from convexclf.rows import Array, matrices

ROLES = {
    "w": r"w|weights?|theta|beta|params?|coefs?|coef_",
    "b": r"b|bias|intercept|w0|b0",
    "X": r"x|xs|x_\w+|data|features|inputs|a",
    "y": r"y|ys|y_\w+|t|labels?|targets?",
    "reg": r"reg\w*|_?lam\w*|lmb\w*|l|l2\w*|alpha|c|weight_decay",
}
IN_ORDER = ("w", "X", "y", "reg")


@dataclass(frozen=True, eq=False)
class Homework:
    """The function, as one of w and b that returns the gradient in θ."""

    function: Callable[..., Any]
    roles: dict[str, str]
    """Each parameter's, by its name."""
    fixed: dict[str, Any]
    """The rows, the labels and the strength, by role."""
    b_at: int | None
    """Where b stands among the weights, with a column of ones to match."""
    is_transposed: bool
    """Whether the weights have a column for each class, or are one column."""
    words: str

    def __call__(self, w: Array, b: Any) -> Array:
        W = np.array(w) if self.b_at is None else np.insert(w, self.b_at, b, axis=-1)
        W = np.atleast_2d(W).T.copy() if self.is_transposed else W
        values = {role: value.copy() if hasattr(value, "copy") else value for role, value in self.fixed.items()}
        values |= {"w": W, "b": b}
        given = inspect.signature(self.function).bind_partial()
        given.arguments.update({name: values[role] for name, role in self.roles.items()})
        parts = list(_arrays(self.function(*given.args, **given.kwargs)))

        if not (places := [k for k, part in enumerate(parts) if part.size == W.size]):
            raise InputError(f"nothing that it returns has the weights' shape, {W.shape}")
        place = max(places, key=lambda k: parts[k].ndim)
        dW = parts[place].reshape(W.shape)
        dW = dW.T.reshape(*np.shape(w)[:-1], -1) if self.is_transposed else dW
        if self.b_at is not None:
            return np.concatenate([np.delete(dW, self.b_at, axis=-1), dW[..., [self.b_at]]], axis=-1)
        db: Any = np.zeros(np.shape(b))
        if "b" in self.roles.values():  # A loss comes first or last, so what is next to dW is db.
            db = next(part for part in (*parts[place + 1 :], *parts[:place][::-1]) if part.size == np.size(b))
        return np.concatenate([dW, db.reshape(*np.shape(w)[:-1], 1)], axis=-1)


def _arrays(returned: Any) -> Iterator[Array]:
    parts = returned.values() if isinstance(returned, Mapping) else returned
    if isinstance(returned, tuple | Mapping):
        yield from (array for part in parts for array in _arrays(part))
    else:
        yield np.asarray(on_host(returned), float)


def as_homework(problem: Problem, function: Callable[..., Any], points: Array) -> Homework | None:
    """None for a function of w and b alone."""
    if (roles := _roles(function)) is None:
        return None
    true = np.array([problem.join(*problem.gradient(*problem.split(theta))) for theta in points]).ravel()
    misses = {}
    errors = []
    for form in _forms(problem, function, roles):
        try:
            given = np.array([form(*problem.split(theta)) for theta in points])
        except Exception as error:
            errors.append(error)
            continue
        given[..., -1] *= problem.has_intercept
        cosine = given.ravel() @ true / np.linalg.norm(given) / np.linalg.norm(true)
        misses[form] = round(float(np.nan_to_num(1 - abs(cosine), nan=2.0)), 14)
    if not misses:
        raise InputError(f"the gradient function failed in every layout, first with {errors[0]!r}")
    return min(misses, key=misses.__getitem__)


def _roles(function: Callable[..., Any]) -> dict[str, str] | None:
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return None
    parameters = [
        each for each in signature.parameters.values() if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    needed = [each.name for each in parameters if each.default is each.empty]
    if len(needed) < 3:
        return None
    roles: dict[str, str] = {}
    for name in (each.name for each in parameters):
        role = next((role for role, pattern in ROLES.items() if re.fullmatch(pattern, name.lower())), None)
        if role is not None and role not in roles.values() and not _is_set_by_its_owner(function, name):
            roles[name] = role
    unknown = [name for name in needed if name not in roles]
    roles |= dict(zip(unknown, (role for role in IN_ORDER if role not in roles.values()), strict=False))
    if missing := [name for name in needed if name not in roles]:
        raise InputError(f"cannot tell what to give as {listed(missing)}: set that with functools.partial")
    return roles


def _is_set_by_its_owner(function: Callable[..., Any], name: str) -> bool:
    return name in getattr(function, "keywords", ())


def _forms(problem: Problem, function: Callable[..., Any], roles: dict[str, str]) -> Iterator[Homework]:
    """The commonest first."""
    X = np.array(matrices.dense(problem.X), float)
    codes = problem.data.codes.astype(int)
    labels = {"numbers from 0": codes, "one-hot": np.eye(len(problem.classes))[codes]}
    if problem.is_binary:
        labels = {
            "0 and 1": codes,
            "±1": 2 * codes - 1,
            "a column of 0 and 1": codes[:, None],
            "a column of ±1": 2 * codes[:, None] - 1,
        }
    holds_b = problem.has_intercept and "b" not in roles.values()
    places = {"a last column of ones": problem.rows.d, "a first column of ones": 0} if holds_b else {"": None}
    name = next((name for name, role in roles.items() if role == "reg"), None)
    strength = {} if name is None else {"reg": _strength(problem, name)}
    orientations = (False, True) if problem.is_binary else (True, False)
    for by_columns, (ones, b_at), (coding, y), is_transposed in product(
        (False, True), places.items(), labels.items(), orientations
    ):
        rows = X if b_at is None else np.insert(X, b_at, 1.0, axis=1)
        fixed = {"X": rows.T, "y": y.T} if by_columns else {"X": rows, "y": y}
        notes = [f"labels that are {coding}", ones, "a column for each row of X" * by_columns]
        notes += [f"weights with a {'column' if is_transposed else 'row'} for each class" * (not problem.is_binary)]
        notes += [f"{name} = {value:g}" for value in strength.values()]
        yield Homework(function, roles, fixed | strength, b_at, is_transposed, ", ".join(filter(None, notes)))


def _strength(problem: Problem, name: str) -> float:
    if problem.convention is not None:
        return problem.convention.value
    if name == "C" or not problem.is_penalised:
        return problem.C or 0.0
    raise InputError(
        f"the function takes {name}, and the problem has only a C",
        advice=f'state it with C=Convention("lambda", value) or the like, or set {name} with functools.partial',
    )
