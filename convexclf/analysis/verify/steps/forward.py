"""The moves that an optimiser makes from some gradients, and how far their rounding could take each.

Every gradient is taken at the user's own weights, so errors do not build up. The optimiser also runs on copies of the
gradients that are nudged by their errors. All up and all down bound a linear method. Mixed signs find what those two
would cancel in one that divides by the gradient's size.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from convexclf.analysis.verify.steps.terms import Term
from convexclf.analysis.verify.steps.updates import Updates
from convexclf.descent.optimisers import Now, Optimiser
from convexclf.rows import Array

SHARP = 0.1  # Of a move: what rounding and kinks may leave open in it, if it is to show anything.
MIXED = 3  # Patterns of signs.
PATTERN = 7  # Updates after which those repeat.


class Prediction(NamedTuple):
    moves: Array
    errors: Array
    steps: Array


def forward(
    optimiser: Optimiser, updates: Updates, chosen: Array, gradients: Term, penalties: Array, steps: Array | None
) -> Prediction:
    """The chosen updates are the first ones, if the optimiser has a memory. Steps that are None are fitted."""
    if optimiser == Optimiser():
        if steps is None:
            steps = _fitted_steps(updates, chosen, updates.moves[chosen], gradients)
        return Prediction(
            by_update(steps, penalties) * gradients.values, by_update(steps, penalties) * gradients.errors, steps
        )

    nudged = gradients.values[:, None] + _signs(updates.problem.shape)[chosen % PATTERN] * gradients.errors[:, None]
    moves = np.empty_like(nudged)
    taken = np.empty(len(chosen))
    memories = None
    for k, t in enumerate(chosen.tolist()):
        now = Now(t + 1, updates.starts[t], 1.0, penalties[k])
        taken[k] = _fitted_step(optimiser, updates, nudged[k], memories, now) if steps is None else steps[k]
        moves[k], memories = optimiser.advance(nudged[k], memories, now._replace(step=taken[k]))
    return Prediction(*_with_spread(moves), taken)


def unexplained(updates: Updates, chosen: Array, moves: Array) -> Array:
    """What the loop's moves have beyond these, apart from what a projection takes back."""
    missed = updates.moves[chosen] - moves
    if updates.box is not None:
        low, high = (side[chosen] for side in updates.at_bounds)
        missed = np.where((low & (missed < 0)) | (high & (missed > 0)), 0.0, missed)
    if updates.normals is not None:
        normals = updates.normals[chosen]
        missed = missed - by_update(dots(missed, normals).clip(0), normals) * normals
    return np.asarray(missed)


def by_update(values: Array, like: Array) -> Array:
    """One number for each update, ready to multiply its array."""
    return values.reshape(-1, *[1] * (like.ndim - 1))


def dots(left: Array, right: Array) -> Array:
    """Per update."""
    return np.asarray((left * right).reshape(len(left), -1).sum(axis=1))


@cache
def _signs(shape: tuple[int, ...]) -> Array:
    """The first copy is not nudged."""
    uniform = np.multiply.outer([[0.0, 1.0, -1.0]] * PATTERN, np.ones(shape))
    return np.concatenate([uniform, np.random.default_rng(0).choice([-1.0, 1.0], (PATTERN, MIXED, *shape))], axis=1)


def _with_spread(copies: Array) -> Term:
    return Term(copies[:, 0], np.abs(copies[:, 1:] - copies[:, :1]).max(axis=1))


def _fitted_step(optimiser: Optimiser, updates: Updates, nudged: Array, memories: Any, now: Now) -> float:
    """A move is linear in its own step, beside what a velocity keeps of the earlier ones."""
    whole = optimiser.advance(nudged, memories, now)[0]
    kept = optimiser.advance(nudged, memories, now._replace(step=0.0))[0]
    rest = updates.moves[now.t - 1] - kept[0]
    return float(_fitted_steps(updates, np.array([now.t - 1]), rest[None], _with_spread((whole - kept)[None]))[0])


def _fitted_steps(updates: Updates, chosen: Array, moves: Array, directions: Term) -> Array:
    """By weighted least squares, and never negative. Where a kink leaves the direction open, by their lengths."""
    units = _along_the_face(updates, chosen, directions.values)
    is_hidden = by_update(dots(units, units) < 1e-12 * dots(directions.values, directions.values), units)
    moves = np.where(is_hidden, moves, _along_the_face(updates, chosen, moves))  # Else a projection took it all back.
    units = np.where(is_hidden, directions.values, units)
    rough = np.nan_to_num(np.sqrt(dots(moves, moves) / dots(units, units)), posinf=0.0)
    allowed = updates.storage_errors[chosen] + by_update(rough, units) * directions.errors
    weighted = units / allowed**2
    fitted = np.nan_to_num(dots(weighted, moves) / dots(weighted, units)).clip(0)
    is_sharp = (directions.errors < SHARP * np.abs(units)).reshape(len(units), -1).any(axis=1)
    return np.where(is_sharp, fitted, rough)


def _along_the_face(updates: Updates, chosen: Array, vectors: Array) -> Array:
    """Their parts that no projection can have changed."""
    if updates.box is not None:
        vectors = vectors * ~np.logical_or(*updates.at_bounds)[chosen]
    if updates.normals is not None:
        normals = updates.normals[chosen]
        vectors = vectors - by_update(dots(vectors, normals), normals) * normals
    return vectors
