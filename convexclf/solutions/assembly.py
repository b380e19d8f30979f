"""A `Solution` from what the gate has passed."""

from dataclasses import replace
from typing import Any

import numpy as np

from convexclf.certify.gap import Certificate
from convexclf.certify.gate import Gate
from convexclf.certify.rank import INVOLVED
from convexclf.problems.candidate import Candidate
from convexclf.problems.problem import Problem
from convexclf.solutions.inference import standard_errors
from convexclf.solutions.solution import Solution
from convexclf.solutions.uniqueness import open_directions


def solution_of(
    problem: Problem, gate: Gate, candidate: Candidate, certificate: Certificate, b_interval: Any, method: str
) -> Solution:
    errors = flat = None
    collinear = np.zeros(0, int)
    gate = _without_idle_curves(gate, candidate, certificate)
    if (free := gate.free_part) is not None:
        directions = open_directions(problem, free, candidate)
        collinear = free.columns[np.linalg.norm(directions[: len(free.columns)], axis=1) > INVOLVED]
        flat = free.flat_directions(directions) if len(collinear) else None
        if not problem.is_penalised and problem.constraints is None:
            errors = np.where(free.identified.is_unidentified, np.nan, standard_errors(gate, certificate.margins))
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
        degrees_of_freedom=None if errors is None else gate.identified.width * (len(problem.classes) - 1),
        multipliers=candidate.prices,
    )


def _without_idle_curves(gate: Gate, candidate: Candidate, certificate: Certificate) -> Gate:
    """A curved constraint bounds its weights, but only one that binds settles those of collinear columns."""
    if (given := gate.problem.constraints) is None or not given.curved:
        return gate
    is_active = given.is_active(candidate.w, candidate.b)
    binding = replace(given, curved=tuple(term for term in given.curved if is_active[term.row]))
    relaxed = Gate(gate.problem.with_parts(constraints=binding))
    return gate if len(relaxed.unresolved_columns(certificate)) else relaxed
