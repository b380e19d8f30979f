"""Methods that step on an unbiased estimate from a few rows: n/|B| times the batch's sum."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np

from convexclf.descent.full import SHRINKAGE
from convexclf.descent.steps import anneal
from convexclf.descent.task import Task
from convexclf.problems.losses import per_row
from convexclf.rows import matrices as rows
from convexclf.rows.matrices import Array

RECENCY = 8  # Averages weigh update t by t to this power.
ADAM_STEP = 0.05
ADAM_MEAN = 0.9
ADAM_SQUARE = 0.999
ADAM_FLOOR = 1e-8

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
    # A free b has no penalty to pull it back from the first long steps, so they are put off.
    delay = task.row_smoothness.mean() if task.problem.intercept == "free" else 0.0
    schedule = _schedule(task, 1) if task.step is not None else lambda t: (2 / (t + 1 + delay), t + 1.0)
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
        is_bounded = task.problem.row_loss.largest_pull == 1
        bend = task.row_smoothness.mean() if is_bounded else task.row_smoothness.max()
        bend = bend + (size - 1) * task.smoothness if size > 1 else bend
        step = size * (4 if is_bounded else 1) / (bend or 1.0)
        if task.problem.penalty:
            step = min(step, SHRINKAGE / total, 1.0)
        else:  # With no penalty to size the step by, it is cut until the noise of a small batch is tolerable.
            step *= min(1.0, size / 16) * min(1.0, (1000 / task.epochs) ** 0.5)
        recent = t / total
        for _ in range(RECENCY.bit_length() - 1):
            recent *= recent
        return step * sizes * anneal(t - 1, total), recent

    return default


def _compiled_problem(task: Task, order: Array) -> tuple[Any, ...]:
    """The problem as the compiled loops take it, with its labels and costs in the order of the visit."""
    from convexclf.descent.loops import LOSS_CODES

    problem = task.problem
    penalty = (float(problem.ridge[0]), float(problem.ridge[-1]), float(problem.intercept != "none"))
    return problem.data.codes[order].astype(np.int32), problem.cost[order], LOSS_CODES[problem.loss], *penalty


def _unpacked(task: Task) -> tuple[Any, Array, Array]:
    """The rows, and w and b as the loops change them. Importing numba waits until a loop is about to run."""
    from convexclf.rows.compiled import as_flat_rows

    theta = np.atleast_2d(task.start)
    return as_flat_rows(task.problem.X), theta[:, :-1].copy(), theta[:, -1].copy()


def _sweeps(task: Task, size: int, schedule: Schedule, *, replace: bool = False) -> Iterator[Array]:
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
        sweep(
            X,
            *_compiled_problem(task, order),
            order,
            size,
            steps,
            0 * steps if weights is None else weights,
            w,
            b,
            w_sum,
            b_sum,
        )
        total += 0.0 if weights is None else float(weights.sum())
        theta = np.column_stack([w, b]) if weights is None else np.column_stack([w_sum, b_sum]) / total
        yield theta.reshape(task.start.shape)


def svrg(task: Task) -> Iterator[Array]:
    """Stochastic variance-reduced gradient: an epoch is one full gradient, then n steps that it corrects.

    Long rows are drawn more often and weighted less, so the step is set by the mean curvature and not the largest.
    """
    from convexclf.descent.loops import reduced_variance_sweep

    problem = task.problem
    n = task.n
    X, w, b = _unpacked(task)
    theta = task.start
    bends = task.row_smoothness + 1e-300
    chance = bends / bends.sum()
    rule = None if task.step is None else task.rule(1)
    for epoch in count():
        margins = problem.margins(*problem.split(theta))
        drift = np.atleast_2d(problem.gradient_at(theta, margins) - problem.ridge * theta)
        anchor = (per_row(problem.signs, margins) * problem.row_loss.pull(margins)).reshape(n, -1)
        steps = np.full(n, 0.5 / bends.mean()) if rule is None else rule(np.arange(epoch * n + 1, (epoch + 1) * n + 1))
        order = task.random.choice(n, n, p=chance)
        codes, cost, *rest = _compiled_problem(task, order)
        if epoch == 0:
            reduced_variance_sweep(X, codes, cost, *rest, order[:0], steps, anchor, drift, w, b)
            task.restart_clock()
        reduced_variance_sweep(X, codes, cost / chance[order], *rest, order, steps, anchor, drift, w, b)
        theta = np.column_stack([w, b]).reshape(theta.shape)
        yield theta


def adam(task: Task) -> Iterator[Array]:
    """Mini-batch steps divided, weight by weight, by the root of the gradient's running mean square."""
    theta = task.start
    mean = 0.0
    square = 0.0
    t = 0
    starts = range(task.batch_size, task.n, task.batch_size)
    total = task.epochs * (len(starts) + 1)
    rule = None if task.step is None else task.rule(task.batch_size)
    while True:
        problem = task.problem
        for chosen in np.split(task.random.permutation(task.n), starts):
            X = rows.take(problem.X, chosen)
            signs = problem.signs[chosen]
            t = t + 1
            scores = X @ theta[..., :-1].T + theta[..., -1]
            pull = problem.row_loss.on(chosen).pull(per_row(signs, scores) * scores)
            pull *= per_row(signs * problem.cost[chosen] * task.n / len(chosen), pull)
            gradient = problem.ridge * theta - problem.join(
                (X.T @ pull).T, pull.sum(axis=0) * (problem.intercept != "none")
            )
            mean = mean + (1 - ADAM_MEAN) * (gradient - mean)
            square = square + (1 - ADAM_SQUARE) * (gradient**2 - square)
            step = (
                ADAM_STEP * anneal(t - 1, total) * len(chosen) / task.batch_size
                if rule is None
                else rule(np.array([t]))[0]
            )
            theta = theta - step * mean / (1 - ADAM_MEAN**t) / (np.sqrt(square / (1 - ADAM_SQUARE**t)) + ADAM_FLOOR)
        yield theta
