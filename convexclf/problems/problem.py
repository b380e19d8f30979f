"""What all problems share: a penalty on w plus a weighted sum of losses."""

from __future__ import annotations

import inspect
import math
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from convexclf.data.dataset import Dataset
from convexclf.errors import InputError, check_choice, counted
from convexclf.io.weights import named
from convexclf.io.weights.layouts import Layout, Written, layouts
from convexclf.io.weights.shapes import one_set, run_of
from convexclf.problems.base import BaseProblem
from convexclf.problems.canonical import Canonical
from convexclf.problems.constraint_text import names_by_class
from convexclf.problems.constraints import Constraints
from convexclf.problems.conventions import Convention
from convexclf.problems.losses import loss_named
from convexclf.problems.losses.base import Loss
from convexclf.problems.losses.soft_targets import SoftCrossEntropy, SoftLogLoss
from convexclf.problems.norms.of_weights import WeightNorm
from convexclf.problems.penalties import INTERCEPTS
from convexclf.problems.penalties.options import ScaledFactors, mixture_of
from convexclf.problems.penalties.penalty import Penalty
from convexclf.problems.regularisation import DUAL_ORDERS
from convexclf.problems.terms.adversary import Adversary
from convexclf.rows import Array, matrices

PENALTY_WORDS = {
    "l1": "the L1 penalty",
    "l2_norm": "the penalty ‖w‖₂",
    "linf": "the penalty ‖w‖∞",
    "none": "a fit with no penalty",
}
NORM_TEXTS = {2: "‖w‖₂", 1: "‖w‖₁", math.inf: "‖w‖∞"}


