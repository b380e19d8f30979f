"""The two ways to step from a point, and the methods that choose the step's length by trying it.

The gradient step is θ − η∇f(θ). The proximal step treats only the losses so, and then minimises the penalty plus
‖·‖²/2η within the bounds on w. Either is *sufficient* if it gains what the quadratic model with curvature 1/η promises,
as every step up to 1/L does.
"""

from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from convexclf.descent.task import Task
from convexclf.rows import Array

GROWTH = 1.3  # Backtracking first tries a step this much longer than the last.


class Move(NamedTuple):
    theta: Array
    value: float
    direction: Array
    """Minus the move over the step: the gradient, or the gradient mapping."""
    is_sufficient: bool


Mover = Callable[[Task, Array, float], Callable[[float], Move]]
"""From a point and its objective to the move for each step."""


def gradient_moves(task: Task, start: Array, value: float) -> Callable[[float], Move]:
    gradient = task.gradient(start)

    def move(step: float) -> Move:
        reached = task.value(start - step * gradient)
        return Move(start - step * gradient, reached, gradient, reached < value - step / 2 * np.sum(gradient**2))

    return move


def proximal_moves(task: Task, start: Array, value: float) -> Callable[[float], Move]:
    penalty = task.problem.penalty_function
    gradient = task.loss_gradient(start)

    def move(step: float) -> Move:
        theta = task.prox(start - step * gradient, step)
        change = theta - start
        model = value - penalty.value(start) + np.sum(change * (gradient + change / (2 * step))) + penalty.value(theta)
        reached = task.value(theta)
        return Move(theta, reached, -change / step, reached < model)

    return move


def backtracking(task: Task, mover: Mover) -> Iterator[Array]:
    """Halve the step until it is sufficient."""
    theta = task.start
    value = task.value(task.start)
    step = safe = task.safe_step(task.n)
    while True:
        moves = mover(task, theta, value)
        step = min(step * GROWTH, 1e12 * safe)
        while not (move := moves(step)).is_sufficient and step > safe:
            step = max(step / 2, safe)
        theta = move.theta
        value = move.value
        yield theta


def accelerated(task: Task, mover: Mover) -> Iterator[Array]:
    """Nesterov's acceleration, restarted whenever a step would raise the objective.

    `lead` takes long steps of weight a, where a² = η·(A + a) and A sums the earlier weights; the move starts between
    it and θ. Then f(θ) − f* ≤ ‖θ₀ − θ*‖²/(2A), and A grows as t².
    """
    rule = None if task.searches else task.rule(task.n)
    theta = lead = task.start
    value = task.value(theta)
    total = 0.0
    step = safe = task.safe_step(task.n)
    for t in count(1):
        step = min(step * GROWTH, 1e12 * safe) if rule is None else rule(np.array([t]))[0]
        while True:
            weight = (step + np.sqrt(step * step + 4 * step * total)) / 2
            between = theta + weight / (total + weight) * (lead - theta)
            move = mover(task, between, task.value(between))(step)
            if rule is not None or step <= safe or move.is_sufficient:
                break
            step = max(step / 2, safe)
        if move.value > value and total > 0:
            lead = theta
            total = 0.0
            task.restarts.append(t)
        else:
            theta = move.theta
            value = move.value
            lead = lead - weight * move.direction
            total = total + weight
        yield theta
