"""The four problems.

`X` is an array, a SciPy sparse matrix or a data frame of shape (n, d); a frame's text and category columns become
indicators. `y` holds n labels of any one type. The later in sorted order, or in an ordered category's own, is the
positive class unless `positive` names the other. `intercept` is ``"free"``, ``"penalized"`` (adds ½b²) or ``"none"``.
An integer `sample_weight` equals repeating the row. `constraints` is a list of SciPy `Bounds` and `LinearConstraint`
on w, or of texts such as ``"age >= 0"``.
"""

from functools import cached_property
from typing import Any

import numpy as np

from convexclf.errors import InputError, check_choice
from convexclf.io.dataset import Dataset
from convexclf.io.numbers import positive as positive_number
from convexclf.problems.constraints import Constraints
from convexclf.problems.losses import SVM_LOSSES
from convexclf.problems.penalties import PENALTIES
from convexclf.problems.problem import Problem
from convexclf.results import frozen
from convexclf.rows import Array


class HardMarginSVM(Problem):
    """Minimise ½‖w‖² subject to mᵢ ≥ 1."""

    name = "hard-margin SVM"
    is_hard = True

    def __init__(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        intercept: str = "free",
        constraints: Any = None,
        positive: Any = None,
    ) -> None:
        data = _dataset(X, y, sample_weight, positive)
        super().__init__(data, None, intercept, "hinge", "l2", Constraints.of(constraints, data))

    @cached_property
    def cost(self) -> Array:
        return frozen(np.where(self.sample_weight > 0, np.inf, 0.0))

    def _loss_text(self) -> str:
        return " subject to mᵢ ≥ 1"

    def objective_at(self, w: Array, b: Any, margins: Array) -> float:
        """½‖w‖² once (w, b) is scaled to a least margin of 1; infinite if it does not separate the rows."""
        least = self.least_margin(margins)
        return self.penalty_value(w, b) / least / least if least > 0 else np.inf

    def gradient_at(self, theta: Array, margins: Array) -> Array:
        raise InputError(
            "the hard margin has constraints, not a loss to differentiate: use SoftMarginSVM with a large C"
        )


class SoftMarginSVM(Problem):
    """Minimise ½‖w‖² + C Σ sᵢξᵢ subject to mᵢ ≥ 1 − ξᵢ and ξᵢ ≥ 0.

    Another `loss` charges another function of ξᵢ, such as ξᵢ² for ``"squared_hinge"``.
    ``penalty="l1"`` puts ‖w‖₁ for ½‖w‖².
    """

    name = "soft-margin SVM"

    def __init__(
        self,
        X: Any,
        y: Any = None,
        C: float = 1.0,
        *,
        sample_weight: Any = None,
        intercept: str = "free",
        loss: str = "hinge",
        penalty: str = "l2",
        constraints: Any = None,
        positive: Any = None,
    ) -> None:
        check_choice("loss", loss, SVM_LOSSES)
        check_choice("penalty", penalty, PENALTIES)
        if isinstance(C, float) and np.inf == C:
            raise InputError("C is inf: an infinite C is the hard margin, HardMarginSVM")
        data = _dataset(X, y, sample_weight, positive)
        super().__init__(data, positive_number("C", C), intercept, loss, penalty, Constraints.of(constraints, data))


class Logistic(Problem):
    """Minimise Σ sᵢ log(1 + exp(−mᵢ)), the MLE; with a C, ½‖w‖² plus C times that sum."""

    name = "logistic regression"

    def __init__(
        self,
        X: Any,
        y: Any = None,
        C: float | None = None,
        *,
        sample_weight: Any = None,
        intercept: str = "free",
        penalty: str = "l2",
        constraints: Any = None,
        positive: Any = None,
    ) -> None:
        check_choice("penalty", penalty, PENALTIES)
        if penalty != "l2" and C is None:
            raise InputError(f'penalty="{penalty}" needs a C: without one the fit is the unpenalised MLE')
        data = _dataset(X, y, sample_weight, positive)
        limits = Constraints.of(constraints, data)
        C = None if C is None else positive_number("C", C)
        super().__init__(data, C, intercept, "logistic", penalty if C else None, limits)


class Softmax(Problem):
    """`Logistic` for any number of classes, with one row of w per class.

    The MLE fixes the first class at zero. With a C every class is penalised and b sums to zero.
    """

    name = "softmax regression"
    is_binary = False

    def __init__(
        self, X: Any, y: Any = None, C: float | None = None, *, sample_weight: Any = None, intercept: str = "free"
    ) -> None:
        C = None if C is None else positive_number("C", C)
        super().__init__(_dataset(X, y, sample_weight), C, intercept, "cross_entropy", "l2" if C else None, None)

    @cached_property
    def signs(self) -> Array:
        return frozen(np.ones(self.rows.n))

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.classes), self.X.shape[1] + 1)

    def normalise(self, w: Array, b: Any) -> tuple[Array, Any]:
        """Adding one vector to every class changes no probability, but it does change whatever is penalised."""
        theta = self.join(w, b)
        shared = theta[0] if self.C is None else theta.mean(axis=0)
        return self.split(theta - shared * (self.penalty_function.ridge == 0))


def _dataset(X: Any, y: Any, sample_weight: Any, positive: Any = None) -> Dataset:
    """A `Dataset` stands for X, y and sample_weight together, which lets problems share one."""
    if isinstance(X, Dataset) and y is None and sample_weight is None:
        data = X
    else:
        data = Dataset.of(X, y, sample_weight)
        data.check_floats_suffice()
    return data if positive is None else data.with_positive(positive)
