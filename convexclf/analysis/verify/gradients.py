"""`check_gradient`: a user's gradient function against the problem's.

At a large C the loss's part of a gradient is so much larger than the penalty's that single precision's rounding of the
first can exceed all of the second. So three questions are asked of each coordinate:

1. At ordinary points, is it right to the rounding of its own terms?
2. Does its error there follow the weight itself, as a wrong penalty's would and rounding does not?
3. So far from zero that the penalty outweighs any bounded loss, is it still right?
"""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from convexclf.analysis.verify.advice import PARALLEL
from convexclf.analysis.verify.code.check import checks
from convexclf.analysis.verify.code.driver import DRIVER, driver
from convexclf.analysis.verify.code.result import CodeCheck, changed_lines, in_brief, place_of
from convexclf.analysis.verify.signatures import as_homework
from convexclf.analysis.verify.steps.replay import Replay
from convexclf.analysis.verify.steps.rules import Rule, Style
from convexclf.analysis.verify.steps.terms import LossTerms
from convexclf.analysis.verify.steps.updates import Updates
from convexclf.analysis.verify.verdict import RIGHT, WRONG
from convexclf.certify.judgement import UNDECIDED
from convexclf.data.numbers import positive
from convexclf.descent.optimisers import Optimiser
from convexclf.errors import InputError, listed
from convexclf.io.weights.layouts import layouts
from convexclf.io.weights.shapes import iterate_of
from convexclf.problems.losses.base import MulticlassLoss
from convexclf.problems.problem import Problem, check_problem
from convexclf.results import Judged, Record
from convexclf.rows import EPS, Array

SIZES = (0.3, 1.0, 2.0, 4.0) * 4  # Typical scores at the points tried, so that every part of the loss is visited.
CANDIDATE_FACTORS = 20
SIGNIFICANT = 15  # Standard errors by which a penalty's fitted weight must be off. Rounding gives a few.
SMALLEST_SLIP = 0.5  # In the penalty's weight, as when a factor of 2 is lost.
FAR = 20  # At the far point, each weight is this many times the most that the losses can add to its derivative.

Gradient = Callable[..., Any]
MOST_LISTED = 8


@dataclass(frozen=True, eq=False, repr=False)
class GradientCheck(Judged, Record):
    outcome: str
    """"right" if the function is the gradient, or one positive multiple of it, which has the same minimiser. It is
    "undecided" if the penalty could not be checked, and otherwise "wrong"."""
    wrong: tuple[str, ...]
    """The features, or "b", whose derivative is off."""
    coordinates: int
    """How many derivatives there are."""
    factor: float
    """The multiple that most coordinates agree on, of the gradient in the units of the problem's `Convention`."""
    errors: Array
    """Each coordinate's relative error: w, then b."""
    is_penalty_checked: bool
    """False if the function's own rounding is so large beside the penalty that a wrong penalty could have passed."""
    called_with: str | None = None
    """The layout in which a function that takes the rows was given them."""
    search: Callable[[], CodeCheck] | None = None
    """For the line and the fix. It takes seconds, so it waits until they are asked for or printed."""

    _omitted = ("search",)
    _derived = ("ok", "cause", "file", "line", "fix", "fixed_source")

    @cached_property
    def _code(self) -> CodeCheck:
        code = None if self.search is None else self.search()
        if code is None or code.outcome != WRONG or code.file in (None, DRIVER):
            return CodeCheck(UNDECIDED)
        is_about_our_loop = "update" in str(code.cause)
        return replace(code, problem=None, cause="The gradient goes wrong here." if is_about_our_loop else code.cause)

    # As in a `CodeCheck`, where there is evidence for a line.
    cause = property(lambda self: self._code.cause)
    file = property(lambda self: self._code.file)
    line = property(lambda self: self._code.line)
    fix = property(lambda self: self._code.fix)
    fixed_source = property(lambda self: self._code.fixed_source)

    def __getstate__(self) -> dict[str, Any]:
        """The user's function need not be picklable."""
        return {"_code": self._code, **vars(self), "search": None}

    @property
    def ok(self) -> bool:
        return self.outcome == RIGHT

    def __bool__(self) -> bool:
        return self.ok

    def summary(self) -> str:
        lines = [self._headline(), self.called_with and f"called with {self.called_with}"]
        lines += [f"{place_of(self.file, self.line)}{self.cause}"] if self.line else []
        return "\n".join(filter(None, [*lines, *changed_lines(self.fix or "")]))

    def gist(self) -> str:
        return f"{WRONG}: {in_brief(self)}" if self.line else self._headline()

    def _headline(self) -> str:
        if self.factor < 0 and not self.wrong:
            return "wrong sign: this is the direction of descent, not the gradient"
        multiple = "" if self.factor == 1 else f" up to the factor {self.factor:.6g} (1/{1 / self.factor:.6g})"
        if self.outcome == UNDECIDED:
            advice = "check it in float64, or at a smaller C"
            return f"undecided: the losses' part is right{multiple}, but its rounding hides the penalty: {advice}"
        if self.ok:
            return f"the gradient is right{multiple}"
        if len(self.wrong) >= self.coordinates or (self.errors[..., :-1] >= 1).all():
            return "every coordinate is wrong: check the loss, and C against λ (see Convention)"
        if 2 * len(self.wrong) > self.coordinates > 2 * MOST_LISTED:
            share = f"{len(self.wrong):,} of the {self.coordinates:,} coordinates"
            return f"wrong in {share}: check the loss, and C against λ (see Convention)"
        return f"wrong in {listed(self.wrong)}; the rest is right{multiple}"


