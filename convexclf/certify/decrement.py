"""The repair of a likelihood, by a Newton step in some of the coefficients.

Let g be the Lagrangian's gradient in those, and M any positive-definite matrix below its Hessian there. Moving the
fitted probabilities along the Newton step cancels g exactly, at a cost of at most the decrement λ² = gᵀM⁻¹g, provided
that the step moves no score by more than ½. The moved probabilities are all positive, which also shows that no
direction among those coefficients raises the likelihood forever. By Cauchy–Schwarz, the pull on any other coefficient
j changes by at most λ·√Hⱼⱼ.

M is a diagonal matrix made from the Hessian. The bound keeps the scores' moves within ¼, since a softmax probability
depends on the difference of two scores.

The Hessian falls by at most the factor eˣ where such differences move by x. So if R bounds that move per unit of ‖·‖_M,
weights at a distance t from the optimum have gap·R² ≥ 1 − (1 + Rt)·exp(−Rt). While gap·R² ≤ ½, t is under 4·√(2·gap).
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from scipy import linalg

from convexclf.certify import hessian
from convexclf.certify.gap import DualPoint, Repaired
from convexclf.problems.canonical import Canonical
from convexclf.problems.design import Design
from convexclf.problems.operator import Pull
from convexclf.rows import EPS, Array, rounding
from convexclf.rows.matrices import column_norms, per_row
from convexclf.rows.rounding import SUM_ERROR, gamma

TIGHT = 1e-15  # A share of the objective below which a better bound could not show in the gap.
LOOSE = 1e-11  # Above this share, a Hessian of any size is worth forming.
QUICK_HESSIAN = 1e8  # Multiplications.
IN_NULL_SPACE = 256 * EPS  # The largest share of the constraints' pull that may lie where the likelihood is flat.


@dataclass(frozen=True, eq=False)
class NewtonStep:
    problem: Canonical
    columns: Array
    """The places in θ of the coefficients that move, none of which has a kink in its penalty."""
    design: Design
    """Of those columns, perhaps in a basis."""

    def __call__(self, point: DualPoint, so_far: float) -> Repaired | None:
        if not self._is_worth_taking(so_far, point.precise is True):
            return None
        problem = self.problem
        m = point.values[0].excess.values
        if problem.is_separated_by(m):  # No step would do, and the Hessian may take seconds.
            return None
        decrement = 0.0
        to_distance = local_to = np.inf
        if len(self.columns):
            gradient, errors, apart = self.gradient(point)
            largest = np.abs(gradient) + errors
            decrement, to_distance, local_to = _hessian_bound(problem, self.design, self._lengths, largest, m)
            decrement += apart

        # With the guessed step that came before it, χ distances add.
        guessed = np.sqrt(point.charges[0].gap)
        cost = decrement + 2 * guessed * np.sqrt(decrement)
        is_open = np.arange(problem.rows.d + 1) < problem.design.width
        is_open[self.columns] = False
        pull = point.pull
        if not is_open.any():
            return Repaired(pull, is_open, cost, 0.0, np.inf if problem.is_penalised else to_distance, local_to)

        whole = problem.design
        moved = 1.01 * np.sqrt(decrement) + SUM_ERROR * problem.scores_per_row * guessed  # With that step's rounding.
        errors = np.multiply.outer(whole.norms, self._in_duals(point))
        sizes = problem.loss_function.dual_sizes(point.charges[0].duals[0], problem.cost)
        if moved and point.precise is False:  # A row's dual weight bounds its curvature, which saves a pass.
            errors += moved * np.multiply.outer(whole.norms, np.sqrt(np.abs(sizes).max(axis=0)))
        elif moved:
            curvatures = per_row(problem.cost, m) * problem.loss_function.curvature(m)
            errors += moved * np.sqrt(whole.diagonal(curvatures)).reshape(whole.shape)
        errors = np.pad(errors.T, [(0, 0)] * (m.ndim - 1) + [(0, not whole.has_intercept)]) * np.append(
            whole.scale, 1.0
        )
        drift = 0.0 if problem.adversary is None else 1.1 * moved / np.sqrt(sizes.sum())  # As for a column of ones.
        return Repaired(pull._replace(errors=pull.errors + errors), is_open, cost, drift=drift)

    def _is_worth_taking(self, so_far: float, precise: bool) -> bool:
        unknowns = self.design.size
        if self.columns.tolist() in ([], [self.problem.rows.d]):  # A step in b alone takes no pass over X.
            return True
        is_quick = (self.design.entries + unknowns**2) * unknowns <= QUICK_HESSIAN
        return unknowns <= hessian.LARGEST and so_far > (TIGHT if is_quick or precise else LOOSE)

    def gradient(self, point: DualPoint) -> tuple[Array, Array, float]:
        """Minus g in the design's variables, its errors, and the gap from any part of it that no step can cancel."""
        design = self.design
        of_others, of_shared_part = self._pull_on_theta(point)
        values, errors, _ = point.pulls[0].plus(of_others)
        gradient, errors = design.on_theta(values[..., self.columns], errors[..., self.columns])
        errors = errors + np.multiply.outer(self._lengths, self._in_duals(point))
        return gradient, errors, np.inf if self._acts_where_flat(of_others.values) else of_shared_part

    def _in_duals(self, point: DualPoint) -> Array:
        """The floats stand for exact probabilities. This is the length of their errors, in each class."""
        problem = self.problem
        sizes = problem.loss_function.dual_sizes(point.charges[0].duals[0], problem.cost)
        return EPS * (3 + problem.scores_per_row) * column_norms(sizes)

    @cached_property
    def _lengths(self) -> Array:
        """At least the length of each variable's column, over the rows of positive weight."""
        design = self.design
        if design.basis is None:
            return design.norms
        computed = np.sqrt(np.diag(design.gram((self.problem.cost > 0) * 1.0)))
        return np.asarray(1.01 * computed + gamma(len(design.basis)) * _rounding_sizes(design))

    def _pull_on_theta(self, point: DualPoint) -> tuple[Pull, float]:
        """The other terms' pull minus the ridge's gradient, and with more classes the gap from what they all share.

        That part moves no score, so only a ridge takes it up. Without one, the weights are differences from the first
        class, which takes minus the others' sum.
        """
        ridge = self.problem.penalty_function.ridge
        slope = ridge * point.theta
        pull = reduce(Pull.plus, point.pulls[1:], Pull(-slope, EPS * np.abs(slope), np.abs(slope)))
        if slope.ndim == 1:
            return pull, 0.0
        classes = len(slope)
        total = pull.values.sum(axis=0)
        error = pull.errors.sum(axis=0) + gamma(classes) * np.abs(pull.values).sum(axis=0)
        shares = np.where(ridge > 0, 1 / classes, np.eye(classes, 1))
        ridged = self.columns[ridge[self.columns] > 0]
        gap = float(np.sum((np.abs(total) + error)[ridged] ** 2 / ridge[ridged])) / (2 * classes)
        return pull.plus(Pull(-shares * total, shares * error, shares * np.abs(total))), gap

    def _acts_where_flat(self, pull: Array) -> bool:
        """Whether the constraints pull in a direction in which collinear columns leave the likelihood flat."""
        if (basis := self.design.basis) is None:
            return False
        pull = replace(self.design, basis=None).on_theta(pull[..., self.columns])[0]
        noise = rounding.combine_error(self.design.rows) * self.problem.cost.sum()  # The gradient's own rounding.
        pull = np.where(np.abs(pull) <= noise, 0.0, pull)
        if not pull.any():
            return False
        in_null_space = np.linalg.norm(linalg.null_space(basis.T).T @ pull)
        return not in_null_space <= IN_NULL_SPACE * np.linalg.norm(pull)


