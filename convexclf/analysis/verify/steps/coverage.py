"""Updates that all follow show only those parts of the objective that they depended on.

A part was shown if some update would have come out otherwise without it. So most parts have a rival rule, which differs
from the stated one in that part alone, and which the updates must refute.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from convexclf.analysis.verify.steps import rules
from convexclf.analysis.verify.steps.replay import Replay, in_groups
from convexclf.analysis.verify.steps.rules import Gradient, Rule, Style
from convexclf.analysis.verify.steps.search import ACCUSING
from convexclf.analysis.verify.steps.terms import IN_SINGLE, LossTerms
from convexclf.analysis.verify.steps.updates import Updates
from convexclf.descent.optimisers import Adaptive, Clip

# Why each part may not have been shown.
LOSSES = "the losses' part is lost in their rounding, or is zero: take longer steps, or start elsewhere"
PENALTY = "the penalty is too small beside their rounding to be checked: raise it for this check"
B = "the gradient in b is too small in them to be checked: start from a b that is not optimal"
B_DECAY = "b is too small in them to show whether it is penalised: start from a larger b"
HINGE_TEST = "no margin in them has passed 1, so the hinge's test was never used: give more updates"
INSIDE = "no margin in them lies between 0 and 1, so the hinge's test could be at 0: give more updates"
LOSS = "their margins do not tell this loss from another: start from larger, random weights"
BOUNDS = "no weight in them has reached its bound on one side, so none was clipped there: give more updates"
SIGNS = "their weights never had both signs, so the L1 term was seen on one side only: start from random weights"
ALIKE = "the rows in their batches all have one class, or one weight: give more updates, or shuffle the rows"
FEW_ROWS = "their batches keep returning to the same rows, and leave others out: check how the batches are drawn"

BEYOND_CHANCE = 6  # Standard deviations.

LOOKALIKES = {"modified_huber": "squared_hinge", "crammer_singer": "weston_watkins", "weston_watkins": "crammer_singer"}
"""The loss that each equals until some row is badly wrong, or has two rivals inside its margin."""


def why_unseen(runs: Sequence[LossTerms], style: Style) -> str | None:
    """Why the updates of these runs did not show some part of the objective, or None if they showed them all."""
    unrefuted = list(_rivals(runs[0].updates, style))
    for replay in (replay for terms in runs for replay in in_groups(terms, style)):
        unrefuted = [(why, rule) for why, rule in unrefuted if not _is_refuted(rule, replay)]
        if not unrefuted:
            return _of_weights([terms.updates for terms in runs]) or _of_rows(runs[0].updates)
    return unrefuted[0][0]


def _of_weights(runs: Sequence[Updates]) -> str | None:
    """A bound acts only on a weight that reaches it, and an L1 term is another on each side of zero."""
    problem = runs[0].problem
    low, high = runs[0].box or (np.full(problem.shape, -np.inf), np.full(problem.shape, np.inf))
    for side, bounds in enumerate((low, high)):
        if np.isfinite(bounds).any() and not any(run.at_bounds[side].any() for run in runs):
            return BOUNDS
    has_l1 = problem.penalty_function.l1 > 0
    weights = np.concatenate([part for run in runs for part in (run.starts, run.ends)])
    sides = ((low < 0, weights < 0), (high > 0, weights > 0))
    return SIGNS if any((has_l1 & is_open).any() and not (has_l1 & seen).any() for is_open, seen in sides) else None


def _of_rows(updates: Updates) -> str | None:
    """A few batches need not hold every row, but they must vary as the rows do, and hold as many as chance gives."""
    if updates.batches is None:
        return None
    data = updates.problem.data
    drawn = np.unique(np.concatenate(updates.batches))
    if any(np.ptp(values) and not np.ptp(values[drawn]) for values in (data.codes, data.weights)):
        return ALIKE
    n = np.count_nonzero(data.weights)
    draws = float(updates.sizes.sum())
    undrawn = n * np.exp(-draws / data.rows.n)
    deviation = np.sqrt(min(undrawn, draws**2 / n))
    return FEW_ROWS if n - np.count_nonzero(data.weights[drawn]) > undrawn + BEYOND_CHANCE * (deviation + 0.5) else None


def _is_refuted(rule: Rule, replay: Replay) -> bool:
    """Single precision allows far more than it usually takes, so there it is enough to do clearly worse."""
    misses = replay.misses(rule)
    is_worse = replay.terms.tolerance >= IN_SINGLE and misses.are_worse_than(replay.of_stated, ACCUSING)
    return is_worse or not misses.are_within_rounding


def _rivals(updates: Updates, style: Style) -> Iterator[tuple[str, Rule]]:
    """Where the moves do not show a part's size, they must show its sign."""
    problem = updates.problem
    is_scale_free = updates.steps is None or style.optimiser.stage(Adaptive) or style.optimiser.stage(Clip)
    other = -1.0 if is_scale_free else 0.5
    stated = Rule.stated(problem)
    if problem.is_penalised:
        yield PENALTY, replace(stated, on_penalty=0.5)
    yield LOSSES, replace(stated, on_loss=other)
    if problem.loss_function.has_slack:
        yield HINGE_TEST, replace(stated, gradient=Gradient(rules.without_test))
        yield INSIDE, replace(stated, gradient=Gradient(rules.hinge_at_zero))
    if (lookalike := LOOKALIKES.get(problem.loss)) and problem.scores_per_row != 2:
        yield LOSS, replace(stated, gradient=Gradient(loss=lookalike))
    if problem.has_intercept:
        yield B, replace(stated, on_b=other)
    if problem.has_intercept and problem.is_penalised:
        yield B_DECAY, replace(stated, b_decay=1 - stated.b_decay)
