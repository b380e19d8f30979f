"""Every route. Their order here only breaks ties in cost."""

from convexclf.solvers.column_generation import ColumnGeneration
from convexclf.solvers.cvxpy_program.route import CvxpyProgram
from convexclf.solvers.cvxpy_program.small import SmallSlackQP
from convexclf.solvers.dual_ascent.route import DualAscent, LagrangianThenDual
from convexclf.solvers.hard_rows import HardRows
from convexclf.solvers.lagrangian.route import AugmentedLagrangian
from convexclf.solvers.linear_program import DualLinearProgram
from convexclf.solvers.newton.route import Newton
from convexclf.solvers.proximal.route import Proximal
from convexclf.solvers.route import Route
from convexclf.solvers.row_span import RowSpan
from convexclf.solvers.smoothed_hinge.route import SmoothedHingeNewton

DIRECT: tuple[Route, ...] = (
    SmallSlackQP(),
    CvxpyProgram(),
    CvxpyProgram(scaled=False),
    Newton(),
    Proximal(),
    SmoothedHingeNewton(),
    SmoothedHingeNewton(thorough=True),
    DualAscent(),
    LagrangianThenDual(),
    AugmentedLagrangian(),
    DualLinearProgram(),
)
WITHOUT_HARD_ROWS: tuple[Route, ...] = (
    *DIRECT,
    RowSpan(inner=(SmoothedHingeNewton(thorough=True), Newton(), AugmentedLagrangian())),
    ColumnGeneration(inner=DIRECT, successor=DualLinearProgram()),
)
ROUTES = (*WITHOUT_HARD_ROWS, HardRows(inner=WITHOUT_HARD_ROWS))
