"""The support vectors of a kernel SVM."""

import contextlib
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from convexclf.analysis.support import kernel_proving, positions
from convexclf.analysis.support.binary import support_of
from convexclf.analysis.support.faces import Faces
from convexclf.analysis.support.result import Support, duplicate_rows
from convexclf.analysis.support.roles import ALWAYS, NEVER, UNDECIDED, roles
from convexclf.analysis.support.split import MOST_TIED, SplitErrors
from convexclf.analysis.support.ties import TIED
from convexclf.budget import Budget
from convexclf.certify.kernel.scores import bounded_scores, sharpened
from convexclf.errors import Stuck
from convexclf.problems.kernel_matrix import Gram
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.problems.kernels import RBF
from convexclf.rows import EPS, Array
from convexclf.solutions.face import DualFace
from convexclf.solutions.kernel import KernelSolution
from convexclf.solvers.kernel.kkt import pivoted_cholesky, signed_products

NO_SHARE = 1e-9
ALPHA_ROUNDINGS = 64
MOST_ROUNDING = 1e-10  # A free row that is further from the margin has not been polished.


def kernel_support(solution: KernelSolution, budget: Budget) -> Support:
    fault = kernel_proving.size_fault(solution)
    if kind := kernel_proving.kind_fault(solution.problem):
        fault = f"proofs do not cover {kind}"
    if fault is None:
        try:
            return _by_proof(solution, kernel_proving.checked_proof(solution, budget), budget)
        except Stuck as stuck:
            fault = str(stuck)
    return _to_rounding(solution, fault, budget)


def _by_proof(solution: KernelSolution, proved: kernel_proving.Proved, budget: Budget) -> Support:
    proof = proved.proof
    position = positions.by_proof(proof)
    role = np.select([position == "on", position == "outside"], [UNDECIDED, NEVER], ALWAYS)
    alpha = np.array(proof.alpha, float)
    if len(tied := proof.on_margin):
        with contextlib.suppress(Stuck):
            role[tied] = np.where(alpha[tied] > 0, ALWAYS, NEVER) if proved.ties is None else roles(proved.ties, budget)
    face = _face(solution.problem, solution.problem.gram(0), tied, alpha)
    notes = [positions.PROVED, *positions.about_b(*proof.b_interval)]
    return support_of(
        solution,
        position,
        role,
        solution.norm,
        notes,
        alpha=alpha,
        multipliers=None,
        faces=Faces(face, face),
        proved=True,
        _proof=proof,
    )


class Errors(NamedTuple):
    """What is known of the exact optimum from one evaluation of a solution's margins."""

    margins: Array
    rounding: Array
    """Within this of 1, a margin counts as 1."""
    error: Array
    is_sure: Array
    """Whether the multiplier is known to be on the same side of its bounds."""
    is_sharp: bool

    @classmethod
    def of(cls, solution: KernelSolution, gram: Gram) -> "Errors":
        problem = solution.problem
        m = solution.margins
        room = np.minimum(solution.alpha, problem.cost - solution.alpha)
        of_free = (solution.margin_errors + np.abs(m - 1))[room > 0].max(initial=0)
        rounding = 4 * (solution.margin_errors + min(of_free, MOST_ROUNDING)) + TIED
        roots = np.sqrt(gram.diagonal)
        error = (roots + roots[problem.cost > 0].max()) * solution.w_error + rounding
        if (split := SplitErrors.of(solution, gram)) is None:
            return cls(m, rounding, error, np.zeros(len(m), bool), False)
        is_sure = np.ones(len(m), bool)
        is_sure[split.basis] = room[split.basis] > split.alpha
        is_clear = (room == 0) & (np.where(solution.alpha > 0, 1 - m, m - 1) > split.margins)
        is_sharp = bool(is_sure.all() and (is_clear | (np.abs(m - 1) <= rounding) | (problem.cost == 0)).all())
        return cls(m, rounding, np.maximum(split.margins, rounding) if is_sharp else error, is_sure, is_sharp)


def _to_rounding(solution: KernelSolution, fault: str, budget: Budget) -> Support:
    problem = solution.problem
    gram = problem.gram(0)
    alpha = solution.alpha
    errors = Errors.of(solution, gram)
    if not errors.is_sharp and 20 * gram.work * np.count_nonzero(alpha) ** 2 < budget.left / 10:
        beta = alpha * problem.signs
        scores = sharpened(problem, beta, bounded_scores(problem, beta), solution.b)
        errors = Errors.of(KernelSolution.of(problem, alpha, scores, solution.method), gram)
    m, rounding, error, is_sure, _ = errors

    position = positions.by_error_bound(m, rounding, error)
    role = np.select([m < 1 - error, position == "outside"], [ALWAYS, NEVER], UNDECIDED)
    is_used = problem.cost > 0
    is_tied = (position == "on") & is_used
    is_tied &= np.count_nonzero(is_tied) <= MOST_TIED
    faces = Faces.of(
        lambda rows: _face(problem, gram, np.flatnonzero(rows), alpha), is_tied, (role == UNDECIDED) & is_used
    )
    # The multipliers were solved from margins near 1, so they carry that rounding however small they are.
    noise = ALPHA_ROUNDINGS * EPS / (float(np.median(gram.diagonal[is_used])) or float(gram.diagonal.max()) or 1.0)
    in_shares = np.full(np.count_nonzero(is_used), NO_SHARE + noise / alpha.max())
    role[is_tied] = np.where(is_sure[is_tied], faces.roles(in_shares, alpha.max(), budget, noise), UNDECIDED)
    notes = [positions.unproved(fault), *positions.about_b(*solution.b_interval)]
    notes += [f"This is the optimum{problem.about_shift}."] if problem.shift else []
    return support_of(
        solution, position, role, solution.norm, notes, alpha=alpha, multipliers=None, faces=faces, proved=False
    )


def _face(problem: KernelSVM, gram: Gram, tied: Array, alpha: Array) -> DualFace:
    """Each tied row in terms of independent ones. Under the RBF kernel all distinct rows are independent."""
    A = sparse.eye_array(len(tied), max(len(tied), 1), format="csr")
    if isinstance(problem.kernel, RBF):
        first = np.arange(problem.rows.n)
        for group in duplicate_rows(problem.data, by_class=False):
            first[group] = group[0]
        _, columns = np.unique(first[tied], return_inverse=True)
        A = sparse.diags_array(problem.signs[tied]) @ A[columns] if len(tied) else A
    elif len(tied):
        order, R = pivoted_cholesky(signed_products(gram, problem.signs, tied))
        shares = linalg.solve_triangular(R[:, : len(R)], R[:, len(R) :]).T
        shares[np.abs(shares) <= NO_SHARE] = 0
        A = sparse.vstack([A[: len(R), : len(R)], sparse.csr_array(shares)], format="csr")[np.argsort(order)]
    return DualFace.of_rows(A, tied, alpha[tied], problem.cost[tied])
