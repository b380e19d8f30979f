"""A `Solution` from what the gate has passed."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.certify.gap import Certificate
from convexclf.certify.gate import Gate
from convexclf.certify.rank import INVOLVED
from convexclf.problems.candidate import Candidate
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solutions.face import kinks_at
from convexclf.solutions.inference import errors_on_face, standard_errors
from convexclf.solutions.solution import Solution
from convexclf.solutions.uniqueness import open_directions


def solution_of(
    problem: Problem, gate: Gate, candidate: Candidate, certificate: Certificate, b_interval: Any, method: str
) -> Solution:
    errors = flat = freedom = None
    collinear = np.zeros(0, int)
    gate = _without_idle_balls(gate, candidate, certificate)
    if (free := gate.free_part) is not None:
        directions = open_directions(problem, free, candidate)
        collinear = free.columns[np.linalg.norm(directions[: len(free.columns)], axis=1) > INVOLVED]
        flat = free.flat_directions(directions) if len(collinear) else None
    if not problem.is_penalised and problem.adversary is None:  # A robust loss is the likelihood of no model.
        errors, freedom = _inference(gate, candidate, certificate.margins)
    return Solution(
        w=candidate.w,
        b=candidate.b,
        classes=problem.classes,
        names=problem.data.names,
        is_likelihood=problem.loss_function.is_likelihood,
        encoding=problem.data.encoding,
        has_offset=problem.data.offset is not None,
        problem=problem,
        objective=certificate.objective,
        gap=certificate.gap,
        w_error=certificate.w_error,
        b_interval=b_interval,
        alpha=certificate.alpha,
        margins=problem.loss_function.lead(certificate.margins),
        method=method,
        standard_errors=errors,
        collinear=tuple(problem.data.features[j] for j in collinear),
        flat_directions=flat,
        degrees_of_freedom=freedom,
        multipliers=candidate.prices,
        normals=dict(candidate.normals),
        attack=candidate.attack,
    )


def _inference(gate: Gate, candidate: Candidate, margins: Array) -> tuple[Array, int]:
    """An MLE's standard errors and degrees of freedom."""
    problem = gate.problem
    w = candidate.w
    if (given := problem.constraints) is not None:
        tangents = given.at(w).matrix[np.flatnonzero(given.is_active(w, candidate.b))]
        return errors_on_face(
            problem, sparse.vstack([tangents, *kinks_at(problem, w, candidate.b)], format="csr"), margins
        )
    assert gate.free_part is not None
    errors = np.where(gate.free_part.identified.is_unidentified, np.nan, standard_errors(gate, margins))
    return errors, gate.identified.width * (len(problem.classes) - 1)


def _without_idle_balls(gate: Gate, candidate: Candidate, certificate: Certificate) -> Gate:
    """A ball bounds its weights, but only one that binds settles those of collinear columns."""
    if (given := gate.problem.constraints) is None or not given.balls:
        return gate
    is_active = given.is_active(candidate.w, candidate.b)
    binding = replace(given, balls=tuple(ball for ball in given.balls if is_active[ball.row]))
    relaxed = Gate(gate.problem.with_parts(constraints=binding))
    return gate if len(relaxed.unresolved_columns(certificate)) else relaxed
