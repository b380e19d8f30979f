"""What a loop may compute in an update. A `Rule` is the stated gradient with a few choices and numbers left free."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import special

from convexclf.analysis.verify.steps.updates import Updates
from convexclf.descent.optimisers import Momentum, Optimiser, Step
from convexclf.problems.losses import loss_named
from convexclf.problems.losses.base import Loss
from convexclf.problems.problem import Problem
from convexclf.rows import Array

SAME = 1e-6  # A fitted number this near the stated one is that, rounded to float32.
COARSE = 2.0**-7  # One this near may be that, rounded to bfloat16.
OWN_SUMS = ("incremental", "equal")

Slopes = Callable[[Loss, Array, Array], Array]
"""From the rows' loss, labels ±1 and scores to minus the derivative in each score."""


def stated_slopes(loss: Loss, y: Array, scores: Array) -> Array:
    return loss.dual_weight(scores) if scores.ndim == 2 else np.asarray(y * loss.dual_weight(y * scores))


def zero_one_labels(loss: Loss, y: Array, scores: Array) -> Array:
    return stated_slopes(loss, (y + 1) / 2, scores)


def signed_labels(loss: Loss, y: Array, scores: Array) -> Array:
    return np.asarray(y - special.expit(scores))


def saturated(loss: Loss, y: Array, scores: Array) -> Array:
    """The chain rule through a float32 sigmoid and then a logarithm, with PyTorch's floor under the divisor."""
    p = special.expit(scores.astype(np.float32)).astype(float)
    return np.asarray(stated_slopes(loss, y, scores) * np.minimum(p * (1 - p) / 1e-12, 1))


def swapped_labels(loss: Loss, y: Array, scores: Array) -> Array:
    return stated_slopes(loss, -y, scores)


def hinge_at_zero(loss: Loss, y: Array, scores: Array) -> Array:
    """Adding 1 to every margin moves the kink to 0."""
    if scores.ndim == 2:
        return loss.dual_weight(scores + (loss.improving_signs(scores) > 0))
    return np.asarray(y * loss.dual_weight(y * scores + 1))


def without_test(loss: Loss, y: Array, scores: Array) -> Array:
    """Rows beyond the margin count too."""
    if scores.ndim == 2:
        return loss.dual_weight(
            scores - (np.ptp(scores, axis=1, keepdims=True) + 1) * (loss.improving_signs(scores) > 0)
        )
    if loss.is_piecewise_linear:
        return np.asarray(y * loss.max_slope)
    return np.asarray(y * (loss.dual_weight(y * scores) - loss.dual_weight(2 - y * scores)))


def hinge_reversed(loss: Loss, y: Array, scores: Array) -> Array:
    return np.asarray(y * (1 - loss.dual_weight(y * scores)))


@dataclass(frozen=True)
class Gradient:
    """How the rows' gradients are computed."""

    slopes: Slopes = stated_slopes
    loss: str | None = None
    """The name of another loss than the problem's."""
    b_in_scores: int = 1
    is_b_from_new_w: bool = False
    is_w_from_new_b: bool = False

    def loss_of(self, problem: Problem) -> Loss:
        return problem.loss_function if self.loss is None else loss_named(self.loss).of(problem.data.codes)


@dataclass(frozen=True)
class Rule:
    """The losses' part is multiplied by on_loss·|B|^loss_power for a batch B, and the penalty's likewise."""

    gradient: Gradient = Gradient()
    on_loss: float = 1.0
    loss_power: int = 0
    on_penalty: float = 1.0
    """For an MLE, this multiplies ½‖w‖²."""
    penalty_power: int = 0
    on_b: float = 1.0
    """A further factor on the losses' gradient in b."""
    b_decay: float = 0.0
    """The penalty on b, beside that on a weight."""
    carry: float = 0.0
    """The share of the last gradient that is kept."""
    carries_penalty: bool = True
    zeroed_every: int = 0
    """After how many updates nothing is kept, if ever."""
    has_own_steps: bool = False
    """Whether each update's step is fitted, in place of the one that was given."""

    @classmethod
    def stated(cls, problem: Problem) -> Rule:
        return cls(
            on_penalty=float(problem.is_penalised),
            on_b=float(problem.has_intercept),
            b_decay=float(problem.has_penalised_intercept),
        )

    def factors(self, sizes: Array) -> Array:
        """All its numbers, as they act on batches of these sizes."""
        of_losses = self.on_loss * sizes**self.loss_power
        of_penalty = self.on_penalty * sizes**self.penalty_power
        return np.concatenate([of_losses, of_penalty, self.on_b * of_losses, self.b_decay * of_penalty, [self.carry]])

    def has_same_minimiser(self, problem: Problem, sizes: Array) -> bool:
        """Whether this is the stated gradient under another step, momentum or sign of b, to a coarse precision."""
        stated = Rule.stated(problem)
        on_b = self.on_b * self.gradient.b_in_scores
        on_loss = self.on_loss * sizes**self.loss_power
        on_penalty = self.on_penalty * sizes**self.penalty_power
        ratios = [(on_penalty / on_loss, stated.on_penalty)]
        if problem.is_penalised:
            ratios.append((np.asarray(self.b_decay), stated.b_decay * on_b))
        is_in_proportion = all(np.allclose(own, wanted, rtol=COARSE, atol=0) for own, wanted in ratios)
        is_downhill = self.on_loss > 0 and np.sign(on_b) == stated.on_b and self.carry < 1 - SAME
        return replace(self.gradient, b_in_scores=1) == stated.gradient and is_in_proportion and bool(is_downhill)

    def C(self, problem: Problem, size: int) -> float | None:
        """Our C that batches of this size follow. None if there is no penalty, or the losses are not the problem's."""
        on_loss = self.on_loss * float(size) ** self.loss_power
        on_penalty = self.on_penalty * float(size) ** self.penalty_power
        if self.gradient.slopes is not stated_slopes or on_loss <= 0 or on_penalty <= 0:
            return None
        return (problem.C or 1.0) * on_loss / on_penalty


