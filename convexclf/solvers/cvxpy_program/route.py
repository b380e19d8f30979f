"""cvxpy solves the whole formulation, and its answer is polished."""

from collections.abc import Iterator

from convexclf.budget import Budget
from convexclf.formulations import parts
from convexclf.problems.penalties.penalty import Penalty
from convexclf.problems.problem import Problem
from convexclf.problems.terms.adversary import Adversary
from convexclf.problems.terms.ball import Ball
from convexclf.problems.terms.constraints import HardRows, LinearConstraints
from convexclf.solvers import backends
from convexclf.solvers.active_set.weight_pieces import MOST_PIVOTED_FEATURES, WeightPieces
from convexclf.solvers.cvxpy_program.guess import solve_program
from convexclf.solvers.cvxpy_program.polish import finished
from convexclf.solvers.route import Found, Request, Route
from convexclf.solvers.small_c import at_visible_C

SMALL = 25_000  # Entries of the program up to which it takes milliseconds.
SMALL_MULTICLASS = 8_000  # Softmax's cones, and the rows that tie classes together, are far more work.
MOST_FACTORED = 5000  # With more rows and more features than this, each of a solver's iterations takes seconds.


def is_small(problem: Problem) -> bool:
    """The polish takes a pivot for each piece on w, so a problem with many of those is never small."""
    has_few_entries = _entries(problem) <= (SMALL if problem.scores_per_row == 1 else SMALL_MULTICLASS)
    return problem.rows.is_local and has_few_entries and WeightPieces.count(problem) <= MOST_PIVOTED_FEATURES


def is_affordable(problem: Problem) -> bool:
    return _entries(problem) <= parts.MOST_ENTRIES / 4 and min(problem.rows.shape) <= MOST_FACTORED


def _entries(problem: Problem) -> int:
    rows = problem.rows
    return (max(rows.stored, 2 * rows.d) + 8 * rows.n) * problem.scores_per_row


class CvxpyProgram(Route):
    stage = "the program in cvxpy"
    takes_solver = True
    takes_formulation = True
    takes_terms = (LinearConstraints, Ball, Penalty, Adversary, HardRows)

    def applies(self, request: Request) -> bool:
        if request.problem.hard_rows is not None and request.problem.adversary is None:
            return False  # They come back as constraints.
        return request.problem.rows.is_local or request.formulation is not None or request.solver is not None

    def chases_a_hard_margin(self, request: Request) -> bool:
        return not is_small(request.problem)

    def memory(self, request: Request) -> float:
        return parts.bytes_for(request.problem)

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        name = request.formulation or "primal"
        solver = request.solver or backends.DEFAULT
        method = f"{name} program in cvxpy ({solver})"
        stated = at_visible_C(request.problem) if request.parameter is None else request.problem
        guess = solve_program(stated, name, request.parameter, solver, budget, scaled=True, tight=False).candidate
        for candidate, finish in finished(request.referee, guess, stated, budget):
            yield candidate, f"{method}, {finish}"
