"""The objective that the code follows, and the loss that it prints.

Each is a guess, by least squares on the code's values at weights of ours. Only a check of the guess decides.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from convexclf.analysis.verify.code.judging.experiments import Update
from convexclf.analysis.verify.code.judging.quantities import joined, magnified
from convexclf.analysis.verify.code.watching.bench import Bench, Reading
from convexclf.analysis.verify.code.watching.names import LIKE_A_LOSS
from convexclf.analysis.verify.code.watching.recorder import Pass
from convexclf.analysis.verify.steps.rules import Gradient, Rule
from convexclf.data.dataset import Dataset
from convexclf.problems.conventions import Convention
from convexclf.problems.kinds import Logistic, MulticlassSVM, SoftMarginSVM, Softmax
from convexclf.problems.losses import MULTICLASS_LOSSES, SVM_LOSSES, loss_named
from convexclf.problems.losses.base import MulticlassLoss
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.running.source import Site

PENALISED = "penalized"
SIZES = (1.0, -1.0, 3.0, -3.0, 2.0, -0.5, 4.0)  # Of the weights. A printed loss has up to four numbers to fit.
LATER = 9  # An update whose step is no longer extreme, as Pegasos's first is.
FEW_WEIGHTS = 4  # So many would fit three strengths too easily.
FITS = 10  # Times the tolerance of a term: the share of a value that a fit may leave.


@dataclass(frozen=True)
class Objective:
    """The mean loss + ridge·½‖w‖² + l1·‖w‖₁."""

    loss: str
    ridge: float
    l1: float
    intercept: str | None = None

    @property
    def is_penalised(self) -> bool:
        return bool(self.ridge or self.l1)

    @property
    def penalises_b(self) -> bool:
        return self.intercept == PENALISED

    def on(self, data: Dataset) -> Problem:
        strength = self.ridge + self.l1
        options: dict[str, Any] = {"C": Convention("lambda_half", strength), "intercept": self.intercept}
        if self.l1:
            options |= {"penalty": "elastic_net", "l1_ratio": self.l1 / strength} if self.ridge else {"penalty": "l1"}
        if loss_named(self.loss).is_likelihood:
            return (Softmax if issubclass(loss_named(self.loss), MulticlassLoss) else Logistic)(data, **options)
        return (SoftMarginSVM if self.loss in SVM_LOSSES else MulticlassSVM)(data, loss=self.loss, **options)


def losses_like(problem: Problem) -> list[str]:
    return ["logistic", *SVM_LOSSES] if problem.is_binary else ["cross_entropy", *MULTICLASS_LOSSES]


def first_passes(bench: Bench, reading: Reading, t: int = 0) -> list[tuple[Pass, Update]]:
    """Pass t from several weights, with every value."""
    seen = (magnified(bench, reading, {t: bench.subject.point(size, k // 2)}, t) for k, size in enumerate(SIZES))
    return [(run.passes[t], update) for run, update in filter(None, seen) if np.isfinite(run.passes[t].end).all()]


def strengths_in(bench: Bench, reading: Reading, loss: str, passes: list[tuple[Pass, Update]]) -> list[Objective]:
    """The penalties with which this loss gives the move in w, or some value on the way there, the last first."""
    problem = bench.problem
    size = bench.loop.w.size
    rule = replace(Rule.stated(problem), gradient=Gradient(loss=loss), on_penalty=0.0)
    to_mean = 1 / (problem.scale * (problem.C or 1.0) * problem.sample_weight.sum())
    columns = []
    for _, update in passes:
        of_losses = to_mean * update.as_a_plain_step.gradients(rule)[0].values[0]
        columns.append(
            np.column_stack([each[..., :-1].ravel() for each in (of_losses, update.start, np.sign(update.start))])
        )

    def in_w(value: Array) -> Array:
        return reading.layout.theta(np.append(value.ravel(), np.zeros(bench.loop.size - size)))[..., :-1].ravel()

    series = {key: [in_w(value) for value in values] for key, values in _of_the_size(size, passes).items()}
    objectives = []
    for key, targets in ({None: [update.move[..., :-1].ravel() for _, update in passes]} | series).items():
        if len(targets) != len(passes) or not passes:
            continue
        tolerance = passes[0][1].terms.tolerance
        fit = _fitted(np.vstack(columns), joined(targets), tolerance)
        if fit is None and len(targets[0]) > FEW_WEIGHTS:  # The step may differ from start to start.
            fit = _fitted(columns[0], targets[0], tolerance)
        if fit is not None and fit[0]:
            added = _weight_decay(bench) if key == bench.loop.w.place.grad else 0.0
            objectives.append(Objective(loss, (fit[1] + added) / fit[0], fit[2] / fit[0]))
    return sorted(objectives, key=lambda each: not each.is_penalised)


def _of_the_size(size: int, passes: list[tuple[Pass, Update]]) -> dict[Any, list[Array]]:
    """By expression or variable, the last first: its last value in each pass, or all if they are single numbers."""
    series: dict[Any, list[Array]] = {}
    for one, _ in passes:
        values: dict[Any, Array] = {
            site: each[-1] if each[-1].size > 1 else joined(each) for site, each in one.values.items()
        }
        values |= {place: value for _, place, value in one.changes}
        for key, value in reversed(values.items()):
            if value.size == size:
                series.setdefault(key, []).append(value)
    return series


def _weight_decay(bench: Bench) -> float:
    """What a PyTorch optimiser adds to the gradient, where no value shows it."""
    settings = [value for place, value in bench.loop.scope.items() if "weight_decay" in str(place)]
    return max((value for value in settings if isinstance(value, float)), default=0.0)


def _fitted(columns: Array, target: Array, tolerance: float) -> Array | None:
    """With the first column and the fewest others that leave only rounding."""
    others = range(1, columns.shape[1])
    for chosen in (each for count in range(len(others) + 1) for each in combinations(others, count)):
        used = [0, *chosen]
        if len(target) <= len(used) or not (np.isfinite(target).all() and np.isfinite(columns).all()):
            break
        fit = np.zeros(columns.shape[1])
        fit[used] = np.linalg.lstsq(columns[:, used], target)[0]
        if np.linalg.norm(columns @ fit - target) < tolerance * FITS * np.linalg.norm(target):
            is_real = abs(fit[0]) * np.linalg.norm(columns[:, 0]) > 1e-3 * np.linalg.norm(target)
            return fit if is_real else None
    return None


class Printed(NamedTuple):
    site: Site
    objective: Objective


def printed_loss(bench: Bench, passes: list[tuple[Pass, Update]]) -> Printed | None:
    """The number that the first pass prints, keeps in a history or calls a loss, if it is an objective."""
    if len(passes) < len(SIZES) - 1:
        return None
    numbers = [
        site
        for site, values in passes[0][0].values.items()
        if values[-1].size == 1 and all(site in one.values for one, _ in passes)
    ]
    shown = [site for site in numbers if re.match(r"(print|log\w*\.|[\w.\[\]'\"]*\.append\()", site.statement.text)]
    named = [
        site
        for site in numbers[::-1]
        if LIKE_A_LOSS.search(site.statement.text.partition("=")[0]) and site.parent is site.statement
    ]
    tables = {
        (loss, where): _terms_of_a_loss(bench.problem, loss, passes, *where)
        for loss in losses_like(bench.problem)
        for where in product((False, True), repeat=2)
    }
    for sites in (shown[::-1], named):
        losses = [each for site in sites for each in _as_losses(bench, site, passes, tables)]
        if losses:  # A part of the printed loss is a loss too.
            return max(losses, key=lambda each: each.objective.is_penalised)
    return None


def _as_losses(
    bench: Bench, site: Site, passes: list[tuple[Pass, Update]], tables: dict[Any, Array]
) -> Iterator[Printed]:
    target = np.array([one.values[site][-1].item() for one, _ in passes])
    for (loss, _), columns in tables.items():
        if (fit := _fitted(columns, target, passes[0][1].terms.tolerance)) is None or fit.min() < 0:
            continue
        ridge, on_b, l1 = fit[1:] / fit[0]
        if not on_b or np.isclose(on_b, ridge, rtol=0.01):
            intercept = PENALISED if on_b else "free" if bench.loop.has_b else "none"
            yield Printed(site, Objective(loss, ridge, l1, intercept))


def _terms_of_a_loss(
    problem: Problem, loss: str, passes: list[tuple[Pass, Update]], is_after: bool, is_on_all: bool
) -> Array:
    """It may be taken before the update or after, and on the batch or on all the rows."""
    lines = []
    for _, update in passes:
        w, b = problem.split(update.start - is_after * update.move)
        losses = loss_named(loss).of(problem.data.codes).value(problem.margins(w, b))
        mean = losses.mean() if is_on_all or update.rows is None else losses[update.rows].mean()
        lines.append([mean, np.sum(w**2) / 2, np.sum(np.square(b)) / 2, np.abs(w).sum()])
    return np.array(lines)


def rounded(objective: Objective, numbers: list[float], n: int) -> Objective:
    """A fitted strength becomes the one that the code's numbers spell, if one is that near."""
    spelt = [
        each
        for number, factor, count in product(numbers, (1, 2), (1, n))
        for each in (factor * number / count, factor / (number * count))
    ]

    def nearest(strength: float) -> float:
        best = min(spelt, key=lambda each: abs(each - strength))
        return best if np.isclose(best, strength, rtol=2e-3, atol=0) else float(f"{strength:.7g}")

    return replace(objective, ridge=nearest(objective.ridge), l1=nearest(objective.l1))
