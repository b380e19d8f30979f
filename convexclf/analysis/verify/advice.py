"""Why a run is not converging, read from how its moves lie against the gradient, and the change that cures it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from convexclf.data.moments import moments, standardize
from convexclf.descent import curvature
from convexclf.problems.problem import Problem
from convexclf.rows import Array

UNEVEN = 10.0  # Columns whose sizes differ by this factor, from each other or from the intercept's 1, slow descent.
OFF_CENTRE = 0.9  # So does a column whose mean is this share of its size.
PROBES = 24  # Moves at which the gradient is taken.
PARALLEL = 0.999  # A cosine from which a move follows the gradient on all the rows.
ONE_STEP = 1 - 1e-10  # From here it is one such step, and not an epoch of short ones.
ALONG = 0.5
STILL_ALONG = 0.9
TIMID = 0.2  # A step below this share of 1/L can be lengthened several times over.
CLEAR = 1e-5  # A move of this share of the weights still shows its direction.
HIGH_FLOOR = 0.3  # A suboptimality at which a step is far too long, and not just in need of decay.
CLOSE_FIT = 0.01  # The share of a move that may be left over, if it is to count as a step along some gradient.
OTHER_PENALTY = 0.2  # A penalty's factor must be this far from 1, and the same to within that in every move.


class Advice(NamedTuple):
    cure: str | None
    words: str
    step: float | None = None
    """A step to use, on the user's objective, where each iterate is one update."""
    may_be_a_bug: bool = False


HOLD_THE_STEP = Advice("decay_slower", "The step has decayed too soon: decay it more slowly, or hold it.")
RUN_LONGER = Advice("run_longer", "Run it for longer.")
FIX_GRADIENT = Advice("fix_gradient", "Correct the gradient, which check_gradient can test.", may_be_a_bug=True)
NEGATE_B = Advice("negate_b", "If the loop scores w·x − b, it needs no change: give −b as the intercept.")
WAIT_AND_SEE = Advice(
    None, "Momentum that overshoots does that and then turns back, and a wrong gradient does not.", may_be_a_bug=True
)
SHUFFLE = Advice(
    "decay",
    "A constant step on batches in a fixed order does that: decay it to zero over the run, and shuffle. If that is "
    "done already, the gradient is another objective's.",
    may_be_a_bug=True,
)


@dataclass(frozen=True, eq=False)
class Moves:
    """Some moves of a run, each beside the gradient where it starts. Steps are in the user's units."""

    problem: Problem
    cosines: Array
    """With minus the gradient."""
    lengths: Array
    """Over the gradient's."""
    has_overshot: bool
    """Whether the first move raised the objective."""

    @classmethod
    def of(cls, problem: Problem, points: Array) -> Moves:
        """A hard margin has no gradient, and neither has a penalty's kink or a bound, so those show nothing."""
        cosines = np.zeros(1)
        lengths = np.full(1, np.nan)
        has_overshot = False
        if not problem.is_hard and not problem.has_kinks_in_w and len(points) > 1:
            places = np.unique(np.linspace(0, len(points) - 2, PROBES).astype(int))
            moves = (points[places] - points[places + 1]).reshape(len(places), -1)
            pairs = (problem.gradient(*problem.split(theta)) for theta in points[places])
            gradients = np.array([problem.join(*pair).ravel() for pair in pairs])
            of_moves = np.linalg.norm(moves, axis=1)
            of_gradients = np.linalg.norm(gradients, axis=1)
            cosines = np.nan_to_num(np.sum(moves * gradients, axis=1) / of_moves / of_gradients)
            lengths = of_moves / of_gradients / problem.scale
            start, after = (problem.objective(*problem.split(theta)) for theta in points[:2])
            has_overshot = after > start
        return cls(problem, cosines, lengths, has_overshot)

    @property
    def cosine(self) -> float:
        return float(np.median(self.cosines))

    @property
    def step(self) -> float:
        """Over one move, which may be a whole epoch of updates."""
        return float(np.median(self.cosines * self.lengths))

    @property
    def is_full_batch(self) -> bool:
        return self.cosine > PARALLEL

    @property
    def is_one_step(self) -> bool:
        return self.cosine > ONE_STEP

    @property
    def is_smooth(self) -> bool:
        return self.problem.has_smooth_loss

    @cached_property
    def safe_step(self) -> float:
        """1/L."""
        return 1 / (self.problem.scale * curvature.smoothness(self.problem))


