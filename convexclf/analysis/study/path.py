"""`c_path`: the exact, piecewise-linear path of the soft-margin optimum in C."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from convexclf.analysis.study.parametric import Stretch, stretches, tie_tolerances
from convexclf.budget import Budget
from convexclf.certify import linear_program
from convexclf.certify.gate import TOLERANCE
from convexclf.certify.path import relative_gaps
from convexclf.data.numbers import positive
from convexclf.errors import InputError, NotSeparableError, Stuck, UncertifiedError
from convexclf.markup import Cells
from convexclf.problems.candidate import Candidate
from convexclf.problems.design import Design
from convexclf.problems.kinds import HardMarginSVM
from convexclf.problems.problem import Problem, check_problem
from convexclf.results import MOST_SHOWN, Record
from convexclf.rows import EPS, Array, blas, matrices
from convexclf.solutions.intercept import best_intercepts
from convexclf.solutions.solution import Solution
from convexclf.solvers.active_set.polish import INVISIBLE, without_noise
from convexclf.solvers.referee import Referee
from convexclf.solvers.solve import solve

# There are about 2n breakpoints, each a pass over X.
MOST_ROWS = 50_000
MOST_FEATURES = 2000
MOST_ENTRIES = 5_000_000
SAME_W = 1e-8  # Where interpolation loses too many digits for a certificate, w must be this near a certified one.
POSITIONS = ("outside", "on", "inside")


@dataclass(frozen=True, repr=False)
class Event(Record):
    """At C, a row moves between "inside" the margin, "on" it and "outside"."""

    C: float
    row: int
    before: str
    after: str


@dataclass(frozen=True, eq=False, repr=False)
class CPath(Record):
    """The soft margin's optimum over a range of C, as `c_path` returns it.

    Attributes:
        knots: C_min, every breakpoint, and then C_max. Between two knots, w is linear in C.
        weights: The weights at each knot.
        support_counts: Between each two knots, the number of rows on or inside the margin.
        events: Each says that at its `C`, a `row` moves from one side of the margin (`before`) to another (`after`).
        hard_margin_C: The least C from which the optimum is the hard margin's, in the range or not. It is None if there
            is no hard margin, and NaN if that or the least C could not be settled.
    """

    problem: Problem
    knots: Array
    weights: Array
    support_counts: Array
    events: tuple[Event, ...]
    hard_margin_C: float | None
    _stretches: tuple[tuple[Stretch, Array], ...]
    """Each with only the shares that changed, and their rows."""
    _design: Design
    """The stretches' coordinates."""

    _omitted = ("_stretches", "_design")
    _derived = ("breakpoints", "hard_margin")

    @property
    def breakpoints(self) -> Array:
        """The values of C at which some row moves onto or off the margin."""
        return self.knots[1:-1]

    @property
    def hard_margin(self) -> str:
        """One of "found", "none" or "unknown"."""
        if self.hard_margin_C is None:
            return "none"
        return "unknown" if np.isnan(self.hard_margin_C) else "found"

    def at(self, C: float) -> Solution:
        """The certified optimum at C, by interpolation."""
        C = positive("C", C)
        if not self.knots[0] <= C <= self.knots[-1]:
            raise InputError(
                f"C is {C:g} and the path runs from {self.knots[0]:g} to {self.knots[-1]:g}: compute a wider one"
            )
        shares = np.zeros(self.problem.rows.n)
        for stretch, changed in self._stretches:
            shares[changed] = stretch.shares
            if stretch.C[-1] >= C:
                break
        referee = Referee(self.problem.replace(C=C))
        ruling = referee.judge(_candidate(self._design, replace(stretch, shares=shares), C))
        return referee.solution(ruling, "interpolated on the exact path") or solve(referee.problem)

    def _blocks(self) -> list[str | Cells]:
        lines = [[f"{event.C:.9g}", str(event.row), event.before, event.after] for event in self.events[:MOST_SHOWN]]
        return [self.summary(), Cells([["C", "row", "from", "to"], *lines], (2, 3), len(self.events))]

    def summary(self) -> str:
        return f"{self.heading}; {self.problem.orientation}"

    @property
    def heading(self) -> str:
        hard = {"none": "there is no hard margin", "unknown": "where a hard margin begins, if any, is unknown"}.get(
            self.hard_margin, f"the hard margin from C = {self.hard_margin_C or 0:.6g}"
        )
        return f"{len(self.breakpoints):,} breakpoints for C from {self.knots[0]:g} to {self.knots[-1]:g}; {hard}"


