"""The slips that people make in a training loop, each as a change to the stated rule and a sentence."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from convexclf.analysis.verify.steps import rules
from convexclf.analysis.verify.steps.rules import Rule, is_mean
from convexclf.analysis.verify.steps.updates import Updates
from convexclf.problems.losses import MULTICLASS_LOSSES, SVM_LOSSES
from convexclf.problems.problem import Problem

Change = Callable[[Rule], Rule]


@dataclass(frozen=True)
class Slip:
    name: str
    sentence: str
    change: Change
    also_says: str | None = None
    """Another slip that the sentence mentions, since some runs cannot tell the two apart."""


@dataclass(frozen=True)
class Number:
    """A number of the rule that may be any other, and is fitted."""

    name: str
    sentence: str
    """With a place for the number."""
    change: Callable[[float], Change]
    stated: float = 1.0


def times(loss: float = 1.0, penalty: float = 1.0, *, loss_power: int = 0, penalty_power: int = 0) -> Change:
    return lambda rule: replace(
        rule,
        on_loss=loss * rule.on_loss,
        on_penalty=penalty * rule.on_penalty,
        loss_power=loss_power + rule.loss_power,
        penalty_power=penalty_power + rule.penalty_power,
    )


def setting(**fields: Any) -> Change:
    return lambda rule: replace(rule, **fields)


def computing(**fields: Any) -> Change:
    return lambda rule: replace(rule, gradient=replace(rule.gradient, **fields))


def slips_for(updates: Updates) -> list[Slip]:
    """Those that a loop on this problem can have. Slips that share a name are forms of one mistake."""
    problem = updates.problem
    uphill = "The update has the wrong sign: it adds the gradient, and should subtract it."
    slips = [Slip("wrong_sign", uphill, times(-1, -1))]
    slips += [*_of_averaging(updates), *_of_b(problem), *_of_rows(problem)]
    if problem.is_penalised:
        slips += _of_penalty(updates)
    kept = "The gradients are never zeroed, or not before every update, so each adds to the earlier ones."
    per_epoch = problem.rows.n / updates.sizes.max()
    periods = {0, math.floor(per_epoch), math.ceil(per_epoch), 2} - {1}
    return slips + [
        Slip("not_zeroed", kept, setting(carry=1.0, zeroed_every=period, carries_penalty=is_whole))
        for period in sorted(periods)
        for is_whole in (True, False)
    ]


def _of_penalty(updates: Updates) -> Iterator[Slip]:
    of_losses = (
        "The losses' gradient has the wrong sign, though the penalty's is right: check it, and the labels' sign."
    )
    yield Slip("wrong_sign", of_losses, times(-1, 1), also_says="swapped_labels")
    yield Slip("wrong_sign", "The penalty's gradient has the wrong sign, so it makes the weights grow.", times(1, -1))
    is_l2 = not updates.problem.penalty_function.has_l1
    lost = "The penalty's gradient has lost a factor of 2" + (": that of λ‖w‖² is 2λw." if is_l2 else ".")
    extra = "The penalty's gradient is too large by a factor of 2" + (": that of ½‖w‖² is w." if is_l2 else ".")
    yield Slip("factor_of_2", lost, times(1, 0.5))
    yield Slip("factor_of_2", extra, times(1, 2))
    yield Slip("no_penalty", "The penalty is missing from the gradient.", times(1, 0))
    n = updates.problem.rows.n
    per_row = "The penalty is applied once per row, and should be applied once per update."
    yield Slip("penalty_per_row", per_row, times(penalty_power=1))
    yield Slip("penalty_per_row", f"The penalty is applied once per row of all {n:,}, in every update.", times(1, n))
    scaled = "The penalty is scaled by the batch: it is {}, and should be left whole."
    yield Slip("penalty_scaled", scaled.format("divided by the number of rows in the batch"), times(penalty_power=-1))
    yield Slip(
        "penalty_scaled", scaled.format("multiplied by the batch's share of the rows"), times(1, 1 / n, penalty_power=1)
    )
    yield Slip("penalty_scaled", scaled.format(f"divided by the number of all rows, {n:,}"), times(1, 1 / n))


def _of_averaging(updates: Updates) -> Iterator[Slip]:
    problem = updates.problem
    n = problem.rows.n
    is_by_batch = updates.batches is not None and updates.sizes.max() > 1
    if is_mean(problem):
        summed = "The gradient is the sum over the rows, where the objective has their mean"
        yield Slip("sum_for_mean", f"{summed}.", times(loss_power=1))
        if problem.is_penalised:
            too_long = f"{summed}, and the penalty is applied once per row. That makes every step too long."
            yield Slip("sum_for_mean", too_long, times(loss_power=1, penalty_power=1))
        by_n = f"The batch's sum is divided by all {n:,} rows, where its mean divides by its own size."
        yield Slip("batch_over_n", by_n, times(1 / n, loss_power=1))
    elif problem.is_penalised and updates.batches is not None and not is_by_batch:
        per_row = (
            "The whole penalty is applied once per row, beside only that row's loss. So the gradient is that of the "
            "mean over the rows, where the objective has their sum."
        )
        yield Slip("penalty_per_row", per_row, times(1 / n))
    else:
        averaged = "The gradient is the mean over the rows, where the objective has their sum."
        yield Slip("mean_for_sum", averaged, times(1 / n))
        if problem.is_penalised and is_by_batch:
            per_batch = (
                "The whole penalty is applied once per batch, beside only that batch's sum: scale the sum by n/|B|."
            )
            yield Slip("penalty_per_row", per_batch, times(1 / n, loss_power=1))
    if not problem.is_binary:
        over_classes = "The mean is taken over the classes as well as the rows."
        yield Slip("mean_over_classes", over_classes, times(1 / problem.scores_per_row))
    if np.ptp(updates.sizes):
        full = int(updates.sizes.max())
        short = f"The last, short batch is divided by the full batch size, {full}, and not by its own."
        yield Slip("short_batch", short, times(1 / full, loss_power=1))
        yield Slip("short_batch", short, times(1 / full, 1 / full, loss_power=1, penalty_power=1))


def _of_b(problem: Problem) -> Iterator[Slip]:
    if not problem.has_intercept:
        for decay in (0.0, 1.0):
            yield Slip("b_updated", "b is updated, but the problem has no intercept.", setting(on_b=1.0, b_decay=decay))
        return
    if problem.has_penalised_intercept:
        yield Slip("b_not_decayed", "b is not decayed, though the problem penalises it.", setting(b_decay=0.0))
    else:
        yield Slip(
            "b_decayed", "b is decayed with the weights, though the problem leaves it free.", setting(b_decay=1.0)
        )
    yield Slip("b_frozen", "b is frozen: it is never updated.", setting(on_b=0.0, b_decay=0.0))
    minus = computing(b_in_scores=-1)
    yield Slip("b_sign", "b is updated with the wrong sign.", setting(on_b=-1.0))
    negated = "b has the other sign: the loop scores w·x − b. That needs no change, so give −b as the intercept."
    yield Slip("b_sign", negated, lambda rule: replace(minus(rule), on_b=-1.0))
    yield Slip("b_sign", "b has the other sign in the scores, w·x − b, but is updated as if it were added.", minus)
    order = "{} is updated from the new {}: compute both gradients before changing either."
    yield Slip("b_from_new_w", order.format("b", "w"), computing(is_b_from_new_w=True))
    yield Slip("w_from_new_b", order.format("w", "b"), computing(is_w_from_new_b=True))


def _of_rows(problem: Problem) -> Iterator[Slip]:
    loss = problem.loss_function
    if problem.data.targets is not None:
        return
    if loss.has_slack:
        at_zero = "The hinge's test is at 0 where it should be at 1, so only misclassified rows count."
        yield Slip("hinge_at_zero", at_zero, computing(slopes=rules.hinge_at_zero))
        no_test = "The hinge's test is missing, so the rows beyond the margin count too."
        yield Slip("no_hinge_test", no_test, computing(slopes=rules.without_test))
    for other in [*SVM_LOSSES, "logistic"] if problem.is_binary else [*MULTICLASS_LOSSES, "cross_entropy"]:
        if other != problem.loss:
            words = f"The gradient is that of another loss, {other.replace('_', ' ')}."
            yield Slip(f"{other}_loss", words, computing(loss=other))
    if not problem.is_binary:
        return
    zero_one = "The labels are 0/1 in a formula that needs ±1, so the negative class adds nothing."
    yield Slip("zero_one_labels", zero_one, computing(slopes=rules.zero_one_labels))
    swapped = f"The labels are swapped: the problem has the {problem.orientation}."
    yield Slip("swapped_labels", swapped, computing(slopes=rules.swapped_labels))
    if loss.is_likelihood:
        signed = "The labels are ±1 in a formula, sigmoid(z) − y, that needs 0/1."
        flat = "The sigmoid saturates in float32, so badly wrong rows add nothing: compute the loss from the scores."
        yield Slip("saturated", flat, computing(slopes=rules.saturated))
        yield Slip("signed_labels", signed, computing(slopes=rules.signed_labels))
    if loss.is_piecewise_linear:
        backwards = "The hinge's test is reversed, so the rows outside the margin count."
        yield Slip("hinge_reversed", backwards, computing(slopes=rules.hinge_reversed))


def numbers_for(problem: Problem) -> list[Number]:
    numbers = [
        Number("step", "Every step is {:.4g} times as long as the one given.", lambda k: times(k, k)),
        Number(
            "momentum",
            "Each update keeps {:.4g} of the one before: give that as momentum.",
            lambda k: setting(carry=k),
            0,
        ),
    ]
    if problem.is_penalised:
        numbers += [
            Number("penalty_weight", "The penalty's weight is {:.4g} times the stated one.", lambda k: times(1, k)),
            Number("loss_weight", "The losses' weight is {:.4g} times the stated one.", lambda k: times(k, 1)),
        ]
    else:
        decay = "The weights are decayed by {:.4g}·w, though the problem has no penalty."
        numbers.append(Number("decay", decay, lambda k: setting(on_penalty=k / problem.scale), 0))
    if problem.has_intercept:
        decayed = "b is decayed by {:.4g} times as much as the weights."
        numbers += [
            Number("b_step", "The losses' gradient in b is multiplied by {:.4g}.", lambda k: setting(on_b=k)),
            Number("b_decay", decayed, lambda k: setting(b_decay=k), float(problem.has_penalised_intercept)),
        ]
    return numbers
