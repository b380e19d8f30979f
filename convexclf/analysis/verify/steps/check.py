"""`verify_steps`: whether each iterate follows from the one before. It needs no convergence and no solve."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from convexclf.analysis.verify.steps.coverage import PENALTY, why_unseen
from convexclf.analysis.verify.steps.declared import declared, declared_step
from convexclf.analysis.verify.steps.replay import Replay, first_miss, largest
from convexclf.analysis.verify.steps.rules import Style, correct_styles
from convexclf.analysis.verify.steps.search import Account, accounts, accounts_within_rounding
from convexclf.analysis.verify.steps.terms import IN_DOUBLE, IN_SINGLE, LossTerms
from convexclf.analysis.verify.steps.updates import Updates
from convexclf.analysis.verify.verdict import RIGHT, WRONG, about_layout
from convexclf.certify.judgement import UNDECIDED
from convexclf.data.precision import BFLOAT16, TF32
from convexclf.errors import InputError, check_choice
from convexclf.io.weights.layouts import Layout
from convexclf.problems.problem import Problem, check_problem
from convexclf.results import Judged, Record
from convexclf.rows import Array

UNKNOWN = "unknown"
ALL_THE_SAME = (
    "Every iterate is the same: the loop stores one array many times and not copies, or its gradient is zero, as that "
    "of a saturated sigmoid is."
)
NO_CAUSE = (
    "no usual slip replays these updates. A correct loop looks like this with clipping, or under another optimizer= or "
    "precision= than the one given. Otherwise check that the steps, batches and data are the loop's own, or let "
    "check_code find them."
)
PRECISIONS = {"tf32": TF32, "float16": TF32, "bfloat16": BFLOAT16}
CLEARLY = 30.0  # An inexact account of float64 iterates must shrink the misses by this factor.
EXAMINED = 40  # The most updates on which a cause is first sought.
EXAMINED_WORK = 2e8  # Entries of X that those may hold, though six are always examined.
SEARCHES = 4  # Each adds the updates at which the last one's causes failed.


@dataclass(frozen=True, eq=False, repr=False)
class StepCheck(Judged, Record):
    """The replay of a loop's updates, as `verify_steps` returns it. It is true only if the loop is right.

    Attributes:
        outcome: "right" if every update follows, and together they showed every part of the objective. "wrong" if a bug
            replays every update. Otherwise "undecided", which is neither a pass nor an accusation.
        first_bad: The index of the first iterate that does not follow from the one before.
        cause: A sentence for each bug, in which the intercept is b, or why the outcome is undecided. It starts with
            "unknown" if no one cause fits.
        bugs: A short name for each way in which the loop differs from what was declared. Some, such as another step,
            leave the outcome undecided.
        C: Our C that the steps really follow. It is None if they follow no penalty, another loss, or nothing known.
        updates: How many updates were replayed.
        is_penalty_checked: False if the updates would also pass with half the penalty, which is then lost in their
            rounding.
        layout: How the iterates were read, if that was not as a row per class of w and then b.
    """

    outcome: str
    first_bad: int | None
    cause: str | None
    bugs: tuple[str, ...]
    C: float | None
    updates: int
    is_penalty_checked: bool = True
    layout: str | None = None

    _derived = ("ok",)

    @property
    def ok(self) -> bool:
        """Whether the loop is right."""
        return self.outcome == RIGHT

    @property
    def is_explained(self) -> bool:
        """Whether the stated rule, or one with the named bugs, replays every update."""
        return self.first_bad is None or bool(self.bugs)

    def __bool__(self) -> bool:
        return self.ok

    def summary(self) -> str:
        if self.first_bad is not None:
            lines = [f"{self.outcome}: update {self.first_bad} does not follow from the weights before it", self.cause]
            lines += [] if self.C is None else [f"the steps follow our C = {self.C:.6g}"]
        else:
            lines = [f"{self.outcome}: all {self.updates:,} updates follow from the stated objective", self.cause]
        return "\n".join(filter(None, [*lines, about_layout(self.layout)]))


def verify_steps(
    problem: Problem,
    iterates: Any,
    step: Any = None,
    batches: Any = None,
    *,
    optimizer: Any = None,
    momentum: float = 0.0,
    nesterov: bool = False,
    rounding: float | None = None,
    precision: str | None = None,
) -> StepCheck:
    """Replay each update of a gradient-descent loop. If one does not follow, name the bug that explains it.

    Args:
        problem: What the loop is meant to minimise.
        iterates: The start, and a copy of the weights after every update, in any form that `verify_run` takes.
        step: The step size on the objective in the problem's `Convention`: a number, one for each update, or a function
            of t = 1, 2, ... By default it is the rate of a PyTorch `optimizer`.
        batches: The rows of each update. By default every update uses all of them.
        optimizer: The loop's `torch.optim` object, or ``"sgd"``, ``"momentum"``, ``"nesterov"``, ``"adam"``,
            ``"rmsprop"``, ``"adagrad"`` or the name of a built-in method with plain steps. Its state starts at zero.
        momentum: In place of an `optimizer`, the momentum, as in PyTorch's `SGD`. The velocity starts at zero.
        nesterov: Whether the momentum is Nesterov's.
        rounding: What each number lost in print, if its digits do not show that.
        precision: ``"tf32"``, ``"float16"`` or ``"bfloat16"``, if the loop multiplies in that and keeps finer weights.

    Returns:
        A `StepCheck`, whose outcome is right, wrong or undecided.

    Raises:
        InputError: If the iterates, steps or batches do not fit the problem, or it has a hard or robust margin, a
            norm as its penalty, or constraints other than bounds.

    Example:
        >>> import convexclf as cc
        >>> problem = cc.Logistic([[0], [1], [2], [3]], [0, 1, 0, 1], C=1)
        >>> run = cc.descend(problem, epochs=5, step=0.1).iterates
        >>> cc.verify_steps(problem, run, step=0.1).ok, cc.verify_steps(problem, run, step=0.3).first_bad
        (True, 1)
    """
    check_problem(problem)
    layouts = problem.layouts_of_run(iterates)
    points = layouts[0].points
    if len(bad := np.flatnonzero(~np.isfinite(points).all(axis=tuple(range(1, points.ndim))))):
        raise InputError(f"the weights hold NaN or infinity after update {bad[0]}: give only those before it")
    if precision is not None:
        check_choice("precision", precision, PRECISIONS)
    optimiser = declared(optimizer, momentum, nesterov)
    updates = Updates.of(problem, points, declared_step(step, optimizer), batches, optimiser, rounding)
    return checked(updates, layouts, PRECISIONS.get(precision or "", 0.0))


def checked(updates: Updates, layouts: Sequence[Layout], precision: float = 0.0) -> StepCheck:
    """In a layout where every update follows, or else in the first where they have a cause, or in the usual one."""
    terms = {}
    for layout in layouts:
        points = layout.points[: updates.count + 1]
        read = replace(updates, starts=points[:-1], ends=points[1:])
        terms[layout.words] = LossTerms(read, max(IN_SINGLE, precision, read.precision.max()))
    with np.errstate(all="ignore"):  # A rule that overflows does not fit.
        following = [words for words, own in terms.items() if len(terms) > 1 and _follows(own)]
        checks = []
        for words in following[:1] or terms:
            checks.append(replace(_replayed(terms[words]), layout=words))
            if checks[-1].is_explained:
                return _with_bounds(checks[-1], [terms[words].updates])
    return _with_bounds(checks[0], [own.updates for own in terms.values()])


def _follows(terms: LossTerms) -> bool:
    return any(first_miss(terms, style) == terms.updates.count for style in correct_styles(terms.updates))


def _with_bounds(check: StepCheck, in_each_layout: Sequence[Updates]) -> StepCheck:
    """Leaving the bounds is a bug under any optimiser, if it happens in every layout that is still open."""
    beyond = [updates.beyond_bounds() for updates in in_each_layout]
    if not all(map(len, beyond)) or beyond[0][0] >= (check.first_bad or np.inf):
        return check
    cause = "The update leaves the bounds on w: clip the weights to them after each step."
    return replace(check, outcome=WRONG, first_bad=int(beyond[0][0]) + 1, cause=cause, bugs=("not_clipped",))


def _replayed(terms: LossTerms) -> StepCheck:
    """Iterates in float64 are held to that precision first. Their gradients may still have come from float32."""
    if terms.updates.is_single:
        return _in_precision(terms)
    exact = _in_precision(LossTerms(terms.updates, IN_DOUBLE))
    return exact if exact.is_explained else _in_precision(terms)


def _in_precision(terms: LossTerms) -> StepCheck:
    updates = terms.updates
    firsts = {}
    for style in correct_styles(updates):
        firsts[style] = first_miss(terms, style)
        if firsts[style] == updates.count:
            return _within_rounding(terms, style)

    first = max(firsts.values())
    is_still = not updates.moves.any()
    search = _clearly_better if terms.tolerance > IN_DOUBLE and not updates.is_single else accounts
    causes = [] if is_still and updates.starts.any() else _causes(terms, search, first)
    if is_still and not causes:
        return StepCheck(WRONG, first + 1, ALL_THE_SAME, ("no_copies",), None, updates.count)
    return _failed(updates, firsts[causes[0].style] if causes else first, causes)


def _clearly_better(replays: Sequence[Replay]) -> list[Account]:
    return [
        own for own in accounts(replays) if all(each.of_stated.are_worse_than(own.misses, CLEARLY) for each in replays)
    ]


def _causes(terms: LossTerms, search: Callable[[list[Replay]], list[Account]], first: int) -> list[Account]:
    """What the search finds on some of the updates, if it then replays every one."""
    updates = terms.updates
    chosen = _examined(updates, first)
    for _ in range(SEARCHES):
        causes = search([Replay(terms, style, chosen) for style in correct_styles(updates)])
        failures = {first_miss(terms, cause.style, cause.rule) for cause in causes} - {updates.count}
        if not failures:
            return causes
        chosen = np.union1d(chosen, list(failures))
    return []


def _within_rounding(terms: LossTerms, style: Style) -> StepCheck:
    """Every update passes. In float32, a slip may still replay them far more closely than the stated rule does."""
    updates = terms.updates
    if updates.is_single and (causes := _causes(terms, accounts_within_rounding, 0)):
        replay = Replay(terms, causes[0].style, _examined(updates, 0))
        is_affected = largest(replay.of_stated.ratios - replay.misses(causes[0].rule).ratios) > 0
        return _failed(updates, int(replay.chosen[np.argmax(is_affected)]), causes)
    if (why := why_unseen([terms], style)) is None:
        return StepCheck(RIGHT, None, None, (), updates.problem.C, updates.count)
    return StepCheck(UNDECIDED, None, f"But {why}.", (), updates.problem.C, updates.count, why != PENALTY)


def _failed(updates: Updates, first: int, causes: list[Account]) -> StepCheck:
    """The loop is wrong only if something replays its updates, and nothing that does is harmless."""
    outcome = WRONG if causes and not any(cause.is_harmless for cause in causes) else UNDECIDED
    if len(causes) == 1:
        C = causes[0].rule.C(updates.problem, int(updates.sizes.max()))
        return StepCheck(outcome, first + 1, " ".join(causes[0].sentences), causes[0].names, C, updates.count)
    if causes:
        either = " Or: ".join(" ".join(cause.sentences) for cause in causes[:3])
        why = f"these updates cannot tell some causes apart, so give more, or start from random weights. {either}"
    else:
        why = NO_CAUSE + " The first iterate must be the loop's start." * updates.optimiser.has_memory
    return StepCheck(outcome, first + 1, f"{UNKNOWN}: {why}", (), None, updates.count)


def _examined(updates: Updates, first: int) -> Array:
    """The updates from the first bad one on, and some from before it, which a true cause must fit too."""
    rows = updates.problem.rows
    most = int(np.clip(EXAMINED_WORK / (updates.sizes.mean() * rows.stored / rows.n + 1), 6, EXAMINED))
    later = np.arange(first, min(first + most * 3 // 4, updates.count))
    earlier = np.linspace(0, first - 1, min(first, most - len(later))).astype(int)
    return np.union1d(earlier, later)
