"""A user's formulation gets the credit for an optimum only if its own solution is that optimum.

The polish reaches the problem's optimum from almost any start, so it must not be allowed to hide a program that has
another one. The built-in formulations need no such check: they are theorems.
"""

import contextlib
from typing import Any

import cvxpy as cp
import numpy as np

from convexclf.budget import Budget
from convexclf.certify.objective import evaluate
from convexclf.errors import InputError, Stuck, UncertifiedError
from convexclf.problems.candidate import Candidate
from convexclf.results import short
from convexclf.rows import Array
from convexclf.solutions.solution import Solution
from convexclf.solvers.cvxpy_program.guess import Guess, solve_program
from convexclf.solvers.cvxpy_program.polish import finished
from convexclf.solvers.referee import Referee

SAME_VALUE = 1e-7  # A hundred times the tolerance to which a solver is asked for the program's value.
SAME_RECOVERED = 1e-4  # Weights that are recovered from other variables carry the root of that tolerance.
SAME_W = 1e-4  # So do any weights that a solver finds on curved cones.
CONTROL = 100  # The miss must be this many times that of the textbook program under the same solver.


def custom_optimum(
    referee: Referee, optimum: Solution, name: str, parameter: float | None, solver: str, budget: Budget
) -> Solution:
    """Solve the program as it was written, and centred and scaled only if the solver cannot resolve that.

    A solver may fail outright at tight tolerances, so its usual ones come last. Those cannot accuse a program.
    """
    problem = referee.problem
    reasons = []
    for is_transformed, is_tight in ((False, True), (True, True), (False, False)):

        def guess(formulation: str, *, tight: bool = is_tight, is_transformed: bool = is_transformed) -> Guess:
            options = {"centred": is_transformed, "scaled": is_transformed, "tight": tight}
            return solve_program(
                problem, formulation, parameter if formulation == name else None, solver, budget.renewed(), **options
            )

        try:
            answer = guess(name)
            miss = _miss(optimum, answer.candidate)
            same = np.array([SAME_RECOVERED if answer.is_recovered else SAME_VALUE, SAME_W])
            if (miss > same).any():
                if not is_tight:
                    raise Stuck(f"at its usual tolerances {solver} misses the optimum by {miss.max():.1e}")
                excused = np.maximum(same, CONTROL * _miss(optimum, guess("primal").candidate))
                # A solver that stalls short of tight tolerances often settles at its usual ones.
                settled = answer if answer.status == cp.OPTIMAL else guess(name, tight=False)
                is_beyond = (miss > excused) & (_miss(optimum, settled.candidate) > excused)
                if settled.status == cp.OPTIMAL and is_beyond.any():
                    raise _another_optimum(optimum, name, settled, solver)
                if miss[0] > same[0] or miss[1] > excused[1]:
                    raise Stuck(f"it misses the optimum by {miss.max():.1e}, which may be the error of {solver}")
            if (
                solution := _certified(referee, answer.candidate, f"{name} program in cvxpy ({solver})", budget)
            ) is None:
                raise Stuck("its solution could not be polished")
            return solution
        except Stuck as stuck:
            reasons.append(str(stuck))
    raise UncertifiedError(
        f"the {name!r} program did not lead to a certified answer ({'; '.join(dict.fromkeys(reasons))}): "
        "try another solver, or leave the formulation out",
        candidate=None,
        gap=np.inf,
    )


def _miss(optimum: Solution, guess: Candidate) -> Array:
    """How far the guess is from the optimum, as a share of it: in the problem's objective, and in w if that is unique.

    The objective alone is not enough, since near a smooth minimum it changes by only the square of the distance.
    """
    in_objective = abs(evaluate(optimum.problem.terms, guess.w, guess.b).objective / optimum.objective - 1)
    if optimum.w_error == np.inf or optimum.collinear or not optimum.w.any():
        return np.array([in_objective, 0.0])
    w = optimum.problem.normalise(guess.w, guess.b)[0]
    return np.array([in_objective, np.linalg.norm(w - optimum.w) / np.linalg.norm(optimum.w)])


def _certified(referee: Referee, guess: Candidate, method: str, budget: Budget) -> Solution | None:
    with contextlib.suppress(Stuck):
        for candidate, finish in finished(referee, guess, referee.problem, budget.renewed()):
            if solution := referee.solution(referee.judge(candidate), f"{method}, {finish}"):
                return solution
    return referee.solution(referee.judge(guess), f"{method}, not polished")


def _another_optimum(optimum: Solution, name: str, answer: Guess, solver: str) -> InputError:
    w = answer.candidate.w
    b = answer.candidate.b
    evidence: dict[str, Any] = {"solution": optimum, "candidate": answer.candidate}
    return InputError(
        f"the {name!r} formulation has another optimum than the problem. "
        f"Its program's optimum is {answer.value:.10g}, "
        f"at w = {short(w)}, b = {short(b)}, where the problem's objective is {optimum.problem.objective(w, b):.10g}. "
        f"The problem's certified optimum is {optimum.objective:.10g}, "
        f"at w = {short(optimum.w)}, b = {short(optimum.b)}. "
        f"To solve the program itself, call f = formulate(problem, {name!r}), then f.program.solve(solver={solver!r}) "
        "and f.recover()",
        **evidence,
    )
