"""The quantities of the textbook's derivation, and which of the code's values are one of them.

A value counts if it is a multiple of the quantity, with its axes in either order.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from convexclf.analysis.verify.code.judging.experiments import Update
from convexclf.analysis.verify.code.watching.bench import Bench, Reading
from convexclf.analysis.verify.code.watching.recorder import Microscope, Pass
from convexclf.analysis.verify.steps.rules import Rule
from convexclf.problems.problem import Problem
from convexclf.rows import Array, matrices
from convexclf.running.places import Place

CLOSE = 30  # Times the tolerance of a term: the share of a value by which it may differ from its quantity.
GRADIENT = "the gradient"
OF_LOSSES = "the losses' gradient"
LABELS = "the labels"
SCORES = "the scores"
SHIFTED = "the shifted scores"
OWN_SCORES = "the true class's scores"
PROBABILITIES = "the probabilities"
MARGINS = "the margins"
SHORTFALLS = "1 − the margins"
SLACKS = "the slacks"

Named = Iterator[tuple[str, Array]]


def distance(value: Array, quantity: Array) -> tuple[float, Array]:
    """The share of the value that is no multiple of the quantity, and the multiple that is nearest."""
    value = value.ravel()
    best = (np.inf, value)
    for form in (quantity, quantity.T) if quantity.size == value.size else ():
        nearest = form.ravel() * (form.ravel() @ value) / np.sum(form**2)
        if (share := float(np.linalg.norm(value - nearest) / np.linalg.norm(value))) < best[0]:
            best = (share, nearest)
    return best


def in_the_codes_order(bench: Bench, reading: Reading, name: str, theta: Array) -> Named:
    """Something in the shape of θ, whole and in its two parts."""
    loop = bench.loop
    if loop.w.size == theta.size:
        yield name, reading.layout.numbers(theta, loop.size)[: loop.w.size].reshape(loop.w.shape)
    yield f"{name} in w", theta[..., :-1]
    yield f"{name} in b", theta[..., -1]


def of_weights(bench: Bench, reading: Reading, update: Update) -> Named:
    gradients, penalties = update.as_a_plain_step.gradients(Rule.stated(bench.problem))
    gradient = gradients.values[-1]
    penalty = penalties[-1]
    named = {GRADIENT: gradient, OF_LOSSES: gradient - penalty, "the penalty's gradient": penalty}
    named |= {"the weights": update.start, "the gradient's square": gradient**2}
    for name, theta in named.items():
        yield from in_the_codes_order(bench, reading, name, theta)


def of_labels(problem: Problem, rows: Array) -> Named:
    codes = problem.data.codes[rows]
    yield LABELS, codes.astype(float)
    if problem.is_binary:
        yield f"{LABELS} as ±1", problem.signs[rows]
    else:
        is_own = codes[:, None] == np.arange(len(problem.classes))
        yield f"{LABELS}, one-hot", 1.0 * is_own
        yield from [("the rivals", 1.0 * ~is_own)] if problem.loss_function.has_slack else []


def of_rows(problem: Problem, update: Update, rows: Array) -> Named:
    """In the order of a derivation."""
    loss = problem.loss_function.on(rows)
    w, b = problem.split(update.start)
    product = np.asarray(problem.rows.take(rows) @ w.T)
    z = product + b + (0.0 if problem.data.offset is None else problem.data.offset[rows])
    signs = matrices.per_row(problem.signs[rows], z)
    m = signs * z
    yield from of_labels(problem, rows)
    yield "X·w", product
    yield SCORES, z
    yield "the losses", loss.value(m)
    yield "the losses' slopes", signs * loss.dual_weight(m)
    yield "the losses' slopes in the margins", loss.dual_weight(m)
    if problem.is_binary:
        yield from _of_two_classes(z, m)
    else:
        is_own = problem.data.codes[rows, None] == np.arange(z.shape[1])
        yield OWN_SCORES, z[is_own]
        yield from _of_a_softmax(z) if loss.is_likelihood else _of_rivals(z, is_own)
    losses = np.sum(problem.cost[rows] * loss.value(m)) * problem.rows.n / len(rows)
    penalty = problem.penalty_value(w, b)
    yield "the mean loss", losses
    yield "the penalty", np.array(penalty)
    yield "the objective", losses + penalty


def _of_two_classes(z: Array, m: Array) -> Named:
    yield MARGINS, m
    yield SHORTFALLS, 1 - m
    yield "the rows inside the margin", 1.0 * (m < 1)
    yield "the rows beyond the margin", 1.0 * (m >= 1)
    yield SLACKS, np.maximum(1 - m, 0)
    yield PROBABILITIES, special.expit(z)


def _of_a_softmax(z: Array) -> Named:
    yield "the largest scores", z.max(axis=1)
    for shifted in (z, z - z.max(axis=1, keepdims=True), z - z.max()):
        yield SHIFTED, shifted
        yield "the scores' exponentials", np.exp(shifted)
        yield "the exponentials' sums", np.exp(shifted).sum(axis=1)
    yield PROBABILITIES, special.softmax(z, axis=1)
    yield "the log-probabilities", special.log_softmax(z, axis=1)


def _of_rivals(z: Array, is_own: Array) -> Named:
    yield "the loss-augmented scores", z + ~is_own
    yield "the strongest rivals", np.argmax(z + ~is_own, axis=1).astype(float)
    shortfalls = 1 + z - z[is_own][:, None]
    for each in (shortfalls, shortfalls * ~is_own, shortfalls[~is_own]):
        yield SHORTFALLS, each
        yield SLACKS, each.clip(0)
        yield "the rivals inside the margin", 1.0 * (each > 0)


def magnified(bench: Bench, reading: Reading, starts: dict[int, Array], t: int) -> tuple[Microscope, Update] | None:
    run = bench.magnified(reading, starts, t)
    terms = bench.terms(replace(reading, idle="counted"), run.passes)
    return None if terms is None or len(run.passes) <= t else (run, Update(terms, t))


def _is_one_of(value: Array, quantities: list[Array], update: Update) -> bool:
    return value.size > 1 and any(distance(value, each)[0] < CLOSE * update.terms.tolerance for each in quantities)


def holds_the_gradient(bench: Bench, reading: Reading, theta: Array | None, t: int) -> bool:
    """Whether any value of that update is the gradient in w, or the losses' part. It may be built entry by entry."""
    if (seen := magnified(bench, reading, {} if theta is None else {0: theta}, t)) is None:
        return True
    run, update = seen
    gradients = _gradients(bench, reading, update)
    values = [value for *_, value in run.passes[t].changes]
    for each in run.passes[t].values.values():
        values += [each[0], each[-1], joined(each)]
    return any(_is_one_of(value, gradients, update) for value in values if value.size >= update.start[..., :-1].size)


