"""Which route is tried first. The table is read from the top, and a route that does not apply is passed over."""

import numpy as np

from convexclf.problems.problem import Problem
from convexclf.solvers.active_set.weight_pieces import MOST_PIVOTED_FEATURES, WeightPieces
from convexclf.solvers.column_generation import ColumnGeneration
from convexclf.solvers.cvxpy_program.route import CvxpyProgram, is_affordable, is_small
from convexclf.solvers.cvxpy_program.small import SmallSlackQP
from convexclf.solvers.device import OnDevice
from convexclf.solvers.dual_ascent.route import DualAscent
from convexclf.solvers.hard_rows import HardRows
from convexclf.solvers.lagrangian.route import AugmentedLagrangian
from convexclf.solvers.linear_program.route import DualLinearProgram
from convexclf.solvers.newton.systems import FACTORED
from convexclf.solvers.proximal.route import Proximal
from convexclf.solvers.route import Table
from convexclf.solvers.row_span import RowSpan
from convexclf.solvers.smooth_loss import Newton
from convexclf.solvers.smoothed_hinge.route import SmoothedHingeNewton
from convexclf.solvers.warm_start import PivotsFromStart


def always(problem: Problem) -> bool:
    return True


def is_uneven(problem: Problem) -> bool:
    """Dense columns that are off centre or of very different sizes, which slow a method in the user's own units."""
    design = problem.design
    return not design.rows.is_sparse and bool(design.centre.any() or design.scale.max() > 100 * np.median(design.scale))


def is_tall(problem: Problem) -> bool:
    """So many dense rows that samples of them lead most of the way."""
    return not problem.rows.is_sparse and problem.rows.n > 100 * problem.design.width


def is_narrow(problem: Problem) -> bool:
    """A Hessian is quick to factor, beside what the other routes would take."""
    n, d = problem.rows.shape
    pieces = WeightPieces.count(problem)
    cube = (d + pieces / 2) ** 3
    entries = problem.design.entries
    if not pieces and problem.is_plain:  # With more rows than features, the dual is singular and its ascent slow.
        return cube <= 50 * entries + 1e9 * (n > d)
    if problem.rows.is_sparse and pieces > MOST_PIVOTED_FEATURES and n < 20 * d:
        return False  # The band then holds few rows of each feature, and the steps are many and short.
    has_fewer_columns = (
        pieces > MOST_PIVOTED_FEATURES and problem.penalty_function.has_l1 and problem.constraints is None
    )
    return cube <= 180 * entries + (0 if has_fewer_columns else d**3 if d <= FACTORED else 2000 * entries)


def has_no_ridge(problem: Problem) -> bool:
    return not problem.penalty_function.strong_convexity


def may_have_ties(problem: Problem) -> bool:
    """Beside a ridge and pieces on w, the augmented Lagrangian method sorts tied rows sooner."""
    return is_narrow(problem) and (problem.is_plain or has_no_ridge(problem))


def has_few_weights(problem: Problem) -> bool:
    """Beside a ridge, the weights that are not zero grow in number with the rows."""
    return has_no_ridge(problem) or problem.rows.n < (300 if problem.design.size > FACTORED else 30)


def is_crowded(problem: Problem) -> bool:
    """A large C on many rows leaves about as many on the margin as there are features, and dual ascent crawls."""
    reach = float(problem.cost.mean() * np.sum(problem.data.column_sizes**2))
    return problem.is_plain_svm and problem.rows.n > 2 * problem.rows.d and 2 < reach < np.inf


def is_a_wide_linear_program(problem: Problem) -> bool:
    """Newton's method takes many steps on one, each of which factors a matrix of its width."""
    is_linear = problem.loss_function.is_piecewise_linear and has_no_ridge(problem)
    entries = problem.design.entries * problem.scores_per_row
    return is_linear and is_affordable(problem) and problem.design.size**3 > 400 * entries


CVXPY = CvxpyProgram()
NEWTON = Newton()
PROXIMAL = Proximal()
QUICK = SmoothedHingeNewton()
THOROUGH = SmoothedHingeNewton(thorough=True)
LAGRANGIAN = AugmentedLagrangian()
ROW_SPAN = RowSpan(inner=[(THOROUGH, always), (NEWTON, always), (LAGRANGIAN, always)])

FIRST: Table = [
    (PivotsFromStart(), always),
    (SmallSlackQP(), always),
    (CVXPY, is_small),
    (OnDevice(), always),
    (ROW_SPAN, is_uneven),
    (PROXIMAL, lambda problem: is_uneven(problem) or not is_tall(problem)),
    (NEWTON, always),
    (PROXIMAL, always),
    (QUICK, is_narrow),
    (THOROUGH, may_have_ties),
    (LAGRANGIAN, is_crowded),
    (DualAscent(), always),
    (DualLinearProgram(), always),
]
LAST: Table = [
    (ROW_SPAN, lambda problem: not problem.rows.is_sparse),
    (CVXPY, is_a_wide_linear_program),
    (LAGRANGIAN, always),
    (ROW_SPAN, always),
    (QUICK, always),
    (THOROUGH, always),
    (CVXPY, is_affordable),
]
COLUMNS = ColumnGeneration(inner=[*FIRST, *LAST])
WITHOUT_HARD_ROWS: Table = [*FIRST, (COLUMNS, has_few_weights), *LAST, (COLUMNS, always)]
ROUTES: Table = [(HardRows(inner=WITHOUT_HARD_ROWS), always), *WITHOUT_HARD_ROWS]
