"""`support_vectors` and `prove`: where each row lies, whether the optimum needs it, and that optimum in fractions."""

from dataclasses import replace
from typing import Any

from convexclf.analysis.support import kernel_proving, proving
from convexclf.analysis.support.binary import binary_support
from convexclf.analysis.support.kernel import kernel_support
from convexclf.analysis.support.pairs import pair_support
from convexclf.analysis.support.result import Support
from convexclf.budget import Budget
from convexclf.errors import InputError, Stuck, UncertifiedError
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.rows import blas
from convexclf.solutions.kernel import KernelSolution
from convexclf.solutions.proofs.document import Proof
from convexclf.solutions.proofs.kernel_document import KernelProof
from convexclf.solutions.solution import Solution


def check_svm(solution: object, what: str) -> None:
    if not isinstance(solution, Solution | KernelSolution):
        raise InputError(f"{what} need the result of solve(problem), not a {type(solution).__name__}")
    solution.problem.data.check_unchanged()
    if isinstance(solution, Solution) and not solution.problem.loss_function.has_slack:
        loss = solution.problem.loss
        raise InputError(f"{what} cover SVMs and not the {loss} loss: use kkt_report, or solve --kkt")


@blas.one_pool()
def support_vectors(solution: Solution | KernelSolution, *, time_limit: float | None = None) -> Support:
    """Find each row's position and role in an SVM, which depend on neither the solver nor the order of the rows.

    Args:
        solution: The optimum of any SVM.
        time_limit: The seconds after which the rows that are still open are called undecided.

    Returns:
        A `Support`. For a multi-class SVM it speaks of each pair of a row and a rival class.

    Raises:
        InputError: If `solution` is not the optimum of an SVM.

    Example:
        >>> import convexclf as cc
        >>> solution = cc.solve(cc.HardMarginSVM([[0], [1], [3], [4]], [0, 0, 1, 1]))
        >>> cc.support_vectors(solution).always
        array([1, 2])
    """
    check_svm(solution, "support vectors")
    budget = Budget.of(solution.problem, time_limit)
    if isinstance(solution, KernelSolution):
        if solution.linear is None:
            return kernel_support(solution, budget)
        return replace(binary_support(solution.linear, budget), solution=solution)
    if isinstance(loss := solution.problem.loss_function, PairLoss):
        return pair_support(solution, loss, budget)
    return binary_support(solution, budget)


@blas.one_pool()
def prove(solution: Solution | KernelSolution, *, time_limit: float | None = None) -> Proof | KernelProof:
    """Find a binary SVM's optimum in exact fractions, with a duality gap of zero.

    A fraction among the data, the weights and C is taken as it is, and a float as the decimal that prints it. Data that
    `read_table` standardised is proved from the numbers that were typed.

    Args:
        solution: The optimum of a binary hinge loss under ½‖w‖², or of a linear or polynomial kernel.
        time_limit: The seconds after which to give up.

    Returns:
        A `Proof` or a `KernelProof` that the independent checker has passed.

    Raises:
        InputError: If the problem is another one, or too large.
        UncertifiedError: If no proof is found within a budget of work, or within `time_limit`.

    Example:
        >>> import convexclf as cc
        >>> print(cc.prove(cc.solve(cc.HardMarginSVM([[0.0], [0.3]], [0, 1]))).w[0])
        20/3
    """
    check_svm(solution, "proofs")
    if isinstance(solution, KernelSolution) and solution.linear is not None:
        solution = solution.linear
    prover: Any = kernel_proving if isinstance(solution, KernelSolution) else proving
    if kind := prover.kind_fault(solution.problem):
        raise InputError(f"proofs do not cover {kind}: the support vectors can still be found, by error bounds")
    if fault := prover.size_fault(solution):
        raise InputError(
            f"this problem is too large to prove: {fault}. Its support vectors can still be found, by error bounds"
        )
    try:
        proof: Proof | KernelProof = prover.checked_proof(solution, Budget.of(solution.problem, time_limit)).proof
    except Stuck as stuck:
        raise UncertifiedError(f"no proof was found: {stuck}", candidate=solution, gap=solution.gap) from None
    return proof
