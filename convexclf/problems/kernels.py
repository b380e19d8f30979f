"""The kernels. Each entry is a function of one dot product of two lifted rows, so a block is one matrix product."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from convexclf.data.numbers import positive, whole_number
from convexclf.errors import InputError, check_choice
from convexclf.rows import Array, Matrix, matrices

LARGEST_DEGREE = 100
EXP_ROUNDINGS = 8  # Four units in the last place, which NumPy's exponential keeps to.


class Kernel(ABC):
    name: ClassVar[str]
    is_translation_invariant: ClassVar[bool] = False

    @property
    @abstractmethod
    def text(self) -> str:
        """K(x, z) as a formula."""

    @abstractmethod
    def lifted(self, X: Matrix) -> tuple[Matrix, Matrix]:
        """The rows in their form on the left of `entries`, and on the right."""

    @abstractmethod
    def entries(self, left: Matrix, right: Matrix) -> Array:
        """K(xᵢ, zⱼ)."""

    @abstractmethod
    def diagonal(self, X: Matrix) -> Array:
        """K(xᵢ, xᵢ)."""

    @abstractmethod
    def error_factors(self, X: Matrix, terms: int, u: float) -> tuple[Array, Array]:
        """r and s such that a computed entry is within |Kᵢⱼ|(rᵢ + rⱼ) + sᵢsⱼ of the true one.

        No row has more than `terms` entries that are not zero, and u is the unit roundoff.
        """

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, **vars(self)}


@dataclass(frozen=True)
class Polynomial(Kernel):
    gamma: float
    degree: int
    coef0: float

    name = "poly"

    @property
    def text(self) -> str:
        return f"({self.gamma:g}·x·z + {self.coef0:g})^{self.degree}"

    def lifted(self, X: Matrix) -> tuple[Matrix, Matrix]:
        ones = np.ones(X.shape[0], X.dtype)
        return _with_columns(self.gamma * X, ones), _with_columns(X, self.coef0 * ones)

    def entries(self, left: Matrix, right: Matrix) -> Array:
        base = matrices.dense(left @ right.T)
        power = base.copy() if self.degree > 2 else base
        for _ in range(self.degree - 1):
            power *= base
        return power

    def diagonal(self, X: Matrix) -> Array:
        return np.asarray((self.gamma * _squares(X) + self.coef0) ** self.degree)

    def error_factors(self, X: Matrix, terms: int, u: float) -> tuple[Array, Array]:
        """By Cauchy–Schwarz the base's terms add up to at most the p-th root of √(KᵢᵢKⱼⱼ)."""
        return np.zeros(X.shape[0]), np.sqrt(1.01 * self.degree * (terms + 3) * u * self.diagonal(X))


@dataclass(frozen=True)
class Linear(Polynomial):
    gamma: float = 1.0
    degree: int = 1
    coef0: float = 0.0

    name = "linear"

    @property
    def text(self) -> str:
        return "x·z"


@dataclass(frozen=True)
class RBF(Kernel):
    gamma: float

    name = "rbf"
    is_translation_invariant = True

    @property
    def text(self) -> str:
        return f"exp(−{self.gamma:g}‖x − z‖²)"

    def lifted(self, X: Matrix) -> tuple[Matrix, Matrix]:
        """The exponent is 2γx·z − γ‖x‖² − γ‖z‖²."""
        of_row = -self.gamma * _squares(X)
        ones = np.ones_like(of_row)
        return _with_columns(2 * self.gamma * X, of_row, ones), _with_columns(X, ones, of_row)

    def entries(self, left: Matrix, right: Matrix) -> Array:
        exponents = matrices.dense(left @ right.T)
        return np.asarray(np.exp(exponents, out=exponents))

    def diagonal(self, X: Matrix) -> Array:
        return np.ones(X.shape[0])

    def error_factors(self, X: Matrix, terms: int, u: float) -> tuple[Array, Array]:
        """The exponent's error, with that of centring X, is the entry's relative error while it is small."""
        of_exponent = (3 * terms + 10) * u * self.gamma * _squares(X)
        relative = np.where(of_exponent < 1e-3, 1.01 * of_exponent + EXP_ROUNDINGS / 2 * u, np.inf)
        return relative, np.full(X.shape[0], 1e-150)  # An entry may underflow.


