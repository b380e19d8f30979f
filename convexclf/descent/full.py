"""Methods that see every row before each step."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from convexclf.descent import curvature
from convexclf.descent.line_searches import accelerated, backtracking, gradient_moves, proximal_moves
from convexclf.descent.optimisers import MOMENTUM, Average, Now, Optimiser, Step, heavy_ball
from convexclf.descent.steps import anneal
from convexclf.descent.task import Task
from convexclf.errors import InputError
from convexclf.rows import Array

NEWTON_UNKNOWNS = 3000
# The hinge's default steps, before annealing: in all they may shrink w by e⁻⁵ and travel 33 times its length.
SHRINKAGE = 16.0
TRAVEL = 100.0
LONGEST_MOVE = 0.25
RECENCY = 30  # Averages weigh epoch t by about t to this power.


def batch(task: Task) -> Iterator[Array]:
    """θ ← θ − η·∇f(θ). By default η comes from backtracking, or on the hinge from an annealed, averaged rule."""
    if task.searches:
        return backtracking(task, gradient_moves)
    return _subgradient(task, 0.0) if task.step is None else _heavy_ball(task, 0.0)


def momentum(task: Task) -> Iterator[Array]:
    """Polyak's heavy ball: v ← 0.9·v + ∇f(θ), θ ← θ − η·v."""
    return _subgradient(task, MOMENTUM) if task.step is None and not task.is_smooth else _heavy_ball(task, MOMENTUM)


def _heavy_ball(task: Task, decay: float) -> Iterator[Array]:
    rule = task.rule(task.n) if task.step is not None else lambda t: t * 0 + task.safe_step(task.n)
    theta = task.start
    optimiser = heavy_ball(decay)
    memories = None
    for t in count(1):
        move, memories = optimiser.advance(task.gradient(theta), memories, Now(t, theta, rule(np.array([t]))[0]))
        theta = theta - move
        yield theta


def _subgradient(task: Task, decay: float) -> Iterator[Array]:
    theta = average = task.start
    optimiser = Optimiser((Step(), Average(decay)))
    memories = None
    steps = _HingeSteps(task)
    for t in count(1):
        gradient = task.gradient(theta)
        velocity, memories = optimiser.advance(gradient, memories, Now(t, theta, steps.at(theta, gradient)))
        theta = theta - anneal(t - 1, task.epochs) * velocity
        average = average + (RECENCY + 1) / (t + RECENCY) * (theta - average)
        yield average


class _HingeSteps:
    """A subgradient need not shrink near the optimum, so each move is capped at a share of the distance covered."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.radius = 0.5 * np.sqrt(task.start.size / (task.squares.mean() or 1.0))
        self.ceiling = task.step_for_penalty(SHRINKAGE / task.epochs)

    def at(self, theta: Array, gradient: Array) -> float:
        self.radius = max(self.radius, float(np.linalg.norm(theta)))
        move = min(LONGEST_MOVE, TRAVEL / self.task.epochs) * self.radius
        return float(min(self.ceiling, move / max(float(np.linalg.norm(gradient)), 1e-12 / self.radius)))


def nesterov(task: Task) -> Iterator[Array]:
    """The accelerated gradient method, with restarts."""
    return accelerated(task, gradient_moves)


def proximal(task: Task) -> Iterator[Array]:
    """θ ← prox(θ − η·∇losses(θ)), known as ISTA. The prox sets small weights exactly to zero and keeps w within bounds.

    By default η comes from backtracking, or on the hinge from an annealed rule.
    """
    if task.searches:
        yield from backtracking(task, proximal_moves)
    rule = None if task.step is None else task.rule(task.n)
    steps = _HingeSteps(task)
    theta = task.start
    for t in count(1):
        gradient = task.loss_gradient(theta)
        if rule is None:
            step = anneal(t - 1, task.epochs) * steps.at(theta, task.mapping(theta, gradient))
        else:
            step = rule(np.array([t]))[0]
        theta = task.prox(theta - step * gradient, step)
        yield theta


def fista(task: Task) -> Iterator[Array]:
    """The accelerated proximal gradient method (Beck and Teboulle), with restarts."""
    return accelerated(task, proximal_moves)


def newton(task: Task) -> Iterator[Array]:
    """θ ← θ − η·H⁻¹∇f(θ), with η halved from 1 until the objective falls enough."""
    if task.start.size > NEWTON_UNKNOWNS:
        raise InputError(f"newton forms the Hessian and takes at most {NEWTON_UNKNOWNS:,} weights: use nesterov")
    problem = task.problem
    theta = task.start
    rule = None if task.searches else task.rule(task.n)
    moving = slice(None, None if problem.has_intercept else -1)
    for t in count(1):
        margins = problem.margins(*problem.split(theta))
        gradient = problem.gradient_at(theta, margins)
        direction = np.zeros_like(theta)
        H = curvature.hessian(problem, problem.loss_function.hessians(margins))
        unit = np.sqrt(np.where(np.diag(H) > 0, np.diag(H), 1.0))
        solved = np.linalg.lstsq(H / np.outer(unit, unit), gradient[..., moving].ravel() / unit, rcond=1e-13)[0]
        direction[..., moving] = (solved / unit).reshape(direction[..., moving].shape)
        step = 1.0 if rule is None else rule(np.array([t]))[0]
        value = task.value(theta)
        gain = np.sum(gradient * direction)
        while rule is None and step > 1e-12:
            if not task.value(theta - step * direction) > value * (1 + 1e-14) - step * gain / 4:
                break
            step /= 2
        theta = theta - step * direction
        yield theta
        while rule is None and gain <= 1e-28 * value:  # Nothing is left but rounding, which is not worth a Hessian.
            yield theta
