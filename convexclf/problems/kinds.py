"""The five linear problems."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from convexclf.data.arrays import as_row_numbers, check_aligned
from convexclf.data.dataset import Dataset
from convexclf.data.foreign import Resident
from convexclf.data.numbers import positive as positive_number
from convexclf.data.probabilities import Probabilities, as_targets
from convexclf.errors import InputError, check_choice
from convexclf.io.intake import as_dataset, brought_here
from convexclf.problems.constraints import Constraints
from convexclf.problems.conventions import Convention
from convexclf.problems.losses import MULTICLASS_LOSSES, SVM_LOSSES
from convexclf.problems.losses.base import Loss
from convexclf.problems.losses.multiclass_hinge import WestonWatkins
from convexclf.problems.problem import Problem
from convexclf.problems.regularisation import regularisation, robustness
from convexclf.results import frozen
from convexclf.rows import Array


class HardMarginSVM(Problem):
    """The hard-margin SVM: minimise ½‖w‖² subject to yᵢ(w·xᵢ + b) ≥ 1 on every row.

    If no hyperplane separates the classes, `solve` raises `NotSeparableError`.

    Args:
        X: The features, of shape (n, d), in any form that `SoftMarginSVM` takes.
        y: One label for each row, of any one sortable type. There must be two classes.
        penalty, l1_ratio, penalty_factor, groups: As for `SoftMarginSVM`.
        sample_weight, intercept, constraints, robust, robust_norm, positive: As for `SoftMarginSVM`.

    Raises:
        InputError: If the data or an option is not valid.

    Example:
        >>> import convexclf as cc
        >>> cc.solve(cc.HardMarginSVM([[0], [4]], [0, 1])).margin_width
        4.0
    """

    name = "hard-margin SVM"

    def __init__(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        intercept: str | None = None,
        penalty: str = "l2",
        l1_ratio: float | None = None,
        penalty_factor: Any = None,
        groups: Any = None,
        constraints: Any = None,
        robust: float | None = None,
        robust_norm: int | str = 2,
        positive: Any = None,
    ) -> None:
        data = dataset_of(X, y, sample_weight, positive)
        options = regularisation(data, None, intercept, penalty, l1_ratio, penalty_factor, groups, is_likelihood=False)
        super().__init__(data, "hinge", *options, Constraints.of(constraints, data), *robustness(robust, robust_norm))


class SoftMarginSVM(Problem):
    """The soft-margin SVM: minimise ½‖w‖² + C Σ sᵢξᵢ subject to mᵢ ≥ 1 − ξᵢ and ξᵢ ≥ 0.

    Row i has the margin mᵢ = yᵢ(w·xᵢ + b), and its slack ξᵢ is how far that falls short of 1. This only states the
    problem; `solve` finds its optimum.

    Args:
        X: The features, of shape (n, d): an array, a SciPy sparse matrix, a data frame, or one of Dask's. It may also
            be the `dataset` that `read_table` gives, which brings its own y and weights.
        y: One label for each row, of any one sortable type. There must be two classes.
        C: The price of a unit of slack, or a `Convention` that states the objective in your own units.
        sample_weight: Each row's weight sᵢ. A whole number equals repeating the row, and zero leaves it out.
        intercept: ``"free"``, which is the default; ``"penalized"``, which adds ½b²; or ``"none"``, which fixes b at 0.
        loss: What a slack costs: ``"hinge"`` for ξ, ``"squared_hinge"`` for ξ², or ``"modified_huber"``.
        penalty: ``"l2"`` for ½‖w‖², ``"l1"`` for ‖w‖₁, ``"elastic_net"`` for r‖w‖₁ + (1 − r)·½‖w‖², ``"l2_norm"`` for
            ‖w‖₂, ``"linf"`` for ‖w‖∞, ``"none"``, or ``"group_lasso"`` for the sum over groups of features of the
            length of their weights times the root of their number.
        l1_ratio: The elastic net's r, which is ½ by default.
        penalty_factor: What each feature's penalty is multiplied by, as a list in the features' order or a dict by
            name. Zero leaves a feature unpenalised. Under a norm, it multiplies the weight inside the norm.
        groups: For the group lasso, a label for each feature, as a list or a dict by name. By default a categorical
            column's indicators are one group, and every other feature is its own.
        constraints: A list of texts such as ``"age >= 0"``, ``"b <= 1"`` or ``"abs(age - bmi) <= 1"``, or of SciPy's
            `Bounds` and `LinearConstraint`. ``"w >= 0"`` holds for every weight. With two classes, ``"norm2(w) <= 1"``
            is a ball, and so are ``norm1`` and ``norm_inf``.
        robust: How far an adversary may move each row. Every margin then counts at its worst.
        robust_norm: The norm in which that is measured: 2, 1 or ``"inf"``.
        hard_rows: The rows that get no slack, as row numbers, as a mask, or as a pandas Index of X's own labels.
        positive: The label that gets yᵢ = +1. By default it is the later one in sorted order.

    Raises:
        InputError: If the data or an option is not valid.

    Example:
        >>> import convexclf as cc
        >>> problem = cc.SoftMarginSVM([[0], [1], [3], [4]], ["no", "no", "yes", "yes"], C=10)
        >>> problem.objective(w=[0.5], b=-1)
        10.125
    """

    name = "soft-margin SVM"

    def __init__(
        self,
        X: Any,
        y: Any = None,
        C: float | Convention = 1.0,
        *,
        sample_weight: Any = None,
        intercept: str | None = None,
        loss: str = "hinge",
        penalty: str = "l2",
        l1_ratio: float | None = None,
        penalty_factor: Any = None,
        groups: Any = None,
        constraints: Any = None,
        robust: float | None = None,
        robust_norm: int | str = 2,
        hard_rows: Any = None,
        positive: Any = None,
    ) -> None:
        check_choice("loss", loss, SVM_LOSSES)
        if isinstance(C, float) and np.inf == C:
            raise InputError("C is infinite, which is the hard margin: use HardMarginSVM")
        X, y, sample_weight, hard_rows = brought_here(X, y=y, sample_weight=sample_weight, hard_rows=hard_rows)
        data = dataset_of(X, y, sample_weight, positive)
        C = C if isinstance(C, Convention) else positive_number("C", C)
        options = regularisation(data, C, intercept, penalty, l1_ratio, penalty_factor, groups, is_likelihood=False)
        limits = Constraints.of(constraints, data)
        super().__init__(data, loss, *options, limits, *robustness(robust, robust_norm), _hard_rows(hard_rows, data))


class Logistic(Problem):
    """Logistic regression: minimise Σ sᵢ log(1 + exp(−mᵢ)), or with a C, ½‖w‖² plus C times that sum.

    Without a C this is the maximum-likelihood estimate (MLE). If the classes are separated there is none, and `solve`
    raises `SeparationError`.

    Args:
        X: The features, of shape (n, d), in any form that `SoftMarginSVM` takes.
        y: Labels of two classes. Numbers in [0, 1], some of them strictly inside, are probabilities of class 1, and so
            is the second of two columns. Binomial counts are proportions with their totals as `sample_weight`.
        C: The weight of the losses beside the penalty, a `Convention`, or None for the MLE.
        penalty, l1_ratio, penalty_factor, groups: As for `SoftMarginSVM`.
        sample_weight, intercept, constraints, robust, robust_norm, positive: As for `SoftMarginSVM`.
        offset: For each row, a known number that is added to its score.

    Raises:
        InputError: If the data or an option is not valid.

    Example:
        >>> import convexclf as cc
        >>> fit = cc.solve(cc.Logistic([[0], [0], [0], [1], [1], [1]], [0, 0, 1, 0, 1, 1]))
        >>> print(fit.predict_proba([[1]]).round(3))
        [[0.333 0.667]]
    """

    name = "logistic regression"
    for_more_classes = "Softmax"

    def __init__(
        self,
        X: Any,
        y: Any = None,
        C: float | Convention | None = None,
        *,
        sample_weight: Any = None,
        intercept: str | None = None,
        penalty: str = "l2",
        l1_ratio: float | None = None,
        penalty_factor: Any = None,
        groups: Any = None,
        constraints: Any = None,
        robust: float | None = None,
        robust_norm: int | str = 2,
        positive: Any = None,
        offset: Any = None,
    ) -> None:
        resident = Resident.of(X)
        X, y, sample_weight, offset = brought_here(X, y=y, sample_weight=sample_weight, offset=offset)
        check_aligned(X=X, y=y, sample_weight=sample_weight, offset=offset)
        if isinstance(X, Dataset) and y is None:
            X = _with_rates(X, positive)
        targets = as_targets(y, few_are_rates=True, positive=positive, weights=sample_weight)
        data = dataset_of(X, targets, sample_weight, positive).beside(resident)
        data = data if offset is None else data.with_offset(offset)
        options = regularisation(data, C, intercept, penalty, l1_ratio, penalty_factor, groups, is_likelihood=True)
        super().__init__(
            data, "logistic", *options, Constraints.of(constraints, data), *robustness(robust, robust_norm)
        )


class _Multiclass(Problem):
    """One row of w and one entry of b per class. A constraint's text names a weight as ``age[setosa]``."""

    is_binary = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.constraints is not None and self.is_penalised:
            self.constraints.check_contrasts(self.penalty_function.is_free[:-1], self.data.features)


