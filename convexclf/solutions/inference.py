"""An MLE's standard errors and Wald tests. Its coefficients' covariance is the inverse Hessian at the optimum."""

from typing import Any

import numpy as np
from scipy import linalg, sparse, special

from convexclf.certify import hessian
from convexclf.certify.gate import Gate
from convexclf.certify.rank import INVOLVED, Identified
from convexclf.data.dataset import Dataset
from convexclf.data.probabilities import successes
from convexclf.problems.canonical import Canonical
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solutions.uniqueness import null_space

CONFIDENCE = 0.95


def standard_errors(gate: Gate, margins: Array) -> Array:
    """Of w, then b: the roots of the inverse Hessian's diagonal. For softmax, relative to the first class."""
    gate = gate.without_negligible_rows(margins)[0]
    problem = gate.problem
    design = gate.identified
    H = hessian.matrix(design, problem.loss_function, problem.cost, margins)
    classes = problem.scores_per_row
    unit = np.sqrt(np.diag(H))
    root = linalg.solve_triangular(linalg.cholesky(H / np.outer(unit, unit)), np.eye(len(H))) / unit[:, None]
    root = root.reshape(design.width, classes, -1)
    root = root if problem.is_binary else root - root[:, :1]
    errors = [np.linalg.norm(np.column_stack(design.to_user(root[:, k])), axis=0) for k in range(classes)]
    return np.reshape(errors, problem.shape)


def errors_on_face(problem: Canonical, held: sparse.csr_array, margins: Array) -> tuple[Array, int]:
    """The same where these linear functions of w and b are known, and the number of coefficients that are left.

    The covariance is then Z(ZᵀHZ)⁻¹Zᵀ, for a basis Z of the directions that keep them (Aitchison and Silvey).
    """
    design = problem.design
    classes = np.eye(problem.scores_per_row)[:, int(problem.has_reference_class) :]
    fitted = np.kron(np.eye(design.width), classes)
    A = problem.rows_on_theta(held).toarray() @ fitted
    A /= np.maximum(np.linalg.norm(A, axis=1, keepdims=True), np.finfo(float).tiny)
    flat = np.kron(Identified.of(problem).null_space, np.eye(classes.shape[1]))
    flat = flat @ null_space(A @ flat)
    Z = fitted @ null_space(np.vstack([A, flat.T]))
    H = Z.T @ hessian.of_losses(design, problem.loss_function.hessians(margins), problem.cost) @ Z
    curvatures, directions = np.linalg.eigh(H)

    def sizes(columns: Array) -> Array:
        """Of each coefficient's change along these directions in θ."""
        by_class = columns.reshape(design.width, len(classes), -1).swapaxes(0, 1)
        lengths = [np.linalg.norm(np.column_stack(design.to_user(each)), axis=0) for each in by_class]
        return np.reshape(lengths, problem.shape)

    with np.errstate(all="ignore"):
        errors = sizes(Z @ directions / np.sqrt(curvatures))
    least = INVOLVED * sizes(fitted)
    return np.select([sizes(fitted @ flat) > least, sizes(Z) <= least], [np.nan, 0.0], errors), Z.shape[1]


def wald_columns(coefficients: Array, errors: Array) -> dict[str, Array]:
    """What an MLE's table shows beside each coefficient."""
    reach = special.ndtri((1 + CONFIDENCE) / 2) * errors
    with np.errstate(all="ignore"):
        z = coefficients / np.where(errors > 0, errors, np.nan)
        odds = np.exp(coefficients)
    return {
        "std_err": errors,
        "z": z,
        "p_value": 2 * special.ndtr(-np.abs(z)),
        "ci_low": coefficients - reach,
        "ci_high": coefficients + reach,
        "odds_ratio": odds,
    }


def log_binomial_coefficients(data: Dataset) -> float:
    """Σ log C(nᵢ, kᵢ), if each row is a whole count of successes kᵢ in nᵢ trials. Otherwise 0."""
    if data.targets is None or len(data.classes) != 2 or (k := successes(data.targets[:, 1], data.weights)) is None:
        return 0.0
    n = data.weights
    return float(np.sum(special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)))


def coefficient_frame(problem: Problem, theta: Array, errors: Array | None) -> Any:
    import pandas as pd  # It is slow to import, and arrays do not need it.

    features = problem.data.features
    names = [*features, "(intercept)" if "intercept" in features else "intercept"]
    names = names[: len(features) + problem.has_intercept]
    index = pd.Index(names, name="feature")
    fitted = np.s_[int(problem.has_reference_class) :, : len(names)]
    if not problem.is_binary:
        index = pd.MultiIndex.from_product([problem.classes[fitted[0]], names], names=["class", "feature"])
    columns = {"coef": theta} | ({} if errors is None else wald_columns(theta, errors))
    return pd.DataFrame({name: np.atleast_2d(values)[fitted].ravel() for name, values in columns.items()}, index)
