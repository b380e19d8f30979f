"""Methods that step on an unbiased estimate from a few rows: n/|B| times the batch's sum."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np

from convexclf.descent.full import SHRINKAGE
from convexclf.descent.optimisers import ADAM, Now
from convexclf.descent.steps import anneal
from convexclf.descent.task import Task
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.rows.matrices import per_row

RECENCY = 8  # Averages weigh update t by t to this power.
ADAM_STEP = 0.05

Schedule = Callable[[Array], tuple[Array, Array | None]]
"""From update numbers to their steps, and their weights in the average if there is one."""


def sgd(task: Task) -> Iterator[Array]:
    """One row at a time, in a fresh random order each epoch."""
    return _sweeps(task, 1, _schedule(task, 1))


def minibatch(task: Task) -> Iterator[Array]:
    """`batch_size` rows at a time."""
    return _sweeps(task, task.batch_size, _schedule(task, task.batch_size))


def pegasos(task: Task) -> Iterator[Array]:
    """Rows drawn with replacement, the step 2/(t + 1) that the penalty allows, and weights t in the average."""
    # A free b has no penalty to draw it back from the first long steps, so they are put off.
    delay = task.row_smoothness.mean() if task.problem.has_free_intercept else 0.0
    penalty = task.problem.penalty_function
    mu = penalty.strong_convexity
    delay = max(delay / mu, 2 * (penalty.ridge.max() / mu - 1))  # Nor may a stronger ridge overshoot.
    schedule = _schedule(task, 1) if task.step is not None else lambda t: (2 / (mu * (t + 1 + delay)), t + 1.0)
    return _sweeps(task, 1, schedule, replace=True)


def _schedule(task: Task, size: int) -> Schedule:
    if task.step is not None:
        rule = task.rule(size)
        return lambda t: (rule(t), None)
    updates = -(-task.n // size)
    total = task.epochs * updates
    sizes = np.diff(np.append(np.arange(0, task.n, size), task.n)) / size

    def default(t: Array) -> tuple[Array, Array]:
        """As long as a typical batch's curvature allows, but no longer than the penalty needs; then annealed."""
        # The squared hinge's gradient is unbounded, so one long row can throw the run. The others forgive long steps.
        is_bounded = task.problem.loss_function.max_slope < np.inf
        curvature = task.row_smoothness.mean() if is_bounded else task.row_smoothness.max()
        if size > 1:
            curvature += (size - 1) * task.smoothness
        step = size * (4 if is_bounded else 1) / (curvature or 1.0)
        if (ceiling := task.step_for_penalty(SHRINKAGE / total)) < np.inf:
            step = min(step, ceiling)
        else:  # With no penalty to size the step by, it is cut until the noise of a small batch is tolerable.
            step *= min(1.0, size / 16) * min(1.0, (1000 / task.epochs) ** 0.5)
        recent = t / total
        for _ in range(RECENCY.bit_length() - 1):
            recent *= recent
        return step * sizes * anneal(t - 1, total), recent

    return default


def _compiled_problem(task: Task, order: Array) -> tuple[Any, ...]:
    """The problem as the compiled loops take it, with its labels and costs in the order of the visit."""
    from convexclf.descent.loops import address_of

    problem = task.problem
    loss = address_of(problem.loss_function, problem.scores_per_row)
    ridge = problem.penalty_function.ridge
    shared = float(ridge[:-1].min())
    penalty = (shared, ridge[:-1] - shared, float(ridge[-1]), float(problem.has_intercept))
    offsets = np.zeros(0) if problem.data.offset is None else problem.data.offset[order]
    slopes = np.zeros((0, problem.scores_per_row))
    if (linear := problem.loss_function.linear_part) is not None:
        slopes = (per_row(problem.signs, linear) * linear)[order].reshape(-1, problem.scores_per_row)
    return problem.data.codes[order].astype(np.int32), problem.cost[order], offsets, slopes, loss, *penalty


def _unpacked(task: Task) -> tuple[Any, Array, Array]:
    """The rows, and w and b as the loops change them. Importing numba waits until a loop is about to run."""
    from convexclf.rows.compiled import as_flat_rows

    theta = np.atleast_2d(task.start)
    return as_flat_rows(task.problem.X), theta[:, :-1].copy(), theta[:, -1].copy()