@blas.one_pool()
def c_path(
    problem: Problem,
    C_min: float,
    C_max: float,
    *,
    progress: Callable[[float], None] | None = None,
    time_limit: float | None = None,
) -> CPath:
    """Follow the soft margin's optimum exactly as C grows. The problem's own C plays no part.

    Args:
        problem: A `SoftMarginSVM` with the hinge loss, the penalty ½‖w‖² and no constraints.
        C_min: Where the path starts.
        C_max: Where it ends.
        progress: A function that is called with each C that has been reached.
        time_limit: The seconds after which to give up.

    Returns:
        A `CPath`, every segment of which is certified at both ends.

    Raises:
        InputError: If the problem is another one, or too large.
        UncertifiedError: If a segment cannot be certified, or after `time_limit`.

    Example:
        >>> import convexclf as cc
        >>> problem = cc.SoftMarginSVM([[0], [1], [3], [4]], [0, 0, 1, 1])
        >>> print(round(cc.c_path(problem, 0.01, 10).hard_margin_C, 9))
        0.5
    """
    check_problem(problem)
    C_min = positive("C_min", C_min)
    C_max = positive("C_max", C_max)
    n, d = problem.rows.shape
    if not problem.is_plain_svm or problem.is_hard:
        raise InputError(f"there is no exact path for {problem.statement}: use sweep, or the plain soft margin")
    if not C_min * (1 + 1e-6) < C_max:
        raise InputError(f"C_min is {C_min:g} and C_max is {C_max:g}: C_min must be the smaller")
    if n > MOST_ROWS or d > MOST_FEATURES or n * d > MOST_ENTRIES:
        limits = f"{MOST_ROWS:,} rows, {MOST_FEATURES:,} features and {MOST_ENTRIES:,} entries"
        raise InputError(f"the exact path is limited to {limits}, and X is {n:,} × {d:,}: solve at a few values of C")
    budget = Budget.of(problem, time_limit)
    try:
        with np.errstate(all="ignore"):  # A guess that overflows fails its certificate.
            return _follow(problem, C_min, C_max, progress, budget)
    except (Stuck, UncertifiedError, np.linalg.LinAlgError) as failure:
        cause = budget.about_time if budget.is_out_of_time else failure
        message = f"the path could not be followed ({cause}): scale the features, or solve at a few values of C"
        raise UncertifiedError(message, candidate=None, gap=np.inf) from None


def _follow(
    original: Problem, C_min: float, C_max: float, progress: Callable[[float], None] | None, budget: Budget
) -> CPath:
    problem, centre = _centred(original)
    design = problem.design
    A = matrices.dense(design.matrix())
    shares = np.zeros(design.n)
    before = np.full(design.n, -1, np.int8)
    knots: list[float] = []
    stored = []
    weights = []
    counts = []
    events = []
    for stretch in stretches(problem, A, C_min, C_max, budget):
        at_ends = _certified_weights(problem, A, stretch, budget)
        changed = np.flatnonzero(stretch.shares != shares)
        shares = stretch.shares
        stored.append((replace(stretch, shares=shares[changed]), changed))
        for C, w, after in zip(stretch.C.tolist(), at_ends, _positions(problem, A, stretch), strict=False):
            moved = np.flatnonzero(after != before).tolist()
            if knots:
                events += [Event(C, row, POSITIONS[before[row]], POSITIONS[after[row]]) for row in moved]
            if moved:  # A change of basis among tied rows is no breakpoint.
                knots.append(C)
                weights.append(w)
                counts.append(np.count_nonzero(after))
            before = after
        if progress:
            progress(float(stretch.C[-1]))
    weights.append(at_ends[-1])
    return CPath(
        original,
        np.array([*knots, C_max]),
        np.array(weights),
        np.array(counts),
        tuple(events),
        _hard_margin_C(problem, centre, budget),
        tuple(stored),
        replace(design, centre=design.centre + centre),
    )


