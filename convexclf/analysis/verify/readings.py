"""What a run's curves show: that it converged, or which of the usual ways it failed to."""

from typing import Any, NamedTuple

import numpy as np

from convexclf.analysis.verify import advice
from convexclf.analysis.verify.advice import FIX_GRADIENT, RUN_LONGER, Advice, Moves
from convexclf.analysis.verify.curves import Run
from convexclf.analysis.verify.diagnosis import Diagnosis, diagnose, is_in_catalogue
from convexclf.analysis.verify.goal import Goal, pace
from convexclf.analysis.verify.steps.check import StepCheck
from convexclf.analysis.verify.trends import FEWEST, PROGRESS, is_steady, levels, rate
from convexclf.analysis.verify.verdict import WRONG
from convexclf.analysis.verify.weights import judged
from convexclf.certify.judgement import ALARM
from convexclf.errors import listed
from convexclf.problems.problem import Problem
from convexclf.rows import Array

FEASIBLE = 1e-3
ARRIVED = 1e-9
STAYED = 1e-6  # The last iterate of a converged run passes `verify` at this tolerance, unless its own is looser.
WANDERING = 0.3  # Iterates whose net move is under this share of their path are going nowhere.
SETTLED = 0.05  # A run whose second half moved by this share of its distance from the optimum will not get there.
AT_REST = 0.01  # Moves of this share of the longest have come to rest.
FAR = 1e-2  # A run that would still be this far off at eight times its length needs more than patience.


class Finding(NamedTuple):
    reading: str
    words: str
    advice: Advice | None = None
    diagnosis: Diagnosis | None = None


def finding(goal: Goal, points: Array, run: Run, steps: StepCheck | None, tol: float, *, has_blown_up: bool) -> Finding:
    # A loop with a bug may end near the optimum, and that is not enough.
    if steps is not None and steps.outcome == WRONG:
        tol = min(tol, ARRIVED)
    if has_blown_up:
        found = _blown_up(goal.problem, points, run)
    elif goal.is_direction:
        found = _in_direction(goal.problem, points, run)
    else:
        found = _near_the_optimum(goal, points, run, tol) or _away_from_it(goal, points, run, steps)
    return _with_steps(found, steps)


def _blown_up(problem: Problem, points: Array, run: Run) -> Finding:
    words = f"Diverging: iterate {len(points)} is not finite"
    if len(points) > 1 and run.objective[-1] < run.objective[0]:
        guard = Advice("guard", "Guard each exponential, logarithm and division against overflow.")
        return Finding("diverging", f"{words}, though the objective had fallen.", guard)
    return _growing(problem, points, f"{words}, and the objective grows.")


def _growing(problem: Problem, points: Array, words: str = "Diverging: the objective grows.") -> Finding:
    return Finding("diverging", words, advice.for_rising(Moves.of(problem, points[:FEWEST])))


def _with_steps(found: Finding, steps: StepCheck | None) -> Finding:
    """A slip that the replay has named takes the place of advice from the curves."""
    if steps is None:
        return found
    if steps.ok:
        return _settled(advice.SHUFFLE) if found.advice is FIX_GRADIENT else found
    if steps.first_bad is None:
        return found._replace(words=f"Every update follows. {steps.cause} {found.words}")
    words = f"Update {steps.first_bad} does not follow from the weights before it"
    if not steps.bugs:
        return found._replace(words=f"{words} by a plain gradient step, for no known cause. {found.words}")
    if found.reading in ("converged", "alarm"):
        return found._replace(words=f"{found.words} {words}. {steps.cause}")
    if steps.outcome == WRONG:
        reading = "diverging" if found.reading == "diverging" else "other_objective"
        return Finding(reading, f"{words}.", Advice("fix_gradient", steps.cause or ""))
    if "b_sign" in steps.bugs:
        return Finding("other_objective", f"{words} if the scores are w·x + b.", advice.NEGATE_B)
    return found._replace(words=f"{steps.cause} {found.words}")  # The gradient is right, so the curves' advice stands.


