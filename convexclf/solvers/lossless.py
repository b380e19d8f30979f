"""If an SVM's unpenalised weights separate the rows by themselves, its optimum is zero."""

from __future__ import annotations

import numpy as np

from convexclf.problems.candidate import Candidate
from convexclf.problems.canonical import Canonical

CLEAR = 1e-9  # How far beyond the margin the rows are put, so that rounding cannot bring one back.


def lossless(problem: Canonical, guess: Candidate) -> Candidate | None:
    """The guess's unpenalised weights, lengthened until no row has slack. None if they cannot be."""
    is_free = problem.penalty_function.is_free
    if not (problem.loss_function.has_slack and is_free[:-1].any()):
        return None
    w, b = problem.split(problem.join(guess.w, guess.b) * is_free + 0.0)
    margins = problem.margins(w, b)
    if not (least := problem.least_margin(margins)) > CLEAR:
        return None
    w, b = (part * max(1.0, (1 + CLEAR) / least) for part in (w, b))
    if any(term.value(w, b, precise=False).error for term in problem.terms.others):
        return None
    prices = None if problem.constraints is None else np.zeros(len(problem.constraints.targets))
    return Candidate(w, b, np.zeros(margins.shape), prices)
