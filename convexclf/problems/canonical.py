"""Every linear problem in its one form: minimise Σₖ fₖ(Aₖθ) over θ = (w, b).

This is all that the certificate knows of a problem. `problem.Problem` adds the user's options, text and readers.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from convexclf.errors import InputError
from convexclf.problems.base import BaseProblem
from convexclf.problems.constraints import Constraints
from convexclf.problems.design import Design
from convexclf.problems.losses.base import Loss
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.problems.pairs import Pairs
from convexclf.problems.penalties.penalty import Penalty
from convexclf.problems.terms.adversary import Adversary, AttackedRows
from convexclf.problems.terms.ball import Ball
from convexclf.problems.terms.base import Term
from convexclf.problems.terms.constraints import HardRows, LinearConstraints
from convexclf.problems.terms.likelihood import Likelihood
from convexclf.problems.terms.losses import losses_of
from convexclf.problems.terms.total import Terms
from convexclf.results import frozen
from convexclf.rows import Array, matrices
from convexclf.rows.matrices import per_row
from convexclf.rows.threads import by_runs

PARTS = (
    "data", "C", "is_binary", "is_penalised", "has_intercept", "loss_function", "penalty_function", "constraints",
    "hard_rows", "adversary",
)  # fmt: skip


class Canonical(BaseProblem):
    constraints: Constraints | None
    hard_rows: Array | None

    if TYPE_CHECKING:

        @property
        def loss_function(self) -> Loss: ...
        @property
        def penalty_function(self) -> Penalty: ...
        @property
        def adversary(self) -> Adversary | None: ...

        @property
        def is_penalised(self) -> bool: ...
        @property
        def has_intercept(self) -> bool: ...

    def with_parts(self, **changes: Any) -> Canonical:
        """The problem with other `PARTS`, unchecked."""
        other = Canonical()
        vars(other).update({name: getattr(self, name) for name in PARTS}, **changes)
        return other

    @cached_property
    def terms(self) -> Terms:
        design = self.design
        loss = self.loss_function
        kind = Likelihood if loss.is_likelihood else losses_of
        caps = self.caps
        rows = self.operator if self.adversary is None else AttackedRows(design, self.adversary)
        constraints: list[Term] = []
        if self.hard_rows is not None:
            caps = np.where(self.is_hard_row, 0.0, caps)
            constraints.append(HardRows(design, rows, self.hard_rows))
        if self.constraints is not None:
            constraints.append(LinearConstraints(self.constraints.linear, design, self.has_reference_class))
            constraints += self.constraints.balls
        return Terms(kind(rows, loss, self.cost, caps), tuple(constraints), self.penalty_function, self.adversary)

    @cached_property
    def design(self) -> Design:
        penalty = self.penalty_function
        design = Design.of(self.data, self.signs, penalty.ridge, self.has_intercept, self.shape[:-1])
        return replace(design, sums_to_zero=penalty.is_free[: design.width]) if self.has_kinks_in_w else design

    def takes_design_of(self, other: Canonical) -> bool:
        """Whether the other problem's design is this one's too. If so, it is not worked out again."""
        mine, theirs = (each.penalty_function for each in (self, other))
        has_same_rows = self.data is other.data and self.has_intercept == other.has_intercept
        has_same_penalty = np.array_equal(mine.ridge, theirs.ridge) and np.array_equal(mine.is_free, theirs.is_free)
        if is_same := has_same_rows and has_same_penalty and self.has_kinks_in_w == other.has_kinks_in_w:
            vars(self).update(design=other.design, signs=other.signs)
        return is_same

    @cached_property
    def operator(self) -> Design | Pairs:
        """The map from θ to the margins that the loss charges."""
        loss = self.loss_function
        return Pairs(self.design, loss.codes) if isinstance(loss, PairLoss) else self.design

    @property
    def finite_cost(self) -> Array:
        """Each row's cost, with 1 standing for a hard margin's."""
        return np.asarray(1.0 * (self.cost > 0)) if self.is_hard else self.cost

    def rows_on_theta(self, G: sparse.csr_array) -> sparse.csr_array:
        """Linear functions of the user's ``w.ravel()`` and then b, as functions of the design's θ."""
        design = self.design
        classes = self.scores_per_row
        on_w = sparse.coo_array(G[:, :-1])
        of_class, column = np.divmod(on_w.col, self.rows.d)
        values = on_w.data / design.scale[column]
        rows = sparse.csr_array((values, (on_w.row, column * classes + of_class)), (G.shape[0], design.size))
        if self.has_reference_class:  # The user's weights are differences from the first class.
            rows = rows - sparse.csr_array((values, (on_w.row, column * classes)), rows.shape)
        if (on_b := G[:, [-1]]).nnz:
            rows = rows + on_b @ design.intercept_row()
        return sparse.csr_array(rows)

    def to_user(self, theta: Array) -> tuple[Array, Any]:
        """The w and b that results report for the design's θ."""
        return self.normalise(*self.design.to_user(theta))

    @cached_property
    def caps(self) -> Array:
        """The greatest value that each row's multiplier can have."""
        slope = self.loss_function.max_slope
        caps = self.cost if slope == 1 else frozen(np.where(self.cost > 0, slope, 0.0) * self.cost)
        return caps if self.hard_rows is None else frozen(np.where(self.is_hard_row, np.inf, caps))

    @cached_property
    def is_hard_row(self) -> Array:
        """Per row, whether mᵢ ≥ 1 is a constraint."""
        if self.hard_rows is None:
            return frozen((self.sample_weight > 0) & self.is_hard)
        return frozen(np.bincount(self.hard_rows, minlength=self.rows.n) > 0)

    @property
    def is_hard(self) -> bool:
        return self.C is None and self.is_penalised

    @property
    def has_penalised_intercept(self) -> bool:
        return bool(self.penalty_function.ridge[-1])

    @property
    def has_free_intercept(self) -> bool:
        return self.has_intercept and not self.has_penalised_intercept

    @property
    def has_kinks_in_w(self) -> bool:
        """Whether anything but the loss keeps the objective from being smooth."""
        has_constraints = self.constraints is not None or self.hard_rows is not None
        return self.penalty_function.has_l1 or has_constraints or self.has_norms

    @property
    def is_binary_hinge(self) -> bool:
        """Whether the loss is max(0, 1 − m) itself."""
        loss = self.loss_function
        return self.is_binary and loss.is_piecewise_linear and loss.max_slope == 1

    @property
    def has_smooth_loss(self) -> bool:
        """A robust margin has the kinks of its norm."""
        return self.loss_function.smoothness is not None and self.adversary is None

    @cached_property
    def has_norms(self) -> bool:
        """Whether a norm ties weights together: in the penalty, in a ball or in a robust margin."""
        return self.penalty_function.norm is not None or bool(self.balls) or self.adversary is not None

    @property
    def balls(self) -> tuple[Ball, ...]:
        """The constraints that are not linear."""
        return () if self.constraints is None else self.constraints.balls

    @property
    def has_reference_class(self) -> bool:
        """Whether the first class's weights are fixed at zero, as those of a softmax MLE are."""
        return not self.is_binary and not self.is_penalised

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of w and b side by side, as `join` returns them."""
        return (self.rows.d + 1,) if self.is_binary else (len(self.classes), self.rows.d + 1)

    def scores(self, w: Array, b: Any) -> Array:
        """w·xᵢ + b + oᵢ, per row or per row and class."""
        scores = self.rows.map(lambda block: block @ w.T + b)
        return np.asarray(scores if self.data.offset is None else scores + self.data.offset)

    def margins(self, w: Array, b: Any) -> Array:
        """With more classes, these are the scores. Under an adversary, they are the worst that he can make them."""
        if self.data.offset is not None:
            margins = self.signs * self.scores(w, b)
        else:
            margins = self.rows.map(lambda block, signs: matrices.signed_scores(block, signs, w.T, b), self.signs)
        return np.asarray(margins if self.adversary is None else margins - self.adversary.harm(w))

    def least_margin(self, margins: Array) -> float:
        """Over the rows of positive weight."""
        return float(self.loss_function.lead(margins).min(where=self.sample_weight > 0, initial=np.inf))

    def is_separated_by(self, margins: Array) -> bool:
        """Whether this is a plain MLE and these margins get every row right, so that it has no optimum."""
        is_plain_mle = not (self.is_penalised or self.has_kinks_in_w)
        has_only_labels = self.data.targets is None and self.data.offset is None
        return is_plain_mle and has_only_labels and self.least_margin(margins) > 0

    def penalty_value(self, w: Array, b: Any) -> float:
        return self.penalty_function.value(self.join(w, b))

    def objective_at(self, w: Array, b: Any, margins: Array) -> float:
        """The objective, for a caller who has the margins already.

        A hard margin's is the penalty once (w, b) is scaled to a least margin of 1, and is infinite if it cannot be.
        """
        if self.is_hard:
            least = self.least_margin(margins)
            return self.penalty_value(w / least, b / least) if least > 0 else np.inf
        losses = by_runs(lambda m, loss, cost: cost * loss.value(m), margins, self.loss_function, self.cost)
        return self.penalty_value(w, b) + float(np.sum(losses))

    def dual_weights(self, margins: Array) -> Array:
        """Each row's cost times its dual weights."""
        return by_runs(
            lambda m, loss, cost: per_row(cost, m) * loss.dual_weight(m), margins, self.loss_function, self.cost
        )

    def gradient_at(self, theta: Array, margins: Array) -> Array:
        """The gradient at θ = join(w, b), for a caller who has the margins already."""
        if self.is_hard:
            raise InputError("the hard margin has constraints, not a loss to differentiate: give a large C instead")
        return np.asarray(self.penalty_function.gradient(theta) + self.loss_gradient(theta, margins))

    def loss_gradient(self, theta: Array, margins: Array) -> Array:
        weights = self.loss_function.dual_weight(margins)
        weights *= per_row(self.cost, weights)
        gradient = -self.combine(weights)
        return (
            gradient if self.adversary is None else gradient + weights.sum() * self.adversary.shift(theta[:-1], weights)
        )

    def duals(self, margins: Array, alpha: Array) -> Array:
        """An optimum's weights for `combine`: an SVM's from its multipliers, and a likelihood's from its margins."""
        loss = self.loss_function
        if isinstance(loss, PairLoss):
            return loss.on_scores(alpha)
        return alpha if loss.has_slack else self.dual_weights(margins)

    def combine(self, alpha: Array) -> Array:
        """Σ αᵢyᵢ(xᵢ, 1) in the shape of θ. Its last entry is zero if there is no intercept."""
        signed = alpha * per_row(self.signs, alpha)
        return self.join(self.rows.combine(signed).T, signed.sum(axis=0) if self.has_intercept else 0.0)

    def join(self, w: Array, b: Any) -> Array:
        """w, then b, in one array."""
        theta = np.empty(self.shape)
        theta[..., :-1] = w
        theta[..., -1] = b
        return theta

    def split(self, theta: Array) -> tuple[Array, Any]:
        """The inverse of `join`."""
        return theta[..., :-1].copy(), float(theta[-1]) if self.is_binary else theta[:, -1].copy()

    def normalise(self, w: Array, b: Any) -> tuple[Array, Any]:
        """The representative of (w, b) that results report.

        Adding one vector to every class changes no loss, but it does change whatever is penalised.
        """
        if self.is_binary:
            return w, b
        theta = self.join(w, b)
        shared = theta[0] if self.has_reference_class else theta.mean(axis=0)
        return self.split(theta - shared * self.penalty_function.is_free)
