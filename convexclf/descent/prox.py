"""The point nearest to θ once the penalty is charged and the constraints are met."""

from __future__ import annotations

import numpy as np

from convexclf.problems.problem import Problem
from convexclf.rows import EPS, Array

MOST_ROUNDS = 1000


def joint_prox(problem: Problem, box: tuple[Array, Array] | None, theta: Array, step: float) -> Array:
    """A ridge, an L1 penalty and bounds treat each weight alone, so one's prox can follow the other's.

    A norm does not. So the terms take turns, each from where the others' last moves leave θ, until none changes its
    move (Dykstra). A norm that is alone, with no factors, needs one turn.
    """
    penalty = problem.penalty_function

    def separable(theta: Array) -> Array:
        theta = penalty.separable_prox(theta, step)
        return theta if box is None else np.clip(theta, *box)

    terms = [] if penalty.norm is None else [(penalty.norm, penalty.norm.norm.prox)]
    terms += [(ball.norm, ball.prox) for ball in problem.balls]
    if not terms:
        return separable(theta)
    moves = np.zeros((1 + len(terms), *theta.shape))
    for _ in range(MOST_ROUNDS):
        before = moves.copy()
        pushed = theta + moves[0]
        theta = separable(pushed)
        moves[0] = pushed - theta
        for k, (norm, prox) in enumerate(terms, 1):
            # On the norm's own entries, this is a proximal step of its dual. Equal factors make it exact.
            stiffness = norm.factors.max() ** 2
            pushed = norm.entries(theta) + stiffness * (moves[k][..., norm.columns] / norm.factors).ravel()
            split = prox(pushed, stiffness * step)
            theta = theta + norm.pulled((split.kept - norm.entries(theta)) / stiffness, theta)
            moves[k] = norm.pulled(split.cut / stiffness, theta)
        if np.abs(moves - before).max() <= 4 * EPS * np.abs(theta + moves).max():
            break
    return theta if box is None else np.clip(theta, *box)