@dataclass(frozen=True)
class Style:
    """One of the ways to write a correct update."""

    optimiser: Optimiser
    batch: str = "unbiased"
    """"unbiased" is n/|B| times the batch's sum, and each of `row_counts` weighs the rows in that. The others take the
    batch's own sum: "incremental" with |B|/n of the penalty, and "equal" with one of an epoch's equal shares of it."""
    ridge_at: int = 0
    l1_at: int = 0
    """1 if that part of the penalty is taken at the next iterate, as a proximal step takes it."""
    ahead: float = 0.0
    """The momentum, in Nesterov's own form, whose gradient is taken where the momentum alone would lead."""
    shrinks_last: bool = False
    """The losses' step is taken first, and its result is multiplied by 1 − ηλ."""


def correct_styles(updates: Updates) -> list[Style]:
    """Those that differ on this run, the commonest first."""
    problem = updates.problem
    penalty = problem.penalty_function
    batches = ["unbiased"]
    if updates.batches is not None:
        batches += row_counts(problem)
    if updates.batches is not None and not is_mean(problem):
        batches += OWN_SUMS if problem.rows.n % updates.sizes.max() else ["incremental"]
    places = [(0, 0)]
    if penalty.has_l1:
        places.append((0, 1))
    if penalty.ridge.any():
        places.append((1, 1))
    choices = product(places, batches, _forms(updates))
    styles = [Style(optimiser, batch, *at, ahead) for at, batch, (optimiser, ahead) in choices]
    if penalty.ridge.any() and not penalty.has_l1 and updates.optimiser == Optimiser():
        styles += [Style(updates.optimiser, batch, ridge_at=1, shrinks_last=True) for batch in batches]
    return styles


def _forms(updates: Updates) -> list[tuple[Optimiser, float]]:
    """A bare momentum may have its step outside the velocity or inside, and Nesterov's may look ahead."""
    stages = updates.optimiser.stages
    if len(stages) != 2 or not isinstance(momentum := stages[0], Momentum) or isinstance(momentum.decay, tuple):
        return [(updates.optimiser, 0.0)]
    kinds = [(momentum, 0.0), *[(Momentum(momentum.decay), momentum.decay)] * momentum.is_nesterov]
    forms = [(Optimiser((kind, Step())), ahead) for kind, ahead in kinds]
    if updates.steps is None or np.ptp(updates.steps):
        forms += [(Optimiser((Step(), kind)), ahead) for kind, ahead in kinds]
    return forms


def row_counts(problem: Problem) -> dict[str, Array]:
    """What each row may count for in the divisor of a batch's mean, other than 1.

    PyTorch's cross-entropy counts the weight of the row's class. Under label smoothing that is not the row's weight,
    but it is in proportion to the least share that any row gives to that class.
    """
    weights = problem.sample_weight
    counts = {"weighted": weights} if np.ptp(weights) else {}
    if counts and not problem.is_binary and (targets := problem.data.targets) is not None:
        by_class = (weights[:, None] * targets)[weights > 0].min(axis=0)
        if by_class.all():
            counts["by_class"] = by_class[problem.data.codes] * (weights > 0)
    return counts


def is_mean(problem: Problem) -> bool:
    return problem.convention is not None and problem.convention.form.is_mean
