"""From a guess that is good to a few digits to the optimum itself, by the pivots that suit the loss."""

from convexclf.budget import Budget
from convexclf.problems.candidate import Candidate
from convexclf.problems.coordinates import Coordinates
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.rows import Array
from convexclf.solvers.active_set.linear import PrimalDual, polish_linear
from convexclf.solvers.active_set.multiclass import polish_pairs
from convexclf.solvers.active_set.smooth import polish_quadratic, polish_smooth


def polish_by_pivots(coordinates: Coordinates, guess: PrimalDual, budget: Budget, max_pivots: int) -> Candidate:
    problem = coordinates.problem
    loss = problem.loss_function
    if isinstance(loss, PairLoss):
        return polish_pairs(coordinates, loss, guess, budget, max_pivots=max_pivots)
    if loss.is_piecewise_linear:
        return polish_linear(problem, coordinates.design, guess, budget, max_pivots=max_pivots)
    return polish_differentiable(coordinates, guess.theta, budget, max_pivots)


def polish_differentiable(
    coordinates: Coordinates, theta: Array, budget: Budget, max_pivots: int | None = None
) -> Candidate:
    problem = coordinates.problem
    if problem.loss_function.is_piecewise_quadratic and problem.penalty_function.strong_convexity and theta.any():
        return polish_quadratic(coordinates, theta, budget)
    return polish_smooth(coordinates, theta, budget, max_pivots)