def _hessian_bound(
    problem: Canonical, design: Design, lengths: Array, gradient: Array, m: Array
) -> tuple[float, float, float]:
    """gᵀM⁻¹g for a diagonal M below the Hessian, and then a repair's `to_distance` and `local_to`.

    With more classes, each column's most curved class is held still.
    """
    H = hessian.matrix(design, problem.loss_function, problem.cost, m)
    curvatures = np.diag(H).reshape(design.width, -1)
    classes = curvatures.shape[1]
    is_moving = ((np.arange(classes) != curvatures.argmax(axis=1)[:, None]) | (classes == 1)).ravel()
    unit = np.sqrt(np.diag(H)[is_moving])
    if not ((unit > 0) & (unit < np.inf)).all():
        return np.inf, np.inf, 0.0
    cancellation = np.max(_rounding_sizes(design) / np.where(lengths > 0, lengths, np.inf))
    entry_error = rounding.combine_error(design.rows) + EPS * design.width * cancellation
    root_of_M = np.full(len(H), np.inf)
    for roots in _diagonals_below(H[np.ix_(is_moving, is_moving)] / np.outer(unit, unit), 2 * entry_error * len(unit)):
        root_of_M[is_moving] = unit * roots
        decrement = float(np.linalg.norm(gradient.ravel() / root_of_M))
        longest_row = float(np.linalg.norm(np.repeat(lengths, classes) / root_of_M))
        if decrement * longest_row <= 0.25:
            to_w = design.to_user(np.diag(1 / root_of_M.reshape(design.width, -1).min(axis=1)))[0]
            return decrement**2, 4 * float(np.linalg.norm(to_w)) * np.sqrt(classes), 0.5 / longest_row
    return np.inf, np.inf, 0.0


def _diagonals_below(H: Array, error: float) -> Iterator[Array]:
    """The roots of diagonal matrices below every matrix within `error` of H, which has a unit diagonal.

    The first is the least eigenvalue. The second, 1/(n·H⁻¹ⱼⱼ), is larger where the weak directions leave j alone.
    """
    size = len(H)
    least = linalg.eigvalsh(H, subset_by_index=[0, 0])[0] - error
    if least > 0:
        yield np.full(size, np.sqrt(least))
    if least > 8 * size * gamma(size):  # Rounding then changes the inverse by less than the factor 2 below.
        root = linalg.solve_triangular(linalg.cholesky(H - error * np.eye(size)), np.eye(size))
        yield 1 / (np.sqrt(2 * size) * np.linalg.norm(root, axis=1))


def _rounding_sizes(design: Design) -> Array:
    """Per coordinate, the length of the terms whose rounding reaches it. A basis cancels terms, not their errors."""
    return design.norms if design.basis is None else design.norms @ np.abs(design.basis)
