"""Every way in which a program's variables could be w and b, or the multipliers α, as far as their shapes tell."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import permutations, product
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from convexclf.analysis.verify.program.copied import Copied
from convexclf.errors import InputError, listed
from convexclf.problems.base import BaseProblem
from convexclf.problems.problem import Problem


class Reading(NamedTuple):
    point: Any
    """An expression for θ in the problem's shape, or for α."""
    words: str
    is_dual: bool = False
    has_b: bool = True


def readings(problem: BaseProblem, program: Copied) -> list[Reading]:
    """The usual ones first."""
    every = list(_primal(problem, program)) if isinstance(problem, Problem) else []
    every += _dual(problem, program) if program.w is None else []
    if not every:
        among = program.variables if program.w is None else [program.w]
        shapes = listed(f"{each.name()} of shape {each.shape}" for each in among)
        size = problem.rows.d * problem.scores_per_row
        raise InputError(
            f"w cannot be found in the program, which has {shapes or 'no variable'}",
            advice=f"w has {size:,} entries, and α has one for each of the {problem.rows.n:,} rows. "
            "Give w= and b= if they are expressions",
        )
    return every


def _primal(problem: Problem, program: Copied) -> Iterator[Reading]:
    classes = problem.scores_per_row
    d = problem.rows.d

    def shaped(theta: Any) -> Any:
        return theta[0] if problem.is_binary else theta

    for w in [*program.variables, *_differences(program, classes * d)] if program.w is None else [program.w]:
        others = [each for each in program.variables if each is not w and each.size == classes]
        intercepts = others if program.b is None else [program.b]
        if program.b is not None and program.b.size != classes:
            raise InputError(f"b has shape {program.b.shape}, and the problem's has {classes}")
        for W in _as_table(w, classes, d):
            for b, sign in product(intercepts, (1, -1)):
                theta = cp.hstack([W, sign * cp.reshape(b, (classes, 1), order="C")])
                yield Reading(shaped(theta), f"w is {w.name()} and b is {'−' * (sign < 0)}{b.name()}")
            if program.b is None and not (intercepts and problem.has_intercept):
                yield Reading(shaped(cp.hstack([W, np.zeros((classes, 1))])), f"w is {w.name()}", has_b=False)
        for W in _as_table(w, classes, d + 1) if program.b is None else ():
            yield Reading(shaped(W), f"{w.name()} is w and then b")
            yield Reading(shaped(cp.hstack([W[:, 1:], W[:, :1]])), f"{w.name()} is b and then w")


def _differences(program: Copied, size: int) -> list[Any]:
    """A linear program splits w into two parts that are not negative."""
    parts = [each for each in program.variables if each.size == size]
    return [first - second for first, second in permutations(parts, 2) if first.shape == second.shape]


def _dual(problem: BaseProblem, program: Copied) -> Iterator[Reading]:
    n = problem.rows.n
    classes = problem.scores_per_row
    used = np.flatnonzero(problem.sample_weight)
    for variable, rows in product(program.variables, [np.arange(n)] + [used] * (len(used) < n)):
        name = variable.name()
        on_all_rows = sparse.eye_array(n, format="csc")[:, rows]
        for table in _as_table(variable, len(rows), classes):
            alpha = on_all_rows @ (table[:, 0] if problem.is_binary else table)
            yield Reading(alpha, f"α is {name}", is_dual=True)
            if problem.is_binary:
                yield Reading(cp.multiply(alpha, problem.signs), f"αᵢyᵢ is {name}", is_dual=True)
        for table in () if problem.is_binary else _as_table(variable, len(rows), classes - 1):
            rivals = np.flatnonzero(problem.data.codes[rows, None] != np.arange(classes))
            spread = sparse.eye_array(len(rows) * classes, format="csc")[:, rivals] @ cp.vec(table, order="C")
            alpha = on_all_rows @ cp.reshape(spread, (len(rows), classes), order="C")
            yield Reading(alpha, f"α is {name}, by rival", is_dual=True)


def _as_table(variable: Any, lines: int, columns: int) -> Iterator[Any]:
    """A vector is read line by line, and a matrix as it is or transposed."""
    if variable.size != lines * columns:
        return
    if variable.ndim < 2 or variable.shape == (lines, columns) or 1 in variable.shape:
        yield cp.reshape(variable, (lines, columns), order="C")
    if variable.shape == (columns, lines) and 1 not in variable.shape:
        yield variable.T
