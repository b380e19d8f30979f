"""Objectives and optima to 120 digits, from their textbook formulas. Of a problem it reads only the statement."""

from dataclasses import dataclass
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import cache, wraps

import numpy as np
from scipy import sparse

DIGITS = 120
CONVERGED = Decimal("1e-45")  # Newton's decrement, as a share of the objective.


def in_many_digits(function):
    @wraps(function)
    def wrapped(*arguments):
        with localcontext(prec=DIGITS, Emax=10**17, Emin=-(10**17)):
            return function(*arguments)

    return wrapped


def _entries(kind, values):
    values = values.toarray() if sparse.issparse(values) else values
    return np.frompyfunc(kind, 1, 1)(np.asarray(values, float))


def fractions(values):
    """The binary value of each float."""
    return _entries(Fraction, values)


def decimals(values):
    return _entries(Decimal, values)


def _rows(problem):
    """Each row with a last entry for b."""
    return np.column_stack([decimals(problem.X), decimals(np.full(len(problem.signs), problem.intercept != "none"))])


def _penalty(problem, theta):
    w, b = theta[..., :-1], theta[..., -1:]
    on_w = {"l2": np.sum(w * w) / 2, "l1": np.sum(abs(w)), None: 0}[problem.penalty]
    return on_w + (np.sum(b * b) / 2 if problem.intercept == "penalized" else 0)


def _class_scores(problem, theta):
    """One column per class, less the row's largest. A binary problem holds its first class at zero."""
    scores = _rows(problem) @ theta.T
    if problem.is_binary:
        scores = np.column_stack([0 * scores, scores])
    return scores - scores.max(axis=1, keepdims=True)


def _objective(problem, theta):
    if "hinge" in problem.loss:
        margins = _rows(problem) @ theta * decimals(problem.signs)
        if problem.is_hard:
            least = min(1, *margins[problem.sample_weight > 0])
            return _penalty(problem, theta) / least**2 if least > 0 else Decimal("inf")
        losses = np.maximum(1 - margins, 0) ** (1 if problem.loss == "hinge" else 2)
    else:
        scores = _class_scores(problem, theta)
        totals = np.exp(scores).sum(axis=1)
        losses = [total.ln() - row[code] for total, row, code in zip(totals, scores, problem.data.codes, strict=True)]
    return _penalty(problem, theta) + decimals(problem.cost) @ losses


@in_many_digits
def objective(problem, w, b):
    """For the hard margin, that of (w, b) lengthened until it is feasible."""
    value = _objective(problem, decimals(problem.join(w, b)))
    return Fraction(value) if value.is_finite() else np.inf


@in_many_digits
def dual_objective(problem, alpha, prices=None):
    """The Lagrange dual of a penalised binary problem, at multipliers that must be exactly feasible."""
    used = problem.cost > 0
    alpha, cost = decimals(alpha), decimals(problem.cost)[used]
    force = (alpha * decimals(problem.signs)) @ _rows(problem)
    v, balance, alpha = force[:-1], force[-1], alpha[used]
    value = -(balance**2) / 2
    if prices is not None:
        v = v + decimals(prices) @ decimals(problem.constraints.matrix)
        value += decimals(prices) @ decimals(problem.constraints.targets)
    assert problem.intercept != "free" or balance == 0
    assert problem.penalty == "l2" or max(abs(v)) <= 1
    assert min(alpha) >= 0 and (problem.loss == "squared_hinge" or all(alpha <= cost))
    if problem.penalty == "l2":
        value -= v @ v / 2
    if problem.loss == "logistic":
        shares = np.concatenate([alpha / cost, 1 - alpha / cost])
        return Fraction(value - np.tile(cost, 2) @ [p * p.ln() if p else 0 for p in shares])
    if problem.loss == "squared_hinge":
        value -= sum(alpha**2 / cost) / 4
    return Fraction(value + sum(alpha))


def _inverse(matrix):
    """Of a positive-definite matrix, by Gauss–Jordan elimination."""
    table = np.hstack([matrix, decimals(np.eye(len(matrix)))])
    for k in range(len(matrix)):
        pivot_row = table[k] / table[k, k]
        table = table - np.outer(table[:, k], pivot_row)
        table[k] = pivot_row
    return table[:, len(matrix) :]


def _derivatives(problem, theta):
    """The gradient and the Hessian of a likelihood in θ.ravel()."""
    odds = np.exp(_class_scores(problem, theta))
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    truths = decimals(np.eye(odds.shape[1])[problem.data.codes])
    ridge = decimals(np.resize(problem.penalty_function.ridge, theta.size))
    gradient, hessian = ridge * theta.ravel(), np.diag(ridge)
    moving = slice(1 if problem.is_binary else 0, None)
    for row, cost, p, truth in zip(_rows(problem), decimals(problem.cost), probabilities, truths, strict=True):
        p, truth = p[moving], truth[moving]
        gradient = gradient + cost * np.kron(p - truth, row)
        hessian = hessian + cost * np.kron(np.diag(p) - np.outer(p, p), np.outer(row, row))
    return gradient, hessian


def _free_coefficients(problem):
    """Softmax holds whatever is not penalised in its first class at zero."""
    is_free = np.ones(problem.shape, bool)
    if not problem.is_binary:
        is_free[0] = problem.penalty_function.ridge > 0
    if problem.intercept == "none":
        is_free[..., -1] = False
    return is_free.ravel()


@dataclass(frozen=True)
class Optimum:
    value: Fraction
    w: np.ndarray
    b: object
    standard_errors: np.ndarray


@cache
@in_many_digits
def likelihood_optimum(problem):
    """By Newton's method with halved steps. The constraints, if any, are ignored."""
    theta, is_free = decimals(np.zeros(problem.shape)), _free_coefficients(problem)
    value = _objective(problem, theta)
    for _ in range(300):
        gradient, hessian = _derivatives(problem, theta)
        inverse = 0 * hessian
        inverse[np.ix_(is_free, is_free)] = _inverse(hessian[np.ix_(is_free, is_free)])
        step = -(inverse @ gradient).reshape(theta.shape)
        if -gradient @ step.ravel() < CONVERGED * value:
            errors = np.sqrt(np.diag(inverse).astype(float)).reshape(theta.shape)
            return Optimum(Fraction(value), *problem.split(theta.astype(float)), errors)
        while (lower := _objective(problem, theta + step)) > value:
            step = step / 2
        theta, value = theta + step, lower
    raise AssertionError("the likelihood has no optimum")


@in_many_digits
def hessian_axes(problem):
    """The Hessian's positive eigenvalues at the optimum, and its axes as columns. Only floats' accuracy is needed."""
    best = likelihood_optimum(problem)
    _, hessian = _derivatives(problem, decimals(problem.join(best.w, best.b)))
    _, axes = np.linalg.eigh(hessian.astype(float))
    curvatures = np.diag(decimals(axes.T) @ hessian @ decimals(axes)).astype(float)
    flat = len(axes) - np.count_nonzero(_free_coefficients(problem))
    return curvatures[flat:], axes[:, flat:]
