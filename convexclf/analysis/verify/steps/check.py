"""`verify_steps`: whether each iterate follows from the one before. It needs no convergence and no solve."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from convexclf.analysis.verify.steps.replay import Replay, largest
from convexclf.analysis.verify.steps.rules import Form, Rule, correct_forms
from convexclf.analysis.verify.steps.search import ACCUSING, Account, accounts, accounts_within_rounding
from convexclf.analysis.verify.steps.terms import LossTerms
from convexclf.analysis.verify.steps.updates import Updates
from convexclf.errors import InputError
from convexclf.problems.problem import Problem, check_problem
from convexclf.results import Record
from convexclf.rows import Array

UNKNOWN = "unknown"
AT_ONCE = 64  # Updates that are replayed together.
EXAMINED = 40  # The most updates on which a cause is sought.
EXAMINED_WORK = 2e8  # Entries of X that those may hold, though six are always examined.


@dataclass(frozen=True, eq=False, repr=False)
class StepCheck(Record):
    ok: bool
    """Whether every update is a gradient step on the problem, to rounding."""
    first_bad: int | None
    """The index of the first iterate that does not follow from the one before."""
    cause: str | None
    """A sentence for each slip, in which the intercept is b. It starts with "unknown" if no one cause fits."""
    bugs: tuple[str, ...]
    """A short name for each of those slips."""
    C: float | None
    """Our C that the steps really follow. None if they follow no penalty, another loss's rows, or nothing known."""
    updates: int
    is_penalty_checked: bool = True
    """False if the updates pass, and would also pass with half the penalty, which is then lost in their rounding."""

    def __bool__(self) -> bool:
        return self.ok

    def summary(self) -> str:
        if self.ok:
            hidden = ", but the penalty is too small beside their rounding to be checked: use float64, or raise it"
            return (
                f"all {self.updates:,} updates follow from the stated objective{hidden * (not self.is_penalty_checked)}"
            )
        follows = "" if self.C is None else f"\nthe steps follow our C = {self.C:.6g}"
        return f"iterate {self.first_bad} does not follow from the one before\n{self.cause}{follows}"


class FirstMisses(NamedTuple):
    """The first update that misses by more than each precision allows, or the number of updates if none does."""

    in_double: int
    in_single: int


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
    """Replay each update of a gradient-descent loop, and if one does not follow, name the slip that explains it.

    `iterates` holds the start and the weights after every update, in any form that `verify_run` takes. `step` is a
    number, one per update or a function of t = 1, 2, ..., on the objective in the problem's convention. `batches` lists
    each update's rows. `momentum` starts at zero. `rounding` is what each number lost if it was printed to few digits.
    """
    check_problem(problem)
    updates = Updates.of(problem, iterates, step, batches, momentum, nesterov, rounding)
    if problem.is_hard or (problem.constraints is not None and updates.box is None):
        raise InputError(
            "steps cannot be replayed under a hard margin, or constraints other than bounds: use verify_run"
        )
    with np.errstate(all="ignore"):  # A rule that overflows does not fit.
        found = _check(updates)
    if len(beyond := updates.beyond_bounds()) and beyond[0] < (found.first_bad or np.inf):
        cause = "The update leaves the bounds on w: clip the weights to them after each step."
        return StepCheck(False, int(beyond[0]) + 1, cause, ("not_clipped",), found.C, updates.count)
    return found


def _check(updates: Updates) -> StepCheck:
    terms = LossTerms(updates)
    by_form = {}
    for form in correct_forms(updates):
        by_form[form] = _first_misses(terms, form)
        if by_form[form].in_double == updates.count:
            return _passed(terms, form)

    longest = max(by_form, key=lambda form: by_form[form][::-1])
    is_within_rounding = by_form[longest].in_single == updates.count
    firsts = {form: first.in_double if is_within_rounding else first.in_single for form, first in by_form.items()}
    replays = [Replay(terms, form, _examined(updates, firsts[longest])) for form in by_form]
    found = accounts_within_rounding(replays) if is_within_rounding else accounts(replays)
    if is_within_rounding and not found:
        return _passed(terms, longest)
    if not np.diff(updates.iterates, axis=0).any() and updates.iterates.any():
        same = "Every iterate is the same: the loop changes nothing, or it stores one array many times and not copies."
        return StepCheck(False, firsts[longest] + 1, same, ("no_copies",), None, updates.count)
    return _failed(updates, firsts[found[0].form if found else longest], found)


def _passed(terms: LossTerms, form: Form) -> StepCheck:
    updates = terms.updates
    problem = updates.problem
    stated = Rule.stated(problem)
    replay = Replay(terms, form, _examined(updates, updates.count))
    halved = replay.misses(replace(stated, on_penalty=stated.on_penalty / 2))
    is_checked = not problem.is_penalised or halved.are_worse_than(replay.misses(stated), ACCUSING)
    return StepCheck(True, None, None, (), problem.C, updates.count, bool(is_checked))


def _failed(updates: Updates, first: int, found: list[Account]) -> StepCheck:
    if len(found) == 1:
        C = found[0].rule.C(updates.problem, int(updates.sizes.max()))
        return StepCheck(False, first + 1, " ".join(found[0].sentences), found[0].names, C, updates.count)
    cause = (
        f"{UNKNOWN}: no usual slip replays these updates. Check that the steps, batches and data are the loop's own."
    )
    if found:
        either = " Or: ".join(" ".join(account.sentences) for account in found[:3])
        cause = f"{UNKNOWN}: these updates cannot tell some causes apart, so give more of them. {either}"
    return StepCheck(False, first + 1, cause, (), None, updates.count)


def _first_misses(terms: LossTerms, form: Form) -> FirstMisses:
    updates = terms.updates
    in_double = updates.count
    for start in range(0, updates.count, AT_ONCE):
        chosen = np.arange(start, min(start + AT_ONCE, updates.count))
        misses = Replay(terms, form, chosen).misses(Rule.stated(updates.problem))
        in_double = int(np.min(chosen[largest(misses.in_double) > 1], initial=in_double))
        if len(bad := chosen[largest(misses.in_single) > 1]):
            return FirstMisses(in_double, int(bad[0]))
    return FirstMisses(in_double, updates.count)


def _examined(updates: Updates, first: int) -> Array:
    """The updates from the first bad one on, and some from before it, which a true cause must fit too."""
    rows = updates.problem.rows
    most = int(np.clip(EXAMINED_WORK / (updates.sizes.mean() * rows.stored / rows.n + 1), 6, EXAMINED))
    later = np.arange(first, min(first + most * 3 // 4, updates.count))
    earlier = np.linspace(0, first - 1, min(first, most - len(later))).astype(int)
    return np.union1d(earlier, later)