@dataclass(frozen=True)
class Precomputed(Kernel):
    """A row of X holds its entries with every training row. On the right, a training row is its number."""

    name = "precomputed"

    @property
    def text(self) -> str:
        return "precomputed"

    def lifted(self, X: Matrix) -> tuple[Matrix, Matrix]:
        return X, np.arange(X.shape[0])[:, None]

    def entries(self, left: Matrix, right: Matrix) -> Array:
        return matrices.dense(left[:, right[:, 0].astype(int)])

    def diagonal(self, X: Matrix) -> Array:
        return np.array(X.diagonal())

    def error_factors(self, X: Matrix, terms: int, u: float) -> tuple[Array, Array]:
        return np.zeros(X.shape[0]), np.zeros(X.shape[0])


KERNELS: dict[str, Any] = {kind.name: kind for kind in (Linear, Polynomial, RBF, Precomputed)}


def kernel_named(name: str, X: Matrix, gamma: Any, degree: Any, coef0: Any, weights: Array | None = None) -> Kernel:
    """As scikit-learn defines them. Options that the kernel does not have are ignored, as they are there."""
    check_choice("kernel", name, KERNELS)
    kind = KERNELS[name]
    if kind is RBF:
        return RBF(gamma_for(X, gamma, weights))
    if kind is not Polynomial:
        without_options: Kernel = kind()
        return without_options
    if whole_number("degree", degree, 1) > LARGEST_DEGREE:
        raise InputError(f"degree is {degree}: give at most {LARGEST_DEGREE}")
    if isinstance(coef0, int | float) and coef0 < 0:
        raise InputError(f"coef0 is {coef0:g}, so the kernel is not positive semidefinite: give 0 or more")
    return Polynomial(gamma_for(X, gamma, weights), int(degree), 0.0 if coef0 == 0 else positive("coef0", coef0))


def kernel_from_dict(stated: Mapping[str, Any]) -> Kernel:
    options = (stated.get(name) for name in ("gamma", "degree", "coef0"))
    return kernel_named(stated["name"], np.zeros((0, 0)), *options)


def gamma_for(X: Matrix, gamma: Any, weights: Array | None) -> float:
    """A number; 1/d for "auto"; or for "scale", that over the weighted variance of all of X's entries."""
    if not isinstance(gamma, str):
        return positive("gamma", gamma)
    check_choice("gamma", gamma, ("scale", "auto"))
    if gamma == "auto":
        return 1 / int(X.shape[1])
    if weights is not None and not weights.all():
        return gamma_for(X[weights > 0], gamma, weights[weights > 0])
    if weights is None or not np.ptp(weights):
        variance = float(X.var() if isinstance(X, np.ndarray) else X.multiply(X).mean() - X.mean() ** 2)
    else:
        mean = np.average(X.mean(axis=1), weights=weights)
        by_row = ((X - mean) ** 2).mean(axis=1) if isinstance(X, np.ndarray) else X.multiply(X).mean(axis=1) - mean**2
        variance = float(np.average(by_row, weights=weights))
    return 1 / (int(X.shape[1]) * variance) if variance > 0 else 1.0


def _squares(X: Matrix) -> Array:
    """In X's own precision."""
    return np.asarray((X * X).sum(axis=1))


def _with_columns(X: Matrix, *columns: Array) -> Matrix:
    if isinstance(X, np.ndarray):
        return np.column_stack([X, *columns])
    return sparse.hstack([X, sparse.csr_array(np.column_stack(columns))], format="csr")
