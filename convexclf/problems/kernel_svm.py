"""The SVM in a kernel's space of features."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from convexclf.data.dataset import Dataset
from convexclf.data.numbers import positive as positive_number
from convexclf.errors import InputError, check_choice
from convexclf.problems.base import BaseProblem
from convexclf.problems.conventions import Convention
from convexclf.problems.kernel_matrix import ComputedGram, Gram, StoredGram
from convexclf.problems.kernels import Kernel, Precomputed, kernel_named
from convexclf.problems.kinds import HardMarginSVM, SoftMarginSVM, dataset_of
from convexclf.problems.precomputed import checked_kernel, shifted
from convexclf.problems.problem import Problem
from convexclf.rows import Array, Matrix, matrices

MOST_ROWS = 100_000  # A pass over the kernel then takes a minute.
MOST_PRECOMPUTED = 15_000  # Its check takes a copy, of 1.8 GB, and n³/3 multiplications.
MOST_STORED = 2_000  # Up to here a solve holds the whole matrix, in 32 MB.
LARGEST_ENTRY = 1e150


@dataclass(frozen=True, eq=False, repr=False, init=False)
class KernelSVM(BaseProblem):
    """The binary SVM on features φ(x) that are known only through their dot products, K(x, z) = φ(x)·φ(z).

    Args:
        X: The features, of shape (n, d). For a precomputed kernel, it is the n × n matrix of K.
        y: One label for each row, of any one sortable type. There must be two classes.
        C: The price of a unit of slack, or None for the hard margin.
        kernel: ``"rbf"`` for exp(−γ‖x − z‖²), ``"poly"`` for (γx·z + coef0)^degree, ``"linear"`` or ``"precomputed"``.
        gamma: A positive number, ``"scale"`` or ``"auto"``, as in scikit-learn, but that ``"scale"`` counts each
            row by its weight.
        degree: The polynomial's degree.
        coef0: The polynomial's constant, which must not be negative.
        sample_weight: Each row's weight sᵢ. A whole number equals repeating the row, and zero leaves it out.
        positive: The label that gets yᵢ = +1. By default it is the later one in sorted order.

    Raises:
        InputError: If the data or an option is not valid, the problem is too large, or a precomputed kernel is not
            symmetric and positive semidefinite.

    Example:
        >>> import convexclf as cc
        >>> cc.solve(cc.KernelSVM([[0], [1], [2]], [0, 1, 0], C=None)).predict([[0.9], [2.1]]).tolist()
        [1, 0]
    """

    data: Dataset
    C: float | None
    kernel: Kernel
    shift: float
    """How far the rounding of a precomputed kernel's entries has left its least eigenvalue below zero."""
    points: Matrix
    """What the kernel is applied to: X, or a precomputed kernel once it is symmetric."""

    convention = None
    name = "kernel SVM"
    for_more_classes = "SVMClassifier(kernel=...)"
    notation = "mᵢ = yᵢ(Σⱼ αⱼyⱼK(xⱼ, xᵢ) + b)"
    _omitted = ("data", "points")
    _derived = ("name", "statement")

    def __init__(
        self,
        X: Any,
        y: Any = None,
        C: float | None = 1.0,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        *,
        sample_weight: Any = None,
        positive: Any = None,
    ) -> None:
        _check_size(getattr(X, "X", X), kernel)
        if isinstance(C, float) and np.inf == C:
            raise InputError("C is infinite, which is the hard margin: give C=None")
        if isinstance(C, Convention):
            raise InputError("a kernel SVM takes no Convention", advice="give the C that equivalent_C finds")
        data = dataset_of(X, y, sample_weight, positive)
        if data.targets is not None or data.offset is not None:
            raise InputError("the kernel SVM takes labels, and neither probabilities nor an offset")
        _check_size(data.X, kernel)
        function = kernel_named(kernel, data.X, gamma, degree, coef0, data.weights)
        vars(self).update(data=data, C=None if C is None else positive_number("C", C), kernel=function)
        self._check_classes()
        points, shift = checked_kernel(data.X) if isinstance(function, Precomputed) else (data.X, 0.0)
        vars(self).update(points=points, shift=shift)
        with np.errstate(over="ignore"):
            if not function.diagonal(points).max() < LARGEST_ENTRY:
                raise InputError(f"the kernel's entries pass {LARGEST_ENTRY:g}: standardise X, or lower gamma")

    @property
    def caps(self) -> Array:
        return self.cost

    def gram(self, most_stored: int = MOST_STORED) -> Gram:
        """For the solvers, which need it positive semidefinite. The certificate reads the `points` as they are."""
        if isinstance(self.kernel, Precomputed):
            return StoredGram(shifted(self.points, self.shift) if self.shift else self.points)
        computed = ComputedGram(self.kernel, self.points)
        everyone = np.arange(self.rows.n)
        return computed if self.rows.n > most_stored else StoredGram(computed.block(everyone, everyone))

    def in_features(self) -> Problem:
        """The linear problem on X, which has this one's form. Under the linear kernel it is this problem."""
        return HardMarginSVM(self.data) if self.C is None else SoftMarginSVM(self.data, C=self.C)

    def replace(self, **changes: Any) -> Self:
        """The same problem with some options changed, such as ``problem.replace(C=10)``."""
        options = {"data": self.data, "C": self.C, "kernel": self.kernel.name, **vars(self.kernel)}
        for name in changes:
            check_choice("option", name, ["C", "kernel", "gamma", "degree", "coef0", "data", "sample_weight"])
        options |= changes
        if "sample_weight" in options:
            options["data"] = options["data"].with_weights(options.pop("sample_weight"))
        return type(self)(options.pop("data"), **options)

    def same_as(self, other: object) -> bool:
        """Whether both state the same objective on equal data."""
        if not isinstance(other, KernelSVM) or (self.C, self.kernel) != (other.C, other.kernel):
            return False
        mine, theirs = ((each.X, each.data.codes, each.sample_weight) for each in (self, other))
        return all(map(matrices.equal, mine, theirs))

    @property
    def heading(self) -> str:
        return f"{self.name} on {self.rows.n:,} × {self.rows.d:,}, {self.orientation}, K = {self.kernel.text}"

    @property
    def about_shift(self) -> str:
        return f", on a kernel that rounding has left indefinite by {self.shift:.1e}" if self.shift else ""

    @property
    def statement(self) -> str:
        if self.C is None:
            return f"½‖w‖² subject to mᵢ ≥ 1{self.about_shift}"
        weights = "" if (self.sample_weight == 1).all() else "sᵢ "
        return f"½‖w‖² + {self.C:g}·Σ {weights}max(0, 1 − mᵢ){self.about_shift}"


def _check_size(X: Any, kernel: object) -> None:
    """By X's shape alone, before anything is copied."""
    n, *width = getattr(X, "shape", (0, 0)) or (0,)
    is_precomputed = kernel == Precomputed.name
    if is_precomputed and width != [n]:
        raise InputError(f"a precomputed kernel is square, with a row and a column per row of y, and X is {X.shape}")
    if n > (most := MOST_PRECOMPUTED if is_precomputed else MOST_ROWS):
        raise InputError(
            f"a {'precomputed ' * is_precomputed}kernel SVM takes at most {most:,} rows, and X has {n:,}",
            advice="use a sample of the rows, or SoftMarginSVM on explicit features",
        )
