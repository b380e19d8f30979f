"""Methods that see every row before each step."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from convexclf.descent.steps import anneal
from convexclf.descent.task import Task
from convexclf.errors import InputError
from convexclf.problems import curvature
from convexclf.rows import Array

GROWTH = 1.3  # Backtracking first tries a step this much longer than the last.
MOMENTUM = 0.9
NEWTON_UNKNOWNS = 3000
# The hinge's default steps, before annealing: in all they may shrink w by e⁻⁵ and travel 33 times its length.
SHRINKAGE = 16.0
TRAVEL = 100.0
LONGEST_MOVE = 0.25
RECENCY = 30  # Averages weigh epoch t by about t to this power.


def batch(task: Task) -> Iterator[Array]:
    """θ ← θ − η·∇f(θ). By default η comes from backtracking, or on the hinge from an annealed, averaged rule."""
    if task.searches:
        return _backtracking(task)
    return _subgradient(task, 0.0) if task.step is None else _heavy_ball(task, 0.0)


def momentum(task: Task) -> Iterator[Array]:
    """Polyak's heavy ball: v ← 0.9·v + ∇f(θ), θ ← θ − η·v."""
    return _subgradient(task, MOMENTUM) if task.step is None and not task.is_smooth else _heavy_ball(task, MOMENTUM)


def _heavy_ball(task: Task, decay: float) -> Iterator[Array]:
    rule = task.rule(task.n) if task.step is not None else lambda t: t * 0 + task.safe_step(task.n)
    theta = task.start
    velocity = np.zeros_like(task.start)
    for t in count(1):
        velocity = decay * velocity + task.gradient(theta)
        theta = theta - rule(np.array([t]))[0] * velocity
        yield theta


def _subgradient(task: Task, decay: float) -> Iterator[Array]:
    """A subgradient need not shrink near the optimum, so each move is capped at a share of the distance covered."""
    theta = average = task.start
    velocity = np.zeros_like(theta)
    radius = 0.5 * np.sqrt(theta.size / (task.squares.mean() or 1.0))
    for t in count(1):
        gradient = task.gradient(theta)
        radius = max(radius, float(np.linalg.norm(theta)))
        longest = min(LONGEST_MOVE, TRAVEL / task.epochs) * radius / max(float(np.linalg.norm(gradient)), 1e-300)
        velocity = decay * velocity + (1 - decay) * min(1.0, SHRINKAGE / task.epochs, longest) * gradient
        theta = theta - anneal(t - 1, task.epochs) * velocity
        average = average + (RECENCY + 1) / (t + RECENCY) * (theta - average)
        yield average


def _backtracking(task: Task) -> Iterator[Array]:
    """Halve the step until it gains ½η‖g‖², which every step up to 1/L does."""
    theta = task.start
    value = task.value(task.start)
    step = safe = task.safe_step(task.n)
    while True:
        gradient = task.gradient(theta)
        step = min(step * GROWTH, 1e12 * safe)
        while True:
            trial = task.value(theta - step * gradient)
            if trial < value - step / 2 * np.sum(gradient**2) or step <= safe:
                break
            step = max(step / 2, safe)
        theta = theta - step * gradient
        value = trial
        yield theta


def nesterov(task: Task) -> Iterator[Array]:
    """The accelerated gradient method, restarted whenever a step would raise the objective.

    `lead` takes long steps of weight a, where a² = η·(A + a) and A sums the earlier weights; the gradient is taken
    between it and θ. Then f(θ) − f* ≤ ‖θ₀ − θ*‖²/(2A), and A grows as t².
    """
    rule = None if task.searches else task.rule(task.n)
    theta = lead = task.start
    value = task.value(theta)
    total = 0.0
    step = task.safe_step(task.n)
    safe = step
    for t in count(1):
        step = min(step * GROWTH, 1e12 * safe) if rule is None else rule(np.array([t]))[0]
        while True:
            weight = (step + np.sqrt(step * step + 4 * step * total)) / 2
            between = theta + weight / (total + weight) * (lead - theta)
            gradient = task.gradient(between)
            trial = task.value(between - step * gradient)
            if rule is not None or step <= safe or trial < task.value(between) - step / 2 * np.sum(gradient**2):
                break
            step = max(step / 2, safe)
        if trial > value and total > 0:
            lead = theta
            total = 0.0
            task.restarts.append(t)
        else:
            theta = between - step * gradient
            value = trial
            lead = lead - weight * gradient
            total = total + weight
        yield theta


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