class Softmax(_Multiclass):
    """Logistic regression for any number of classes, with a row of w and an entry of b for each class.

    The MLE fixes the first class at zero. With a C, whatever is not penalised sums to zero over the classes.

    Args:
        X: The features, of shape (n, d), in any form that `SoftMarginSVM` takes.
        y: One label for each row, or a table with a column of probabilities for each class.
        C: The weight of the losses beside the penalty, a `Convention`, or None for the MLE.
        sample_weight, intercept, penalty, l1_ratio, penalty_factor, groups, constraints: As for `SoftMarginSVM`.

    Raises:
        InputError: If the data or an option is not valid.

    Example:
        >>> import convexclf as cc
        >>> cc.solve(cc.Softmax([[0], [1], [2]], ["a", "b", "c"], C=1)).w.shape
        (3, 1)
    """

    name = "softmax regression"

    def __init__(
        self,
        X: Any,
        y: Any = None,
        C: float | Convention | None = None,
        *,
        sample_weight: Any = None,
        intercept: str | None = None,
        penalty: str = "l2",
        l1_ratio: float | None = None,
        penalty_factor: Any = None,
        groups: Any = None,
        constraints: Any = None,
    ) -> None:
        data = dataset_of(X, y, sample_weight)
        options = regularisation(data, C, intercept, penalty, l1_ratio, penalty_factor, groups, is_likelihood=True)
        limits = Constraints.of(constraints, data, per_class=True)
        super().__init__(data, "cross_entropy", *options, limits)


