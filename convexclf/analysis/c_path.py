"""`c_path`: the exact, piecewise-linear path of the soft-margin optimum in C."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import optimize, sparse

from convexclf.data.records import Record
from convexclf.data.rows import Array
from convexclf.errors import InputError, NotSeparableError, UncertifiedError
from convexclf.exact.attempt import Candidate
from convexclf.exact.design import Design
from convexclf.exact.parametric import Segment, segments
from convexclf.exact.referee import Referee
from convexclf.exact.solution import Solution
from convexclf.exact.solve import solve
from convexclf.problems.intercept import best_intercepts
from convexclf.problems.kinds import HardMarginSVM
from convexclf.problems.problem import Problem, check_problem, positive

MOST_ROWS, MOST_FEATURES, MOST_ENTRIES = 50_000, 2000, 5_000_000  # There are about 2n breakpoints, each a pass over X.
TIED = 1e-10  # In the middle of a segment a row is on the margin or well off it.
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
    problem: Problem
    knots: Array
    """C_min, every breakpoint, then C_max. Between two knots w is linear in C."""
    weights: Array
    """w at each knot."""
    support_counts: Array
    """Between each two knots, the rows on or inside the margin."""
    events: tuple[Event, ...]
    hard_margin_C: float | None
    """The least C from which the optimum is the hard margin's, in the range or not; None if there is no hard margin."""
    _segments: tuple[tuple[Segment, Array], ...]
    """Each with only the shares that changed, and their rows."""

    _omitted = ("_segments",)
    _derived = ("breakpoints",)

    @property
    def breakpoints(self) -> Array:
        return self.knots[1:-1]

    @cached_property
    def _design(self) -> Design:
        return Design.of(self.problem)

    def at(self, C: float) -> Solution:
        """The certified optimum at C, by interpolation."""
        if not self.knots[0] <= positive("C", C) <= self.knots[-1]:
            raise InputError(
                f"C is {C:g} and the path runs from {self.knots[0]:g} to {self.knots[-1]:g}: compute a wider one"
            )
        shares = np.zeros(self.problem.X.shape[0])
        for segment, changed in self._segments:
            shares[changed] = segment.shares
            if segment.end >= C:
                break
        referee = Referee(self.problem.replace(C=C))
        ruling = referee.judge(_candidate(self._design, replace(segment, shares=shares), C))
        return referee.solution(ruling, "interpolated on the exact path") or solve(referee.problem)

    def summary(self) -> str:
        hard = "there is no hard margin"
        if self.hard_margin_C is not None:
            hard = f"the hard margin from C = {self.hard_margin_C:.6g}"
        return f"{len(self.breakpoints):,} breakpoints for C from {self.knots[0]:g} to {self.knots[-1]:g}; {hard}"


def c_path(problem: Problem, C_min: float, C_max: float, *, progress: Callable[[float], None] | None = None) -> CPath:
    """Follow the optimum from C_min to C_max. The problem's own C plays no part."""
    check_problem(problem)
    C_min, C_max, (n, d) = positive("C_min", C_min), positive("C_max", C_max), problem.X.shape
    if not problem.is_plain_svm or problem.is_hard:
        raise InputError(
            f"there is no exact path for {problem.statement}: use the soft margin with the hinge, L2 and no constraints"
        )
    if not C_min * (1 + 1e-6) < C_max:
        raise InputError(f"C_min is {C_min:g} and C_max is {C_max:g}: C_min must be the smaller")
    if n > MOST_ROWS or d > MOST_FEATURES or n * d > MOST_ENTRIES:
        limits = f"{MOST_ROWS:,} rows, {MOST_FEATURES:,} features and {MOST_ENTRIES:,} entries"
        raise InputError(f"the exact path is limited to {limits}, and X is {n:,} × {d:,}: solve at a few values of C")
    design, shares, before = Design.of(problem), np.zeros(n), np.zeros(n, int)
    knots: list[float] = []
    stored, weights, counts, events = [], [], [], []
    for segment in segments(problem, design, C_min, C_max):
        changed, shares = np.flatnonzero(segment.shares != shares), segment.shares
        stored.append((replace(segment, shares=shares[changed]), changed))
        after = _positions(problem, design, segment)
        moved = np.flatnonzero(after != before).tolist()
        if knots:
            events += [Event(segment.start, row, POSITIONS[before[row]], POSITIONS[after[row]]) for row in moved]
        if moved or not knots:  # A change of basis among tied rows is no breakpoint.
            knots.append(segment.start)
            weights.append(_candidate(design, segment, segment.start).w)
            counts.append(np.count_nonzero(after))
        before = after
        if progress:
            progress(segment.end)
    weights.append(_candidate(design, segment, C_max).w)
    return CPath(
        problem,
        np.array([*knots, C_max]),
        np.array(weights),
        np.array(counts),
        tuple(events),
        _hard_margin_C(problem),
        tuple(stored),
    )


def _candidate(design: Design, segment: Segment, C: float) -> Candidate:
    theta, alpha = segment.point(C)
    return Candidate(*design.to_user(design.without_noise(theta, alpha)), alpha)


def _positions(problem: Problem, design: Design, segment: Segment) -> Array:
    """Each row's place in `POSITIONS` within the segment, with b at the middle of its interval."""
    C = (segment.start + segment.end) / 2
    theta, alpha = segment.point(C)
    shortfall, own = 1 - design.margins(theta), alpha[segment.basis]
    if (
        problem.intercept == "free"
        and not (np.minimum(own, C * problem.sample_weight[segment.basis] - own) > 1e-9 * alpha.max()).any()
    ):
        w, b = design.to_user(theta)
        shortfall -= problem.signs * (np.mean(best_intercepts(problem, w)) - b)
    tied = TIED * min(1.0, max(float(np.abs(theta[:-1]).max(initial=0)), 1e-4))
    return np.asarray((np.sign(shortfall) * (np.abs(shortfall) > tied) + 1) * (problem.sample_weight > 0), int)


def _hard_margin_C(problem: Problem) -> float | None:
    """The least C with αᵢ ≤ Csᵢ for some dual optimum of the hard margin."""
    with contextlib.suppress(NotSeparableError, UncertifiedError):
        hard = solve(HardMarginSVM(problem.data, intercept=problem.intercept))
        tied = np.flatnonzero((hard.margins < 1 + 1e-9) & (problem.sample_weight > 0))
        A, unit = sparse.csr_array(Design.of(problem).on(tied).matrix()).T, hard.alpha.max()
        caps = sparse.hstack([sparse.eye_array(len(tied)), -problem.sample_weight[tied, None]])
        equations = sparse.hstack([A, sparse.csr_array((A.shape[0], 1))])
        found = optimize.linprog(
            np.eye(1, len(tied) + 1, len(tied))[0], caps, np.zeros(len(tied)), equations, A @ hard.alpha[tied] / unit
        )
        return float(found.fun * unit if found.success else np.max(hard.alpha[tied] / problem.sample_weight[tied]))
    return None
