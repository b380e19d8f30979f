"""`verify`: a verdict on some weights, on a kernel's multipliers, or on a cvxpy program."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from convexclf.analysis.verify.kernel import verify_kernel
from convexclf.analysis.verify.program.judge import verify_program
from convexclf.analysis.verify.verdict import Verdict
from convexclf.analysis.verify.weights import judged, optimum_of
from convexclf.certify.judgement import NOT_OPTIMAL
from convexclf.data.numbers import positive
from convexclf.errors import InputError
from convexclf.formulations.formulation import Formulation
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.problems.problem import Problem, check_problem


def verify(
    problem: Problem | KernelSVM,
    answer: Any = None,
    b: Any = None,
    *,
    w: Any = None,
    tol: float = 1e-3,
    solution: Any = None,
) -> Verdict:
    """Judge weights against the certified optimum. They are judged by their objective, so any optimal b passes.

    Where their shape and names allow several layouts, as a square w does, they fail only if they fail in each.

    A `cvxpy.Problem` of your own, primal or dual, is solved in a copy, and its answer is judged at a `tol` of at most
    1e-6. If it is another problem, the verdict's `finding` says which.

    Args:
        problem: What the weights are meant to minimise.
        answer: The weights, or a program. Weights may also be a Series or a table of coefficients that names the
            features, a PyTorch module or `state_dict`, Keras's list or Flax's tree, a fitted scikit-learn or
            statsmodels model, or the path of a file. For a kernel SVM, give αᵢ or αᵢyᵢ for each row, or the path of
            LIBSVM's or SVM-light's model.
        b: The intercept, unless the weights bring their own. It is 0 by default.
        w: The weights, in place of `answer`. Beside a program, `w` and `b` say which of its variables or expressions
            those are, if their shapes do not.
        tol: The greatest suboptimality, (objective − optimum)/optimum, that passes.
        solution: The optimum, if you have it already. Otherwise the problem is solved.

    Returns:
        A `Verdict`, which is true only if the weights are optimal.

    Raises:
        InputError: If the weights do not fit the problem, or a program has no w or is not convex.
        NotSeparableError, SeparationError: If the problem has no optimum.
        UncertifiedError: If its optimum cannot be certified.

    Example:
        >>> import convexclf as cc
        >>> problem = cc.SoftMarginSVM([[0], [1], [3], [4]], [0, 0, 1, 1])
        >>> cc.verify(problem, [1.0], -2.0).outcome, cc.verify(problem, [0.5], -1.0).outcome
        ('optimal', 'not optimal')
    """
    tol = positive("tol", tol)
    if not isinstance(problem, KernelSVM):
        check_problem(problem)
    answer = answer.program if isinstance(answer, Formulation) else answer
    if isinstance(answer, cp.Problem):
        return verify_program(problem, answer, w, b, tol, solution)
    if (answer is None) == (w is None):
        raise InputError("verify takes one set of weights, or a program: call it as verify(problem, w, b)")
    w = answer if w is None else w
    is_b_given = b is not None
    b = 0.0 if b is None else b
    if isinstance(problem, KernelSVM):
        return verify_kernel(problem, w, b, tol, solution)
    usual, *others = problem.layouts_of_weights(w, b)
    solution = optimum_of(problem, solution)
    verdict = judged(problem, usual.points[0], tol, solution, usual.words)
    if verdict.outcome != NOT_OPTIMAL:
        return verdict
    own_w, own_b = problem.split(usual.points[0])
    if not (is_b_given or np.any(own_b)) and judged(problem, problem.join(own_w, solution.b), tol, solution):
        verdict = replace(verdict, finding="no b was given, so it was taken as 0; with the optimum's b, this w passes")
    in_others = (judged(problem, each.points[0], tol, solution, each.words) for each in others)
    return next((each for each in in_others if each.outcome != NOT_OPTIMAL), verdict)
