"""Updates that all follow show only those parts of the objective that they depended on.

A part was shown if some update would have come out otherwise without it. So each part has a rival rule, which differs
from the stated one in that part alone, and which the updates must refute.
"""

from collections.abc import Iterator
from dataclasses import replace

from convexclf.analysis.verify.steps import rules
from convexclf.analysis.verify.steps.replay import Replay, in_groups
from convexclf.analysis.verify.steps.rules import Gradient, Rule, Style
from convexclf.analysis.verify.steps.search import ACCUSING
from convexclf.analysis.verify.steps.terms import LossTerms, Precision
from convexclf.problems.problem import Problem

# Why each part may not have been shown.
LOSSES = "the losses' part is lost in their rounding, or is zero: take longer steps, or start elsewhere"
PENALTY = "the penalty is too small beside their rounding to be checked: raise it for this check"
B = "the gradient in b is too small in them to be checked: start from a b that is not optimal"
B_DECAY = "b is too small in them to show whether it is penalised: start from a larger b"
HINGE_TEST = "no margin in them has passed 1, so the hinge's test was never used: give more updates"
INSIDE = "no margin in them lies between 0 and 1, so the hinge's test could be at 0: give more updates"
LOSS = "their margins do not tell this loss from another: start from larger, random weights"
BOUNDS = "no weight in them has reached its bound, so none was clipped: give more updates"

LOOKALIKES = {"modified_huber": "squared_hinge", "crammer_singer": "weston_watkins", "weston_watkins": "crammer_singer"}
"""The loss that each equals until some row is badly wrong, or has two rivals inside its margin."""


def why_unseen(terms: LossTerms, style: Style, precision: Precision) -> str | None:
    """Why the updates did not show some part of the objective, or None if they showed them all."""
    unrefuted = list(_rivals(terms.problem))
    has_reached_a_bound = terms.updates.box is None
    for replay in in_groups(terms, style, precision):
        has_reached_a_bound |= any(side.any() for side in replay.at_bounds)
        unrefuted = [(why, rule) for why, rule in unrefuted if not _is_refuted(rule, replay)]
        if has_reached_a_bound and not unrefuted:
            return None
    return unrefuted[0][0] if unrefuted else BOUNDS


def _is_refuted(rule: Rule, replay: Replay) -> bool:
    """Single precision allows far more than it usually takes, so there it is enough to do clearly worse."""
    misses = replay.misses(rule)
    is_worse = replay.precision is Precision.SINGLE and misses.are_worse_than(replay.of_stated, ACCUSING)
    return is_worse or not misses.are_within_rounding


def _rivals(problem: Problem) -> Iterator[tuple[str, Rule]]:
    stated = Rule.stated(problem)
    if problem.is_penalised:
        yield PENALTY, replace(stated, on_penalty=0.5)
    yield LOSSES, replace(stated, on_loss=0.5)
    if problem.loss_function.has_slack:
        yield HINGE_TEST, replace(stated, gradient=Gradient(rules.without_test))
        yield INSIDE, replace(stated, gradient=Gradient(rules.hinge_at_zero))
    if (lookalike := LOOKALIKES.get(problem.loss)) and problem.scores_per_row != 2:
        yield LOSS, replace(stated, gradient=Gradient(loss=lookalike))
    if problem.has_intercept:
        yield B, replace(stated, on_b=0.5)
    if problem.has_intercept and problem.is_penalised:
        yield B_DECAY, replace(stated, b_decay=1 - stated.b_decay)