def run_longer(moves: Moves) -> Advice:
    if moves.is_smooth:
        return RUN_LONGER
    slowly = "On the hinge the last digits come very slowly, so it is usual to stop once the weights pass verify."
    return RUN_LONGER._replace(words=f"{RUN_LONGER.words} {slowly}")


def if_it_is_right(advice: Advice) -> Advice:
    """For a falling objective whose moves were not seen to follow the gradient. A wrong loop's falls too, at first."""
    return advice._replace(words=f"{advice.words} This advice assumes that the loop is right.", may_be_a_bug=True)


def penalty_factor(problem: Problem, points: Array) -> float | None:
    """The c for which the moves follow the losses' gradient plus c times the penalty's, if that is plainly not 1."""
    is_too_few = len(points) < 4 or points[0, ..., :-1].size < 3  # Two directions span any move in a plane.
    if is_too_few or problem.is_hard or problem.has_kinks_in_w or not problem.is_penalised:
        return None
    factors = []
    for place in np.unique(np.linspace(0, len(points) - 2, PROBES).astype(int)):
        move = (points[place] - points[place + 1])[..., :-1].ravel()
        pulls = (_pulls(problem, points[place]) + _pulls(problem, points[place + 1])).T
        on_losses, on_penalty = weights = np.linalg.lstsq(pulls, move)[0]
        length = float(np.linalg.norm(move))
        left = np.linalg.norm(move - pulls @ weights)
        if not (on_losses > 0 and left < CLOSE_FIT * min(length, 10 * _across(move, pulls.sum(axis=1)))):
            return None
        factors.append(on_penalty / on_losses)
    factor = float(np.median(factors))
    return factor if np.ptp(factors) < OTHER_PENALTY < abs(factor - 1) else None


def _pulls(problem: Problem, theta: Array) -> Array:
    """The gradients in w of the losses and of the penalty, as two rows."""
    of_penalty = problem.penalty_function.gradient(theta)[..., :-1].ravel()
    return np.array([problem.gradient(*problem.split(theta))[0].ravel() - of_penalty, of_penalty])


def _across(move: Array, gradient: Array) -> float:
    """The length of what no step down the gradient accounts for."""
    return float(np.linalg.norm(move - max(move @ gradient, 0) / (gradient @ gradient) * gradient))


def with_penalty(factor: float) -> str:
    if abs(factor) < OTHER_PENALTY / 4:
        return "that has little or no penalty"
    return "whose penalty has the wrong sign" if factor < 0 else f"whose penalty is {factor:.2g} times the stated one"


def for_weights(problem: Problem, theta: Array) -> str | None:
    """What the balance of the losses' pull and the penalty's says of weights that are not optimal.

    At the optimum the two cancel along w. Descent from zero lengthens w, so the losses still pull harder before that.
    """
    if problem.is_hard or not problem.is_penalised:
        return None
    of_losses, of_penalty = _pulls(problem, theta)
    if np.linalg.norm(of_losses) < OTHER_PENALTY * np.linalg.norm(of_penalty):
        return "they are nearly stationary for the losses alone, so check that the gradient has its penalty"
    if (of_losses + of_penalty) @ of_penalty < 0:
        return "they are still too short, as an unfinished run's are: if the loop is right, run it longer"
    return "they are too long, as under a smaller penalty or too long a step"


def moving_part(points: Array) -> Array:
    """The iterates up to the last move that stands clear of rounding, in float32 too."""
    flat = points.reshape(len(points), -1)
    is_clear = np.linalg.norm(np.diff(flat, axis=0), axis=1) > CLEAR * np.linalg.norm(flat[1:], axis=1)
    return points[: np.flatnonzero(is_clear).max(initial=0) + 2]


def for_rising(early: Moves) -> Advice:
    """Two steps that overshoot can add up to a move uphill, so only a single step proves the sign wrong."""
    if early.cosines[0] < -PARALLEL:
        return Advice("flip_sign", "The steps go uphill: subtract the gradient, where the loop adds it.")
    if early.cosine < 0 and early.cosines[0] <= 0:
        check = "The moves go uphill: check that the loop subtracts the gradient."
        return Advice("flip_sign", f"{check} If it does, shorten the step to {early.safe_step:.3g}.", early.safe_step)
    return shorter(early)


