"""A kernel classifier's objective against the certified optimum."""

import math
import os
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from convexclf.analysis.verify.verdict import Verdict, support_changes
from convexclf.certify.judgement import ALARM, UNDECIDED, outcome_of
from convexclf.certify.kernel.scores import bounded_scores, sharpened
from convexclf.certify.kernel.terms import kernel_terms
from convexclf.certify.objective import evaluate
from convexclf.data.arrays import as_numbers
from convexclf.errors import InputError
from convexclf.io.weights.layouts import KernelModel, Written
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.rows import Array, matrices
from convexclf.solutions.kernel import KernelSolution
from convexclf.solvers.solve import solve

PRINTED = 1e-5  # The rounding of a model file's numbers, which have at least six digits.
PROJECTIONS = 6


def verify_kernel(problem: KernelSVM, coefficients: Any, b: Any, tol: float, solution: Any) -> Verdict:
    beta, b = _read(problem, coefficients, b)
    solution = kernel_optimum_of(problem, solution)
    used = problem.cost > 0
    problem.data.check_unchanged()
    from_shift = problem.shift * np.sum((beta - solution.alpha * problem.signs) ** 2) / 2
    floor = solution.objective - solution.gap
    with np.errstate(all="ignore"):
        scores = bounded_scores(problem, beta)
        if not scores.errors @ (np.abs(beta) + np.where(problem.is_hard, 0, problem.cost)) <= tol * floor / 100:
            scores = sharpened(problem, beta, scores, b)
        evaluation = evaluate(kernel_terms(problem, scores), beta, b)
        margins = evaluation.margins
        norm = max(float(np.sum(beta * scores.values, where=beta != 0)), 0.0)
        cross = float(beta @ (problem.signs * solution.margins - solution.b))
        between = max(norm - 2 * cross + solution.norm**2, 0.0)
        cosine = np.clip(cross / np.sqrt(norm) / solution.norm, -1, 1) if norm and solution.norm else np.nan

    violated = np.flatnonzero(used & ~(margins >= 1 - tol)) if problem.is_hard else None
    is_feasible = violated is None or not len(violated)
    ceiling = solution.objective + solution.gap
    outcome = outcome_of(evaluation.low, evaluation.high, floor, ceiling, tol, is_feasible)
    missed, added = support_changes(solution.margins, margins, used)
    return Verdict(
        outcome=UNDECIDED if outcome == ALARM and evaluation.high >= floor - from_shift else outcome,
        suboptimality=evaluation.high / floor - 1,
        distance=float(np.sqrt(between)) / (solution.norm or 1.0),
        angle=float(np.degrees(np.arccos(cosine))),
        changed_predictions=int(
            np.count_nonzero(used & ((problem.signs * margins > 0) != (problem.signs * solution.margins > 0)))
        ),
        objective=evaluation.objective,
        penalty=norm / 2,
        optimum=solution.objective,
        tol=tol,
        missed_support=missed,
        added_support=added,
        violated=violated,
        broken_constraints=(),
        problem=problem,
        solution=solution,
    )


def kernel_optimum_of(problem: KernelSVM, solution: Any) -> KernelSolution:
    if solution is not None and not (isinstance(solution, KernelSolution) and problem.same_as(solution.problem)):
        raise InputError("solution belongs to another problem: pass solve(problem), or leave it out")
    optimum: KernelSolution = solve(problem) if solution is None else solution
    return optimum


def _read(problem: KernelSVM, coefficients: Any, b: Any) -> tuple[Array, float]:
    """Multipliers α have no negative entry, and the coefficients α·y of a classifier must have one."""
    if isinstance(coefficients, KernelSolution):
        return _read(problem, coefficients.alpha, coefficients.b)
    if isinstance(coefficients, str | os.PathLike):
        from convexclf.io.weights.reader import read_weights  # pandas is slow to import, and arrays do not need it.

        coefficients = read_weights(coefficients, problem.data.file_encoding)
    if isinstance(coefficients, KernelModel):
        return _on_rows(problem, coefficients)
    if isinstance(coefficients, Written) or hasattr(coefficients, "predict"):
        raise InputError(
            "a kernel SVM is verified by its multipliers, and this does not say which rows they belong to",
            advice="give LIBSVM's or SVM-light's model file, or αᵢ for each row, or call verify_estimator for an SVC",
        )
    beta = as_numbers(coefficients, "w").ravel()
    intercept = as_numbers(b, "b").ravel()
    if (beta.size, intercept.size) != (problem.rows.n, 1):
        raise InputError(f"a kernel SVM has no w: give αᵢ or αᵢyᵢ for each of its {problem.rows.n:,} rows, and one b")
    if not np.isfinite(np.append(beta, intercept)).all():
        raise InputError("the multipliers or b hold NaN or infinity")
    return beta * problem.signs if (beta >= 0).all() else beta, float(intercept[0])


def _on_rows(problem: KernelSVM, model: KernelModel) -> tuple[Array, float]:
    """Each support vector's coefficient goes to the row that it is a rounded copy of."""
    ours = {"kernel": problem.kernel.name, **vars(problem.kernel)}
    kernel, *options = model.kernel
    if ours[kernel] != model.kernel[kernel] or any(
        not math.isclose(ours[name], model.kernel[name], rel_tol=PRINTED) for name in options
    ):
        theirs = ", ".join(f"{name} {value}" for name, value in model.kernel.items())
        raise InputError(f"the model has {theirs}, and the problem K = {problem.kernel.text}: state the model's kernel")
    if not np.isfinite([*model.coefficients, model.b, model.vectors.sum()]).all():
        raise InputError("the model holds NaN or infinity")
    sizes = np.where((maxima := problem.rows.column_maxima()) > 0, maxima, 1.0)
    directions = np.random.default_rng(0).standard_normal((problem.rows.d, PROJECTIONS)) / sizes[:, None]
    _, rows = KDTree(problem.X @ directions).query(model.vectors @ directions)
    found = sparse.csr_array(matrices.take(problem.X, rows))
    if (faults := abs(found - model.vectors) > PRINTED * abs(found)).nnz:
        raise InputError(
            f"the model's support vector {faults.nonzero()[0][0] + 1} is no row of the data",
            advice="give the rows that it was trained on, scaled as they were then",
        )
    return np.bincount(rows, model.coefficients, problem.rows.n), float(model.b)