def check_gradient(problem: Problem, gradient: Gradient, *, tol: float = 1e-6) -> GradientCheck:
    """Compare your function for the gradient with the true one, at some random points.

    Args:
        problem: The problem whose objective it differentiates, in the units of its `Convention`.
        gradient: A function of w and b. It returns (∇w, ∇b), or one array with w's part and then b's. Or it takes
            the rows too, as ``loss(W, X, y, reg)`` does, and returns the gradient with or without the loss. It is then
            given the problem's rows and labels, and the value of its `Convention`.
        tol: The relative error that its arithmetic may make in a term. The default allows for float32.

    Returns:
        A result that is true if the function is the gradient, or one positive multiple of it. Its `wrong` names the
        coordinates that are off, `factor` is the multiple that most agree on, and `errors` holds each one's relative
        error. If it is wrong, `line` and `fix` are found as `check_code` finds them.

    Raises:
        InputError: If the problem has no gradient, or the function returns the wrong shape.

    Example:
        >>> import convexclf as cc
        >>> problem = cc.Logistic([[0], [1], [2], [3]], [0, 1, 0, 1], C=1)
        >>> cc.check_gradient(problem, problem.gradient).ok
        True
    """
    check_problem(problem)
    tol = positive("tol", tol)
    random = np.random.default_rng(0)
    sizes = np.append(np.where(problem.data.column_norms > 0, problem.data.column_sizes, 1.0), 1.0)
    sizes[-1] = 1.0 if problem.has_intercept else np.inf
    points = np.array([size * random.standard_normal(problem.shape) / sizes / np.sqrt(len(sizes)) for size in SIZES])
    true = np.array([problem.join(*problem.gradient(*problem.split(theta))).ravel() for theta in points])
    with np.errstate(all="ignore"):
        homework = as_homework(problem, gradient, points[:3])
    gradient = homework or gradient
    by_layout = np.stack([_call(problem, gradient, theta) for theta in points], axis=1)
    layout = _best_agreeing(by_layout, true)
    given = by_layout[layout]
    allowed = _rounding(problem, points, tol)
    lengths = np.maximum(np.linalg.norm(true, axis=0), 1e-300)

    with np.errstate(all="ignore"):

        def is_close(factor: float) -> Array:
            return np.asarray((np.abs(given / factor - true) <= allowed).all(axis=0))

        ratios = np.einsum("ij,ij->j", given, true / lengths) / lengths
        candidates = [problem.scale, 1.0, *ratios[np.isfinite(ratios) & (ratios != 0)][:CANDIDATE_FACTORS]]
        factor = float(max(candidates, key=lambda ratio: np.count_nonzero(is_close(ratio))))
        misses = given / factor - true
        is_off_nearby, is_seen_nearby = _penalty_nearby(points, true, misses, tol)
        is_off_far_away, is_seen_far_away = _penalty_far_away(problem, gradient, layout, factor, tol)
        is_wrong = ~is_close(factor) | is_off_nearby | is_off_far_away
        errors = np.nan_to_num(np.linalg.norm(misses, axis=0) / lengths, nan=np.inf)
    names = problem.coefficient_names("b")
    wrong = tuple(names[j] for j in np.flatnonzero(is_wrong))
    is_seen = is_seen_nearby | (is_seen_far_away & (not problem.penalty_function.has_l1)) | ~points.any(axis=0).ravel()
    is_checked = bool(is_seen.all()) or not problem.is_penalised
    outcome = WRONG if wrong or factor < 0 else RIGHT if is_checked else UNDECIDED
    called_with = None if homework is None else homework.words
    can_be_descended = problem.constraints is None and problem.hard_rows is None and problem.rows.is_local
    search = (
        partial(_descended, problem, gradient, layout, points[1]) if outcome == WRONG and can_be_descended else None
    )
    return GradientCheck(
        outcome,
        wrong,
        problem.design.size,
        factor / problem.scale,
        errors.reshape(problem.shape),
        is_checked,
        called_with,
        search,
    )