def _candidate(design: Design, stretch: Stretch, C: float) -> Candidate:
    theta, alpha = stretch.point(C)
    return Candidate(*design.to_user(without_noise(design, theta, alpha)), alpha)


def _positions(problem: Problem, A: Array, stretch: Stretch) -> Array:
    """For each segment, each row's place in `POSITIONS` within it, with b at the middle of its interval."""
    weights = problem.sample_weight
    theta = (stretch.theta[:-1] + stretch.theta[1:]) / 2
    shortfall = 1 - theta @ A.T
    shares = (stretch.on_rows[:-1] + stretch.on_rows[1:]) / 2
    largest = np.maximum(shares.max(axis=1, initial=0), stretch.shares.max())
    is_b_held = (np.minimum(shares, weights[stretch.rows] - shares) > 1e-9 * largest[:, None]).any(axis=1)
    for k in np.flatnonzero(~is_b_held & problem.has_free_intercept):
        w, b = problem.design.to_user(theta[k])
        shortfall[k] -= problem.signs * (np.mean(best_intercepts(problem, w)) - b)
    tied = tie_tolerances(theta)
    return np.asarray(((shortfall >= -tied).astype(np.int8) + (shortfall > tied)) * (weights > 0))


def _centred(problem: Problem) -> tuple[Problem, Array]:
    """The same path on columns that are near zero, and what was subtracted. A free b absorbs that.

    Far from zero no float is near enough to b for a certificate. Only columns that lie within a factor of two of their
    centre are moved, for which the subtraction is exact.
    """
    centre = problem.design.centre.copy()
    columns = np.flatnonzero(centre)
    ratios = matrices.dense(problem.rows.columns(columns))[problem.sample_weight > 0] / centre[columns]
    centre[columns] *= ((ratios > 0.5) & (ratios < 2)).all(axis=0)
    return problem.replace(data=problem.data.with_features(matrices.shift(problem.X, centre))), centre


def _certified_weights(problem: Problem, A: Array, stretch: Stretch, budget: Budget) -> Array:
    """w at each end of a segment. The KKT conditions are linear along one, so they hold between two ends that pass."""
    design = problem.design
    alpha = stretch.C[:, None] * stretch.all_shares
    gaps = relative_gaps(design, A, problem.sample_weight, stretch.C, stretch.theta, alpha)
    weights = design.to_user(stretch.theta.T)[0]
    may_be_zero = np.abs(stretch.theta[:, : design.rows.d]).max(axis=1) <= INVISIBLE
    for k in np.flatnonzero(~(gaps <= TOLERANCE) | may_be_zero):
        candidate = _candidate(design, stretch, C := float(stretch.C[k]))
        weights[k] = candidate.w
        stated = problem.replace(C=C)
        if not Referee(stated).judge(candidate).relative_gap <= TOLERANCE:
            optimum = solve(stated, time_limit=budget.seconds_left)
            if np.linalg.norm(candidate.w - optimum.w) > SAME_W * np.linalg.norm(optimum.w):
                raise Stuck(f"at C = {C:g} it misses the certified optimum")
    return weights


def _hard_margin_C(problem: Problem, centre: Array, budget: Budget) -> float | None:
    """The least C with αᵢ ≤ Csᵢ for some dual optimum of the hard margin."""
    try:
        hard = solve(HardMarginSVM(problem.data, intercept=problem.intercept), time_limit=budget.seconds_left)
    except NotSeparableError:
        return None
    except UncertifiedError:
        return np.nan
    rounding = 4 * EPS * np.abs(hard.w) @ np.abs(centre)  # Far from zero, the floats break ties that were typed.
    tied = np.flatnonzero(((hard.margins < 1 + 1e-9 + rounding) | (hard.alpha > 0)) & (problem.sample_weight > 0))
    A = sparse.csr_array(problem.design.on(tied).matrix())
    weights = problem.sample_weight[tied]
    enough = float(np.max(hard.alpha[tied] / weights))
    # The variables are α/C and enough/C, which is to be as large as it can.
    equations = sparse.vstack([A, sparse.csr_array(-hard.alpha[None, tied] @ A / enough)], format="csr")
    c = -np.eye(1, len(tied) + 1, len(tied))[0]
    return enough / -linear_program.least(c, equations, 0 * c, np.append(weights, np.inf), budget.renewed())