def _sweeps(task: Task, size: int, schedule: Schedule, *, replace: bool = False) -> Iterator[Array]:
    if task.problem.adversary is not None:
        yield from _attacked_sweeps(task, size, schedule, replace)
    from convexclf.descent.loops import sweep

    X, w, b = _unpacked(task)
    updates = -(-task.n // size)
    total = float(replace)  # Pegasos's average includes the start.
    w_sum = total * w
    b_sum = total * b
    order = np.arange(task.n)
    sweep(X, *_compiled_problem(task, order[:0]), order[:0], size, np.zeros(0), np.zeros(0), w, b, w_sum, b_sum)
    task.restart_clock()
    for epoch in count():
        steps, weights = schedule(np.arange(epoch * updates + 1, (epoch + 1) * updates + 1))
        order = task.random.integers(task.n, size=task.n) if replace else task.random.permutation(task.n)
        in_average = 0 * steps if weights is None else weights
        sweep(X, *_compiled_problem(task, order), order, size, steps, in_average, w, b, w_sum, b_sum)
        total += 0.0 if weights is None else float(weights.sum())
        theta = np.column_stack([w, b]) if weights is None else np.column_stack([w_sum, b_sum]) / total
        yield theta.reshape(task.start.shape)


def _attacked_sweeps(task: Task, size: int, schedule: Schedule, replace: bool) -> Iterator[Array]:
    """The same as adversarial training. Each step moves every weight, so it gains nothing from the compiled loops."""
    theta = task.start
    updates = -(-task.n // size)
    total = float(replace)
    weighted_sum = total * theta
    for epoch in count():
        steps, weights = schedule(np.arange(epoch * updates + 1, (epoch + 1) * updates + 1))
        order = task.random.integers(task.n, size=task.n) if replace else task.random.permutation(task.n)
        for k, step in enumerate(steps):
            theta = theta - step * _batch_gradient(task.problem, theta, order[k * size : (k + 1) * size])
            if weights is not None:
                weighted_sum = weighted_sum + weights[k] * theta
                total += weights[k]
        yield theta if weights is None else weighted_sum / total


def svrg(task: Task) -> Iterator[Array]:
    """Stochastic variance-reduced gradient: an epoch is one full gradient, then n steps that it corrects.

    Long rows are drawn more often and weighted less, so the step is set by the mean curvature and not the largest.
    """
    from convexclf.descent.loops import reduced_variance_sweep

    problem = task.problem
    n = task.n
    X, w, b = _unpacked(task)
    theta = task.start
    row_smoothness = task.row_smoothness + 1e-300
    chance = row_smoothness / row_smoothness.sum()
    rule = None if task.step is None else task.rule(1)
    for epoch in count():
        margins = problem.margins(*problem.split(theta))
        full_gradient = np.atleast_2d(problem.gradient_at(theta, margins) - problem.penalty_function.ridge * theta)
        anchor = (per_row(problem.signs, margins) * problem.loss_function.dual_weight(margins)).reshape(n, -1)
        steps = (
            np.full(n, 0.5 / row_smoothness.mean())
            if rule is None
            else rule(np.arange(epoch * n + 1, (epoch + 1) * n + 1))
        )
        order = task.random.choice(n, n, p=chance)
        codes, cost, *rest = _compiled_problem(task, order)
        if epoch == 0:
            reduced_variance_sweep(X, codes, cost, *rest, order[:0], steps, anchor, full_gradient, w, b)
            task.restart_clock()
        reduced_variance_sweep(X, codes, cost / chance[order], *rest, order, steps, anchor, full_gradient, w, b)
        theta = np.column_stack([w, b]).reshape(theta.shape)
        yield theta


def adam(task: Task) -> Iterator[Array]:
    """Mini-batch steps divided, weight by weight, by the root of the gradient's running mean square."""
    theta = task.start
    memories = None
    t = 0
    starts = range(task.batch_size, task.n, task.batch_size)
    total = task.epochs * (len(starts) + 1)
    rule = None if task.step is None else task.rule(task.batch_size)
    while True:
        for chosen in np.split(task.random.permutation(task.n), starts):
            t += 1
            gradient = task.problem.scale * _batch_gradient(task.problem, theta, chosen)
            default = ADAM_STEP * anneal(t - 1, total) * len(chosen) / task.batch_size
            step = default if rule is None else rule(np.array([t]))[0]
            move, memories = ADAM.advance(gradient, memories, Now(t, theta, step))
            theta = theta - move
        yield theta


def _batch_gradient(problem: Problem, theta: Array, chosen: Array) -> Array:
    X = problem.rows.take(chosen)
    signs = problem.signs[chosen]
    scores = X @ theta[..., :-1].T + theta[..., -1]
    if problem.data.offset is not None:
        scores += problem.data.offset[chosen]
    harm = 0.0 if problem.adversary is None else problem.adversary.harm(theta[:-1])
    duals = problem.loss_function.on(chosen).dual_weight(per_row(signs, scores) * scores - harm)
    duals *= per_row(signs * problem.cost[chosen] * problem.rows.n / len(chosen), duals)
    of_losses = -problem.join((X.T @ duals).T, duals.sum(axis=0) * problem.has_intercept)
    if problem.adversary is not None:
        of_losses += (duals @ signs) * problem.adversary.shift(theta[:-1], duals * signs)
    return np.asarray(problem.penalty_function.gradient(theta) + of_losses)
