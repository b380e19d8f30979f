"""The five problems.

`X` is an array, a SciPy sparse matrix, a data frame, or a Dask array or frame, of shape (n, d); a frame's text and
category columns become indicators. `y` holds n labels of any one type. The later in sorted order, or in an ordered
category's own, is the positive class unless `positive` names the other. `intercept` is ``"free"`` (the default),
``"penalized"`` (adds ½b²) or ``"none"``. `C` may be a `Convention`. An integer `sample_weight` equals repeating the
row.

The penalty is Σⱼ fⱼ(r·|wⱼ| + (1 − r)·wⱼ²/2). `penalty` is ``"l2"`` for r = 0, ``"l1"`` for r = 1, or ``"elastic_net"``
for r = `l1_ratio`, which is ½ by default. `penalty_factor` holds f, in the features' order or by their names.
`constraints` is a list of SciPy `Bounds` and `LinearConstraint` on w, or of texts such as ``"age >= 0"``. With two
classes a text may name the intercept, ``"b <= 0"``, and ``"w >= 0"`` holds for every weight.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from convexclf.errors import InputError, check_choice
from convexclf.io.arrays import as_row_numbers, check_aligned, with_dask_read
from convexclf.io.dataset import Dataset
from convexclf.io.numbers import positive as positive_number
from convexclf.io.probabilities import Probabilities, as_targets
from convexclf.problems.constraints import Constraints
from convexclf.problems.conventions import Convention
from convexclf.problems.losses import MULTICLASS_LOSSES, SVM_LOSSES
from convexclf.problems.losses.base import Loss
from convexclf.problems.losses.multiclass_hinge import WestonWatkins
from convexclf.problems.problem import Problem
from convexclf.problems.regularisation import regularisation
from convexclf.results import frozen
from convexclf.rows import Array


class HardMarginSVM(Problem):
    """Minimise ½‖w‖², or another penalty, subject to mᵢ ≥ 1."""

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
        constraints: Any = None,
        positive: Any = None,
    ) -> None:
        data = dataset_of(X, y, sample_weight, positive)
        options = regularisation(data, None, intercept, penalty, l1_ratio, penalty_factor, is_likelihood=False)
        super().__init__(data, "hinge", *options, Constraints.of(constraints, data))


class SoftMarginSVM(Problem):
    """Minimise ½‖w‖² + C Σ sᵢξᵢ subject to mᵢ ≥ 1 − ξᵢ and ξᵢ ≥ 0.

    Another `loss` charges another function of ξᵢ, such as ξᵢ² for ``"squared_hinge"``. The `hard_rows`, which are row
    numbers or a mask, have no slack.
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
        constraints: Any = None,
        hard_rows: Any = None,
        positive: Any = None,
    ) -> None:
        check_choice("loss", loss, SVM_LOSSES)
        if isinstance(C, float) and np.inf == C:
            raise InputError("C is inf: an infinite C is the hard margin, HardMarginSVM")
        X, y, sample_weight, hard_rows = with_dask_read(X, y=y, sample_weight=sample_weight, hard_rows=hard_rows)
        check_aligned(X=X, hard_rows=hard_rows if np.shape(hard_rows) == np.shape(y) else None)
        data = dataset_of(X, y, sample_weight, positive)
        C = C if isinstance(C, Convention) else positive_number("C", C)
        options = regularisation(data, C, intercept, penalty, l1_ratio, penalty_factor, is_likelihood=False)
        super().__init__(data, loss, *options, Constraints.of(constraints, data), _hard_rows(hard_rows, data))