def _near_the_optimum(goal: Goal, points: Array, run: Run, tol: float) -> Finding | None:
    """What the last iterate and the last fifth of the curve settle."""
    problem = goal.problem
    gaps = np.abs(run.suboptimality)
    early, late = levels(gaps)
    stayed = max(STAYED, tol)
    verdict = judged(problem, points[-1], max(FEASIBLE, tol), goal.solution)
    if late > 2 * max(early, gaps[0]) and late > tol:
        return _rising(problem, points, gaps)
    if verdict.outcome == ALARM:
        return Finding("alarm", f"Alarm: at the last iterate {verdict.explanation}.")
    if late <= tol and (verdict := judged(problem, points[-1], stayed, goal.solution)):
        if gaps[-max(1, len(gaps) // 5) :].max() > stayed:  # It has not stayed there.
            return None
        return Finding("converged", f"Converged{rate(gaps[: np.argmax(gaps <= tol)])}.")
    if verdict.broken_constraints:
        words = f"Minimising another problem: the last iterate breaks {listed(verdict.broken_constraints)}."
        return Finding("other_objective", words, Advice("project", "Project onto the constraints after each step."))
    if late <= tol and gaps[-1] <= stayed and problem.is_hard:
        words = "The hyperplane is the optimum's, but w has another length:"
        return Finding("other_objective", words, Advice("rescale", "divide w and b by the least margin."))
    if late <= tol:
        words = f"Reached the optimum and left it again: the last iterate is {gaps[-1]:.1e} above."
        return Finding("diverging", words, advice.shorter(Moves.of(problem, points[-2:])))
    return None


def _rising(problem: Problem, points: Array, gaps: Array) -> Finding:
    """A smooth rise against neither the gradient nor a limit of stability is a drift toward another resting place.

    Momentum that overshoots looks the same until it turns, so the drift must have come to rest.
    """
    early = Moves.of(problem, points[:FEWEST])
    moves = np.diff(points, axis=0).reshape(len(points) - 1, -1)
    is_drifting = np.linalg.norm(moves[-1]) < np.linalg.norm(moves[0]) and np.vdot(moves[-1], moves[-2]) >= 0
    if not (is_drifting and is_steady(gaps, 1) and early.cosine > -advice.PARALLEL):
        return _growing(problem, points)
    lengths = np.linalg.norm(moves, axis=1)
    if lengths[-max(2, len(moves) // 4) :].max() > AT_REST * lengths.max():
        return Finding("stalled", "The objective is rising slowly.", advice.WAIT_AND_SEE)
    return _settled(FIX_GRADIENT if Moves.of(problem, points[:2]).is_one_step else advice.SHUFFLE)


class Travel(NamedTuple):
    """How far the iterates of a run's second half went."""

    path_length: float
    net_move: float
    remaining: float
    """From `centre` to the optimum."""
    from_start: float
    centre: tuple[Array, Any]
    """The mean of the last quarter."""

    @classmethod
    def of(cls, goal: Goal, points: Array) -> "Travel":
        problem = goal.problem
        tail = points[len(points) // 2 :]
        path_length = np.linalg.norm(np.diff(tail, axis=0).reshape(len(tail) - 1, -1), axis=1).sum()
        centre = problem.normalise(*problem.split(tail[len(tail) // 2 :].mean(axis=0)))
        remaining = np.linalg.norm(problem.join(*centre) - problem.join(goal.solution.w, goal.solution.b))
        net_move = np.linalg.norm(tail[-1] - tail[0])
        return cls(path_length, float(net_move), float(remaining), float(np.linalg.norm(tail[-1] - points[0])), centre)

    @property
    def is_wandering(self) -> bool:
        return self.net_move < WANDERING * self.path_length

    @property
    def has_stopped(self) -> bool:
        return self.net_move <= min(self.remaining / 5, max(WANDERING * self.path_length, self.from_start / 10))


def _away_from_it(goal: Goal, points: Array, run: Run, steps: StepCheck | None) -> Finding:
    problem = goal.problem
    travel = Travel.of(goal, points)
    moving = advice.moving_part(points)
    first_move = Moves.of(problem, points[:2])
    late = moving[(len(moving) - 1) // 2 :]
    last_moves = Moves.of(problem, late)

    # An unfinished run looks like the optimum at a smaller C, so only one that has nearly stopped is diagnosed.
    # Moves that are the stated gradient's, by the replay or by their direction, are no other objective's.
    is_replayed = steps is not None and steps.is_explained and steps.is_penalty_checked
    is_in_doubt = not last_moves.is_full_batch and not is_replayed
    diagnosis = None
    if travel.has_stopped and is_in_catalogue(problem) and is_in_doubt:
        diagnosis = diagnose(problem.data, None, *travel.centre)
    if diagnosis and diagnosis.differences(problem):
        words = f"Converging to another objective's optimum: {diagnosis.summary()}."
        is_only_the_sign = diagnosis.differences(problem) == ["intercept_sign"]
        return Finding("other_objective", words, advice.NEGATE_B if is_only_the_sign else FIX_GRADIENT, diagnosis)
    found = _trend(points, np.abs(run.suboptimality), travel, first_move, last_moves)
    if not is_replayed and (factor := advice.penalty_factor(problem, late)) is not None:
        words = f"Heading for another objective's optimum: its moves follow a gradient {advice.with_penalty(factor)}."
        found = Finding("other_objective", words, FIX_GRADIENT)
    elif found.advice and found.advice.cure == RUN_LONGER.cure and not (is_replayed or last_moves.is_full_batch):
        found = found._replace(advice=advice.if_it_is_right(found.advice))
    return found._replace(diagnosis=diagnosis)


def _trend(points: Array, gaps: Array, travel: Travel, first_move: Moves, last_moves: Moves) -> Finding:
    early, late = levels(gaps)
    quarter = gaps[len(gaps) // 5 : len(gaps) // 4 + 1].mean()
    has_shrunk = advice.has_shrunk(first_move, last_moves)
    if travel.is_wandering:
        cure = advice.for_jumping(last_moves, late)
    elif has_shrunk:
        cure = advice.for_settled(first_move, last_moves)
    else:
        cure = advice.for_slow(last_moves, travel.remaining / (travel.net_move or np.nan))

    if late < PROGRESS * early and (not travel.is_wandering or late < quarter / 2):
        is_too_far = late * (late / early) ** 3 > FAR or (travel.is_wandering and late > advice.HIGH_FLOOR)
        return Finding("converging", f"Converging{rate(gaps)}.", cure if is_too_far else advice.run_longer(last_moves))
    if travel.is_wandering:
        return _jumping(cure, late)
    if is_steady(gaps, 1) and not has_shrunk:
        return _rising(last_moves.problem, points, gaps)
    if has_shrunk:
        return _settled(cure)
    if travel.net_move < SETTLED * travel.remaining and travel.has_stopped and last_moves.cosine < advice.ALONG:
        return _settled(FIX_GRADIENT if first_move.is_one_step else advice.SHUFFLE)
    return Finding("crawling", "Crawling: still moving steadily, but very slowly.", cure)


def _settled(cure: Advice) -> Finding:
    if cure is FIX_GRADIENT:
        return Finding("other_objective", "Settling away from the optimum, so it follows another objective.", cure)
    return Finding("stalled", "Stalled away from the optimum.", cure)


def _jumping(cure: Advice, floor: float) -> Finding:
    if cure.cure == "decay":
        return Finding("stalled", f"Stalled on a step-size floor near {floor:.1e}: the iterates jump about.", cure)
    return Finding("diverging", f"Unstable: the iterates jump about at a suboptimality near {floor:.1e}.", cure)


def _in_direction(problem: Problem, points: Array, run: Run) -> Finding:
    lead = "The classes are separated, so the loss has no minimiser."
    early, late = levels(run.suboptimality)
    is_separating = problem.least_margin(problem.margins(*problem.split(points[-1]))) > 0
    half_way = run.angles[(len(points) - 1) // 2]
    if is_separating and (run.angle < half_way or run.angle < 1e-6):
        words = f"{lead} Converging in direction to the maximum margin, in which b counts as a weight"
        how_fast = f": {pace(run.angles)}" if run.angle < half_way else ""
        return Finding("converging_in_direction", f"{words}{how_fast}.")
    if late > early or late > run.suboptimality[0]:
        return _growing(problem, points, f"{lead} But this run's loss rises.")
    lack = "it does not yet separate them"
    if is_separating:
        lack = "its angle to the maximum-margin direction is not yet falling"
    if late < early:
        return Finding("crawling", f"{lead} This run's loss falls, but {lack}.", advice.if_it_is_right(RUN_LONGER))
    return Finding("stalled", f"{lead} This run has stopped, and {lack}.", advice.HOLD_THE_STEP)