def joined(values: list[Array]) -> Array:
    return np.concatenate([value.ravel() for value in values])


def kept_gradient(bench: Bench, reading: Reading, theta: Array) -> tuple[Place, Update] | None:
    """A variable in which the first update leaves its gradient, and to which the second adds its own."""
    t = 1 + bench.subject.warm_up
    starts = {0: theta, t: bench.subject.point(1.0, 1)}
    if reading.idle != "counted" or (seen := magnified(bench, reading, starts, t)) is None:
        return None
    one = seen[0].passes[t]
    second = seen[1]
    before, now = (_gradients(bench, reading, Update(second.terms, t)) for t in (second.t - 1, second.t))
    left = {place: value for statement, place, value in one.changes if statement is None}
    for statement, place, value in one.changes:
        if statement is None or value.shape != left.get(place, np.zeros(0)).shape:
            continue
        if bench.loop.b is not None and place == bench.loop.b.place.grad and value.size == 1:
            is_kept = _is_b_kept(bench, one, second, left[place].item(), value.item())
        else:
            is_added = _is_one_of(value - left[place], now, second) and not _is_one_of(value, now, second)
            is_kept = is_added and (_is_one_of(left[place], before, second) or place == bench.loop.w.place.grad)
        if is_kept:
            return place, second
    return None


def _gradients(bench: Bench, reading: Reading, update: Update) -> list[Array]:
    return [
        quantity
        for name, quantity in of_weights(bench, reading, update)
        if name.partition(" in ")[0] in (GRADIENT, OF_LOSSES)
    ]


def _is_b_kept(bench: Bench, one: Pass, update: Update, left: float, value: float) -> bool:
    """One number is a multiple of anything, so PyTorch's gradient in b must be in the units of that in w."""
    gradients, penalties = update.as_a_plain_step.gradients(Rule.stated(bench.problem))
    for gradient in (gradients.values[0], gradients.values[0] - penalties[0]):
        for _, place, in_w in one.changes:
            if left and place == bench.loop.w.place.grad and _is_one_of(in_w, [gradient[:-1]], update):
                expected = abs(gradient[-1]) * np.linalg.norm(in_w) / np.linalg.norm(gradient[:-1])
                if np.isclose(abs(value - left), expected, rtol=1e-3, atol=0) and abs(left) > 0.01 * expected:
                    return True
    return False