def _best_agreeing(by_layout: Array, true: Array) -> int:
    """The layout in which the most coordinates rise and fall with the true ones, from point to point."""
    with np.errstate(all="ignore"):
        cosines = np.sum(by_layout * true, axis=1) / np.linalg.norm(by_layout, axis=1) / np.linalg.norm(true, axis=0)
    return int(np.argmax(np.count_nonzero(np.abs(cosines) > PARALLEL, axis=1)))


def _rounding(problem: Problem, points: Array, tol: float) -> Array:
    """What a relative error of `tol` in each product and sum can do to the gradient, as the replay allows for it."""
    terms = LossTerms(Updates(problem, points, points, None, None, Optimiser()), tol)
    errors = Replay(terms, Style(Optimiser()), np.arange(len(points))).gradients(Rule.stated(problem))[0].errors
    return np.asarray(errors.reshape(len(points), -1) / problem.scale + tol * np.abs(points).reshape(len(points), -1))


def _descended(problem: Problem, gradient: Gradient, layout: int, start: Array) -> CodeCheck:
    gradient_at = partial(_in_theta, problem, gradient, layout)
    *_, last = checks((driver(), (gradient_at, start, float(np.linalg.norm(start)) / 10), {}), problem)
    return last


def _in_theta(problem: Problem, gradient: Gradient, layout: int, theta: Array) -> Array:
    in_theta = _call(problem, gradient, theta)[layout].reshape(problem.shape)
    return problem.join(in_theta[..., :-1], in_theta[..., -1] * problem.has_intercept)


def _absolute_sum(problem: Problem, weights: Array) -> Array:
    """Σ weightᵢ·|(xᵢ, 1)|."""
    return problem.join(problem.rows.absolute_combine(weights).T, weights.sum(axis=0))


def _penalty_nearby(points: Array, true: Array, misses: Array, tol: float) -> tuple[Array, Array]:
    """Per coordinate, whether its penalty is off, and whether it would show if it were.

    The error is regressed on the weight, apart from a multiple of the whole gradient.
    """
    weights = points.reshape(len(points), -1)
    direction = true / np.maximum(np.linalg.norm(true, axis=0), 1e-300)
    noise_floor = 16 * EPS * np.linalg.norm(true, axis=0)

    def apart(values: Array) -> Array:
        return np.asarray(values - direction * np.sum(direction * values, axis=0))

    is_wrong = np.zeros(weights.shape[1], bool)
    is_seen = np.ones(weights.shape[1], bool)
    for slope in (apart(weights), apart(np.sign(weights))):  # Of an L2 penalty, and of an L1 penalty.
        length = np.linalg.norm(slope, axis=0)
        coefficient = np.sum(slope * apart(misses), axis=0) / length**2
        noise = np.linalg.norm(apart(misses) - coefficient * slope, axis=0) / np.sqrt(len(points) - 2) + noise_floor
        is_wrong |= (np.abs(coefficient) * length > SIGNIFICANT * noise) & (np.abs(coefficient) > 10 * tol)
        is_seen &= SMALLEST_SLIP * length > SIGNIFICANT * noise
    return is_wrong, is_seen


def _penalty_far_away(
    problem: Problem, gradient: Gradient, layout: int, factor: float, tol: float
) -> tuple[Array, Array]:
    """The same. Any loss of bounded slope is let pass there, and so is overflow: only the penalty is under test."""
    misses = np.full(np.prod(problem.shape), np.nan)
    if problem.loss_function.max_slope == np.inf:
        return np.zeros(len(misses), bool), np.zeros(len(misses), bool)
    loss = problem.loss_function
    slope = int(np.sqrt(loss.squared_slope(problem.scores_per_row))) if isinstance(loss, MulticlassLoss) else 1
    largest = _absolute_sum(problem, np.multiply.outer(problem.caps, np.full(problem.shape[:-1], slope))) + 1
    theta = FAR * largest
    theta[..., -1] *= problem.has_intercept
    with contextlib.suppress(Exception):  # Code that also computes its loss may refuse a probability of 1.
        misses = np.abs(
            _call(problem, gradient, theta)[layout] / factor - problem.penalty_function.gradient(theta).ravel()
        )
    is_seen = np.isfinite(misses)
    return is_seen & (misses > (2 * largest + tol * theta).ravel()), is_seen


def _call(problem: Problem, gradient: Gradient, theta: Array) -> Array:
    """A line for each layout. One array may be packed in any order, but a ∇w of its own must lie as w does."""
    w, b = problem.split(theta)
    returned = gradient(w, np.copy(b)[()])
    try:
        written = iterate_of(returned, problem.data, problem.shape)
        lines = [each.points.ravel() for each in layouts([written], problem.shape, has_intercept=problem.has_intercept)]
        return np.array(lines if written.b is None and written.w.ndim == 1 else lines[:1])
    except InputError as error:
        raise InputError(f"the gradient is not (∇w, ∇b), a number for each weight: {error}") from None