class MulticlassSVM(_Multiclass):
    """The SVM for any number of classes: minimise ½‖W‖² + C Σᵢ sᵢ Σₖ max(0, 1 − mᵢₖ).

    The margin mᵢₖ is row i's score for its own class minus its score for the rival class k. A free b sums to zero.

    Args:
        X: The features, of shape (n, d), in any form that `SoftMarginSVM` takes.
        y: One label for each row.
        C: The price of a unit of slack, a `Convention`, or None for the hard margin, mᵢₖ ≥ 1.
        loss: ``"weston_watkins"`` sums over the rivals, and ``"crammer_singer"`` charges only for the worst.
        sample_weight, intercept, penalty, l1_ratio, penalty_factor, groups, constraints: As for `SoftMarginSVM`.

    Raises:
        InputError: If the data or an option is not valid.

    Example:
        >>> import convexclf as cc
        >>> cc.solve(cc.MulticlassSVM([[0], [1], [2]], ["a", "b", "c"], C=None)).predict([[1.2]]).tolist()
        ['b']
    """

    name = "multi-class SVM"

    def __init__(
        self,
        X: Any,
        y: Any = None,
        C: float | Convention | None = 1.0,
        *,
        sample_weight: Any = None,
        intercept: str | None = None,
        loss: str = "weston_watkins",
        penalty: str = "l2",
        l1_ratio: float | None = None,
        penalty_factor: Any = None,
        groups: Any = None,
        constraints: Any = None,
    ) -> None:
        check_choice("loss", loss, MULTICLASS_LOSSES)
        if isinstance(C, float) and np.inf == C:
            raise InputError("C is infinite, which is the hard margin: give C=None")
        data = dataset_of(X, y, sample_weight)
        options = regularisation(data, C, intercept, penalty, l1_ratio, penalty_factor, groups, is_likelihood=False)
        limits = Constraints.of(constraints, data, per_class=True)
        super().__init__(data, loss, *options, limits)

    @cached_property
    def loss_function(self) -> Loss:
        """With no slack to share, the two losses are one."""
        return WestonWatkins(self.data.codes) if self.is_hard else super().loss_function


def softened(hard: Problem, C: float) -> Problem:
    """A hard margin's soft one, with no constraints. Every row that has any weight gets a weight of 1."""
    data = replace(hard.data, weights=1.0 * (hard.sample_weight > 0), weight_fractions=None)
    kind = SoftMarginSVM if hard.is_binary else MulticlassSVM
    names = ("penalty", "l1_ratio", "penalty_factor", "groups", "robust", "robust_norm")
    options = {name: value for name in names if (value := getattr(hard, name)) is not None}
    return kind(data, C=C, intercept=hard.intercept, **options)


def _hard_rows(given: Any, data: Dataset) -> Array | None:
    """A row of zero weight is absent, so it is not hard either."""
    if given is None or not np.size(given):
        return None
    rows = np.unique(as_row_numbers(given, data.rows.n, "hard_rows", data.index))
    rows = rows[data.weights[rows] > 0]
    return frozen(rows) if len(rows) else None


def _with_rates(data: Dataset, positive: Any) -> Dataset:
    """A dataset whose few classes are numbers, such as 0.05 and 0.95, with those as its probabilities."""
    if not data.may_hold_rates:
        return data
    targets = as_targets(data.classes[data.codes], few_are_rates=True, positive=positive, weights=data.weights)
    return data.with_targets(targets) if isinstance(targets, Probabilities) else replace(data, may_hold_rates=False)


def dataset_of(X: Any, y: Any, sample_weight: Any, positive: Any = None) -> Dataset:
    """A `Dataset` stands for X, y and sample_weight together, which lets problems share one."""
    if isinstance(X, Dataset) and y is None and sample_weight is None:
        data = X
    else:
        resident = Resident.of(X)
        X, y, sample_weight = brought_here(X, y=y, sample_weight=sample_weight)
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        data = as_dataset(X, as_targets(y, few_are_rates=False), sample_weight)
        data.check_floats_suffice()
        data = data.beside(resident)
    return data if positive is None else data.with_positive(positive)