@dataclass(frozen=True, eq=False, repr=False)
class Problem(Canonical):
    """The base of the linear problems: minimise penalty(w) + C Σ sᵢ loss(mᵢ), with mᵢ = yᵢ(w·xᵢ + b + oᵢ).

    Build one of its kinds, such as `SoftMarginSVM`. A problem never changes, and `replace` makes a variant of it.

    Attributes:
        loss: The name of the loss.
        C: The weight of the losses. It is None for the hard margin and for an MLE.
        convention: The objective as you write it, if C was given as a `Convention`.
        intercept: ``"free"``, ``"penalized"`` or ``"none"``.
        penalty: The name of the penalty, or None for an MLE.
        l1_ratio: The share of L1, if the penalty is an elastic net.
        penalty_factor: Each feature's factor, or None if all are 1.
        hard_rows: The rows of a soft margin that have no slack.
        groups: Under the group lasso, each feature's group, counting from 0.
        robust: How far each row may be moved, if the margins are robust.
        robust_norm: The norm in which it may: 2, 1 or ``"inf"``.
    """

    data: Dataset
    loss: str
    C: float | None
    convention: Convention | None
    intercept: str
    penalty: str | None
    l1_ratio: float | None
    penalty_factor: Array | None
    penalty_scale: Array | None
    """What each weight is multiplied by before it is penalised, under a convention that standardises."""
    groups: Array | None
    constraints: Constraints | None
    robust: float | None = None
    robust_norm: int | str | None = None
    hard_rows: Array | None = None

    _omitted = ("data", "constraints")
    _derived = ("name", "statement")

    def __post_init__(self) -> None:
        check_choice("intercept", self.intercept, INTERCEPTS)
        if self.data.targets is not None and not loss_named(self.loss).is_likelihood:
            raise InputError(
                f"the targets are probabilities, and the {self.name} takes labels: use Logistic or Softmax"
            )
        if self.data.offset is not None and not (self.is_binary and loss_named(self.loss).is_likelihood):
            raise InputError(f"the {self.name} takes no offset: use Logistic, or leave the offset out")
        loss_named(self.loss)
        self._check_classes()
        self._check_penalty()
        if self.constraints and self.constraints.coefficients.shape[1] != self.scores_per_row * self.rows.d + 1:
            raise InputError("the constraints were read for other features or classes: give them again as texts")
        if self.constraints is not None and self.constraints.names_b and not self.has_intercept:
            raise InputError('a constraint names b, and the problem has intercept="none": remove one or the other')
        if not self.is_penalised and not self.has_intercept and not self.data.column_norms.any():
            raise InputError("every feature is zero and there is no intercept, so there is nothing to fit")
        if not self.is_penalised and self.intercept == "penalized":
            raise InputError('intercept="penalized" needs a C: a maximum-likelihood fit penalises nothing')

    def _check_penalty(self) -> None:
        if not (self.is_binary or mixture_of(self.penalty, self.l1_ratio).takes_more_classes):
            raise InputError(
                f'penalty="{self.penalty}" takes two classes, and the {self.name} has a row of w for each',
                advice='use "group_lasso" for a norm across the classes, or a penalty_factor of 0 for no penalty',
            )
        if self.is_hard and self.penalty_function.is_free.all():
            raise InputError("a hard margin with no penalty has nothing to minimise: give a penalty, or a C")
        if self.robust is not None and self.data.targets is not None:
            raise InputError(
                "robust needs labels: against probabilities a row's loss can rise whichever way it is moved",
                advice="give each row once for each class, with the probability as its sample_weight",
            )

    @cached_property
    def adversary(self) -> Adversary | None:
        if self.robust is None or self.robust_norm is None:
            return None
        return Adversary(self.robust, WeightNorm.of_order(DUAL_ORDERS[self.robust_norm], np.ones(self.rows.d)))

    @cached_property
    def loss_function(self) -> Loss:
        if (targets := self.data.targets) is None:
            return loss_named(self.loss).of(self.data.codes)
        return SoftLogLoss(targets.min(axis=1)) if self.is_binary else SoftCrossEntropy(self.data.codes, targets)

    @cached_property
    def penalty_function(self) -> Penalty:
        factors, scales = (np.ones(self.rows.d) if values is None else values for values in self.scaled_factors)
        mixture = mixture_of(self.penalty, self.l1_ratio)
        on_intercept = self.intercept == "penalized"
        return Penalty.of(
            mixture, factors, scales, on_intercept=on_intercept, groups=self.groups, classes=self.scores_per_row
        )

    @property
    def scaled_factors(self) -> ScaledFactors:
        return ScaledFactors(self.penalty_factor, self.penalty_scale)

    @cached_property
    def scale(self) -> float:
        """The user's objective over ours. It is 1 unless C was given as a `Convention`."""
        if (convention := self.convention) is None:
            return 1.0
        on_penalty, on_losses = convention.weights(
            convention.divisor(self.data), mixture_of(self.penalty, self.l1_ratio)
        )
        return float(on_penalty or on_losses)

    @property
    def is_penalised(self) -> bool:
        """False for an MLE."""
        return self.penalty is not None

    @property
    def has_intercept(self) -> bool:
        return self.intercept != "none"

    @property
    def variant(self) -> str | None:
        """What the problem has beyond the penalty ½‖w‖², in words, for a call that does not cover it."""
        if self.constraints is not None:
            return "constraints"
        if self.hard_rows is not None:
            return "hard rows"
        if self.robust is not None:
            return "a robust margin"
        return self.penalty_variant

    @property
    def penalty_variant(self) -> str | None:
        if self.penalty is None or self.penalty_function.is_squared_norm:
            return None
        if not self.penalty_function.has_kinks and (self.penalty_factor is not None or self.penalty_scale is not None):
            return "penalty factors"
        return PENALTY_WORDS.get(self.penalty, f"the {self.penalty.replace('_', '-')} penalty")

    @property
    def is_plain(self) -> bool:
        """Whether the penalty on w is ½‖w‖² or nothing, and there is no constraint."""
        return self.variant is None

    @property
    def is_plain_svm(self) -> bool:
        """Whether this is the textbook hard or soft margin."""
        return self.is_binary_hinge and self.is_plain

    def coefficient_names(self, intercept: str) -> list[str]:
        """A name for each entry of ``join(w, b).ravel()``, with b called `intercept`."""
        names = [*self.data.features, intercept]
        if self.is_binary:
            return names
        return [f"{name} of class {label}" for label in self.data.class_names for name in names]

    def describe_constraint(self, row: int | np.integer[Any]) -> str:
        """One row of the constraints as text, such as ``age - 2*bmi >= 0``."""
        assert self.constraints is not None
        return self.constraints.describe(row, self._weight_names)

    @property
    def constraint_texts(self) -> list[str]:
        """The constraints as the user wrote them. Those of SciPy are written out row by row."""
        return [] if self.constraints is None else self.constraints.texts(self._weight_names)

    @cached_property
    def _weight_names(self) -> tuple[str, ...]:
        return (*(self.data.features if self.is_binary else names_by_class(self.data)), "b")

    @property
    def statement(self) -> str:
        text = (self.penalty_function.text + self._loss_text()).removeprefix("0 + ")
        if self.robust is not None:
            text += f", with each margin less{self.harm_text[2:]}"
        if self.hard_rows is not None:
            text += f", with mᵢ ≥ 1 on {counted(len(self.hard_rows), 'hard row')}"
        if self.constraints is not None:
            text += ", with constraints on w" + " and b" * self.constraints.names_b
        return text

    @property
    def harm_text(self) -> str:
        """What a robust margin has taken off it, with its sign."""
        return "" if self.robust is None else f" − {self.robust:g}·{NORM_TEXTS[DUAL_ORDERS[self.robust_norm or 2]]}"

    def _loss_text(self) -> str:
        if self.is_hard:
            return f" subject to {'mᵢ' if self.is_binary else 'mᵢₖ'} ≥ 1"
        total = f"Σ {'' if (self.sample_weight == 1).all() else 'sᵢ '}{self.loss_function.text}"
        return total if self.C is None else f" + {self.C:g}·{total}"

    @property
    def notation(self) -> str:
        """What the symbols in the loss stand for."""
        if not self.is_binary:
            scores = "zᵢₖ = wₖ·xᵢ" + " + bₖ" * self.has_intercept
            return f"mᵢₖ = zᵢₗ − zᵢₖ, l = yᵢ ≠ k, {scores}" if self.loss_function.has_slack else scores
        score = "w·xᵢ" + " + b" * self.has_intercept + " + oᵢ" * (self.data.offset is not None)
        return f"mᵢ = yᵢ({score}){self.harm_text}" if self.data.targets is None else f"zᵢ = {score}"

    @property
    def heading(self) -> str:
        n, d = self.rows.shape
        offset = "" if self.data.offset is None else ", with an offset"
        return f"{self.name} on {n:,} × {d:,}, {self.orientation}, intercept {self.intercept}{offset}"

    @property
    def your_statement(self) -> str:
        """The objective as its user writes it."""
        if (convention := self.convention) is None:
            return self.statement
        divisor = convention.divisor(self.data)
        factor = self.scale * (self.C or 1.0) * divisor
        losses = "mean loss" if convention.form.is_mean else "Σ loss"
        losses = losses if math.isclose(factor, 1) else f"{factor:g}·{losses}"
        if not self.is_penalised:
            return losses
        text = self.penalty_function.text
        if text == "½‖w‖²" and convention.form.squares_whole:
            return f"{convention.value:g}·‖w‖² + {losses}"
        factor_text = f"({text})" if " + " in text else text
        return f"{text} + {losses}" if self.scale == 1 else f"{self.scale:g}·{factor_text} + {losses}"

    def replace(self, **changes: Any) -> Self:
        """The same kind of problem on the same data with some options changed, such as ``problem.replace(C=10)``.

        A `Convention` is read afresh under the new options. Other data keeps our C and each weight's penalty instead.
        """
        kind: Any = type(self)
        C = self.convention if self.convention and "data" not in changes else self.C
        data = changes.pop("data", self.data)
        if "offset" in changes:
            data = replace(data, offset=None)
        if "sample_weight" in changes:
            data = data.with_weights(changes.pop("sample_weight"))
        names = _options(kind)
        for name in changes:
            check_choice("option", name, [*names, "sample_weight"])
        options = {name: value for name in names if (value := getattr(self, name, None)) is not None}
        if "C" in names:
            options["C"] = C
        options["penalty_factor"] = self.scaled_factors
        if changes.get("penalty", self.penalty) != self.penalty:
            options.pop("l1_ratio", None)
            options.pop("groups", None)
        other: Self = kind(data, **options | changes)
        return other

    def same_as(self, other: Problem) -> bool:
        """Whether both state the same objective on equal data."""
        if self is other:
            return True
        mine, theirs = (each.to_dict() | {"convention": None} for each in (self, other))
        has_same_options = mine == theirs and self.C == other.C
        has_same_rows = has_same_options and self.rows.same_as(other.rows)
        return has_same_rows and all(map(matrices.equal, self._arrays(), other._arrays()))

    def _arrays(self) -> list[Any]:
        of_constraints = self.constraints.arrays() if self.constraints else ()
        return [self.data.codes, self.data.targets, self.data.offset, self.sample_weight, *of_constraints]

    def objective(self, w: Any, b: Any = 0.0) -> float:
        """Evaluate the objective. Constraints on the weights are not checked; `verify` does that.

        A hard margin's is the penalty once w and b are scaled to a least margin of 1, and is infinite if they cannot
        be.

        Args:
            w: The weights, as an array or by name.
            b: The intercept.

        Returns:
            The value in our units. Multiply it by `scale` for those of the problem's `Convention`.
        """
        w, b = self.read_weights(w, b) if named.has_names(w) else (np.asarray(w, float), b)
        return self.objective_at(w, b, self.margins(w, b))

    def gradient(self, w: Any, b: Any = 0.0) -> tuple[Array, Any]:
        """Differentiate the objective. At the hinge's kink, the subgradient that is taken is zero.

        Args:
            w: The weights, as an array or by name.
            b: The intercept.

        Returns:
            The gradient in w and the derivative in b, in our units.

        Raises:
            InputError: For a hard margin, which has constraints in place of a loss.
        """
        w, b = self.read_weights(w, b) if named.has_names(w) else (np.asarray(w, float), b)
        return self.split(self.gradient_at(self.join(w, b), self.margins(w, b)))

    def read_weights(self, w: Any, b: Any) -> tuple[Array, Any]:
        """The user's weights, checked and in this problem's shapes. They are read in the usual layout."""
        return self.split(self.layouts_of_weights(w, b)[0].points[0])

    def layouts_of_weights(self, w: Any, b: Any) -> list[Layout]:
        """Every way to read one set of weights that their shape and names allow, the usual one first."""
        written = w if isinstance(w, Written) else one_set(w, b, self.data, self.shape)
        readings = list(layouts([written], self.shape, has_intercept=self.has_intercept))
        if self.is_penalised and (written.is_recoded or readings[0].words is not None):
            raise InputError(
                "the weights are against a reference class, or another baseline level, and a penalty depends on that",
                advice="give a row of weights for every class, and state the problem on the columns that you fitted",
            )
        if not np.isfinite(readings[0].points).all():
            raise InputError("w or b holds NaN or infinity: a run that diverged needs a smaller step")
        if not (readings := [each for each in readings if self.has_intercept or not each.points[..., -1].any()]):
            raise InputError('b is not 0 but the problem has intercept="none": state it with an intercept, or drop b')
        return readings

    def layouts_of_run(self, iterates: Any) -> list[Layout]:
        """The same for the iterates of a run."""
        run = run_of(iterates, self.data, self.shape, has_intercept=self.has_intercept)
        return list(layouts(run, self.shape, has_intercept=self.has_intercept))


@cache
def _options(kind: type) -> list[str]:
    return [name for name in inspect.signature(kind).parameters if name not in ("X", "y", "sample_weight")]


def check_problem(value: object) -> None:
    if isinstance(value, BaseProblem) and not isinstance(value, Problem):
        raise InputError(
            f"this call covers linear problems, and the {value.name} has no w: use solve, verify or explain"
        )
    if type(value).__module__.startswith("cvxpy"):
        raise InputError(
            f"the first argument is a cvxpy.{type(value).__name__}",
            advice="put one of ours first, as in verify(SoftMarginSVM(X, y), program), or call kkt_report(program)",
        )
    if not isinstance(value, Problem):
        what = f"the class {value.__name__}" if isinstance(value, type) else f"of the type {type(value).__name__}"
        raise InputError(f"the first argument is {what}: give a problem with its data, such as SoftMarginSVM(X, y)")
    value.data.check_unchanged()