def shorter(moves: Moves) -> Advice:
    if moves.problem.is_hard:
        return Advice("shorten", "Shorten the step.")
    safe = moves.safe_step
    if moves.is_full_batch and moves.is_smooth:
        too_long = f"The step, {moves.step:.3g}, is {moves.step / safe / 2:.2g} times 2/L."
        return Advice("shorten", f"{too_long} Shorten it to {safe:.3g}.", safe)
    by_rows = 1 / (moves.problem.scale * curvature.row_smoothness(moves.problem).max())
    words = f"Shorten the step to {safe:.3g} or less, and on single rows to {by_rows:.2g}."
    return Advice("shorten", f"{words} If it is that short already, the loop has a bug.", safe, may_be_a_bug=True)


def for_jumping(late: Moves, floor: float) -> Advice:
    """Noise and kinks leave a floor that a decaying step removes. Full steps on a smooth loss jump only if too long."""
    if late.is_full_batch and late.is_smooth:
        return shorter(late)
    if floor > HIGH_FLOOR and not late.problem.is_hard:
        return standardising(late.problem) or shorter(late)
    words = "Decay the step to zero over the run, or average the iterates. If that is done already, suspect a bug."
    return Advice("decay", words, may_be_a_bug=True)


def has_shrunk(early: Moves, late: Moves) -> bool:
    """Whether the moves have become almost nothing beside the gradient that is left."""
    return bool(np.median(late.lengths) < TIMID * min(early.lengths[0], late.safe_step))


def for_settled(early: Moves, late: Moves) -> Advice:
    """For moves that have shrunk. Batches in a fixed order settle beside the optimum, as a wrong gradient does."""
    if late.cosine > STILL_ALONG and early.has_overshot:
        words = (
            "The first step overshot, and the step has since decayed too soon: start shorter, and decay more slowly."
        )
        return HOLD_THE_STEP._replace(words=words)
    if late.cosine > STILL_ALONG:
        return HOLD_THE_STEP
    return FIX_GRADIENT if early.is_one_step else SHUFFLE


def for_slow(late: Moves, times_too_slow: float) -> Advice:
    """`times_too_slow` is the distance that is left over that which the second half covered."""
    if late.problem.is_hard or not late.step > 0:
        return Advice("lengthen", "Lengthen the step, or standardise the features.")
    if late.step < TIMID * late.safe_step:
        return _longer(late, late.safe_step)
    if (found := standardising(late.problem)) is not None:
        return found
    if not late.is_smooth and late.cosine > ALONG:
        return _longer(late, late.step * min(max(times_too_slow, 2), 10))
    return Advice(
        "accelerate", "A longer step may not be stable. Add momentum of 0.9 if there is none, or run for far longer."
    )


def _longer(late: Moves, step: float) -> Advice:
    """A move that is not one full step may be many updates, so only the factor is known."""
    words = f"Lengthen the step about {step / late.step:.2g} times"
    if late.is_one_step:
        return Advice("lengthen", f"{words}, which is to {step:.3g} if each iterate is one update.", step)
    return Advice("lengthen", f"{words}.")


def standardising(problem: Problem) -> Advice | None:
    """None if the features are standard enough."""
    if (fault := rawness(problem)) is None:
        return None
    X = standardize(problem.X, *moments(problem.X, problem.sample_weight))
    step = 1 / (problem.scale * curvature.smoothness(problem.replace(data=problem.data.with_features(X))))
    words = (
        f"No step suits these features: {fault}. Standardise them, which changes the optimum, and step by {step:.3g}."
    )
    return Advice("standardise", words, step)


def rawness(problem: Problem) -> str | None:
    """What is wrong with the features' sizes. Rare words and indicators are small by nature, and do no harm."""
    sizes = problem.data.column_sizes
    used = sizes[sizes > 0]
    if not len(used) or (problem.rows.is_sparse and used.max() <= UNEVEN):
        return None
    if used.max() > UNEVEN * min(used.min(), 1) or used.max() < 1 / UNEVEN:
        return f"their sizes run from {used.min():.2g} to {used.max():.2g}"
    means = problem.rows.combine(problem.sample_weight) / problem.sample_weight.sum()
    return "some lie far from zero" if (np.abs(means) > OFF_CENTRE * sizes).any() else None