class Logistic(Problem):
    """Minimise Σ sᵢ log(1 + exp(−mᵢ)), the MLE; with a C, ½‖w‖² plus C times that sum.

    If `y` holds numbers in [0, 1] and some lie strictly inside, they are probabilities of class 1, and the loss is the
    cross-entropy. Binomial counts are proportions with their totals as `sample_weight`. An `offset` is a known term
    of each row's score.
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
        constraints: Any = None,
        positive: Any = None,
        offset: Any = None,
    ) -> None:
        X, y, sample_weight, offset = with_dask_read(X, y=y, sample_weight=sample_weight, offset=offset)
        check_aligned(X=X, y=y, sample_weight=sample_weight, offset=offset)
        if isinstance(X, Dataset) and y is None:
            X = _with_rates(X, positive)
        data = dataset_of(X, as_targets(y, few_are_rates=True, positive=positive), sample_weight, positive)
        data = data if offset is None else data.with_offset(offset)
        options = regularisation(data, C, intercept, penalty, l1_ratio, penalty_factor, is_likelihood=True)
        super().__init__(data, "logistic", *options, Constraints.of(constraints, data))


class _Multiclass(Problem):
    """One row of w and one entry of b per class. A constraint's text names a weight as ``age[setosa]``."""

    is_binary = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.constraints is not None and self.is_penalised:
            self.constraints.check_contrasts(self.penalty_function.is_free[:-1], self.data.features)

    @cached_property
    def signs(self) -> Array:
        return frozen(np.ones(self.rows.n))

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.classes), self.rows.d + 1)

    def normalise(self, w: Array, b: Any) -> tuple[Array, Any]:
        """Adding one vector to every class changes no loss, but it does change whatever is penalised."""
        theta = self.join(w, b)
        shared = theta[0] if self.has_reference_class else theta.mean(axis=0)
        return self.split(theta - shared * self.penalty_function.is_free)


class Softmax(_Multiclass):
    """`Logistic` for any number of classes. `y` holds labels, or a column of probabilities for each class.

    The MLE fixes the first class at zero. With a C, whatever is not penalised sums to zero over the classes.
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
        constraints: Any = None,
    ) -> None:
        data = dataset_of(X, y, sample_weight)
        options = regularisation(data, C, intercept, penalty, l1_ratio, penalty_factor, is_likelihood=True)
        limits = Constraints.of(constraints, data, per_class=True)
        super().__init__(data, "cross_entropy", *options, limits)


class MulticlassSVM(_Multiclass):
    """Minimise ½‖W‖² + C Σᵢ sᵢ Σₖ max(0, 1 − mᵢₖ), where mᵢₖ is row i's own score minus that of its rival class k.

    ``loss="crammer_singer"`` takes the maximum over the rivals for the sum. ``C=None`` is the hard margin, mᵢₖ ≥ 1.
    A free b sums to zero.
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
        constraints: Any = None,
    ) -> None:
        check_choice("loss", loss, MULTICLASS_LOSSES)
        if isinstance(C, float) and np.inf == C:
            raise InputError("C is inf: an infinite C is the hard margin, C=None")
        data = dataset_of(X, y, sample_weight)
        options = regularisation(data, C, intercept, penalty, l1_ratio, penalty_factor, is_likelihood=False)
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
    options: dict[str, Any] = {name: getattr(hard, name) for name in ("penalty", "l1_ratio", "penalty_factor")}
    return kind(data, C=C, intercept=hard.intercept, **options)


def _hard_rows(given: Any, data: Dataset) -> Array | None:
    """A row of zero weight is absent, so it is not hard either."""
    if given is None or not np.size(given):
        return None
    rows = np.unique(as_row_numbers(given, data.rows.n, "hard_rows"))
    rows = rows[data.weights[rows] > 0]
    return frozen(rows) if len(rows) else None


def _with_rates(data: Dataset, positive: Any) -> Dataset:
    """A dataset whose few classes are numbers, such as 0.05 and 0.95, with those as its probabilities."""
    if not data.may_hold_rates:
        return data
    targets = as_targets(data.classes[data.codes], few_are_rates=True, positive=positive)
    return data.with_targets(targets) if isinstance(targets, Probabilities) else replace(data, may_hold_rates=False)


def dataset_of(X: Any, y: Any, sample_weight: Any, positive: Any = None) -> Dataset:
    """A `Dataset` stands for X, y and sample_weight together, which lets problems share one."""
    if isinstance(X, Dataset) and y is None and sample_weight is None:
        data = X
    else:
        X, y, sample_weight = with_dask_read(X, y=y, sample_weight=sample_weight)
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        data = Dataset.of(X, as_targets(y, few_are_rates=False), sample_weight)
        data.check_floats_suffice()
    return data if positive is None else data.with_positive(positive)
