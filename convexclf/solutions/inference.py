"""An MLE's standard errors and Wald tests. Its coefficients' covariance is the inverse Hessian at the optimum."""

from typing import Any

import numpy as np
from scipy import linalg, special

from convexclf.certify import hessian
from convexclf.certify.gate import Gate
from convexclf.data.dataset import Dataset
from convexclf.data.probabilities import successes
from convexclf.problems.problem import Problem
from convexclf.rows import Array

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


def wald_columns(coefficients: Array, errors: Array) -> dict[str, Array]:
    """What an MLE's table shows beside each coefficient."""
    reach = special.ndtri((1 + CONFIDENCE) / 2) * errors
    with np.errstate(all="ignore"):
        z = coefficients / errors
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
