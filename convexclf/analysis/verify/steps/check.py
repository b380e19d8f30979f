"""`verify_steps`: whether each iterate follows from the one before. It needs no convergence and no solve."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from convexclf.analysis.verify.iterates import read_iterates
from convexclf.analysis.verify.steps.layouts import other_layouts
from convexclf.analysis.verify.steps.replay import Replay, largest
from convexclf.analysis.verify.steps.rules import Rule, Style, correct_styles
from convexclf.analysis.verify.steps.search import ACCUSING, Account, accounts, accounts_within_rounding
from convexclf.analysis.verify.steps.terms import LossTerms, Precision
from convexclf.analysis.verify.steps.updates import Updates
from convexclf.errors import InputError
from convexclf.problems.problem import Problem, check_problem
from convexclf.results import Record
from convexclf.rows import Array

UNKNOWN = "unknown"
ALL_THE_SAME = (
    "Every iterate is the same: the loop stores one array many times and not copies, or its gradient is zero, as that "
    "of a saturated sigmoid is."
)
AT_ONCE = 64  # Updates that are replayed together.
CLEARLY = 30.0  # An inexact account of float64 iterates must shrink the misses by this factor.
EXAMINED = 40  # The most updates on which a cause is sought.
EXAMINED_WORK = 2e8  # Entries of X that those may hold, though six are always examined.


@dataclass(frozen=True, eq=False, repr=False)
class StepCheck(Record):
    """The replay of a loop's updates, as `verify_steps` returns it. It is true only if `ok` is.

    Attributes:
        ok: Whether every update is a gradient step on the problem, to rounding.
        first_bad: The index of the first iterate that does not follow from the one before.
        cause: A sentence for each bug, in which the intercept is b. It starts with "unknown" if no one cause fits.
        bugs: A short name for each of those bugs.
        C: Our C that the steps really follow. It is None if they follow no penalty, another loss, or nothing known.
        updates: How many updates were replayed.
        is_penalty_checked: False if the updates would also pass with half the penalty, which is then lost in their
            rounding.
    """

    ok: bool
    first_bad: int | None
    cause: str | None
    bugs: tuple[str, ...]
    C: float | None
    updates: int
    is_penalty_checked: bool = True

    def __bool__(self) -> bool:
        return self.ok

    def summary(self) -> str:
        if self.ok:
            passed = f"all {self.updates:,} updates follow from the stated objective"
            hidden = "the penalty is too small beside their rounding to be checked: raise it for this check"
            return passed if self.is_penalty_checked else f"{passed}, but {hidden}"
        follows = "" if self.C is None else f"\nthe steps follow our C = {self.C:.6g}"
        return f"iterate {self.first_bad} does not follow from the one before\n{self.cause}{follows}"


def verify_steps(
    problem: Problem,
    iterates: Any,
    step: Any,
    batches: Any = None,
    *,
    momentum: float = 0.0,
    nesterov: bool = False,
    rounding: float | None = None,
) -> StepCheck:
    """Replay each update of a gradient-descent loop. If one does not follow, name the bug that explains it.

    Args:
        problem: What the loop is meant to minimise.
        iterates: The start, and a copy of the weights after every update, in any form that `verify_run` takes.
        step: The step size on the objective in the problem's `Convention`: a number, one for each update, or a function
            of t = 1, 2, ...
        batches: The rows of each update. By default every update uses all of them.
        momentum: The momentum, as in PyTorch's `SGD`. The velocity starts at zero.
        nesterov: Whether the momentum is Nesterov's.
        rounding: What each number lost in print, if its digits do not show that.

    Returns:
        A `StepCheck`, which is true only if every update follows.

    Raises:
        InputError: If the iterates, steps or batches do not fit the problem, or it has a hard margin or constraints
            other than bounds.

    Example:
        >>> import convexclf as cc
        >>> problem = cc.Logistic([[0], [1], [2], [3]], [0, 1, 0, 1], C=1)
        >>> run = cc.descend(problem, epochs=5, step=0.1).iterates
        >>> cc.verify_steps(problem, run, step=0.1).ok, cc.verify_steps(problem, run, step=0.3).first_bad
        (True, 1)
    """
    check_problem(problem)
    points = read_iterates(problem, iterates)
    if len(bad := np.flatnonzero(~np.isfinite(points).all(axis=tuple(range(1, points.ndim))))):
        raise InputError(f"iterate {bad[0]} holds NaN or infinity: give only the iterates before it")
    return checked(Updates.of(problem, points, step, batches, momentum, nesterov, rounding))


def checked(updates: Updates) -> StepCheck:
    with np.errstate(all="ignore"):  # A rule that overflows does not fit.
        found = _replayed(LossTerms(updates))
        if not found and not found.bugs:
            _check_layout(updates.first(min(updates.count, EXAMINED)))
    if len(beyond := updates.beyond_bounds()) and beyond[0] < (found.first_bad or np.inf):
        cause = "The update leaves the bounds on w: clip the weights to them after each step."
        return StepCheck(False, int(beyond[0]) + 1, cause, ("not_clipped",), found.C, updates.count)
    return found


def _replayed(terms: LossTerms) -> StepCheck:
    """Iterates in float64 are held to that precision first. Their gradients may still have come from float32."""
    if terms.updates.is_single:
        return _in_precision(terms, Precision.SINGLE)
    exact = _in_precision(terms, Precision.DOUBLE)
    return exact if exact.ok or exact.bugs else _in_precision(terms, Precision.SINGLE)


def _in_precision(terms: LossTerms, precision: Precision) -> StepCheck:
    updates = terms.updates
    styles = correct_styles(updates)
    firsts = {}
    for style in styles:
        firsts[style] = _first_miss(terms, style, precision)
        if firsts[style] == updates.count:
            return _within_rounding(terms, style, precision)

    first = max(firsts.values())
    if not np.diff(updates.iterates, axis=0).any() and updates.iterates.any():
        return StepCheck(False, first + 1, ALL_THE_SAME, ("no_copies",), None, updates.count)
    replays = [Replay(terms, style, precision, _examined(updates, first)) for style in styles]
    found = accounts(replays)
    if precision is Precision.SINGLE and not updates.is_single:
        found = [own for own in found if all(each.of_stated.are_worse_than(own.misses, CLEARLY) for each in replays)]
    return _failed(updates, firsts[found[0].style] if found else first, found)


def _within_rounding(terms: LossTerms, style: Style, precision: Precision) -> StepCheck:
    """Every update passes. In float32, a slip may still replay them far more closely than the stated rule does."""
    updates = terms.updates
    problem = updates.problem
    replays = {each: Replay(terms, each, precision, _examined(updates, 0)) for each in correct_styles(updates)}
    if updates.is_single and (found := accounts_within_rounding(list(replays.values()))):
        replay = replays[found[0].style]
        is_affected = largest(replay.of_stated.ratios - found[0].misses.ratios) > 0
        return _failed(updates, int(replay.chosen[np.argmax(is_affected)]), found)
    stated = Rule.stated(problem)
    replay = Replay(terms, style, precision, _examined(updates, updates.count))
    halved = replay.misses(replace(stated, on_penalty=stated.on_penalty / 2))
    is_checked = not problem.is_penalised or halved.are_worse_than(replay.of_stated, ACCUSING)
    return StepCheck(True, None, None, (), problem.C, updates.count, bool(is_checked))


def _failed(updates: Updates, first: int, found: list[Account]) -> StepCheck:
    if len(found) == 1:
        C = found[0].rule.C(updates.problem, int(updates.sizes.max()))
        return StepCheck(False, first + 1, " ".join(found[0].sentences), found[0].names, C, updates.count)
    if found:
        either = " Or: ".join(" ".join(account.sentences) for account in found[:3])
        why = f"these updates cannot tell some causes apart, so give more, or start from random weights. {either}"
    else:
        why = "no usual slip replays these updates. Check that the steps, batches and data are the loop's own."
        why += " With momentum, the first iterate must be the loop's start." if updates.momentum else ""
    return StepCheck(False, first + 1, f"{UNKNOWN}: {why}", (), None, updates.count)


def _check_layout(updates: Updates) -> None:
    """A correct loop whose weights were read in the wrong order gets an error, and no verdict."""
    for words, points in other_layouts(updates.problem, updates.iterates):
        terms = LossTerms(replace(updates, iterates=points))
        is_right = any(_first_miss(terms, each, Precision.SINGLE) == updates.count for each in correct_styles(updates))
        if is_right and not np.array_equal(points, updates.iterates):
            raise InputError(f"the updates follow if {words}: give each iterate as (w, b), with a row of w per class")


def _first_miss(terms: LossTerms, style: Style, precision: Precision) -> int:
    """The first update that misses by more than rounding allows, or the number of updates if none does."""
    count = terms.updates.count
    for chosen in np.split(np.arange(count), range(2, count, AT_ONCE)):
        if len(bad := chosen[largest(Replay(terms, style, precision, chosen).of_stated.ratios) > 1]):
            return int(bad[0])
    return count


def _examined(updates: Updates, first: int) -> Array:
    """The updates from the first bad one on, and some from before it, which a true cause must fit too."""
    rows = updates.problem.rows
    most = int(np.clip(EXAMINED_WORK / (updates.sizes.mean() * rows.stored / rows.n + 1), 6, EXAMINED))
    later = np.arange(first, min(first + most * 3 // 4, updates.count))
    earlier = np.linspace(0, first - 1, min(first, most - len(later))).astype(int)
    return np.union1d(earlier, later)
